"""What a dataset or a table is: its title, its fields, its terms of use and the ways to get it."""

import re
from contextlib import suppress
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel

from headwater.harvest import places
from headwater.model.errors import ConfigError
from headwater.publish.formats import FORMATS
from headwater.server.reading.readable import Readable
from headwater.server.reading.shelf import Reader
from headwater.workspace import yaml
from headwater.workspace.declaration import Declaration

_LINK = re.compile(r"\[([^\]]*)\]\((https?://[^)\s]+)\)")
_WEB = re.compile(r'https?://[^\s<>"{}|\\^`]+')
# By extension: a name for people, and the media type.
DOWNLOADS = {
    "csv": ("CSV", "text/csv"),
    "geojson": ("GeoJSON", "application/geo+json"),
    "gpkg": ("GeoPackage", "application/geopackage+sqlite3"),
    "parquet": ("Parquet", "application/vnd.apache.parquet"),
    "jsonl": ("JSON lines", "application/x-ndjson"),
    "xlsx": ("Excel", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    "sqlite3": ("SQLite", "application/vnd.sqlite3"),
}
assert DOWNLOADS.keys() == {extensions[0] for extensions in FORMATS.values()}


class Source(BaseModel):
    """The terms on which one organisation's data is passed on."""

    organisation: str
    name: str
    licence: str
    licence_url: str | None
    attribution: str
    documentation_url: str | None


class Summary(BaseModel):
    name: str
    title: str
    description: str
    kind: Literal["dataset", "table", "ontology", "view"]
    public: bool
    # False where the caller sees only the rows from its own files.
    whole: bool
    # Null for a view.
    rows: int | None
    has_geometry: bool
    published_at: str


class Description(Summary):
    # Each one's type, by its name.
    fields: dict[str, str]
    sources: list[Source]
    # Each one's path, by its extension.
    downloads: dict[str, str]


def summary(reader: Reader, readable: Readable) -> Summary:
    title, description = _titled(reader, readable)
    return Summary(
        name=readable.name,
        title=title or readable.name,
        description=description,
        kind=readable.kind,
        public=readable.name in reader.public,
        whole=readable.whole,
        rows=None if readable.kind == "view" else readable.count,
        has_geometry=bool(readable.shapes),
        published_at=readable.publication.published_at,
    )


def described(reader: Reader, readable: Readable) -> Description:
    return Description(
        **dict(summary(reader, readable)),
        fields={name: kind.base for name, kind in readable.columns.items()},
        sources=sources(readable),
        downloads=downloads(readable),
    )


def sources(readable: Readable) -> list[Source]:
    """A specification writes its licences in Markdown."""
    return [
        Source(
            organisation=credit.organisation,
            name=credit.name or credit.organisation,
            licence=_LINK.sub(r"\1", credit.licence),
            licence_url=web_address(link[2] if (link := _LINK.search(credit.licence)) else credit.licence),
            attribution=_LINK.sub(r"\1", credit.attribution),
            documentation_url=web_address(credit.documentation_url),
        )
        for credit in readable.credits
    ]


def downloads(readable: Readable) -> dict[str, str]:
    wanted = (name for name in DOWNLOADS if readable.shapes or name not in ("geojson", "gpkg"))
    return {
        name: f"/api/datasets/{quote(readable.name)}/download.{name}"
        for name in wanted
        if is_exported(readable) or name != "sqlite3"
    }


def is_exported(readable: Readable) -> bool:
    """Whether its downloads are those of `headwater export`. Others are written from its rows."""
    return readable.whole and readable.kind != "view" and readable.name != places.TABLE


def web_address(text: str) -> str | None:
    """Only what is safe to link to."""
    return text if _WEB.fullmatch(text) else None


def _titled(reader: Reader, readable: Readable) -> tuple[str, str]:
    """A mistake in a file is for the next build to report."""
    if readable.name == places.TABLE:
        return "Harvested places", "The places in the documents of every harvested source."
    with suppress(ConfigError, OSError):
        folder = reader.visit.folder
        if readable.kind == "dataset" and (path := folder.declared.get(readable.name)):
            declared = reader.shelf.small.get(
                path,
                lambda: yaml.load(path, path.name, "").convert(Declaration, "fields"),
                path.stat().st_mtime_ns,
            )
            return declared.name, declared.description
        if readable.kind == "dataset" and (row := folder.specification.datasets.get(readable.name)):
            return row["name"], row["description"][:1].upper() + row["description"][1:]
    return "", ""
