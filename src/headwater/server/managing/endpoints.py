"""The endpoints' health and history, and collecting and retiring them."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Form, Response
from msgspec import to_builtins
from msgspec.structs import replace

from headwater.access.errors import NotFoundError
from headwater.api.managing.building import build, collect_one
from headwater.api.managing.overview import STATES, Listed
from headwater.model.errors import UsageError
from headwater.server.managing.manager import Manager, Managing, PageNumber, page_of
from headwater.server.managing.progress import Json, described
from headwater.server.managing.tasks import Task
from headwater.server.subject import allow
from headwater.server.wording import segment

api = APIRouter(prefix="/api/endpoints", tags=["managing"])
pages = APIRouter(prefix="/endpoints")

_SIZE, _FETCHES = 25, 20
_ONE = "/{collection}/{endpoint}"


def _matching(manager: Manager, q: str, collection: str) -> list[Listed]:
    names, words = manager.overview.names, q.lower().split()

    def text(own: Listed) -> str:
        publishers = (f"{curie} {names.get(curie, '')}" for curie in own.organisations)
        return " ".join([own.endpoint, own.url, *own.datasets, *publishers]).lower()

    chosen = (own for own in manager.overview.endpoints if collection in ("", own.collection))
    return [own for own in chosen if all(word in text(own) for word in words)]


def _address(found: Listed) -> str:
    return f"/endpoints/{segment(found.collection)}/{segment(found.endpoint)}"


def _collect(manager: Manager, found: Listed) -> Task:
    if not found.is_remote or found.state == "retired":
        raise UsageError("This endpoint is not fetched: it is retired, or its files are sent by hand.")
    task = manager.task(
        "Collecting an endpoint", _address(found), collect_one, found.collection, found.endpoint
    )
    return manager.tasks.start(task)


@api.get("", summary="List the endpoints with their health, the most pressing first")
@allow("analyst")
def list_endpoints(manager: Managing, q: str = "", collection: str = "", state: str = "") -> list[Json]:
    found = (own for own in _matching(manager, q, collection) if state in ("", own.state))
    return [to_builtins(replace(own, fetches=own.fetches[:1], resources=own.resources[:1])) for own in found]


@api.get(_ONE, summary="An endpoint with all its fetches and files")
@allow("analyst")
def show_endpoint(manager: Managing, collection: str, endpoint: str) -> Json:
    return dict(to_builtins(manager.endpoint(collection, endpoint)))


@api.post(_ONE + "/collect", status_code=202, summary="Start a task that fetches an endpoint, and builds")
@allow("analyst")
def collect_endpoint(manager: Managing, collection: str, endpoint: str) -> Json:
    return described(_collect(manager, manager.endpoint(collection, endpoint)))


@api.post(_ONE + "/retire", summary="Retire an endpoint, in every collection that has it")
@allow("analyst")
def retire_endpoint(manager: Managing, collection: str, endpoint: str) -> Json:
    return dict(
        to_builtins(manager.workspace.retire("endpoint", manager.endpoint(collection, endpoint).endpoint))
    )


@pages.get("")
@allow("analyst")
def endpoints_page(
    manager: Managing, q: str = "", collection: str = "", state: str = "", page: PageNumber = 1
) -> Response:
    matching = _matching(manager, q, collection)
    found = [own for own in matching if (own.state == state if state else own.state != "retired")]
    counts = Counter(own.state for own in matching)
    return manager.page(
        "endpoints",
        endpoints=page_of(found, page, _SIZE),
        paging=(page, _SIZE, len(found)),
        counts={name: counts[name] for name in STATES},
        state=state,
        collection=collection,
        q=q,
    )


@pages.post("/collect")
@allow("analyst")
def collect_all(manager: Managing, collection: Annotated[str, Form()] = "") -> Response:
    manager.scheduler.ask(manager.visit.caller, "collect", collection)
    return manager.visit.redirect("/endpoints")


@pages.get(_ONE)
@allow("analyst")
def endpoint_page(manager: Managing, collection: str, endpoint: str, page: PageNumber = 1) -> Response:
    found = manager.endpoint(collection, endpoint)
    return manager.page(
        "endpoint",
        endpoint=found,
        here=_address(found),
        others=[
            e.collection for e in manager.overview.endpoints if e.endpoint == endpoint and e is not found
        ],
        fetches=page_of(found.fetches, page, _FETCHES),
        paging=(page, _FETCHES, len(found.fetches)),
    )


@pages.post(_ONE + "/collect")
@allow("analyst")
def collect(manager: Managing, collection: str, endpoint: str) -> Response:
    return manager.follow(_collect(manager, manager.endpoint(collection, endpoint)))


@pages.post(_ONE + "/retire")
@allow("analyst")
def retire(
    manager: Managing, collection: str, endpoint: str, resource: Annotated[str, Form()] = ""
) -> Response:
    found = manager.endpoint(collection, endpoint)
    if not resource:
        manager.workspace.retire("endpoint", endpoint)
        return manager.visit.redirect(_address(found), "The endpoint is retired. What it gave still counts.")
    if not (datasets := next((own.datasets for own in found.resources if own.resource == resource), None)):
        raise NotFoundError("The endpoint gave no such file.")
    manager.workspace.retire("resource", resource)
    task = manager.task("Building without the file", _address(found), build, datasets, "The file is retired.")
    return manager.follow(manager.tasks.start(task))
