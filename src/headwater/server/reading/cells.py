"""Rows as the cells of a page's table."""

from typing import NamedTuple

import polars as pl

from headwater.publish.formats import Layout
from headwater.read.lines import as_text

_LONGEST = 200


class Grid(NamedTuple):
    columns: list[str]
    # The columns of numbers.
    numeric: list[str]
    rows: list[tuple[str | None, ...]]


def grid(rows: pl.DataFrame, layout: Layout) -> Grid:
    def shown(name: str) -> pl.Series:
        text, longest = as_text(rows[name]), 40 if layout.columns[name].base == "geometry" else _LONGEST
        return (text.str.head(longest) + "…").zip_with(
            (text.str.len_chars() > longest).fill_null(False), text
        )

    numeric = [name for name in layout.columns if rows.schema[name].is_numeric()]
    return Grid(list(layout.columns), numeric, list(zip(*map(shown, layout.columns), strict=True)))
