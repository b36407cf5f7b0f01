"""Two texts line by line, and two people's edits as one."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple


class Line(NamedTuple):
    """Of a comparison. One that is only in the old text has no new number, and a gap has neither."""

    old: int | None
    new: int | None
    text: str


def compared(old: str, new: str) -> list[Line]:
    """The lines that differ, and three on each side."""
    before, after = _lines(old), _lines(new)
    lines: list[Line] = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes():
        lines += [Line(None, None, "")] if lines else []
        for change, start, end, first, last in group:
            same = change == "equal"
            lines += [
                Line(n + 1, first + n - start + 1 if same else None, before[n]) for n in range(start, end)
            ]
            lines += [] if same else [Line(None, n + 1, after[n]) for n in range(first, last)]
    return lines


def merged(base: str, one: str, other: str) -> str | None:
    """With the changes that each made to `base`, unless two of them touch."""
    lines = _lines(base)
    changes = sorted(
        {
            (start, end, tuple(own[first:last]))
            for own in (_lines(one), _lines(other))
            for change, start, end, first, last in SequenceMatcher(None, lines, own).get_opcodes()
            if change != "equal"
        }
    )
    if any(earlier[1] >= later[0] for earlier, later in pairwise(changes)):
        return None
    for start, end, new in reversed(changes):
        lines[start:end] = new
    return "".join(f"{line}\n" for line in lines)


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
