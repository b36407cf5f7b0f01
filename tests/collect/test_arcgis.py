import csv
import json
import threading
import time

import pytest

from headwater import read_file
from headwater.collect import arcgis, wfs
from headwater.collect.plugin import CollectError
from tests.collect.services import Answer, ArcGis, collect, esri_error, failing, refs

LAYER = "/rest/services/Sites/FeatureServer/0"
QUERY = f"{LAYER}/query?where=1%3D1&outFields=*&f="
SHAPES = [LAYER, f"{QUERY}json", f"{QUERY}geojson"]


def got(*arguments, **parameters):
    return read_file(collect(*arguments, **parameters))["ref"].to_list()


def sizes(service):
    return [int(query["resultrecordcount"]) for query in service.having("resultrecordcount")]


def box(low, high, clockwise=True):
    ring = [[low, low], [low, high], [high, high], [high, low], [low, low]]
    return ring if clockwise else ring[::-1]


@pytest.mark.parametrize("path", SHAPES)
@pytest.mark.parametrize(
    "habits",
    [
        {},
        {"pages": False},
        {"counts": False},
        {"flags": False},
        {"counts": False, "flags": False},
        {"counts": False, "flags": False, "pages": False},
        {"stated_cap": 1000},
        {"stated_cap": 1000, "pages": False},
        {"pages": False, "id_cap": 7},
    ],
    ids=str,
)
def test_paged_layer_reads_as_one_reply_would(tmp_path, path, habits):
    whole = read_file(collect(tmp_path, ArcGis(cap=100), path))
    paged = collect(tmp_path, ArcGis(**habits), path)
    assert whole["ref"].to_list() == refs(range(25))
    assert read_file(paged).equals(whole)
    assert b"exceededTransferLimit" not in paged.read_bytes()


@pytest.mark.parametrize("path", SHAPES)
def test_same_bytes_however_it_was_paged(tmp_path, path):
    services = [ArcGis(), ArcGis(cap=3), ArcGis(pages=False)]
    assert len({collect(tmp_path, service, path).read_bytes() for service in services}) == 1


def test_one_reply_is_stored_byte_for_byte(tmp_path):
    service = ArcGis(7)
    assert collect(tmp_path, service, f"{QUERY}pjson").read_bytes() == service.sent[-1]
    assert service.asked[-1]["raw"] == f"{QUERY}pjson".partition("?")[2]


@pytest.mark.parametrize("path", SHAPES)
@pytest.mark.parametrize("pages", [True, False])
def test_empty_layer(tmp_path, path, pages):
    assert json.loads(collect(tmp_path, ArcGis(0, pages=pages), path).read_bytes())["features"] == []


@pytest.mark.parametrize("path", [LAYER, f"{LAYER}/query"])
@pytest.mark.parametrize("pages", [True, False])
def test_publishers_filter_and_parameters_are_kept(tmp_path, path, pages):
    service = ArcGis(50, pages=pages, id_cap=9)
    table = read_file(collect(tmp_path, service, f"{path}?WHERE=kind%3D'b'&outFields=ref&gdbVersion=x"))
    assert table.columns == ["WKT", "ref"]
    assert sorted(table["ref"]) == refs(range(1, 50, 2))
    assert all(query["gdbversion"] == "x" for query in service.asked)


def test_publishers_order_gets_the_id_to_break_ties(tmp_path):
    collect(tmp_path, service := ArcGis(), f"{QUERY}json&orderByFields=kind+DESC")
    assert {query["orderbyfields"] for query in service.having("resultoffset")} == {"kind DESC,OBJECTID"}


def test_limit_in_the_url_is_a_page_size_and_an_offset_is_kept(tmp_path):
    assert got(tmp_path, ArcGis(8), f"{QUERY}json&resultRecordCount=3") == refs(range(8))
    assert got(tmp_path, ArcGis(), f"{QUERY}json&resultOffset=4") == refs(range(4, 25))


@pytest.mark.parametrize(
    "failure",
    [Answer("<html>Gateway Time-out</html>", 504), esri_error(500, "Timed out"), esri_error(400, "Failed")],
)
def test_layer_that_fails_at_its_advertised_size(tmp_path, failure):
    """digital-land/digital-land-python#504"""

    def fault(query):
        return failure if int(query.get("resultrecordcount", 0)) > 15 else None

    service = ArcGis(200, cap=100, fault=fault)
    assert got(tmp_path, service, LAYER) == refs(range(200))
    assert sum(size > 15 for size in sizes(service)) == 3


