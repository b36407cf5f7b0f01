"""Column types as Polars has them."""

import polars as pl

from headwater.model.table import FLAG, FLOAT, INTEGER, JSON, MOST_DIGITS, TEXT, Base, ColumnType

_DTYPES: dict[Base, pl.DataType] = {
    "integer": pl.Int64(),
    "float": pl.Float64(),
    "flag": pl.Boolean(),
    "date": pl.Date(),
    "time": pl.Time(),
    # In UTC where the source gave an offset, else the local time as it stood.
    "timestamp": pl.Datetime("us"),
}


def dtype_of(kind: ColumnType) -> pl.DataType:
    if kind.base == "decimal":
        return pl.Decimal(kind.precision, kind.scale)
    return _DTYPES.get(kind.base, pl.String())


def type_of(dtype: pl.DataType) -> ColumnType:
    """The type that holds every value of `dtype`."""
    if isinstance(dtype, pl.Decimal):
        return ColumnType("decimal", dtype.precision or MOST_DIGITS, dtype.scale)
    if dtype.is_integer():
        return ColumnType("decimal", MOST_DIGITS) if dtype in (pl.UInt64, pl.Int128) else INTEGER
    if dtype.is_nested():
        return JSON
    found = (ColumnType(base) for base, own in _DTYPES.items() if own.base_type() == dtype.base_type())
    return FLOAT if dtype.is_float() else FLAG if dtype == pl.Boolean else next(found, TEXT)
