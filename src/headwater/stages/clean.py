"""Trims the cells of many files' lines at once, blanks null words, and drops what skip.csv names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from headwater.model.rules import Skip
from headwater.stages.batch import distinct_settings
from headwater.stages.patterns import matches
from headwater.values.column import not_ascii, where

Numbers = NDArray[np.int64]

_INVISIBLE = "\x00\ufeff\u200b"


class Lines(NamedTuple):
    """A run of one file's lines, each a list of cells, and the number of the first."""

    cells: pl.Series
    first: int


@dataclass(frozen=True)
class Grid:
    """Every cell in one long column, so that the work does not grow with files and columns."""

    raw: pl.Series
    cells: pl.Series
    # For each line: where its cells start and how many there are, its scope and its number.
    start: Numbers
    width: Numbers
    scope: Numbers
    line: Numbers
    # How many cells before each position are not blank.
    filled: Numbers
    blank: NDArray[np.bool_]
    skipped: NDArray[np.bool_]

    def texts(self, row: int) -> list[str]:
        return self.cells.slice(int(self.start[row]), int(self.width[row])).to_list()


def clean(files: Sequence[Lines], skips: Sequence[tuple[Skip, ...]], null_pattern: str | None) -> Grid:
    lines = pl.concat([file.cells for file in files])
    width = lines.list.len().to_numpy().astype(np.int64)
    offsets = np.concatenate([[0], np.cumsum(width)])
    raw = lines.explode(empty_as_null=False).fill_null("").rechunk()
    cells = _cleaned(raw, null_pattern)

    filled = np.concatenate([[0], np.cumsum((cells.str.len_bytes() > 0).to_numpy())])
    blank = filled[offsets[1:]] == filled[offsets[:-1]]
    scope = np.repeat(np.arange(len(files)), [len(file.cells) for file in files])
    line = np.concatenate([np.arange(len(file.cells)) + file.first for file in files])
    skipped = _skipped(cells, offsets, scope, skips) & ~blank
    return Grid(raw, cells, offsets[:-1], width, scope, line, filled, blank, skipped)


def _cleaned(raw: pl.Series, null_pattern: str | None) -> pl.Series:
    cells = raw.str.strip_chars()
    odd = not_ascii(cells) | cells.str.contains(r"[\r\x00]")
    cells = where(cells, odd, _normalised)
    return cells.set(cells.str.contains(f"^(?:{null_pattern})$"), "") if null_pattern else cells


def _normalised(cells: pl.Series) -> pl.Series:
    """The same text has the same bytes, whichever system saved it."""
    cells = cells.str.replace_many(["\r\n", "\r", "\x00"], ["\n", "\n", ""], leftmost=True)
    return cells.str.normalize("NFC").str.strip_chars(_INVISIBLE).str.strip_chars()


def _skipped(
    cells: pl.Series, offsets: Numbers, scope: Numbers, skips: Sequence[tuple[Skip, ...]]
) -> NDArray[np.bool_]:
    skipped = np.zeros(len(scope), bool)
    if not any(skips):
        return skipped
    values = cells.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    joined = pl.Series(pa.LargeListArray.from_arrays(offsets, values)).list.join(",")
    different, positions = distinct_settings(skips)
    for position, rules in enumerate(different):
        rows = np.flatnonzero(np.array(positions)[scope] == position)
        skipped[rows] = matches(joined.gather(rows), [rule.pattern for rule in rules]).to_numpy()
    return skipped
