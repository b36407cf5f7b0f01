import json
import math

import pytest
import shapely

from tests.values.cells import ENGLAND, harmonised, kept, refused, shapes

# Ordnance Survey's OSTN15 test points: easting and northing, then longitude and latitude.
OSTN15 = {
    (91492.146, 11318.804): (-6.2997775, 49.9222639),
    (530624.974, 178388.464): (-0.1199256, 51.4893656),
    (651409.804, 313177.450): (1.7160740, 52.6580078),
}


def mercator(longitude, latitude):
    radius = 6_378_137
    return radius * math.radians(longitude), radius * math.asinh(math.tan(math.radians(latitude)))


def wkt(x, y):
    return f"POINT ({x} {y})"


def position(text):
    return pytest.approx(shapely.from_wkt(text).coords[0], abs=1.1e-6)


def test_the_national_grid_is_converted_by_ostn15(site):
    found = harmonised(site, "point", [wkt(*pair) for pair in OSTN15], ENGLAND)
    assert [(position(value), issue) for value, issue in found.values()] == [
        (degrees, "OSGB") for degrees in OSTN15.values()
    ]


def test_england_guesses_from_the_size_of_the_numbers(site):
    x, y = mercator(-1.5, 52.25)
    table = {
        wkt(-1.5, 52.25): wkt(-1.5, 52.25),
        wkt(52.25, -1.5): (wkt(-1.5, 52.25), "WGS84 flipped"),
        wkt(x, y): (wkt(-1.5, 52.25), "Mercator"),
        wkt(y, x): (wkt(-1.5, 52.25), "Mercator flipped"),
        **refused(
            "WGS84 out of bounds of England", wkt(2.35, 48.85), wkt(-6, 54.6), wkt(-3, 56.1), wkt(0, 0)
        ),
        **refused("OSGB out of bounds of England", wkt(300000, 950000)),
        **refused("invalid coordinates", wkt(100, 200), wkt(61, 52), wkt(500, 400000), wkt(2e6, 2e6)),
    }
    assert shapes(site, "point", table, ENGLAND) == table


def test_a_grid_pair_is_flipped_when_only_that_is_in_bounds(site):
    [(value, issue)] = harmonised(site, "point", [wkt(313177.450, 651409.804 + 30_000)], ENGLAND).values()
    [(unflipped, _)] = harmonised(site, "point", [wkt(651409.804 + 30_000, 313177.450)], ENGLAND).values()
    assert (value, issue) == (unflipped, "OSGB flipped")


def test_a_flip_turns_every_vertex(site):
    table = {
        "POLYGON ((52 -1,52 0,53 0,52 -1))": ("MULTIPOLYGON (((-1 52,0 52,0 53,-1 52)))", "WGS84 flipped")
    }
    assert shapes(site, "multipolygon", table, ENGLAND) == table


@pytest.mark.parametrize(
    ("code", "pair", "degrees", "issues"),
    [
        (27700, (530624.974, 178388.464), (-0.1199256, 51.4893656), ["OSGB"]),
        (3857, mercator(-1.5, 52.25), (-1.5, 52.25), ["Mercator"]),
        (32630, (500000, 5761038.212), (-3, 52), []),
    ],
)
def test_a_crs_that_the_file_declares_comes_before_a_guess(site, code, pair, degrees, issues):
    site.declare("profile: england\nfields: {reference: text, point: point}")
    feature = {"type": "Feature", "properties": {"reference": "a"}}
    feature["geometry"] = {"type": "Point", "coordinates": pair}
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{code}"}}
    checked = site.check(json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]}))
    assert position(checked.entries["point"][0]) == degrees
    assert checked.issues.filter(field="point")["issue_type"].to_list() == issues


def test_the_dataset_may_declare_the_crs(site):
    [value] = harmonised(site, "point", [wkt(700000, 6600000)], "crs: 2154").values()
    assert position(value) == (3, 46.5)


def test_the_base_profile_guesses_no_grid_and_no_flip(site):
    table = kept(wkt(52.25, -1.5)) | refused("invalid coordinates", wkt(530624, 178388), wkt(-33, 151))
    assert harmonised(site, "point", table) == table


def test_declared_bounds_may_cross_the_antimeridian(site):
    table = kept(wkt(178, -18), wkt(-179, -17)) | refused("WGS84 out of bounds", wkt(0, -18))
    table[wkt(-18, 178)] = (wkt(178, -18), "WGS84 flipped")
    assert harmonised(site, "point", table, "bounds: [176, -21, -178, -12]") == table


def test_an_srid_is_a_declared_crs(site):
    cells = ["SRID=3857;POINT (1113194.9079327357 0)", "SRID=27700;POINT (530624.974 178388.464)"]
    found = list(harmonised(site, "point", cells).values())
    assert all(isinstance(value, str) for value in found), found
    assert [shapely.from_wkt(value).x for value in found] == pytest.approx([10, -0.119926], abs=1e-6)


def test_metres_with_an_srid_are_not_taken_for_degrees(site):
    cell = "SRID=3857;POINT (100 50)"
    assert harmonised(site, "point", [cell])[cell] != "POINT (100 50)"
