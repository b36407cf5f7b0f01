"""The second step of a build: each entry gets its organisation, entity and priority."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import asdict

from headwater.datasets import tables
from headwater.datasets.lookups import LOOSE, Lookups
from headwater.datasets.manifest import Numbered, Piece
from headwater.datasets.ranges import write_sorted
from headwater.model.columns import ENTITY, ENTRY, MOVED_FROM, PRIORITY, RESOURCE, SCOPE, referent
from headwater.model.dataset import Dataset
from headwater.model.directory import Directory
from headwater.model.resource import Resource
from headwater.model.rules import EntityRules
from headwater.stages import organisation
from headwater.stages.batch import ISSUES, Batch, per_entry
from headwater.stages.organisation import ORGANISATION, with_value
from headwater.store.folder import Folder

RETIRED = "@retired"
TRIED = "@tried"
_CURIE = r"^(?P<prefix>[A-Za-z0-9_-]+):(?P<reference>[A-Za-z0-9_-].*)$"
_KEYS = [SCOPE, "prefix", ORGANISATION, "reference"]


class Share(NamedTuple):
    resource: Resource
    piece: Piece


def load(
    cache: Folder, shares: Sequence[Share], columns: Sequence[str] | None = None
) -> tuple[Batch, list[Resource]]:
    """The resources' entries, and their issues too unless only some `columns` are wanted."""
    resources = list({share.resource.hash: share.resource for share in shares}.values())
    scopes = {resource.hash: scope for scope, resource in enumerate(resources)}
    by_piece: dict[str, list[Share]] = {}
    for share in shares:
        by_piece.setdefault(share.piece.name, []).append(share)

    def scan(file: str, own: list[Share]) -> pl.LazyFrame:
        # A piece may still hold the old entries of a resource that has since been done again.
        live = {share.resource.hash: scopes[share.resource.hash] for share in own}
        scope = pl.col(RESOURCE).replace_strict(live, default=None, return_dtype=pl.UInt32)
        frame = cache.scan([file]).with_columns(
            scope.alias(SCOPE), pl.col(ENTRY) + own[0].piece.entries_before
        )
        return frame.drop_nulls(SCOPE)

    # A piece lacks the columns that none of its entries fills.
    entries = pl.concat((scan(own[0].piece.entries, own) for own in by_piece.values()), how="diagonal")
    if columns:
        found = Batch(entries.select(pl.selectors.by_name(columns, require_all=False)).collect())
        return Batch(pl.DataFrame([found[name] for name in columns])), resources
    issues = pl.concat(scan(own[0].piece.issues, own) for own in by_piece.values()).select(ISSUES.names())
    return Batch(entries.collect().rechunk(), (issues.collect(),)), resources


