import json
from hashlib import sha256

import pytest

from headwater import read_file
from headwater.collect.plugin import CollectError
from tests.collect.services import Answer, Service, collect, serving

QUERY = "# Places\nPREFIX a: <urn:a#>\nSELECT ?item ?local_name { ?item a:name ?local_name }"
ROWS = [
    {"item": {"type": "uri", "value": "urn:a#Q2"}},
    {
        "item": {"type": "uri", "value": "urn:a#Q1"},
        "local_name": {"type": "literal", "value": 'Môn, "Mona"', "xml:lang": "cy"},
    },
]


def result(rows=ROWS):
    return {"head": {"vars": ["local_name", "item"]}, "results": {"bindings": rows}}


def answering(reply):
    return Service(fault=lambda _: reply)


def test_table_is_sorted_whatever_order_the_rows_came_in(tmp_path):
    one, other = (
        collect(tmp_path, answering(result(rows)), "/sparql", "sparql", query=QUERY, prefix="urn:a#")
        for rows in (ROWS, ROWS[::-1])
    )
    assert one.read_bytes() == other.read_bytes()
    assert read_file(one).to_dict(as_series=False) == {
        "item": ["Q1", "Q2"],
        "local-name": ['Môn, "Mona"', ""],
    }


def test_query_from_a_file_of_the_workspace(site):
    site.write("queries/places.rq", long := QUERY + "#" * 3000)
    collect(site.root, service := answering(result()), "/sparql?g=1&g=2#queries/places.rq", "sparql")
    [asked] = service.asked
    assert (asked["method"], asked["query"], asked["raw"]) == ("POST", long, "g=1&g=2")
    assert asked["headers"]["accept"] == "application/sparql-results+json"


def test_query_file_is_found_by_the_command(site):
    site.write("places.rq", QUERY)
    with serving(answering(result())) as server:
        name = sha256((url := f"{server}/sparql#places.rq").encode()).hexdigest()
        site.table(
            "collection/places/endpoint.csv", [{"endpoint": name, "endpoint_url": url, "plugin": "sparql"}]
        )
        site.table("collection/places/source.csv", [{"endpoint": name, "organisation": "local-authority:A"}])
        assert site.run("collect").returncode == 0
    [resource] = site.root.glob("collection/places/resource/*")
    assert read_file(resource)["item"].to_list() == ["urn:a#Q1", "urn:a#Q2"]


def test_ask_in_the_url(tmp_path):
    service = answering({"head": {}, "boolean": False})
    table = read_file(collect(tmp_path, service, "/sparql?query=ASK+%7B%7D&format=xml", "sparql"))
    assert table.to_dicts() == [{"boolean": "false"}]
    assert "format" not in service.asked[0]


@pytest.mark.parametrize(
    ("end", "cause"),
    [("", "no query"), ("#../outside.rq", "not in the workspace"), ("#organisation.csv", "neither a SELECT")],
)
def test_only_a_query_is_sent(site, end, cause):
    site.write("../outside.rq", QUERY)
    with pytest.raises(CollectError, match=cause):
        collect(site.root, service := answering(result()), f"/sparql{end}", "sparql")
    assert not service.asked


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Answer(result(), 206), "partial result"),
        (Answer(result(), 200, {"X-SQL-State": "S1TAT"}), "partial result"),
        (Answer(result(), 200, {"X-SPARQL-MaxRows": "2"}), "stops at 2 rows"),
        (json.dumps(result())[:-9] + "java.util.concurrent.TimeoutException", "cut off"),
        ("<html>Query failed</html>", "Query failed"),
        ({"head": {}}, "no results"),
    ],
)
def test_partial_result_is_refused(tmp_path, reply, cause):
    with pytest.raises(CollectError, match=cause):
        collect(tmp_path, answering(reply), "/sparql", "sparql", query=QUERY)
