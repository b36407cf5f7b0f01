"""Runs a flow: looks at each origin when it is due, and commits what it gives."""

import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from headwater.collect.plugin import CollectError
from headwater.files import scratch_in
from headwater.flows.commit import Commit, Running, without
from headwater.flows.feed import UnreadablePieceError
from headwater.flows.graph import Graph, Node
from headwater.flows.intake import Intake, Unit
from headwater.flows.monitor import Monitor, Watch
from headwater.flows.origins.asking import PENDING
from headwater.flows.passage import BadRowError
from headwater.flows.seen import Seen
from headwater.flows.stage import SettingError, Surroundings
from headwater.flows.targets import Outlet, StoppedError, Targets
from headwater.model.errors import CatalogueError, HeadwaterError, UnreadableError, UsageError
from headwater.model.masking import masked
from headwater.model.settings import fingerprint
from headwater.store.folder import Folder
from headwater.store.runs import Run, Runs, lock_of
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

_PAUSE_SECONDS = 1


class Runner:
    def __init__(
        self,
        graph: Graph,
        folder: WorkspaceFolder,
        store: Store,
        functions: Mapping[str, Any],
        watch: Watch | None = None,
        stop: Event | None = None,
        executor: Executor | None = None,
    ) -> None:
        self._graph, self._store, self._stop = graph, store, stop or Event()
        self._monitor = Monitor(graph, Runs(store.catalogue), watch)
        self._folder, self._functions, self._executor = folder, functions, executor
        self._heard_from: set[str] = set()
        self._spools = store.folder("_spool", graph.name)

    def run(self, *, once: bool = False, again: bool = False, files: Mapping[str, Path] | None = None) -> Run:
        """`files` go to the first origin that reads a folder, in its place, and no other origin is asked."""
        names = list(self._graph.origins)
        if files:
            names = [name for name in names if self._graph.nodes[name].type in ("files", "supply")][:1]
            if not names:
                raise UsageError(f"The flow {self._graph.name} has no `files` origin to give a file to.")
        else:
            self._graph.permit(self._folder)
        intervals = {name: None if once or files else self._graph.origins[name].interval() for name in names}
        self._monitor.set_endless(endless := any(own is not None for own in intervals.values()))
        has_begun = False
        while True:
            try:
                with suppress(StoppedError), self.session(again=again) as (running, intakes):
                    intakes[names[0]].given, has_begun = files, True
                    for intake in (own for own in intakes.values() if again and own.state.get(PENDING)):
                        intake.save({PENDING: ""})
                    self._look_when_due(running, intakes, intervals)
                return self.result()
            except CatalogueError as error:
                if not (endless and has_begun):
                    raise
                # Its locks went with it, so the run starts afresh, as it would after a kill.
                self._monitor.held_up(str(error))
                again = False
            if self._stop.wait(_PAUSE_SECONDS):
                self._monitor.set_status("stopped")
                return self.result()

    def _look_when_due(
        self, running: Running, intakes: Mapping[str, Intake], intervals: dict[str, float | None]
    ) -> None:
        """An origin that is spent leaves `intervals`."""
        due = dict.fromkeys(intervals, time.monotonic())
        while due:
            name = min(due, key=due.__getitem__)
            if self._stop.wait(due[name] - time.monotonic()):
                raise StoppedError
            intakes[name].watching = (interval := intervals[name]) is not None
            try:
                self._look(running, intakes[name])
                self._heard_from.add(name)
            except (CollectError, UnreadableError) as error:
                if self._stop.is_set():
                    raise StoppedError from None
                # What is wrong from the very first, and will not pass, is a mistake in the flow.
                lasting = isinstance(error, CollectError) and not error.transient
                if interval is None or (lasting and name not in self._heard_from):
                    raise HeadwaterError(f"The origin '{name}' failed: {str(error).rstrip('.')}.") from None
                self._monitor.carry_on_from(f"{name}: {error}")
            if interval is None:
                del due[name], intervals[name]
            else:
                due[name] = max(due[name] + interval, time.monotonic())

    def result(self) -> Run:
        return self._monitor.snapshot()

    @contextmanager
    def session(self, *, again: bool = False) -> Iterator[tuple[Running, dict[str, Intake]]]:
        """Holds the flow's lock and its connections, and records how the run ends."""
        with ExitStack() as stack:
            targets = Targets(self._folder, self._store, self._stop, self._monitor.waiting, self._executor)
            self._targets = stack.enter_context(closing(targets))
            self._surroundings = Surroundings(self._folder, self._store, targets, self._functions)
            self._graph.permit(self._folder, reading=False)
            outlets, queued = self._outlets(), f"Another run of {self._graph.name} is under way."
            try:
                stack.enter_context(
                    self._store.locked(
                        lock_of(self._graph.name), partial(self._monitor.held_up, queued), self._stop
                    )
                )
            except InterruptedError:
                self._monitor.set_status("stopped", "")
                raise StoppedError from None
            self._monitor.waiting("")
            stack.enter_context(self._store.catalogue.kept_open())
            stack.enter_context(self._monitor.running())
            try:
                self._spools.clear()
                for outlet in outlets.values():
                    outlet.load(again=again)
                prepared = prepare(self._graph, self._surroundings, remembering=True)
                self._stamp(outlets, prepared)
                running = Running(
                    self._graph, self._store, self._targets, outlets, prepared, self._monitor, self._stop
                )
                yield running, {name: self._intake(name, outlets, stack) for name in self._graph.origins}
                self._monitor.set_status("done")
            except (StoppedError, KeyboardInterrupt):
                self._monitor.set_status("stopped")
                raise
            except Exception as error:
                self._monitor.set_status("failed", masked(str(error)))
                raise

    @contextmanager
    def spool(self) -> Iterator[Folder]:
        """Beside the tables, where every task can reach it, and a file moves into one without being sent."""
        folder = self._spools / os.urandom(6).hex()
        try:
            yield folder
        finally:
            folder.clear()

    def _stamp(self, outlets: Mapping[str, Outlet], prepared: Mapping[str, Any]) -> None:
        graph = self._graph
        versions = {name: node.stage.version(prepared[name]) for name, node in graph.nodes.items()}
        for name, outlet in outlets.items():
            above = [own for other, own in versions.items() if own and name in graph.below[other]]
            outlet.stamp(fingerprint(graph.fingerprint, above))

    def _outlets(self) -> dict[str, Outlet]:
        outlets: dict[str, Outlet] = {}
        for name, settings in self._graph.destinations.items():
            outlet = Outlet(self._graph.name, name, settings, self._targets, self._store)
            if twin := next(
                (
                    other
                    for other, own in outlets.items()
                    if (own.identity, own.table.lower()) == (outlet.identity, outlet.table.lower())
                ),
                None,
            ):
                with self._graph.nodes[name].blamed():
                    remedy = "Use one destination, and list both lanes in its `from`."
                    raise SettingError("table", f"'{twin}' writes to {outlet.table} too", remedy)
            outlets[name] = outlet
        return outlets

    def _intake(self, origin: str, outlets: Mapping[str, Outlet], stack: ExitStack) -> Intake:
        own = {name: outlet for name, outlet in outlets.items() if name in self._graph.below[origin]}
        return Intake(self._graph, origin, self._surroundings, own, self._stop, stack)

    def _look(self, running: Running, intake: Intake) -> None:
        for node in self._graph.nodes.values():
            if node.stage.is_stale(running.prepared[node.name]):
                running.prepared[node.name] = _prepared(node, self._surroundings)
                self._stamp(running.outlets, running.prepared)

        def look() -> None:
            home = self._store.scratch.path / "_origins"
            with scratch_in(home) as intake.scratch, self._graph.nodes[intake.origin].blamed():
                intake.originals.take_back()
                for unit in self._graph.origins[intake.origin].units(intake):
                    self._commit(running, intake, unit)

        # The origin may itself be a database.
        self._targets.patiently(f"origin {intake.origin}", look)

    def _commit(self, running: Running, intake: Intake, unit: Unit) -> None:
        """A file that fails part of the way through takes its rows with it, so the others are read again."""
        whole = unit
        failures: list[UnreadablePieceError] = []
        while True:
            with self.spool() as folder:
                commit = Commit(running, intake, unit, folder)
                try:
                    failed = commit.read()
                except UnreadablePieceError as error:
                    if not unit.forgiving:
                        self._monitor.roll_back()
                        intake.save({PENDING: ""} if PENDING in unit.state else {})
                        raise
                    failed = [error]
                except BadRowError:
                    # Or else every run would stop at it, whatever the origin said by then.
                    intake.save({PENDING: ""} if PENDING in unit.state else {})
                    raise
                if not failed:
                    commit.write(failures)
                    break
            self._monitor.roll_back()
            failures, unit = failures + failed, without(unit, failed, intake)
        # The next run tries them again, but there is no use in doing so at each look.
        for name in whole.owed:
            running.outlets[name].committed(whole.marks)


def prepare(graph: Graph, surroundings: Surroundings, *, remembering: bool) -> dict[str, Any]:
    prepared: dict[str, Any] = {}
    for name, node in graph.nodes.items():
        prepared[name] = _prepared(node, surroundings)
        if node.type == "deduplicate":
            # A table that is written afresh each time needs every key each time.
            manners = {own.manner for other, own in graph.destinations.items() if other in graph.below[name]}
            keeps = remembering and node.stage.remember and manners <= {"append", "upsert"}  # type: ignore[attr-defined]
            prepared[name] = Seen(
                surroundings.store, f"_seen.{graph.name}.{fingerprint(name, node.stage)}" if keeps else None
            )
    return prepared


def _prepared(node: Node, surroundings: Surroundings) -> Any:
    with node.blamed():
        return surroundings.targets.patiently(node.name, lambda: node.stage.prepare(surroundings))
