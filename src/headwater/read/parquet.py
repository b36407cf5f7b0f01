"""Parquet and GeoParquet."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import features, lines
from headwater.read.archive import check_unpacked
from headwater.read.lines import Reading

_SAMPLED_ROWS = 16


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
            yield from features.to_lines(file.schema_arrow, _batches(file, path.stat().st_size), geometry)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise UnreadableError(f"it is a damaged Parquet file ({error})") from None


def _batches(file: parquet.ParquetFile, packed: int) -> Iterator[pa.RecordBatch]:
    """The file's own figure for a row's size counts a repeated value once, so its start is tried too."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    sizes = [group.total_byte_size / group.num_rows for group in groups if group.num_rows]
    sizes += [first.nbytes / (len(first) or 1) for first in islice(file.iter_batches(_SAMPLED_ROWS), 1)]
    total = 0
    for batch in file.iter_batches(min(lines.BATCH_ROWS, int(lines.BATCH_BYTES / max([1, *sizes])) + 1)):
        check_unpacked(total := total + batch.nbytes, packed, limits.FILE_BYTES)
        yield batch
