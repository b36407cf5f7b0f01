"""A run's live counts, passed to whoever watches and stored for whoever looks later."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event, RLock, Thread

import polars as pl
from msgspec.structs import replace

from headwater.flows.graph import Graph
from headwater.model.errors import HeadwaterError
from headwater.store.runs import Counts, Run, Runs, Status

Watch = Callable[[Run], None]

_TICK_SECONDS = 0.5
_RATE_TICKS = 20
_MOST_SAMPLES = 240


class Monitor:
    """Counts show as soon as a batch has passed, and are taken back if its unit is not committed."""

    def __init__(self, graph: Graph, runs: Runs, watch: Watch | None) -> None:
        self._graph, self._runs, self._watch = graph, runs, watch
        self._run = Run(graph.name, datetime.now(UTC).isoformat(timespec="seconds"), graph.parameters)
        self._run.stages = {name: Counts() for name in graph.nodes}
        self._under_way: dict[str, Counts] = {}
        self._started, self._lock = time.monotonic(), RLock()
        self._recent = deque([(0.0, self._run.stages)], _RATE_TICKS)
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

    def count(self, stage: str, counts: Counts, issues: list[pl.DataFrame] | None = None) -> None:
        with self._lock:
            self._under_way[stage] = self._under_way.get(stage, Counts()) + counts
            for frame in issues or ():
                for (kind,), own in frame.group_by("issue_type"):
                    first = own.row(0, named=True)
                    example = " ".join(filter(None, [first["field"], first["value"], first["detail"]]))
                    count, example = self._run.issues.get(str(kind), (0, example[:200]))
                    self._run.issues[str(kind)] = count + own.height, example

    def commit(self) -> None:
        with self._lock:
            self._run.stages, self._under_way = self._stages(), {}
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

    def queued(self) -> None:
        """It is not on record until its turn has come."""
        self.waiting(f"Another run of {self._graph.name} is under way.")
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
            now, stages = time.monotonic() - self._started, self._stages()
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
            copies = {"issues": dict(self._run.issues), "samples": list(samples)}
            return replace(self._run, seconds=now, stages=stages, total=total, rates=rates, **copies)

    def _stages(self) -> dict[str, Counts]:
        return {name: own + self._under_way.get(name, Counts()) for name, own in self._run.stages.items()}