class Numbering(NamedTuple):
    dataset: Dataset
    lookups: Lookups
    rules: EntityRules
    directory: Directory

    def shortlist(self, tasks: Mapping[str, Sequence[Share]]) -> None:
        """For each of these tasks, so that none need search all of a large lookup.csv."""
        self.lookups.shortlist({name: self._references(shares) for name, shares in tasks.items()})

    def among(self, shortlist: str) -> "Numbering":
        return self._replace(lookups=self.lookups.among(shortlist))

    def _references(self, shares: Sequence[Share]) -> pl.Series:
        """All that numbering these entries might look up."""
        referring = [field.name for field in self.dataset.published if field.refers]
        batch, resources = load(self.lookups.cache, shares, list(dict.fromkeys(["reference", *referring])))
        values = [batch[name] for name in referring]
        if ORGANISATION in referring:
            curies = [*self.directory.curies.values(), *(o for r in resources for o in r.organisations)]
            values.append(pl.Series(curies, dtype=pl.String))
        tails = (own.unique().str.extract(_CURIE, 2) for own in values)
        return pl.concat([batch["reference"], *(own.unique() for own in values), *tails])

    def run(self, shares: Sequence[Share], name: str, issue_folder: Folder) -> Numbered:
        batch, resources = load(self.lookups.cache, shares)
        batch = self.number(batch, resources)
        issues = self.issues_of(batch, resources)
        issue_folder.write_frame(name, issues, searched=False)

        lost = batch.entries.filter(pl.col(ENTITY).is_null()).group_by(RESOURCE)
        dropped = lost.agg(unknown=(~pl.col(RETIRED)).sum(), retired=pl.col(RETIRED).sum())
        entries = tables.conformed(batch.entries, tables.entry_schema(self.dataset)).drop_nulls(ENTITY)
        written = write_sorted(self.lookups.cache, name, entries)
        return Numbered(
            **asdict(written),
            digest=sha256(self.lookups.cache.read(name) or b"").hexdigest(),
            issues=tables.count_issues(issues),
            dropped={resource: (unknown, retired) for resource, unknown, retired in dropped.iter_rows()},
            resources=[resource.hash for resource in resources],
        )

    def number(self, batch: Batch, resources: Sequence[Resource]) -> Batch:
        """An entry with no entity, or a retired one, is kept with a null one."""
        batch = self.look_up(batch, resources)
        unknown, blank = pl.col(ENTITY).is_null(), pl.col("reference").fill_null("") == ""
        curie = pl.format("{}:{}", "prefix", pl.col("reference").fill_null(""))
        batch = batch.log(unknown & ~blank, "entity", "unknown entity", value=curie)
        batch = batch.log(unknown & blank, "entity", "unknown entity - missing reference", value=curie)
        if self.dataset.entities:
            outside = ~pl.col(ENTITY).is_between(*self.dataset.entities)
            batch = batch.log(
                outside, "entity", "entity number out of range", value=pl.col(ENTITY).cast(pl.String)
            )

        given = batch.entries[ENTITY]
        entity = self.redirected(given)
        batch = batch.with_columns({
            ENTITY: entity,
            MOVED_FROM: given.set(given.eq_missing(entity), None),
            RETIRED: given.is_not_null() & entity.is_null(),
        })  # fmt: skip
        batch = self._find_referents(_one_for_each_entity(batch), resources)
        return self._prioritise(batch, resources)

    def look_up(self, batch: Batch, resources: Sequence[Resource]) -> Batch:
        """An entry that names none of its resource's several organisations is tried for each."""
        batch = organisation.resolve(batch, self.directory)
        several = [
            [self._curie(o) for o in r.organisations] if len(r.organisations) > 1 else None for r in resources
        ]
        tried = batch[ORGANISATION]
        if any(several):
            choices = pl.Series(several, dtype=pl.List(pl.String)).gather(batch.entries[SCOPE])
            unnamed = pl.col(ORGANISATION).fill_null("") == ""
            entries = batch.entries.with_columns(pl.when(unnamed).then(choices).alias(TRIED)).explode(TRIED)
            batch = Batch(entries, batch.issues)
            tried = entries[TRIED].fill_null(entries[ORGANISATION])
        wanted = batch.entries.select(*_KEYS, ENTRY).with_columns(tried.alias(ORGANISATION))
        entries = batch.entries.hstack(self.lookups.find(wanted, _scope_names(resources)))
        if any(several):
            found = pl.col(ENTITY).is_not_null()
            if LOOSE in entries:
                # One organisation's exact spelling comes before another's folded one.
                exact = found & pl.col(LOOSE).is_null()
                found &= exact | ~exact.any().over(SCOPE, ENTRY)
            first_miss = ~found.any().over(SCOPE, ENTRY) & pl.struct(SCOPE, ENTRY).is_first_distinct()
            entries = entries.with_columns(
                pl.when(found).then(tried).otherwise(ORGANISATION).alias(ORGANISATION)
            )
            entries = entries.filter(found | first_miss)
        return Batch(entries, batch.issues)

    def issues_of(self, batch: Batch, resources: Sequence[Resource]) -> pl.DataFrame:
        entities = batch.entries.select(SCOPE, ENTRY, ENTITY)
        if TRIED in batch.entries:
            entities = entities.unique([SCOPE, ENTRY], keep="first")
        issues = batch.all_issues().join(entities, on=[SCOPE, ENTRY], how="left", maintain_order="left")
        hashes = per_entry(Batch(issues), [resource.hash for resource in resources])
        return tables.stored_issues(issues.with_columns(hashes.alias(RESOURCE)))

    def _curie(self, name: str) -> str:
        return self.directory.resolve(name) or name

    def redirected(self, entity: pl.Series) -> pl.Series:
        return entity.replace(self.rules.redirects) if self.rules.redirects else entity

    def _prioritise(self, batch: Batch, resources: Sequence[Resource]) -> Batch:
        authority = self._authorities(batch.entries[ENTITY])
        own = pl.DataFrame(
            [
                (scope, self._curie(curie), True)
                for scope, r in enumerate(resources)
                for curie in r.organisations
            ],
            {SCOPE: pl.UInt32, "authority": pl.String, "own": pl.Boolean},
            orient="row",
        ).unique()
        claims = batch.entries.select(SCOPE, authority=authority)
        is_own = claims.join(own, on=[SCOPE, "authority"], how="left", maintain_order="left")[
            "own"
        ].is_not_null()
        batch = with_value(
            batch, ORGANISATION, authority.zip_with(authority.is_not_null() & ~is_own, batch[ORGANISATION])
        )
        return batch.with_columns({PRIORITY: is_own.cast(pl.Int64) + 1})

    def _authorities(self, entity: pl.Series) -> pl.Series:
        """The organisation of the first range that holds each entity."""
        ranges = self.rules.authorities
        limits = np.array([(least, most + 1) for least, most, _ in ranges], np.int64).reshape(-1, 2)
        edges = np.unique(limits)
        first = np.full(len(edges) + 1, len(ranges))
        for row, (start, end) in reversed(list(enumerate(np.searchsorted(edges, limits).tolist()))):
            first[start + 1 : end + 1] = row
        rows = first[
            np.searchsorted(edges, entity.fill_null(np.iinfo(np.int64).min).to_numpy(), side="right")
        ]
        return pl.Series([*(self._curie(curie) for _, _, curie in ranges), None], dtype=pl.String).gather(
            rows
        )

    def _find_referents(self, batch: Batch, resources: Sequence[Resource]) -> Batch:
        for field in (field for field in self.dataset.published if field.refers):
            name, values = field.name, batch[field.name].drop_nulls().unique()
            default = (
                field.category_dataset if field.category_dataset and not self.lookups.knows(name) else name
            )
            prefixes = values.str.extract(_CURIE).fill_null(default).unique()
            if not any(map(self.lookups.knows, prefixes)):
                continue
            keys = [SCOPE, ORGANISATION, "value"]
            cells = batch.entries.select(SCOPE, pl.col(ORGANISATION).fill_null(""), value=name)
            wanted = cells.unique().with_columns(pl.col("value").str.extract_groups(_CURIE).struct.unnest())
            wanted = wanted.with_columns(
                pl.col("prefix").fill_null(default), pl.col("reference").fill_null(pl.col("value"))
            )
            found = self.redirected(self.lookups.find(wanted.select(_KEYS), _scope_names(resources))[ENTITY])
            entity = cells.join(wanted.with_columns(found), on=keys, how="left", maintain_order="left")[
                ENTITY
            ]
            dangling = entity.is_null() & (cells["value"] != "") & batch.entries[ENTITY].is_not_null()
            if default != self.dataset.prefix and not field.categories:
                batch = batch.log(dangling, name, "missing associated entity", value=pl.col(name))
            batch = batch.with_columns({referent(name): entity})
        return batch


def _scope_names(resources: Sequence[Resource]) -> list[tuple[str, ...]]:
    return [(*resource.endpoints, resource.hash.lower()) for resource in resources]


def _one_for_each_entity(batch: Batch) -> Batch:
    """Where several organisations' lookups led one entry to the same entity, or some to a retired one."""
    if TRIED not in batch.entries:
        return batch
    found = pl.col(ENTITY).is_not_null()
    return batch.filter(
        pl.struct(SCOPE, ENTRY, ENTITY).is_first_distinct() & (found | ~found.any().over(SCOPE, ENTRY))
    )
