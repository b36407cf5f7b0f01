"""A collection: its endpoints, sources, log and resources, in `collection/<name>/`."""

import hashlib
import json
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from headwater.files import replacing, together
from headwater.model import limits
from headwater.model.errors import ConfigError
from headwater.model.resource import Endpoint, Resource, Source, Visit
from headwater.workspace.listing import Listing, merged
from headwater.workspace.log import turns
from headwater.workspace.sightings import Sightings
from headwater.workspace.table import Row, Table

DATES = ("entry-date", "start-date", "end-date")
_HEADERS = {
    "endpoint": ("endpoint", "endpoint-url", "parameters", "plugin", *DATES),
    "source": (
        "source", "attribution", "collection", "documentation-url", "endpoint", "licence",
        "organisation", "pipelines", *DATES,
    ),
    "log": ("bytes", "content-type", "elapsed", "endpoint", "resource", "status", *DATES),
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


def hash_of_file(path: Path) -> str:
    limits.check_file_size(path.stat().st_size)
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
        return Table(self._root, f"collection/{self.name}/{name}.csv", _NEEDS[name], dates=DATES)

    @cached_property
    def urls(self) -> dict[str, str]:
        return {row["endpoint"].lower(): row["endpoint-url"] for row in self.table("endpoint")}

    @cached_property
    def endpoints(self) -> dict[str, Endpoint]:
        """By hash. Of two rows for one endpoint the later counts, unless only the earlier is unended."""
        endpoints: dict[str, Endpoint] = {}
        for row in self.table("endpoint"):
            name = row["endpoint"].lower() or hash_of_url(row["endpoint-url"])
            dates = row.day("start-date"), row.day("end-date")
            if name not in endpoints or endpoints[name].end_date or not row["end-date"]:
                endpoints[name] = Endpoint(name, row["endpoint-url"], row["plugin"], _parameters(row), *dates)
        return endpoints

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
                row.day("end-date"),
                row["start-date"],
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
            endpoints = merged(known.endpoints, map(str.lower, endpoints))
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
                merged(known.organisations, organisations),
                merged(known.datasets, datasets),
                min(start, known.start_date),
                end,
                retired=stored_as is None,
            )

        for row in self.table("resource"):
            add(
                _file_name(row, "resource"),
                row.several("endpoints"),
                row.day("start-date"),
                row.day("end-date"),
                row,
            )
        for name, (endpoints, start, end) in self._logged().items():
            if name not in resources:
                add(name, endpoints, start, end)
        return sorted(resources.values(), key=lambda resource: resource.recency)

    @cached_property
    def fetches(self) -> list[Row]:
        """The log, oldest first. Of a run of like results, it may have only the first and the last."""
        return sorted(turns(self.table("log")), key=lambda row: row["entry-date"])

    def _logged(self) -> dict[str, tuple[list[str], str, str]]:
        """Each resource's endpoints, first day, and last day unless it is an endpoint's latest."""
        rows = [row for row in self.fetches if row["resource"]]
        current = set({row["endpoint"]: row["resource"] for row in rows}.values())
        logged: dict[str, tuple[list[str], str, str]] = {}
        for row in rows:
            name, day = _file_name(row, "resource"), row.day("entry-date")
            endpoints, start, _ = logged.get(name, ([], day, ""))
            endpoints.append(row["endpoint"])
            logged[name] = endpoints, start, "" if row["resource"] in current else day
        return logged

    def path(self, name: str) -> Path:
        """Where the resource `name` is kept."""
        return self._files / name

    def has_ended(self, endpoint: str, today: str) -> bool:
        """By its own date, or because all its sources have."""
        own = self.endpoints[endpoint].end_date if endpoint in self.endpoints else ""
        ends = [source.end_date[:10] for source in self.sources.get(endpoint, [])]
        return "" < own <= today or (bool(ends) and all("" < end <= today for end in ends))

    def keep(self, path: Path, name: str) -> None:
        """Stores a file's bytes as the resource `name`."""
        if not self.path(name).exists():
            with replacing(self.path(name)) as draft:
                shutil.copyfile(path, draft)

    def record(
        self, name: str, endpoint: Endpoint, source: Source, now: datetime, content_type: str = ""
    ) -> None:
        """Writes down that the kept resource `name` arrived, and its endpoint and source if they are new."""
        today = now.date().isoformat()
        if endpoint.hash not in self.urls:
            self._append("endpoint", [{
                "endpoint": endpoint.hash,
                "endpoint-url": endpoint.url,
                "parameters": json.dumps(endpoint.parameters) if endpoint.parameters else "",
                "plugin": endpoint.plugin,
                "entry-date": today,
                "start-date": endpoint.start_date,
            }])  # fmt: skip
        if not any(
            (s.organisation, s.datasets) == (source.organisation, source.datasets) and not s.end_date
            for s in self.sources.get(endpoint.hash, [])
        ):
            key = f"{self.name}|{source.organisation}|{endpoint.hash}".encode()
            self._append("source", [{
                "source": hashlib.md5(key, usedforsecurity=False).hexdigest(),
                "attribution": source.attribution,
                "collection": self.name,
                "documentation-url": source.documentation_url,
                "endpoint": endpoint.hash,
                "licence": source.licence,
                "organisation": source.organisation,
                "pipelines": ";".join(source.datasets),
                "entry-date": today,
                "start-date": source.start_date,
            }])  # fmt: skip
        visit = Visit(endpoint.hash, log_time(now), "200", name, content_type)
        self.log([visit], {endpoint.hash: [source]}, today)

    def log(
        self,
        visits: Sequence[Visit],
        sources: Mapping[str, Sequence[Source]],
        today: str,
        ended: Iterable[str] = (),
    ) -> None:
        """Adds to log.csv and brings resource.csv up to date, writing each once for all the visits.

        `sources` take what their endpoints gave, and the endpoints `ended` give nothing any more.
        """
        listing = Listing(visits, sources, ended)
        changes, unlisted = listing.changes(self.table("resource"), self.sightings(), today)
        with together():
            if unlisted:
                # One that only the log had keeps the day and the publishers that it had there.
                logged = {resource.hash: resource for resource in self.resources}
                new = [logged.get(name) or Resource(name, "", start_date=today) for name in unlisted]
                rows = [listing.row(one) | {"bytes": self._size(one.hash)} for one in new]
                self.table("resource").append(_HEADERS["resource"], rows, changes)
            else:
                self.table("resource").update(changes)
            if visits:
                self._append("log", map(self._log_row, visits))
        for stale in ("urls", "endpoints", "sources", "resources", "fetches"):
            vars(self).pop(stale, None)

    def sightings(self) -> Sightings:
        return Sightings(self.fetches, self._files.with_name("log"))

    def _log_row(self, visit: Visit) -> dict[str, str]:
        return {
            "bytes": self._size(visit.resource) if visit.resource else "",
            "content-type": visit.content_type,
            "elapsed": "" if visit.seconds is None else f"{visit.seconds:.3f}",
            "endpoint": visit.endpoint,
            "resource": visit.resource,
            "status": visit.status,
            "entry-date": visit.time,
        }

    def _size(self, name: str) -> str:
        return str(self.path(name).stat().st_size)

    def _append(self, name: str, rows: Iterable[dict[str, str]]) -> None:
        table = self.table(name)
        if name == "log" and (layout := table.layout()):
            rows = ({column: row[column] for column in row.keys() & layout.columns} for row in rows)
        table.append(_HEADERS[name], rows)


def log_time(now: datetime) -> str:
    return now.replace(tzinfo=None).isoformat()


def _parameters(row: Row) -> dict[str, Any]:
    try:
        parameters = json.loads(row["parameters"] or "{}")
    except (ValueError, RecursionError):
        parameters = None
    if not isinstance(parameters, dict):
        remedy = 'Write them like {"max_page_size": 100}, or leave the cell blank.'
        raise ConfigError(row.place, "parameters is not a JSON object", remedy)
    return parameters


def _file_name(row: Row, column: str) -> str:
    if not _FILE_NAME.fullmatch(name := row.required(column)):
        raise ConfigError(
            row.place, f"'{name}' is not a resource's hash", "Give the file's name in resource/."
        )
    return name


def is_gone(row: Row) -> bool:
    """Whether a row of old-resource.csv or old-entity.csv retires (410) and does not move (301)."""
    if (status := row.integer("status")) not in (301, 410):
        raise ConfigError(row.place, f"the status is {status}", "Use 301 for moved, or 410 for gone.")
    return status == 410


def _stand_in(row: Row) -> tuple[str, str | None]:
    return row.required("old-resource"), None if is_gone(row) else _file_name(row, "resource")