def test_real_time_out_shrinks_the_page(tmp_path):
    service = ArcGis(fault=lambda query: time.sleep(0.6 * (int(query.get("resultrecordcount", 0)) > 5)))
    assert got(tmp_path, service, LAYER, timeout=0.3) == refs(range(25))
    assert sizes(service)[-1] <= 5


@pytest.mark.parametrize("path", SHAPES)
def test_max_page_size(tmp_path, path):
    """digital-land/digital-land-python#504"""
    service = ArcGis(9)
    assert got(tmp_path, service, path, max_page_size=4) == refs(range(9))
    assert sorted(sizes(service)) == [1, 4, 4]
    with pytest.raises(CollectError, match="max_page_size must be a whole number"):
        collect(tmp_path, service, path, max_page_size=0)


def test_page_size_never_exceeds_the_cap(tmp_path):
    """openaddresses/pyesridump#104"""
    service = ArcGis(1200, cap=500)
    assert got(tmp_path, service, LAYER, max_page_size=1000) == refs(range(1200))
    assert max(sizes(service)) == 500


def test_steps_by_the_size_served(tmp_path):
    """Esri/arcgis-python-api#1870"""
    assert got(tmp_path, ArcGis(30_000, cap=5000), LAYER) == refs(range(30_000))


def test_pjson_query_past_its_cap(tmp_path):
    """OSGeo/gdal#10094"""
    assert got(tmp_path, ArcGis(4100, cap=4000), f"{QUERY}pjson") == refs(range(4100))


@pytest.mark.parametrize("failure", [Answer("busy", 503), '{"features": [{"attr', "<html>Oops</html>"])
def test_failed_page_is_retried_alone(tmp_path, failure):
    service = ArcGis(fault=failing(1, lambda query: query.get("resultoffset") == "10", failure))
    assert got(tmp_path, service, LAYER) == refs(range(25))
    assert sorted(query["resultoffset"] for query in service.having("resultoffset")) == [
        "0",
        "10",
        "10",
        "20",
    ]


@pytest.mark.parametrize("instead", [slice(0, 10), slice(0, 0), slice(12, 20)], ids=str)
def test_repeated_empty_or_thinned_page_falls_back_to_ids(tmp_path, instead):
    service = ArcGis()
    page = {"features": service.features[instead], "exceededTransferLimit": True}
    service.fault = lambda query: query.get("resultoffset") == "10" and page
    assert got(tmp_path, service, LAYER) == refs(range(25))
    assert service.having("objectids")


def test_long_list_of_ids_is_posted(tmp_path):
    service = ArcGis(1500, cap=2000, pages=False)
    assert got(tmp_path, service, LAYER) == refs(range(1500))
    assert {query["method"] for query in service.having("objectids")} == {"POST"}


def test_pages_are_fetched_side_by_side(tmp_path):
    meeting = threading.Barrier(3, timeout=5)
    service = ArcGis(
        40, fault=lambda query: query.get("resultoffset", "0") != "0" and meeting.wait() and None
    )
    assert got(tmp_path, service, LAYER) == refs(range(40))
    assert not meeting.broken


