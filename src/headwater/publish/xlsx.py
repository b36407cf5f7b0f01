"""A workbook: the rows, then a sheet of the terms of use. Text is never taken for a formula."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from xlsxwriter import Workbook

from headwater.model.built import Credit
from headwater.model.errors import HeadwaterError
from headwater.publish.formats import Layout
from headwater.read.lines import as_text

MAX_ROWS = 1_048_575
MAX_CHARACTERS = 32_767
# A spreadsheet's numbers and dates end here, so what lies beyond is written as text.
_MAX_DIGITS = 15
_YEARS = (1901, 9999)
_DATE_FORMATS = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss", time: "hh:mm:ss"}


def write(path: Path, layout: Layout, frames: Iterable[pl.DataFrame]) -> None:
    if layout.rows > MAX_ROWS:
        raise HeadwaterError(
            f"A sheet holds {MAX_ROWS:,} rows, and {layout.name} has {layout.rows:,}. Use CSV or Parquet."
        )
    with Workbook(path, {"constant_memory": True}) as book:
        bold = book.add_format({"bold": True})
        formats = {kind: book.add_format({"num_format": form}) for kind, form in _DATE_FORMATS.items()}
        sheet = book.add_worksheet(layout.name[:31])
        sheet.freeze_panes(1, 0)
        overflow: list[tuple[object, ...]] = []
        number = 0
        for frame in frames:
            names = frame.columns
            if not number:
                sheet.set_column(0, len(names) - 1, 18)
                sheet.write_row(0, 0, names, bold)
            for row in zip(*map(_values, frame), strict=True):
                number += 1
                for column, value in enumerate(row):
                    if value is None:
                        continue
                    if isinstance(value, bool):
                        sheet.write_boolean(number, column, value)
                    elif isinstance(value, int | float | Decimal) and _fits(value):
                        sheet.write_number(number, column, float(value))
                    elif type(value) in formats:
                        sheet.write_datetime(number, column, value, formats[type(value)])
                    elif len(text := str(value)) <= MAX_CHARACTERS:
                        sheet.write_string(number, column, text)
                    else:
                        sheet.write_string(number, column, "(too long for a cell: see the sheet Long values)")
                        starts = range(0, len(text), MAX_CHARACTERS)
                        overflow.append(
                            (row[0], names[column], *(text[i : i + MAX_CHARACTERS] for i in starts))
                        )
        credits = [msgspec.structs.astuple(credit) for credit in layout.credits]
        _add_sheet(book, "Terms of use", Credit.__struct_fields__, credits)
        if overflow:
            _add_sheet(book, "Long values", (names[0], "field", "value, continued across the row"), overflow)


def _values(column: pl.Series) -> list[Any]:
    if column.dtype not in (pl.Date, pl.Datetime):
        return column.to_list()
    fitting = column.set(~column.dt.year().is_between(*_YEARS).fill_null(False), None)
    return [day or text for day, text in zip(fitting.to_list(), as_text(column).to_list(), strict=True)]


def _fits(number: float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    return len(str(number).replace(".", "").strip("-0")) <= _MAX_DIGITS


def _add_sheet(book: Workbook, name: str, header: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    sheet = book.add_worksheet(name)
    sheet.set_column(0, len(header) - 1, 32)
    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row):
            sheet.write_string(number, column, str(value))
