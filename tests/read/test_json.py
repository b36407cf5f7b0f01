import json

import pytest

import headwater
from tests.read.samples import (
    HEADER,
    HOLE,
    MAPS,
    RECORDS,
    ROWS,
    SQUARE,
    esri,
    feature,
    geojson,
    near,
)

HOLED = "MULTIPOLYGON (((0 0,4 0,4 4,0 4,0 0),(1 1,1 2,2 2,2 1,1 1)))"
FORMS = {
    "objects": RECORDS,
    "columns and data": {"columns": HEADER, "data": ROWS},
    "described columns": {"columns": [{"name": name} for name in HEADER], "data": ROWS},
    "arrays": [HEADER, *ROWS],
    "envelope": {"count": 2, "results": RECORDS},
}


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", FORMS.values(), ids=FORMS)
def test_forms(lines, document, indent):
    assert lines(json.dumps(document, indent=indent)) == [HEADER, *ROWS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(lines, encoding):
    assert lines(json.dumps(RECORDS, ensure_ascii=False).encode(encoding)) == [HEADER, *ROWS]


def test_values_stay_as_written(lines):
    values = {
        "1.50": "1.50",
        "12345678901234567890123": "12345678901234567890123",
        "true": "true",
        "null": "",
        '"null"': "null",
        r'"\"a\"\n\u00e9\\"': '"a"\né\\',
        '{"k":[1,2]}': '{"k":[1,2]}',
    }
    text = "[" + ",".join(f'{{"a":{value}}}' for value in values) + "]"
    assert lines(text)[1:] == [[wanted] for wanted in values.values()]


@pytest.mark.parametrize("text", ['[{"a":1},{"b":2,"a":3}]', '{"a":1}\r\n{"b":2,"a":3}\r\n'])
def test_late_key_gets_a_column(lines, text):
    assert lines(text) == [["a", "b"], ["1", ""], ["3", "2"]]


@pytest.mark.parametrize("text", ["[]", geojson()])
def test_no_records_is_no_failure(read, text):
    assert read(text).is_empty()


def test_one_of_several_arrays_must_be_named(lines):
    text = json.dumps({"sites": RECORDS, "links": [{"rel": "next"}]})
    with pytest.raises(headwater.UnreadableError, match="sites, links"):
        lines(text)
    assert lines(text, layer="sites") == [HEADER, *ROWS]


def test_broken_json_line_is_an_issue_and_the_rest_are_read(places):
    checked = places.check('{"reference":"1"}\n{"reference":"2"}\n{"refer\n\n{"reference":"5"}\n')
    assert checked.entries["reference"].to_list() == ["1", "2", "5"]
    assert checked.line_numbers.to_list() == [1, 2, 5]
    assert checked.issues.filter(issue_type="invalid JSON")["line_number"].to_list() == [3]


@pytest.mark.parametrize(
    ("kind", "coordinates", "wkt"),
    [
        ("Point", [-3.5312847123, 50.1], "POINT (-3.5312847123 50.1)"),
        ("Point", [1, 2, 3], "POINT (1 2)"),
        ("MultiPoint", [[1, 2], [3, 4]], "MULTIPOINT (1 2,3 4)"),
        ("LineString", [[1, 2], [3, 4e-7]], "LINESTRING (1 2,3 0.0000004)"),
        ("MultiLineString", [[[1, 2], [3, 4]], [[5, 6], [7, 8]]], "MULTILINESTRING ((1 2,3 4),(5 6,7 8))"),
        ("Polygon", [SQUARE, HOLE], HOLED),
        (
            "MultiPolygon",
            [[SQUARE, HOLE], [[[5, 5], [6, 5], [6, 6], [5, 5]]]],
            HOLED[:-1] + ",((5 5,6 5,6 6,5 5)))",
        ),
    ],
)
def test_geojson_geometry_comes_first_as_wkt(lines, kind, coordinates, wkt):
    header, (shape, _) = lines(geojson(feature(kind, coordinates, name="x")))
    assert header == ["WKT", "name"]
    assert near(shape, wkt, 0)


def test_geojson_features_may_lack_geometry_or_properties(lines):
    bare = feature("Point", [1, 2]) | {"properties": None}
    text = geojson({"type": "Feature", "geometry": None, "properties": {"name": "x"}}, bare)
    assert lines(text)[1:] == [["", "x"], ["POINT (1 2)", ""]]


def test_geojson_features_one_a_line(read):
    text = "\n".join(json.dumps(feature("Point", [n, 2], name=n)) for n in (1, 2))
    assert read(text).rows() == [("POINT (1 2)", "1"), ("POINT (2 2)", "2")]


def test_geojson_declared_crs_is_used(places):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::25832"}}
    entries = places.check(geojson(feature("Point", [500000, 0], reference="1"), crs=crs)).entries
    assert near(entries["geometry"][0], "POINT (9 0)")


def test_geojson_bad_geometry_costs_only_its_own_value(places):
    checked = places.check(
        geojson(feature("Point", "x", reference="1"), feature("Point", [1, 2], reference="2"))
    )
    assert checked.entries["geometry"].is_null().to_list() == [True, False]
    assert checked.issues.filter(field="geometry")["entry_number"].to_list() == [1]


def test_esri_ring_inside_another_is_a_hole(read):
    rings = {"rings": [SQUARE[::-1], HOLE[::-1]]}
    text = esri([{"attributes": {"name": "x"}, "geometry": rings}], "Polygon", name="String")
    assert near(read(text)["WKT"][0], HOLED)


def test_esri_dates_are_milliseconds_even_near_and_before_1970(site):
    site.declare("fields: {reference: text, made: date}")
    moments = [1580515200000, 86400000, -315619200000, None]
    features = [{"attributes": {"reference": "1", "made": moment}} for moment in moments]
    entries = site.check(esri(features, None, reference="String", made="Date")).entries
    assert entries["made"].to_list() == ["2020-02-01", "1970-01-02", "1960-01-01", None]


def test_esri_table_without_geometry(read):
    text = esri([{"attributes": record} for record in RECORDS], None, reference="String", name="String")
    assert read(text).select(HEADER).to_dicts() == RECORDS


def test_esri_own_code_for_web_mercator(places):
    located = {"attributes": {"reference": "1"}, "geometry": {"x": 111319.490793, "y": 0}}
    assert near(
        places.check(esri([located], wkid=102100, reference="String")).entries["geometry"][0], "POINT (1 0)"
    )


@pytest.mark.parametrize(
    "document",
    [{"error": None, "results": RECORDS}, {"columns": HEADER, "data": RECORDS}],
    ids=["envelope with no error", "columns and objects"],
)
def test_json_forms(lines, document):
    assert lines(json.dumps(document)) == [HEADER, *ROWS]


def test_envelope_around_no_records_has_no_rows(read):
    assert read('{"count":0,"results":[]}').is_empty()


def test_json_lines_with_a_long_first_line(read):
    assert read(json.dumps({"a": "x" * 70_000}) + '\n{"a":"y"}\n').height == 2


def test_esri_reply_that_is_only_the_first_page_is_an_issue(places):
    whole = MAPS["esri.json"]()
    partial = whole[:-1] + ',"exceededTransferLimit":true}'
    assert places.check(partial).issues.height > places.check(whole).issues.height


def test_esri_curved_outline_is_not_silently_blank(read):
    curved = {"curveRings": [[[0, 0], {"c": [[2, 0], [1, 1]]}, [0, 0]]]}
    with pytest.raises(headwater.UnreadableError, match="returnTrueCurves=false"):
        read(esri([{"attributes": {"name": "x"}, "geometry": curved}], "Polygon", name="String"))


def test_coordinates_may_be_written_as_text(read):
    point = {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": ["1.5", "52"]}}
    assert read(json.dumps(point))["WKT"].to_list() == ["POINT (1.5 52)"]


@pytest.mark.parametrize("line", ["```json", "// exported today"])
def test_a_line_above_json_is_named_as_the_cause(read, line):
    with pytest.raises(headwater.UnreadableError, match=f"JSON with a line above.*{line}"):
        read(f"{line}\n{json.dumps(RECORDS)}")
