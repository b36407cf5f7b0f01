"""A collection: its endpoints, sources, log and resources, in `collection/<name>/`."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from pathlib import Path

from headwater.files import replacing
from headwater.model.errors import ConfigError
from headwater.model.resource import Resource, Source
from headwater.workspace.table import Row, Table

_DATES = ("entry-date", "start-date", "end-date")
_HEADERS = {
    "endpoint": ("endpoint", "endpoint-url", "parameters", "plugin", *_DATES),
    "source": (
        "source", "attribution", "collection", "documentation-url", "endpoint", "licence",
        "organisation", "pipelines", *_DATES,
    ),
    "log": ("bytes", "content-type", "elapsed", "endpoint", "resource", "status", *_DATES),
    "resource": ("resource", "bytes", "organisations", "datasets", "endpoints", "start-date", "end-date"),
}  # fmt: skip
_NEEDS = {
    "endpoint": ("endpoint", "endpoint-url"),
    "source": ("endpoint",),
    "log": ("endpoint", "resource"),
    "resource": ("resource",),
    "old-resource": ("old-resource", "status"),
}
_FILE_NAME = re.compile(r"\w[\w.-]*")
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d.*)?")


def hash_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_of_url(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()


class Collection:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name
        self._root = root
        self._files = root / "collection" / name / "resource"

    def table(self, name: str) -> Table:
        return Table(self._root, f"collection/{self.name}/{name}.csv", _NEEDS[name])

    @cached_property
    def urls(self) -> dict[str, str]:
        return {row["endpoint"].lower(): row["endpoint-url"] for row in self.table("endpoint")}

    @cached_property
    def sources(self) -> dict[str, list[Source]]:
        """By endpoint."""
        sources: dict[str, list[Source]] = {}
        for row in self.table("source"):
            source = Source(
                row["endpoint"].lower(),
                row["organisation"],
                row.several("pipelines") or row.several("datasets"),
                row["licence"],
                row["attribution"],
                row["documentation-url"],
                row["end-date"],
            )
            sources.setdefault(source.endpoint, []).append(source)
        return sources

    @cached_property
    def resources(self) -> list[Resource]:
        """Those in resource.csv, and any that only the log has yet; oldest first."""
        stand_ins = dict(map(_stand_in, self.table("old-resource")))
        resources: dict[str, Resource] = {}

        def add(name: str, endpoints: Iterable[str], start: str, end: str, row: Row | None = None) -> None:
            known = resources.get(name, Resource(name, "", start_date=start))
            endpoints = _merged(known.endpoints, map(str.lower, endpoints))
            organisations, datasets = (
                (row.several("organisations"), row.several("datasets")) if row else ((), ())
            )
            if not (organisations and datasets):
                sources = [
                    s for e in endpoints for s in self.sources.get(e, []) if not "" < s.end_date < start
                ]
                organisations = organisations or tuple(source.organisation for source in sources)
                datasets = datasets or tuple(dataset for source in sources for dataset in source.datasets)
            stored_as = stand_ins.get(name, name)
            resources[name] = Resource(
                name,
                str(self._files / (stored_as or name)),
                endpoints,
                _merged(known.organisations, organisations),
                _merged(known.datasets, datasets),
                min(start, known.start_date),
                end,
                retired=stored_as is None,
            )

        for row in self.table("resource"):
            add(
                _file_name(row, "resource"),
                row.several("endpoints"),
                _date(row, "start-date"),
                _date(row, "end-date"),
                row,
            )
        for name, (endpoints, start, end) in self._logged().items():
            if name not in resources:
                add(name, endpoints, start, end)
        return sorted(resources.values(), key=lambda resource: resource.recency)

    def _logged(self) -> dict[str, tuple[list[str], str, str]]:
        """Each resource's endpoints, first day, and last day unless it is an endpoint's latest."""
        rows = sorted(
            (row for row in self.table("log") if row["resource"]), key=lambda row: row["entry-date"]
        )
        current = set({row["endpoint"]: row["resource"] for row in rows}.values())
        logged: dict[str, tuple[list[str], str, str]] = {}
        for row in rows:
            name, day = _file_name(row, "resource"), _date(row, "entry-date")
            endpoints, start, _ = logged.get(name, ([], day, ""))
            endpoints.append(row["endpoint"])
            logged[name] = endpoints, start, "" if row["resource"] in current else day
        return logged

    def keep(self, path: Path, name: str) -> None:
        """Stores a file's bytes as the resource `name`."""
        if not (self._files / name).exists():
            with replacing(self._files / name) as draft:
                shutil.copyfile(path, draft)

    def record(self, name: str, url: str, source: Source, now: datetime) -> None:
        """Writes down that the kept resource `name` arrived."""
        today, size = now.date().isoformat(), str((self._files / name).stat().st_size)
        endpoint, datasets = source.endpoint, ";".join(source.datasets)
        if endpoint not in self.urls:
            self._append("endpoint", {"endpoint": endpoint, "endpoint-url": url, "entry-date": today})
        if not any(
            s.organisation == source.organisation and s.datasets == source.datasets
            for s in self.sources.get(endpoint, [])
        ):
            key = f"{self.name}|{source.organisation}|{endpoint}".encode()
            self._append("source", {
                "source": hashlib.md5(key, usedforsecurity=False).hexdigest(),
                "attribution": source.attribution,
                "collection": self.name,
                "documentation-url": source.documentation_url,
                "endpoint": endpoint,
                "licence": source.licence,
                "organisation": source.organisation,
                "pipelines": datasets,
                "entry-date": today,
            })  # fmt: skip
        self._make_current(name, size, source, today)
        self._append("log", {
            "bytes": size,
            "endpoint": endpoint,
            "resource": name,
            "status": "200",
            "entry-date": now.replace(tzinfo=None).isoformat(),
        })  # fmt: skip

    def _make_current(self, name: str, size: str, source: Source, today: str) -> None:
        """Ends what the endpoint gave before, and lists the resource or extends its row."""
        brought = {
            "organisations": [source.organisation],
            "datasets": source.datasets,
            "endpoints": [source.endpoint],
        }
        changes: dict[int, dict[str, str]] = {}
        listed = False
        for row in self.table("resource"):
            if row["resource"] == name:
                listed = True
                changes[row.line] = {k: ";".join(_merged(row.several(k), v)) for k, v in brought.items()} | {
                    "end-date": ""
                }
            elif row.several("endpoints") == (source.endpoint,) and not row["end-date"]:
                changes[row.line] = {"end-date": today}
        self.table("resource").update(changes)
        if not listed:
            cells = {column: ";".join(values) for column, values in brought.items()}
            self._append("resource", {"resource": name, "bytes": size, "start-date": today} | cells)

    def _append(self, table: str, row: dict[str, str]) -> None:
        self.table(table).append(_HEADERS[table], [row])


def _merged(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group if item))


def _file_name(row: Row, column: str) -> str:
    if not _FILE_NAME.fullmatch(name := row.required(column)):
        raise ConfigError(
            row.place, f"'{name}' is not a resource's hash", "Give the file's name in resource/."
        )
    return name


def _date(row: Row, column: str) -> str:
    if not _ISO_DATE.fullmatch(text := row[column]):
        raise ConfigError(row.place, f"{column} '{text}' is not an ISO date", "Write it like 2024-03-31.")
    return text[:10]


def is_gone(row: Row) -> bool:
    """Whether a row of old-resource.csv or old-entity.csv retires (410) and does not move (301)."""
    if (status := row.integer("status")) not in (301, 410):
        raise ConfigError(row.place, f"the status is {status}", "Use 301 for moved, or 410 for gone.")
    return status == 410


def _stand_in(row: Row) -> tuple[str, str | None]:
    return row.required("old-resource"), None if is_gone(row) else _file_name(row, "resource")
