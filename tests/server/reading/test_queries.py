import io
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

NAMES = "select ?name { ?place a schema:Place; schema:name ?name } order by ?name"


def test_ways_to_send_sql(public):
    sql = "select entity, opened from places limit 1"
    answers = [
        public.get("/api/sql", params={"sql": sql}),
        public.post("/api/sql", json={"sql": sql}),
        public.post("/api/sql", data={"sql": sql}),
        public.post("/api/sql", content=sql, headers={"Content-Type": "application/sql"}),
    ]
    expected = {
        "columns": {"entity": "integer", "opened": "date"},
        "rows": [{"entity": 1, "opened": "2020-02-01"}],
    }
    assert [answer.json() for answer in answers] == [expected] * 4


@pytest.mark.parametrize(
    "table", ["secret_sites", "headwater.rejected", "headwater.run", "headwater.trace_bikes"]
)
def test_sql_sees_only_what_the_caller_may(public, analyst, table):
    statuses = [
        client.get("/api/sql", params={"sql": f"from {table}"}).status_code for client in (public, analyst)
    ]
    assert statuses == [400, 200]


def test_provider_queries_its_own_rows(provider):
    rows = provider.get("/api/sql", params={"sql": "select name from secret_sites"}).json()["rows"]
    assert rows == [{"name": "secret of B"}, {"name": "secret too"}]


def test_schema_for_completion(public, analyst):
    schema = public.get("/api/sql/schema")
    assert schema.json()["tables"]["places"]["seats"] == "BIGINT"
    assert "secret" not in schema.text
    assert "headwater.rejected" in analyst.get("/api/sql/schema").json()["tables"]


def test_a_crowd_of_queries_waits_its_turn(public):
    with ThreadPoolExecutor(48) as threads:
        answers = threads.map(lambda n: public.get("/api/sql", params={"sql": f"select {n} n"}), range(48))
        assert [answer.json()["rows"] for answer in answers] == [[{"n": n}] for n in range(48)]


def test_too_many_rows_are_refused(public):
    refused = public.get("/api/sql", params={"sql": "from range(100001)"})
    assert (refused.status_code, "100,000 rows" in refused.text) == (422, True)


@pytest.mark.parametrize("form", ["json", "csv", "jsonl", "geojson", "gpkg", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "sql",
    [
        "from places",
        "from places limit 0",
        """select [1] l, {'a': 1} s, map {1: 2} m, 'x'::blob b, interval 1 day i, uuid() u, null n, sum(1) t,
            'nan'::double f, now() z, 1::utinyint y, time '09:00' o, 'a'::enum('a') e""",
        """select 1 as "*", 'x' as "^a$", 2 as a, 3 as "A" """,
        "select 'infinity'::date d, 'infinity'::timestamp t, 170141183460469231731687303715884105727 h",
    ],
    ids=["rows", "none", "types", "names", "extremes"],
)
def test_any_result_comes_in_any_format_or_is_refused(public, sql, form):
    answer = public.get("/api/sql", params={"sql": sql, "format": form})
    assert answer.status_code == 200 or (answer.status_code < 500 and "places" not in sql)
    assert public.get("/query", params={"sql": sql}).status_code < 500


def test_results_as_files(public):
    asked = {"sql": "select name, point, geometry from places where entity = 1"}
    assert public.get("/api/sql", params=asked, headers={"Accept": "text/csv"}).text.startswith("name,point")
    assert pl.read_parquet(io.BytesIO(public.get("/query/result.parquet", params=asked).content)).height == 1
    [feature] = public.get("/query/result.geojson", params=asked).json()["features"]
    assert feature["geometry"]["type"] == "MultiPolygon"


def test_sparql_protocol(analyst):
    answers = [
        analyst.get("/sparql", params={"query": NAMES}),
        analyst.post("/sparql", data={"query": NAMES}),
        analyst.post("/sparql", content=NAMES, headers={"Content-Type": "application/sparql-query"}),
    ]
    for answer in answers:
        assert answer.headers["content-type"] == "application/sparql-results+json"
        assert [row["name"]["value"] for row in answer.json()["results"]["bindings"]] == ["Site 1", "Site 2"]


@pytest.mark.parametrize(
    ("query", "accept", "said"),
    [
        (NAMES, "text/csv", "name\r\nSite 1"),
        (NAMES, "application/sparql-results+xml", "<literal>Site 1"),
        ("ask { ?s ?p ?o }", "application/json", '"boolean":true'),
        ("construct where { ?s schema:name ?o }", "*/*", "schema:name"),
        ("describe <https://geoconnex.us/test/site/1>", "application/ld+json", '"@id"'),
    ],
)
def test_sparql_forms(analyst, query, accept, said):
    assert said in analyst.get("/sparql", params={"query": query}, headers={"Accept": accept}).text


@pytest.mark.parametrize(
    "form", [{}, {"query": "select"}, {"update": "clear all"}, {"query": [NAMES, NAMES]}]
)
def test_sparql_refusals(analyst, form):
    assert analyst.post("/sparql", data=form).status_code == 400


def test_graph_is_closed_until_it_is_marked(public, provider, serve):
    for path in ("/sparql?query=ask{}", "/query?sparql=ask{}", "/query/result.csv?sparql=ask{}"):
        assert [client.get(path).status_code for client in (public, provider)] == [401, 403]
    (other := serve()).make_public("graph")
    assert other.client().post("/sparql", data={"query": "ask {}"}).json()["boolean"] is True
