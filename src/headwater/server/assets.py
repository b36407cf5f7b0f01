"""The stylesheet, the scripts, and the islands that Vite builds into static/bundle."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from headwater.server.subject import allow

STATIC = Path(__file__).with_name("static")
_FILES = StaticFiles(directory=STATIC)

router = APIRouter(include_in_schema=False)


class Bundled(NamedTuple):
    script: str
    styles: list[str]


@router.get("/static/{path:path}")
@allow("public")
async def static_file(path: str, request: Request) -> Response:
    response = await _FILES.get_response(path, request.scope)
    is_versioned = "v" in request.query_params or path.startswith("bundle/assets/")
    response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_versioned else "no-cache"
    return response


def compressing(app: ASGIApp) -> ASGIApp:
    """Static files only: the size of a compressed page can give away the tokens in it."""
    compressed = GZipMiddleware(app, compresslevel=5)

    async def choose(scope: Scope, receive: Receive, send: Send) -> None:
        await (compressed if scope["path"].startswith("/static/") else app)(scope, receive, send)

    return choose


def static(name: str) -> str:
    """An address that changes when the file does."""
    found = (STATIC / name).stat()
    return f"/static/{name}?v={int(found.st_mtime):x}{found.st_size:x}"


def bundled(name: str) -> Bundled | None:
    """The files of the Vite entry with this name, if it has been built."""
    manifest = next((STATIC / "bundle").rglob("manifest.json"), None)
    chunks: dict[str, Any] = json.loads(manifest.read_bytes()) if manifest else {}

    def styles(key: str, seen: set[str]) -> Iterator[str]:
        seen.add(key)
        for imported in chunks[key].get("imports", ()):
            if imported not in seen:
                yield from styles(imported, seen)
        yield from (f"/static/bundle/{file}" for file in chunks[key].get("css", ()))

    for key, chunk in chunks.items():
        if chunk.get("isEntry") and chunk.get("name") == name:
            return Bundled(f"/static/bundle/{chunk['file']}", list(styles(key, set())))
    return None
