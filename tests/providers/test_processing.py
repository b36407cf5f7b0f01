"""What becomes of a file once it has come."""

import hashlib
import subprocess
import sys

import pytest

from headwater import UsageError
from headwater.providers import files, processing
from headwater.providers.records import Column
from tests.providers.supplying import FAULTY, GOOD, HEADER, Supplier
from tests.read.samples import MAPS

NAMES = "SELECT id, name FROM places ORDER BY id"


def test_accepted_file_is_collected_numbered_and_built(site, supplier):
    site.api.change_series(supplier.key, date_column="opened", licence="CC0-1.0")
    file = supplier.upload(GOOD)
    assert (file.outcome, file.size, file.hash) == (
        "processed",
        len(GOOD),
        hashlib.sha256(GOOD.encode()).hexdigest(),
    )
    content = file.content
    assert (content.rows, content.extent) == (2, (-1.5, 52.5, -1.25, 52.75))
    assert (content.first_date, content.last_date) == ("2020-05-01", "2021-06-02")
    assert content.columns[0] == Column("id", "id")
    assert site.rows("SELECT entity, name, organisation FROM places ORDER BY 1") == [
        (1, "Green", "local-authority:A"),
        (2, "Mere", "local-authority:A"),
    ]
    assert site.api.why(2, "name")[0].candidates[0].url == f"upload:{supplier.id}/{supplier.key}"
    assert "CC0-1.0" in (site.root / "collection/places/source.csv").read_text()
    assert site.api.lint() == []


def test_faulty_file_is_held_with_rows_and_columns(site, supplier):
    file = supplier.upload(
        FAULTY.replace("height", "Height") + "2,Again,park,99,,-1,52\n,Nameless,park,1,,-1,52\n"
    )
    assert (file.outcome, file.errors) == ("held", 7)
    assert sorted((p.row, p.column, p.value) for p in file.problems) == [
        (2, "kind", "prak"),
        (3, "Height", "tall"),
        (3, "id", "2"),
        (3, "name", ""),
        (4, "Height", "99"),
        (4, "id", "2"),
        (5, "id", ""),
    ]
    assert file.problems[0].message.endswith("Use one of: park, pond.")
    assert not (site.root / "collection").exists()
    assert supplier.series().files == 0

    assert site.api.accept_upload(file.id).outcome == "processed"
    assert [id_ for id_, _ in site.rows(NAMES)] == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "outcome", "said"),
    [
        ("", "refused", "is empty"),
        ("%PDF-1.4", "refused", "it is a PDF document"),
        ("a,b\n1,2\n", "refused", "None of the file's columns"),
        ("id,kind\n1,park\n2,park\n", "held", "has 1 error,"),
    ],
)
def test_useless_file_is_kept_and_not_published(site, supplier, content, outcome, said):
    file = supplier.upload(content)
    assert file.outcome == outcome
    assert said in file.message
    assert (site.root / ".headwater/resources" / file.hash).read_text() == content
    assert not (site.root / "collection").exists()


def test_sending_again_changes_nothing_but_going_back_does(site, supplier):
    first = supplier.upload(GOOD)
    again = supplier.upload(GOOD)
    assert (again.id, again.duplicate) == (first.id, True)
    site.today = "2025-06-02"
    supplier.upload(GOOD.replace("Green", "Common"))
    assert site.rows(NAMES)[0] == ("1", "Common")
    assert not supplier.upload(GOOD).duplicate
    assert site.rows(NAMES)[0] == ("1", "Green")


def test_old_data_sent_late_does_not_overrule_newer(site, supplier):
    supplier.upload(GOOD.replace("Green", "March"), "3.csv", period="2025-03")
    supplier.upload(GOOD.replace("Green", "January"), "1.csv", period="2025-01")
    assert site.rows(NAMES)[0] == ("1", "March")
    supplier.upload(GOOD.replace("Green", "Undated"), "x.csv")
    supplier.upload(GOOD.replace("Green", "April"), "4.csv", period="2025-04")
    assert site.rows(NAMES)[0] == ("1", "April")


def test_other_publishers_references_are_not_numbered(site, supplier):
    site.resource(HEADER + "9,Theirs,park,1,,0,50\n", "local-authority:C", endpoints="", end_date="")
    supplier.upload(GOOD)
    assert site.rows(NAMES) == [("1", "Green"), ("2", "Mere")]


