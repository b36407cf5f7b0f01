import shapely

from tests.values.cells import ENGLAND, both_profiles, harmonised, kept, refused, shapes

SQUARE = "(-1 52,0 52,0 53,-1 53,-1 52)"
ANTICLOCKWISE_HOLE = "(-0.8 52.2,-0.2 52.8,-0.8 52.8,-0.8 52.2)"
CLOCKWISE_HOLE = "(-0.8 52.2,-0.8 52.8,-0.2 52.8,-0.8 52.2)"


def same_shape(text, other):
    return shapely.from_wkt(text).normalize() == shapely.from_wkt(other).normalize()


def test_england_gives_flat_simple_counter_clockwise_multipolygons(site):
    squares = [
        f"POLYGON ({SQUARE})",
        "MULTIPOLYGON (((-1 52, -1 53, 0 53, 0 52, -1 52)))",
        "POLYGON Z ((-1 52 9,0 52 9,0 53 9,-1 53 9,-1 52 9))",
        "POLYGON ((-1 52,-0.5 52.0000004,0 52,0 53.0000004,-1 53,-1 52))",
        '{"type":"Polygon","coordinates":[[[-1,52],[0,52],[0,53],[-1,53],[-1,52]]]}',
    ]
    table = dict.fromkeys(squares, f"MULTIPOLYGON (({SQUARE}))") | {
        f"POLYGON ({SQUARE},{ANTICLOCKWISE_HOLE})": f"MULTIPOLYGON (({SQUARE},{CLOCKWISE_HOLE}))"
    }
    assert shapes(site, "multipolygon", table, ENGLAND) == table


@both_profiles
def test_other_shapes_are_refused(site, profile):
    table = refused("Unexpected geom type", "POINT (-1 52)", "LINESTRING (-1 52,0 53)")
    table |= refused("invalid WKT", "POLYGON ((-1 52,0 52", "a field")
    assert shapes(site, "multipolygon", table, profile) == table


@both_profiles
def test_a_bow_tie_is_mended_and_keeps_both_halves(site, profile):
    [(value, issue)] = harmonised(
        site, "multipolygon", ["POLYGON ((-1 52,0 53,0 52,-1 53,-1 52))"], profile
    ).values()
    assert issue == "invalid geometry - fixed"
    assert same_shape(value, "MULTIPOLYGON (((-1 52,-0.5 52.5,-1 53,-1 52)),((0 52,0 53,-0.5 52.5,0 52)))")
    assert all(part.exterior.is_ccw for part in shapely.from_wkt(value).geoms)


def test_overlapping_parts_keep_their_overlap(site):
    cell = f"MULTIPOLYGON (({SQUARE}),((-0.5 52,0.5 52,0.5 53,-0.5 53,-0.5 52)))"
    value, issue = harmonised(site, "multipolygon", [cell], ENGLAND)[cell]
    assert issue == "invalid geometry - fixed"
    assert shapely.from_wkt(value).equals(shapely.box(-1, 52, 0.5, 53))


def test_a_collection_is_reduced_to_its_polygons(site):
    table = {f"GEOMETRYCOLLECTION (POINT (-2 52),POLYGON ({SQUARE}))": f"MULTIPOLYGON (({SQUARE}))"}
    assert shapes(site, "multipolygon", table, ENGLAND) == table


def test_the_base_profile_keeps_every_vertex(site):
    table = kept("MULTIPOLYGON (((151 -34,151.5 -34,152 -34,152.123456789012 -33,151 -34)))")
    assert harmonised(site, "multipolygon", table) == table


def test_a_ring_of_two_vertices_is_reported_and_spares_the_rest(site):
    table = refused("invalid geometry - not fixable", "POLYGON ((0 52,1 52,0 52))")
    assert harmonised(site, "multipolygon", table, ENGLAND) == table


def test_a_hole_of_two_vertices_does_not_lose_its_polygon(site):
    cell = "POLYGON ((0 52,1 52,1 53,0 52),(0.5 52.1,0.6 52.1,0.5 52.1))"
    found = shapes(site, "multipolygon", [cell], ENGLAND)[cell]
    assert found is not None
    assert found[1] == "invalid geometry - fixed"
    assert shapely.from_wkt(found[0]).equals(shapely.from_wkt("POLYGON ((0 52,1 52,1 53,0 52))"))
