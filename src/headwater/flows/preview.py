"""Sample rows entering and leaving each stage. Nothing is stored, and no database or file is opened."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, NamedTuple

import polars as pl

from headwater.collect.plugin import CollectError
from headwater.flows.destinations import Destination, Table
from headwater.flows.graph import Graph, Lane, Node
from headwater.flows.ontology import Ontology
from headwater.flows.passage import Passage
from headwater.flows.rows import Rows, merged
from headwater.flows.runner import prepare
from headwater.flows.sampling import Nowhere, OriginSample
from headwater.flows.stage import Stage, Surroundings
from headwater.flows.targets import Targets
from headwater.flows.work import Work
from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.store.runs import Counts
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

# It gives None for an origin that is not to be asked.
Sampler = Callable[[Graph, str, Surroundings, Event], OriginSample | None]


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


class Unfinished(Stage, frozen=True):
    """Stands in for a stage that has a mistake, so that the rest of the flow can be tried."""

    lanes: tuple[str, ...] = ()

    def lanes_out(self) -> tuple[str, ...]:
        return self.lanes

    def apply(self, rows: Rows, work: Work) -> Mapping[str, Rows]:
        work.counts.trashed += len(rows)
        return {}

    @classmethod
    def instead_of(cls, node: Node) -> Node:
        return node._replace(type="", stage=cls(node.stage.lanes_out()))


class Step(NamedTuple):
    """One batch at one stage."""

    origin: str
    entering: Rows
    # By lane. A destination's one lane has what it would write.
    leaving: Mapping[str, Rows]
    work: Work


class Trace(Passage):
    """All that becomes of each origin's sample. A stage that fails is noted, and no rows pass it."""

    def __init__(self, graph: Graph, surroundings: Surroundings, stop: Event, sampler: Sampler) -> None:
        super().__init__(graph, {}, {})
        self.samples: dict[str, OriginSample] = {}
        self.failures: dict[str, HeadwaterError] = {}
        self.steps: defaultdict[str, list[Step]] = defaultdict(list)
        self._origin = self._current = ""
        for name in graph.origins:
            with self._noting(name), graph.nodes[name].blamed():
                if sample := sampler(graph, name, surroundings, stop):
                    self.samples[name] = sample
        failures = -1
        # A failure ends a batch's passage down the other lanes too.
        while failures < len(self.failures):
            failures = len(self.failures)
            with self._noting(""):
                self._pass(surroundings)

    def counts(self, name: str) -> Counts:
        return sum((step.work.counts for step in self.steps[name]), Counts())

    def issues(self, name: str) -> list[str]:
        frames = (frame for step in self.steps[name] for frame in step.work.issues)
        kinds = (
            frame.select("issue_type", "field", "detail").unique(maintain_order=True) for frame in frames
        )
        return list(dict.fromkeys(" ".join(filter(None, row)) for own in kinds for row in own.rows()))

    def admit(self, node: Node, lane: Lane, rows: Rows, work: Work) -> Rows:
        self._current = node.name
        return rows

    def passed(self, node: Node, entering: Rows, leaving: Mapping[str, Rows], work: Work) -> None:
        if isinstance(nowhere := self.prepared.get(node.name), Nowhere):
            taken, nowhere.taken = merged(nowhere.taken or [Rows.empty()]), []
            # An ontology takes documents, which say less than the rows that they were made of.
            if nowhere.gate:
                found = entering.frame.join(
                    taken.frame, taken.own, "semi", nulls_equal=True, maintain_order="left"
                )
                taken = Rows(found, entering.types)
            leaving = {"": taken}
        self.steps[node.name].append(Step(self._origin, entering, leaving, work))

    def _pass(self, surroundings: Surroundings) -> None:
        graph = self.graph
        prepared: dict[str, Any] = {}
        for self._current, node in graph.nodes.items():
            alone = replace(graph, nodes={node.name: node._replace(inputs=())})
            prepared |= prepare(alone, surroundings, remembering=False)
            if isinstance(node.stage, Destination):
                prepared[node.name] = _nowhere(node.name, node.stage, surroundings.targets)
        self.prepared = prepared
        self.steps.clear()
        for origin in (name for name in self.samples if name not in self.failures):
            self._origin = self._current = origin
            self.arrivals = self.samples[origin].arrivals
            for rows, work in self.samples[origin].batches(graph.layout(origin)):
                self._current = origin
                self.run(origin, rows, work)

    @contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        self._current = name
        try:
            yield
        except HeadwaterError as error:
            name, nodes = self._current, self.graph.nodes
            if isinstance(error, CollectError) or (
                isinstance(error, UnreadableError) and not nodes[name].inputs
            ):
                error = HeadwaterError(f"The origin '{name}' failed: {str(error).rstrip('.')}.")
            self.failures[name] = error
            self.graph = replace(self.graph, nodes=nodes | {name: Unfinished.instead_of(nodes[name])})


def _nowhere(name: str, destination: Destination, targets: Targets) -> Nowhere:
    """Rows must fit a table or an ontology that the workspace has, as they would in a run."""
    mode = destination.manner
    if isinstance(destination, Ontology) and not destination.url:
        (target := targets.ontology(destination)).check()
        return Nowhere(mode, target.gate())
    if isinstance(destination, Table) and not destination.connection and mode in ("append", "upsert"):
        identity, table = targets.locate(name, destination)
        return Nowhere(mode, columns=targets[identity].columns(table))
    return Nowhere(mode)


def traced(
    graph: Graph,
    folder: WorkspaceFolder,
    store: Store,
    functions: Mapping[str, Any],
    stop: Event,
    sampler: Sampler = OriginSample,
) -> Trace:
    graph.permit(folder)
    with closing(Targets(folder, store, stop, None)) as targets:
        return Trace(graph, Surroundings(folder, store, targets, functions), stop, sampler)


def preview(
    graph: Graph, folder: WorkspaceFolder, store: Store, functions: Mapping[str, Any], most: int
) -> list[Sample]:
    trace = traced(graph, folder, store, functions, Event())
    for error in trace.failures.values():
        raise error
    return [_sample(trace, node, most) for node in graph.nodes.values()]


def _sample(trace: Trace, node: Node, most: int) -> Sample:
    def shown(batches: list[tuple[Step, Rows]]) -> pl.DataFrame:
        placed: list[Rows] = []
        for step, rows in [own for own in batches if len(own[1])] or batches[:1]:
            if not placed or sum(map(len, placed)) < most:
                work = Work(trace.samples[step.origin].arrivals)
                placed.append(work.need(Rows(rows.frame.head(most), rows.types), ["_file", "_line"]))
        if not placed:
            return pl.DataFrame()
        first = Rows((whole := merged(placed)).frame.head(most), whole.types)
        first = Work({}).settle_guesses(first, first.fields)
        ahead = [name for name in ("_file", "_line", "_reason") if name in first.frame]
        return first.frame[list(dict.fromkeys([*ahead, *first.fields]))]

    steps = trace.steps[node.name]
    lanes = dict.fromkeys(lane for step in steps for lane in step.leaving)
    return Sample(
        node.name,
        node.type,
        trace.counts(node.name),
        shown([(step, step.entering) for step in steps if node.inputs]),
        {lane: shown([(s, s.leaving[lane]) for s in steps if lane in s.leaving]) for lane in lanes},
        shown(
            [(s, rows.with_fields([why.alias("_reason")])) for s in steps for rows, why in s.work.rejected]
        ),
        trace.issues(node.name),
    )
