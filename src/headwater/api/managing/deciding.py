"""`assign` and `duplicates`, with what a person needs to see of each entity to decide on it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from headwater.api import merge
from headwater.api.context import Context
from headwater.api.managing.building import Outcome, build
from headwater.datasets.assign import Assigner
from headwater.datasets.build import details_of, with_categories
from headwater.datasets.matching import RESPELT
from headwater.datasets.plan import Plan
from headwater.datasets.published import Published
from headwater.datasets.steps import Steps
from headwater.datasets.unknown import KEYS, UNNAMED, looked_up
from headwater.model.columns import ENTITY
from headwater.model.errors import HeadwaterError
from headwater.store.store import EDITS

LISTED = 2000
Decision = Literal["accept", "separate"]


class Thing(Struct):
    organisation: str
    reference: str
    entity: int | None = None
    values: dict[str, str] = {}
    # As WKT.
    shape: str = ""

    @property
    def label(self) -> str:
        return self.values.get("name") or self.reference

    @property
    def description(self) -> str:
        """Its name, or where that says nothing new, its wordiest value."""
        wordiest = max(self.values.values(), key=lambda value: value.count(" "), default="")
        return self.label if self.label != self.reference else wordiest


class Proposed(Struct):
    # Stands for the reference and for what it matched.
    key: str
    thing: Thing
    # For a match, why, and what it would be one with.
    reason: str = ""
    match: Thing | None = None


class Waiting(Struct, tag_field="kind", tag="entities"):
    dataset: str
    new: int
    matched: int
    without_reference: int
    without_organisation: int
    # Up to LISTED of each kind.
    proposed: list[Proposed]
    digest: str


class Duplicates(Struct, tag_field="kind", tag="duplicates"):
    total: int
    sure: int
    # Up to LISTED rows of `headwater duplicates`, the surest first.
    pairs: list[dict[str, Any]]


def duplicates(context: Context, dataset: str) -> Duplicates:
    found = merge.duplicates(context, dataset).sort(~pl.col("sure"), "match", maintain_order=True)
    return Duplicates(found.height, int(found["sure"].sum()), found.head(LISTED).to_dicts())


def _keys(lookups: pl.DataFrame) -> pl.Series:
    """Numbers are left out, since another's work may move them and make no difference."""
    cells = (pl.col(name).cast(pl.String).fill_null("") for name in (*KEYS, "reason"))
    return lookups.select(pl.concat_str(cells, separator="\t")).to_series()


def digest_of(lookups: pl.DataFrame) -> str:
    return sha256(_keys(lookups).sort().str.join("\n").item().encode()).hexdigest()


@contextmanager
def _planned(context: Context, dataset: str) -> Iterator[Plan]:
    with context.store.locked(dataset, lambda: context.progress("Waiting for another run", 0, 1)):
        yield with_categories(Plan.of(context.folder, dataset), context.store)


def waiting(context: Context, dataset: str) -> Waiting:
    _, store, executor, progress, _ = context
    with _planned(context, dataset) as plan:
        found = Assigner(plan, store, store.cache, executor, progress).propose()
        lookups = found.lookups.with_columns(pl.col(KEYS).cast(pl.String), key=_keys(found.lookups))
        new, matched = (lookups.filter(pl.col("reason").is_null() == is_new) for is_new in (True, False))
        listed = pl.concat([matched.head(LISTED), new.head(LISTED)])
        steps = Steps(plan, store.cache / dataset, executor, progress)
        proposed = _proposed(steps, listed, new) if listed.height else []
    counts = new.height, matched.height, found.without_reference, found.without_organisation
    return Waiting(dataset, *counts, proposed, digest_of(found.lookups))


