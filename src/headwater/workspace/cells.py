"""Numbers and dates in a user's own tables, as a spreadsheet may have spelt them again."""

import re
from collections.abc import Collection
from datetime import date

_DIGITS = re.compile(r"(-?\d{1,18})(?:[.,]0+)?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3}){0,4}")
_ONE_OR_A_THOUSAND = re.compile(r"-?[1-9]\d{0,2}[.,]000")
_EXPONENT = re.compile(r"(\d)\.?(\d{0,17})[eE]\+?(\d\d?)")
# A year or a month alone would pass for its first day.
_NO_DAY = re.compile(r"\d{4}(\.0)?|\d{4}\W\d\d?|[^\W\d]+\W+\d+")


def whole_number(text: str) -> int | None:
    """None unless it is sure: 5.000 can be read two ways, and 4.4E+07 has lost digits."""
    if _ONE_OR_A_THOUSAND.fullmatch(text):
        return None
    if found := _DIGITS.fullmatch(text):
        return int(found[1])
    if found := _GROUPED.fullmatch(text):
        return int(text.replace(found[1], ""))
    if (found := _EXPONENT.fullmatch(text)) and len(found[2]) == int(found[3]):
        return int(found[1] + found[2])
    return None


def iso_dates(texts: Collection[str]) -> dict[str, str]:
    """For those that are sure. They are from one file, so 31/01/2024 settles 01/02/2024."""
    if not (odd := [text for text in texts if text and text[4:5] != "-" and not _NO_DAY.fullmatch(text)]):
        return {}
    import polars as pl

    from headwater.model.dataset import Field
    from headwater.model.profile import Profile
    from headwater.values import date as dates
    from headwater.values.column import Cells

    orders = dates.clues(column := pl.Series(odd)).drop_nulls().unique()
    habit = pl.Series([orders[0] if len(orders) == 1 else None] * len(odd), dtype=pl.String)
    values, _ = dates.timestamp(Cells(column, Field(""), Profile(), habit), date.max)
    return {text: iso.removesuffix("T00:00:00") for text, iso in zip(odd, values, strict=True) if iso}
