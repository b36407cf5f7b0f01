"""`add` and `assign` write to tables that people also edit."""

import pytest

import headwater

LOOKUP = "pipeline/places/lookup.csv"


@pytest.mark.parametrize(
    ("separator", "end", "encoding"),
    [(",", "\n", "utf-8"), (";", "\r\n", "utf-8-sig"), (";", "\r\n", "cp1252"), ("\t", "\r\n", "utf-16")],
)
@pytest.mark.parametrize("ended", [True, False])
def test_assign_adds_rows_in_the_manner_of_the_file(places, separator, end, encoding, ended):
    def saved(text):
        return text.replace(",", separator).replace("\n", end).encode(encoding)

    before = 'Entity,note,reference,organisation\n\n"7",Café’s,old,local-authority:A'
    path = places.write(LOOKUP, saved(before + "\n" * ended))
    places.resource("reference\né\n", start_date="2024-02-01")
    places.api.assign("places")
    assert path.read_bytes() == saved(before + "\n8,,1,local-authority:A\n9,,é,local-authority:A\n")


def test_awkward_references_are_found_again(places):
    places.resource('reference\n"a,b"\n"say ""x"""\n"one\ntwo"\na;b\n')
    assert places.api.assign("places").lookups.height == 5
    before = (places.root / LOOKUP).read_bytes()
    assert not places.api.assign("places").written
    assert (places.root / LOOKUP).read_bytes() == before
    assert places.api.build()[0].entities == 5


def test_reference_that_the_encoding_cannot_hold_changes_nothing(places):
    before = "reference,organisation,entity\nMary’s Café,,7\n".encode("cp1252")
    path = places.write(LOOKUP, before)
    places.resource("reference\nŁódź\n")
    with pytest.raises(headwater.ConfigError, match="UTF-8"):
        places.api.assign("places")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_add_leaves_the_other_lines_as_they_were(places):
    (places.root / "collection/places/resource.csv").unlink()
    before = {
        "organisation.csv": '\ufeffName;Organisation\r\n"A; Council";local-authority:A',
        "collection/places/endpoint.csv": 'note,endpoint-url,endpoint,entry-date\n\n"ours",file:a,abc,\n',
    }
    for name, text in before.items():
        places.write(name, text)
    places.api.add(places.write("new.csv", "reference\n2\n"), "places", "council:NEW")
    after = {name: (places.root / name).read_bytes().decode() for name in before}
    assert all(after[name].startswith(text) and after[name] != text for name, text in before.items())
    assert after["organisation.csv"].endswith("A\r\n;council:NEW\r\n")


def test_newer_file_ends_only_the_row_of_the_older(site):
    site.declare("fields: {reference: text}")
    header = "resource;bytes;organisations;datasets;endpoints;start-date;end-date\r\n"
    before = header + '"abc";1;local-authority:B;other;def;2020-01-01;\r\n'
    path = site.write("collection/places/resource.csv", before)
    for site.today in ("2025-06-01", "2025-06-02"):
        site.api.add(site.write("new.csv", f"reference\n{site.today}\n"), "places", "local-authority:A")
    text = path.read_bytes().decode()
    assert text.startswith(before)
    dates = [line.split(";")[-2:] for line in text.removeprefix(before).split("\r\n")[:-1]]
    assert dates == [["2025-06-01", "2025-06-01"], ["2025-06-02", ""]]


def test_add_to_a_table_that_lacks_an_optional_column(places):
    places.write("collection/places/resource.csv", "resource,organisations,datasets,endpoints,start-date\n")
    places.api.add(places.write("new.csv", "reference\n2\n"), "places", "local-authority:A")
    assert places.api.build()[0].entries == 1
