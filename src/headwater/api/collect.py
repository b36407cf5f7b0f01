"""Collecting: every current endpoint is visited, and each collection's log is then written once."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from headwater.access.policy import policy_for
from headwater.api.context import Context
from headwater.collect.hosts import Hosts
from headwater.collect.lanes import across_hosts
from headwater.collect.memory import Memo, recall, remember
from headwater.collect.plugin import CollectError
from headwater.collect.session import StatusError
from headwater.collect.visit import Job, visit
from headwater.files import scratch_in
from headwater.model.errors import UsageError, suggest
from headwater.model.masking import masked
from headwater.model.resource import Endpoint, Visit
from headwater.store.collected import send_resources
from headwater.store.store import EDITS
from headwater.workspace.collection import Collection, log_time

_HOST = re.compile(r"(?:\w+://(?:[^/?#]*@)?(\[[^]]*\]|[^:/?#]*))?")


@dataclass(frozen=True)
class Collected:
    """What came of one endpoint."""

    collection: str
    endpoint: str
    # With any password or key hidden.
    url: str
    outcome: Literal["new", "unchanged", "failed"]
    # As in log.csv: an HTTP status, or the cause.
    status: str
    seconds: float
    resource: str = ""
    plugin: str = ""
    cause: str = ""


class _Done(NamedTuple):
    collected: Collected
    visit: Visit
    memo: Memo | None = None


def collect(context: Context, names: Sequence[str]) -> list[Collected]:
    collections = _chosen(context, names)
    # `add` marks a file name that it has taken for a second purpose, and then nothing says whose the file is.
    urls = (url for collection in context.folder.collections() for url in collection.urls.values())
    reused = {url.partition("#")[0] for url in urls if url.startswith("file:") and "#" in url}
    jobs = [job for collection in collections for job in _jobs(context, collection, reused)]
    done: dict[tuple[str, str], _Done] = {}
    policy = policy_for(context.store, "analyst" if context.folder.policy.restricted else "admin")
    # In the cache, since the system's temporary folder may be in memory.
    with scratch_in(context.store.scratch.path / "collect") as scratch, Hosts(policy=policy) as hosts:
        try:
            context.progress("collecting", 0, len(jobs))
            for one in across_hosts(lambda job: _visit(context, job, scratch, hosts), jobs, _host):
                done[one.collected.collection, one.collected.endpoint] = one
                context.progress("collecting", len(done), len(jobs))
        finally:
            # Also after Ctrl-C. In the order of endpoint.csv, however the replies came.
            in_order = [
                done[key] for job in jobs if (key := (job.collection.name, job.endpoint.hash)) in done
            ]
            for collection in collections:
                _record(
                    context,
                    collection.name,
                    [d for d in in_order if d.collected.collection == collection.name],
                )
    for collection in collections:
        send_resources(context.folder, collection.name, context.progress)
    return [one.collected for one in in_order]


def _chosen(context: Context, names: Sequence[str]) -> list[Collection]:
    known = {collection.name: collection for collection in context.folder.collections()}
    for name in names:
        if name not in known:
            remedy = suggest(name, known) if known else "`headwater add` makes one."
            raise UsageError(f"There is no collection '{name}'. {remedy}")
    return [known[name] for name in dict.fromkeys(names or known)]


def _jobs(context: Context, collection: Collection, reused: set[str]) -> Iterator[Job]:
    today = context.folder.today.isoformat()
    listed = {endpoint: resource.hash for resource in collection.resources for endpoint in resource.endpoints}
    latest = listed | collection.sightings().latest
    memos = recall(context.store.cache, collection.name)
    for endpoint in collection.endpoints.values():
        if _is_due(collection, endpoint, today) and endpoint.url.partition("#")[0] not in reused:
            last, memo = latest.get(endpoint.hash, ""), memos.get(endpoint.hash)
            yield Job(collection, endpoint, last, memo if memo and memo.resource == last else None)


def _is_due(collection: Collection, endpoint: Endpoint, today: str) -> bool:
    """A blank URL stands for files that were put there by hand, and `upload:` for a provider's series."""
    sources = collection.sources.get(endpoint.hash, [])
    sourced = not sources or any(source.is_current(today) for source in sources)
    return (
        bool(endpoint.url)
        and not endpoint.url.startswith("upload:")
        and endpoint.is_current(today)
        and sourced
    )


def _host(job: Job) -> str:
    found = _HOST.match(job.endpoint.url.lower())
    return (found and found[1]) or ""


def _visit(context: Context, job: Job, scratch: Path, hosts: Hosts) -> _Done:
    endpoint, when, started = job.endpoint.hash, log_time(context.clock()), time.perf_counter()
    which = job.collection.name, endpoint, masked(job.endpoint.url)
    try:
        fetched, memo = visit(job, context.folder.root, scratch, hosts)
    except CollectError as error:
        seconds = round(time.perf_counter() - started, 3)
        status = str(error.status if isinstance(error, StatusError) else error)
        failed = Collected(*which, "failed", status, seconds, plugin=job.endpoint.plugin, cause=str(error))
        return _Done(failed, Visit(endpoint, when, status, seconds=seconds))
    seconds, status = round(time.perf_counter() - started, 3), str(fetched.status)
    outcome: Literal["new", "unchanged"] = "unchanged" if memo.resource == job.last else "new"
    return _Done(
        Collected(*which, outcome, status, seconds, memo.resource, fetched.plugin),
        Visit(endpoint, when, status, memo.resource, fetched.content_type, seconds),
        memo,
    )


def _record(context: Context, name: str, done: Sequence[_Done]) -> None:
    today = context.folder.today.isoformat()
    with context.store.locked(EDITS):
        # Read again, since another command may have written while this one was fetching.
        collection = Collection(context.folder.root, name)
        sources = {e: [s for s in all_ if s.is_current(today)] for e, all_ in collection.sources.items()}
        ended = [endpoint for endpoint in collection.endpoints if collection.has_ended(endpoint, today)]
        collection.log([one.visit for one in done], sources, today, ended)
        remember(context.store.cache, name, {one.visit.endpoint: one.memo for one in done if one.memo})
