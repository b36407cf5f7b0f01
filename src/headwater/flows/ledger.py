"""A flow's rejected rows and issues. Their tables are part of the store's format."""

from collections.abc import Collection, Sequence
from concurrent.futures import Executor

import msgspec
import polars as pl

from headwater.datasets.tables import ISSUE, stored_issues
from headwater.flows.intake import Piece
from headwater.flows.rows import Rows
from headwater.flows.seen import places_of
from headwater.flows.spool import Spool
from headwater.model.columns import ARRIVAL, LINE, RESOURCE
from headwater.publish.target import Changes
from headwater.stages.batch import quoted
from headwater.store.folder import Folder
from headwater.store.originals import Originals
from headwater.store.rows import REJECTED, RowTable, issues_of
from headwater.store.store import Store

# A rejected row also has its reason, its `row` as JSON, its `part`, and the last arrival of its `unit`.
# Its `fate` is JSON.
IDENTITY = (ARRIVAL, LINE, "item", "stage", "fate")


def rejected_table(store: Store, flow: str) -> RowTable:
    return RowTable(store, REJECTED + flow)


def resources_with_rejects(store: Store) -> set[str]:
    """Of any flow, since several may have been given the same bytes."""
    tables = (
        RowTable(store, n, p)
        for n, p in store.catalogue.publications("table").items()
        if n.startswith(REJECTED)
    )
    ids = {id_ for table in tables for id_ in table.scan().select(ARRIVAL).unique().collect().to_series()}
    return {arrival.resource for arrival in Originals(store).arrivals(ids)}


class Fate(msgspec.Struct, frozen=True):
    """Of a rejected row, at each table that its flow then had."""

    missed: frozenset[str]
    # Those that may have had it by another lane, or were not owed its unit.
    spared: frozenset[str]
    # Those that it was not bound for, but may be once the flow is mended.
    others: frozenset[str]
    # Whether it had gone down only one lane, so that no table has it.
    sole: bool

    def text(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()

    @classmethod
    def of(cls, text: str) -> "Fate":
        return msgspec.json.decode(text, type=cls)


class Entries:
    """The rejected rows and issues of some pieces. `units` has the last arrival of each one's unit."""

    def __init__(self, pieces: Sequence[Piece], units: dict[int, int], folder: Folder) -> None:
        self._rejected, self._issues = Spool(folder), Spool(folder)
        self.resources = {piece.arrival.id: piece.arrival.resource for piece in pieces}
        self._parts = {piece.arrival.id: piece.part for piece in pieces}
        self.units = units

    def extend(self, other: "Entries") -> None:
        self._rejected.extend(other._rejected)
        self._issues.extend(other._issues)

    def reject(self, stage: str, rows: Rows, reasons: pl.Series, fate: Fate) -> None:
        frame = places_of(rows).with_columns(
            stage=pl.lit(stage),
            fate=pl.lit(fate.text()),
            reason=reasons,
            row=rows.as_json(),
            part=pl.col(ARRIVAL).replace_strict(self._parts, return_dtype=pl.String),
            unit=pl.col(ARRIVAL).replace_strict(self.units, return_dtype=pl.Int64),
        )
        self._rejected.add(Rows(frame))

    def log(self, stage: str, issues: pl.DataFrame) -> None:
        resource = pl.col(ARRIVAL).replace_strict(self.resources, return_dtype=pl.String).alias(RESOURCE)
        stored = stored_issues(issues.with_columns(resource, quoted(pl.col("value")), rule=pl.lit(stage)))
        self._issues.add(Rows(stored.select(*ISSUE.names()).hstack(issues[[ARRIVAL, LINE]].get_columns())))


class Ledger(Entries):
    """Of one unit."""

    def __init__(
        self, store: Store, flow: str, pieces: Sequence[Piece], folder: Folder, executor: Executor
    ) -> None:
        ids = [piece.arrival.id for piece in pieces]
        super().__init__(pieces, dict.fromkeys(ids, max(ids, default=0)), folder)
        self._store, self._flow, self._executor = store, flow, executor

    def blank(self, pieces: Sequence[Piece]) -> Entries:
        """For a task to fill."""
        units = {piece.arrival.id: self.units.get(piece.arrival.id, 0) for piece in pieces}
        return Entries(pieces, units, self._rejected.folder)

    def changes(self, stale_rejects: pl.Expr | None, stale_issues: pl.Expr | None) -> list[Changes]:
        """The new rows, in place of the old ones that these conditions pick."""
        both = (
            self._changes(REJECTED + self._flow, self._rejected, IDENTITY, stale_rejects),
            self._changes(issues_of(self._flow), self._issues, (ARRIVAL,), stale_issues),
        )
        return list(filter(None, both))

    def stale(
        self, owed: Collection[str], cleared: Collection[str], mirrored: Collection[str], repeat: bool
    ) -> pl.Expr | None:
        """Which rejected rows this unit makes pointless, given what it does to which tables."""
        if (
            not (repeat or cleared or mirrored)
            or not (table := rejected_table(self._store, self._flow)).stored
        ):
            return None
        kinds = table.scan().select("fate").unique().collect().to_series().to_list()

        def only_for(subjects: Collection[str]) -> pl.Expr:
            fitting = [kind for kind in kinds if set() < Fate.of(kind).missed <= set(subjects)]
            return pl.col("fate").is_in(pl.Series(fitting, dtype=pl.String).implode())

        again = only_for(owed) & pl.col(ARRIVAL).is_in(list(self._parts))
        resent = (
            only_for([*cleared, *mirrored])
            & pl.col("part").is_in(list(self._parts.values()))
            & (pl.col("part") != "")
        )
        return again | resent | only_for(cleared)

    def _changes(
        self, name: str, spool: Spool, key: tuple[str, ...], stale: pl.Expr | None
    ) -> Changes | None:
        deletes = None
        if stale is not None and (table := RowTable(self._store, name)).stored:
            deletes = table.scan().filter(stale).select(key).unique().collect()
        columns = spool.settled(self._executor) if len(spool) else {}
        if deletes is None or deletes.is_empty():
            return Changes(name, columns, *spool.files, len(spool)) if len(spool) else None
        return Changes(name, columns, *spool.files, len(spool), key, deletes)
