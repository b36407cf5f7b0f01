"""The pages for uploading a file, and for what became of it."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from headwater.providers import files, formats, naming, periods, receiving
from headwater.providers.desk import DetailsError
from headwater.providers.drop_folder import as_csv
from headwater.providers.records import PENDING, TURNED_DOWN, Outcome, Series
from headwater.server.subject import allow
from headwater.server.uploads import bodies
from headwater.server.uploads.rights import PAGE_SIZE, Asking, PageNumber, Rights, paged
from headwater.server.uploads.series_pages import FORMAT_CHOICES
from headwater.server.uploads.worker import Worker

router = APIRouter()

_VIEWS: dict[str, tuple[Outcome, ...]] = {"": (), "problems": (*TURNED_DOWN, "failed"), "waiting": PENDING}


@router.get("/upload")
@allow("provider")
def choose_series(asking: Asking, page: PageNumber = 1) -> Response:
    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    if len(series := asking.all_series()) == 1:
        return _form(asking, series[0])
    return asking.visit.page(
        "uploads/choose.html", **paged("series", series, page), providers=asking.providers
    )


@router.get("/upload/{key}")
@allow("provider")
def upload_form(asking: Asking, key: str, mends: int | None = None) -> Response:
    series = asking.series(key)
    if mends is None:
        return _form(asking, series)
    old = asking.file(mends)
    return _form(
        asking, series, values={n: getattr(old, n) for n in ("format", "comment", "data_start", "data_end")}
    )


@router.post("/upload/{key}")
@allow("provider", body=bodies.LARGEST_BODY)
async def upload(asking: Asking, request: Request, key: str) -> Response:
    series = await run_in_threadpool(asking.series, key)
    async with bodies.sent_form(request, asking.desk) as sent:
        if sent.fields.get("period", "").strip():
            await run_in_threadpool(_drop_suggested_dates, asking, series, sent.fields)
        try:
            file = await run_in_threadpool(bodies.take, asking, series, sent.staged, sent.details())
        except DetailsError as error:
            errors = {"file" if name == "name" else name: text for name, text in error.mistakes.items()}
            errors.setdefault("file", "Choose the file again.")
            return await run_in_threadpool(_form, asking, series, 400, values=sent.fields, errors=errors)
    again = "The series has this very file already, so nothing has changed." * file.duplicate
    return asking.visit.redirect(f"/files/{file.id}", again, "info")


@router.get("/files")
@allow("analyst", "provider")
def list_files(asking: Asking, series: str = "", show: str = "", page: PageNumber = 1) -> Response:
    if asking.own == "":
        return asking.visit.page("uploads/unregistered.html")
    found = asking.files("", series, _VIEWS.get(show, ()), PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)
    return asking.visit.page(
        "uploads/files.html",
        files=found[:PAGE_SIZE],
        more=len(found) > PAGE_SIZE,
        page=page,
        size=PAGE_SIZE,
        show=show if show in _VIEWS else "",
        chosen=asking.series(series) if series else None,
        series={key: asking.series(key) for key in {file.series for file in found}},
        providers=asking.providers,
    )


@router.get("/files/{file}")
@allow("analyst", "provider")
def show_file(asking: Asking, file: int) -> Response:
    found = asking.file(file)
    latest = files.last_file(asking.desk, found.series, found.name)
    return asking.visit.page(
        "uploads/file.html",
        file=found,
        series=asking.series(found.series),
        provider=asking.provider(found.provider),
        label=formats.label_of,
        newer=latest if latest and latest.id > found.id else None,
    )


@router.get("/files/{file}/problems.csv")
@allow("analyst", "provider")
def download_problems(asking: Asking, file: int) -> Response:
    rows = [(p.row, p.column, p.value, p.severity, p.message) for p in asking.file(file).problems]
    headers = {"Content-Disposition": f'attachment; filename="problems-{file}.csv"'}
    return Response(
        as_csv([("row", "column", "value", "severity", "problem"), *rows]), 200, headers, "text/csv"
    )


@router.post("/files/{file}/accept")
@allow("provider")
def accept_file(asking: Asking, file: int) -> Response:
    receiving.accept(asking.desk, asking.file(file).id, as_admin=asking.is_admin)
    asking.visit.server.service(Worker).wake()
    return asking.visit.redirect(f"/files/{file}")


def _drop_suggested_dates(asking: Rights, series: Series, fields: dict[str, str]) -> None:
    """A period that was typed overrules dates that were only filled in. A length still needs its start."""
    suggested = receiving.expected(asking.desk, series)
    for name in ("data_end",) if periods.length_of(fields["period"]) else ("data_start", "data_end"):
        if fields.get(name) == getattr(suggested, name):
            fields[name] = ""


def _fields(asking: Rights, series: Series) -> list[tuple[str, str]]:
    """The columns that the series' dataset looks for, the required ones first."""
    if series.dataset not in asking.desk.folder.dataset_names:
        return []
    dataset = asking.desk.folder.dataset(series.dataset)
    implied = {"prefix", "organisation", "entry-date", "entity", "reference"} - {dataset.key_field}
    fields = [field for field in dataset.fields.values() if field.matched and field.name not in implied]
    return [
        (field.name, field.datatype.capitalize() + ", required" * field.required)
        for field in sorted(fields, key=lambda field: not field.required)
    ]


def _form(asking: Rights, series: Series, status: int = 200, **values: Any) -> Response:
    return asking.visit.page(
        "uploads/upload.html",
        status,
        series=series,
        provider=asking.provider(series.provider),
        expected=receiving.expected(asking.desk, series),
        last=files.last_file(asking.desk, series.key),
        convention=naming.convention_of(series),
        formats=FORMAT_CHOICES,
        fields=_fields(asking, series),
        **values,
    )