def test_provider_cannot_speak_for_another(site, supplier):
    supplier.upload(GOOD)
    other, mapping = (
        Supplier(site, "B", accept_errors=True),
        site.write("map.csv", "column,field\nOwner,organisation\n"),
    )
    site.api.add_data_map(other.key, mapping)
    with pytest.raises(UsageError, match="organisation's column"):
        site.api.add_data_map(supplier.key, mapping)
    for content in ("id,name,owner\n1,Mine now,local-authority:A\n", GOOD):
        file = other.upload(content, accept_errors=True)
        assert (file.outcome, file.needs_admin) == ("held", True)
    assert site.rows(NAMES) == [("1", "Green"), ("2", "Mere")]


def test_copy_joins_anothers_entity_only_when_a_person_merges_them(site, supplier):
    other, row = Supplier(site, "B"), 'Green,"POLYGON ((0 51,0 52,1 52,0 51))"'
    site.declare("fields: {reference: text, name: text, geometry: multipolygon, end-date: date}")
    supplier.upload(f"reference,name,geometry\na,{row}\n")
    other.upload(f"reference,name,geometry,end-date\nb,{row},2020-01-01\n")
    ended = "select entity, reference, end_date is not null from places order by 1"
    assert site.rows(ended) == [(1, "a", False), (2, "b", True)]

    site.rules("old-entity", {"old_entity": 2, "status": 301, "entity": 1})
    assert other.upload(f"reference,name,geometry,end-date\nb,{row},\n").outcome == "processed"
    assert site.rows(ended) == [(1, "a", False)]


def test_extent_with_decimal_commas(supplier):
    file = supplier.upload("lat;lon\n52,5;-1,25\n", key=supplier.add_series("Kept", format="csv"))
    assert file.content.extent == (-1.25, 52.5, -1.25, 52.5)


def test_data_map_is_applied_to_its_series_alone(site, supplier):
    other, theirs = Supplier(site, "B"), "Ref,Title,Label\n7,Heath,Other\n"
    assert supplier.upload(theirs).outcome == "refused"
    mapping = "dataset,endpoint,resource,column,field\n,,,Ref,id\nplaces,abc,,Title,name\n"
    site.api.add_data_map(supplier.key, site.write("map.csv", mapping))
    assert site.api.add_data_map(supplier.key, site.write("notes.pdf", b"%PDF\0\xff")).columns == {}
    assert supplier.upload(theirs).outcome == "processed"
    assert len(site.api.uploads()) == 1
    assert other.upload(theirs + "8,B,B\n").outcome == "refused"

    site.api.add_data_map(supplier.key, site.write("map.csv", mapping.replace("Title", "Label")))
    site.api.process_uploads()
    assert site.rows(NAMES) == [("7", "Other")]
    with pytest.raises(UsageError, match="Did you mean 'name'"):
        site.api.add_data_map(supplier.key, site.write("map.csv", "column,field\nTitle,nmae\n"))
    site.api.remove_data_map(supplier.key, "map.csv")
    assert (site.root / "pipeline/places/column.csv").read_text().count("\n") == 1


def test_series_that_feeds_nothing_keeps_its_files_until_it_does(site, supplier):
    key = supplier.add_series("Spare", date_column="Opened")
    text = "id,name,Opened,lon,lat\n1,A,02/03/2024 10:00,1,50\n\n2,B,04/25/2024 11:00,2,51\n"
    file = supplier.upload(text, key=key, format="csv")
    assert (file.outcome, file.content.rows, file.content.extent) == ("kept", 2, (1, 50, 2, 51))
    assert (file.content.first_date, file.content.last_date) == ("2024-02-03", "2024-04-25")
    paper = supplier.upload("%PDF-1.4", "a.pdf", key, format="pdf")
    assert (paper.outcome, paper.content, paper.flags) == ("kept", None, ())

    site.api.change_series(key, dataset="places", accept_errors=True)
    assert [file.outcome for file in site.api.process_uploads()] == ["processed", "refused"]
    assert site.rows(NAMES) == [("1", "A"), ("2", "B")]


