import json

import pytest

from headwater.store.folder import Folder
from tests.stages.planning import ENDPOINT, A, B, built, declare, lookups

OLD = {"endpoints": ENDPOINT, "end_date": "2024-01-31"}
NEW = {"endpoints": ENDPOINT, "start_date": "2024-02-01"}
NAMES = "SELECT entity, name FROM places ORDER BY 1"


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site, "height: integer")
    lookups(site, a=1, b=2, c=3)


def changes(diff):
    return diff.changes.select("change", "entity", "field", "before", "after").rows()


def test_before_any_build_everything_is_added(site):
    site.resource("reference,name\na,x\nb,y\nz,z\n")
    diff = site.api.diff("places")
    assert changes(diff) == [("added", entity, None, None, None) for entity in (1, 2)]
    assert (diff.added, diff.unknown, diff.issues.rows()) == (2, 1, [("unknown entity", 0, 1)])
    assert site.api.build()[0].redone == 0


def test_a_dataset_with_no_resources_has_no_changes(site):
    assert changes(site.api.diff("places")) == []


def test_edited_rules_are_shown_and_not_published(site):
    site.resource("reference,name,height\na,x,tall\nb,y,2\n")
    before = built(site, NAMES), site.rows("SELECT * FROM issue")
    assert changes(site.api.diff("places")) == []
    site.rules(
        "patch", *({"field": f, "pattern": p, "value": "9"} for f, p in (("height", "t"), ("name", "x")))
    )
    site.rules("filter", {"field": "reference", "pattern": "a"})
    diff = site.api.diff("places")
    assert changes(diff) == [
        ("changed", 1, "name", "x", "9"),
        ("changed", 1, "height", None, "9"),
        ("removed", 2, None, None, None),
    ]
    assert (diff.added, diff.changed, diff.removed) == (0, 1, 1)
    assert diff.issues.rows() == [("invalid integer", 1, 0), ("patch", 0, 2)]
    assert (site.rows(NAMES), site.rows("SELECT * FROM issue")) == before


def test_the_next_build_reuses_the_work(site, monkeypatch):
    site.resource("reference,name\na,x\n")
    site.api.build()
    site.resource("reference,name\na,y\n", **NEW)
    site.api.diff("places")
    monkeypatch.delattr("headwater.datasets.resolve.combine")
    monkeypatch.delattr("headwater.datasets.number.load")
    assert site.api.build()[0].redone == 0
    assert site.rows(NAMES) == [(1, "y")]


def test_a_field_that_comes_or_goes_is_a_change(site):
    site.resource("reference,name,height,width\na,x,1,2\n")
    site.api.build()
    declare(site, "width: integer")
    assert [row[2:] for row in changes(site.api.diff("places"))] == [
        ("width", None, "2"),
        ("height", "1", None),
    ]


def test_only_the_ranges_that_differ_are_compared(site, monkeypatch):
    monkeypatch.setattr("headwater.datasets.ranges.TASK_ROWS", 20)
    lookups(site, **{f"r{n}": n for n in range(1, 200)})
    site.resource("reference,name\n" + "".join(f"r{n},x\n" for n in range(1, 100)))
    site.api.build()
    site.resource("reference,name\nr50,y\n" + "".join(f"r{n},x\n" for n in range(60, 70)), **NEW)
    diff = site.api.diff("places")
    read, scan = set(), Folder.scan
    monkeypatch.setattr(Folder, "scan", lambda folder, names: read.update(names) or scan(folder, names))
    assert [row for row in changes(diff) if row[2] != "entry-date"] == [("changed", 50, "name", "x", "y")]
    assert (diff.added, diff.changed, diff.removed) == (0, 11, 0)
    assert 0 < len(read) < len(list(site.root.glob(".headwater/**/entity/*.parquet")))


def test_records_that_a_publisher_has_dropped_are_listed(site):
    old = site.resource("reference,name\na,x\nb,x\nc,x\n", **OLD)
    site.resource("reference,name\na,x\n", **NEW)
    site.resource("reference,name\nc,moved to another file\n")
    site.resource("reference,name\nb,another publisher\n", B)
    diff = site.api.diff("places")
    assert diff.dropped.rows() == [(2, A, "b", old, "2024-01-31")]
    assert diff.removed == 0


def test_an_unreadable_or_missing_file_drops_nothing(site):
    site.resource("reference,name\na,x\n", **OLD)
    site.resource("<!DOCTYPE html><html><body>Gone</body></html>", **NEW)
    site.resource("reference,name\nc,x\n")
    site.resource("reference,name\nb,x\n", B, end_date="2024-01-31")
    assert site.api.diff("places").dropped.is_empty()


def test_the_command_prints_every_kind_of_change(site):
    site.resource("reference,name\na,before\nb,x\n", **OLD)
    site.api.build()
    site.resource("reference,name\na,after\nc,x\nz,x\n", **NEW)
    run = site.run("diff", "places", "--format", "json")
    rows = [(row["change"], row["entity"], row["field"]) for row in map(json.loads, run.stdout.splitlines())]
    assert {("changed", 1, "name"), ("added", 3, None), ("dropped", 2, "resource")} < set(rows)
    assert rows[-1] == ("issues", None, "unknown entity")
    assert "1 added, 1 changed, 0 removed" in run.stderr
    assert "headwater assign places" in run.stderr
    assert len(site.run("diff", "places", "--format", "csv").stdout.splitlines()) == len(rows) + 1
    table = site.run("diff", "places").stdout
    assert all(word in table for word in ("after", "Dropped", "unknown entity"))
