"""Rule patterns are Python's. Those that mean the same to Polars run there, on whole columns."""

import math
import re
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, cast

import polars as pl

from headwater.model import limits
from headwater.model.errors import UsageError
from headwater.values.column import not_ascii

# Look-around, back-references and flags; escapes, sets and repeats that the engines read differently.
_PYTHON_ONLY = re.compile(
    r"\(\?(?!:|i\))|\\[^dDwWsSbtnr.\\()\[\]{}*+?|^$/-]|\[[^\]]*(\[|&&|--|~~)|\[\^?\]|[*+?}]\+|\{(?!\d+(,\d*)?\})"
)

# The engines disagree on whether such characters as ² are in \w, and on the cases of the Turkish i.
_CLASSES = re.compile(r"\\[dDwWsSb]|\(\?i")
_DISPUTED = r"[^\x00-\x7f\p{L}\p{Po}\p{Pd}\p{Pi}\p{Pf}\p{Sc}]|[İı]"
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_SAFE_STEPS = 10**7


class SlowPatternError(UsageError):
    """Its arguments are the pattern and the value's length."""

    remedy = "Put no repeat inside another, and write such as [^,]* in place of .* where you can."

    @property
    def problem(self) -> str:
        pattern, length = self.args
        limit = f"the limit of {limits.PATTERN_SECONDS} s"
        return f"the pattern '{pattern[:80]}' took longer than {limit} on a value of {length:,} characters"

    def __str__(self) -> str:
        return f"T{self.problem[1:]}. {self.remedy}"


@cache
def compiled(pattern: str, ignore_case: bool) -> re.Pattern[str]:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return re.compile(pattern, re.IGNORECASE if ignore_case else re.NOFLAG)


def match(pattern: str, value: str, ignore_case: bool, *, whole: bool = False) -> re.Match[str] | None:
    """Nothing can interrupt `re`, so a value that may keep it long goes to an engine with a time limit."""
    if len(value) <= _safe_length(pattern):
        own = compiled(pattern, ignore_case)
        return own.fullmatch(value) if whole else own.match(value)
    # The engine goes by the clock, and a process that was suspended has not been slow.
    started = time.thread_time()
    while time.thread_time() - started < limits.PATTERN_SECONDS / 2:
        with suppress(TimeoutError):
            return _limited(pattern, ignore_case, whole)(value)
    raise SlowPatternError(pattern, len(value))


@cache
def _limited(pattern: str, ignore_case: bool, whole: bool) -> Callable[[str], re.Match[str] | None]:
    import regex

    # To `re`, a brace that opens no repeat is plain text.
    spelt = re.sub(r"(\\N\{|\\.)|\{(?![\d,]+\})", lambda found: found[1] or r"\{", pattern)
    own = regex.compile(spelt, regex.IGNORECASE if ignore_case else 0)
    test = own.fullmatch if whole else own.match
    return lambda value: cast(Any, test(value, concurrent=False, timeout=limits.PATTERN_SECONDS))


@cache
def _safe_length(pattern: str) -> float:
    """Each repeat may end at any character, and each choice may go either way."""
    plain = re.sub(r"\\.", "x", pattern)
    steps = _SAFE_STEPS >> (plain.count("?") + plain.count("|"))
    if _REPEATED_GROUP.search(plain) or not steps:
        return -1
    repeats = sum(map(plain.count, "*+{"))
    return float(steps ** (1 / repeats)) if repeats else math.inf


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
