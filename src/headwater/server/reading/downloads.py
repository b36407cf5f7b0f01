"""Whole tables and the results of queries as files."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from fastapi import Response
from fastapi.responses import FileResponse

from headwater.files import replacing
from headwater.model.settings import fingerprint
from headwater.publish.formats import FORMATS, Layout, format_of
from headwater.read.lines import as_text
from headwater.server.attachment import streamed
from headwater.server.reading.about import DOWNLOADS, is_exported
from headwater.server.reading.provenance import ScopedStore
from headwater.server.reading.readable import Readable, ReadableDataset
from headwater.server.reading.shelf import Reader
from headwater.values.types import type_of

_BATCH_ROWS = 50_000
# The one before the newest may be about to be sent.
_KEPT = 2


def download(reader: Reader, readable: Readable, extension: str) -> Response:
    """Written once for each version."""
    # Only SQLite holds more than the rows.
    scope = reader.scope if reader.scope.unlimited and extension == "sqlite3" else readable.scope
    audience = fingerprint(scope.unlimited, None if readable.whole else reader.visit.caller.organisation)
    path = (
        reader.shelf.downloads / readable.name / f"{audience}.{extension}" / f"{readable.version}.{extension}"
    )
    headers = {"ETag": f'"{audience}-{readable.version}-{extension}"', "Cache-Control": "private, no-cache"}
    if headers["ETag"] in reader.visit.request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)

    def make() -> None:
        from headwater.publish.export import export

        with reader.lane.turn(), TemporaryDirectory(prefix="headwater-") as scratch:
            if is_exported(readable):
                store = reader.store
                if isinstance(readable, ReadableDataset):
                    store = ScopedStore(readable, scope, Path(scratch))
                export(store, readable.name, path, None)
            else:
                _write(path, readable.layout._replace(rows=readable.count), _batches(readable))
        for old in sorted(path.parent.glob("[!.]*"), key=lambda file: file.stat().st_mtime_ns)[:-_KEPT]:
            old.unlink(missing_ok=True)

    reader.shelf.small.get(path, make)
    if not path.exists():
        # The cache can be deleted at any time.
        make()
    return FileResponse(path, 200, headers, DOWNLOADS[extension][1], filename=f"{readable.name}.{extension}")


def result_file(rows: pl.DataFrame, layout: Layout, extension: str) -> Response:
    name = f"{layout.name}.{extension}"
    return sent_once(lambda path: _write(path, layout, [rows]), name, DOWNLOADS[extension][1], "attachment")


def sent_once(write: Callable[[Path], None], name: str, media_type: str, disposition: str) -> Response:
    """A file with no name on the disk, so that it goes however the request ends."""
    with TemporaryDirectory(prefix="headwater-") as folder:
        write(path := Path(folder, name))
        return streamed(path.open("rb"), path.stat().st_size, media_type, f'{disposition}; filename="{name}"')


def _batches(readable: Readable) -> Iterator[pl.DataFrame]:
    for start in range(0, readable.count or 1, _BATCH_ROWS):
        yield readable.take(np.arange(start, min(start + _BATCH_ROWS, readable.count)))[
            list(readable.columns)
        ]


def _write(path: Path, layout: Layout, batches: Iterable[pl.DataFrame]) -> None:
    with replacing(path, path.suffix) as draft:
        import_module(f"headwater.publish.{format_of(path, None, FORMATS, 'format')}").write(
            draft, layout, map(flattened, batches)
        )


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """With only the types that a stored table can have. Lists and structs become JSON, and times UTC."""
    zoned = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    texts = (column for column in rows if type_of(column.dtype).base in ("text", "json"))
    return rows.with_columns(zoned, *(as_text(column).alias(column.name) for column in texts))