def _proposed(steps: Steps, listed: pl.DataFrame, new: pl.DataFrame) -> list[Proposed]:
    dataset, targets = steps.plan.dataset, listed.drop_nulls("reason")["entity"].implode()
    fields = [field.name for field in dataset.published if field.name not in KEYS]
    # What a match is with may itself be new.
    owners = new.filter(pl.col("entity").is_in(targets))
    references = pl.concat([listed["reference"], owners["reference"]]).implode()
    steps.harmonise()
    by_key: dict[tuple[str | None, ...], Thing] = {}
    by_entity: dict[int, Thing] = {}
    for entries in looked_up(steps, fields):
        entries = entries.with_columns(steps.numbering.redirected(entries[ENTITY]))
        wanted = entries.filter(pl.col("reference").is_in(references) | pl.col(ENTITY).is_in(targets))
        for row in wanted.iter_rows(named=True):
            by_entity[row[ENTITY]] = thing = _thing(row, fields, dataset.shapes)
            by_key[row["prefix"], None if row[UNNAMED] else row["organisation"], row["reference"]] = thing

    def thing_of(row: Mapping[str, Any]) -> Thing:
        """In a file that several organisations share, its entry may name none of them."""
        keys = ((row["prefix"], own, row["reference"]) for own in (row["organisation"], None))
        found = next((by_key[key] for key in keys if key in by_key), Thing("", row["reference"]))
        return replace(found, organisation=row["organisation"], entity=None)

    by_entity |= {row["entity"]: thing_of(row) for row in owners.iter_rows(named=True)}
    return [
        Proposed(
            row["key"],
            thing_of(row),
            row["reason"],
            by_entity.get(row["entity"], Thing("", "", row["entity"])),
        )
        if row["reason"]
        else Proposed(row["key"], thing_of(row))
        for row in listed.iter_rows(named=True)
    ]


def _thing(row: Mapping[str, Any], fields: Sequence[str], shapes: Sequence[str]) -> Thing:
    values = {name: row[name][:300] for name in fields if row[name] and name not in shapes}
    shape = next((row[name] for name in shapes if row[name]), "")
    return Thing(row["organisation"] or "", row["reference"] or "", row[ENTITY], values, shape)


def things(published: Published, entities: Sequence[int]) -> dict[int, Thing]:
    built = details_of(published.publication)
    fields = [field.name for field in built.fields if field.name not in KEYS]
    rows = published.scan("entity").filter(pl.col(ENTITY).is_in(entities)).collect().iter_rows(named=True)
    return {row[ENTITY]: _thing(row, fields, built.shapes) for row in rows}


class Verdicts(NamedTuple):
    """Either a decision for each of some keys, or the digest of a whole proposal that is accepted."""

    each: Mapping[str, Decision]
    digest: str = ""


def decide(context: Context, dataset: str, verdicts: Verdicts) -> Outcome:
    """Only what was shown is written: a reference that has come since, or matches otherwise now, waits."""

    class Choosing(Assigner):
        def _numbered(self, steps: Steps, new: pl.DataFrame) -> pl.DataFrame:
            return super()._numbered(steps, new if verdicts.digest else _chosen(new, verdicts.each))

    _, store, executor, progress, _ = context
    with store.locked(EDITS), _planned(context, dataset) as plan:
        assigner = Choosing(plan, store, store.cache, executor, progress)
        found = assigner.propose()
        if found.lookups.is_empty() or verdicts.digest not in ("", digest_of(found.lookups)):
            raise HeadwaterError("The proposal has changed since it was shown. Nothing was written.")
        assigner.write(found)
    count = found.lookups.height
    return build(
        context, [dataset], f"{count:,} {'reference has' if count == 1 else 'references have'} an entity now."
    )


def _chosen(new: pl.DataFrame, decisions: Mapping[str, Decision]) -> pl.DataFrame:
    decided = _keys(new).replace_strict(decisions, default="", return_dtype=pl.String)
    apart = (decided == "separate") & (pl.col("reason") != RESPELT).fill_null(False)
    new = new.with_columns(
        # Provisional numbers need only differ, and the matcher's are far from these.
        pl.when(apart).then(pl.int_range(pl.len()) - 2**62).otherwise(ENTITY).alias(ENTITY),
        reason=pl.when(~apart).then("reason"),
    )
    needed = new.filter(decided != "")[ENTITY].implode()
    return new.filter((decided != "") | (pl.col("reason").is_null() & pl.col(ENTITY).is_in(needed)))
