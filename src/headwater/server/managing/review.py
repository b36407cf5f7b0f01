"""Deciding on proposed entities and on duplicates."""

from typing import Annotated, Any, get_args
from urllib.parse import unquote

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, Field

from headwater.api.managing import deciding
from headwater.api.managing.deciding import Decision, Thing, Verdicts, Waiting
from headwater.api.managing.overview import version_of
from headwater.api.merge import Merging, keep_apart
from headwater.datasets.build import details_of
from headwater.datasets.matching import RESPELT
from headwater.datasets.published import Published
from headwater.model.errors import UsageError
from headwater.server.managing.drafts import INPUTS
from headwater.server.managing.manager import Manager, Managing, PageNumber, Posted, page_of
from headwater.server.managing.progress import Json, described
from headwater.server.managing.sketch import Sketch, sketch
from headwater.server.managing.tasks import Task
from headwater.server.subject import allow
from headwater.server.wording import counted, segment

api = APIRouter(prefix="/api/review/{dataset}", tags=["managing"])
pages = APIRouter(prefix="/review")

_NEW, _MATCHES, _PAIRS = 25, 5, 15
_AWAITED_SECONDS = 0.12
_DECIDED = ("pipeline/*/old-entity.csv", "pipeline/*/distinct.csv")


class Decided(BaseModel):
    decisions: dict[str, Decision] = Field({}, description="By `key`. A separate match gets its own entity.")
    digest: str = Field("", description="In place of decisions: the proposal's own, to accept all of it.")


class Merged(BaseModel):
    pairs: list[tuple[int, int]] = Field(min_length=1, description="Each an old entity and the one to keep.")


class Distinct(BaseModel):
    pairs: list[tuple[int, int]] = Field(
        min_length=1, description="Each two entities that are not one thing."
    )


def _address(dataset: str) -> str:
    return f"/review/{segment(dataset)}"


def _waiting(manager: Manager, dataset: str) -> Task:
    manager.check_dataset(dataset)
    task = manager.task("Looking for new references", "/review", deciding.waiting, dataset)
    version = version_of(manager.visit.folder, manager.visit.store, *INPUTS)
    return manager.tasks.current(("waiting", dataset), task, version)


def _decide(manager: Manager, dataset: str, verdicts: Verdicts) -> Task:
    manager.check_dataset(dataset)
    if bool(verdicts.each) == bool(verdicts.digest):
        raise UsageError("Choose at least one reference, or else accept them all.")
    task = manager.task("Numbering the entities", _address(dataset), deciding.decide, dataset, verdicts)
    return manager.tasks.start(task)


def _duplicates(manager: Manager, dataset: str) -> Task:
    manager.check_dataset(dataset)
    task = manager.task("Looking for duplicates", "/review", deciding.duplicates, dataset, apart=False)
    decided = version_of(manager.visit.folder, manager.visit.store, *_DECIDED)
    # A pair that has been decided must not be shown again, whoever has seen the list.
    manager.tasks.current(("duplicates", dataset), task, decided, decided[-1]).ended.wait(_AWAITED_SECONDS)
    return manager.tasks.standing(("duplicates", dataset)) or task


def _merge(manager: Manager, dataset: str, pairs: list[tuple[int, int]]) -> int:
    manager.check_dataset(dataset)
    merging = manager.workspace.merge(dataset, pairs)
    if merging.written:
        manager.scheduler.ask(manager.visit.caller, "build", dataset)
    return merging.pairs.height


def _keep_apart(manager: Manager, dataset: str, pairs: list[tuple[int, int]]) -> int:
    manager.check_dataset(dataset)
    with manager.known.context() as context:
        return keep_apart(context, dataset, pairs, f"judged by {manager.visit.caller.name}")


def _compared(*things: Thing) -> Sketch | None:
    return sketch([(own.label, own.shape, side) for side, own in enumerate(things)])


@api.post("/entities", status_code=202, summary="Start a task that proposes entities for new references")
@allow("analyst")
def propose_entities(manager: Managing, dataset: str) -> Json:
    manager.tasks.standing(("waiting", dataset))
    return described(_waiting(manager, dataset))


@api.post("/entities/accept", status_code=202, summary="Start a task that numbers references, and builds")
@allow("analyst")
def accept_entities(manager: Managing, dataset: str, asked: Decided) -> Json:
    return described(_decide(manager, dataset, Verdicts(asked.decisions, asked.digest)))


@api.post(
    "/duplicates", status_code=202, summary="Start a task that lists the pairs that seem to be one thing"
)
@allow("analyst")
def find_duplicates(manager: Managing, dataset: str) -> Json:
    return described(_duplicates(manager, dataset))


@api.post("/merge", summary="Merge entities, and ask the scheduler for a build")
@allow("analyst")
def merge_entities(manager: Managing, dataset: str, asked: Merged) -> Json:
    return {"merged": _merge(manager, dataset, asked.pairs)}


@api.post("/distinct", summary="Record that entities in one place are not duplicates")
@allow("analyst")
def mark_distinct(manager: Managing, dataset: str, asked: Distinct) -> Json:
    return {"added": _keep_apart(manager, dataset, asked.pairs)}


