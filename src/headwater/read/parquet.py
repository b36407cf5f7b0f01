"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from headwater.model.errors import UnreadableError
from headwater.read import features, lines
from headwater.read.lines import Reading


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    try:
        with parquet.ParquetFile(path) as file:
            geo = json.loads((file.metadata.metadata or {}).get(b"geo", "{}"))
            geometry = geo.get("primary_column")
            if geometry:
                column = geo["columns"][geometry]
                if column.get("encoding", "WKB").upper() != "WKB":
                    raise UnreadableError("its geometry is not WKB, the usual GeoParquet encoding")
                crs = column.get("crs", "EPSG:4326")
                reading.crs = json.dumps(crs) if isinstance(crs, dict) else crs
            yield from features.to_lines(file.schema_arrow, file.iter_batches(lines.BATCH_ROWS), geometry)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise UnreadableError(f"it is a damaged Parquet file ({error})") from None
