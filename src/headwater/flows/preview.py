"""Sample rows entering and leaving each stage. Nothing is stored, and no destination is opened."""

from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import polars as pl

from headwater.collect.plugin import CollectError
from headwater.flows.feed import Feed
from headwater.flows.graph import Graph, Node
from headwater.flows.intake import Intake
from headwater.flows.passage import Passage
from headwater.flows.rows import Rows, merged
from headwater.flows.runner import prepare
from headwater.flows.seen import Seen
from headwater.flows.stage import Surroundings
from headwater.flows.targets import Targets
from headwater.flows.work import Work
from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.store.runs import Counts
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

# How much of each origin is read: enough for rare lanes to get a row.
SAMPLED_ROWS = 2000
_SAMPLED_BATCHES = 30


@dataclass
class Sample:
    """Of one stage. Each frame starts with `_file` and `_line`, and rejected rows have a `_reason`."""

    stage: str
    type: str
    counts: Counts = field(default_factory=Counts)
    entering: pl.DataFrame = field(default_factory=pl.DataFrame)
    # By lane. A destination's one lane has what it would write.
    leaving: dict[str, pl.DataFrame] = field(default_factory=dict)
    rejected: pl.DataFrame = field(default_factory=pl.DataFrame)
    issues: list[str] = field(default_factory=list)


class _Nowhere:
    """Stands in for an outlet that has had nothing, and for its delivery."""

    columns = None

    def __init__(self, mode: str) -> None:
        self.mode = mode
        self.taken: list[Rows] = []

    def take(self, rows: Rows, *, deleting: bool) -> None:
        self.taken += [rows] * (not deleting)

    def is_owed(self, marks: object) -> bool:
        return True

    def has_seen(self, slot: str) -> bool:
        return False

    def mark(self, slot: str) -> str:
        return ""


class _Sampling(Passage):
    def __init__(self, graph: Graph, prepared: Mapping[str, Any], most: int) -> None:
        super().__init__(graph, {}, prepared)
        self._most = most
        self.samples = {name: Sample(name, node.type) for name, node in graph.nodes.items()}
        self._kept: dict[tuple[str, str | None, bool], Rows] = {}

    def passed(self, node: Node, entering: Rows, leaving: Mapping[str, Rows], work: Work) -> None:
        sample = self.samples[node.name]
        sample.counts += work.counts
        if isinstance(nowhere := self.prepared.get(node.name), _Nowhere):
            leaving, nowhere.taken = {"": merged(nowhere.taken or [Rows.empty()])}, []
        if node.inputs:
            sample.entering = self._shown((node.name, None, False), entering)
        for lane, rows in leaving.items():
            sample.leaving[lane] = self._shown((node.name, lane, False), rows)
        for rows, reasons in work.rejected:
            sample.rejected = self._shown(
                (node.name, None, True), rows.with_fields([reasons.alias("_reason")])
            )
        for issues in work.issues:
            said = (
                " ".join(filter(None, row))
                for row in issues.select("issue_type", "field", "detail").unique(maintain_order=True).rows()
            )
            sample.issues = list(dict.fromkeys([*sample.issues, *said]))

    def _shown(self, key: tuple[str, str | None, bool], rows: Rows) -> pl.DataFrame:
        held = [own for own in (self._kept.get(key), rows) if own] or [rows]
        first = held[0] if len(held[0]) >= self._most else merged(held)
        self._kept[key] = first = Rows(first.frame.head(self._most), first.types)
        work = Work(self.arrivals)
        first = work.need(work.settle_guesses(first, first.fields), ["_file", "_line"])
        ahead = [name for name in ("_file", "_line", "_reason") if name in first.frame]
        return first.frame[list(dict.fromkeys([*ahead, *first.fields]))]


def preview(
    graph: Graph, folder: WorkspaceFolder, store: Store, functions: Mapping[str, Any], most: int
) -> list[Sample]:
    with ExitStack() as stack:
        stop, scratch = Event(), Path(stack.enter_context(TemporaryDirectory(prefix="headwater-")))
        targets = stack.enter_context(closing(Targets(folder, store, stop, None)))
        surroundings = Surroundings(folder, store, targets, functions)
        nowhere: dict[str, Any] = {name: _Nowhere(own.manner) for name, own in graph.destinations.items()}
        prepared = prepare(graph, surroundings, remembering=False)
        for seen in (own for own in prepared.values() if isinstance(own, Seen)):
            seen.begin(scratch, None)
        sampling = _Sampling(graph, prepared | nowhere, most)
        for name in graph.origins:
            intake = Intake(graph.name, name, surroundings, nowhere or {"": _Nowhere("append")}, stop, stack)
            intake.sampling, intake.scratch = True, scratch
            try:
                with graph.nodes[name].blamed():
                    _sample(sampling, intake)
            except (CollectError, UnreadableError) as error:
                raise HeadwaterError(f"The origin '{name}' failed: {str(error).rstrip('.')}.") from None
    return list(sampling.samples.values())


def _sample(sampling: _Sampling, intake: Intake) -> None:
    name, graph = intake.origin, sampling.graph
    if (unit := next(graph.origins[name].units(intake), None)) is None:
        return
    sampling.arrivals = {piece.arrival.id: piece.arrival for piece in unit.pieces}
    feed = Feed(graph.origins[name], intake, graph.layout(name)._replace(needs=None), unit.pieces)
    files = set()
    for number, (rows, work) in enumerate(feed.batches(forgiving=False)):
        sample = Rows(rows.frame.head(SAMPLED_ROWS), rows.types)
        work.counts.rows_in -= len(rows) - len(sample)
        sampling.run(name, sample, work)
        enough = sampling.samples[name].counts.rows_in >= SAMPLED_ROWS
        files |= set(rows.frame["@arrival"].head(1))
        if number >= _SAMPLED_BATCHES or (enough and (len(files) > 1 or rows.frame.columns[0] != "column1")):
            return
