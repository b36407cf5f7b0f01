"""The schedule, and the admin's list of hosts and folders."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response

from headwater.access import policy
from headwater.access.errors import FieldError
from headwater.api.jobs import period_of
from headwater.server.running.api import scheduler
from headwater.server.subject import allow
from headwater.server.visit import Visit, Visiting
from headwater.store.jobs import Job, JobKind

router = APIRouter()

Text = Annotated[str, Form()]


def _title(kind: str, name: str) -> str:
    titles = {"collect": "Collect {} and build", "build": "Build {}", "flow": "Run the flow {}"}
    return titles[kind].format(name or "everything")


def _shown(job: Job) -> dict[str, Any]:
    def moment(seconds: float | None) -> str:
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else ""

    every = job.every and period_of(job.every)
    return {
        "job": job,
        "title": _title(*job.key),
        "every": every,
        "due": moment(job.due),
        "ended": moment(job.ended_at),
    }


def _schedule(visit: Visit, status: int = 200, **more: Any) -> Response:
    from headwater.flows.library import is_built_in, paths_of

    folder = visit.folder
    collections = [collection.name for collection in folder.collections()]
    flows = [name for name, path in paths_of(folder.root, "flows").items() if not is_built_in(path)]
    choices = (
        [("collect", name) for name in ("", *collections)]
        + [("build", "")]
        + [("flow", name) for name in flows]
    )
    options = [(f"{kind}:{name}", _title(kind, name)) for kind, name in choices]
    jobs = list(map(_shown, scheduler(visit).jobs()))
    return visit.page("running/schedule.html", status, jobs=jobs, options=options, **more)


@router.get("/schedule")
@allow("analyst")
def schedule(visit: Visiting) -> Response:
    return _schedule(visit)


@router.post("/schedule")
@allow("analyst")
def ask(visit: Visiting, work: Text = "", every: Text = "") -> Response:
    kinds: dict[str, JobKind] = {"collect": "collect", "build": "build", "flow": "flow"}
    kind, _, name = work.partition(":")
    try:
        if kind not in kinds:
            raise FieldError("work", "Choose what to do.")
        scheduler(visit).ask(visit.caller, kinds[kind], name, every=every or None)
    except FieldError as error:
        return _schedule(visit, 400, values={"work": work, "every": every}, errors={error.field: str(error)})
    return visit.redirect("/schedule", "It is starting now.")


@router.post("/schedule/stop")
@allow("analyst")
def stop(visit: Visiting, kind: Annotated[JobKind, Form()], name: Text = "") -> Response:
    scheduler(visit).stop(name, kind)
    return visit.redirect("/schedule", "It is stopped, and will not start again.")


def _allowed(visit: Visit, status: int = 200, **more: Any) -> Response:
    return visit.page(
        "running/allowed.html", status, listed=policy.policy_for(visit.store, "analyst"), **more
    )


@router.get("/allowed")
@allow("admin")
def allowed(visit: Visiting) -> Response:
    return _allowed(visit)


@router.post("/allowed/hosts")
@allow("admin")
def allow_host(visit: Visiting, host: Text = "", secrets: Text = "") -> Response:
    try:
        name = policy.allow_host(visit.store, host, secrets.replace(",", " ").split())
    except FieldError as error:
        return _allowed(visit, 400, values={"host": host}, errors={error.field: str(error)})
    return visit.redirect("/allowed", f"Analysts may now use {name}.")


@router.post("/allowed/folders")
@allow("admin")
def allow_folder(visit: Visiting, folder: Text = "") -> Response:
    try:
        name = policy.allow_folder(visit.store, visit.workspace.path, folder)
    except FieldError as error:
        return _allowed(visit, 400, values={"folder": folder}, errors={error.field: str(error)})
    return visit.redirect("/allowed", f"Analysts may now use {name}.")


@router.post("/allowed/remove")
@allow("admin")
def forbid(visit: Visiting, name: Text = "") -> Response:
    policy.forbid(visit.store, name)
    return visit.redirect(
        "/allowed", f"{name} is off the list. Flows that are running keep it until they stop."
    )
