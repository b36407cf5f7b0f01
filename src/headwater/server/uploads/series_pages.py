"""The pages for series and their data maps."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from headwater.flows import library
from headwater.providers import formats, maps, naming, periods
from headwater.providers.desk import DetailsError
from headwater.providers.records import Frequency, Series, SeriesDetails, values_of
from headwater.providers.series import CONVENTION_KINDS
from headwater.server.subject import allow
from headwater.server.uploads import bodies
from headwater.server.uploads.provider_pages import Posted
from headwater.server.uploads.rights import Asking, PageNumber, Rights, paged
from headwater.server.uploads.worker import Worker

router = APIRouter()

FORMAT_CHOICES = [(mime_type, known.label) for mime_type, known in formats.FORMATS.items()]
_RECENT_FILES = 10


@router.get("/series")
@allow("analyst", "provider")
def list_series(asking: Asking, q: str = "", overdue: bool = False, page: PageNumber = 1) -> Response:
    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    everything, providers = asking.all_series(), asking.providers
    found = [s for s in everything if q.lower() in f"{s.name} {s.key} {providers[s.provider].name}".lower()]
    return asking.visit.page(
        "uploads/series_list.html",
        **paged("series", [one for one in found if one.overdue or not overdue], page),
        everything=everything,
        providers=providers,
        overdue=overdue,
    )


@router.get("/series/new")
@allow("provider")
def new_series(asking: Asking, provider: str = "") -> Response:
    return _form(asking, None, values={"provider": provider})


@router.post("/series/new")
@allow("provider")
def add_series(asking: Asking, form: Posted) -> Response:
    try:
        added = asking.add_series(asking.own or form.get("provider", ""), _details(form))
    except DetailsError as error:
        return _form(asking, None, 400, values=form, errors=error.mistakes)
    return asking.visit.redirect(f"/series/{added.key}", f"{added.name} is added, with the key {added.key}.")


@router.get("/series/{key}")
@allow("analyst", "provider")
def show_series(asking: Asking, key: str) -> Response:
    return _page(asking, asking.series(key))


@router.get("/series/{key}/edit")
@allow("provider")
def edit_series(asking: Asking, key: str) -> Response:
    return _form(asking, asking.series(key))


@router.post("/series/{key}/edit")
@allow("provider")
def change_series(asking: Asking, key: str, form: Posted) -> Response:
    try:
        changed = asking.change_series(key, _details(form))
    except DetailsError as error:
        return _form(asking, asking.series(key), 400, values=form, errors=error.mistakes)
    asking.visit.server.service(Worker).wake()
    return asking.visit.redirect(f"/series/{changed.key}", "The changes are saved.")


@router.post("/series/{key}/maps")
@allow("provider", body=bodies.LARGEST_BODY)
async def add_map(asking: Asking, request: Request, key: str) -> Response:
    series = await run_in_threadpool(asking.series, key)
    async with bodies.sent_form(request, asking.desk, maps.LARGEST_MAP) as sent:
        try:
            added = await run_in_threadpool(maps.add_map, asking.desk, series.key, sent.staged, sent.name)
        except DetailsError as error:
            return await run_in_threadpool(_page, asking, series, 400, errors=error.mistakes)
    asking.visit.server.service(Worker).wake()
    what = "applied" if added.columns else "kept as a description"
    return asking.visit.redirect(f"/series/{series.key}", f"{added.name} is {what}.")


@router.post("/series/{key}/maps/remove")
@allow("provider")
def remove_map(asking: Asking, key: str, form: Posted) -> Response:
    maps.remove_map(asking.desk, key := asking.series(key).key, form.get("name", ""))
    asking.visit.server.service(Worker).wake()
    return asking.visit.redirect(f"/series/{key}", "The data map is removed.")


def _page(asking: Rights, series: Series, status: int = 200, **values: Any) -> Response:
    return asking.visit.page(
        "uploads/series.html",
        status,
        series=series,
        provider=asking.provider(series.provider),
        convention=naming.convention_of(series),
        format=formats.label_of(series.format),
        maps=maps.maps_of(asking.desk, series.key),
        files=asking.files("", series.key, [], _RECENT_FILES),
        **values,
    )


def _details(form: dict[str, str]) -> dict[str, Any]:
    texts = [
        name for name, value in values_of(SeriesDetails(), SeriesDetails).items() if isinstance(value, str)
    ]
    details: dict[str, Any] = {name: form[name] for name in texts if name in form}
    quantity, unit = form.get("frequency", "").strip(), form.get("unit", "")
    count = int(quantity) if quantity.isdecimal() and len(quantity) < 9 else 0
    details["frequency"] = Frequency(count, unit) if quantity else None  # type: ignore[arg-type]
    if "feeds" in form:
        kind, _, name = form["feeds"].partition(":")
        lines = [line.partition("=") for line in form.get("parameters", "").splitlines() if line.strip()]
        details |= {"dataset": name * (kind == "dataset"), "flow": name * (kind == "flow")}
        details["parameters"] = {key.strip(): value.strip() for key, _, value in lines}
        details["accept_errors"] = "accept_errors" in form
    return details


def _form(asking: Rights, series: Series | None, status: int = 200, **values: Any) -> Response:
    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    folder, errors = asking.desk.folder, values.pop("errors", {})
    feeds = [("", "Nothing: its files are only kept")]
    if asking.is_admin:
        feeds += [(f"dataset:{name}", f"The dataset {name}") for name in folder.dataset_names]
        feeds += [(f"flow:{name}", f"The flow {name}") for name in library.paths_of(folder.root, "flows")]
    return asking.visit.page(
        "uploads/series_form.html",
        status,
        old=series,
        series=series or SeriesDetails(),
        providers=[(one.id, one.name) for one in asking.providers.values()],
        feeds=feeds,
        formats=FORMAT_CHOICES,
        units=[(unit, f"{unit}s") for unit in periods.UNITS],
        kinds=[(kind, kind.capitalize()) for kind in CONVENTION_KINDS],
        errors={"feeds" if name in ("dataset", "flow") else name: text for name, text in errors.items()},
        **values,
    )
