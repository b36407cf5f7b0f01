import json

import pytest

from headwater import read_file
from headwater.collect import wfs
from headwater.collect.plugin import CollectError
from tests.collect.services import Answer, Wfs, collect, exception, failing, refs

URL = "/ows?map=a%2Fb&service=WFS&request=GetFeature&typeName=a:site"
V2 = f"{URL}&version=2.0.0"
JSON = f"{V2}&outputFormat=application%2Fjson"


def got(*arguments, **parameters):
    return read_file(collect(*arguments, **parameters))["ref"].to_list()


@pytest.mark.parametrize(
    "path", [URL, f"{URL}&version=1.0.0", f"{URL}&VERSION=1.1.0", JSON, f"{V2}&outputFormat=csv"]
)
@pytest.mark.parametrize(
    "habits",
    [
        {},
        {"declares": False},
        {"total": "capped"},
        {"total": "capped", "declares": False},
        {"total": "unknown", "declares": False},
        {"origin": 1},
        {"origin": 1, "total": "unknown"},
    ],
    ids=str,
)
def test_paged_layer_reads_as_one_reply_would(tmp_path, path, habits):
    whole = read_file(collect(tmp_path, Wfs(**habits | {"cap": 100}), path))
    assert whole["ref"].to_list() == refs(range(25))
    assert read_file(collect(tmp_path, service := Wfs(**habits), path)).equals(whole)
    assert all("map=a%2Fb" in query["raw"] for query in service.asked)


@pytest.mark.parametrize("path", [V2, JSON, f"{URL}&version=1.1.0"])
def test_same_bytes_at_any_time_and_page_size(tmp_path, path):
    assert collect(tmp_path, Wfs(), path).read_bytes() == collect(tmp_path, Wfs(cap=4), path).read_bytes()


def test_crs_and_extent_are_the_whole_layers(tmp_path):
    gml = collect(tmp_path, Wfs(), V2).read_text()
    assert (
        '"EPSG:27700"><gml:lowerCorner>400000 300000</gml:lowerCorner><gml:upperCorner>400000 300024<' in gml
    )
    assert 'numberReturned="25"' in gml
    assert json.loads(collect(tmp_path, Wfs(), JSON).read_bytes())["crs"]["properties"]["name"] == "EPSG:4258"


@pytest.mark.parametrize("habits", [{"pages": False}, {"keyed": False}, {"origin": 1}], ids=str)
@pytest.mark.parametrize("total", ["true", "unknown"])
def test_one_reply_is_stored_byte_for_byte(tmp_path, habits, total):
    service = Wfs(7, declares=False, total=total, **habits)
    assert collect(tmp_path, service, V2).read_bytes() == service.sent[0]
    assert service.asked[0]["raw"] == V2.partition("?")[2]


def test_no_start_index_when_one_page_is_known_to_suffice(tmp_path):
    service = Wfs(7, keyed=False)
    assert got(tmp_path, service, V2) == refs(range(7))
    assert not service.having("startindex")


@pytest.mark.parametrize("path", [V2, JSON, f"{V2}&outputFormat=csv"])
@pytest.mark.parametrize("total", ["true", "capped", "unknown"])
def test_layer_with_no_key_is_sorted(tmp_path, path, total):
    assert got(tmp_path, Wfs(keyed=False, total=total), path) == refs(range(25))


def test_count_above_the_cap(tmp_path):
    """OSGeo/gdal#8653"""
    service = Wfs(5100, cap=5000)
    assert got(tmp_path, service, f"{JSON}&COUNT=5001") == refs(range(5100))
    assert "5000" in [query["startindex"] for query in service.having("startindex")]


@pytest.mark.parametrize("keyed", [True, False])
def test_sort_with_ties_gives_way_to_a_unique_column(tmp_path, keyed):
    """bcgov/bcdata#76"""
    service = Wfs(keyed=keyed)
    assert got(tmp_path, service, f"{V2}&sortBy=kind") == refs(range(25))
    assert service.asked[-1]["sortby"] == "ref"


def test_sort_by_parameter(tmp_path):
    service = Wfs()
    assert got(tmp_path, service, V2, sort_by="ref") == refs(range(25))
    assert service.asked[-1]["sortby"] == "ref"


def test_count_that_fails_is_unknown(tmp_path):
    """codice/ddf#6599"""
    service = Wfs(total="unknown")
    assert got(tmp_path, service, V2) == refs(range(25))
    assert service.having("resulttype")


def test_filter_is_kept(tmp_path):
    assert got(tmp_path, Wfs(50), f"{V2}&CQL_FILTER=kind%3D'b'") == refs(range(1, 50, 2))


@pytest.mark.parametrize("pages", [True, False])
@pytest.mark.parametrize("total", ["true", "unknown"])
def test_limit_in_the_url_does_not_cut_the_layer(tmp_path, pages, total):
    service = Wfs(cap=100, pages=pages, total=total)
    assert got(tmp_path, service, f"{URL}&version=1.0.0&maxFeatures=7") == refs(range(25))


