"""The flow editor, and the pages about a flow's versions, runs and rejected rows."""

from contextlib import nullcontext

from fastapi import APIRouter

from headwater.flows.editing.previews import Previews
from headwater.server.flows import api, listing, pages, runs
from headwater.server.subject import Link, Subject


def _for_both_kinds(router: APIRouter, prefix: str = "") -> APIRouter:
    both = APIRouter()
    for kind in ("flows", "fragments"):
        both.include_router(router, prefix=f"{prefix}/{kind}")
    return both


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
)
