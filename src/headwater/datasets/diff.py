"""Compares a build that is not published with the one that is, a range of entities at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from headwater.datasets import tables
from headwater.datasets.steps import Steps
from headwater.model.columns import BOX, ENTITY, ORGANISATION_ENTITY, RESOURCE
from headwater.model.resource import Resource
from headwater.store.folder import Folder

CHANGES = pl.Schema(
    {"change": pl.String, "entity": pl.Int64}
    | dict.fromkeys(("organisation", "reference", "field", "before", "after"), pl.String)
)
DROPPED = pl.Schema(
    {"entity": pl.Int64} | dict.fromkeys(("organisation", "reference", "resource", "last_seen"), pl.String)
)
# These only repeat what the fields say.
_DERIVED = {ENTITY, ORGANISATION_ENTITY, *BOX}


class Comparison(NamedTuple):
    """Two lists of files in the entity table's folder. A file's name stands for its range and content."""

    folder: Folder
    before: Sequence[str]
    after: Sequence[str]

    def changes(self) -> Iterator[pl.DataFrame]:
        """In entity order: a row for each entity added or removed, and for each field changed."""
        replaced, names = sorted(set(self.before) - set(self.after)), sorted(self.after)
        starts = [int(name.partition("-")[0]) - 2**63 for name in names]
        for name, least, beyond in zip(names, starts, [*starts[1:], 2**63], strict=True):
            if name not in self.before:
                after = self.folder.scan([name]).collect()
                in_range = pl.col(ENTITY).is_between(least, beyond - 1)
                before = self.folder.scan(replaced).filter(in_range).collect() if replaced else after.clear()
                yield _compared(before, after)


def _compared(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    schema = pl.Schema(after.schema | before.schema)
    before, after = (tables.conformed(side, schema).sort(ENTITY) for side in (before, after))
    stays, was_there = (
        before[ENTITY].is_in(after[ENTITY].implode()),
        after[ENTITY].is_in(before[ENTITY].implode()),
    )

    def rows(change: str, entities: pl.DataFrame, **cells: pl.Expr | pl.Series) -> pl.DataFrame:
        found = entities.with_columns(entity=ENTITY, change=pl.lit(change), **cells)
        return tables.conformed(found, CHANGES)

    told_by = [ENTITY, "organisation", "reference"]
    found = [
        rows("added", after[told_by].filter(~was_there)),
        rows("removed", before[told_by].filter(~stays)),
    ]
    before, after = before.filter(stays), after.filter(was_there)
    for field in (name for name in schema if name not in _DERIVED):
        differs = before[field].ne_missing(after[field])
        old, new = before[field].filter(differs), after[field].filter(differs)
        name = pl.lit(field.removeprefix("@"))
        found.append(rows("changed", after[told_by].filter(differs), field=name, before=old, after=new))
    return pl.concat(found).sort("entity", maintain_order=True)


def dropped(steps: Steps, folder: Folder, files: Sequence[str]) -> pl.DataFrame:
    """The entities that a publisher once listed and no longer does, from files of the entry table."""
    resources = [job.resource for job in steps.plan.jobs]
    readable = [r for r in resources if not steps.manifest.outcomes[r.hash].unreadable]
    current = _current(resources, readable)
    listings = pl.DataFrame(
        [
            (r.hash, steps.plan.directory.resolve(curie) or curie, r.end_date, r.hash in current, recency)
            for recency, r in enumerate(readable)
            for curie in r.organisations or [""]
        ],
        dict.fromkeys(("resource", "organisation", "last_seen"), pl.String)
        | {"current": pl.Boolean, "recency": pl.Int64},
        orient="row",
    )
    # A publisher with no current file has said nothing, which is not to say that its records are gone.
    listings = listings.filter((pl.col("current").any() & ~pl.col("current").all()).over("organisation"))
    found, keys = [DROPPED.to_frame()], ["entity", "organisation"]
    for file in sorted(files) if listings.height else ():
        entries = folder.scan([file]).select("reference", entity=ENTITY, resource=RESOURCE).collect()
        entries = entries.join(listings, on="resource")
        gone = entries.join(entries.filter("current"), on=keys, how="anti").sort(
            *keys, "recency", "reference"
        )
        found.append(gone.unique(keys, keep="last", maintain_order=True).select(DROPPED.names()))
    return pl.concat(found)


def _current(resources: Sequence[Resource], readable: Sequence[Resource]) -> set[str]:
    """Where an endpoint now gives something unreadable, its last good file still speaks for it."""
    last_good = {endpoint: r.hash for r in readable for endpoint in r.endpoints}
    live = {endpoint for r in resources if not r.end_date for endpoint in r.endpoints}
    return {r.hash for r in readable if not r.end_date} | {last_good[e] for e in live if e in last_good}