@pytest.mark.parametrize("path", SHAPES)
def test_missing_features_fail_the_layer(tmp_path, path):
    service = ArcGis(fault=lambda query: "returncountonly" in query and {"count": 26})
    with pytest.raises(CollectError, match="counts 26 features, but lists 25"):
        collect(tmp_path, service, path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", SHAPES)
@pytest.mark.parametrize(("code", "message"), [(499, "Token Required"), (498, "Invalid token")])
def test_protected_layer_names_authentication(tmp_path, path, code, message):
    """CartoDB/cartodb#6829"""
    with pytest.raises(CollectError, match=f"authentication failed: {code} {message}"):
        collect(tmp_path, ArcGis(fault=lambda _: esri_error(code, message)), path)


def test_query_behind_a_proxy_that_hides_the_layer(tmp_path):
    service = ArcGis(fault=lambda query: query["path"] == LAYER and Answer("", 404))
    assert got(tmp_path, service, f"{QUERY}json") == refs(range(25))


def test_service_is_not_a_layer(tmp_path):
    with pytest.raises(CollectError, match="not a layer"):
        collect(tmp_path, ArcGis(fault=lambda _: {"layers": [{"id": 0}]}), "/x/MapServer", "arcgis")


def test_other_format_is_whole_or_fails(tmp_path):
    assert collect(tmp_path, ArcGis(7), f"{QUERY}kmz").read_bytes().endswith(b" 7")
    with pytest.raises(CollectError, match="cannot be joined; ask for f=geojson"):
        collect(tmp_path, ArcGis(), f"{QUERY}kmz")


def test_query_with_the_wfs_plugin_is_paged_too(tmp_path):
    assert got(tmp_path, ArcGis(), f"{QUERY}geojson", "wfs") == refs(range(25))


def test_dates_go_by_field_type_and_other_values_stay_as_written(tmp_path):
    service = ArcGis(4)
    for feature, made in zip(service.features, [86_400_000, -1500, 1_700_000_000_000, None], strict=True):
        feature["attributes"] |= {"made": made, "kind": "Ŵ🌳", "big": 1_700_000_000_000}
    page = json.dumps({"features": service.features}, ensure_ascii=False).replace('"big"', '"n": 1.50, "big"')
    service.fault = lambda query: "resultoffset" in query and page
    table = read_file(collect(tmp_path, service, LAYER))
    made = ["1970-01-02T00:00:00Z", "1969-12-31T23:59:58.500Z", "2023-11-14T22:13:20Z", ""]
    assert table["made"].to_list() == made
    assert table.select("kind", "n", "big").row(0) == ("Ŵ🌳", "1.50", "1700000000000")


SMALL, LARGE, HOLE, ISLAND, POND = box(20, 21), box(0, 10), box(1, 9, False), box(2, 8), box(3, 4, False)


@pytest.mark.parametrize(
    ("shape", "kind", "coordinates"),
    [
        ({"rings": [LARGE, SMALL, HOLE]}, "MultiPolygon", [[LARGE, HOLE], [SMALL]]),
        ({"rings": [POND, HOLE, LARGE, ISLAND]}, "MultiPolygon", [[LARGE, HOLE], [ISLAND, POND]]),
        ({"rings": [HOLE]}, "Polygon", [HOLE]),
        ({"rings": [SMALL, HOLE]}, "MultiPolygon", [[SMALL], [HOLE]]),
        ({"rings": [HOLE, POND]}, "MultiPolygon", [[HOLE], [POND]]),
        ({"rings": [LARGE[:-1]]}, "Polygon", [LARGE]),
        ({"paths": [SMALL, LARGE]}, "MultiLineString", [SMALL, LARGE]),
        ({"points": SMALL}, "MultiPoint", SMALL),
        ({"x": 0, "y": 51.5}, "Point", [0, 51.5]),
        ({"x": "NaN", "y": "NaN"}, None, None),
        (None, None, None),
    ],
)
def test_geometry(tmp_path, shape, kind, coordinates):
    service = ArcGis(1)
    service.features[0]["geometry"] = shape
    [feature] = json.loads(collect(tmp_path, service, LAYER).read_bytes())["features"]
    assert feature["geometry"] == (kind and {"type": kind, "coordinates": coordinates})


def test_layer_is_asked_for_in_wgs84_and_labelled_if_it_comes_otherwise(tmp_path):
    assert "crs" not in json.loads(collect(tmp_path, service := ArcGis(), f"{LAYER}/", "arcgis").read_bytes())
    assert {query["outsr"] for query in service.having("resultoffset")} == {"4326"}
    assert b'"EPSG:27700"' in collect(tmp_path, ArcGis(wkid=27700), LAYER).read_bytes()


@pytest.mark.parametrize(
    ("path", "claimed"),
    [
        ("/MapServer/4", True),
        ("/FeatureServer/0//query?where=1=1&f=geojson", True),
        ("/MapServer/4/query?outStatistics=&returnCountOnly=false&resultOffset=&f=pjson", True),
        ("/MapServer/4/query?where=1=1&returnCountOnly=true&f=json", False),
        ("/MapServer/4?f=pjson", False),
        ("/MapServer", False),
        ("/MapServer/WFSServer?request=GetFeature", False),
        ("/FeatureServer/0/7/attachments/1", False),
        ("/FeatureServer/replicafilescache/a.geojson", False),
    ],
)
def test_recognises(path, claimed):
    assert arcgis.plugin.recognises(f"https://example.org/rest/services/a{path}") is claimed


def test_recognises_the_feature_queries_of_real_councils(shared):
    files = shared.glob("planning/workspace/collection/*/endpoint.csv")
    urls = [row["endpoint-url"] for file in files for row in csv.DictReader(file.read_text().splitlines())]
    assert len(urls) > 100
    for url in urls:
        assert wfs.plugin.recognises(url) == ("request=getfeature" in url.lower()), url
        esri = "Server/" in url and ("/query?" in url or url.rstrip("/").rpartition("/")[2].isdigit())
        assert arcgis.plugin.recognises(url) == esri, url