@pytest.mark.parametrize("name", ["page_size", "max_page_size"])
def test_page_size(tmp_path, name):
    service = Wfs()
    assert got(tmp_path, service, V2, **{name: 4}) == refs(range(25))
    features = [query for query in service.asked if query["request"] == "GetFeature"]
    assert max(int(query["count"]) for query in features) == 4


def test_pages_shrink_on_time_outs(tmp_path):
    def fault(query):
        heavy = query["request"] == "GetFeature" and int(query.get("count", 99)) > 6
        return heavy and Answer("", 504)

    assert got(tmp_path, Wfs(cap=100, fault=fault), V2) == refs(range(25))


@pytest.mark.parametrize(
    "failure",
    [
        Answer("", 503),
        "<wfs:FeatureCollection><wfs:member>",
        "<wfs:FeatureCollection><ows:ExceptionReport>Lost the database",
    ],
)
def test_failed_page_is_retried_alone(tmp_path, failure):
    service = Wfs(fault=failing(1, lambda query: query.get("startindex") == "10", failure))
    assert got(tmp_path, service, V2) == refs(range(25))
    starts = [query["startindex"] for query in service.having("startindex")]
    assert (starts.count("10"), starts.count("20")) == (2, 1)


@pytest.mark.parametrize(
    "habits", [{}, {"total": "capped"}, {"total": "unknown", "declares": False, "cap": 50}, {"keyed": False}]
)
def test_capped_server_that_cannot_page_fails(tmp_path, habits):
    with pytest.raises(CollectError, match=r"one reply stops at \d+ .*features, and paging failed"):
        collect(tmp_path, Wfs(60, pages=False, **habits), V2)


def test_count_is_checked(tmp_path):
    service = Wfs()
    service.fault = lambda query: query.get("startindex") == "20" and service.gml([], query, 25)
    with pytest.raises(CollectError, match="5 features were due from 20 on, and 0 came"):
        collect(tmp_path, service, V2)


def test_server_that_refuses_an_index_past_the_end(tmp_path):
    service = Wfs(fault=lambda query: int(query.get("startindex", 0)) >= 25 and exception("Out of range"))
    assert got(tmp_path, service, V2) == refs(range(25))


@pytest.mark.parametrize("reply", ["No such layer", f"Status: 400\r\n\r\n{exception('No such layer')}"])
def test_error_is_not_taken_for_csv(tmp_path, reply):
    with pytest.raises(CollectError, match="No such layer"):
        collect(tmp_path, Wfs(fault=lambda _: reply), f"{V2}&outputFormat=csv")


def test_layer_capped_below_what_the_service_declares(tmp_path):
    service, lavish = Wfs(60, cap=50, total="capped"), Wfs(cap=1000)
    service.fault = lambda query: query["request"] == "GetCapabilities" and lavish.answer(query)
    assert got(tmp_path, service, V2) == refs(range(60))


def test_features_seen_past_the_end_fail_a_layer_that_cannot_be_paged(tmp_path):
    service = Wfs(cap=7, total="unknown", declares=False)
    service.fault = lambda query: query.get("startindex") == "0" and exception("Out of range")
    with pytest.raises(CollectError, match="stops at 7 features"):
        collect(tmp_path, service, V2)


def test_outage_while_looking_past_the_end_is_not_the_end(tmp_path):
    service = Wfs(
        cap=7, total="capped", declares=False, fault=lambda q: "startindex" in q and Answer("", 503)
    )
    with pytest.raises(CollectError, match="503"):
        collect(tmp_path, service, V2)


@pytest.mark.parametrize(
    "reply",
    [
        exception("No such layer"),
        exception("No such layer", "ServiceExceptionReport"),
        "<!DOCTYPE html><html><title>No such layer</title></html>",
        {"exceptions": [{"text": "No such layer"}]},
    ],
)
def test_error_inside_a_200(tmp_path, reply):
    with pytest.raises(CollectError, match="No such layer"):
        collect(tmp_path, Wfs(fault=lambda _: reply), V2)


def test_other_format_is_whole_or_fails(tmp_path):
    path = f"{V2}&outputFormat=SHAPE-ZIP&count=3"
    assert collect(tmp_path, Wfs(7), path).read_bytes().endswith(b" 7")
    with pytest.raises(CollectError, match="cannot be joined; ask for GML"):
        collect(tmp_path, Wfs(), path)


@pytest.mark.parametrize(
    ("query", "claimed"),
    [
        ("SERVICE=WFS&REQUEST=GetFeature&TYPENAME=a", True),
        ("request=getfeature&typeNames=a", True),
        ("service=WFS&request=GetCapabilities", False),
        ("service=WMS&request=GetFeatureInfo", False),
        ("service=WFS&request=GetFeature&resultType=hits", False),
    ],
)
def test_recognises(query, claimed):
    assert wfs.plugin.recognises(f"https://example.org/getows.ashx?{query}") is claimed
