"""Previews of unsaved flows. An origin's sample is kept, so that typing does not ask it again and again."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import Any, Literal, TypeVar

import msgspec

from headwater.access.accounts import Accounts
from headwater.flows.editing.changes import Changes, Record, changes_at, file_of
from headwater.flows.editing.drawing import Draft
from headwater.flows.editing.outline import Mistake, Outline, mistake_of
from headwater.flows.editing.versions import last_saves
from headwater.flows.graph import Graph
from headwater.flows.origins.container import Container
from headwater.flows.origins.http import Http
from headwater.flows.preview import Trace, traced
from headwater.flows.sampling import OriginSample
from headwater.flows.stage import Surroundings
from headwater.model.errors import ConfigError, HeadwaterError
from headwater.model.masking import MASK, masked
from headwater.model.settings import fingerprint
from headwater.store.store import Store

T = TypeVar("T")
# Which origins may be asked: none, those that have no sample, or all.
Asking = Literal["none", "new", "all"]

_KEPT_SECONDS = 600
_MOST_KEPT = 32
_PATIENCE_SECONDS = 15
_ORIGINAL_CHARACTERS = 4000


@dataclass(frozen=True)
class Journey:
    """One record's way from its file."""

    file: str
    # As it stands there, if the file is text.
    original: str | None
    steps: list[Changes]


@dataclass(frozen=True)
class Preview:
    # The parameters that must be given first.
    wanting: list[str] = field(default_factory=list)
    # The origins that have no sample, as they were not to be asked.
    unsampled: list[str] = field(default_factory=list)
    # Those who last saved it, if it could reach more with the viewer's rights than with theirs.
    analysts: list[str] = field(default_factory=list)
    sampled_at: str | None = None
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    lanes: dict[str, int] = field(default_factory=dict)
    # Those that only showed with rows.
    mistakes: list[Mistake] = field(default_factory=list)
    changes: Changes | None = None
    journey: Journey | None = None


class Previews:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        self._kept: dict[tuple[Hashable, ...], tuple[float, Any]] = {}

    def preview(
        self,
        draft: Draft,
        viewer: str,
        *,
        host: Draft | None,
        asking: Asking,
        stage: str,
        record: Record | None,
    ) -> Preview:
        """A fragment is tried within a `host`, which is a flow that uses it."""
        flow, drafts = (host, {draft.file.name: draft.top}) if host else (draft, {})
        outline = Outline(flow.folder, flow.file.name, flow.top, flow.parameters, drafts=drafts)
        if outline.wanting:
            return Preview(outline.wanting)
        analysts = [] if flow.folder.policy.restricted else self._analysts_of(outline)
        trace = self._trace(outline.graph, flow, viewer, "none" if analysts and asking == "new" else asking)
        nodes, times = trace.graph.nodes, [own.taken_at for own in trace.samples.values()]
        lanes = dict.fromkeys((str(lane) for lane in trace.graph.takers), 0)
        for node in nodes.values():
            for lane in node.outputs:
                lanes[str(lane)] = sum(
                    len(step.leaving.get(lane.name, ())) for step in trace.steps[node.name]
                )
        return Preview(
            [],
            [name for name in trace.graph.origins if name not in trace.samples],
            analysts,
            min(times).isoformat(timespec="seconds") if times else None,
            {name: msgspec.structs.asdict(trace.counts(name)) for name in nodes},
            lanes,
            [_mistake(outline.graph, name, error) for name, error in trace.failures.items()],
            changes_at(trace, stage) if stage in nodes else None,
            _journey(trace, record) if record else None,
        )

    def _analysts_of(self, outline: Outline) -> list[str]:
        """An admin's click must not be enough to run an analyst's command, or send a secret for them."""
        if not any(isinstance(origin, Http | Container) for origin in outline.graph.origins.values()):
            return []
        flows, fragments = last_saves(self._store, "flows"), last_saves(self._store, "fragments")
        saves = [flows.get(outline.graph.name), *map(fragments.get, outline.fragments)]
        admins = {user.name for user in Accounts(self._store.catalogue).all() if user.role == "admin"}
        return sorted({save.author for save in saves if save} - admins)

    def _trace(self, graph: Graph, flow: Draft, viewer: str, asking: Asking) -> Trace:
        """Nobody is given a sample that was taken with other rights."""
        rights = (viewer, fingerprint(flow.folder.policy), graph.name)

        def sampler(graph: Graph, name: str, surroundings: Surroundings, stop: Event) -> OriginSample | None:
            def taken() -> OriginSample | HeadwaterError:
                try:
                    return OriginSample(_impatient(graph, name), name, surroundings, stop)
                except ConfigError:
                    raise
                except HeadwaterError as error:
                    return error

            key = (rights, graph.nodes[name].type, fingerprint(graph.origins[name]))
            sample = self._cached(key, None if asking == "none" else taken)
            if isinstance(sample, HeadwaterError):
                raise sample
            return sample

        def passed() -> Trace:
            return traced(graph, flow.folder, self._store, {}, Event(), sampler)

        key = (rights, graph.identity, tuple((node.name, node.on_error) for node in graph.nodes.values()))
        if asking == "all":
            self._forget(rights)
        held: Trace | None = self._cached(key, None)
        is_whole = held is not None and not held.failures and held.samples.keys() == graph.origins.keys()
        trace = self._cached(key, passed, again=not is_whole)
        assert trace
        return trace

    def _cached(
        self, key: tuple[Hashable, ...], make: Callable[[], T] | None, *, again: bool = False
    ) -> T | None:
        with self._lock:
            fresh = [(name, own) for name, own in self._kept.items() if own[0] > time.monotonic()]
            self._kept = dict(fresh[-_MOST_KEPT:])
            if key in self._kept and not again:
                self._kept[key] = own = self._kept.pop(key)
                found: T = own[1]
                return found
        made = make() if make else None
        if made is not None:
            with self._lock:
                self._kept[key] = time.monotonic() + _KEPT_SECONDS, made
        return made

    def _forget(self, rights: Hashable) -> None:
        with self._lock:
            self._kept = {key: own for key, own in self._kept.items() if key[0] != rights}


def _impatient(graph: Graph, origin: str) -> Graph:
    """Someone is waiting, who can ask again."""
    node = graph.nodes[origin]
    if not isinstance(node.stage, Http):
        return graph
    stage = msgspec.structs.replace(node.stage, retries=0, timeout=min(node.stage.timeout, _PATIENCE_SECONDS))
    return replace(graph, nodes=graph.nodes | {origin: node._replace(stage=stage)})


def _journey(trace: Trace, record: Record) -> Journey | None:
    sample = trace.samples.get(record.origin)
    if sample is None or record.arrival not in sample.arrivals:
        return None
    steps = [own for name in trace.graph.nodes if (own := changes_at(trace, name, record)).rows]
    if not steps:
        return None
    original = sample.original(record.arrival, record.line)
    return Journey(file_of(trace, record), original and original[:_ORIGINAL_CHARACTERS], steps)


def _mistake(graph: Graph, stage: str, error: HeadwaterError) -> Mistake:
    source = graph.nodes[stage].source
    found = (
        mistake_of(stage, error, source)
        if isinstance(error, ConfigError)
        else Mistake(stage, "", str(error), *source.where)
    )
    message = masked(found.message)
    for secret in graph.secrets:
        message = message.replace(secret, MASK)
    return replace(found, message=message)
