"""The third step of a build: for a range of entities, each field takes its best entry's value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from headwater.datasets import tables
from headwater.datasets.manifest import Resolved
from headwater.datasets.ranges import Range
from headwater.model import columns as c
from headwater.model.dataset import BLANK_IS_A_VALUE, FRACTIONAL, GEOMETRIC, Dataset
from headwater.model.rules import Combine
from headwater.stages.batch import Batch, each_setting, per_entry, repeated
from headwater.stages.organisation import with_value
from headwater.store.folder import Folder
from headwater.values import geometry

RECENCY, PUBLISHER = "@recency", "@publisher"
# Entries that agree on all of these are repeats.
IDENTITY = (c.SCOPE, c.ENTITY, "organisation", "reference", "entry-date")


class Standing(NamedTuple):
    """What the ranking needs to know of a resource. Resources are listed oldest first."""

    resource: str
    # Its organisations, which together are its publisher.
    publisher: str
    combines: tuple[Combine, ...] = ()


def scoped(entries: pl.DataFrame, standings: Sequence[Standing]) -> Batch:
    scopes = {standing.resource: scope for scope, standing in enumerate(standings)}
    scope = (
        entries[c.RESOURCE].replace_strict(scopes, return_dtype=pl.UInt32) if scopes else pl.lit(0, pl.UInt32)
    )
    return Batch(entries.with_columns(**{c.SCOPE: scope}))


def ranked(batch: Batch, standings: Sequence[Standing]) -> pl.DataFrame:
    """In entity order, the best entry first."""
    numbers: dict[str, int] = {}
    publishers = pl.Series(
        [numbers.setdefault(s.publisher, len(numbers)) for s in standings], dtype=pl.UInt32
    )
    scope = batch.entries[c.SCOPE]
    entries = batch.entries.with_columns(scope.alias(RECENCY), publishers.gather(scope).alias(PUBLISHER))
    order = [c.ENTITY, c.PRIORITY, pl.col("entry-date").fill_null(""), RECENCY, c.ENTRY]
    return entries.sort(order, descending=[False, True, True, True, True])


def stands(field: str, voice: pl.Expr) -> pl.Expr:
    """Whether a ranked entry's value is in the running: its publisher's last word, and not a blank.

    `voice` tells one entity and publisher from another.
    """
    value = pl.col(field)
    last_word = pl.when(value.is_not_null()).then(voice).is_first_distinct() & value.is_not_null()
    return last_word if field == BLANK_IS_A_VALUE else last_word & (value != "")


def combine(batch: Batch, standings: Sequence[Standing], dataset: Dataset) -> Batch:
    """combine.csv; and, where a resource has no such rule, the check that references are unique."""
    for rules, scope in each_setting(batch, [standing.combines for standing in standings]):
        for rule in (rule for rule in rules if rule.field in batch.entries):
            batch = _combine_field(batch, rule, scope, dataset)
    alone = pl.Series([not standing.combines for standing in standings], dtype=pl.Boolean).gather(
        batch.entries[c.SCOPE]
    )
    # An entry that is only being checked may have no entity to tell it by.
    told_by = batch.entries.select(IDENTITY).with_columns(
        pl.when(pl.col(c.ENTITY).is_null()).then("organisation")
    )
    twins = repeated(told_by)
    twins = twins.filter((alone & (batch["reference"] != "")).gather(twins))
    return batch.log(twins, "reference", "reference values are not unique", value=pl.col("reference"))


def _combine_field(batch: Batch, rule: Combine, scope: pl.Series, dataset: Dataset) -> Batch:
    field, keys = rule.field, [c.SCOPE, c.ENTITY]
    cells = batch.entries.select(*keys, value=field).with_row_index().filter(scope).drop_nulls()
    groups = cells.filter(pl.col("value") != "").group_by(keys).agg(pl.col("value").unique().sort())
    if dataset.fields[field].datatype in GEOMETRIC:
        several = (groups["value"].list.len() > 1).arg_true()
        unions = geometry.union(groups["value"].gather(several), dataset.profile.geometry)
        values = groups["value"].list.first().scatter(several, unions)
    else:
        values = groups["value"].list.join(rule.separator)
    cells = cells.join(groups.with_columns(combined=values), on=keys, maintain_order="left")
    batch = batch.log(
        cells["index"], field, "combined-value", value=cells[c.ENTITY].cast(pl.String), rule=rule.id
    )
    value = batch[field].clone().scatter(cells["index"], cells["combined"])
    if c.referent(field) in batch.entries:
        batch = batch.with_columns(
            {c.referent(field): batch.entries[c.referent(field)].set(value.ne_missing(batch[field]), None)}
        )
    return with_value(batch, field, value)


def issues_of(batch: Batch, standings: Sequence[Standing]) -> pl.DataFrame:
    issues = batch.all_issues()
    keys = [c.SCOPE, c.ENTRY]
    entities = batch.entries.select(*keys, c.ENTITY).join(issues, on=keys, how="semi").group_by(keys).min()
    issues = issues.join(entities, on=keys, how="left", maintain_order="left")
    resources = per_entry(Batch(issues), [standing.resource for standing in standings])
    return tables.stored_issues(issues.with_columns(resources.alias(c.RESOURCE)))


class Resolving(NamedTuple):
    dataset: Dataset
    organisation_entities: Mapping[str, int]
    cache: Folder
    # The folders of the entry, entity and issue tables.
    folders: tuple[Folder, Folder, Folder]

    def run(self, files: Sequence[str], within: Range, standings: Sequence[Standing], name: str) -> Resolved:
        schema = tables.entry_schema(self.dataset)
        entries = within.read(self.cache, files) if files else schema.to_frame()
        batch = combine(scoped(entries, standings), standings, self.dataset)
        issues = issues_of(batch, standings)
        entries = ranked(batch, standings)
        entities = self._entities(entries)
        for folder, frame in zip(
            self.folders, (entries.select(schema.names()), entities, issues), strict=True
        ):
            folder.write_frame(name, frame)

        counts = entries.group_by(c.SCOPE).agg(pl.len(), pl.col(c.ENTITY).n_unique())
        return Resolved(
            name,
            entities.height,
            tables.count_issues(issues),
            {standings[scope].resource: (rows, distinct) for scope, rows, distinct in counts.iter_rows()},
            {f.name: _digits(entities[f.name]) for f in self.dataset.published if f.datatype in FRACTIONAL},
        )

    def _entities(self, entries: pl.DataFrame) -> pl.DataFrame:
        fields = [field.name for field in self.dataset.published]
        number = pl.col(c.ENTITY).rle_id().cast(pl.UInt64)
        entries = entries.with_columns((number * 2**32 + pl.col(PUBLISHER)).alias("@voice"))
        running = entries.select(
            c.ENTITY, c.PRIORITY, *(pl.when(stands(f, pl.col("@voice"))).then(f) for f in fields)
        )
        entities = (
            running.set_sorted(c.ENTITY)
            .group_by(c.ENTITY, maintain_order=True)
            .agg(pl.col(c.PRIORITY).first(), pl.col(fields).first(ignore_nulls=True))
        )
        organisation = entities["organisation"].replace_strict(
            self.organisation_entities, default=None, return_dtype=pl.Int64
        )
        entities = entities.with_columns(
            *(pl.col(field).replace("", None) for field in fields if field == BLANK_IS_A_VALUE),
            organisation.alias(c.ORGANISATION_ENTITY),
            pl.when(pl.col(c.PRIORITY) == 2)
            .then(pl.lit("authoritative"))
            .otherwise(pl.lit("some"))
            .alias(c.QUALITY),
        )
        return tables.conformed(self._located(entities), tables.entity_schema(self.dataset))

    def _located(self, entities: pl.DataFrame) -> pl.DataFrame:
        """With a bounding box, and the centroid where there is no point."""
        if not (names := self.dataset.shapes):
            return entities
        box, centroid = geometry.locate(
            entities.select(pl.coalesce(names)).to_series(), self.dataset.profile.geometry
        )
        if "point" in names[1:]:
            entities = entities.with_columns(pl.col("point").fill_null(centroid))
        return entities.hstack(pl.DataFrame(box, list(c.BOX), orient="row").fill_nan(None))


def _digits(values: pl.Series) -> tuple[int, int]:
    length = values.str.len_bytes().cast(pl.Int64)
    point = values.str.find(".", literal=True).cast(pl.Int64).fill_null(length)
    whole, fraction = pl.select(whole=point.max(), fraction=(length - point - 1).max()).fill_null(0).row(0)
    return whole, max(fraction, 0)
