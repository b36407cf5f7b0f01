"""Finds the mistakes in a collection's own tables."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from headwater.model.directory import Directory
from headwater.model.errors import Place, suggest
from headwater.model.resource import Endpoint
from headwater.workspace.collection import Collection, hash_of_url
from headwater.workspace.findings import SHA256, Findings
from headwater.workspace.log import turns
from headwater.workspace.table import OnMistake, Row, Table, caught

_TABLES = ("endpoint", "source", "resource", "old-resource", "log")


class Known(NamedTuple):
    """The names that a collection's rows may use."""

    datasets: Sequence[str]
    # Empty if the workspace does not list them, and then any will do.
    licences: Sequence[str]
    directory: Directory

    def check_organisation(self, name: str, place: Place, findings: Findings) -> None:
        if name and self.directory.curies and not self.directory.resolve(name):
            findings.unknown_organisation(name, place)

    def check_datasets(self, names: Sequence[str], place: Place, findings: Findings) -> None:
        for name in (name for name in names if name not in self.datasets):
            remedy = _suggestion(name, tuple(self.datasets), f"Declare it in datasets/{name}.yaml.")
            findings.add("unknown dataset", place, f"there is no dataset '{name}'", remedy)


class Hashes(NamedTuple):
    endpoint: set[str]
    resource: set[str]

    def check_scope(self, row: Row, findings: Findings) -> None:
        what = "resource" if row["resource"] else "endpoint"
        # A build takes either kind of hash from either column.
        if row[what].lower() not in self.endpoint:
            findings.check_hash(what, row[what], self.resource, row.place)


# One misspelling may fill a column, and the search for a near name is slow.
_suggestion = lru_cache(maxsize=256)(suggest)


class _Rows(Table):
    def __init__(self, rows: Sequence[Row]) -> None:
        self._held = rows

    def __iter__(self) -> Iterator[Row]:
        return iter(self._held)


class _Excerpt(Collection):
    """A collection of just these rows, which meet the very checks that a command would make."""

    def __init__(self, rows: Mapping[str, Sequence[Row]]) -> None:
        super().__init__(Path(), "")
        self._rows = rows

    def table(self, name: str) -> Table:
        return _Rows(self._rows.get(name, ()))

    @cached_property
    def fetches(self) -> list[Row]:
        return list(self.table("log"))


def lint_collection(collection: Collection, known: Known, findings: Findings) -> Hashes:
    """Returns the hashes that its rules may name."""
    on_mistake = findings.of("bad table")
    rows = {name: list(collection.table(name).rows(on_mistake)) for name in _TABLES if name != "log"}
    rows["log"] = list(turns(collection.table("log"), on_mistake))
    for name in _TABLES:
        _read_each(name, rows[name], on_mistake)
    hashes = Hashes(
        {row["endpoint"].lower() or hash_of_url(row["endpoint-url"]) for row in rows["endpoint"]},
        {row["resource"].lower() for row in (*rows["resource"], *rows["log"])},
    )
    _endpoints(rows["endpoint"], {row["endpoint"].lower() for row in rows["source"]}, findings)
    _sources(rows["source"], hashes, known, findings)
    for row in rows["resource"]:
        known.check_datasets(row.several("datasets"), row.place, findings)
    for row in rows["old-resource"]:
        findings.check_hash("resource", row["old-resource"], hashes.resource, row.place)
    return hashes


def endpoints_of(collection: Collection, findings: Findings) -> Iterator[tuple[Place, Endpoint]]:
    """Those whose rows have no mistake."""

    def read(row: Row) -> tuple[Place, Endpoint]:
        [endpoint] = _Excerpt({"endpoint": [row]}).endpoints.values()
        return row.place, endpoint

    return collection.table("endpoint").each(read, findings.of("bad table"))


def _read_each(table: str, rows: Sequence[Row], on_mistake: OnMistake) -> None:
    """Halves the rows until each that would stop a command stands alone."""
    mistakes: list[Exception] = []
    with caught(on_mistake if len(rows) == 1 else mistakes.append):
        excerpt = _Excerpt({table: rows})
        excerpt.endpoints, excerpt.sources, excerpt.resources  # noqa: B018 - read for their mistakes
    if mistakes and rows:
        _read_each(table, rows[: len(rows) // 2], on_mistake)
        _read_each(table, rows[len(rows) // 2 :], on_mistake)


def _endpoints(rows: Sequence[Row], sourced: set[str], findings: Findings) -> None:
    for row in rows:
        name, right = row["endpoint"].lower(), hash_of_url(row["endpoint-url"])
        if name and not SHA256.fullmatch(name):
            problem = f"the endpoint '{name}' is not a SHA-256"
            findings.add("malformed hash", row.place, problem, f"Its URL's is {right}.")
        elif name not in ("", right, hash_of_url(row.verbatim("endpoint-url"))):
            problem = f"{name[:12]} is not the SHA-256 of its URL, which starts {right[:12]}"
            remedy = "If the URL has changed, retire this endpoint and add the new one."
            findings.add("endpoint is not its URL's hash", row.place, problem, remedy)
        if (name or right) not in sourced and not row["end-date"]:
            problem = f"no source names the endpoint {(name or right)[:12]}, so it feeds no dataset"
            findings.add("endpoint with no source", row.place, problem, "Add a source, or retire it.")


def _sources(rows: Sequence[Row], hashes: Hashes, known: Known, findings: Findings) -> None:
    for row in rows:
        name, licence = row["endpoint"].lower(), row["licence"]
        if name and not SHA256.fullmatch(name):
            findings.check_hash("endpoint", name, hashes.endpoint, row.place)
        elif name not in hashes.endpoint and not row["end-date"]:
            # digital-land lists a publisher that has yet to publish with a blank, and those are many.
            kind = "source with no endpoint" if name else "source with no endpoint yet"
            problem = f"endpoint.csv has no {name[:12]}" if name else "endpoint is blank"
            findings.add(kind, row.place, problem, "Add the endpoint, or end the source.")
        if licence and known.licences and licence not in known.licences:
            remedy = _suggestion(licence, tuple(known.licences), "Mend it, or add it there.")
            findings.add("unknown licence", row.place, f"licence.csv has no '{licence}'", remedy)
        known.check_organisation(row["organisation"], row.place, findings)
        known.check_datasets(row.several("pipelines") or row.several("datasets"), row.place, findings)
