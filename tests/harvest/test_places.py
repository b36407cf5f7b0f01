import json

import pytest

from tests.harvest.streams import CONTEXT, SITE, place

EPSG = "http://www.opengis.net/def/crs/EPSG/0/"


def test_places_are_rows_with_their_text_as_given(graph):
    name = 'Río "Grande"\tat \\ 🌊\nbridge\x01 .'
    inner = {key: value for key, value in place(2, wkt="LINESTRING (1 2, 3 5)").items() if key != "@context"}
    dataset = {"@context": CONTEXT, "@id": f"{SITE}d", "@type": "Dataset", "name": "D"}
    dataset["provider"] = {"@type": "Person", "name": "P"}
    source = graph.harvest(
        dataset, place(1, name, "point(-3.5312847 50.1)", description="", containsPlace=inner)
    )
    assert graph.site.rows(
        "select id, name, description, geometry, max_x from headwater.place order by id"
    ) == [
        (f"{SITE}1", name, "", "POINT (-3.5312847 50.1)", -3.5312847),
        (f"{SITE}2", "Site 2", None, "LINESTRING (1 2,3 5)", 3),
    ]
    traced = graph.site.rows("select distinct source, document, resource, line_number from headwater.place")
    assert traced == [("sites", f"{SITE}1", source.resource, 2)]
    assert graph.names() == [name, "Site 2"]


def test_a_literals_own_crs_is_followed(graph):
    literals = [
        "<http://www.opengis.net/def/crs/OGC/1.3/CRS84> POINT (-105 40)",
        f"<{EPSG}4326> POINT (40 -105)",
        f"<{EPSG}4269> POINT Z (40 -105 7)",
        f"<{EPSG}32613> POINT (500000 4427757.219)",
    ]
    graph.harvest(*(place(number, wkt=wkt) for number, wkt in enumerate(literals)))
    assert (
        graph.site.rows("select min_x, min_y from headwater.place")
        == [pytest.approx((-105, 40), abs=1e-4)] * 4
    )
    assert graph.issues() == []


def test_a_bad_geometry_is_a_warning_and_its_place_stays(graph):
    literals = [
        "POINT (None None)",
        "POINT (40 -105)",
        "<https://example.org/grid/4326> POINT (1 2)",
        f"<{EPSG}4326> ?",
    ]
    lines = [place(number, wkt=wkt) for number, wkt in enumerate(literals)]
    graph.harvest(*lines, strict=True)
    graph.harvest(b"", *lines)
    assert graph.site.rows("select count(*), count(geometry) from headwater.place") == [(4, 0)]
    assert graph.issues("line_number, issue_type, severity") == [
        (2, "invalid WKT", "warning"), (3, "invalid coordinates", "warning"),
        (4, "invalid coordinates", "warning"), (5, "invalid WKT", "warning"),
    ]  # fmt: skip


@pytest.mark.parametrize("suffix", ["geojson", "xlsx"])
def test_places_can_be_exported(graph, tmp_path, suffix):
    graph.harvest(place(1))
    graph.api.export("headwater.place", path := tmp_path / f"places.{suffix}")
    if suffix == "geojson":
        [feature] = json.loads(path.read_text())["features"]
        assert (feature["properties"]["name"], feature["geometry"]["coordinates"]) == (
            "Site 1",
            [-105.25, 40.5],
        )
    else:
        assert "Site 1" in graph.site.run("read", path).stdout
