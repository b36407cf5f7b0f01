"""GDAL itself reads the features and the tiles."""

import json
import math
import os
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.table import GEOMETRY
from headwater.publish.formats import Layout
from headwater.server.reading.spatial import Spatial
from headwater.server.reading.tiles import tile
from headwater.store.rows import as_held


def ogr2ogr(source, *arguments):
    if not shutil.which("ogr2ogr"):
        pytest.skip("gdal-bin is not installed")
    command = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", source, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["features"]


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("places", ["Mill", "Barn", "<b>Café</b>"]),
        ("depots", ["North", "South"]),
        ("headwater.place", ["Site 1", "Site 2"]),
    ],
)
def test_gdal_reads_every_page(server, name, names):
    features = ogr2ogr(f"OAPIF:{server.url}/ogc", name, "-oo", "PAGE_SIZE=1")
    assert [feature["properties"]["name"] for feature in features] == names
    assert features[-1]["geometry"]


def test_gdal_knows_the_types_and_filters(server):
    source = f"OAPIF:{server.url}/ogc/collections/places"
    [mill] = ogr2ogr(source, "-spat", "-2", "51", "0", "53")
    assert (mill["properties"]["seats"], mill["geometry"]["type"]) == (4, "MultiPolygon")
    assert len(ogr2ogr(source, "-where", "name = 'Barn'")) == 1


def test_gdal_keeps_values_that_its_first_page_does_not_foretell(site, served):
    site.declare("fields: {reference: text, seats: integer, area: decimal, point: point}")
    site.resource("reference,seats,area,point\n2020-01-01,1,,POINT (1 1)\nb,7010000001,0.5,POINT (2 2)\n")
    site.api.assign("places")
    site.api.build()
    served.make_public("dataset", "places")
    last = ogr2ogr(f"OAPIF:{served.url}/ogc", "places", "-oo", "PAGE_SIZE=1")[-1]["properties"]
    assert [last[name] for name in ("reference", "seats", "area")] == ["b", 7010000001, 0.5]


@pytest.mark.parametrize("name", ["depots", "headwater.place"])
def test_gdal_keeps_a_field_named_id(server, public, name):
    rows = public.get(f"/api/datasets/{name}/rows").json()["rows"]
    features = ogr2ogr(f"OAPIF:{server.url}/ogc", name)
    assert [own["properties"] for own in features] == [
        {k: v for k, v in row.items() if k != "geometry"} for row in rows
    ]


def test_gdal_gets_degrees_from_a_national_grid(server):
    london = ogr2ogr(f"OAPIF:{server.url}/ogc", "posts")[0]["geometry"]["coordinates"]
    assert london == pytest.approx([-0.128, 51.504], abs=0.001)


def test_gdal_signs_in_with_a_token(server):
    header = ["--config", "GDAL_HTTP_HEADERS", f"Authorization: Bearer {server.token('analyst')}"]
    assert len(ogr2ogr(f"OAPIF:{server.url}/ogc", "secret-sites", *header)) == 3


def test_collections_and_single_features(public):
    listed = {own["id"]: own for own in public.get("/ogc/collections").json()["collections"]}
    assert list(listed) == ["depots", "headwater.place", "places", "posts"]
    assert listed["places"]["extent"]["spatial"]["bbox"] == [[-1, 48, 2, 52.01]]
    for name in listed:
        for feature in public.get(f"/ogc/collections/{name}/items").json()["features"]:
            assert (
                public.get(f"/ogc/collections/{name}/items/{feature['id']}").json().items() > feature.items()
            )
        assert public.get(f"/ogc/collections/{name}/items/0").status_code == 404


def test_gdal_reads_a_served_tile(public, tmp_path):
    (path := tmp_path / "0-0-0.mvt").write_bytes(
        public.get("/api/datasets/places/tiles/0/0/0.mvt?name=Mill").content
    )
    assert [own["properties"] for own in ogr2ogr(path)] == [{"id": "1", "count": 1}]


def spatial_of(shapes):
    columns = {"geometry": GEOMETRY}
    rows = as_held(pl.DataFrame({"geometry": shapely.to_wkt(shapes).tolist()}), columns)
    return Spatial(rows, rows.height, Layout("rows", columns, shapes=["geometry"]), None)


def decoded(spatial, z, x, y, folder):
    (path := folder / f"{z}-{x}-{y}.mvt").write_bytes(tile(spatial, None, z, x, y))
    return ogr2ogr(path, "-t_srs", "OGC:CRS84", "-oo", "CLIP=NO") if path.stat().st_size else []


def test_shapes_survive_a_tile(tmp_path):
    shapes = shapely.from_wkt(
        [
            "POLYGON ((10 10, 40 10, 40 40, 10 40, 10 10), (20 20, 30 20, 30 30, 20 30, 20 20))",
            "MULTIPOLYGON (((50 10, 60 10, 60 20, 50 10)), ((70 10, 80 20, 80 10, 70 10)))",
            "LINESTRING (10 50, 50 60, 90 50)",
            "GEOMETRYCOLLECTION (POINT (100 5), MULTILINESTRING ((110 5, 120 9)))",
            "POINT (5 5)",
        ]
    )
    features = decoded(spatial_of(shapes), 1, 1, 0, tmp_path)
    for number, shape in enumerate(shapes, 1):
        parts = [
            shapely.geometry.shape(f["geometry"]) for f in features if f["properties"]["id"] == str(number)
        ]
        drawn = shapely.union_all(parts)
        assert shapely.hausdorff_distance(drawn, shape) < 0.1
        assert math.isclose(drawn.area, shape.area, rel_tol=0.02)


def test_thin_polygon_is_still_drawn(tmp_path):
    [road] = decoded(spatial_of([shapely.box(10, 10, 40, 10.0001)]), 1, 1, 0, tmp_path)
    assert shapely.geometry.shape(road["geometry"]).bounds == pytest.approx((10, 10, 40, 10), abs=0.1)


def test_crowded_tiles_count_every_point_once(tmp_path):
    points = shapely.points(np.random.default_rng(1).normal(0, 2, (40_000, 2)).round(2))
    tiles = [decoded(spatial_of(points), 1, x, y, tmp_path) for x in (0, 1) for y in (0, 1)]
    assert sum(own["properties"]["count"] for features in tiles for own in features) == len(points)
    assert max(map(len, tiles)) < 100


degrees = st.tuples(st.floats(-180, 180), st.floats(-90, 90))


@settings(max_examples=100)
@given(
    st.lists(st.lists(degrees, min_size=3, max_size=6), min_size=1, max_size=4),
    st.integers(0, 22),
    degrees,
    degrees,
)
def test_any_polygon_is_found_exactly_and_can_be_drawn(rings, z, one, other):
    shapes = shapely.from_wkt(shapely.to_wkt([shapely.Polygon(ring + ring[:1]) for ring in rings]))
    spatial, area = spatial_of(shapes), shapely.LineString([one, other]).buffer(1).envelope
    assert isinstance(tile(spatial, None, z, 2**z // 2, 2**z // 2), bytes)
    valid = shapely.is_valid(shapes)
    found = np.isin(np.arange(len(shapes)), spatial.intersecting(area))
    assert (found == shapely.intersects(area, shapes))[valid].all()
