"""One unit, from its originals to its commit in every target."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from threading import Event
from typing import Any

import polars as pl
import pyarrow as pa

from headwater.cluster import width
from headwater.flows.chute import Chute
from headwater.flows.delivery import Delivery
from headwater.flows.feed import UnreadablePieceError
from headwater.flows.graph import Graph
from headwater.flows.haul import Haul, Hauled, Terms, carried
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.ledger import Entries, Ledger
from headwater.flows.monitor import Monitor
from headwater.flows.rows import Rows
from headwater.flows.seen import Seen
from headwater.flows.shares import shares
from headwater.flows.targets import Outlet, Targets
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL
from headwater.publish.target import Changes
from headwater.store.folder import Folder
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
    prepared: dict[str, Any]
    monitor: Monitor
    stop: Event


class Commit:
    mending = False

    def __init__(self, running: Running, intake: Intake, unit: Unit, folder: Folder) -> None:
        self.running, self.intake, self.unit, self._folder = running, intake, unit, folder
        self.graph, self._executor = running.graph, running.targets.executor
        self.deliveries = {
            name: Delivery(outlet, unit, running.targets, folder, mending=self.mending)
            for name, outlet in running.outlets.items()
            if name in unit.owed
        }
        self.arrivals = {piece.arrival.id: piece.arrival for piece in unit.pieces}
        self.ledger = Ledger(running.store, self.graph.name, unit.pieces, folder, self._executor)
        self._is_repeat = any(id_ <= int(intake.state.get(LATEST, 0)) for id_ in self.arrivals)
        prepared = {name: running.prepared[name] for name in self.graph.below[intake.origin]}
        self._seen = {name: own for name, own in prepared.items() if isinstance(own, Seen)}
        self._missed: list[tuple[pl.DataFrame, frozenset[str]]] = []
        self.terms = Terms(
            self.graph, intake.origin, intake.originals, prepared,
            {name: outlet.subject for name, outlet in running.outlets.items()},
            unit.forgiving, self._is_repeat or self.mending, bool(self._seen),
        )  # fmt: skip

    def read(self) -> list[UnreadablePieceError]:
        """Takes every row to its destination's spool. Returns the pieces that were forgiven."""
        results = self._carried()
        if unreadable := {error.piece.arrival: error for own in results for error in own.unreadable}:
            return list(unreadable.values())
        approved = [own.approve(r.chutes[name] for r in results) for name, own in self.deliveries.items()]
        if not all(approved):
            self.running.monitor.roll_back()
            return self.read()
        findings: defaultdict[int, list[Any]] = defaultdict(list)
        for result in results:
            for name, chute in result.chutes.items():
                self.deliveries[name].taken.extend(chute)
            self.ledger.extend(result.entries)
            self._missed += result.missed
            for arrival, own in result.findings.items():
                findings[arrival] += own
        for piece in (piece for piece in self.unit.pieces if piece.arrival.id in findings):
            self.graph.origins[self.intake.origin].audit(piece, findings[piece.arrival.id])
        return []

    def haul(self, pieces: Sequence[Piece], chutes: Mapping[str, Chute], entries: Entries) -> Haul:
        return Haul(self.terms, pieces, chutes, entries)

    def write(self, unreadable: Sequence[UnreadablePieceError] = ()) -> None:
        """The workspace goes last, since its commit is the one that ends the unit."""
        last = self.haul(self.unit.pieces, {n: own.taken for n, own in self.deliveries.items()}, self.ledger)
        self.running.monitor.show("last", last.hauled.tally)
        for error in unreadable:
            work, arrival = Work({}), error.piece.arrival
            work.log(
                pl.DataFrame({ARRIVAL: [arrival.id]}),
                "unreadable file",
                value=arrival.name,
                detail=error.cause,
            )
            self.ledger.resources[arrival.id] = arrival.resource
            last.passed(self.graph.nodes[self.intake.origin], Rows.empty(), {}, work)
        if any(delivery.needs_columns for delivery in self.deliveries.values()):
            last.run(self.intake.origin, Rows.empty(), Work(self.arrivals), probing=True)
        if sum(piece.size for piece in self.unit.pieces) > _LARGE_BYTES:
            # Arrow would go on holding what reading took, while DuckDB takes as much again.
            pa.default_memory_pool().release_unused()
        deliveries = list(self.deliveries.values())
        settled = in_threads(lambda delivery: delivery.settle(self.running.store), deliveries)
        by_target: defaultdict[str, list[tuple[Outlet, Changes]]] = defaultdict(list)
        for (name, delivery), (changes, _) in zip(self.deliveries.items(), settled, strict=True):
            last.hauled.tally.count(name, Counts(written=-delivery.outdone, trashed=delivery.outdone))
            if changes:
                by_target[delivery.outlet.identity].append((delivery.outlet, changes))
        for identity, own in by_target.items():
            if identity:
                self.running.targets.patiently(identity, partial(self._write_outside, identity, own, []))
        own_tables = [changes for _, changes in by_target[""]] + [held for _, held in settled if held]
        own_tables += [
            changes for seen in self._seen.values() for changes in seen.changes(self._missed, self._executor)
        ]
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
        deliveries = self.deliveries.values()
        owed = [own.outlet.subject for own in deliveries]
        refilled = self.graph.origins[self.intake.origin].backfills()
        cleared = [own.outlet.subject for own in deliveries if own.clear or (refilled and own.outlet.is_new)]
        mirrored = [own.outlet.subject for own in deliveries if own.parts]
        return self.ledger.stale(owed, cleared, mirrored, self._is_repeat)

    def stale_issues(self) -> pl.Expr | None:
        ids = list(self.ledger.resources)
        return pl.col(ARRIVAL).is_in(ids) if self._is_repeat or len(ids) > len(self.arrivals) else None

    def _carried(self) -> list[Hauled]:
        for name, seen in self._seen.items():
            below = [own for other, own in self.deliveries.items() if other in self.graph.below[name]]
            afresh = [own.outlet.subject for own in below if own.starts_afresh]
            seen.begin(self._folder, [own.outlet.subject for own in below], afresh, self.mended())
        # Which row is first must not depend on which task is quicker, and nothing may be sent twice.
        gates = [own.taken.gate for own in self.deliveries.values()]
        if alone := bool(self._seen) or any(gate and gate.send for gate in gates):
            parts: Sequence[Sequence[Piece]] = [self.unit.pieces]
        else:
            origin = self.graph.origins[self.intake.origin]
            parts = shares(
                self.unit.pieces, origin, self.intake.originals, self._folder, width(self._executor)
            )
        hauls = [
            self.haul(
                part,
                {name: own.chute(part) for name, own in self.deliveries.items()},
                self.ledger.blank(part),
            )
            for part in parts
        ]
        with ThreadPoolExecutor(1) as here:
            return carried(hauls, here if alone else self._executor, self.running.monitor, self.running.stop)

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
        for outlet in (delivery.outlet for delivery in self.deliveries.values()):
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
