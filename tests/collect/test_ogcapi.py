import pytest

from headwater import read_file
from headwater.collect import ogcapi
from headwater.collect.plugin import CollectError
from tests.collect.services import Answer, OgcApi, collect, failing, refs

ITEMS = "/collections/sites/items"


def got(*arguments, **parameters):
    return read_file(collect(*arguments, **parameters))["ref"].to_list()


@pytest.mark.parametrize("matched", [25, None])
def test_follows_next_links(tmp_path, matched):
    whole = read_file(collect(tmp_path, OgcApi(cap=100), ITEMS))
    assert whole["ref"].to_list() == refs(range(25))
    assert read_file(collect(tmp_path, service := OgcApi(matched=matched), f"{ITEMS}?kind=a")).equals(whole)
    assert [query["raw"] for query in service.asked] == [
        "kind=a&limit=1000",
        "offset=10&limit=10",
        "offset=20&limit=10",
    ]


def test_same_bytes_at_any_time_and_page_size(tmp_path):
    small = collect(tmp_path, service := OgcApi(), "/collections/sites", "ogcapi", max_page_size=4)
    assert small.read_bytes() == collect(tmp_path, OgcApi(), ITEMS).read_bytes()
    assert {query["limit"] for query in service.asked} == {"4"}


def test_one_page_and_an_empty_one_is_stored_byte_for_byte(tmp_path):
    service = OgcApi(10, link=lambda end, _: f"items?cursor={end}" if end <= 10 else None)
    assert collect(tmp_path, service, ITEMS).read_bytes() == service.sent[0]
    assert len(service.sent) == 2


def test_next_link_in_a_header(tmp_path):
    service = OgcApi(12, link=lambda *_: None)
    link = {"link": '<items>; rel="self", <items?cursor=10>; rel="next"'}
    service.fault = lambda query: "cursor" not in query and Answer(service.answer(query), 200, link)
    assert got(tmp_path, service, ITEMS) == refs(range(12))


@pytest.mark.parametrize(
    ("habits", "cause"),
    [
        ({"link": lambda *_: "items?cursor=10"}, "loop"),
        ({"link": lambda end, _: f"items?cursor={end}"}, "empty pages in a row"),
        ({"link": lambda end, _: f"items?cursor={end - 1}"}, "repeated"),
        ({"link": lambda *_: "file:nothing.json"}, "not a web address"),
        ({"matched": 26}, "counts 26 features, but sent 25"),
        ({"fault": lambda _: {"code": "NotFound", "description": "No such thing"}}, "No such thing"),
    ],
)
def test_faults(tmp_path, habits, cause):
    with pytest.raises(CollectError, match=cause):
        collect(tmp_path, OgcApi(**habits), ITEMS)


def test_data_that_changed_between_pages_is_fetched_again(tmp_path):
    service = OgcApi()
    service.fault = failing(1, lambda query: "offset" in query, service.answer({"offset": 9}))
    assert got(tmp_path, service, ITEMS) == refs(range(25))


@pytest.mark.parametrize("status", [504, 400])
def test_limit_that_is_too_much(tmp_path, status):
    service = OgcApi(cap=1000, fault=lambda query: int(query.get("limit", 0)) > 8 and Answer("", status))
    assert got(tmp_path, service, ITEMS) == refs(range(25))


def test_other_format_is_whole_or_fails(tmp_path):
    assert got(tmp_path, OgcApi(8), f"{ITEMS}?f=csv") == refs(range(8))
    with pytest.raises(CollectError, match="cannot be joined"):
        collect(tmp_path, OgcApi(), f"{ITEMS}?f=csv")


@pytest.mark.parametrize(
    ("path", "claimed"),
    [
        (f"{ITEMS}?f=json", True),
        (f"{ITEMS}/7", False),
        ("/collections/sites", False),
        ("/api/download/v1/items/abc/csv", False),
    ],
)
def test_recognises(path, claimed):
    assert ogcapi.plugin.recognises(f"https://example.org{path}") is claimed
