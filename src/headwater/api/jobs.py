"""Asking the server's scheduler for work."""

import os
import re
import time
from collections.abc import Mapping

from msgspec.structs import replace

from headwater.access.errors import FieldError, NotFoundError
from headwater.model.errors import UsageError, suggest
from headwater.store.jobs import Job, JobKind, Jobs
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PERIOD = re.compile(
    r"([0-9]{1,6}(?:\.[0-9]+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)"
)


def seconds_in(period: str) -> float:
    found = _PERIOD.fullmatch(period.strip().lower())
    if not found or float(found[1]) * _UNITS[found[2][0]] < 1:
        raise FieldError("every", "Give a period of a second or more, such as 30m, 6h or 1d.")
    return float(found[1]) * _UNITS[found[2][0]]


def period_of(seconds: float) -> str:
    unit = next((unit for unit, size in reversed(_UNITS.items()) if seconds % size == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


def ask(
    folder: WorkspaceFolder,
    store: Store,
    kind: JobKind,
    name: str,
    *,
    every: str | None = None,
    parameters: Mapping[str, str] | None = None,
    once: bool = False,
    replay: str = "",
    by: str = "",
) -> Job:
    """It is due at once, under the folder's policy. Without `every`, a schedule that it has goes on."""
    job = Job(kind, name, due=time.time(), parameters=dict(parameters or {}), once=once, replay=replay, by=by)
    job.admin, job.ticket = not folder.policy.restricted, os.urandom(8).hex()
    if kind == "flow":
        job.approved = _checked_flow(folder, store, job)
    else:
        known = folder.dataset_names if kind == "build" else [own.name for own in folder.collections()]
        if parameters or (name and name not in known):
            what = "dataset" if kind == "build" else "collection"
            problem = "Only a flow has parameters." if parameters else f"There is no {what} '{name}'."
            raise UsageError(f"{problem} {suggest(name, known, ' ') if name not in known else ''}".strip())
    jobs = Jobs(store.catalogue)
    with store.catalogue.writing():
        last = jobs.all().get(job.key)
        job.every = seconds_in(every) if every else last.every if last else None
        if replay and last:
            if last.status == "running":
                raise UsageError(f"Stop {name} before its rejected rows are replayed.")
            job.once = last.once
        return jobs.save(job)


def _checked_flow(folder: WorkspaceFolder, store: Store, job: Job) -> str:
    from headwater.api.flows import opened
    from headwater.flows import library

    if job.name not in (flows := library.paths_of(folder.root, "flows")):
        raise NotFoundError(f"There is no flow '{job.name}'. {suggest(job.name, flows)}")
    graph = opened(folder, store, job.name, job.parameters, as_last=bool(job.replay))[0]
    graph.permit(folder, reading=not job.replay)
    if job.replay:
        job.parameters = graph.parameters
    for name in (name for name, value in job.parameters.items() if "***" in graph.parameters[name] != value):
        problem = f"{name} seems to hold a secret, which would have to be stored for the flow to resume."
        raise FieldError(
            name, f"{problem} Put it in the server's environment, and name that in the flow's auth."
        )
    return graph.identity


def stop(store: Store, kind: JobKind, name: str) -> Job:
    """It ends if it is under way, and does not start again."""
    jobs = Jobs(store.catalogue)
    with store.catalogue.writing():
        if (job := jobs.all().get((kind, name))) is None:
            raise NotFoundError(
                f"The server has not been asked to {kind.replace('flow', 'run')} {name or 'everything'}."
            )
        status = "stopped" if job.status in ("due", "running") else job.status
        return jobs.save(replace(job, due=None, every=None, ticket="", status=status))
