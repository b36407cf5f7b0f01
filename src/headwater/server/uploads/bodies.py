"""Files in requests, streamed to disk as they come."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from fastapi import HTTPException, Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from headwater.api.context import local_executor
from headwater.model.errors import UsageError
from headwater.model.limits import MIB
from headwater.model.profile import Flags
from headwater.providers import staging
from headwater.providers.desk import Desk, DetailsError
from headwater.providers.receiving import receive
from headwater.providers.records import FileDetails, Series, Upload, values_of
from headwater.server.uploads.rights import Rights
from headwater.server.uploads.worker import Worker

LARGEST_BODY = staging.LARGEST_FILE + MIB
# A larger file is checked in the background.
_CHECKED_AT_ONCE = 16 * MIB
_FIELD_BYTES, _MOST_PARTS = 64 * 1024, 50


@dataclass
class Sent:
    staged: staging.Staged
    name: str = ""
    fields: dict[str, str] = field(default_factory=dict)

    def details(self) -> FileDetails:
        known = values_of(FileDetails(), FileDetails)
        given = {name.replace("-", "_"): text for name, text in self.fields.items() if name != "csrf"}
        for name in given.keys() - known.keys():
            raise DetailsError({name[:40]: f"A file has no detail '{name[:40]}'. Use: {', '.join(known)}."})
        accepted = given.get("accept_errors", "").lower() in ("on", *Flags().yes)
        known |= given | {"name": given.get("name") or self.name, "accept_errors": accepted}
        return FileDetails(**known)


class _Parts:
    """Hands the one file of a multipart body to a spool, and keeps the other fields."""

    def __init__(self, boundary: bytes, spool: staging.Spool) -> None:
        self.fields: dict[str, bytearray] = {}
        self.name, self.has_file, self.is_whole = "", False, False
        self._spool, self._header, self._headers = spool, [bytearray(), bytearray()], dict[bytes, bytes]()
        self._sink: Callable[[bytes], None] = spool.write
        self.parser = MultipartParser(boundary, {
            "on_header_field": lambda data, start, end: _extend(self._header[0], data[start:end]),
            "on_header_value": lambda data, start, end: _extend(self._header[1], data[start:end]),
            "on_header_end": self._end_header,
            "on_headers_finished": self._start_part,
            "on_part_data": lambda data, start, end: self._sink(data[start:end]),
            "on_end": lambda: setattr(self, "is_whole", True),
        })  # fmt: skip

    def _end_header(self) -> None:
        if self._header[0].lower() == b"content-disposition":
            self._headers = parse_options_header(bytes(self._header[1]))[1]
        self._header = [bytearray(), bytearray()]

    def _start_part(self) -> None:
        options, self._headers = self._headers, {}
        name = options.get(b"name", b"").decode(errors="replace")
        if b"filename" in options or name == "file":
            if self.has_file:
                raise UsageError("Send one file at a time, or many by FTP.")
            self.name, self.has_file = options.get(b"filename", b"").decode(errors="replace"), True
            self._sink = self._spool.write
        elif len(self.fields) < _MOST_PARTS:
            value = self.fields[name] = bytearray()
            self._sink = lambda data: _extend(value, data)
        else:
            raise UsageError("The form has too many fields.")


def _extend(value: bytearray, data: bytes) -> None:
    value += data
    if len(value) > _FIELD_BYTES:
        raise UsageError("A field of the form is too long.")


@asynccontextmanager
async def sent_form(request: Request, desk: Desk, most: int = staging.LARGEST_FILE) -> AsyncIterator[Sent]:
    kind, options = parse_options_header(request.headers.get("content-type", ""))
    if kind != b"multipart/form-data" or not options.get(b"boundary"):
        raise HTTPException(415, "Send multipart/form-data, with the file in the field `file`.")
    async with _spooling(request, desk, most) as spool:
        try:
            parts = _Parts(options[b"boundary"], spool)
            await _pump(request, parts.parser.write)
        except FormParserError:
            raise UsageError("The request is not well-formed multipart/form-data.") from None
        if not (parts.is_whole and parts.has_file):
            raise UsageError(
                "Send the file in the field `file`." if parts.is_whole else "The request was cut short."
            )
        fields = {name: value.decode(errors="replace") for name, value in parts.fields.items()}
        yield Sent(await run_in_threadpool(spool.finish), parts.name, fields)


@asynccontextmanager
async def sent_bytes(request: Request, desk: Desk) -> AsyncIterator[staging.Staged]:
    async with _spooling(request, desk, staging.LARGEST_FILE) as spool:
        await _pump(request, spool.write)
        yield await run_in_threadpool(spool.finish)


@asynccontextmanager
async def _spooling(request: Request, desk: Desk, most: int) -> AsyncIterator[staging.Spool]:
    try:
        room = await run_in_threadpool(staging.room_for, desk)
        staging.check_size(int(request.headers.get("content-length", 0)) - MIB, most, room)
        async with contextmanager_in_threadpool(staging.spooling(desk, most)) as spool:
            yield spool
    except staging.TooLargeError as error:
        raise HTTPException(413, str(error)) from None


async def _pump(request: Request, write: Callable[[bytes], object]) -> None:
    held, size = [], 0
    async for chunk in request.stream():
        held.append(chunk)
        if (size := size + len(chunk)) >= MIB:
            await run_in_threadpool(write, b"".join(held))
            held, size = [], 0
    await run_in_threadpool(write, b"".join(held))


def take(asking: Rights, series: Series, staged: staging.Staged, details: FileDetails) -> Upload:
    """Catalogues the file, checks it if that is quick, and leaves the rest to the worker."""
    from headwater.providers.processing import check_at_once

    received = receive(asking.desk, series, staged, details, "web", asking.visit.caller.name)
    if not received.duplicate and received.size <= _CHECKED_AT_ONCE:
        with local_executor() as executor:
            check_at_once(asking.desk, series, received, executor)
    file = replace(asking.file(received.id), duplicate=received.duplicate)
    if file.outcome in ("checking", "accepted"):
        asking.visit.server.service(Worker).wake()
    return file
