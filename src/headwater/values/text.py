"""Text. It cannot fail, and changes only as far as the profile asks."""

import polars as pl

from headwater.values.column import PROBLEMS, Cells, Cleaned, where

_ODD_SPACE = r"[\s\x1c-\x1f]{2,}|[\s\x1c-\x1f&&[^ ]]"


def clean(cells: Cells) -> Cleaned:
    text, habits = cells.text, cells.profile.text
    if habits.single_spaces:
        text = where(text, text.str.contains(_ODD_SPACE), _single_spaced)
    if remove := list(habits.remove):
        text = where(
            text, text.str.contains_any(remove), lambda t: t.str.replace_many(remove, [""] * len(remove))
        )
    return Cleaned(text, PROBLEMS.to_frame())


def verbatim(cells: Cells) -> Cleaned:
    return Cleaned(cells.text, PROBLEMS.to_frame())


def _single_spaced(text: pl.Series) -> pl.Series:
    return text.str.replace_all(_ODD_SPACE, " ").str.strip_chars(" ")
