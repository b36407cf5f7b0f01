"""Users' patterns, with a limit on the time that one may take over a value."""

import math
import re
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Literal

from headwater.model import limits
from headwater.model.errors import UsageError

_REPEATED_GROUP = re.compile(r"\)[*+{]")
_SAFE_STEPS = 10**7

Manner = Literal["match", "fullmatch", "search"]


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
def matcher(pattern: str, flags: int, manner: Manner) -> Callable[[str], re.Match[str] | None]:
    """Nothing can interrupt `re`, so a value that may keep it long goes to an engine with a time limit."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        usual = getattr(re.compile(pattern, flags), manner)
    # A search may start at any character.
    safe = _safe_length(".*" * (manner == "search") + pattern)

    def match(value: str) -> Any:
        if len(value) <= safe:
            return usual(value)
        # The engine goes by the clock, and a process that was suspended has not been slow.
        started = time.thread_time()
        while time.thread_time() - started < limits.PATTERN_SECONDS / 2:
            with suppress(TimeoutError):
                test = getattr(_limited(pattern, flags), manner)
                return test(value, concurrent=False, timeout=limits.PATTERN_SECONDS)
        raise SlowPatternError(pattern, len(value))

    return match


@cache
def _limited(pattern: str, flags: int) -> Any:
    import regex

    # To `re`, a brace that opens no repeat is plain text.
    spelt = re.sub(r"(\\N\{|\\.)|\{(?![\d,]+\})", lambda found: found[1] or r"\{", pattern)
    return regex.compile(spelt, sum(getattr(regex, flag.name or "") for flag in re.RegexFlag(flags)))


def _safe_length(pattern: str) -> float:
    """Each repeat may end at any character, and each choice may go either way."""
    plain = re.sub(r"\\.", "x", pattern)
    steps = _SAFE_STEPS >> (plain.count("?") + plain.count("|"))
    if _REPEATED_GROUP.search(plain) or not steps:
        return -1
    repeats = sum(map(plain.count, "*+{"))
    return float(steps ** (1 / repeats)) if repeats else math.inf
