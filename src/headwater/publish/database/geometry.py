"""Geometry between WKT and the binary forms of the servers."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import shapely

from headwater.model.errors import HeadwaterError
from headwater.model.table import TEXT, WGS84_SRID, ColumnType
from headwater.publish.database.query import MIXED_SRIDS
from headwater.values.geometry import parse


def for_mysql(text: pl.Series, srid: int) -> pl.Series:
    """MySQL's own form, in hex: the SRID, then WKB. Its functions would disagree about the order of axes."""
    shapes = parse(text)
    unread = shapely.is_missing(shapes) & ~text.str.ends_with("EMPTY").fill_null(True).to_numpy()
    if len(refused := text.filter(unread | shapely.has_z(shapes) | shapely.has_m(shapes))):
        raise HeadwaterError(
            f"MySQL holds only geometry of two dimensions, and {text.name} has {refused[0][:80]}. "
            "Convert the column to text."
        )
    binary = pl.Series(text.name, shapely.to_wkb(shapes, byte_order=1).tolist(), pl.Binary)
    return (srid.to_bytes(4, "little").hex() + binary.bin.encode("hex")).alias(text.name)


def from_mysql(name: str, values: Sequence[bytes | None]) -> tuple[pl.Series, ColumnType]:
    shapes = shapely.from_wkb(np.array([value and value[4:] for value in values], object))
    return _as_wkt(name, shapes, np.array([int.from_bytes((v or b"")[:4], "little") for v in values]), 0)


def from_postgis(text: pl.Series, declared: int) -> tuple[pl.Series, ColumnType]:
    """Curves, which Shapely has no type for, stay in hex."""
    try:
        shapes = shapely.from_wkb(text.to_numpy())
    except (shapely.errors.ShapelyError, NotImplementedError):
        return text, TEXT
    return _as_wkt(text.name, shapes, shapely.get_srid(shapes), declared)


def _as_wkt(name: str, shapes: np.ndarray, srids: np.ndarray, declared: int) -> tuple[pl.Series, ColumnType]:
    text = pl.Series(name, shapely.to_wkt(shapes, rounding_precision=-1).tolist(), pl.String)
    found = np.unique(srids[srids > 0]).tolist()
    if len(found) > 1:
        raise HeadwaterError(MIXED_SRIDS)
    return text, ColumnType("geometry", srid=found[0] if found else declared or WGS84_SRID)
