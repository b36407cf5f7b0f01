"""Faults reported against digital-land, each cited by its repository and number."""

import shapely

from tests.api.reviewing import hashed, publishing
from tests.stages.planning import A, built, declare, lookups


def square(west, east):
    return f'"{shapely.box(west, 52, east, 53).wkt}"'


def test_the_newest_edition_wins_though_an_old_one_changed_later(site):
    """digital-land/digital-land-python#382"""
    declare(site, "geometry: multipolygon")
    lookups(site, belt=1)
    site.resource(f"reference,geometry\nbelt,{square(0, 1)}\n", endpoints=hashed("2023"))
    site.resource(
        f"reference,geometry\nbelt,{square(0, 2)}\n", endpoints=hashed("2020"), start_date="2024-06-01"
    )
    assert built(site, "SELECT max_x FROM places") == [(2,)]
    dated = ({"endpoint": hashed(y), "field": "entry-date", "value": f"{y}-03-31"} for y in ("2020", "2023"))
    site.rules("default-value", *dated)
    assert built(site, "SELECT max_x, entry_date::text FROM places") == [(1, "2023-03-31")]


def test_a_value_that_its_publisher_blanks_is_withdrawn(site):
    """digital-land/digital-land-python#335"""
    declare(site)
    lookups(site, a=1)
    site.resource("reference,name,notes\na,Mill,E07000150\n", end_date="2024-02-01")
    site.resource("reference,name,notes\na,Mill,\n", start_date="2024-02-02")
    assert built(site, "SELECT name, notes FROM places") == [("Mill", None)]


def test_a_blank_end_date_is_a_fact_that_reopens_an_entity(site):
    """digital-land/digital-land-python#208"""
    declare(site, "end-date: date")
    lookups(site, a=1)
    site.resource("reference,end-date\na,2020-01-01\n", end_date="2024-02-01")
    site.resource("reference,end-date\na,\n", start_date="2024-02-02")
    facts = built(site, "SELECT value FROM fact WHERE field = 'end-date' ORDER BY value")
    assert facts == [("",), ("2020-01-01",)]
    assert site.rows("SELECT end_date FROM places") == [(None,)]


def test_simplifying_does_not_make_neighbours_overlap(site):
    """digital-land/digital-land-python#564"""
    declare(site, "geometry: multipolygon")
    lookups(site, a=1, b=2)
    # The coarser tolerance takes the dent out of the western shape, and keeps the eastern one's tip.
    west = shapely.Polygon([(-1, 52), (0, 52), (-0.000004, 52.5), (0, 53), (-1, 53)])
    east = shapely.Polygon([(-0.000004, 52.5), (1, 52), (1, 53)])
    assert west.simplify(0.000005).intersection(east).area > 0
    site.resource(f'reference,geometry\na,"{west.wkt}"\nb,"{east.wkt}"\n')
    one, other = (shapely.from_wkt(wkt) for (wkt,) in built(site, "SELECT geometry FROM places"))
    assert one.touches(other)


def test_an_endpoint_with_a_wrong_organisation_is_flagged_as_empty(site):
    """digital-land/digital-land#764"""
    site.declare("profile: england\nfields: {reference: text, organisation: text}")
    site.rules("lookup", {"organisation": A, "reference": "a", "entity": 1})
    publishing(site, "x")
    site.resource("reference,organisation\na,Alder DC\n", endpoints=hashed("x"), start_date="2025-05-31")
    site.api.build()
    assert site.api.status().endpoints.select("state", "endpoint", "cause").rows() == [
        ("empty", hashed("x"), "invalid organisation 'Alder DC', so no lookup matches")
    ]


def test_an_outline_of_no_known_building_is_an_issue_of_its_publisher(site):
    """digital-land/digital-land#432"""
    declare(site, "listed-building: {dataset: listed-building, required: true}")
    outlines = ({"prefix": "places", "reference": r, "entity": n} for n, r in enumerate("abcd", 1))
    site.rules("lookup", *outlines, {"prefix": "listed-building", "reference": "1021", "entity": 100})
    content = "reference,listed-building\na,1021\nb,0\nc,Old Mill\nd,\n"
    site.resource(content)
    issues = [(3, "missing associated entity"), (4, "missing associated entity"), (5, "missing value")]
    assert built(site, "SELECT line_number, issue_type FROM issue ORDER BY 1") == issues
    assert site.api.status().issues.select("organisation", "error").rows() == [(A, 3)]
    assert (
        sorted(site.check(content, organisation=A).issues.select("line_number", "issue_type").rows())
        == issues
    )
