"""A GeoPackage of one layer, with the terms of use as its metadata."""

from itertools import chain
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyogrio
import shapely

from headwater.model.dataset import sql_name
from headwater.publish.rows import entities, shapes_of
from headwater.publish.sql import DatasetSql


def write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    main = dataset.built.shapes[0] if dataset.built.shapes else None

    def converted(frame: pl.DataFrame) -> pa.Table:
        if main:
            frame = frame.with_columns(
                pl.Series(main, shapely.to_wkb(shapes_of(frame, dataset)).tolist(), pl.Binary)
            )
        # A GeoPackage has neither decimals nor times of day.
        return frame.cast({pl.selectors.decimal(): pl.Float64, pl.Time: pl.String}).to_arrow()

    tables = map(converted, entities(db, dataset, typed=True))
    first = next(tables)
    batches = (batch for table in chain([first], tables) for batch in table.to_batches())
    kinds = {field.datatype for field in dataset.built.fields if field.name in dataset.built.shapes}
    kind = (
        {"point": "Point", "multipolygon": "MultiPolygon"}.get(kinds.pop(), "Unknown")
        if len(kinds) == 1
        else "Unknown"
    )
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(first.schema, batches),
        path,
        layer=sql_name(dataset.name),
        driver="GPKG",
        geometry_name=main,
        geometry_type=kind if main else None,
        crs="EPSG:4326" if main else None,
        layer_metadata=dataset.terms(),
        # The default name of the row id, `fid`, is a common name for a field.
        layer_options={"FID": "_fid"} | ({"GEOMETRY_NAME": main} if main else {}),
    )