@pages.get("")
@allow("analyst")
def review_page(manager: Managing) -> Response:
    published = manager.visit.store.catalogue.publications()
    fed = {*published, *(name for own in manager.overview.current.values() for name in own)}
    built = {
        name: name in published and details_of(published[name]) for name in manager.datasets if name in fed
    }
    return manager.page("review", built=built)


def _page(manager: Manager, template: str, dataset: str, **values: Any) -> Response:
    publication = manager.visit.store.catalogue.publications().get(dataset)
    has_shapes = bool(publication and details_of(publication).shapes)
    return manager.page(template, dataset=dataset, here=_address(dataset), has_shapes=has_shapes, **values)


@pages.get("/{dataset}")
@allow("analyst")
def entities_page(manager: Managing, dataset: str, show: str = "", page: PageNumber = 1) -> Response:
    if unfinished := manager.unfinished(task := _waiting(manager, dataset)):
        return unfinished
    waiting: Waiting = task.result
    matches = bool(waiting.matched) and (show != "new" or not waiting.new)
    found, size = (
        [own for own in waiting.proposed if bool(own.match) == matches],
        _MATCHES if matches else _NEW,
    )
    shown = page_of(found, page, size)
    things = [(own.thing.label, own.thing.shape, 0) for own in shown]
    return _page(
        manager,
        "entities",
        dataset,
        waiting=waiting,
        matches=matches,
        shown=shown,
        drawn=[_compared(own.thing, own.match) for own in shown if own.match] if matches else sketch(things),
        paging=(page, size, len(found)),
        inseparable=RESPELT,
    )


@pages.post("/{dataset}")
@allow("analyst")
def decide(manager: Managing, dataset: str, form: Posted) -> Response:
    # A key may hold what a browser would not send back as it was.
    keys = {name.removeprefix("key-"): unquote(key) for name, key in form.items() if name.startswith("key-")}
    each = {
        key: said
        for at, key in keys.items()
        for said in get_args(Decision)
        if form.get(f"decision-{at}") == said
    }
    return manager.follow(_decide(manager, dataset, Verdicts(each, form.get("digest", ""))))


@pages.get("/{dataset}/duplicates")
@allow("analyst")
def duplicates_page(
    manager: Managing, dataset: str, pair: PageNumber = 1, page: PageNumber | None = None
) -> Response:
    if unfinished := manager.unfinished(task := _duplicates(manager, dataset)):
        return unfinished
    pairs = task.result.pairs
    at = min((page - 1) * _PAIRS + 1 if page else pair, len(pairs))
    page = max(at - 1, 0) // _PAIRS + 1
    values: dict[str, Any] = {"pair": None}
    if pairs and (published := Published.of(manager.visit.store, dataset)):
        entities = pairs[at - 1]["entity"], pairs[at - 1]["other"]
        found = deciding.things(published, entities)
        left, right = (found.get(entity) or Thing("", "", entity) for entity in entities)
        values = {
            "pair": pairs[at - 1],
            "left": left,
            "right": right,
            "drawn": _compared(left, right),
        }
    shown = list(enumerate(page_of(pairs, page, _PAIRS), (page - 1) * _PAIRS + 1))
    paging = page, _PAIRS, len(pairs)
    return _page(
        manager, "duplicates", dataset, found=task.result, at=at, shown=shown, paging=paging, **values
    )


@pages.post("/{dataset}/merge")
@allow("analyst")
def merge(
    manager: Managing,
    dataset: str,
    old: Annotated[int, Form()],
    kept: Annotated[int, Form()],
    pair: PageNumber = 1,
) -> Response:
    _merge(manager, dataset, [(old, kept)])
    said = f"Entity {old} is merged into {kept}. To undo that, delete its row of old-entity.csv."
    return manager.visit.redirect(f"{_address(dataset)}/duplicates?pair={pair}", said)


@pages.post("/{dataset}/distinct")
@allow("analyst")
def not_duplicates(
    manager: Managing,
    dataset: str,
    entity: Annotated[int, Form()],
    other: Annotated[int, Form()],
    pair: PageNumber = 1,
) -> Response:
    _keep_apart(manager, dataset, [(entity, other)])
    said = f"Entities {entity} and {other} stay apart. To undo that, delete their row of distinct.csv."
    return manager.visit.redirect(f"{_address(dataset)}/duplicates?pair={pair}", said)


@pages.post("/{dataset}/merge-sure")
@allow("analyst")
def merge_sure(manager: Managing, dataset: str, count: Annotated[int, Form()]) -> Response:
    manager.check_dataset(dataset)
    found = manager.tasks.standing(("duplicates", dataset))
    if not (found and found.result and found.result.sure == count):
        raise UsageError("The list has changed since you saw it. Look at it again.")
    shown = {frozenset((own["entity"], own["other"])) for own in found.result.pairs if own["sure"]}

    def were_shown(merging: Merging) -> bool:
        return (
            count > len(shown)
            or set(map(frozenset, merging.pairs.select("old_entity", "entity").rows())) <= shown
        )

    if not (merging := manager.workspace.merge(dataset, confirm=were_shown)).written:
        raise UsageError("The list has changed since you saw it. Look at it again.")
    manager.scheduler.ask(manager.visit.caller, "build", dataset)
    said = f"{counted(merging.pairs.height, 'entity is', 'entities are')} merged."
    return manager.visit.redirect(f"{_address(dataset)}/duplicates", said)
