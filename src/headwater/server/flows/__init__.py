"""The flow editor, and the pages about a flow's versions, runs and rejected rows."""

from contextlib import nullcontext

from fastapi import APIRouter

from headwater.flows.editing.previews import Previews
from headwater.server.flows import api, listing, pages, runs
from headwater.server.running.api import scheduler
from headwater.server.subject import Figure, Link, Subject
from headwater.server.visit import Visit


def _for_both_kinds(router: APIRouter, prefix: str = "") -> APIRouter:
    both = APIRouter()
    for kind in ("flows", "fragments"):
        both.include_router(router, prefix=f"{prefix}/{kind}")
    return both


def _figures(visit: Visit) -> list[Figure]:
    jobs = [job for job in scheduler(visit).jobs() if job.kind == "flow"] if visit.caller.is_staff else []
    running, failed = (sum(job.status == status for job in jobs) for status in ("running", "failed"))
    if failed:
        return [Figure("Flows that failed", failed, "/flows", "bad")]
    return [Figure("Flows running", running, "/flows")] if jobs else []


subject = Subject(
    api=[api.flows, _for_both_kinds(api.router, "/api")],
    pages=[listing.router, runs.router, _for_both_kinds(pages.router)],
    links=[
        Link("My flows", "/flows", "Process", "flow", "Draw a flow, try it on a sample, and watch it run."),
        Link(
            "Fragments",
            "/fragments",
            "Process",
            "series",
            "Stages that are written once and shared by flows.",
        ),
    ],
    services=[lambda server: nullcontext(Previews(server.store))],
    figures=_figures,
)
