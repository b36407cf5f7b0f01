"""`keep`, `remove`, `rename` and `name`: which fields rows have, and what they are called."""

from collections.abc import Iterable, Sequence

import polars as pl

from headwater.flows.rows import Rows, field_names, is_pattern
from headwater.flows.stage import Needs, SettingError, Stage, needs_of
from headwater.flows.work import Work


def check_names(names: Sequence[str], setting: str = "fields") -> None:
    for name in (name for name, held in zip(names, field_names(names), strict=True) if name != held):
        raise SettingError(setting, f"'{name}' is given twice, or cannot name a field", "Use another name.")


class Keep(Stage, frozen=True):
    """Keeps these fields, in this order."""

    fields: tuple[str, ...]

    def reads(self) -> Iterable[str]:
        return self.fields

    def needs(self, later: Needs) -> Needs:
        return needs_of(self.fields)

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.need(rows, [name for name in self.fields if not is_pattern(name)])
        return rows.select(found for name in self.fields for found in rows.matching(name))


class Remove(Stage, frozen=True):
    """Removes these fields, where the rows have them."""

    fields: tuple[str, ...]

    def reads(self) -> Iterable[str]:
        return ()

    def apply(self, rows: Rows, work: Work) -> Rows:
        return rows.without(found for name in self.fields for found in rows.matching(name))


class Rename(Stage, frozen=True):
    """Gives fields new names, in place of any field that has one of those."""

    fields: dict[str, str]

    def check(self) -> None:
        check_names(list(self.fields.values()))

    def reads(self) -> Iterable[str]:
        return self.fields

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.need(rows, self.fields)
        taken = {name.lower() for name in self.fields.values()}
        twins = [name for name in rows.fields if name.lower() in taken and name not in self.fields]
        return rows.without(twins).rename(self.fields)


class Name(Stage, frozen=True):
    """Names the columns of a headerless file, in order. A row with more or fewer cells is rejected."""

    fields: tuple[str, ...]

    def check(self) -> None:
        check_names(self.fields)

    def apply(self, rows: Rows, work: Work) -> Rows:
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
