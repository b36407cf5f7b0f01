from datetime import UTC

import pyogrio
import shapely

from tests.publish.values import AWKWARD, TERMS, TYPED, same_shapes


def test_typed_columns_shapes_crs_and_terms(export):
    meta, table = pyogrio.read_arrow(path := export("places", "gpkg"))
    # A GeoPackage has neither decimals nor times of day, and its timestamps are in UTC.
    wanted = TYPED | {"area": -3.5312847, "opens": "09:30:00", "seen": TYPED["seen"].replace(tzinfo=UTC)}
    assert table.select(list(TYPED)).to_pylist()[0] == wanted
    assert meta["crs"] == "EPSG:4326"
    assert same_shapes(shapely.from_wkb(table["geometry"].to_pylist()))
    assert pyogrio.read_info(path)["layer_metadata"].items() >= TERMS.items()


def test_dataset_without_geometry_and_with_a_field_named_fid(export):
    meta, table = pyogrio.read_arrow(export("plain", "gpkg"))
    assert meta["geometry_type"] is None
    assert (table["note"].to_pylist(), set(table["fid"].to_pylist())) == (AWKWARD, {"x"})


def test_empty_dataset_has_its_fields(export):
    info = pyogrio.read_info(export("empty", "gpkg"))
    assert info["features"] == 0
    assert set(info["fields"]) >= set(TYPED)