@pytest.mark.parametrize("name", MAPS)
def test_map_formats_give_rows_and_extent(supplier, name):
    file = supplier.upload(MAPS[name](), name, supplier.add_series("Maps"), format="zip")
    assert file.content.rows == 2
    assert -180 <= file.content.extent[0] <= file.content.extent[2] <= 180


def test_file_goes_through_its_flow(site, supplier):
    site.write(
        "flows/copy.yaml",
        "stages:\n  in: {type: files, path: nowhere}\n  copied: {type: table}\n",
    )
    key = supplier.add_series("Feed", flow="copy", format="csv")
    file = supplier.upload(GOOD, key=key)
    assert (file.outcome, file.cause) == ("processed", "")
    assert "Rows read: 2; written: 2" in file.message
    site.api.add_data_map(key, site.write("map.csv", "column,field\nTitle,name\n"))
    supplier.upload(HEADER.replace("name", "TITLE") + "3,Third,park,1,,0,50\n", "more.csv", key)
    assert site.rows("SELECT name FROM copied ORDER BY id") == [("Green",), ("Mere",), ("Third",)]


def test_upload_runs_a_flow_with_an_analysts_rights(site, supplier):
    site.write(
        "flows/copy.yaml",
        "stages:\n  in: {type: files, path: nowhere}\n  out: {type: file, path: out/x.csv}\n",
    )
    file = supplier.upload(GOOD, key=supplier.add_series("Feed", flow="copy", format="csv"))
    assert file.outcome == "failed"
    assert "Ask an admin" in file.cause
    assert not (site.root / "out").exists()


def test_supply_waits_for_its_other_volumes(site, supplier, shared, tmp_path):
    out = tmp_path / "supply"
    maker = [sys.executable, shared / "tools/make_addressbase.py", out, "--rows", "3000", "--zip"]
    subprocess.run(maker, check=True, capture_output=True)
    key = supplier.add_series("Addresses", flow="addressbase", format="zip")
    paths = [*sorted(out.glob("full/*")), *sorted(out.glob("update/*"))]
    *_, first_volume, _ = [site.api.upload(path, key) for path in paths]
    assert first_volume.outcome == "failed"
    assert "volume 2 follows" in first_volume.message
    assert {file.outcome for file in site.api.uploads()} == {"processed"}


def test_catalogue_in_postgresql(site, postgresql, monkeypatch):
    monkeypatch.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
    supplier = Supplier(site, frequency="1 month")
    site.api.add_data_map(supplier.key, site.write("map.csv", "column,field\nTitle,name\n"))
    assert supplier.upload(FAULTY).outcome == "held"
    supplier.drop("a.csv", GOOD)
    supplier.drop("manifest.csv", f"file,series\na.csv,{supplier.key}\n")
    assert supplier.sweep() == {"a.csv": "processed"}
    assert supplier.series().files == 1
    assert files.count_outcomes(site.api._desk(), supplier.id) == {"held": 1, "processed": 1}


def test_failure_is_recorded_and_can_be_tried_again(site, supplier):
    site.rules("patch", {"field": "nonsense", "pattern": "a", "value": "b"})
    file = supplier.upload(GOOD)
    assert file.outcome == "failed"
    assert "patch.csv:2" in file.cause
    assert "patch.csv" not in file.message
    (site.root / "pipeline/places/patch.csv").unlink()
    assert site.api.accept_upload(file.id).outcome == "processed"


def test_work_that_is_cut_short_is_taken_up_but_not_for_ever(site, supplier, monkeypatch):
    def killed(desk, batch, outcome, *words):
        if outcome == "processed":
            raise SystemExit
        conclude(desk, batch, outcome, *words)

    conclude = files.conclude
    with monkeypatch.context() as patched:
        patched.setattr(processing.files, "conclude", killed)
        for work in (lambda: supplier.upload(GOOD), site.api.process_uploads, site.api.process_uploads):
            with pytest.raises(SystemExit):
                work()
    assert [file.outcome for file in site.api.process_uploads()] == ["failed"]
    assert site.api.accept_upload(1).outcome == "processed"
    assert (site.root / "collection/places/log.csv").read_text().count("\n") == 2
    assert len(site.rows(NAMES)) == 2
