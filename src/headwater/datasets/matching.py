"""Spots the new references that are another name for something already there."""

from collections.abc import Iterator
from functools import cached_property

import polars as pl

from headwater.datasets import number
from headwater.datasets.duplicates import COMPLETE, overlaps
from headwater.datasets.groups import FIRST, never_together, plain_name, unambiguous
from headwater.datasets.lookups import loosest
from headwater.datasets.published import Published
from headwater.datasets.steps import Steps
from headwater.datasets.unknown import FILE, KEY_TYPES, KEYS, UNNAMED, looked_up, owners_of, tasks
from headwater.model.columns import ENTITY, ENTRY, RESOURCE, SCOPE
from headwater.stages.batch import repeated
from headwater.store.store import Store

RESPELT = "another spelling of its reference"
HANDED_OVER = "same reference and endpoint"
SHARED = "same reference in a shared file"

# Provisional entities start here, above any that a table can hold, so a known one leads its group.
_NEW = 2**62
# What folding may lose that tells things apart: 1.1 is not 11, and II* is not II.
_MARKS = r"[0-9]+|[^a-z\s.,/()_-]"
_TITLE, _SHAPE, _KEY = "@title", "@shape", "@key"


class Matcher:
    def __init__(self, steps: Steps, store: Store, keys: pl.DataFrame) -> None:
        self._steps, self._store, self._plan = steps, store, steps.plan
        provisional = pl.int_range(_NEW, _NEW + keys.height, dtype=pl.Int64).alias(ENTITY)
        self._unmatched = self._new = keys.with_columns(provisional, reason=pl.lit(None, pl.String))
        self._owners = owners_of(steps.plan)
        # New references that a shared file's entries will find too, and would carry into any match.
        self._entangled = pl.Series(dtype=pl.Int64)
        fields = {field.name for field in self._plan.dataset.published}
        self._shapes = self._plan.dataset.shapes if "name" in fields else []

    def matched(self, wanted: bool) -> pl.DataFrame:
        """The keys with provisional entities. If `wanted`, some take another's, and have a `reason`."""
        if not wanted or self._new.is_empty():
            return self._new
        if several := len(self._plan.jobs) > 1:
            self._by_spelling()
            self._by_endpoint()
            self._by_shared_file()
        if self._shapes and (several or self._others):
            self._by_shape_and_name()
        return self._new

    def _by_spelling(self) -> None:
        """As the lookups would have, had the older file been numbered before the newer came."""
        profile = self._plan.dataset.profile
        keys = self._new.select("prefix", "organisation", loosest(self._new["reference"], profile))
        rows = repeated(keys)
        marks = self._new["reference"].gather(rows).str.to_lowercase().str.extract_all(_MARKS)
        marks = marks.list.eval(pl.element().str.strip_chars_start("0")).list.join(" ")
        twins = keys[rows].with_columns(self._new[ENTITY].gather(rows), marks=marks)
        first = pl.col(ENTITY).min().over(*KEYS, "marks").alias(FIRST)
        self._link(twins.select(ENTITY, first, reason=pl.lit(RESPELT)))

    def _by_endpoint(self) -> None:
        """Entries take their organisation from the source, so a change of source would make them all new."""
        owners = self._owners
        editions: dict[str, list[int]] = {}
        for file, job in enumerate(self._plan.jobs):
            for endpoint in job.resource.endpoints:
                editions.setdefault(endpoint, []).append(file)
        sole = pl.Series([None if own[1:] else "".join(own) for own in owners], dtype=pl.String)
        for files in (own for own in editions.values() if len({frozenset(owners[f]) for f in own}) > 1):
            parts = [
                self._identified(
                    part.filter(part[UNNAMED] | (part["organisation"] == sole.gather(part[FILE])))
                )
                for part in self._entries(files)
            ]
            if parts:
                entries = (
                    self._as_linked(pl.concat(parts)).select("prefix", "reference", entity=ENTITY).unique()
                )
                pairs = entries.join(entries.rename({"entity": "other"}), on=["prefix", "reference"])
                groups = unambiguous(pairs.filter(pl.col("entity") < pl.col("other")))
                self._link(groups.with_columns(reason=pl.lit(HANDED_OVER)))

    def _by_shared_file(self) -> None:
        """An entry that names no organisation is tried for each, and would find both entities."""
        files = [file for file, own in enumerate(self._owners) if own[1:]]
        if not (parts := [self._identified(part.filter(UNNAMED)) for part in self._entries(files)]):
            return
        entries = self._as_linked(pl.concat(parts))
        tried = entries.select("prefix", "reference", entity=ENTITY, organisation=self._owners_of(entries))
        pairs = tried.explode("organisation").cast(KEY_TYPES).join(self._new, on=KEYS)
        pairs = pairs.select("entity", other=ENTITY).filter(pl.col("entity") != pl.col("other"))
        self._entangled = pairs["other"]
        # What one of the organisations also lists alone is that one's, and not the other's.
        alone = self._as_linked(self._seen).filter(~pl.col(FILE).is_in(files))
        pairs = pairs.join(alone, left_on="entity", right_on=ENTITY, how="anti")
        self._link(unambiguous(pairs).with_columns(reason=pl.lit(SHARED)))

    def _by_shape_and_name(self) -> None:
        seen = self._as_linked(self._seen)
        latest = seen.filter(pl.col(FILE) == pl.col(FILE).max().over(ENTITY, "organisation"))
        # Names go first, since shapes are dear to load.
        entity = pl.col(ENTITY)
        promising = (entity.max() >= _NEW) & (entity.min() < entity.max()) & (pl.col(FILE).n_unique() > 1)
        named = latest.drop_nulls(_TITLE).filter(promising.over(_TITLE))
        if named.is_empty():
            return
        located = pl.concat(self._located(named)).drop_nulls(_SHAPE)
        # One reference on several rows may be one thing in parts, and two in one place cannot be told apart.
        parts = latest.filter(pl.len().over(ENTITY, FILE) > 1).join(located, on=[FILE, ENTRY], how="left")
        parts = parts.filter(pl.struct(_TITLE, _SHAPE).n_unique().over(ENTITY, FILE) > 1)
        crowded = located.filter(entity.n_unique().over(FILE, _TITLE, _SHAPE) > 1)
        doubtful = pl.concat([parts[ENTITY], crowded[ENTITY], self._entangled]).implode()

        groups = unambiguous(_alike(located.unique([FILE, _TITLE, _SHAPE])))
        groups = groups.filter(~entity.is_in(doubtful).any().over(FIRST))
        self._link(_explained(groups, located))

    def _link(self, groups: pl.DataFrame) -> None:
        """Gives the new members of each group its first entity, unless it has two known ones."""
        if groups.is_empty():
            return
        groups = groups.filter((pl.col(ENTITY) < _NEW).sum().over(FIRST) <= 1)
        groups = never_together(groups, self._as_linked(self._seen), FILE)
        links = groups.filter(pl.col(ENTITY) != pl.col(FIRST))
        self._new = self._new.join(links, on=ENTITY, how="left", maintain_order="left").select(
            *KEYS, pl.coalesce(FIRST, ENTITY).alias(ENTITY), pl.coalesce("reason", "reason_right")
        )

    def _as_linked(self, entries: pl.DataFrame) -> pl.DataFrame:
        linked = self._new["reason"].is_not_null().arg_true()
        return entries.with_columns(
            pl.col(ENTITY).replace(self._unmatched[ENTITY].gather(linked), self._new[ENTITY].gather(linked))
        )

    @cached_property
    def _seen(self) -> pl.DataFrame:
        """Every entry's file and entity, with a hash of its prefix and name."""
        name = plain_name(pl.col("name") if self._shapes else pl.lit(None, pl.String))
        title = pl.when(name.is_not_null()).then(pl.concat_str("prefix", name, separator=":").hash())
        columns = [pl.col(FILE).cast(pl.Int32), ENTRY, ENTITY, "organisation", title.alias(_TITLE)]
        entries = self._entries(None, *["name"] * bool(self._shapes))
        seen = [self._identified(part).select(columns) for part in entries]
        if self._others:
            published = self._elsewhere().select(FILE, ENTRY, ENTITY, *KEYS, "name").collect()
            seen.append(self._live(published.cast(KEY_TYPES)).select(columns))
        return pl.concat(seen)

    def _entries(self, files: list[int] | None, *fields: str) -> Iterator[pl.DataFrame]:
        """An entry that names no organisation comes once for each of its file's."""
        for entries in looked_up(self._steps, fields, files):
            if entries["organisation"].has_nulls():
                choices = self._owners_of(entries)
                tried = pl.when(pl.col(UNNAMED) & pl.col("organisation").is_null()).then(choices)
                entries = entries.with_columns(tried=tried).explode("tried")
                entries = entries.with_columns(pl.coalesce("organisation", "tried")).drop("tried")
            yield entries

    def _owners_of(self, entries: pl.DataFrame) -> pl.Series:
        return pl.Series(self._owners, dtype=pl.List(pl.String)).gather(entries[FILE])

    def _identified(self, entries: pl.DataFrame) -> pl.DataFrame:
        """With provisional entities for the new ones, and without those that have none."""
        entries = entries.cast(KEY_TYPES)
        near = self._unmatched.filter(self._hashes.is_in(entries["reference"].hash().implode()))
        entries = entries.join(near.select(*KEYS, ENTITY), on=KEYS, how="left", suffix=_KEY)
        return self._live(entries.with_columns(pl.coalesce(ENTITY + _KEY, ENTITY).alias(ENTITY)))

    @cached_property
    def _hashes(self) -> pl.Series:
        return self._unmatched["reference"].hash()

    def _live(self, entries: pl.DataFrame) -> pl.DataFrame:
        return entries.with_columns(self._steps.numbering.redirected(entries[ENTITY])).drop_nulls(ENTITY)

    @cached_property
    def _others(self) -> tuple[Published, list[str]] | None:
        """The published resources that the plan lacks, oldest first."""
        if not self._shapes or not (published := Published.of(self._store, self._plan.dataset.name)):
            return None
        if not {"name", *self._shapes} <= set(published.scan("entry").collect_schema()):
            return None
        own = [resource.hash for resource in self._plan.resources]
        others = published.scan("resource").filter(pl.col("entry_count") > 0, ~pl.col("resource").is_in(own))
        names = others.sort("recency").collect()["resource"].to_list()
        return (published, names) if names else None

    def _elsewhere(self) -> pl.LazyFrame:
        """Their entries. Their files count up to -1, being older than the plan's."""
        assert self._others
        published, names = self._others
        files = {name: file for file, name in enumerate(names, -len(names))}
        file = pl.col(RESOURCE).replace_strict(files, default=None, return_dtype=pl.Int32)
        return published.scan("entry").with_columns(file.alias(FILE)).drop_nulls(FILE)

    def _located(self, wanted: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """With their references and shapes."""
        shape = pl.coalesce(pl.col(self._shapes).replace("", None)).alias(_SHAPE)
        for shares, files in tasks(self._steps, set(wanted[FILE])):
            columns = [SCOPE, ENTRY, "reference", *self._shapes]
            entries = number.load(self._steps.cache, shares, columns)[0].entries
            file = files.gather(entries[SCOPE]).cast(pl.Int32).alias(FILE)
            yield wanted.join(entries.select(file, ENTRY, "reference", shape), on=[FILE, ENTRY])
        if self._others:
            published = self._elsewhere().select(FILE, ENTRY, "reference", shape)
            yield wanted.lazy().join(published, on=[FILE, ENTRY]).collect(engine="streaming")


def _alike(located: pl.DataFrame) -> pl.DataFrame:
    """The pairs of entities with one name and completely matching shapes."""
    shapes = located[_SHAPE].unique().to_frame().with_row_index("left")
    rows = located.join(shapes, on=_SHAPE).select(_TITLE, pl.col("left").cast(pl.Int64), entity=ENTITY)
    near = overlaps(shapes[_SHAPE]).filter(match=COMPLETE).select("left", "right")
    each = pl.concat([rows.with_columns(right="left"), rows.join(near, on="left")])
    pairs = each.join(rows.rename({"left": "right", "entity": "other"}), on=[_TITLE, "right"])
    return pairs.filter(pl.col("entity") != pl.col("other"))


def _explained(groups: pl.DataFrame, located: pl.DataFrame) -> pl.DataFrame:
    """With a reason that names the reference matched: the publisher's own earlier one, if it has one."""
    members = groups.join(located.select(ENTITY, FILE, "organisation", "reference"), on=ENTITY)
    members = members.sort(ENTITY, FILE, "reference").unique([ENTITY, "organisation"], maintain_order=True)
    own = [FIRST, "organisation"]
    organisation = pl.col("organisation").cast(pl.String).fill_null("")
    reason = (
        pl.when(pl.col(ENTITY) != pl.col(ENTITY).first().over(own))
        .then(pl.format("changed reference, was {}", pl.col("reference").first().over(own)))
        .otherwise(
            pl.format("copy of {} {}", organisation, pl.col("reference").fill_null("")).first().over(FIRST)
        )
    )
    return members.select(ENTITY, FIRST, reason=reason.fill_null("changed reference")).unique(ENTITY)
