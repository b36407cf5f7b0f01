"""A collection's draft: its lines, what it would do to the datasets, and publishing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from itertools import islice, takewhile
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, HTTPException, Response
from pydantic import BaseModel, Field

from headwater.api.managing.building import build
from headwater.api.managing.drafts import ConflictError, Draft, Edited
from headwater.api.managing.overview import version_of
from headwater.api.managing.trying import try_draft
from headwater.model.errors import UsageError
from headwater.server.managing.manager import Manager, Managing, PageNumber, page_of
from headwater.server.managing.progress import Json, described
from headwater.server.managing.tasks import Task
from headwater.server.subject import allow
from headwater.server.wording import segment
from headwater.workspace.sheet import Sheet

api = APIRouter(prefix="/api/drafts/{collection}", tags=["managing"])
pages = APIRouter(prefix="/rules/{collection}/draft")

_SIZE, _MOST_LINES = 25, 200
# All that a build reads, so that a result is never shown for tables that have changed.
INPUTS = ("organisation.csv", "datasets/*", "specification/*", "collection/*/*.csv", "pipeline/*/*")


class Seen(BaseModel):
    version: str = Field(description="Of the draft, as it was reviewed.")


class Line(NamedTuple):
    # "removed" or "added".
    change: str
    number: int
    text: str


def draft_of(manager: Manager, collection: str) -> Draft:
    manager.datasets_of(collection)
    return Draft(manager.visit.folder, manager.visit.store, collection)


@contextmanager
def conflicts_as_409() -> Iterator[None]:
    try:
        yield
    except ConflictError as error:
        raise HTTPException(409, str(error)) from None


def _lines(edited: Edited) -> Iterator[Line]:
    old, new = (Sheet(edited.file, content).text.split("\n") for content in (edited.before, edited.after))
    # Most of a long table is the same, and matching it would be slow.
    same = len(list(takewhile(bool, map(str.__eq__, old, new))))
    ending = len(list(takewhile(bool, map(str.__eq__, old[same:][::-1], new[same:][::-1]))))
    old, new = old[same : len(old) - ending], new[same : len(new) - ending]
    for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield from (Line("removed", same + at + 1, old[at]) for at in range(old_start, old_end))
            yield from (Line("added", same + at + 1, new[at]) for at in range(start, end))


def _address(collection: str) -> str:
    return f"/rules/{segment(collection)}"


def _trial(manager: Manager, draft: Draft) -> Task:
    name, visit = draft.collection, manager.visit
    task = manager.task("Trying the draft", _address(name), try_draft, name, manager.datasets_of(name))
    version = version_of(visit.folder, visit.store, *INPUTS)
    return manager.tasks.current(("draft", name), task, version, draft.version)


def _publish(manager: Manager, draft: Draft, version: str) -> Task:
    name = draft.collection
    tried = (trial := manager.tasks.standing(("draft", name))) and trial.result
    if not tried or tried.version != version:
        raise ConflictError("The draft has not been tried as it now stands. Review it first.")
    if not tried.is_sound:
        raise UsageError("The draft has mistakes. Mend them first.")
    draft.publish(version)
    datasets = manager.datasets_of(name)
    return manager.tasks.start(
        manager.task("Building", _address(name), build, datasets, "The draft is published.")
    )


@api.get("", summary="A collection's draft, with the lines that it changes")
@allow("analyst")
def show_draft(manager: Managing, collection: str) -> Json:
    draft = draft_of(manager, collection)
    files = [
        {"file": own.file, "authors": own.authors, "saved_at": own.saved_at, "overtaken": own.overtaken}
        | {"lines": [line._asdict() for line in _lines(own)]}
        for own in draft.edits()
    ]
    return {"version": draft.version, "files": files}


@api.post("/try", status_code=202, summary="Start a task that finds what the draft would change")
@allow("analyst")
def start_trial(manager: Managing, collection: str) -> Json:
    manager.tasks.standing(("draft", collection))
    return described(_trial(manager, draft_of(manager, collection)))


@api.post("/publish", status_code=202, summary="Publish a draft that has been tried, and start its build")
@allow("analyst")
def publish_draft(manager: Managing, collection: str, asked: Seen) -> Json:
    with conflicts_as_409():
        return described(_publish(manager, draft_of(manager, collection), asked.version))


@api.delete("", status_code=204, summary="Discard a draft")
@allow("analyst")
def discard_draft(manager: Managing, collection: str, version: str) -> None:
    with conflicts_as_409():
        draft_of(manager, collection).discard(version)


@pages.get("")
@allow("analyst")
def draft_page(manager: Managing, collection: str, dataset: str = "", page: PageNumber = 1) -> Response:
    draft = draft_of(manager, collection)
    edits = draft.edits()
    task = _trial(manager, draft) if edits and not any(own.overtaken for own in edits) else None
    tried = task.result if task and task.status == "done" else None
    effects = sorted(tried.effects, key=lambda own: not own.changes) if tried else []
    effect = next((own for own in effects if own.dataset == dataset), effects[0] if effects else None)
    return manager.page(
        "draft",
        collection=collection,
        here=_address(collection),
        version=draft.version,
        edits=[(own, list(islice(_lines(own), _MOST_LINES + 1))) for own in edits],
        most_lines=_MOST_LINES,
        task=task,
        tried=tried,
        effect=effect,
        changes=page_of(effect.changes, page, _SIZE) if effect else [],
        paging=(page, _SIZE, len(effect.changes) if effect else 0),
    )


@pages.post("/publish")
@allow("analyst")
def publish(manager: Managing, collection: str, version: Annotated[str, Form()]) -> Response:
    return manager.follow(_publish(manager, draft_of(manager, collection), version))


@pages.post("/discard")
@allow("analyst")
def discard(
    manager: Managing, collection: str, version: Annotated[str, Form()], file: Annotated[str, Form()] = ""
) -> Response:
    (draft := draft_of(manager, collection)).discard(version, file)
    return manager.visit.redirect(
        _address(collection) + "/draft" * bool(draft.files), "The edits are discarded."
    )
