"""Finds each file's header, and the field that each of its columns maps to (column.csv)."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from headwater.model.dataset import Dataset
from headwater.model.rules import IGNORE, Rules

# How far down a header may be, and how many fields make the first line the header without a look.
SEARCHED_LINES = 30
_CONVINCING = 3
_LONGEST_NAME = 500
_FOOTER = re.compile(r"((grand |sub)?totals?:?(\t[^a-z\t]+)+|`{3,})", re.IGNORECASE)


class Header(NamedTuple):
    line: int
    names: list[str]


class Mapped(NamedTuple):
    column: str
    field: str
    # The id of the column.csv rule, if one was needed.
    rule: str | None = None


class Mapper:
    def __init__(self, dataset: Dataset, rules: Rules) -> None:
        self._dataset, self._rules = dataset, rules
        self._folded: dict[str, str] = {}

    def fold(self, name: str) -> str:
        if (folded := self._folded.get(name)) is None:
            folded = self._folded[name] = self._dataset.profile.fold(unicodedata.normalize("NFKC", name))
        return folded

    @cached_property
    def _ruled(self) -> dict[str, Mapped]:
        return {self.fold(r.column) or r.column: Mapped(r.column, r.field, r.id) for r in self._rules.column}

    @cached_property
    def _named(self) -> dict[str, str]:
        replaced = {rule.replacement_field for rule in self._rules.transform}
        fields = sorted(f.name for f in self._dataset.fields.values() if f.matched and f.name not in replaced)
        return {self.fold(field) or field: field for field in fields}

    @cached_property
    def _aliased(self) -> dict[str, str]:
        fields = self._dataset.fields.values()
        return {self.fold(alias) or alias: field.name for field in fields for alias in field.aliases}

    def names_fields(self, cells: Sequence[str | None]) -> int:
        names = [cell for cell in cells if cell and len(cell) < _LONGEST_NAME]
        parts = {self.fold(part) for rule in self._rules.concat for part in rule.fields}
        fields = {mapped.field for mapped in self.map(names)}
        return len(fields) + len(parts.intersection(map(self.fold, names)))

    def choose(self, lines: Iterable[Header]) -> Header | None:
        """The first line, unless it names no field, or next to none, and a later line does."""
        lines = iter(lines)
        if (first := next(lines, None)) is None or (named := self.names_fields(first.names)) >= _CONVINCING:
            return first
        # Export details above a table may name a field by chance, but are narrower than its header.
        wider = (line for line in lines if not named or _width(line) > _width(first))
        best = max(wider, key=lambda line: self.names_fields(line.names), default=first)
        return best if self.names_fields(best.names) > named else first

    def map(self, names: Iterable[str]) -> list[Mapped]:
        """In rising order of precedence: of several columns for one field, the last wins."""
        keys = {name: self.fold(name) or name for name in sorted(set(names)) if name}
        ruled = [self._ruled[key]._replace(column=name) for name, key in keys.items() if key in self._ruled]
        # digital-land compares a rule's field unfolded, and real configurations rely on that.
        exact = self._dataset.profile.folding == "ascii"
        blocked = {mapped.field if exact else self.fold(mapped.field) for mapped in ruled}
        left = {name: key for name, key in keys.items() if key not in self._ruled and key not in blocked}
        named = [Mapped(name, self._named[key]) for name, key in left.items() if key in self._named]

        taken = {mapped.field for mapped in ruled + named}
        loose = (self._loosely(name, key) for name, key in left.items() if key not in self._named)
        found = [mapped for mapped in loose if mapped and mapped.field not in taken] + ruled + named
        preferred = set(map(self.fold, self._dataset.profile.preferred_columns))
        return sorted(found, key=lambda mapped: keys[mapped.column] in preferred)

    def _loosely(self, name: str, key: str) -> Mapped | None:
        """By an alias, or as `Start Date` for `start_date`: only for a field with no other column."""
        if key in self._aliased:
            return Mapped(name, self._aliased[key])
        hyphened = self.fold("-".join(name.split()))
        if hyphened in self._ruled:
            return self._ruled[hyphened]._replace(column=name)
        return Mapped(name, self._named[hyphened]) if hyphened in self._named else None

    def position(self, name: str, names: Sequence[str]) -> int | None:
        """Where a column that a rule names is: the last of that name, else the last like it."""
        for same in (name.__eq__, lambda other: self.fold(other) == self.fold(name) != ""):
            if found := [index for index, other in enumerate(names) if same(other)]:
                return found[-1]
        return None


def _width(line: Header) -> int:
    return sum(map(bool, line.names))


def winners(mapping: Sequence[Mapped]) -> dict[str, Mapped]:
    return {mapped.field: mapped for mapped in mapping if mapped.field != IGNORE}


def is_footer(cells: Sequence[str]) -> bool:
    """A row of totals, or the fence that closes a table pasted from a chat."""
    return bool(_FOOTER.fullmatch("\t".join(cell[:_LONGEST_NAME] for cell in cells if cell)))
