"""xls, xlsx, xlsm and ods."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import fastexcel
import polars as pl

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import lines
from headwater.read.lines import Note, Reading

_TOP_ROWS = 30
# A cell with a value; and one beyond column BZ or Excel's last row, without which no sheet passes the limit.
_CELL = re.compile(rb' r="([A-Z]+)(\d{1,12})"[^>/]*>')
_FAR_CELL = re.compile(rb' r="(?:(?:[C-Z][A-Z]|[A-Z]{3,})\d+|[A-Z]+(?:1[1-9]|[2-9]\d|\d{3,})\d{5})"[^>/]*>')
# A cell that holds only a time of day arrives on this day.
_DAY_OF_A_TIME = "1899-12-31 "


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    _check_extent(path)
    try:
        book = fastexcel.read_excel(path.read_bytes())
        name, rows, notes = _data_sheet(book, reading)
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise UnreadableError(f"it is a damaged or locked workbook, or no workbook ({cause})") from None
    reading.notes += notes
    if not reading.convert.sheet:
        reading.note_unread("sheet", name, book.sheet_names)
    if rows.is_empty():
        return
    first = [cell or f"Unnamed: {index}" for index, cell in enumerate(rows[0])]
    rows = pl.concat([pl.Series([first], dtype=lines.LINES), rows[1:]])
    for start in range(0, len(rows), lines.BATCH_ROWS):
        yield rows.slice(start, lines.BATCH_ROWS)


def _check_extent(path: Path) -> None:
    """The library makes room for every cell up to the furthest, and ends the process if it cannot."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as book:
        for name in (name for name in book.namelist() if name.lower().startswith("xl/worksheets/")):
            if not any(map(_FAR_CELL.search, _blocks(book, name))):
                continue
            width = height = 0
            for cells in filter(None, map(_CELL.findall, _blocks(book, name))):
                letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
                width = max(width, reduce(lambda total, letter: 26 * total + letter % 32, letters, 0))
                height = max(height, *(int(row) for _, row in cells))
            if width * height > limits.SHEET_CELLS:
                raise UnreadableError(
                    f"a sheet reaches to row {height:,} and column {width:,}, and the limit is "
                    f"{limits.SHEET_CELLS:,} cells; is there a stray value far from the rest?"
                )


def _blocks(book: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """They overlap, so that each tag is whole in one."""
    block = b""
    with book.open(name) as file:
        while more := file.read(limits.MIB):
            yield (block := block[-200:] + more)


def _data_sheet(book: fastexcel.ExcelReader, reading: Reading) -> tuple[str, pl.Series, list[Note]]:
    """The first sheet, unless it names no field and a later one does."""
    names = book.sheet_names
    if wanted := reading.convert.sheet:
        numbered = {str(number): name for number, name in enumerate(names, 1) if wanted not in names}
        names = [numbered.get(wanted) or lines.choose("sheet", wanted, names)]
    if not names:
        raise UnreadableError("the workbook has no sheets")
    names_fields = reading.names_fields or len
    for name in names:
        rows, notes = _sheet(book, name)
        if len(names) == 1 or any(map(names_fields, rows.head(_TOP_ROWS).to_list())):
            return name, rows, notes
    return names[0], *_sheet(book, names[0])


def _sheet(book: fastexcel.ExcelReader, name: str) -> tuple[pl.Series, list[Note]]:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width or not sheet.height:
        return pl.Series(dtype=lines.LINES), []
    texts, errors = sheet.to_arrow_with_errors()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_arrow()
    text, number = (pl.concat(pl.DataFrame(table).get_columns()) for table in (texts, numbers))
    # The text of a number has only nine decimal places, so the rest come from the number itself.
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    cells = lines.as_text(number).zip_with(rounded, text.str.strip_prefix(_DAY_OF_A_TIME))

    notes = []
    if errors:
        for error in errors.errors:
            row, column = error.position
            notes.append(Note("spreadsheet error", f"column {column + 1}", row + 1))
        # The library does not say which error it was, and a blank would pass for an empty cell.
        cells = cells.scatter([e.position[1] * sheet.height + e.position[0] for e in errors.errors], "#N/A")
    margin = sheet.selected_columns[0].absolute_index
    blanks = pl.repeat("", margin * sheet.height, eager=True)
    return lines.from_stacked(pl.concat([blanks, cells.fill_null("")]), margin + sheet.width), notes
