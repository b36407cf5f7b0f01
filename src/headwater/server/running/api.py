"""Starting, stopping and scheduling by JSON, and the list of what analysts may use."""

from typing import Any, Literal

import msgspec
from fastapi import APIRouter
from pydantic import BaseModel, Field

from headwater.access import policy
from headwater.access.errors import NotFoundError
from headwater.server.running.scheduler import Scheduler
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.jobs import JobKind
from headwater.store.runs import Run, Runs, settled

router = APIRouter(prefix="/api", tags=["running"])

Json = dict[str, Any]
_MOST_RUNS = 100


class Start(BaseModel):
    parameters: dict[str, str] = {}
    once: bool = Field(default=False, description="Poll or look at the folder once, and end.")
    every: str | None = Field(default=None, description="To run it once in each such period: 30m, 6h, 1d.")


class Replay(BaseModel):
    anyway: bool = Field(default=False, description="Also write to keyed tables that have had later data.")


class Work(BaseModel):
    kind: Literal["collect", "build"]
    name: str = Field("", description="A collection or a dataset; by default, all.")
    every: str | None = Field(default=None, description="To repeat it: 30m, 6h, 1d.")


class Host(BaseModel):
    host: str = Field(description="With no port, every port is allowed.")
    secrets: list[str] = Field([], description="The environment variables that may be sent to it.")


class Folder(BaseModel):
    folder: str


def scheduler(visit: Visit) -> Scheduler:
    return visit.server.service(Scheduler)


def latest_run(visit: Visit, flow: str) -> Run | None:
    return next(iter(runs_of(visit, flow, 1)), None)


def runs_of(visit: Visit, flow: str, most: int = _MOST_RUNS) -> list[Run]:
    """The latest first."""
    return [settled(run, visit.store) for run in Runs(visit.store.catalogue).of(flow, most)]


def _json(value: object) -> Any:
    return msgspec.to_builtins(value)


@router.post(
    "/flows/{name}/start", status_code=202, summary="Start a flow, which then resumes after a restart"
)
@allow("analyst")
def start(visit: Visiting, name: str, asked: Start | None = None) -> Json:
    asked = asked or Start()
    job: Json = _json(
        scheduler(visit).start(visit.caller, name, asked.parameters, once=asked.once, every=asked.every)
    )
    return job


@router.post("/flows/{name}/stop", status_code=202, summary="Stop a flow")
@allow("analyst")
def stop(visit: Visiting, name: str) -> Json:
    return dict(_json(scheduler(visit).stop(name)))


@router.post("/flows/{name}/replay", status_code=202, summary="Run a flow's rejected rows again")
@allow("analyst")
def replay(visit: Visiting, name: str, asked: Replay | None = None) -> Json:
    return dict(_json(scheduler(visit).replay(visit.caller, name, anyway=bool(asked and asked.anyway))))


@router.get(
    "/flows/{name}/run", summary="A flow's latest run, with live counts, and the scheduler's `job` for it"
)
@allow("analyst")
def run(visit: Visiting, name: str) -> Json:
    latest, job = latest_run(visit, name), scheduler(visit).job(name)
    if latest is None and job is None:
        raise NotFoundError(f"The flow '{name}' has not been run.")
    return {**_json(latest or Run(name, "", status="waiting")), "job": _json(job)}


@router.get("/flows/{name}/runs", summary="A flow's last hundred runs, the latest first")
@allow("analyst")
def runs(visit: Visiting, name: str) -> list[Json]:
    return list(_json(runs_of(visit, name)))


@router.get("/jobs", summary="What the scheduler has been asked for, and how each last went")
@allow("analyst")
def jobs(visit: Visiting) -> list[Json]:
    return list(_json(scheduler(visit).jobs()))


@router.post("/jobs", status_code=202, summary="Collect or build, now and perhaps at intervals")
@allow("analyst")
def ask(visit: Visiting, asked: Work) -> Json:
    return dict(_json(scheduler(visit).ask(visit.caller, asked.kind, asked.name, every=asked.every)))


@router.delete("/jobs/{kind}", summary="Stop a job, and its schedule")
@allow("analyst")
def cancel(visit: Visiting, kind: JobKind, name: str = "") -> Json:
    return dict(_json(scheduler(visit).stop(name, kind)))


@router.get("/allowed", summary="The hosts, secrets and folders that analysts may use")
@allow("analyst")
def allowed(visit: Visiting) -> Json:
    listed = policy.policy_for(visit.store, "analyst")
    return {"hosts": listed.hosts, "folders": listed.folders}


@router.post("/allowed/hosts", status_code=201, summary="Let analysts use a host")
@allow("admin")
def allow_host(visit: Visiting, asked: Host) -> Json:
    return {"host": policy.allow_host(visit.store, asked.host, asked.secrets)}


@router.post("/allowed/folders", status_code=201, summary="Let analysts read and write a folder")
@allow("admin")
def allow_folder(visit: Visiting, asked: Folder) -> Json:
    return {"folder": policy.allow_folder(visit.store, visit.workspace.path, asked.folder)}


@router.delete("/allowed", status_code=204, summary="Take a host or folder off the list")
@allow("admin")
def forbid(visit: Visiting, name: str) -> None:
    policy.forbid(visit.store, name)
