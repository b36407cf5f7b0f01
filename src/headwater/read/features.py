"""Typed Arrow records, perhaps with a WKB geometry, as lines: `WKT` and then the attributes."""

from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa

from headwater.read import lines


def to_lines(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], geometry: str | None
) -> Iterator[pl.Series]:
    attributes = [index for index, name in enumerate(schema.names) if name != geometry]
    names = ["WKT"] * bool(geometry) + [schema.names[index] for index in attributes]

    def convert(batch: pa.RecordBatch) -> pl.Series:
        shapes = [_wkt(pl.Series(_plain(batch[geometry])))] if geometry else []
        return lines.from_columns(shapes + [pl.Series(_plain(batch[index])) for index in attributes])

    return lines.with_header(names, map(convert, batches))


def _plain(array: pa.Array) -> pa.Array:
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _wkt(wkb: pl.Series) -> pl.Series:
    import shapely

    from headwater.values.excess import SHALLOW_BYTES, is_nested

    cells = wkb.to_numpy(writable=True)
    cells[[row for row in (wkb.bin.size() > SHALLOW_BYTES).arg_true() if is_nested(cells[row])]] = None
    shapes = shapely.from_wkb(cells, on_invalid="fix")
    single = (shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(shapes)
    shapes[single] = shapely.multipolygons(shapes[single, None])
    texts = pl.Series(shapely.to_wkt(shapes, rounding_precision=-1).tolist(), dtype=pl.String)
    # What GEOS cannot parse is kept as hexadecimal, to become an issue with its line.
    return texts.fill_null(wkb.bin.encode("hex")) if texts.null_count() > wkb.null_count() else texts
