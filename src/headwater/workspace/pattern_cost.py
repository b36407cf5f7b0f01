"""Refuses the patterns that could take `re` for ever, since nothing in its process can interrupt it.

It bounds the number of ways in which a pattern can match one value, all of which are tried before it fails.
A choice counts only if the next character does not settle it.
"""

import re
import warnings
from collections.abc import Sequence
from re import _compiler, _parser  # type: ignore[attr-defined]
from typing import Any

from headwater.model.errors import ConfigError, Place

_LONGEST = 2000
# The length of a long value, and the most ways allowed: two repeats that overlap, and some small choices.
_LENGTH = 1000
_MOST = 32 * _LENGTH**2
_CHOOSES = re.compile(r"[*+?{|]")
_END = frozenset([""])
_FLAGS = [
    int(case | kind | re.DOTALL) for case in (re.NOFLAG, re.IGNORECASE) for kind in (re.ASCII, re.UNICODE)
]
_CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")

Items = Sequence[tuple[Any, Any]]
Letters = frozenset[str]


def check_cost(pattern: str, place: Place) -> None:
    if not _CHOOSES.search(pattern):
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            is_cheap = len(pattern) <= _LONGEST and _Cost(pattern).ways <= _MOST
    except (re.error, OverflowError):
        # The rule book says what is wrong with it.
        return
    except RecursionError:
        is_cheap = False
    if not is_cheap:
        problem = f"the pattern '{pattern[:80]}' could take very long on some values"
        remedy = "Put no repeat inside another, and write such as [^,]* in place of .* where you can."
        raise ConfigError(place, problem, remedy)


class _Cost:
    def __init__(self, pattern: str) -> None:
        items = _parser.parse(pattern)
        # One of each kind of character that a class can tell apart, and any that the pattern names.
        named = (chr(min(int(code), 0x10FFFF)) for code in re.findall(r"\d+", repr(items)))
        self._alphabet = "".join({*map(chr, range(128)), *"é٣\u2003€", *named})
        self._letters: dict[str, Letters] = {}
        self.ways = self._ways(items, _END)

    def _ways(self, items: Items, follow: Letters) -> int:
        """`follow` are the characters that may come next."""
        ways = 1
        for item in reversed(list(items)):
            ways = min(ways * self._ways_of(str(item[0]), item[1], follow), _MOST + 1)
            follow = self._first([item], follow)
        return ways

    def _ways_of(self, kind: str, value: Any, follow: Letters) -> int:
        if kind.endswith("REPEAT"):
            least, most, body = value
            own = self._first(body, _END)
            each = self._ways(body, follow | own if most > 1 else follow)
            stops = min(most - least + 1, _LENGTH) if own & (follow | _END) else 1
            return int(stops * each ** min(most, 64))
        if kind.startswith("ASSERT"):
            return self._ways(value[1], frozenset(self._alphabet))
        choices = [(self._first(part, follow), self._ways(part, follow)) for part in _parts(kind, value)]
        letters = {letter for first, _ in choices for letter in first}
        return max((sum(ways for first, ways in choices if letter in first) for letter in letters), default=1)

    def _first(self, items: Items, follow: Letters) -> Letters:
        """The characters that a match can start with."""
        for operation, value in reversed(list(items)):
            if (kind := str(operation)) in _CHARACTERS:
                follow = self._matching(operation, value)
            elif kind.endswith("REPEAT"):
                follow = self._first(value[2], follow) | (frozenset() if value[0] else follow)
            elif kind == "GROUPREF":
                follow |= frozenset(self._alphabet)
            elif parts := _parts(kind, value):
                follow = frozenset().union(*(self._first(part, follow) for part in parts))
        return follow

    def _matching(self, *item: Any) -> Letters:
        if (key := repr(item)) not in self._letters:
            # Under any flags, since tables differ in theirs and a group may set its own.
            tests = (_compiler.compile(_parser.SubPattern(_parser.State(), [item]), own) for own in _FLAGS)
            self._letters[key] = frozenset(
                letter for test in tests for letter in self._alphabet if test.match(letter)
            )
        return self._letters[key]


def _parts(kind: str, value: Any) -> Sequence[Items]:
    """The alternatives of a branch, or the one content of a group."""
    if kind == "BRANCH":
        return list(value[1])
    if kind == "GROUPREF_EXISTS":
        return [value[1], value[2] or []]
    return [value[-1]] if kind == "SUBPATTERN" else [value] if kind == "ATOMIC_GROUP" else []
