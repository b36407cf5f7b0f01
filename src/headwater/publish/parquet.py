"""Parquet with typed columns; GeoParquet where the dataset has geometry."""

import json
from contextlib import ExitStack
from pathlib import Path

import duckdb
import polars as pl
import shapely
from pyarrow import parquet

from headwater.publish.rows import entities
from headwater.publish.sql import DatasetSql
from headwater.values.geometry import parse


def write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    shapes, metadata = dataset.built.shapes, dataset.terms()
    if shapes:
        # With no `crs`, GeoParquet means longitude and latitude on WGS84.
        columns = {name: {"encoding": "WKB", "geometry_types": []} for name in shapes}
        metadata["geo"] = json.dumps({"version": "1.1.0", "primary_column": shapes[0], "columns": columns})
    with ExitStack() as stack:
        writer = None
        for frame in entities(db, dataset, typed=True):
            binary = (
                pl.Series(n, shapely.to_wkb(parse(frame[n]), flavor="iso").tolist(), pl.Binary)
                for n in shapes
            )
            table = frame.with_columns(binary).to_arrow().replace_schema_metadata(metadata)
            writer = writer or stack.enter_context(
                parquet.ParquetWriter(path, table.schema, compression="zstd")
            )
            writer.write_table(table)
