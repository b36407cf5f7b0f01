"""Typed rows as CSV and as JSON."""

from collections.abc import Collection

import polars as pl

from headwater.read.lines import as_text


def as_csv(frame: pl.DataFrame, *, header: bool) -> str:
    cells = pl.DataFrame([as_text(column).alias(column.name) for column in frame])
    return cells.select(pl.all().replace("", None)).write_csv(include_header=header)


def as_json(column: pl.Series) -> pl.Series:
    """Each value as JSON. Decimals keep every digit, and are numbers."""
    if column.dtype.is_decimal() or column.dtype.is_integer():
        return as_text(column).fill_null("null")
    plain = as_text(column) if column.dtype.is_temporal() or column.dtype == pl.Binary else column
    return plain.to_frame("v").to_struct().struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")


def json_objects(frame: pl.DataFrame, raw: Collection[str] = ()) -> pl.Series:
    """One line each. The columns named in `raw` are JSON already."""

    def value(column: pl.Series) -> pl.Series:
        return (
            column.str.replace_all(r"[\r\n]", "").fill_null("null") if column.name in raw else as_json(column)
        )

    keys = as_json(pl.Series(frame.columns, dtype=pl.String))
    members = [
        (f"{key}:" + value(column)).alias(str(n))
        for n, (key, column) in enumerate(zip(keys, frame, strict=True))
    ]
    return pl.DataFrame(members).select("{" + pl.concat_str(pl.all(), separator=",") + "}").to_series()
