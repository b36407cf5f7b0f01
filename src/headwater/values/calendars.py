"""Dates that put the year first without showing it in four digits and a hyphen, respelt so that they do."""

import re

import polars as pl

from headwater.values.column import each_distinct, not_ascii, where

# The year before each Japanese era's first.
_ERAS = {"明治": 1867, "大正": 1911, "昭和": 1925, "平成": 1988, "令和": 2018}
_ERAS |= dict(zip("mtshr", _ERAS.values(), strict=True))
_ERA = rf"^({'|'.join(_ERAS)}) ?([0-9]{{1,2}}|元)(年|[./-][0-9]{{1,2}}[./-])"
_UNITS = r"^([0-9]{4})[年년] ?([0-9]{1,2})[月월] ?([0-9]{1,2})[日일] ?"
_MONTH_UNITS = r"^([0-9]{4})[年년](?: ?([0-9]{1,2})[月월])?$"
_SHORT_YEAR = r"^[0-9]{2}[./-][0-9]{1,2}[./-][0-9]{1,2}(?:[^0-9]|$)"


def respelt(text: pl.Series, year_first: bool) -> pl.Series:
    """From lower case: `2020年4月1日`, `令和2年4月1日`, `r2.4.1`, and where years come first, `20/04/01`."""
    text = where(text, text.str.contains(_ERA), lambda cells: each_distinct(cells, _without_era))
    text = where(text, not_ascii(text), _without_units)
    return where(text, text.str.contains(_SHORT_YEAR), _with_century) if year_first else text


def _without_era(cell: str) -> str:
    return re.sub(_ERA, lambda era: f"{_ERAS[era[1]] + int(era[2].replace('元', '1'))}{era[3]}", cell)


def _without_units(text: pl.Series) -> pl.Series:
    return text.str.replace(_UNITS, "$1-$2-$3 ").str.replace(_MONTH_UNITS, "$1 $2").str.strip_chars_end()


def _with_century(text: pl.Series) -> pl.Series:
    return (text.str.slice(0, 2) >= "69").replace_strict({True: "19", False: "20"}) + text
