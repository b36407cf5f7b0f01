import json
from decimal import Decimal

import pyogrio
import shapely

from tests.publish.values import AWKWARD, TERMS, TYPED, same_shapes


def test_properties_are_typed_and_the_terms_are_members(export):
    document = json.loads(export("places", "geojson").read_bytes(), parse_float=Decimal)
    times = {name: TYPED[name].isoformat() for name in ("opened", "opens", "seen")}
    assert document["features"][0]["properties"].items() >= (TYPED | times).items()
    assert document.items() >= TERMS.items()


def test_shape_is_the_outline_or_else_the_point(export):
    meta, _, shapes, _ = pyogrio.raw.read(export("places", "geojson"), columns=[])
    assert meta["crs"] == "EPSG:4326"
    assert same_shapes(shapely.from_wkb(shapes))


def test_dataset_without_geometry(export):
    features = json.loads(export("plain", "geojson").read_bytes())["features"]
    assert [(f["geometry"], f["properties"]["note"]) for f in features] == [(None, text) for text in AWKWARD]


def test_empty_dataset(export):
    assert json.loads(export("empty", "geojson").read_bytes())["features"] == []
