"""The JSON API for providers, series and files."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from headwater.providers import formats, maps, receiving, register
from headwater.providers.records import (
    TURNED_DOWN,
    Contact,
    DataMap,
    File,
    FileDetails,
    Outcome,
    Provider,
    ProviderDetails,
    Series,
    SeriesDetails,
    Upload,
    values_of,
)
from headwater.server.about import Refusal
from headwater.server.attachment import BYTES, attachment
from headwater.server.subject import allow, giving
from headwater.server.uploads import bodies
from headwater.server.uploads.rights import Asking
from headwater.server.uploads.worker import Worker

router = APIRouter(prefix="/api", tags=["uploads"])

_BINARY = {"type": "string", "format": "binary"}
_UPLOADED: dict[int | str, dict[str, Any]] = {
    200: {"model": Upload, "description": "The series had this file already."},
    201: {"description": "Accepted."},
    202: {"model": Upload, "description": "A large file, which is being checked."},
    422: {"model": Upload | Refusal, "description": "Held or refused, with what to fix; or a wrong request."},
}
_WORKBOOK = formats.mime_type_of("xlsx")


@dataclass(frozen=True, kw_only=True)
class NewSeries(SeriesDetails):
    # A provider's own account need not say.
    provider: str = ""


async def _names_given(request: Request) -> set[str]:
    """So that a PATCH leaves the rest alone."""
    try:
        body = await request.json()
    except (ValueError, RecursionError):
        return set()
    return set(body) if isinstance(body, dict) else set()


Given = Annotated[set[str], Depends(_names_given)]


def _multipart(*names: str) -> dict[str, Any]:
    fields = {"file": _BINARY} | {name: {"type": "string"} for name in names}
    schema = {"type": "object", "required": ["file"], "properties": fields}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


def _status_of(file: Upload) -> int:
    if file.outcome in TURNED_DOWN:
        return 422
    return 200 if file.duplicate else 202 if file.outcome in ("checking", "failed") else 201


@router.get("/providers", summary="List the providers")
@allow("analyst", "provider")
def list_providers(asking: Asking) -> list[Provider]:
    return list(asking.providers.values())


@router.post("/providers", summary="Add a provider", status_code=201)
@allow("admin")
def add_provider(asking: Asking, details: ProviderDetails) -> Provider:
    return register.add_provider(asking.desk, details)


@router.get("/providers/{provider}", summary="Show a provider, with its contacts")
@allow("analyst", "provider")
def show_provider(asking: Asking, provider: str) -> Provider:
    return asking.provider(provider)


@router.patch("/providers/{provider}", summary="Change some of a provider's details")
@allow("provider")
def change_provider(asking: Asking, provider: str, details: ProviderDetails, given: Given) -> Provider:
    return asking.change_provider(provider, {name: getattr(details, name) for name in given})


@router.put("/providers/{provider}/contacts", summary="Replace a provider's contacts")
@allow("provider")
def replace_contacts(asking: Asking, provider: str, contacts: list[Contact]) -> Provider:
    return asking.change_provider(provider, {"contacts": tuple(contacts)})


@router.get(
    "/providers/{provider}/manifest.{extension}",
    summary="Download a manifest to fill in",
    response_class=Response,
    responses=giving("text/csv", _WORKBOOK),
)
@allow("analyst", "provider")
def manifest_template(asking: Asking, provider: str, extension: Literal["xlsx", "csv"]) -> Response:
    from headwater.providers.template import as_csv, as_workbook

    own = asking.provider(provider)
    headers = {"Content-Disposition": f'attachment; filename="manifest.{extension}"'}
    if extension == "csv":
        return Response(as_csv(own), headers=headers, media_type="text/csv")
    return Response(as_workbook(own, asking.all_series(own.id)), headers=headers, media_type=_WORKBOOK)


@router.get("/formats", summary="List the MIME types that a series or a file may have")
@allow("analyst", "provider")
def list_formats() -> dict[str, str]:
    return {mime_type: known.label for mime_type, known in formats.FORMATS.items()}


@router.get("/series", summary="List the series")
@allow("analyst", "provider")
def list_series(asking: Asking, provider: str = "", overdue: bool | None = None) -> list[Series]:
    return [series for series in asking.all_series(provider) if overdue in (None, series.overdue)]


@router.post("/series", summary="Add a series", status_code=201)
@allow("provider")
def add_series(asking: Asking, details: NewSeries) -> Series:
    return asking.add_series(details.provider or asking.own or "", values_of(details, SeriesDetails))


@router.get("/series/{key}", summary="Show a series")
@allow("analyst", "provider")
def show_series(asking: Asking, key: str) -> Series:
    return asking.series(key)


@router.patch("/series/{key}", summary="Change some of a series' details")
@allow("provider")
def change_series(asking: Asking, key: str, details: SeriesDetails, given: Given) -> Series:
    changed = asking.change_series(key, {name: getattr(details, name) for name in given})
    asking.visit.server.service(Worker).wake()
    return changed


@router.get("/series/{key}/next", summary="Show the details that the next file is likely to have")
@allow("analyst", "provider")
def next_file(asking: Asking, key: str) -> FileDetails:
    return receiving.expected(asking.desk, asking.series(key))


@router.get("/series/{key}/maps", summary="List a series' data maps")
@allow("analyst", "provider")
def list_maps(asking: Asking, key: str) -> list[DataMap]:
    return maps.maps_of(asking.desk, asking.series(key).key)


@router.post("/series/{key}/maps", summary="Add a data map", status_code=201, openapi_extra=_multipart())
@allow("provider", body=bodies.LARGEST_BODY)
async def add_map(asking: Asking, request: Request, key: str) -> DataMap:
    series = await run_in_threadpool(asking.series, key)
    async with bodies.sent_form(request, asking.desk, maps.LARGEST_MAP) as sent:
        added = await run_in_threadpool(maps.add_map, asking.desk, series.key, sent.staged, sent.name)
    asking.visit.server.service(Worker).wake()
    return added


@router.get(
    "/series/{key}/maps/{name}",
    summary="Download a data map",
    response_class=Response,
    responses=giving(BYTES),
)
@allow("analyst", "provider")
def download_map(asking: Asking, key: str, name: str) -> Response:
    found = maps.find_map(asking.desk, asking.series(key).key, name)
    return attachment(asking.desk.store.resources, found.hash, found.name)


@router.delete("/series/{key}/maps/{name}", summary="Remove a data map", status_code=204)
@allow("provider")
def remove_map(asking: Asking, key: str, name: str) -> None:
    maps.remove_map(asking.desk, asking.series(key).key, name)
    asking.visit.server.service(Worker).wake()


@router.post(
    "/series/{key}/files",
    summary="Upload a file, as a form",
    status_code=201,
    responses=_UPLOADED,
    openapi_extra=_multipart(*values_of(FileDetails(), FileDetails)),
)
@allow("provider", body=bodies.LARGEST_BODY)
async def upload(asking: Asking, request: Request, response: Response, key: str) -> Upload:
    series = await run_in_threadpool(asking.series, key)
    async with bodies.sent_form(request, asking.desk) as sent:
        sent.fields = dict(request.query_params) | sent.fields
        file = await run_in_threadpool(bodies.take, asking, series, sent.staged, sent.details())
    response.status_code, response.headers["Location"] = _status_of(file), f"/api/files/{file.id}"
    return file


@router.put(
    "/series/{key}/files/{name}",
    summary="Upload a file, as the request's body",
    status_code=201,
    responses=_UPLOADED,
    openapi_extra={"requestBody": {"required": True, "content": {BYTES: {"schema": _BINARY}}}},
)
@allow("provider", body=bodies.LARGEST_BODY)
async def upload_bytes(
    asking: Asking, request: Request, response: Response, key: str, details: Annotated[FileDetails, Depends()]
) -> Upload:
    series = await run_in_threadpool(asking.series, key)
    await run_in_threadpool(receiving.checked_details, series, details)
    async with bodies.sent_bytes(request, asking.desk) as staged:
        file = await run_in_threadpool(bodies.take, asking, series, staged, details)
    response.status_code, response.headers["Location"] = _status_of(file), f"/api/files/{file.id}"
    return file


@router.get("/files", summary="List the uploaded files, the newest first")
@allow("analyst", "provider")
def list_files(
    asking: Asking,
    provider: str = "",
    series: str = "",
    outcome: Outcome | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
    offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
) -> list[File]:
    return asking.files(provider, series, [outcome] if outcome else [], limit, offset)


@router.get("/files/{file}", summary="Show a file: what was understood, what to fix, and its outcome")
@allow("analyst", "provider")
def show_file(asking: Asking, file: int) -> Upload:
    return asking.file(file)


@router.get(
    "/files/{file}/original",
    summary="Download a file as it came",
    response_class=Response,
    responses=giving(BYTES),
)
@allow("analyst", "provider")
def download_file(asking: Asking, file: int) -> Response:
    found = asking.file(file)
    return attachment(asking.desk.store.resources, found.hash, found.name)


@router.post(
    "/files/{file}/accept", summary="Accept a held file in spite of its errors, or retry a failed one"
)
@allow("provider")
def accept_file(asking: Asking, file: int) -> Upload:
    receiving.accept(asking.desk, asking.file(file).id, as_admin=asking.is_admin)
    asking.visit.server.service(Worker).wake()
    return asking.file(file)
