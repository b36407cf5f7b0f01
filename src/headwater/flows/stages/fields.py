"""`keep`, `remove`, `rename` and `name`: which fields rows have, and what they are called."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Literal

import msgspec
import polars as pl

from headwater.flows.rows import Rows, field_names, is_pattern
from headwater.flows.stage import Needs, SettingError, Stage, needs_of
from headwater.flows.stages.nested import pruned
from headwater.flows.work import Work
from headwater.model.table import TEXT

# For a field that no row has: add it as null, with an issue; pass over it; or reject the rows.
Missing = Literal["add", "skip", "reject"]


def check_names(names: Sequence[str], setting: str = "fields") -> None:
    for name in (name for name, held in zip(names, field_names(names), strict=True) if name != held):
        raise SettingError(setting, f"'{name}' is given twice, or cannot name a field", "Use another name.")


def compiled(pattern: str, setting: str) -> re.Pattern[str]:
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return re.compile(pattern, re.ASCII)
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        raise SettingError(setting, f"'{pattern}' is not a pattern ({error})", "Mend it.") from None


class Keep(Stage, frozen=True):
    """Keeps these fields, in this order."""

    # In the order wanted. A `*` stands for any characters.
    fields: tuple[str, ...]
    # Paths such as `user.name`. Of an object that one of them leads into, only they are kept.
    members: tuple[str, ...] = ()
    # What to put for null in text.
    fill: str | None = None
    # For a field that the rows lack: add it as null with an issue, skip it, or reject the rows.
    missing: Missing = "add"
    # For a row that has a value in a field that is not named.
    others: Literal["remove", "reject"] = "remove"

    def reads(self) -> Iterable[str]:
        return self.fields

    def needs(self, later: Needs) -> Needs:
        return needs_of(self.fields) if self.others == "remove" else None

    def apply(self, rows: Rows, work: Work) -> Rows:
        named = [name for name in self.fields if not is_pattern(name)]
        lacking = [] if self.missing == "add" else [name for name in named if not rows.find(name)]
        if lacking and self.missing == "reject":
            rows = work.reject(rows, f"There is no field {lacking[0]}.")
        rows = work.need(rows, [name for name in named if name not in lacking])
        kept = [found for name in self.fields for found in rows.matching(name)]
        for name in rows.without(kept).fields if self.others == "reject" else ():
            rows = work.reject(rows, f"The field {name} was not expected.", rows.frame[name].is_not_null())
        rows = rows.select(kept)
        if self.fill is not None:
            texts = [name for name in rows.fields if rows.type(name) in (TEXT, None)]
            rows = rows.with_fields(rows.frame[name].cast(pl.String).fill_null(self.fill) for name in texts)
        return pruned(rows, self.members, keep=True)


class Remove(Stage, frozen=True):
    """Removes these fields, and these members of objects, where the rows have them."""

    # A `*` stands for any characters.
    fields: tuple[str, ...] = ()
    # Paths into objects, such as `user.email`.
    members: tuple[str, ...] = ()

    def check(self) -> None:
        if not (self.fields or self.members):
            raise SettingError("fields", "there is nothing to remove", "Give fields, or members.")

    def reads(self) -> Iterable[str]:
        return ()

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = rows.without(found for name in self.fields for found in rows.matching(name))
        return pruned(rows, self.members, keep=False)


class Rename(Stage, frozen=True):
    """Gives fields new names."""

    # Each field, and its new name.
    fields: dict[str, str] = msgspec.field(default_factory=dict)
    # Regular expressions for whole names, each with the new name, in which \1 is the first group.
    patterns: dict[str, str] = msgspec.field(default_factory=dict)
    # For a field that the rows lack: add it as null with an issue, skip it, or reject the rows.
    missing: Missing = "add"
    # For a new name that a field already has.
    taken: Literal["replace", "skip", "reject"] = "replace"

    def check(self) -> None:
        if not (self.fields or self.patterns):
            raise SettingError("fields", "there is nothing to rename", "Give fields, or patterns.")
        check_names(list(self.fields.values()))
        for pattern, name in self.patterns.items():
            try:
                compiled(pattern, "patterns").sub(name, "")
            except (re.error, IndexError) as error:
                raise SettingError("patterns", f"'{name}' does not fit ({error})", "Mend it.") from None

    def reads(self) -> Iterable[str] | None:
        if self.patterns:
            return None
        return [*self.fields, *(self.fields.values() if self.taken != "replace" else ())]

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.need(rows, self.fields) if self.missing == "add" else rows
        names, lacking = self._names(rows)
        if lacking and self.missing == "reject":
            rows = work.reject(rows, f"There is no field {lacking[0]}.")
        held = {name.lower(): name for name in rows.fields if name not in names}
        for old, new in list(names.items()):
            if twin := held.get(new.lower()):
                if self.taken == "skip":
                    del names[old]
                    held[old.lower()] = old
                    continue
                if self.taken == "reject":
                    rows = work.reject(
                        rows, f"There is already a field {new}.", rows.frame[twin].is_not_null()
                    )
                rows = rows.without([twin])
                names.pop(twin, None)
            held[new.lower()] = old
        return rows.rename(names)

    def _names(self, rows: Rows) -> tuple[dict[str, str], list[str]]:
        """The new name of each field that has one, and what the flow names and the rows lack."""
        names = {found: new for old, new in self.fields.items() if (found := rows.find(old))}
        lacking = [old for old in self.fields if not rows.find(old)]
        for pattern, new in self.patterns.items():
            matches = list(filter(None, map(compiled(pattern, "patterns").fullmatch, rows.fields)))
            lacking += [] if matches else [pattern]
            for match in matches:
                names.setdefault(match[0], field_names([match.expand(new)])[0])
        return names, lacking


class Name(Stage, frozen=True):
    """Names the columns of a headerless file, in order. A row with more or fewer cells is rejected."""

    # One for each cell, in order.
    fields: tuple[str, ...] = ()
    # In place of `fields`: the number that names the first cell, of however many.
    number_from: int | None = None

    def check(self) -> None:
        if bool(self.fields) == (self.number_from is not None):
            raise SettingError(
                "fields", "there must be one way to name cells", "Give fields, or number-from."
            )
        check_names(self.fields)

    def apply(self, rows: Rows, work: Work) -> Rows:
        if self.number_from is not None:
            return rows.rename({cell: str(n) for n, cell in enumerate(rows.fields, self.number_from)})
        cells, count = rows.fields, len(self.fields)
        reason = f"The line has {len(cells)} cells, and {count} were expected."
        if len(cells) < count:
            work.reject(rows, reason)
            return Rows.empty().with_fields(pl.Series(name, dtype=pl.String) for name in self.fields)
        if surplus := cells[count:]:
            # Spreadsheets pad short lines with empty cells.
            filled = rows.frame[surplus].select(pl.any_horizontal(pl.all().is_not_null())).to_series()
            rows = work.reject(rows, reason, filled).select(cells[:count])
        return rows.rename(dict(zip(cells, self.fields, strict=False)))
