"""Rule patterns are Python's. Those that mean the same to Polars run there, on whole columns."""

import re
from collections.abc import Sequence

import polars as pl

from headwater.model.patterns import matcher
from headwater.values.column import not_ascii

# Look-around, back-references and flags; escapes, sets and repeats that the engines read differently.
_PYTHON_ONLY = re.compile(
    r"\(\?(?!:|i\))|\\[^dDwWsSbtnr.\\()\[\]{}*+?|^$/-]|\[[^\]]*(\[|&&|--|~~)|\[\^?\]|[*+?}]\+|\{(?!\d+(,\d*)?\})"
)

# The engines disagree on whether such characters as ² are in \w, and on the cases of the Turkish i.
_CLASSES = re.compile(r"\\[dDwWsSb]|\(\?i")
_DISPUTED = r"[^\x00-\x7f\p{L}\p{Po}\p{Pd}\p{Pi}\p{Pf}\p{Sc}]|[İı]"


def match(pattern: str, value: str, ignore_case: bool) -> re.Match[str] | None:
    return matcher(pattern, re.IGNORECASE if ignore_case else re.NOFLAG, "match")(value)


def matches(text: pl.Series, patterns: Sequence[str], *, ignore_case: bool = False) -> pl.Series:
    """Whether any of the patterns matches at the start of each value."""
    shared = [pattern for pattern in patterns if not _PYTHON_ONLY.search(pattern)]
    wide = pl.repeat(False, len(text), eager=True)
    if ignore_case or any(map(_CLASSES.search, shared)):
        rows = not_ascii(text).arg_true()
        wide = wide.scatter(rows, text.gather(rows).str.contains(_DISPUTED)) if len(rows) else wide
    found = pl.repeat(False, len(text), eager=True)
    if shared:
        either = "|".join(f"(?:{pattern})" for pattern in shared)
        try:
            found = text.str.contains(f"{'(?i)' * ignore_case}^(?:{either})").fill_null(False) & ~wide
        except pl.exceptions.ComputeError:
            shared = []
    rest = [pattern for pattern in patterns if pattern not in shared]
    for values, tried in ((text.filter(wide), patterns), (text, rest)):
        if tried and len(values):
            distinct = values.drop_nulls().unique()
            hits = [value for value in distinct if any(match(own, value, ignore_case) for own in tried)]
            found |= text.is_in(pl.Series(hits, dtype=pl.String).implode()).fill_null(False)
    return found
