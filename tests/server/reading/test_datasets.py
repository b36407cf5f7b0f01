import io
import sqlite3
from contextlib import closing

import polars as pl
import pyoxigraph
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.providers.supplying import GOOD, Supplier

PUBLIC = ["bikes", "depot_names", "depots", "headwater.place", "places", "posts"]


def names(client):
    return sorted(own["name"] for own in client.get("/api/datasets").json())


def test_each_sees_its_own_list(public, provider, analyst):
    assert names(public) == PUBLIC
    assert names(provider) == [*PUBLIC, "secret-sites"]
    assert names(analyst) == [*PUBLIC, "secret-sites", "secret_staff"]


@pytest.mark.parametrize(
    "name", ["secret-sites", "secret_sites", "secret_staff", "_rejected.secret", "secret-site"]
)
@pytest.mark.parametrize(
    "path",
    [
        "/api/datasets/{}",
        "/api/datasets/{}/rows",
        "/api/datasets/{}/download.csv",
        "/api/datasets/{}/tiles/0/0/0.mvt",
        "/api/entities?dataset={}",
        "/ogc/collections/{}/items",
        "/datasets/{}/map",
    ],
)
def test_hidden_is_not_found(public, path, name):
    refused = public.get(path.format(name))
    assert refused.status_code == 404
    assert "secret" not in refused.text.replace(name, "")


@pytest.mark.parametrize(
    ("query", "entities"),
    [
        ("", [1, 2, 3]),
        ("name=Mill&name=Barn", [1, 2]),
        ("name=Mill&seats=5", []),
        ("seats__gte=4&opened__lt=2021-01-01", [1]),
        ("ENTRY_DATE=2024-01-01", [2]),
        ("name__contains=CAFÉ", [3]),
        ("q=b café", [3]),
        ("q=.*", []),
        ("sort=-name", [1, 2, 3]),
        ("sort=name&limit=2&offset=1", [2, 1]),
        ("bbox=-1.1,52.001,-0.999,52.002", [1]),
        ("bbox=2,48,2,48", [3]),
        ("bbox=170,0,-0.5,60", [1]),
        ("intersects=POINT(-0.995 52.005)", [1]),
        ("intersects=POLYGON((-2 51.5,-2 53,-0.5 53,-2 51.5))&name=Mill", []),
        ("offset=99", []),
    ],
)
def test_search(public, query, entities):
    for path in ("/api/datasets/places/rows", "/api/entities"):
        assert [row["entity"] for row in public.get(f"{path}?{query}").json()["rows"]] == entities


def test_search_by_file(analyst, mixed):
    for name, resource, count in zip(("secret-sites", "secret_staff"), mixed.own, (2, 1), strict=True):
        assert analyst.get(f"/api/datasets/{name}/rows?resource={resource}").json()["count"] == count


def test_pages_lead_through_every_dataset(analyst):
    path, found = "/api/entities?limit=2&format=geojson", []
    while path:
        page = analyst.get(path).json()
        path, found = page["next"], found + [feature["id"] for feature in page["features"]]
    assert found == [1, 2, 3, 101, 102, 103]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("nme=x", "'name'"),
        ("seats=many", "whole number"),
        ("bbox=1,2", "west"),
        ("intersects=x", "WKT"),
        ("sort=z", "no field"),
    ],
)
def test_mistake_in_a_search_is_explained(public, query, said):
    refused = public.get(f"/api/datasets/places/rows?{query}")
    assert (refused.status_code, said in refused.json()["detail"]) == (400, True)


@settings(max_examples=150)
@given(
    st.sampled_from(
        [
            "/api/datasets/places/rows",
            "/datasets/posts",
            "/ogc/collections/depots/items",
            "/datasets/places/map",
        ]
    ),
    st.dictionaries(
        st.sampled_from(
            ["q", "bbox", "intersects", "sort", "resource", "seats__gt", "opened", "name", "geometry", "page"]
        ),
        st.text(max_size=8)
        | st.sampled_from(["-", "9" * 20, "nan,0,1,1", "0,0,0,1", "POINT EMPTY", "POINT(1e999 0)", "-name"]),
        max_size=3,
    ),
)
def test_no_search_is_a_fault(public, path, query):
    assert public.get(path, params=query).status_code < 500


def test_tables_views_and_ontologies_are_searched_alike(public):
    def rows(path):
        return public.get(f"/api/datasets/{path}").json()["rows"]

    assert rows("depots/rows?id=2") == [{"id": 2, "name": "South", "geometry": "POINT (-1 51)"}]
    assert rows("depot_names/rows?q=nor") == [{"name": "North"}]
    assert rows("bikes/rows") == [{"city": "Seville", "stands": 20}]
    assert [row["name"] for row in rows("posts/rows?bbox=-1.2,53.9,-1,54")] == ["York"]


@pytest.mark.parametrize("name", [*PUBLIC, "secret-sites"])
def test_every_download_that_is_offered(provider, name):
    offered = provider.get(f"/api/datasets/{name}").json()
    for extension, path in offered["downloads"].items():
        body = provider.get(path).raise_for_status().content
        assert b"of A" not in body
        if extension == "parquet":
            assert pl.read_parquet(io.BytesIO(body)).height == (offered["rows"] or 2)


