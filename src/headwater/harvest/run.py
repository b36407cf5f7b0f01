"""One harvest: run the source, check what it printed, and replace what the graph holds of it."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from headwater.collect import container
from headwater.collect.container import Limits
from headwater.collect.plugin import CollectError
from headwater.harvest.sources import check_name, owner_of, record_arrival, waiting_for
from headwater.linked.rules import Rules
from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.progress import Progress
from headwater.store.graph import Graph, Source
from headwater.store.originals import Originals
from headwater.store.store import Store
from headwater.workspace.collection import hash_of_file

if TYPE_CHECKING:
    from headwater.harvest.check import Outcome

_LOGS_KEPT = 50
_ISSUES_SHOWN = 5


@dataclass(frozen=True)
class Request:
    name: str
    rules: Rules
    image: str = ""
    command: Sequence[str] = ()
    limits: Limits = field(default_factory=Limits)
    pull: bool = False
    strict: bool = False
    # How many processes check documents, or else the cluster that does.
    jobs: int | Executor = 1


def harvest(root: Path, store: Store, request: Request, now: datetime, progress: Progress) -> Source:
    with _alone(store, request.name, progress) as scratch:
        source = _run(root, store, request, scratch / "output", now, progress)
        if same := _as_before(store, request, source, progress):
            return same
        from headwater.harvest.check import check
        from headwater.harvest.publish import held_documents, replace_source

        held = held_documents(Graph(store), request.name)
        outcome = check(scratch / "output", request.rules, held, scratch, request.jobs, progress)
        del held
        source = _counted(source, outcome)
        if request.strict and source.invalid:
            lines = "".join(f"\n  {issue}" for issue in source.first_issues)
            total = source.invalid + source.documents
            raise HeadwaterError(
                f"{source.name} was not changed: {source.invalid:,} of {total:,} lines failed.{lines}"
            )
        Originals(store).keep(scratch / "output")
        return replace_source(store, source, request.rules.fingerprint, outcome, scratch, progress)


def remove(store: Store, name: str, progress: Progress) -> Source:
    from headwater.harvest.publish import remove_source

    Graph(store).state().holding(name)
    with _alone(store, name, progress):
        return remove_source(store, name, progress)


@contextmanager
def _alone(store: Store, name: str, progress: Progress) -> Iterator[Path]:
    """The source's lock, and an empty folder. That is in the cache, as the system's own may be in memory."""
    with store.locked(f"_{owner_of(check_name(name))}", waiting_for(progress)):
        scratch = (store.scratch / "_harvest").path / name
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _run(
    root: Path, store: Store, request: Request, output: Path, now: datetime, progress: Progress
) -> Source:
    name, image, command = request.name, request.image, request.command
    if not (image or command):
        last = Graph(store).state().holdings.get(name)
        if not (image := last.source.image if last else ""):
            raise UsageError(f"Say what to run for '{name}': --image IMAGE, or -- COMMAND.")
    now = now.astimezone(UTC)
    log = _new_log(root / ".headwater" / "logs" / "harvest" / name, now)
    progress(f"Running {image or command[0]}", 0, 1)
    try:
        ran = container.run(
            output, log, image=image, command=command, limits=request.limits, pull=request.pull
        )
    except CollectError as error:
        raise HeadwaterError(f"{name} was not changed: {error}\nThe run's log is {log}") from None
    return Source(
        name=name,
        harvested_at=now.isoformat(timespec="seconds"),
        image=image,
        digest=ran.digest,
        program=command[0] if command else "",
        resource=hash_of_file(output),
        log=log.relative_to(root).as_posix(),
    )


def _new_log(folder: Path, now: datetime) -> Path:
    for old in sorted(folder.glob("*.log"))[: 1 - _LOGS_KEPT]:
        old.unlink()
    return folder / f"{now:%Y%m%dT%H%M%S.%f}Z.log"


def _as_before(store: Store, request: Request, source: Source, progress: Progress) -> Source | None:
    """If the output and the rules are those of last time, only the run itself is left to record."""
    graph = Graph(store)
    with graph.reading(lost_is_empty=True) as state:
        last = state.holdings.get(source.name)
    if not last or (last.source.resource, last.rules) != (source.resource, request.rules.fingerprint):
        return None
    if (request.strict and last.source.invalid) or not Originals(store).name_of(source.resource):
        return None
    counts = {name: getattr(last.source, name) for name in ("documents", "invalid", "places", "first_issues")}
    source = replace(source, unchanged=last.source.documents, **counts)
    with graph.changing(waiting_for(progress)) as state, store.catalogue.writing():
        holdings = state.holdings | {source.name: replace(last, source=source)}
        store.catalogue.publish(graph.publication(replace(state, holdings=holdings)))
        record_arrival(store, source)
    return source


def _counted(source: Source, outcome: "Outcome") -> Source:
    firsts = outcome.issues.head(_ISSUES_SHOWN).select("line_number", "message").iter_rows()
    return replace(
        source,
        documents=outcome.documents.height,
        invalid=outcome.issues.height,
        first_issues=tuple(f"line {line}: {message}" for line, message in firsts),
        **outcome.changes,
    )
