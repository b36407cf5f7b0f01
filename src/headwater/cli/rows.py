"""Prints rows as a table, as CSV, or as one JSON object a line."""

import sys
from collections.abc import Callable, Iterable
from itertools import count

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from headwater.api.files import as_columns
from headwater.cli.terminal import counted, harmless, say, shortened
from headwater.publish.text import as_csv, json_objects
from headwater.read.lines import as_text

TABLE_ROWS = 1000
# A column that has to be folded narrower than this cannot be read.
_NARROWEST = 12


def print_rows(frames: Iterable[pl.DataFrame], form: str) -> None:
    if form == "table":
        print_table(frames)
        return
    print_next = printer(form)
    for frame in frames:
        print_next(frame)


def printer(form: str) -> Callable[[pl.DataFrame], None]:
    """For one result in CSV or JSON, whose frames it is given in turn."""
    numbers = count()

    def print_next(frame: pl.DataFrame) -> None:
        for rows in frame.iter_slices() if frame.height else [frame]:
            if form == "csv":
                sys.stdout.write(as_csv(rows, header=not next(numbers)))
            elif rows.height:
                sys.stdout.write(json_objects(rows).str.join("\n").item() + "\n")

    return print_next


def print_lines(batches: Iterable[pl.Series]) -> None:
    width = 1
    for lines in batches:
        frame = as_columns(lines, width)
        width = frame.width
        sys.stdout.write(as_csv(frame, header=False))


def print_table(frames: Iterable[pl.DataFrame], most: int = TABLE_ROWS, *, out: bool = True) -> None:
    shown, total = [], 0
    for frame in frames:
        shown.append(frame.head(max(0, most - total)))
        total += frame.height
    rows = pl.concat(shown)
    console = Console(stderr=not out)
    # In a pipe there is no edge of the screen to fold at.
    console.width = console.width if console.is_terminal else 10_000
    cells = [[shortened(cell or "") for cell in row] for row in zip(*map(as_text, rows), strict=True)]
    widths = (min(max(map(len, column)), _NARROWEST) + 2 for column in zip(rows.columns, *cells, strict=True))
    console.print(_across(rows, cells) if sum(widths) <= console.width else _down(rows.columns, cells))
    if total > most:
        say(f"… and {counted(total - most, 'more row')}" + ". --format csv gives them all." * out)


def _across(rows: pl.DataFrame, cells: list[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in rows:
        right = column.dtype.is_numeric()
        table.add_column(Text(harmless(column.name)), justify="right" if right else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    return table


def _down(names: list[str], cells: list[list[str]]) -> Table:
    """For more columns than the screen holds: each row as a list of its filled cells."""
    table = Table(box=None, pad_edge=False, show_header=False)
    for row in cells:
        for name, cell in zip(names, row, strict=True):
            if cell:
                table.add_row(Text(harmless(name), style="bold"), Text(cell))
        table.add_row()
    return table
