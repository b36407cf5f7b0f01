import hashlib
import sqlite3
from contextlib import closing

import pytest
import shapely

from tests.stages.planning import ENDPOINT, A, B, C, built, declare, lookups


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site, "size: integer, end-date: date, geometry: multipolygon, point: point")
    lookups(site, a=1, b=2, c=3, d=4, e=5)


def authority(site, organisation):
    site.rules(
        "entity-organisation", {"entity_minimum": 1, "entity_maximum": 9, "organisation": organisation}
    )


def square(west, east):
    return f'"{shapely.box(west, 52, east, 53).wkt}"'


def test_each_value_and_a_blank_end_date_is_a_fact_named_by_its_hash(site):
    site.resource("reference,name,notes,size,end-date\na,Café,,x,\n")
    facts = {"reference": "a", "prefix": "places", "organisation": A, "name": "Café", "end-date": ""}
    facts["entry-date"] = "2024-01-01"
    assert set(built(site, "SELECT fact, field, value FROM fact")) == {
        (hashlib.sha256(f"1:{field}:{value}".encode()).hexdigest(), field, value)
        for field, value in facts.items()
    }


def test_every_resource_gives_facts_and_a_fact_is_dated_by_its_best_entry(site, tmp_path):
    authority(site, A)
    site.resource("reference,name,entry-date\na,Mill,2020-01-01\na,Old,2019-01-01\n", end_date="2024-02-01")
    site.resource("reference,name,entry-date\na,Mill,2021-01-01\n", B)
    site.api.build()
    with closing(sqlite3.connect(site.api.export("places", tmp_path / "places.sqlite3"))) as db:
        sql = """SELECT value, f.entry_date, f.priority, count(*) FROM fact f JOIN fact_resource USING (fact)
            WHERE field = 'name' GROUP BY fact ORDER BY value"""
        assert db.execute(sql).fetchall() == [("Mill", "2020-01-01", 2, 2), ("Old", "2019-01-01", 2, 1)]


@pytest.mark.parametrize(
    ("winner", "loser"),
    [
        pytest.param({"organisations": B, "day": "2010"}, {"day": "2020"}, id="priority"),
        pytest.param({"day": "2021", "end_date": "2024-02-01"}, {}, id="entry-date"),
        pytest.param({"start_date": "2022-01-01"}, {"end_date": "2024-06-01"}, id="still current"),
        pytest.param(
            {"start_date": "2022-01-01", "end_date": "2024-07-01"}, {"end_date": "2024-06-01"}, id="last seen"
        ),
        pytest.param({"start_date": "2024-01-02"}, {}, id="first seen"),
    ],
)
def test_the_best_entry_wins_whatever_its_row_number(site, winner, loser):
    authority(site, B)
    for lines, cells in (("a,winner", dict(winner)), ("b,x,\nc,x,\na,loser", dict(loser))):
        site.resource(f"reference,name,entry-date\n{lines},{cells.pop('day', '2020')}\n", **cells)
    assert built(site, "SELECT name FROM places WHERE entity = 1") == [("winner",)]


def test_the_last_of_duplicate_entries_wins_and_each_is_an_issue(site):
    site.resource("reference,name,entry-date\na,z,2020\na,y,2020\nb,x,2021\nb,w,2020\n")
    site.resource("reference,notes,entry-date\nb,v,2021\n")
    assert built(site, "SELECT name FROM places ORDER BY entity") == [("y",), ("x",)]
    assert site.rows("SELECT entry_number, issue_type FROM issue ORDER BY 1") == [
        (entry, "reference values are not unique") for entry in (1, 2)
    ]


@pytest.mark.parametrize(
    ("later", "organisations", "size"),
    [
        pytest.param("reference,size\na,\n", A, None, id="an empty cell withdraws"),
        pytest.param("reference,size\na,n/a\n", A, None, id="so does a null word"),
        pytest.param("reference,size\na,many\n", A, 5, id="a failed value does not"),
        pytest.param("reference,name\na,x\n", A, 5, id="nor a missing column"),
        pytest.param("reference,size\nb,\n", A, 5, id="nor a missing entry"),
        pytest.param("reference,size\na,\n", B, 5, id="nor another publisher"),
        pytest.param("reference,size\na,\n", f"{A};{B}", 5, id="nor a larger set of organisations"),
    ],
)
def test_what_withdraws_an_older_value(site, later, organisations, size):
    site.resource("reference,size\na,5\n")
    site.resource(later, organisations, start_date="2024-06-01")
    assert built(site, "SELECT size FROM places WHERE entity = 1") == [(size,)]
    assert site.rows("SELECT value FROM fact WHERE field = 'size'") == [("5",)]


