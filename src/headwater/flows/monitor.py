"""A run's live counts, passed to whoever watches and stored for whoever looks later."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event, RLock, Thread

import polars as pl
from msgspec.structs import replace

from headwater.flows.graph import Graph
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import HeadwaterError
from headwater.store.runs import Counts, Run, Runs, Status

Watch = Callable[[Run], None]

_TICK_SECONDS = 0.5
_RATE_TICKS = 20
_MOST_SAMPLES = 240


@dataclass
class Tally:
    """One task's counts. A thread fills the one that it is given, where a worker sends back a copy."""

    stages: dict[str, Counts] = field(default_factory=dict)
    lanes: Counter[str] = field(default_factory=Counter)
    # The number of each type, and an example.
    issues: dict[str, tuple[int, str]] = field(default_factory=dict)
    # Tells a thread that its work is no longer wanted.
    abandoned: bool = False

    def count(self, stage: str, counts: Counts, issues: Iterable[pl.DataFrame] = ()) -> None:
        self.stages[stage] = self.stages.get(stage, Counts()) + counts
        for frame in issues:
            for (kind,), own in frame.group_by("issue_type"):
                first = own.sort(ARRIVAL, LINE, maintain_order=True).row(0, named=True)
                example = " ".join(filter(None, [first["field"], first["value"], first["detail"]]))
                self._note(str(kind), own.height, example[:200])

    def add(self, other: "Tally") -> None:
        # Copies, since its thread may be counting.
        for stage, counts in other.stages.copy().items():
            self.count(stage, counts)
        self.lanes.update(dict.copy(other.lanes))
        for kind, (count, example) in other.issues.copy().items():
            self._note(kind, count, example)

    def _note(self, kind: str, count: int, example: str) -> None:
        before, example = self.issues.get(kind, (0, example))
        self.issues[kind] = before + count, example


class Monitor:
    """Counts show as soon as a batch has passed, and are taken back if its unit is not committed."""

    def __init__(self, graph: Graph, runs: Runs, watch: Watch | None) -> None:
        self._graph, self._runs, self._watch = graph, runs, watch
        self._run = Run(graph.name, datetime.now(UTC).isoformat(timespec="seconds"), graph.parameters)
        self._done = Tally(
            {name: Counts() for name in graph.nodes}, Counter(dict.fromkeys(map(str, graph.takers), 0))
        )
        self._under_way: dict[object, Tally] = {}
        self._started, self._lock = time.monotonic(), RLock()
        self._recent = deque([(0.0, self._done.stages)], _RATE_TICKS)
        self._sample_seconds = 1.0

    @contextmanager
    def running(self) -> Iterator[None]:
        ended = Event()

        def tick() -> None:
            while not ended.wait(_TICK_SECONDS):
                # A catalogue that is too busy for a report will say so to the run itself.
                try:
                    self.report()
                except HeadwaterError:
                    continue

        self.report()
        ticker = Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            ended.set()
            ticker.join()
            self.roll_back()
            self.report()

    def show(self, task: object, tally: Tally) -> None:
        with self._lock:
            self._under_way[task] = tally

    def commit(self) -> None:
        with self._lock:
            self._done, self._under_way = self._tally(), {}
            self._run.commits += 1

    def roll_back(self) -> None:
        with self._lock:
            self._under_way = {}

    def set_endless(self, endless: bool) -> None:
        self._run.endless = endless

    def set_status(self, status: Status, error: str | None = None) -> None:
        with self._lock:
            self._run.status = status
            self._run.error = self._run.error if error is None else error

    def carry_on_from(self, error: str) -> None:
        with self._lock:
            self._run.errors, self._run.error = self._run.errors + 1, error
        self.report()

    def waiting(self, why: str) -> None:
        self.set_status("waiting" if why else "running", why)

    def held_up(self, why: str) -> None:
        """As `waiting`, while it cannot be on record."""
        self.waiting(why)
        if self._watch:
            self._watch(self.snapshot())

    def report(self) -> None:
        run = self.snapshot()
        self._runs.save(run)
        self._run.id = run.id
        if self._watch:
            self._watch(run)

    def snapshot(self) -> Run:
        with self._lock:
            now, stages = time.monotonic() - self._started, (tally := self._tally()).stages
            total = sum(stages.values(), Counts())
            total.rows_in, total.rows_out = sum(stages[name].rows_in for name in self._graph.origins), 0
            then, earlier = self._recent[0]
            self._recent.append((now, stages))
            rates = {
                n: max(0, own.rows_in - earlier[n].rows_in) / (now - then or 1) for n, own in stages.items()
            }
            samples = self._run.samples
            if not samples or now - samples[-1][0] >= self._sample_seconds:
                samples.append((round(now, 1), total.rows_in))
            if len(samples) > _MOST_SAMPLES:
                samples[:], self._sample_seconds = samples[::2], 2 * self._sample_seconds
            copies = {"issues": tally.issues, "lanes": dict(tally.lanes), "samples": list(samples)}
            return replace(self._run, seconds=now, stages=stages, total=total, rates=rates, **copies)

    def _tally(self) -> Tally:
        whole = Tally()
        for tally in (self._done, *self._under_way.values()):
            whole.add(tally)
        return whole
