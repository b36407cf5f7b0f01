"""One unit's rows for one destination, and the changes that they come to."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import polars as pl

from headwater.flows.chute import PART, Chute, spelt
from headwater.flows.intake import Piece, Unit
from headwater.flows.ontology import Ontology
from headwater.flows.rows import EXACT, common_type
from headwater.flows.spool import Spool
from headwater.flows.targets import Outlet, Targets
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import HeadwaterError
from headwater.model.settings import fingerprint
from headwater.model.table import INTEGER, TEXT, Columns, ColumnType
from headwater.publish.keys import Files, without_rows
from headwater.publish.target import Changes
from headwater.store.folder import Folder
from headwater.store.rows import RowTable
from headwater.store.store import Store


def holdings_of(subject: str) -> str:
    """The table that says which parts hold each key of a mirror, since several may."""
    return f"_held.{fingerprint(subject)}"


class Delivery:
    """With `mending`, rows are only added: they were rejected once, and the rest of their unit is there."""

    def __init__(
        self, outlet: Outlet, unit: Unit, targets: Targets, folder: Folder, *, mending: bool
    ) -> None:
        self.outlet, self._unit, self._keys, self._mending = outlet, unit, targets.keys, mending
        self._settings, own = outlet.settings, not outlet.identity
        self._existing = targets.patiently(outlet.identity, lambda: outlet.target.columns(outlet.table))
        self._capacity = targets.capacity(outlet.identity, outlet.table)
        self.clear = not mending and (outlet.mode == "replace" or (outlet.mode == "mirror" and unit.whole))
        # Those that the rows must fit.
        self._columns: Columns | None = (
            None if self.clear and own and self._settings.new_columns == "add" else self._existing
        )
        self.parts = self._parts_of(unit.pieces)
        self._targets, self._executor, self._folder = targets, targets.executor, folder
        self._gate = outlet.target.gate() if isinstance(outlet.settings, Ontology) else None  # type: ignore[attr-defined]
        self._exact: frozenset[str] = frozenset()
        # Where only some lines are to be written, and the others are there to outdo them.
        self.only: pl.DataFrame | None = None
        # What all of the tasks' chutes have taken.
        self.taken = self.chute([])
        self._rows, self._deleted, self._holdings = self.taken.rows, self.taken.deleted, self.taken.holdings
        # How many rows lost to a later one with their key.
        self.outdone = 0

    @property
    def starts_afresh(self) -> bool:
        """Whether what was written to the table before is gone, or is to be written over."""
        return self._existing is None or (self.outlet.mode != "append" and self.outlet.is_beginning_again)

    def chute(self, pieces: Sequence[Piece]) -> Chute:
        own = not self.outlet.identity
        return Chute(
            Spool(self._folder, held=own, group_rows=self._settings.batch_size),
            Spool(self._folder, held=own), Spool(self._folder, traced=False), self._settings.key,
            self._columns, self._capacity, self._parts_of(pieces), self.only, self._gate, self._exact,
        )  # fmt: skip

    def approve(self, chutes: Iterable[Chute]) -> bool:
        """Whether the columns that they widened can hold floats. If not, the next chutes know better."""
        identity, table = self.outlet.identity, self.outlet.table
        widened = {column for chute in chutes for column in chute.widened}
        exact = {column for column in widened if self._targets.largest(identity, table, column) > EXACT}
        self._exact |= exact
        return not exact

    @property
    def needs_columns(self) -> bool:
        return self._columns is None and not self._rows.types()

    def settle(self, store: Store) -> tuple[Changes | None, Changes | None]:
        """The changes to the table and to its holdings. A table is not made until its columns are known."""
        types: Mapping[str, ColumnType | None] = self._rows.types()
        if not len(self._rows) and (self._columns is not None or not types or None in types.values()):
            if self._existing is None:
                return None, None
            types = self._existing
        others = {name.lower(): kind for name, kind in self._deleted.types().items()}
        columns = {
            name: common_type([kind, others.get(name.lower())]) or TEXT for name, kind in types.items()
        }
        key, order = (spelt(names, columns) for names in (self._settings.key, self._settings.order))
        for name in (
            n for n, kind in (self._columns or {}).items() if (kind, columns.get(n)) == (INTEGER, TEXT)
        ):
            raise HeadwaterError(
                f"{name} has both fractions and integers too large for a float. Convert it to a decimal."
            )
        self._rows.conform(columns, self._executor)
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
            self.outlet.table, written, *self._rows.files, len(self._rows), key, deletes, self.clear, marks,
            self._settings.batch_size, self._settings.writers,
        )  # fmt: skip
        return changes, holdings

    def _deduplicated(
        self, columns: Columns, key: tuple[str, ...], order: tuple[str, ...]
    ) -> pl.DataFrame | None:
        """Leaves one row or one deletion for each key, and returns the deletions."""
        if len(self._deleted):
            given = {name: kind or TEXT for name, kind in self._deleted.types().items()}
            self._deleted.conform(
                {name: columns.get(name, kind) for name, kind in given.items()}, self._executor
            )
        if len(self._rows) + len(self._deleted) > 1:
            files, kept = Files(self._folder, self._rows.names + self._deleted.names), len(self._rows.names)
            found = self._keys.outdone(files, key, {name: columns.get(name) == TEXT for name in order})
            drops = [(at, partial(without_rows, rows)) for at, rows in found]
            self.outdone += self._rows.change((own for own in drops if own[0] < kept), self._executor)
            later = ((at - kept, drop) for at, drop in drops if at >= kept)
            self.outdone += self._deleted.change(later, self._executor)
        if self.only is not None:
            self.outdone += sum(own.keep(self.only, self._executor) for own in (self._rows, self._deleted))
        return self._folder.scan(self._deleted.names).select(key).collect() if len(self._deleted) else None

    def _mirrored(
        self, table: RowTable, columns: Columns, key: tuple[str, ...], deletes: pl.DataFrame | None
    ) -> tuple[Changes | None, pl.DataFrame | None]:
        """A key goes when the last part that held it is sent again without it."""
        held = {name: columns[name] for name in key} | {PART: TEXT}
        self._holdings.conform(held, self._executor)
        clear = self.clear or self._existing is None
        parts = [] if self._mending else sorted(set(self.parts.values()))
        by, gone = key, deletes
        if parts:
            by, gone = (PART,), pl.DataFrame({PART: parts})
            if not clear and (names := table.files()):
                dropped = self._keys.only_in(Files(table.folder, names), key, PART, parts, self._rows.files)
                deletes = (
                    pl.concat([dropped, *([] if deletes is None else [deletes])]).unique()
                    if dropped.height
                    else deletes
                )
        if not (table.stored or len(self._holdings)):
            return None, deletes
        by = () if len(self._holdings) and not parts else by
        return Changes(table.name, held, *self._holdings.files, len(self._holdings), by, gone, clear), deletes

    def _parts_of(self, pieces: Sequence[Piece]) -> dict[int, str]:
        return dict(sorted((p.arrival.id, p.part) for p in pieces if p.part and self.outlet.mode == "mirror"))
