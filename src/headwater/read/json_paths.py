"""Finds what a path into a JSON document was meant to be, where it leads nowhere."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import msgspec

_DEPTH = 4


def meant_for_next(document: bytes, path: str) -> str | None:
    """A reply with one page may lack its `next`, so only a value at a path very like it shows a mistake."""
    wanted = path.lower().split(".")
    for found in _filled(msgspec.json.decode(document), _DEPTH):
        steps = found.lower().split(".")
        shorter, longer = sorted([steps[-1], wanted[-1]], key=len)
        if (len(steps) == len(wanted) and all(map(_are_alike, steps, wanted))) or (
            shorter.startswith("next") and (longer.startswith(shorter) or _are_alike(shorter, longer))
        ):
            return found
    return None


def _are_alike(one: str, other: str) -> bool:
    return sorted(one) == sorted(other) or SequenceMatcher(None, one, other).ratio() >= 0.85


def _filled(value: Any, depth: int) -> Iterator[str]:
    """The paths to text and to whole numbers but 0, outside any array."""
    for name, own in value.items() if isinstance(value, dict) and depth else ():
        if own and type(own) in (str, int):
            yield name
        yield from (f"{name}.{below}" for below in _filled(own, depth - 1))
