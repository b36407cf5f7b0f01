"""Where an entity's values came from and how they changed, as far as the caller may know."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from headwater.datasets.why import Candidate, explain
from headwater.model import columns as c
from headwater.publish.scope import Scope
from headwater.server.reading.readable import ReadableDataset
from headwater.server.reading.shelf import Reader
from headwater.store.catalogue import Publication
from headwater.store.folder import Folder, folder_at
from headwater.store.store import Store

_FOLDER = re.compile(r"^\S*/")
_MOST_EVENTS = 200
_PARTLY_HIDDEN = ("issue", "resource")


class ScopedStore(Store):
    """The store for code that knows nothing of callers. It has rows for one version of one dataset."""

    def __init__(self, dataset: ReadableDataset, scope: Scope, scratch: Path | None = None) -> None:
        vars(self).update(vars(dataset.store))
        self._dataset, self._scope, self._scratch = dataset, scope, scratch

    def scan(self, publication: Publication, table: str) -> pl.LazyFrame:
        dataset = self._dataset
        scan = partial(self._scope.stored, dataset.store, dataset.publication, table)
        rows = dataset.scans.get((self._scope, table), scan)
        return rows if publication.name == dataset.name else rows.clear()

    def folder(self, publication: str, table: str) -> Folder:
        """That of a copy, where some of the table is hidden."""
        if self._scope.unlimited or table not in _PARTLY_HIDDEN:
            return super().folder(publication, table)
        assert self._scratch
        return folder_at(self._scratch)

    def files(self, publication: Publication, table: str) -> list[str]:
        if self._scope.unlimited or table not in _PARTLY_HIDDEN:
            return super().files(self._dataset.publication, table)
        self.scan(publication, table).sink_parquet(self.folder(publication.name, table).path / table)
        return [table]


def provenance(reader: Reader, dataset: ReadableDataset, entity: int) -> dict[str, Any]:
    store = ScopedStore(dataset, reader.scope)
    fields = [
        {
            "field": said.field,
            "value": said.value,
            "note": said.note,
            "candidates": [_candidate(reader, dataset, candidate) for candidate in said.candidates],
        }
        for said in explain(store, entity, None)
    ]
    history = _history(reader, dataset, store, entity)
    return {"entity": entity, "dataset": dataset.name, "fields": fields, "history": history}


def may_open(reader: Reader, resource: str) -> bool:
    """An original may have columns and rows that were never published, so it is not for the public."""
    return reader.scope.unlimited or resource in reader.scope.resources


def _line(reader: Reader, dataset: ReadableDataset, resource: str, line: int) -> dict[str, Any]:
    href = f"/datasets/{dataset.name}/files/{resource}?line={line}#line"
    return {"resource": resource, "line": line, "href": href if may_open(reader, resource) else None}


def _candidate(reader: Reader, dataset: ReadableDataset, candidate: Candidate) -> dict[str, Any]:
    said = asdict(candidate)
    resource = said.pop("file").rpartition("/")[2]
    if not reader.scope.unlimited:
        said["rules"] = [_FOLDER.sub("", rule) for rule in candidate.rules]
    return said | _line(reader, dataset, resource, candidate.line)


def _history(reader: Reader, dataset: ReadableDataset, store: Store, entity: int) -> list[dict[str, Any]]:
    """Each entry, newest first, with how it differs from its publisher's one before."""
    files = store.scan(dataset.publication, "resource").select(
        pl.col("resource").alias(c.RESOURCE),
        pl.col("start_date", "organisations", "recency").name.prefix("@"),
    )
    entries = store.scan(dataset.publication, "entry").filter(pl.col(c.ENTITY) == entity)
    ordered = entries.join(files, on=c.RESOURCE).sort("@recency", c.LINE).tail(_MOST_EVENTS).collect()
    fields = [field.name for field in dataset.built.fields if field.name != "entry-date"]
    events: list[dict[str, Any]] = []
    said: dict[str, dict[str, str]] = {}
    for entry in ordered.iter_rows(named=True):
        first, before = entry["@organisations"] not in said, said.setdefault(entry["@organisations"], {})
        # Null is a column that the file lacks, or a value that was not valid. Neither changes anything.
        changed = {name: entry[name] for name in fields if entry[name] not in (None, before.get(name, ""))}
        changes = [
            {"field": name, "from": before.get(name) or None, "to": to or None}
            for name, to in changed.items()
        ]
        before |= changed
        events.append(
            {
                "date": entry["@start_date"],
                "organisation": entry["@organisations"],
                "first": first,
                "changes": changes,
            }
            | _line(reader, dataset, entry[c.RESOURCE], entry[c.LINE])
        )
    return events[::-1]
