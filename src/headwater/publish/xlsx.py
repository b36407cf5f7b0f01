"""A workbook: the rows, then a sheet of the terms of use. Text is never taken for a formula.

XlsxWriter makes all but the rows. It takes a cell at a time, and a column at a time is ten times as fast.
"""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.worksheet import Worksheet

from headwater.model.built import Credit
from headwater.model.errors import HeadwaterError
from headwater.publish.formats import Layout
from headwater.read.lines import as_text

MAX_ROWS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767
# A spreadsheet's numbers and dates end here, so what lies beyond is written as text.
_MAX_DIGITS = 15
_YEARS = (1901, 9999)
_DAYS_TO_1970, _DAY_MICROSECONDS = 25_569, 86_400e6
_DATE_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
_TOO_LONG = "(too long for a cell: see the sheet Long values)"
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}
_SHEET = "xl/worksheets/sheet1.xml"
_CELLS_AT_ONCE = 200_000

Rows = list[tuple[object, ...]]


def write(path: Path, layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    first = next(frames := iter(frames))
    for what, count, most in ("rows", layout.rows, MAX_ROWS), ("columns", first.width, MAX_COLUMNS):
        if count > most:
            raise HeadwaterError(
                f"A sheet holds {most:,} {what}, and {layout.name} has {count:,}. Use CSV or Parquet."
            )
    with _all_but_rows(layout, first.columns, []) as book:
        head, sample, tail = re.split('(<row r="2".*</row>)', book.read(_SHEET).decode())
    styles = dict(zip(_DATE_FORMATS, re.findall(r' s="\d+"', sample), strict=True))
    extent = f'<dimension ref="A1:{xl_col_to_name(first.width - 1)}{layout.rows + 1}"/>'
    overflow: Rows = []
    with NamedTemporaryFile("w", encoding="utf-8", newline="", prefix="headwater-") as sheet:
        sheet.write(re.sub("<dimension [^>]*>", extent, head))
        number = 2
        for frame in chain([first], frames):
            for part in frame.iter_slices(_CELLS_AT_ONCE // frame.width):
                sheet.write(_rows(part, number, styles))
                overflow += _long_values(part)
                number += part.height
        sheet.write(tail)
        sheet.flush()
        with (
            _all_but_rows(layout, first.columns, overflow) as book,
            ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as packed,
        ):
            for name in book.namelist():
                packed.write(sheet.name, name) if name == _SHEET else packed.writestr(name, book.read(name))


def _all_but_rows(layout: Layout, names: Sequence[str], overflow: Rows) -> ZipFile:
    """In place of the rows is one blank cell in each of the dates' styles."""
    with Workbook(packed := io.BytesIO(), {"constant_memory": True}) as book:
        sheet = _add_sheet(book, layout.name[:31], names, [], 18)
        sheet.freeze_panes(1, 0)
        for column, form in enumerate(_DATE_FORMATS.values()):
            sheet.write_blank(1, column, None, book.add_format({"num_format": form}))
        credits = [msgspec.structs.astuple(credit) for credit in layout.credits]
        _add_sheet(book, "Terms of use", Credit.__struct_fields__, credits)
        if overflow:
            _add_sheet(book, "Long values", (names[0], "field", "value, continued across the row"), overflow)
    return ZipFile(packed)


def _add_sheet(book: Workbook, name: str, header: Sequence[str], rows: Rows, width: int = 32) -> Worksheet:
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    sheet.set_column(0, len(header) - 1, width)
    for number, row in enumerate([header, *rows]):
        for column, value in enumerate(row):
            sheet.write_string(number, column, str(value), None if number else bold)
    return sheet


def _rows(frame: pl.DataFrame, first: int, styles: Mapping[Any, str]) -> str:
    ends = pl.DataFrame(_cells(column, styles).alias(xl_col_to_name(at)) for at, column in enumerate(frame))
    number = pl.lit(pl.int_range(first, first + frame.height, eager=True).cast(pl.String))
    cells = (pl.concat_str(pl.lit(f'<c r="{name}'), number, pl.lit('"'), name) for name in ends.columns)
    rows = pl.concat_str(
        pl.lit('<row r="'), number, pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True
    )
    return str(ends.select(rows.str.join("")).item())


def _cells(column: pl.Series, styles: Mapping[Any, str]) -> pl.Series:
    """The XML of each, from the end of its address."""
    if (numbers := _numbers(column)) is None:
        return _strings(as_text(column))
    kind = ' t="b"' if column.dtype == pl.Boolean else styles.get(column.dtype.base_type(), "")
    cells = f"{kind}><v>" + numbers + "</v></c>"
    return cells.fill_null(_strings(as_text(column))) if cells.null_count() > column.null_count() else cells


def _numbers(column: pl.Series) -> pl.Series | None:
    """Null where a spreadsheet would change the value."""
    dtype = column.dtype
    if dtype == pl.Boolean:
        return column.cast(pl.Int8).cast(pl.String)
    if dtype == pl.Time:
        return as_text(column.cast(pl.Int64) / 1000 / _DAY_MICROSECONDS)
    if dtype in (pl.Date, pl.Datetime):
        text = as_text(column.cast(pl.Datetime("us")).cast(pl.Int64) / _DAY_MICROSECONDS + _DAYS_TO_1970)
        fits = column.dt.year().is_between(*_YEARS)
    elif dtype.is_float():
        text, fits = as_text(column), column.is_finite()
    elif dtype.is_numeric():
        text = as_text(column)
        fits = text.str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes() <= _MAX_DIGITS
    else:
        return None
    return text.set(~fits.fill_null(False), None)


def _strings(text: pl.Series) -> pl.Series:
    text = text.set((text.str.len_chars() > MAX_CHARACTERS).fill_null(False), _TOO_LONG)
    escaped = text.str.replace_all("_x[0-9a-fA-F]{4}_", "_x005F$0").str.replace_many(_ESCAPES)
    return ' t="inlineStr"><is><t xml:space="preserve">' + escaped + "</t></is></c>"


def _long_values(frame: pl.DataFrame) -> Iterator[tuple[object, ...]]:
    for text in (
        as_text(own) for own in frame if own.dtype.is_nested() or own.dtype in (pl.String, pl.Binary)
    ):
        for row in (text.str.len_chars() > MAX_CHARACTERS).arg_true():
            whole = text[row]
            starts = range(0, len(whole), MAX_CHARACTERS)
            yield frame[row, 0], text.name, *(whole[at : at + MAX_CHARACTERS] for at in starts)
