"""What the last builds made of each resource: why it gave no entities, and its issues."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from headwater.model.issues import SEVERITIES
from headwater.model.resource import Resource
from headwater.store.store import Store

# The issues that cost an entry its entity. Each is also a cause of those after it.
_CAUSES = {
    "no known columns": "no column names a field; see column.csv",
    "invalid organisation": "invalid organisation '{value}', so no lookup matches",
    "unknown entity": "no reference has an entity; run `headwater assign {dataset}`",
    "unknown entity - missing reference": "no entry has a reference; see column.csv",
}
_COUNTS = pl.Schema({"dataset": pl.String, "organisation": pl.String} | dict.fromkeys(SEVERITIES, pl.Int64))


class Health:
    def __init__(self, store: Store) -> None:
        self._store, self._published = store, store.catalogue.publications()
        self._resources: dict[str, dict[str, dict[str, Any]]] = {}
        self._issues: dict[str, pl.DataFrame] = {}

    def knows(self, dataset: str, resource: str) -> bool:
        return resource in self._read(dataset)

    def why_empty(self, resource: Resource) -> str | None:
        """None if it gave entities to each dataset that has been built from it."""
        if resource.retired:
            return "its current resource is retired in old-resource.csv"
        rows = {dataset: self._read(dataset).get(resource.hash) for dataset in resource.datasets}
        causes = [
            self._cause(dataset, row) for dataset, row in rows.items() if row and not row["entity_count"]
        ]
        return "; ".join(dict.fromkeys(causes)) or None

    def issues(self, dataset: str) -> pl.DataFrame:
        """The `count` of each type in each resource, and a `value` as an example."""
        if dataset not in self._issues:
            groups = self._scan(dataset, "issue").group_by("resource", "issue_type", "severity")
            self._issues[dataset] = groups.agg(pl.col("value").min(), count=pl.len()).collect()
        return self._issues[dataset]

    def _cause(self, dataset: str, row: Mapping[str, Any]) -> str:
        if row["status"] == "unreadable":
            return f"unreadable: {row['cause']}"
        values = dict(
            self.issues(dataset).filter(resource=row["resource"]).select("issue_type", "value").rows()
        )
        for issue_type in (issue_type for issue_type in _CAUSES if issue_type in values):
            return _CAUSES[issue_type].format(dataset=dataset, value=values[issue_type])
        if row["retired_count"]:
            return "its entities are all retired in old-entity.csv"
        if row["filtered_count"]:
            return "filter.csv leaves out every entry"
        return "it was retired at the last build" if row["status"] == "retired" else "the file has no entries"

    def _read(self, dataset: str) -> dict[str, dict[str, Any]]:
        if dataset not in self._resources:
            rows = self._scan(dataset, "resource").collect().to_dicts() if dataset in self._published else []
            self._resources[dataset] = {row["resource"]: row for row in rows}
        return self._resources[dataset]

    def _scan(self, dataset: str, table: str) -> pl.LazyFrame:
        return self._store.scan(self._published[dataset], table)


def issue_counts(health: Health, resources: Mapping[str, Mapping[str, Resource]]) -> pl.DataFrame:
    """`resources` are by dataset and hash. One with several organisations counts for each."""
    counts = [_COUNTS.to_frame()]
    for dataset, named in resources.items():
        built = [resource for resource in named.values() if health.knows(dataset, resource.hash)]
        if owners := [(r.hash, curie) for r in built for curie in r.organisations or [None]]:
            owned = pl.DataFrame(owners, dict.fromkeys(("resource", "organisation"), pl.String), orient="row")
            sums = (pl.col("count").filter(severity=name).sum().alias(name) for name in SEVERITIES)
            summed = health.issues(dataset).join(owned, on="resource").group_by("organisation").agg(sums)
            counts.append(summed.select(pl.lit(dataset).alias("dataset"), pl.all()).cast(_COUNTS))
    worst_first = [True] * len(SEVERITIES) + [False, False]
    return pl.concat(counts).sort(*SEVERITIES, "dataset", "organisation", descending=worst_first)
