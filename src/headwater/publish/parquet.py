"""Parquet with typed columns; GeoParquet where there is geometry."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from headwater.model.errors import HeadwaterError
from headwater.model.table import FLOAT, WGS84_SRID, Columns, ColumnType
from headwater.publish.formats import Layout
from headwater.read.lines import BATCH_ROWS
from headwater.values.types import dtype_of, type_of


def write(
    path: Path, layout: Layout, frames: Iterable[pl.DataFrame], kept: Iterable[pl.DataFrame] = ()
) -> None:
    metadata = dict(layout.terms)
    if layout.shapes:
        shapes = {name: _described(layout.columns[name].srid) for name in layout.shapes}
        metadata["geo"] = json.dumps(
            {"version": "1.1.0", "primary_column": layout.shapes[0], "columns": shapes}
        )
    with ExitStack() as stack:
        writer = None
        for frame in chain(kept, (encode(frame, layout) for frame in frames)):
            table = frame.to_arrow().replace_schema_metadata(metadata)
            writer = writer or stack.enter_context(
                parquet.ParquetWriter(path, table.schema, compression="zstd")
            )
            try:
                # A file that another program made keeps its own types, which nulls of any type fit.
                cells = [pa.nulls(len(c)) if c.null_count == len(c) else c for c in table.columns]
                writer.write_table(pa.table(cells, table.column_names).cast(writer.schema))
            except pa.ArrowException as error:
                raise HeadwaterError(f"The Parquet file's columns cannot hold the rows: {error}") from error


def _described(srid: int) -> dict[str, Any]:
    described: dict[str, Any] = {"encoding": "WKB", "geometry_types": []}
    # With no `crs`, GeoParquet means longitude and latitude on WGS84.
    if srid != WGS84_SRID:
        from pyproj import CRS

        described["crs"] = CRS.from_epsg(srid).to_json_dict()
    return described


def encode(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    if not layout.shapes:
        return frame
    import shapely

    from headwater.values.geometry import parse

    return frame.with_columns(
        pl.Series(name, shapely.to_wkb(parse(frame[name]), flavor="iso").tolist(), pl.Binary)
        for name in layout.shapes
    )


def columns(path: Path, known: Columns) -> Columns:
    try:
        schema = parquet.read_schema(path)
    except pa.ArrowException as error:
        raise HeadwaterError(f"{path} is not a Parquet file. Move it away.") from error
    found = {name: type_of(dtype) for name, dtype in pl.DataFrame(schema.empty_table()).schema.items()}
    found |= {name: kind for name, kind in known.items() if name in found and kind.base == "json"}
    for name, described in json.loads((schema.metadata or {}).get(b"geo", "{}")).get("columns", {}).items():
        code = (described.get("crs") or {}).get("id", {}).get("code")
        found[name] = ColumnType("geometry", srid=code if isinstance(code, int) else WGS84_SRID)
    return found


def records(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    with parquet.ParquetFile(path) as file:
        for frame in map(pl.DataFrame, file.iter_batches(BATCH_ROWS)):
            blanks = (
                pl.lit(None, pl.Binary if name in layout.shapes else dtype_of(kind)).alias(name)
                for name, kind in layout.columns.items()
                if name not in frame
            )
            widened = [
                c.cast(pl.Float64) for c in frame if c.dtype.is_integer() and layout.columns[c.name] == FLOAT
            ]
            yield frame.with_columns(*widened, *blanks)


def keys(records: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    return pl.DataFrame([records[name].cast(dtype_of(layout.columns[name])) for name in layout.key])
