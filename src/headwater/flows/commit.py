"""One unit, from its originals to its commit in every target."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import polars as pl
import pyarrow as pa

from headwater.flows.delivery import Delivery
from headwater.flows.feed import Feed, UnreadablePieceError, shares
from headwater.flows.graph import Graph, Lane, Node
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.ledger import Fate, Ledger
from headwater.flows.monitor import Monitor
from headwater.flows.passage import Passage
from headwater.flows.rows import Rows
from headwater.flows.seen import Seen, places_of
from headwater.flows.targets import Outlet, StoppedError, Targets
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL
from headwater.publish.target import Changes
from headwater.store.runs import Counts, Runs
from headwater.store.store import Store
from headwater.threads import in_threads

# In an origin's state: the last arrival that has been committed, and all those of its unit.
LATEST, LAST_UNIT = "latest", "last unit"
_LARGE_BYTES = 2**26


@dataclass(frozen=True)
class Running:
    """What a run's units share."""

    graph: Graph
    store: Store
    targets: Targets
    outlets: Mapping[str, Outlet]
    prepared: Mapping[str, Any]
    monitor: Monitor
    stop: Event


class Commit(Passage):
    mending = False

    def __init__(self, running: Running, intake: Intake, unit: Unit, folder: Path) -> None:
        self.running, self.intake, self.unit, self._folder = running, intake, unit, folder
        self._failed = Event()
        self._deliveries = {
            name: Delivery(outlet, unit, running.targets, folder, mending=self.mending)
            for name, outlet in running.outlets.items()
            if name in unit.owed
        }
        arrivals = {piece.arrival.id: piece.arrival for piece in unit.pieces}
        super().__init__(running.graph, arrivals, {**running.prepared, **self._deliveries})
        self.ledger = Ledger(running.store, running.graph.name, unit, folder)
        self._is_repeat = any(id_ <= int(intake.state.get(LATEST, 0)) for id_ in arrivals)
        below = running.graph.below[intake.origin]
        self._seen = {
            name: own for name, own in self.prepared.items() if isinstance(own, Seen) and name in below
        }
        self._missed: list[tuple[pl.DataFrame, frozenset[str]]] = []

    def read(self) -> list[UnreadablePieceError]:
        """Takes every row to its destination's spool. Returns the pieces that were forgiven."""
        for name, seen in self._seen.items():
            below = [own for other, own in self._deliveries.items() if other in self.graph.below[name]]
            afresh = [own.outlet.subject for own in below if own.starts_afresh]
            seen.begin(self._folder, [own.outlet.subject for own in below], afresh, self.mended())
        # Which row is first must not depend on which thread is quicker.
        parts = [self.unit.pieces] if self._seen else shares(self.unit.pieces)
        return [error for errors in in_threads(self._read_share, parts) for error in errors]

    def write(self, unreadable: Sequence[UnreadablePieceError] = ()) -> None:
        """The workspace goes last, since its commit is the one that ends the unit."""
        for error in unreadable:
            work, arrival = Work({}), error.piece.arrival
            work.log(
                pl.DataFrame({ARRIVAL: [arrival.id]}),
                "unreadable file",
                value=arrival.name,
                detail=error.cause,
            )
            self.ledger.resources[arrival.id] = arrival.resource
            self.passed(self.graph.nodes[self.intake.origin], Rows.empty(), {}, work)
        if any(delivery.needs_columns for delivery in self._deliveries.values()):
            self.run(self.intake.origin, Rows.empty(), Work(self.arrivals), probing=True)
        if sum(piece.size for piece in self.unit.pieces) > _LARGE_BYTES:
            # Arrow would go on holding what reading took, while DuckDB takes as much again.
            pa.default_memory_pool().release_unused()
        deliveries = list(self._deliveries.values())
        settled = in_threads(lambda delivery: delivery.settle(self.running.store), deliveries)
        by_target: defaultdict[str, list[tuple[Outlet, Changes]]] = defaultdict(list)
        for (name, delivery), (changes, _) in zip(self._deliveries.items(), settled, strict=True):
            self.running.monitor.count(name, Counts(written=-delivery.outdone, trashed=delivery.outdone))
            if changes:
                by_target[delivery.outlet.identity].append((delivery.outlet, changes))
        for identity, own in by_target.items():
            if identity:
                self.running.targets.patiently(identity, partial(self._write_outside, identity, own, []))
        own_tables = [changes for _, changes in by_target[""]] + [held for _, held in settled if held]
        own_tables += [changes for seen in self._seen.values() for changes in seen.changes(self._missed)]
        own_tables += self.ledger.changes(self.stale_rejects(), self.stale_issues())
        self.running.targets.workspace.commit(self.graph.name, own_tables, self._views(""), self._record)
        for delivery in deliveries:
            delivery.outlet.committed({**self.unit.marks, **self.unit.further_marks})
        for seen in self._seen.values():
            seen.committed()
        self.running.monitor.commit()

    def mended(self) -> pl.DataFrame | None:
        """The lines that are being replayed."""
        return None

    def stale_rejects(self) -> pl.Expr | None:
        deliveries = self._deliveries.values()
        owed = [own.outlet.subject for own in deliveries]
        refilled = self.graph.origins[self.intake.origin].backfills()
        cleared = [own.outlet.subject for own in deliveries if own.clear or (refilled and own.outlet.is_new)]
        mirrored = [own.outlet.subject for own in deliveries if own.parts]
        return self.ledger.stale(owed, cleared, mirrored, self._is_repeat)

    def stale_issues(self) -> pl.Expr | None:
        ids = list(self.ledger.resources)
        return pl.col(ARRIVAL).is_in(ids) if self._is_repeat or len(ids) > len(self.arrivals) else None

    def admit(self, node: Node, lane: Lane, rows: Rows, work: Work) -> Rows:
        if node.name in self.running.outlets and node.name not in self.unit.owed:
            return work.keep(rows, pl.repeat(False, len(rows), eager=True))
        return rows

    def rejected(self, node: Node, rows: Rows, reasons: pl.Series, sole: bool) -> int:
        below, subjects = (
            self.graph.below[node.name],
            {n: own.subject for n, own in self.running.outlets.items()},
        )
        missed = frozenset(subjects[name] for name in self.unit.owed & below)
        # Where every destination below has had this unit, the row was rejected then.
        if not missed and (self._is_repeat or self.mending):
            return 0
        others = frozenset(subjects[name] for name in self.unit.owed - below if sole)
        self.ledger.reject(
            node.name,
            rows,
            reasons,
            Fate(missed, frozenset(subjects.values()) - missed - others, others, sole),
        )
        if self._seen:
            self._missed.append((places_of(rows), missed | others))
        return len(rows)

    def passed(self, node: Node, entering: Rows, leaving: Mapping[str, Rows], work: Work) -> None:
        for issues in () if self.mending else work.issues:
            self.ledger.log(node.name, issues)
        self.running.monitor.count(node.name, work.counts, work.issues)

    def _read_share(self, pieces: Sequence[Piece]) -> list[UnreadablePieceError]:
        name = self.intake.origin
        feed = Feed(self.graph.origins[name], self.intake, self.graph.layout(name), pieces)
        try:
            for rows, work in feed.batches(forgiving=self.unit.forgiving):
                if self.running.stop.is_set():
                    raise StoppedError
                if self._failed.is_set():
                    break
                # A file with a header and no rows still says what the table's columns are.
                self.run(name, rows, work, probing=not len(rows) and bool(rows.fields))
        except BaseException:
            self._failed.set()
            raise
        return feed.unreadable

    def _write_outside(self, identity: str, own: list[tuple[Outlet, Changes]], tried: list[bool]) -> None:
        """A commit that went through just as the connection dropped shows in the marks."""
        for outlet, _ in own if tried else ():
            outlet.load()
        tried.append(True)
        if lacking := [changes for outlet, changes in own if outlet.lacks(self.unit.marks)]:
            self.running.targets[identity].commit(self.graph.name, lacking, self._views(identity))

    def _views(self, identity: str) -> dict[str, str]:
        views = self.graph.views.items()
        return {
            name: view.sql
            for name, view in views
            if self.running.targets.identity(view.connection) == identity
        }

    def _record(self) -> None:
        runs, marks = Runs(self.running.store.catalogue), {**self.unit.marks, **self.unit.further_marks}
        for outlet in (delivery.outlet for delivery in self._deliveries.values()):
            runs.mark(self.graph.name, outlet.subject, outlet.stamped(marks))
        latest = max(*self.arrivals, 0, int(self.intake.state.get(LATEST, 0)))
        is_last = latest in self.arrivals and not self.mending
        self.intake.save(
            {**self.unit.state, LATEST: str(latest)}
            | ({LAST_UNIT: " ".join(map(str, self.arrivals))} if is_last else {})
        )


def without(unit: Unit, errors: Sequence[UnreadablePieceError], intake: Intake) -> Unit:
    """The unit less what could not be read. A mirror takes a zip whole or not at all."""
    bad = {error.piece.arrival for error in errors}
    files = {arrival.file for arrival in bad}
    mirrored = any(intake.outlets[name].mode == "mirror" for name in unit.owed)
    pieces = [p for p in unit.pieces if p.arrival not in bad and not (mirrored and p.arrival.file in files)]
    slots = set(map(intake.slot, files - {piece.arrival.file for piece in pieces}))
    marks = {slot: mark for slot, mark in unit.marks.items() if slot not in slots}
    # A further mark is named after the one that it goes with.
    further = {name: mark for name, mark in unit.further_marks.items() if name.rpartition(" ")[0] in marks}
    return replace(unit, pieces=pieces, marks=marks, further_marks=further)
