import math

import pytest
import shapely

import headwater
from tests.read.samples import gml, gml_member, gml_point, near

POINT = gml_point("1 2")


def polygon(ring):
    return f'<gml:Polygon srsName="EPSG:27700"><gml:exterior>{ring}</gml:exterior></gml:Polygon>'


def test_shape_then_id_then_values_as_written(lines):
    assert lines(gml(gml_member(POINT, reference="007", area="1.50", open="true"))) == [
        ["WKT", "gml_id", "reference", "area", "open"],
        ["POINT (1 2)", "p.1", "007", "1.50", "true"],
    ]


def test_polygon_becomes_a_multipolygon(read):
    ring = "<gml:LinearRing><gml:posList>0 0 4 0 4 4 0 0</gml:posList></gml:LinearRing>"
    assert near(read(gml(gml_member(polygon(ring))))["WKT"][0], "MULTIPOLYGON (((0 0,4 0,4 4,0 0)))")


def test_arcs_become_line_segments(read):
    arcs = "<gml:ArcString><gml:posList>0 100 100 200 200 100 100 0 0 100</gml:posList></gml:ArcString>"
    curve = f"<gml:Curve><gml:segments>{arcs}</gml:segments></gml:Curve>"
    ring = f"<gml:Ring><gml:curveMember>{curve}</gml:curveMember></gml:Ring>"
    shape = shapely.from_wkt(read(gml(gml_member(polygon(ring))))["WKT"][0])
    assert (shape.geom_type, shape.area) == ("MultiPolygon", pytest.approx(math.pi * 100**2, rel=0.01))


@pytest.mark.parametrize(
    ("crs", "position"),
    [
        ("EPSG:4326", "9 0"),
        ("urn:ogc:def:crs:EPSG::4326", "0 9"),
        ("http://www.opengis.net/def/crs/EPSG/0/4258", "0 9"),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", "9 0"),
        ("urn:ogc:def:crs:EPSG::25832", "500000 0"),
        ("urn:ogc:def:crs:EPSG::3044", "0 500000"),
    ],
)
def test_axis_order_follows_the_crs(places, crs, position):
    entries = places.check(gml(gml_member(gml_point(position, crs), reference="1"))).entries
    assert near(entries["geometry"][0], "POINT (9 0)")


def test_repeated_name_gets_the_suffix_2(read):
    assert read(gml(gml_member(POINT, gml_id="own"))).select("gml_id", "gml_id2").rows() == [("p.1", "own")]


def test_every_layer_is_read_unless_one_is_named(read):
    text = gml(gml_member(POINT, "park", "a", name="Green"), gml_member(POINT, "pond", "b", depth="2"))
    assert read(text).select("name", "depth").rows() == [("Green", ""), ("", "2")]
    assert read(text, layer="pond")["gml_id"].to_list() == ["b"]


def test_declared_encoding_is_used(read):
    text = gml(gml_member(POINT, name="Café")).replace("UTF-8", "ISO-8859-1")
    assert read(text.encode("latin-1"))["name"].to_list() == ["Café"]


def test_empty_collection_has_no_entries(places):
    checked = places.check(gml(attributes='numberReturned="0"'))
    assert (checked.entries.height, checked.problem) == (0, None)


LONG_GML = gml(*(gml_member(gml_point("1 2"), key=f"p{n}", reference=n, name=f"n{n}") for n in range(2000)))


@pytest.mark.parametrize(
    "content",
    [
        LONG_GML[:-5000],
        LONG_GML.replace("n1000", "A & B"),
        LONG_GML.replace("n1000", "a&nbsp;b"),
    ],
    ids=["cut off", "bare ampersand", "unknown entity"],
)
def test_malformed_gml_is_not_taken_for_an_empty_collection(read, content):
    with pytest.raises(headwater.UnreadableError):
        read(content)


def test_one_bad_gml_geometry_does_not_lose_the_features_after_it(places):
    start = 'p1000"><x:geom><gml:Point srsName="EPSG:4326"><gml:pos>'
    checked = places.check(LONG_GML.replace(start + "1 2", start + "x"))
    assert (checked.entries.height, checked.issue_counts["unreadable feature", None]) == (1999, 1)


def test_gml_that_says_utf_8_and_is_not_is_read_as_it_is(read):
    assert read(LONG_GML.replace("n1000", "Café crème").encode("cp1252"))["name"][1000] == "Café crème"
