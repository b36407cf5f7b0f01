"""Rows as the tab-separated text that both COPY and LOAD DATA read."""

import io

import polars as pl

_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def tab_separated(frame: pl.DataFrame) -> memoryview:
    # Few columns need escapes, and to look is several times quicker than to replace.
    texts = [column for column in frame if column.dtype == pl.String]
    odd = [text for text in texts if text.str.join().str.contains(r"[\\\t\n\r]").any()]
    escaped = [text.str.replace_many(_ESCAPES) for text in odd]
    flags = [column.cast(pl.Int8) for column in frame if column.dtype == pl.Boolean]
    buffer = io.BytesIO()
    frame.with_columns(*escaped, *flags).write_csv(
        buffer,
        include_header=False,
        separator="\t",
        null_value="\\N",
        quote_style="never",
        datetime_format="%Y-%m-%d %H:%M:%S%.6f",
        time_format="%H:%M:%S%.6f",
    )
    return buffer.getbuffer()
