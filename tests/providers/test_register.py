"""Providers and series: their details, ids and keys."""

import json
import re

import pytest

from headwater import UsageError
from tests.providers.supplying import CONTACT, GOOD


def test_provider_is_an_organisation_and_its_contacts_stay_out_of_the_workspace(site):
    added = site.api.add_provider("Mayflower Buses", "Buses.", [CONTACT])
    assert re.fullmatch(r"MAY\d{4}", added.id)
    assert added.created == added.last_updated == "2025-06-01T00:00:00+00:00"
    listed = (site.root / "organisation.csv").read_text()
    assert listed.endswith(f"provider:{added.id},Mayflower Buses,4\n")
    assert "Quarrington" not in listed

    site.today = "2025-07-01"
    changed = site.api.change_provider(added.id.lower(), name="Mayflower Transit")
    assert (changed.created, changed.last_updated[:10]) == (added.created, "2025-07-01")
    assert "Mayflower Transit,4" in (site.root / "organisation.csv").read_text()


def test_provider_takes_the_organisation_of_its_name_once(site):
    assert site.api.add_provider("b council", "B.", [CONTACT]).organisation == "local-authority:B"
    with pytest.raises(UsageError, match="already a provider named B Council"):
        site.api.add_provider(" B  Council", "B.", [CONTACT])
    with pytest.raises(UsageError, match="is already the provider BCO"):
        site.api.add_provider("Other", "B.", [CONTACT], organisation="local-authority:b")


@pytest.mark.parametrize(
    ("name", "description", "contacts", "said"),
    [
        ("", "D", [CONTACT], "provider's name"),
        ("N", " ", [CONTACT], "Describe"),
        ("N", "D", [], "at least one contact"),
        ("N", "D", [CONTACT | {"last_name": ""}], "last name"),
        ("N", "D", [CONTACT | {"email": ""}], "e-mail address or phone"),
        ("N", "D", [CONTACT | {"email": "nobody"}], "name@example.org"),
        ("N", "D", [CONTACT | {"phone": "call me"}], "phone number like"),
        ("N\0", "D", [CONTACT], "control characters"),
    ],
)
def test_provider_needs_its_details(site, name, description, contacts, said):
    with pytest.raises(UsageError, match=said):
        site.api.add_provider(name, description, contacts)
    assert site.api.providers() == []


@pytest.mark.parametrize(
    ("details", "said"),
    [
        ({"name": "PLACES"}, "already has a series"),
        ({"format": "text/cvs"}, "Did you mean 'text/csv'"),
        ({"frequency": "often"}, "not a frequency"),
        ({"first_data_from": "31/03/2024"}, "not a date"),
        ({"naming_convention": "(", "naming_kind": "regular expression"}, "not a regular expression"),
        ({"dataset": "place"}, "Did you mean 'places'"),
        ({"flow": "../flows/x.yaml"}, "no flow"),
        ({"dataset": "places", "flow": "bikes"}, "not both"),
        ({"flow": "bikes", "parameters": {"url": "https://me:secret@example.org"}}, "holds a secret"),
        ({"fromat": "csv"}, "Did you mean 'format'"),
    ],
)
def test_wrong_series_is_refused(supplier, details, said):
    with pytest.raises(UsageError, match=said):
        supplier.add_series(**{"name": "New"} | details)


def test_first_file_fills_in_blanks(supplier):
    key = supplier.add_series("Permits")
    assert re.fullmatch(r"PER\d{4}", key)
    with pytest.raises(UsageError, match="Give the file's format"):
        supplier.upload(GOOD, key=key)
    supplier.upload(GOOD, "permits_2025-03.csv", key, format="csv", period="2025-03")
    supplier.site.today = "2025-06-02"
    second = supplier.upload(GOOD, "april.json", key, format="json")
    series = supplier.series(key)
    assert (series.format, series.first_data_from, str(series.frequency)) == (
        "text/csv",
        "2025-03-01",
        "month",
    )
    assert (series.first_upload[:10], series.last_upload[:10], series.files) == (
        "2025-06-01",
        "2025-06-02",
        2,
    )
    assert (second.data_start, second.data_end) == ("2025-04-01", "2025-04-30")
    assert second.flags == (
        "The name breaks the naming convention, by which a name starts with “permits_”.",
        "The file's format is CSV, not JSON as was said.",
    )


def test_series_is_overdue_once_its_frequency_has_gone_by(site, supplier):
    key = supplier.add_series("Weekly", frequency="1 week", format="csv", first_data_from="2025-01-01")
    assert supplier.series(key).overdue
    supplier.upload(GOOD, key=key)
    site.today = "2025-06-08"
    assert not supplier.series(key).overdue
    site.today = "2025-06-09"
    assert [series.key for series in site.api.series() if series.overdue] == [key]


def test_command_line_from_provider_to_file(site, supplier):
    contact = "Ada, Byron, +44 20 7946 0000"
    id_ = site.run(
        "provider", "add", "Mayflower", "--description", "Buses.", "--contact", contact
    ).stdout.strip()
    key = site.run(
        "provider", "add-series", id_, "Stops", "--dataset", "places", "--file-format", "csv"
    ).stdout
    held = site.run(
        "provider", "upload", site.write("a.csv", GOOD.replace("4.5", "x")), "--series", key.strip()
    )
    assert held.returncode == 1
    assert "Row 3, height: This is not a number" in held.stderr
    assert "provider accept 1" in held.stderr
    assert site.run("provider", "accept", 1).returncode == 0
    assert json.loads(site.run("provider", "files", "--format", "json").stdout)["outcome"] == "processed"
    assert f"{key.strip()},{id_},Stops,places" in site.run("provider", "series", "--format", "csv").stdout
