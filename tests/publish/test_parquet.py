import json

import shapely
from pyarrow import parquet

from tests.publish.values import AWKWARD, SHAPES, TERMS, TYPED, same_shapes


def test_columns_are_typed(export):
    full, _, bare = parquet.read_table(export("places", "parquet"), columns=list(TYPED)).to_pylist()
    assert full == TYPED
    assert {name for name, value in bare.items() if value is not None} == {"entity", "reference"}


def test_geometry_is_geoparquet_and_the_terms_are_metadata(export):
    table = parquet.read_table(export("places", "parquet"))
    metadata = {key.decode(): value.decode() for key, value in table.schema.metadata.items()}
    geo = json.loads(metadata["geo"])
    assert (geo["primary_column"], set(geo["columns"])) == ("geometry", {"geometry", "point"})
    assert same_shapes(shapely.from_wkb(table["geometry"].to_pylist()), [SHAPES[0], None, None])
    assert shapely.from_wkb(table["point"][1].as_py()) == SHAPES[1]
    assert metadata.items() >= TERMS.items()


def test_dataset_without_geometry_is_plain_parquet(export):
    table = parquet.read_table(export("plain", "parquet"))
    assert table["note"].to_pylist() == AWKWARD
    assert b"geo" not in table.schema.metadata


def test_empty_dataset_has_its_columns(export):
    table = parquet.read_table(export("empty", "parquet"))
    assert (table.num_rows, str(table["seats"].type)) == (0, "int64")
