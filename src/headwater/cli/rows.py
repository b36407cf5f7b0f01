"""Prints rows as a table, as CSV, or as one JSON object a line."""

import sys
from collections.abc import Iterable

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from headwater.api.files import as_columns
from headwater.cli.terminal import counted, harmless, say, shortened
from headwater.publish.text import as_csv, json_objects
from headwater.read.lines import as_text

TABLE_ROWS = 1000


def print_rows(frames: Iterable[pl.DataFrame], form: str) -> None:
    if form == "table":
        print_table(frames)
        return
    for number, frame in enumerate(frames):
        if form == "csv":
            sys.stdout.write(as_csv(frame, header=not number))
        elif frame.height:
            sys.stdout.write(json_objects(frame).str.join("\n").item() + "\n")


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
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in rows:
        table.add_column(
            Text(harmless(column.name)),
            justify="right" if column.dtype.is_numeric() else "left",
            overflow="fold",
        )
    for row in zip(*map(as_text, rows), strict=True):
        table.add_row(*(Text(shortened(cell or "")) for cell in row))
    console = Console(stderr=not out)
    # In a pipe there is no edge of the screen to fold at.
    console.width = console.width if console.is_terminal else 10_000
    console.print(table)
    if total > most:
        say(f"… and {counted(total - most, 'more row')}" + ". --format csv gives them all." * out)
