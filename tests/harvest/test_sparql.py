import io
import json
from decimal import Decimal

import pytest

from headwater import HeadwaterError, UsageError
from headwater.harvest import results
from headwater.store.graph import Graph
from tests.collect.publishers import Publisher
from tests.harvest.streams import SITE, place

NAMES = "select ?place ?name { ?place schema:name ?name } order by ?name"
# Ten to the power of twelve rows, from no data at all.
ENDLESS = " ".join(f"values ?{name} {{ 0 1 2 3 4 5 6 7 8 9 }}" for name in "abcdefghijkl")


def test_each_format_prints_the_rows(graph):
    graph.harvest(place(1, 'Mill, "old"'), place(2))

    def printed(form, query=NAMES):
        return graph.site.run("sparql", query, "--format", form).stdout

    assert printed("csv") == f'place,name\n{SITE}1,"Mill, ""old"""\n{SITE}2,Site 2\n'
    assert json.loads(printed("json").splitlines()[1]) == {"place": f"{SITE}2", "name": "Site 2"}
    assert printed("table").split()[:3] == ["place", "name", f"{SITE}1"]
    assert json.loads(printed("sparql-json"))["results"]["bindings"][0]["place"] == {
        "type": "uri",
        "value": f"{SITE}1",
    }
    assert printed("ntriples", "construct where { ?s a schema:Place }").count("Place> .\n") == 2


def test_every_kind_of_query_has_a_frame_and_a_standard_form(graph):
    graph.harvest(place(1))

    def written(query, media_type):
        graph.api.sparql_to(query, file := io.BytesIO(), media_type)
        return file.getvalue()

    assert graph.api.sparql("ask { ?s a schema:Dataset }").to_dicts() == [{"boolean": False}]
    assert json.loads(written("ask { ?s ?p ?o }", "application/sparql-results+json"))["boolean"] is True
    assert (f"{SITE}1", "https://schema.org/name", "Site 1") in graph.api.sparql(f"describe <{SITE}1>").rows()
    assert b"a schema:Place" in written(f"describe <{SITE}1>", "text/turtle")
    assert graph.api.sparql("select ?a ?b { ?a a schema:Dataset }").shape == (0, 2)
    assert graph.api.sparql("select ?unbound {}").rows() == [(None,)]
    assert graph.api.sparql("select * {}").height == 1
    with pytest.raises(UsageError, match="cannot be text/turtle"):
        written(NAMES, "text/turtle")


def test_a_column_has_a_type_only_if_every_value_fits_it(graph, monkeypatch):
    monkeypatch.setattr(results, "_BATCH_BYTES", 1)
    query = """select ?a ?b ?c ?d ?e ?f ?g ?h { values (?a ?b ?c ?d ?e ?f ?g ?h) {
        (1 1 1e3 true "007" 1 123456789012345678901 "")
        (UNDEF 0.1 2 false "8"@en "x" 1 <urn:a>) } }"""
    assert graph.api.sparql(query).rows() == [
        (1, Decimal(1), 1000.0, True, "007", "1", Decimal("123456789012345678901"), ""),
        (None, Decimal("0.1"), 2.0, False, "8", "x", Decimal(1), "urn:a"),
    ]


def test_geosparql_functions_work(graph):
    graph.harvest(place(1), place(2, wkt="POINT (0 0)"))
    area = '"POLYGON ((-1 -1, 1 -1, 1 1, -1 1, -1 -1))"^^gsp:wktLiteral'
    query = f"select ?place {{ ?place gsp:hasGeometry/gsp:asWKT ?wkt filter geof:sfWithin(?wkt, {area}) }}"
    assert graph.api.sparql(query).rows() == [(f"{SITE}2",)]


@pytest.fixture
def elsewhere():
    server = Publisher()
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(
    "query",
    [
        "select * { SERVICE <URL> { ?s ?p ?o } }",
        "ask { sErViCe silent <URL> {} }",
        "select * { values ?u { <URL> } optional { service ?u { ?s ?p ?o } } }",
        "prefix : <URL> select * { values ?s { 1 }.SERVICE:x{ ?s ?p ?o } }",
        "select * { filter(1<2)SERVICE#>\n<URL> { ?s ?p ?o } }",
        "prefix : <URL> select * { optional { ?s ?p trueSERVICE:x { ?s ?p ?o } } }",
        "prefix : <URL> prefix SERVICE: <URL> select * { SERVICE:x { ?s ?p ?o } }",
        "select * { \\u0053ERVICE <URL> { ?s ?p ?o } }",
        "ask { filter exists { select * { SERVICE <URL> { ?s ?p ?o } } } }",
        "load <URL>",
    ],
)
def test_a_query_cannot_reach_the_network(site, elsewhere, query):
    with pytest.raises(UsageError):
        site.api.sparql(query.replace("URL", f"{elsewhere.url}/"))
    assert elsewhere.asked == []


def test_from_fetches_nothing(site, elsewhere):
    assert site.api.sparql(f"select * from <{elsewhere.url}/> {{ ?s ?p ?o }}").is_empty()
    assert elsewhere.asked == []


def test_the_word_service_is_otherwise_welcome(graph):
    graph.harvest(place(1, "Weather SERVICE <a> {", serviceType="x"))
    query = """prefix service: <https://schema.org/> # SERVICE <x> {}
        select ?service ?Service { ?service service:name "Weather SERVICE <a> {";
            schema:serviceType ?Service }"""
    assert graph.api.sparql(query).rows() == [(f"{SITE}1", "x")]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("select * { service <urn:x> {} }", "SERVICE is not allowed"),
        ("delete where { ?s ?p ?o }", "only a harvest changes the graph"),
        ("select *\n{ ?s ?p }", "not SPARQL: error at 2:"),
        ("select (<urn:nothing>(1) as ?a) {}", "cannot be run"),
        ("ask " + "{" * 50_000 + "}" * 50_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_wrong_query_exits_with_2(site, query, said):
    done = site.run("sparql", query)
    assert (done.returncode, done.stdout, said in done.stderr) == (2, "", True), done.stderr


@pytest.mark.parametrize(
    ("query", "limits", "said"),
    [
        (
            f"select (count(*) as ?n) {{ {ENDLESS} }}",
            {"timeout": 0.5, "memory": 2**33},
            "timed out after 0.5 s",
        ),
        (f"select * {{ {ENDLESS} }} order by ?a", {"memory": 2**26}, "memory limit of 64 MiB"),
        ("select * { values ?a { 1 2 3 } }", {"max_rows": 2}, "more than 2 rows"),
        ("construct { <urn:a> <urn:b> 1, 2, 3 } {}", {"max_rows": 2}, "more than 2 rows"),
    ],
    ids=range(4),
)
def test_a_query_past_a_limit_gives_no_rows(site, query, limits, said):
    with pytest.raises(HeadwaterError, match=said):
        next(site.api.sparql_batches(query, **limits))


def test_a_result_may_be_as_long_as_its_limit(site):
    assert site.api.sparql('select * { values ?a { "1\\n" "2" } }', max_rows=2).height == 2


def test_a_generation_is_kept_while_it_is_read(graph):
    graph.harvest(place(1))
    with Graph(graph.api._open()[1]).reading():
        [old] = graph.generations()
        graph.harvest(place(2))
        assert graph.names() == ["Site 2"]
        assert list(old.glob("oxigraph/*.sst"))
    graph.harvest(place(2))
    assert not old.exists()
