"""A GeoPackage of one layer, with the terms of use as its metadata."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyogrio
import shapely

from headwater.model.dataset import sql_name
from headwater.publish.formats import Layout
from headwater.publish.shapes import shapes_of


def write(path: Path, layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    main = layout.shapes[0] if layout.shapes else None
    srid = layout.columns[main].srid if main else 0

    def converted(frame: pl.DataFrame) -> pa.Table:
        if main:
            frame = frame.with_columns(
                pl.Series(main, shapely.to_wkb(shapes_of(frame, layout, srid)).tolist(), pl.Binary)
            )
        # A GeoPackage has neither decimals nor times of day.
        return frame.cast({pl.selectors.decimal(): pl.Float64, pl.Time: pl.String}).to_arrow()

    tables = map(converted, frames)
    first = next(tables)
    batches = (batch for table in chain([first], tables) for batch in table.to_batches())
    pyogrio.write_arrow(
        pa.RecordBatchReader.from_batches(first.schema, batches),
        path,
        layer=sql_name(layout.name),
        driver="GPKG",
        geometry_name=main,
        geometry_type=layout.shape_type if main else None,
        crs=f"EPSG:{srid}" if main else None,
        layer_metadata=dict(layout.terms),
        # The default name of the row id, `fid`, is a common name for a field.
        layer_options={"FID": "_fid"} | ({"GEOMETRY_NAME": main} if main else {}),
    )
