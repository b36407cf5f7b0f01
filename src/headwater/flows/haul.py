"""The task that takes a share of a unit through the flow, to its destinations' spools."""

from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from threading import Event
from typing import Any, NamedTuple

import polars as pl

from headwater.cluster import width
from headwater.flows.chute import Chute
from headwater.flows.feed import Feed, UnreadablePieceError
from headwater.flows.graph import Graph, Lane, Node
from headwater.flows.intake import Piece
from headwater.flows.ledger import Entries, Fate
from headwater.flows.monitor import Monitor, Tally
from headwater.flows.passage import Passage
from headwater.flows.rows import Rows
from headwater.flows.seen import places_of
from headwater.flows.targets import StoppedError
from headwater.flows.work import Work
from headwater.store.originals import Resources

_LOOK_SECONDS = 0.1


class Terms(NamedTuple):
    """What a unit's tasks have in common."""

    graph: Graph
    origin: str
    resources: Resources
    prepared: Mapping[str, Any]
    # Each destination's name in the catalogue.
    subjects: Mapping[str, str]
    forgiving: bool
    # Whether some destination may have had these rows before.
    is_repeat: bool
    # Whether a `deduplicate` stage must hear of rejected rows.
    remembers: bool


class Hauled(NamedTuple):
    # Of the destinations that are owed the unit.
    chutes: Mapping[str, Chute]
    entries: Entries
    tally: Tally
    # The places of rejected rows, with the tables that missed them.
    missed: list[tuple[pl.DataFrame, frozenset[str]]]
    unreadable: list[UnreadablePieceError]
    findings: dict[int, list[Any]]


class Haul(Passage):
    """It writes only new files, which count for nothing until its result has been taken."""

    def __init__(
        self, terms: Terms, pieces: Sequence[Piece], chutes: Mapping[str, Chute], entries: Entries
    ) -> None:
        arrivals = {piece.arrival.id: piece.arrival for piece in pieces}
        super().__init__(terms.graph, arrivals, {**terms.prepared, **chutes})
        self.terms, self._pieces, self.owed = terms, pieces, frozenset(chutes)
        self.hauled = Hauled(chutes, entries, Tally(), [], [], {})

    def carry(self) -> Hauled:
        name = self.terms.origin
        feed = Feed(self.graph.origins[name], self.terms.resources, self.graph.layout(name), self._pieces)
        for rows, work in feed.batches(forgiving=self.terms.forgiving):
            if self.hauled.tally.abandoned:
                break
            # A file with a header and no rows still says what the table's columns are.
            self.run(name, rows, work, probing=not len(rows) and bool(rows.fields))
        return self.hauled._replace(unreadable=feed.unreadable, findings=feed.findings)

    def admit(self, node: Node, lane: Lane, rows: Rows, work: Work) -> Rows:
        if node.name in self.terms.subjects and node.name not in self.owed:
            return work.keep(rows, pl.repeat(False, len(rows), eager=True))
        return rows

    def rejected(self, node: Node, rows: Rows, reasons: pl.Series, sole: bool) -> int:
        below, subjects = self.graph.below[node.name], self.terms.subjects
        missed = frozenset(subjects[name] for name in self.owed & below)
        # Where every destination below has had this unit, the row was rejected then.
        if not missed and self.terms.is_repeat:
            return 0
        others = frozenset(subjects[name] for name in self.owed - below if sole)
        fate = Fate(missed, frozenset(subjects.values()) - missed - others, others, sole)
        self.hauled.entries.reject(node.name, rows, reasons, fate)
        if self.terms.remembers:
            self.hauled.missed.append((places_of(rows), missed | others))
        return len(rows)

    def passed(self, node: Node, entering: Rows, leaving: Mapping[str, Rows], work: Work) -> None:
        self.log(node, work)
        self.hauled.tally.count(node.name, work.counts, work.issues)
        self.hauled.tally.lanes.update(
            {str(Lane(node.name, name)): len(own) for name, own in leaving.items()}
        )

    def log(self, node: Node, work: Work) -> None:
        for issues in work.issues:
            self.hauled.entries.log(node.name, issues)


def carried(hauls: Sequence[Haul], executor: Executor, monitor: Monitor, stop: Event) -> list[Hauled]:
    """Their results, in order. The first failure ends them all."""
    waiting, most = enumerate(hauls), 2 * width(executor)
    results: dict[int, Hauled] = {}
    running: dict[Future[Hauled], int] = {}
    try:
        while len(results) < len(hauls):
            # Each takes a copy of any lookup's table with it, so they are not all sent at once.
            for number, haul in islice(waiting, most - len(running)):
                monitor.show(number, haul.hauled.tally)
                running[executor.submit(haul.carry)] = number
            ended = wait(running, _LOOK_SECONDS, FIRST_COMPLETED).done
            if stop.is_set():
                raise StoppedError
            for task in sorted(ended, key=running.__getitem__):
                results[number := running.pop(task)] = task.result()
                monitor.show(number, results[number].tally)
    finally:
        for number in running.values():
            hauls[number].hauled.tally.abandoned = True
        wait([task for task in running if not task.cancel()])
    return [results[number] for number in sorted(results)]