def test_a_withdrawal_lets_another_publishers_value_stand(site):
    site.resource("reference,name\na,Theirs\n", C, start_date="2023-01-01")
    site.resource("reference,name\na,Ours\n", f"{A};{B}")
    site.resource("reference,name\na,\n", f"{B};{A}", start_date="2024-06-01")
    assert built(site, "SELECT name FROM places") == [("Theirs",)]


def test_a_later_blank_end_date_reopens_an_entity(site):
    site.resource("reference,end-date\na,2020-01-01\n")
    site.resource("reference,end-date\na,\n", start_date="2024-06-01")
    assert built(site, "SELECT end_date FROM places") == [(None,)]


def test_the_point_defaults_to_the_centroid(site):
    site.resource(f"reference,geometry,point\na,{square(-2, -1)},\nb,{square(-2, -1)},POINT (0 52)\nc,,\n")
    points = [shapely.from_wkt(wkt) for (wkt,) in built(site, "SELECT point FROM places ORDER BY entity")]
    assert points == [shapely.Point(-1.5, 52.5), shapely.Point(0, 52), None]


def test_values_are_combined_sorted_and_distinct_within_a_resource(site):
    site.rules("combine", {"field": "name", "separator": "; "})
    site.resource("reference,name\na,Old\n", start_date="2023-01-01")
    site.resource("reference,name\na,Mill\nb,Pond\na,Barn\na,Mill\na,\n")
    assert built(site, "SELECT value FROM fact WHERE field = 'name' ORDER BY 1") == [
        ("Barn; Mill",),
        ("Old",),
        ("Pond",),
    ]
    assert site.rows("SELECT name FROM places ORDER BY entity") == [("Barn; Mill",), ("Pond",)]
    assert site.rows("SELECT DISTINCT issue_type FROM issue") == [("combined-value",)]


def test_geometries_are_combined_by_their_union(site):
    site.rules("combine", {"field": "geometry", "endpoint": ENDPOINT})
    site.resource(f"reference,geometry\na,{square(-2, -1)}\na,{square(-1.5, 0)}\n", endpoints=ENDPOINT)
    site.resource(f"reference,geometry\nb,{square(-2, -1)}\nb,{square(-1.5, 0)}\n")
    combined, last = (
        shapely.from_wkt(wkt) for (wkt,) in built(site, "SELECT geometry FROM places ORDER BY entity")
    )
    assert combined.geom_type == "MultiPolygon"
    assert combined.equals(shapely.box(-2, 52, 0, 53))
    assert last.equals(shapely.box(-1.5, 52, 0, 53))


def test_a_gone_resource_gives_no_facts_and_keeps_its_file(site):
    gone = site.resource("reference,name\na,x\n")
    site.resource("reference,name\nb,x\n")
    site.table("collection/places/old-resource.csv", [{"old_resource": gone, "status": 410}])
    assert built(site, "SELECT DISTINCT entity FROM fact") == [(2,)]
    assert (site.root / "collection/places/resource" / gone).exists()


def test_a_moved_resource_is_read_from_its_stand_in_under_the_old_hash_and_rules(site):
    old, new = site.resource("reference,title\nb,Old\n"), "f" * 64
    site.write(f"collection/places/resource/{new}", "reference,title,size\na,New,x\n")
    site.table("collection/places/old-resource.csv", [{"old_resource": old, "status": 301, "resource": new}])
    site.rules(
        "column",
        *({"column": "title", "field": f, "resource": r} for f, r in (("name", old), ("notes", new))),
    )
    assert built(site, "SELECT entity, name, notes FROM places") == [(1, "New", None)]
    assert site.rows("SELECT resource FROM issue") == [(old,)]


def test_every_line_is_counted_once(site):
    site.rules("skip", {"pattern": "#"})
    site.rules("filter", {"field": "name", "pattern": "(?!private)"})
    site.rules("old-entity", {"old_entity": 3, "status": 410})
    lines = ["Register,,", "", "reference,name,size", "# note,,", "a,x,1", "a,y,1", ",,", "b,private,1"]
    lines += ["c,retired,1", "z,unknown,1", ",no reference,1", 'd,"two\nlines",1', "Total,,7"]
    site.resource("\n".join(lines) + "\n")
    site.api.build()
    counts = {"blank": 2, "skipped": 1, "heading": 3, "filtered": 1, "unknown": 2, "retired": 1, "entry": 3}
    assert sum(counts.values()) == len(lines)
    counts |= {"line": len(lines), "entity": 2}
    found = site.api.query("SELECT * FROM resource").row(0, named=True)
    assert {name: found[f"{name}_count"] for name in counts} == counts


def test_an_unreadable_file_is_named_and_the_build_goes_on(site):
    unreadable = site.resource(b"%PDF-1.4\n")
    site.resource("reference,name\na,x\n")
    [summary] = site.api.build()
    assert summary.entities == 1
    assert [(file.resource, "PDF" in file.cause) for file in summary.unreadable] == [(unreadable, True)]
