import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.values.cells import both_profiles, harmonised, kept, refused, shapes


@both_profiles
def test_any_kind_of_shape_is_kept(site, profile):
    table = kept(
        "POINT (-1 52)",
        "LINESTRING (-1 52,0 53)",
        "MULTILINESTRING ((-1 52,0 53),(-2 52,-2 53))",
        "POLYGON ((-1 52,0 52,0 53,-1 52))",
        "GEOMETRYCOLLECTION (POINT (-1 52),LINESTRING (-1 52,0 53))",
    )
    table |= {shapely.Point(-1, 52).wkb_hex: "POINT (-1 52)"} | refused("invalid WKT", "CIRCLE (1 2)", "01")
    assert shapes(site, "geometry", table, profile) == table


def test_an_invalid_shape_is_reported_but_not_changed(site):
    bow_tie = "POLYGON ((0 0,1 1,1 0,0 1,0 0))"
    assert harmonised(site, "geometry", [bow_tie]) == {bow_tie: (bow_tie, "invalid geometry")}


@settings(max_examples=5)
@given(st.lists(st.tuples(st.decimals(-180, 180, places=12), st.decimals(-90, 90, places=12)), min_size=30))
def test_the_base_profile_keeps_every_coordinate(site, pairs):
    found = harmonised(site, "geometry", [f"POINT ({x:f} {y:f})" for x, y in pairs])
    assert shapely.from_wkt(list(found.values())).tolist() == shapely.from_wkt(list(found)).tolist()