def test_public_sqlite_file_has_no_unpublished_row(public, analyst, tmp_path):
    def issues(client):
        (path := tmp_path / "places.sqlite3").write_bytes(
            client.get("/api/datasets/places/download.sqlite3").content
        )
        with closing(sqlite3.connect(path)) as db:
            return str(db.execute("SELECT value FROM issue").fetchall())

    assert "secret" in issues(analyst)
    assert ("secret" in issues(public), "many" in issues(public)) == (False, True)


def test_download_lasts_until_the_next_version(site, served):
    site.declare("fields: {reference: text, name: text, area: decimal}")
    site.rules("lookup", {"prefix": "places", "reference": "r", "entity": 1})
    client, path = served.client("analyst"), "/api/datasets/places/download.csv"
    site.resource("reference,name,area\nr,Before,0.1234567890123456789\n")
    site.api.build()
    first = client.get(path)
    assert client.get(path).headers["last-modified"] == first.headers["last-modified"]
    assert client.get(path, headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    assert '"area":0.1234567890123456789' in client.get("/entity/1").text
    assert client.get("/api/entities?area__gt=0.1234567890123456788").json()["count"] == 1

    site.resource("reference,name\nr,After\n", start_date="2025-01-01")
    site.api.build()
    assert "After" in client.get(path, headers={"If-None-Match": first.headers["etag"]}).text
    assert client.get("/entity/1").json()["name"] == "After"


def test_catalogue_lists_only_what_is_public(public):
    assert sorted(own["dct:identifier"] for own in public.get("/catalog").json()["dcat:dataset"]) == PUBLIC


@pytest.mark.parametrize("extension", ["jsonld", "ttl", "rdf"])
def test_catalogue_has_the_terms_of_each_source(site, served, extension):
    site.declare("name: Places\nfields: {reference: text}")
    terms = {"A": "https://example.org/licences/open", "B": "CC-BY-4.0"}
    for code, licence in terms.items():
        file = site.write(f"{code}.csv", f"reference\n{code}\n")
        site.api.add(file, "places", f"local-authority:{code}", licence=licence, attribution=f"© {code}")
    site.api.build()
    graph, sent = pyoxigraph.Store(), served.client("analyst").get(f"/catalog.{extension}")
    graph.load(sent.content, pyoxigraph.RdfFormat.from_media_type(sent.headers["content-type"]))
    asked = """
        PREFIX dcat: <http://www.w3.org/ns/dcat#> PREFIX dct: <http://purl.org/dc/terms/>
        PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
        SELECT ?licence ?credit { [] a dcat:Catalog; dcat:dataset ?set.
            ?set dct:title "Places"; dct:source ?from.
            ?from dct:license/rdfs:label ?licence; dct:rights/rdfs:label ?credit } ORDER BY ?credit"""
    assert [(a.value, b.value) for a, b in graph.query(asked)] == [
        (own, f"© {code}") for code, own in terms.items()
    ]


def test_provider_sees_what_it_uploaded_to_a_dataset_or_a_flow(site, serve):
    site.write("flows/log.yaml", "stages:\n  read: {type: files, path: supplies}\n  logged: {type: table}")
    for code in "AB":
        supplier = Supplier(site, code)
        supplier.upload(GOOD.replace("Green", f"Green of {code}"))
        supplier.upload(f"who\n{code}\n", "log.csv", supplier.add_series("Log", flow="log", format="csv"))
    site.api.process_uploads()
    client = serve().client("provider", "local-authority:B")
    assert [row["name"] for row in client.get("/api/entities?q=green").json()["rows"]] == ["Green of B"]
    for path in ("/api/datasets/logged/rows", "/api/sql?sql=from logged"):
        assert client.get(path).json()["rows"] == [{"who": "B"}]


@pytest.mark.parametrize("feeds", [{}, {"flow": "log"}])
def test_sending_the_same_bytes_opens_no_private_table(site, serve, feeds):
    read = "stages:\n  read: {type: files, path: open}\n"
    site.write("flows/log.yaml", read + "  logged: {type: table}")
    site.write(
        "flows/judge.yaml", read + "  add: {type: compute, fields: {mark: '7'}}\n  marks: {type: table}"
    )
    site.write("open/list.csv", "who\nAnn\n")
    site.api.run("judge", once=True)
    supplier = Supplier(site)
    supplier.upload("who\nAnn\n", "list.csv", supplier.add_series("Lists", format="csv", **feeds))
    client = serve().client("provider")
    assert names(client) == ["logged"] * bool(feeds)
    assert client.get("/api/sql?sql=from marks").status_code == 400


def test_a_date_beyond_pythons_is_served(site, served):
    """.NET's least time, in a zone to the east, is in the year 0."""
    site.api.add_ontology("pings", {"at": "timestamp"})
    site.api.insert("pings", [{"at": "0001-01-01T00:00:00+01:00"}, {"at": "2024-05-06T07:08:09Z"}])
    client, times = served.client("analyst"), ["0000-12-31T23:00:00", "2024-05-06T07:08:09"]
    assert [row["at"] for row in client.get("/api/datasets/pings/rows").json()["rows"]] == times
    sheet = pl.read_excel(client.get("/api/datasets/pings/download.xlsx").content, infer_schema_length=0)
    assert [cell.replace(" ", "T") for cell in sheet["at"]] == times
