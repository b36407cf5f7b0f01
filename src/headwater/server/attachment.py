"""Files in responses."""

import weakref
from functools import partial
from typing import BinaryIO
from urllib.parse import quote

from fastapi import HTTPException, Response
from fastapi.responses import FileResponse, StreamingResponse

from headwater.model.limits import MIB
from headwater.store.folder import Folder, LocalFolder

BYTES = "application/octet-stream"


def attachment(folder: Folder, resource: str, name: str) -> Response:
    """Somebody's file. Never under its own type, or a provider's page could run in an admin's browser."""
    if not folder.stamp(resource):
        raise HTTPException(410, "The original has been deleted from the server.")
    if isinstance(folder, LocalFolder):
        return FileResponse(folder.path / resource, media_type=BYTES, filename=name)
    disposition = f"attachment; filename*=utf-8''{quote(name)}"
    return streamed(folder.stream(resource), folder.size(resource), BYTES, disposition)


def streamed(file: BinaryIO, size: int, media_type: str, disposition: str) -> Response:
    """The file is closed however the request ends."""
    headers = {"Content-Length": str(size), "Content-Disposition": disposition, "Vary": "Accept"}
    response = StreamingResponse(iter(partial(file.read, MIB), b""), 200, headers, media_type)
    weakref.finalize(response, file.close)
    return response
