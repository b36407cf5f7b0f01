"""A manifest to fill in, made for one provider."""

import io
from collections.abc import Sequence

from headwater.providers.formats import FORMATS
from headwater.providers.manifest import COLUMNS
from headwater.providers.naming import convention_of
from headwater.providers.records import Provider, Series

_ROWS_WITH_LISTS = 5000


def as_csv(provider: Provider) -> bytes:
    return f"{','.join(COLUMNS)}\r\n{provider.id}{',' * (len(COLUMNS) - 1)}\r\n".encode()


def as_workbook(provider: Provider, series: Sequence[Series]) -> bytes:
    """With lists to choose from, and sheets that explain the keys and the columns."""
    from xlsxwriter import Workbook

    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    tables: dict[str, list[Sequence[str]]] = {
        "Manifest": [list(COLUMNS), [provider.id]],
        "Series": [
            ("Key", "Series", "Format", "File name"),
            *((one.key, one.name, one.format, convention_of(one)) for one in series),
        ],
        "Columns": [("Column", "Meaning"), *((name, meaning) for name, (meaning, _) in COLUMNS.items())],
        "Formats": [
            ("MIME type", "Format"),
            *((mime_type, known.label) for mime_type, known in FORMATS.items()),
        ],
    }
    with Workbook(output := io.BytesIO(), options) as book:
        # As text, or the spreadsheet would rewrite dates in its own country's order.
        text, bold = book.add_format({"num_format": "@"}), book.add_format({"bold": True, "bottom": 1})
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            sheet.freeze_panes(1, 0)
            for at in range(len(rows[0])):
                sheet.set_column(at, at, max(16, *(len(row[at]) + 2 for row in rows if at < len(row))), text)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, text if number else bold)
        for column, name in (("series", "Series"), ("format", "Formats")):
            at, source = list(COLUMNS).index(column), f"={name}!$A$2:$A${max(2, len(tables[name]))}"
            choices = {"validate": "list", "source": source, "error_type": "warning"}
            book.get_worksheet_by_name("Manifest").data_validation(1, at, _ROWS_WITH_LISTS, at, choices)
    return output.getvalue()
