"""One unit's rows for one destination, and the changes that they come to."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from headwater.flows.intake import Unit
from headwater.flows.rows import EXACT, Rows, common_type
from headwater.flows.spool import Spool
from headwater.flows.targets import Outlet, Targets
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import HeadwaterError
from headwater.model.settings import fingerprint
from headwater.model.table import INTEGER, TEXT, Columns, ColumnType
from headwater.publish.target import Changes
from headwater.store.rows import RowTable
from headwater.store.store import Store

_PART = "@part"


def holdings_of(subject: str) -> str:
    """The table that says which parts hold each key of a mirror, since several may."""
    return f"_held.{fingerprint(subject)}"


class Delivery:
    """With `mending`, rows are only added: they were rejected once, and the rest of their unit is there."""

    def __init__(self, outlet: Outlet, unit: Unit, targets: Targets, folder: Path, *, mending: bool) -> None:
        self.outlet, self._unit, self._keys, self._mending = outlet, unit, targets.keys, mending
        self._settings, own = outlet.settings, not outlet.identity
        self._existing = targets.patiently(outlet.identity, lambda: outlet.target.columns(outlet.table))
        self.capacity = targets.capacity(outlet.identity, outlet.table)
        self.clear = not mending and (outlet.mode == "replace" or (outlet.mode == "mirror" and unit.whole))
        # Those that the rows must fit.
        self.columns: Columns | None = (
            None if self.clear and own and self._settings.new_columns == "add" else self._existing
        )
        self.parts = dict(
            sorted((p.arrival.id, p.part) for p in unit.pieces if p.part and outlet.mode == "mirror")
        )
        self._rows = Spool(folder, held=own, group_rows=self._settings.batch_size)
        self._deleted, self._holdings = Spool(folder, held=own), Spool(folder, traced=False)
        self._targets = targets
        self._widenable: dict[str, bool] = {}
        # Where only some lines are to be written, and the others are there to outdo them.
        self.only: pl.DataFrame | None = None
        # How many rows lost to a later one with their key.
        self.outdone = 0

    @property
    def starts_afresh(self) -> bool:
        """Whether what was written to the table before is gone, or is to be written over."""
        return self._existing is None or (self.outlet.mode != "append" and self.outlet.is_beginning_again)

    def may_widen(self, column: str) -> bool:
        """Whether every integer that the column has is also a float."""
        if column not in self._widenable:
            self._widenable[column] = (
                self._targets.largest(self.outlet.identity, self.outlet.table, column) <= EXACT
            )
        return self._widenable[column]

    @property
    def needs_columns(self) -> bool:
        return self.columns is None and not self._rows.types()

    def take(self, rows: Rows, *, deleting: bool) -> None:
        (self._deleted if deleting else self._rows).add(rows)
        if self.only is not None:
            rows = Rows(rows.frame.join(self.only, on=[ARRIVAL, LINE], how="semi"), rows.types)
        if self.parts and not deleting and len(rows):
            ids, parts = pl.Series(list(self.parts)), pl.Series(_PART, list(self.parts.values()))
            part = parts.gather(ids.to_numpy().searchsorted(rows.frame[ARRIVAL].to_numpy()))
            self._holdings.add(rows.select(self._spelt(self._settings.key, rows.fields)).with_fields([part]))

    def settle(self, store: Store) -> tuple[Changes | None, Changes | None]:
        """The changes to the table and to its holdings. A table is not made until its columns are known."""
        types: Mapping[str, ColumnType | None] = self._rows.types()
        if not len(self._rows) and (self.columns is not None or not types or None in types.values()):
            if self._existing is None:
                return None, None
            types = self._existing
        others = {name.lower(): kind for name, kind in self._deleted.types().items()}
        columns = {
            name: common_type([kind, others.get(name.lower())]) or TEXT for name, kind in types.items()
        }
        key, order = (self._spelt(names, columns) for names in (self._settings.key, self._settings.order))
        for name in (
            n for n, kind in (self.columns or {}).items() if (kind, columns.get(n)) == (INTEGER, TEXT)
        ):
            raise HeadwaterError(
                f"{name} has both fractions and integers too large for a float. Convert it to a decimal."
            )
        self._rows.conform(columns)
        deletes = self._deduplicated(columns, key, order) if key else None
        holdings = None
        if self.outlet.mode == "mirror":
            holdings, deletes = self._mirrored(
                RowTable(store, holdings_of(self.outlet.subject)), columns, key, deletes
            )
        written = {
            n: kind for n, kind in columns.items() if not self.outlet.identity or n not in (ARRIVAL, LINE)
        }
        marks = self.outlet.stamped({**self._unit.marks, **self._unit.further_marks})
        changes = Changes(
            self.outlet.table, written, self._rows.paths, len(self._rows), key, deletes, self.clear, marks,
            self._settings.batch_size, self._settings.writers,
        )  # fmt: skip
        return changes, holdings

    def _deduplicated(
        self, columns: Columns, key: tuple[str, ...], order: tuple[str, ...]
    ) -> pl.DataFrame | None:
        """Leaves one row or one deletion for each key, and returns the deletions."""
        if len(self._deleted):
            given = {name: kind or TEXT for name, kind in self._deleted.types().items()}
            self._deleted.conform({name: columns.get(name, kind) for name, kind in given.items()})
        if len(self._rows) + len(self._deleted) > 1:
            kept = len(self._rows.paths)
            for number, rows in self._keys.outdone(
                self._rows.paths + self._deleted.paths, key, {n: columns.get(n) == TEXT for n in order}
            ):
                self._rows.drop(number, rows) if number < kept else self._deleted.drop(number - kept, rows)
                self.outdone += len(rows)
        if self.only is not None:
            self.outdone += self._rows.keep(self.only) + self._deleted.keep(self.only)
        return (
            pl.read_parquet(self._deleted.paths, columns=list(key), glob=False)
            if len(self._deleted)
            else None
        )

    def _mirrored(
        self, table: RowTable, columns: Columns, key: tuple[str, ...], deletes: pl.DataFrame | None
    ) -> tuple[Changes | None, pl.DataFrame | None]:
        """A key goes when the last part that held it is sent again without it."""
        held = {name: columns[name] for name in key} | {_PART: TEXT}
        self._holdings.conform(held)
        clear = self.clear or self._existing is None
        parts = [] if self._mending else sorted(set(self.parts.values()))
        by, gone = key, deletes
        if parts:
            by, gone = (_PART,), pl.DataFrame({_PART: parts})
            if not clear and (paths := table.paths()):
                dropped = self._keys.only_in(paths, key, _PART, parts, self._rows.paths)
                deletes = (
                    pl.concat([dropped, *([] if deletes is None else [deletes])]).unique()
                    if dropped.height
                    else deletes
                )
        if not (table.stored or len(self._holdings)):
            return None, deletes
        by = () if len(self._holdings) and not parts else by
        return Changes(table.name, held, self._holdings.paths, len(self._holdings), by, gone, clear), deletes

    @staticmethod
    def _spelt(names: tuple[str, ...], fields: Mapping[str, object] | list[str]) -> tuple[str, ...]:
        """In the letter case that the table has."""
        spellings = {field.lower(): field for field in fields}
        return tuple(spellings.get(name.lower(), name) for name in names)
