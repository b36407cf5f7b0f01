"""xls, xlsx, xlsm and ods."""

from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from headwater.model.errors import UnreadableError
from headwater.read import lines
from headwater.read.lines import Note, Reading

_TOP_ROWS = 30
# A cell that holds only a time of day arrives on this day.
_DAY_OF_A_TIME = "1899-12-31 "


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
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
