"""What every datatype takes and gives, and the tools for working on part of a column."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from headwater.model.dataset import Field
from headwater.model.profile import Profile

PROBLEMS = pl.Schema({"row": pl.UInt32, "issue_type": pl.String, "detail": pl.String})
TEXT = pl.col("text")


class Cells(NamedTuple):
    """The non-blank cells of one field."""

    text: pl.Series
    field: Field
    profile: Profile
    # What each cell's file says about reading it: its date order, decimal mark or CRS.
    habit: pl.Series

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame({"text": self.text, "habit": self.habit})


class Cleaned(NamedTuple):
    """A value for each cell, null where it failed, and the problems by row."""

    values: pl.Series
    problems: pl.DataFrame


def problems(issue_types: pl.Series, details: pl.Series | None = None) -> pl.DataFrame:
    """From a column that names each row's issue, and is null where there is none."""
    rows = issue_types.is_not_null().arg_true()
    detail = details.gather(rows) if details is not None else pl.repeat(None, len(rows), eager=True)
    return pl.DataFrame([rows, issue_types.gather(rows), detail], PROBLEMS, orient="col")


def failing_as(values: pl.Series, issue_type: str) -> Cleaned:
    """For a datatype with one way to fail."""
    return Cleaned(
        values, problems(pl.select(pl.when(values.is_null()).then(pl.lit(issue_type))).to_series())
    )


def judged(frame: pl.DataFrame) -> Cleaned:
    """From a frame with the columns `value`, `issue` and perhaps `detail`."""
    return Cleaned(frame["value"], problems(frame["issue"], frame.get_column("detail", default=None)))


def first_of(*cases: tuple[pl.Expr, str]) -> pl.Expr:
    """The name that goes with the first condition to hold, or null."""
    return pl.coalesce(pl.when(condition).then(pl.lit(name)) for condition, name in cases)


def where(text: pl.Series, mask: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Changes only the cells in `mask`. Unlike `when`, it spends nothing on the others."""
    rows = mask.arg_true()
    if len(rows) == len(text):
        return change(text)
    return text.clone().scatter(rows, change(text.gather(rows))) if len(rows) else text


def on_distinct(frame: pl.DataFrame, work: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """Does `work` once for each distinct row, and gives its result for every row."""
    distinct = frame.unique()
    results = work(distinct)
    joined = frame.join(
        distinct.hstack(results), on=frame.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    return joined.select(results.columns)


def once_for_each_cell(clean: Callable[[Cells], Cleaned]) -> Callable[[Cells], Cleaned]:
    """For a dear datatype: a publisher's files repeat most of their cells from one to the next."""

    def cleaning(cells: Cells) -> Cleaned:
        numbered = cells.frame().with_row_index("row")
        firsts = numbered.select("row", first=pl.col("row").first().over("text", "habit"))
        twins = firsts.with_columns(pl.col("first").rank("dense") - 1)
        rows = firsts["first"].unique().sort()
        values, found = clean(cells._replace(text=cells.text.gather(rows), habit=cells.habit.gather(rows)))
        found = twins.join(found.rename({"row": "first"}), on="first", maintain_order="right_left")
        return Cleaned(values.gather(twins["first"]), found.drop("first"))

    return cleaning


def each_distinct(text: pl.Series, change: Callable[[str], str | None]) -> pl.Series:
    """For the rare work that only Python can do."""

    def work(distinct: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({"value": [change(cell) for cell in distinct["text"]]}, {"value": pl.String})

    return on_distinct(text.to_frame("text"), work).to_series()


_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)} | {"\u2212": "-"}


def narrowed(text: pl.Series) -> pl.Series:
    """Full-width letters and digits, and the typographic minus, as their ASCII twins."""
    return where(text, not_ascii(text), lambda wide: wide.str.replace_many(_FULL_WIDTH))


def unaccented(word: str) -> str:
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))


def not_ascii(text: pl.Series) -> pl.Series:
    return text.str.len_bytes() != text.str.len_chars()
