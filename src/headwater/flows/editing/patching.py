"""Changes a YAML file's text so that it holds new values, and leaves all else as it was typed.

A library's round trip would keep the comments, but it folds and indents the whole file its own way.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from ruamel.yaml import YAML, events

from headwater.flows import library
from headwater.flows.editing import spelling
from headwater.flows.editing.spelling import Tree
from headwater.model.errors import ConfigError, UsageError
from headwater.workspace import yaml

_COLON = re.compile(r"[ \t]*:?")
_Member = tuple[str | None, Tree]


@dataclass
class _Spot:
    """Where a value is in the text."""

    start: int
    end: int
    is_alias: bool = False
    is_inline: bool = False
    entries: list["_Entry"] = field(default_factory=list)


class _Entry(NamedTuple):
    # Of its key, or of its dash.
    start: int
    key: _Spot | None
    value: _Spot


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


@lru_cache(16)
def parsed(text: str, shown: str) -> yaml.Mapping:
    """Each edit starts from the text that the last one made."""
    return yaml.parse(text, shown, library.PAGE)


def patched(text: str, shown: str, wanted: dict[str, Tree]) -> str:
    old = yaml.plain(parsed(text, shown))
    if _same(old, wanted):
        return text
    text = text.removesuffix("\n") + "\n"
    stream = YAML().parse(text)
    top = _spot(next(own for own in stream if isinstance(own, events.NodeEvent)), stream, text)
    for cautious in (False, True):
        pieces, done = [], 0
        for splice in sorted(_Patcher(text, cautious).top(top, old, wanted), key=lambda own: own[:2]):
            pieces += [text[done : splice.start], splice.text]
            done = max(done, splice.end)
        result = "".join([*pieces, text[done:]])
        try:
            if _same(yaml.plain(parsed(result, shown)), wanted):
                return result
        except ConfigError:
            continue
    raise UsageError("This change cannot be fitted into the file as it is written. Make it in the YAML.")


def _same(one: Tree, other: Tree) -> bool:
    """The order of keys counts."""
    return repr(one) == repr(other)


def _spot(event: events.Event, stream: Iterator[events.Event], text: str) -> _Spot:
    start, end = event.start_mark.index, event.end_mark.index
    if not isinstance(event, events.CollectionStartEvent):
        return _Spot(start, start + len(text[start:end].rstrip()), isinstance(event, events.AliasEvent))
    spot = _Spot(start, end, is_inline=bool(event.flow_style))
    while not isinstance(inner := next(stream), events.CollectionEndEvent):
        first = _spot(inner, stream, text)
        if isinstance(event, events.MappingStartEvent):
            value = _spot(next(stream), stream, text)
            # The parser does not say where a value is that is not there.
            if value.start == value.end and (colon := _COLON.match(text, first.end)):
                value.start = value.end = colon.end()
            spot.entries.append(_Entry(first.start, first, value))
        else:
            dash = first.start if spot.is_inline else text.rfind("-", 0, first.start)
            spot.entries.append(_Entry(dash, None, first))
    spot.end = inner.end_mark.index if spot.is_inline else spot.entries[-1].value.end
    return spot


class _Patcher:
    """A `cautious` one spells out every alias, whose anchor may have changed, and quotes long text."""

    def __init__(self, text: str, cautious: bool) -> None:
        self._text, self._cautious = text, cautious

    def top(self, spot: _Spot, old: Tree, new: Tree) -> Iterator[_Splice]:
        if spot.entries and new:
            yield from self._members(spot, old, new)
        else:
            lines = [line for key, own in new.items() for line in spelling.entry(key, own)]
            yield _Splice(spot.start, spot.end, "\n".join(lines) or "{}")

    def _value(self, holder: _Spot, entry: _Entry, old: Tree, new: Tree) -> Iterator[_Splice]:
        spot = entry.value
        if spot.entries and new and type(old) is type(new) and self._is_open(spot):
            yield from self._members(spot, old, new)
        elif _same(old, new) and not (self._cautious and (spot.is_alias or spot.entries)):
            return
        elif entry.key is None:
            yield _Splice(spot.start, spot.end, " " * (spot.start == spot.end) + spelling.one_line(new))
        elif holder.is_inline:
            yield _Splice(entry.key.end, spot.end, f": {spelling.one_line(new)}")
        else:
            first, *rest = spelling.after_colon(new, literal=not self._cautious)
            yield _Splice(entry.key.end, spot.end, f":{first}")
            # A comment at the end of the line stays on it.
            yield _Splice(end := self._line_end(spot.end), end, self._lines(rest, entry))

    def _is_open(self, spot: _Spot) -> bool:
        """Whether its entries can be changed one by one. In `- name: value`, one shares a dash's line."""
        first = spot.entries[0].start
        if spot.is_inline:
            return self._text[spot.end - 1] == "]}"[spot.entries[0].key is not None]
        return not self._text[self._line_start(first) : first].strip()

    def _members(self, spot: _Spot, old: Tree, new: Tree) -> Iterator[_Splice]:
        """An entry that takes another's place is that one renamed, and keeps its comments."""
        before, after = _members_of(old), _members_of(new)
        had, has = ([repr(own) if key is None else key for key, own in side] for side in (before, after))
        for _, start, end, first, last in SequenceMatcher(None, had, has, autojunk=False).get_opcodes():
            paired = min(end - start, last - first)
            for at, (key, value) in enumerate(after[first : first + paired], start):
                entry = spot.entries[at]
                if entry.key and key is not None and key != before[at][0]:
                    yield _Splice(entry.key.start, entry.key.end, spelling.scalar(key, inline=spot.is_inline))
                yield from self._value(spot, entry, before[at][1], value)
            if start + paired < end:
                yield self._removed(spot, start + paired, end, has_others=first + paired > 0)
            if first + paired < last:
                yield self._added(spot, end, after[first + paired : last])

    def _removed(self, spot: _Spot, start: int, end: int, *, has_others: bool) -> _Splice:
        entries = spot.entries
        if spot.is_inline and has_others and start:
            return _Splice(entries[start - 1].value.end, entries[end - 1].value.end, "")
        if spot.is_inline:
            return _Splice(entries[start].start, entries[end].start, "")
        first, last = self._heading(spot, start), self._line_end(entries[end - 1].value.end)
        if self._text.endswith("\n\n", 0, first) and self._text[last : last + 1] in ("", "\n"):
            first -= 1
        return _Splice(first, last, "")

    def _added(self, spot: _Spot, at: int, members: list[_Member]) -> _Splice:
        first = spot.entries[0]
        if spot.is_inline:
            text = ", ".join(spelling.member(*own) for own in members)
            place = spot.entries[at - 1].value.end if at else first.start
            return _Splice(place, place, f", {text}" if at else f"{text}, ")
        lines = [line for own in members for line in spelling.entry(*own, literal=not self._cautious)]
        if first.start == self._line_start(first.start) and first.key:
            lines = ["", *lines] if at else [*lines, ""]
        place = self._line_end(spot.entries[at - 1].value.end) if at else self._heading(spot, 0)
        return _Splice(place, place, self._lines(lines, first))

    def _heading(self, spot: _Spot, at: int) -> int:
        """Where the comments just above an entry start. Those that open the file are not the entry's."""
        start = self._line_start(spot.entries[at].start)
        margin = self._text[start : spot.entries[at].start]
        least = spot.entries[at - 1].value.end if at else 0 if margin else start
        while start > least and (above := self._line_start(start - 1)) >= least:
            if not self._text.startswith(f"{margin}#", above):
                break
            start = above
        return start

    def _lines(self, lines: list[str], beside: _Entry) -> str:
        margin = " " * (beside.start - self._line_start(beside.start))
        return "".join(f"{line and margin}{line}\n" for line in lines)

    def _line_start(self, place: int) -> int:
        return self._text.rfind("\n", 0, place) + 1

    def _line_end(self, place: int) -> int:
        return self._text.index("\n", place) + 1


def _members_of(value: Tree) -> list[_Member]:
    return list(value.items()) if isinstance(value, dict) else [(None, own) for own in value]
