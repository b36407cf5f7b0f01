import pyoxigraph
import pytest


def test_by_number_with_typed_values(public):
    entity = public.get("/entity/1").json()
    assert entity.items() >= {"entity": 1, "dataset": "places", "name": "Mill", "seats": 4}.items()
    assert (entity["opened"], entity["geometry"][:12]) == ("2020-02-01", "MULTIPOLYGON")


@pytest.mark.parametrize(
    ("path", "number"),
    [("/entity/places:m1", 1), ("/api/entities/places:m2.json", 2), ("/entity/places:a/b c.json", 3)],
)
def test_by_prefix_and_reference(public, path, number):
    assert public.get(path).json()["entity"] == number


@pytest.mark.parametrize(
    ("path", "accept", "media"),
    [
        ("/entity/1", "*/*", "application/json"),
        ("/entity/1", "application/geo+json", "application/geo+json"),
        ("/entity/1", "application/json;q=0.5, application/ld+json", "application/ld+json"),
        ("/entity/1", "text/html,*/*;q=0.8", "text/html"),
        ("/entity/1.geojson", "text/html", "application/geo+json"),
        ("/entity/1.jsonld", "*/*", "application/ld+json"),
    ],
)
def test_form_is_chosen_by_extension_or_accept(public, path, accept, media):
    assert public.get(path, headers={"Accept": accept}).headers["content-type"].startswith(media)


def test_form_that_is_not_offered(public):
    assert public.get("/entity/1", headers={"Accept": "image/png"}).status_code == 406


def test_geojson_has_the_outline_or_else_the_point(public):
    shapes = [public.get(f"/entity/{number}.geojson").json()["geometry"] for number in (1, 2, 3)]
    assert [shape and shape["type"] for shape in shapes] == ["MultiPolygon", None, "Point"]


def test_json_ld_is_a_graph(public, server):
    graph = pyoxigraph.Store()
    graph.load(public.get("/entity/1.jsonld").content, pyoxigraph.RdfFormat.JSON_LD)
    prefixes = {
        "": f"{server.url}/datasets/places#",
        "s": "https://schema.org/",
        "g": "http://www.opengis.net/ont/geosparql#",
    }
    asked = f"""ASK {{ <{server.url}/entity/1> a s:Place; s:name "Mill"; :seats 4; :opened ?day;
        g:hasGeometry/g:asWKT ?shape FILTER (year(?day) = 2020 && datatype(?shape) = g:wktLiteral) }}"""
    assert graph.query(asked, prefixes=prefixes)


def test_moved_and_retired(public):
    moved = public.get("/entity/8.geojson")
    assert (moved.status_code, moved.headers["location"]) == (301, "/entity/1.geojson")
    assert public.get("/api/entities/9").status_code == 410


@pytest.mark.parametrize(
    "wanted", ["101", "108", "secret-sites:s1", "7", "9" * 30, "²", "places:", "x", "101/provenance"]
)
def test_hidden_entity_is_like_none(public, wanted):
    assert public.get(f"/api/entities/{wanted}").status_code == 404


def test_provider_sees_what_its_own_files_say(provider, analyst):
    assert analyst.get("/entity/101").json()["name"] == "secret of A"
    own = provider.get("/entity/101").json()
    assert (own["name"], own["seats"]) == ("secret of B", None)
    assert provider.get("/entity/102").status_code == 404
    for path in ("/entity/101.html", "/api/entities/101/provenance"):
        assert "of A" not in provider.get(path).raise_for_status().text


def test_provenance_has_the_values_that_lost_and_the_history(analyst):
    traced = analyst.get("/api/entities/1/provenance").json()
    [name] = (field for field in traced["fields"] if field["field"] == "name")
    assert [(said["value"], said["outcome"], said["line"]) for said in name["candidates"]] == [
        ("Mill", "won", 2),
        ("Old Mill", "lost: older entry-date", 2),
    ]
    assert traced["history"][0]["changes"] == [{"field": "name", "from": "Old Mill", "to": "Mill"}]
    assert "secret remark" in analyst.get(name["candidates"][0]["href"]).text


def test_public_has_no_paths_and_no_originals(public, analyst, provider):
    traced = public.get("/api/entities/1/provenance")
    assert "lookup.csv:2" in traced.text
    assert not [word for word in ("pipeline/", "collection/", "/files/") if word in traced.text]
    file = "/datasets/places/files/" + traced.json()["history"][0]["resource"]
    for path in (file, f"{file}/original"):
        assert [client.get(path).status_code for client in (public, provider, analyst)] == [401, 404, 200]


def test_shared_and_former_references(site, serve):
    site.declare("fields: {reference: text, name: text}")
    site.resource("reference,name\nr,First\nplan.json,Plan\nold,Twin\n")
    site.resource("reference,name\nr,Second\n", "local-authority:B")
    numbers = [("A", "r", 1), ("B", "r", 2), ("A", "plan.json", 3), ("A", "old", 4)]
    site.rules(
        "lookup",
        *(
            {"prefix": "places", "organisation": f"local-authority:{o}", "reference": r, "entity": e}
            for o, r, e in numbers
        ),
    )
    site.api.build()
    client = serve().client("analyst")
    several = client.get("/entity/places:r")
    assert (several.status_code, [own["entity"] for own in several.json()["choices"]]) == (300, [1, 2])
    assert client.get("/entity/places:r?organisation=local-authority:B").json()["name"] == "Second"
    assert client.get("/entity/places:plan.json").json()["entity"] == 3

    site.rules("old-entity", {"old_entity": 4, "status": 301, "entity": 2})
    site.api.build()
    for path in ("/entity/4", "/entity/places:old"):
        assert client.get(path, follow_redirects=True).json()["entity"] == 2
