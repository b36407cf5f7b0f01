"""A line of an original file, as the build read it, for staff and for the file's own provider."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response

from headwater.access.errors import NotFoundError
from headwater.model.resource import Resource
from headwater.read.detect import open_file
from headwater.read.lines import Reading as FileReading
from headwater.server.attachment import attachment
from headwater.server.reading import about
from headwater.server.reading.provenance import may_open
from headwater.server.reading.shelf import Queued, Reader, Reading
from headwater.server.subject import allow
from headwater.stages.header import Mapper
from headwater.store.folder import Folder, folder_at
from headwater.store.store import bucket_of

_AROUND, _HEADER_WITHIN, _MOST_CELLS = 5, 30, 200

router = APIRouter(prefix="/datasets/{name}/files/{resource}")


def _find(reader: Reader, name: str, resource: str) -> tuple[Resource, Folder]:
    """With the folder that has its bytes: the collection's, or else its copy in S3."""
    folder = reader.visit.folder
    is_open = may_open(reader, resource) and name in folder.dataset_names
    known = folder.resources(folder.dataset(name)) if is_open else []
    for found in (own for own in known if own.hash == resource):
        homes = folder_at(Path(found.path).parent), bucket_of(folder, folder.dataset(name).collection)
        for home in (home for home in homes if home and home.stamp(Path(found.path).name)):
            return found, home
    raise NotFoundError(f"{name} has no such file, or it is no longer kept.")


@router.get("")
@allow("analyst", "provider")
def line_page(
    reader: Queued, name: str, resource: str, line: Annotated[int, Query(ge=0)] = 1, column: str = ""
) -> Response:
    readable = reader.find(name)
    found, home = _find(reader, readable.name, resource)
    dataset, book = reader.visit.folder.with_rules(readable.name)
    rules = book.for_resource(found)
    names_fields = Mapper(dataset, rules).names_fields
    reading = FileReading(rules.convert, dataset.profile.encodings, names_fields)
    with reader.lane.turn(), home.opened(Path(found.path).name) as path:
        top, near = _lines(path, reading, line)
    header = max(top, key=names_fields, default=[])
    width = max(map(len, [header, *near.values()]))
    return reader.visit.page(
        "reading/original.html",
        about=about.summary(reader, readable),
        resource=found,
        reading=reading,
        line=line,
        column=column,
        header=[(header[at] if at < len(header) else "") or f"Column {at + 1}" for at in range(width)],
        lines={number: cells + [""] * (width - len(cells)) for number, cells in near.items()},
        step=2 * _AROUND + 1,
        more=line + _AROUND in near,
    )


def _lines(path: Path, reading: FileReading, line: int) -> tuple[list[list[str]], dict[int, list[str]]]:
    """The first lines, and those around one, by their numbers. It reads no further than it must."""
    top: list[list[str]] = []
    near: dict[int, list[str]] = {}
    passed = 0
    with closing(open_file(path, reading)) as batches:
        for batch in batches:
            first = reading.first_line + passed
            top = top or [_cells(own) for own in batch.head(_HEADER_WITHIN).to_list()]
            wanted = range(max(line - _AROUND, first), min(line + _AROUND + 1, first + len(batch)))
            near |= {number: _cells(batch[number - first].to_list()) for number in wanted}
            passed += len(batch)
            if first + len(batch) > line + _AROUND:
                break
    return top, near


def _cells(line: list[str | None]) -> list[str]:
    return [cell or "" for cell in line[:_MOST_CELLS]]


@router.get("/original")
@allow("analyst", "provider")
def original(reader: Reading, name: str, resource: str) -> Response:
    found, home = _find(reader, reader.find(name).name, resource)
    return attachment(home, Path(found.path).name, resource)
