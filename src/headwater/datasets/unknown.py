"""Finds the references that need a row in lookup.csv."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from headwater.datasets import number
from headwater.datasets.lookups import LOOSE, loosest
from headwater.datasets.plan import Plan
from headwater.datasets.steps import Steps
from headwater.model.columns import ENTITY, ENTRY, LINE, SCOPE, raw
from headwater.model.progress import Progress
from headwater.stages.batch import repeated

KEYS = ["prefix", "organisation", "reference"]
KEY_TYPES = pl.Schema(zip(KEYS, (pl.Categorical(), pl.Categorical(), pl.String()), strict=True))
# The place of an entry's resource among the plan's jobs, which are oldest first.
FILE = "@file"
# Whether an entry names no organisation, and so may be any of its resource's.
UNNAMED = "@unnamed"

_NAMED = pl.Schema(KEY_TYPES | {FILE: pl.UInt32()})
_SPELLING = ["prefix", "organisation", "@spelling"]


class Unknown(NamedTuple):
    # Each new `prefix`, `organisation` and `reference` once, oldest first.
    keys: pl.DataFrame
    # Known references, with their entities, that a new row would capture unless they had rows of their own.
    kept: pl.DataFrame
    without_reference: int
    without_organisation: int


def find_unknown(steps: Steps, progress: Progress, files: Collection[int] | None = None) -> Unknown:
    named, shared, loose = [_NAMED.to_frame()], [], []
    no_reference = no_organisation = 0
    total = len(list(tasks(steps, files)))
    for done, entries in enumerate(looked_up(steps, files=files), 1):
        loose.append(entries.filter(LOOSE).select(FILE, *KEYS, ENTITY).drop_nulls())
        unknown = entries.filter(pl.col(ENTITY).is_null())
        no_reference += unknown["reference"].null_count()
        unknown = unknown.drop_nulls("reference")
        no_organisation += unknown.filter(~pl.col(UNNAMED))["organisation"].null_count()
        own = _oldest_first(unknown.select(_NAMED.names()).drop_nulls())
        named.append(own.unique(KEYS, keep="first", maintain_order=True).cast(_NAMED))
        shared.append(unknown.filter(UNNAMED).select(FILE, "prefix", "reference"))
        progress("Looking for new references", done, total)
    keys = _oldest_first(pl.concat(named)).drop(FILE)
    named.clear()
    kept = keys.clear().with_columns(pl.lit(None, pl.Int64).alias(ENTITY))
    if any(part.height for part in shared):
        keys = _with_shared(steps, keys, pl.concat(shared))
    if any(part.height for part in loose):
        keys, kept = _with_lookalikes(steps, keys, pl.concat(loose).unique(maintain_order=True))
    return Unknown(_each_once(keys), kept, no_reference, no_organisation)


def looked_up(
    steps: Steps, fields: Sequence[str] = (), files: Collection[int] | None = None
) -> Iterator[pl.DataFrame]:
    """Each task's entries, with their keys and the entity that the lookups give. A missing key is null."""
    # A row with no organisation matches every publisher's use of the reference, so it is the last resort.
    implied = pl.Series([None if own else "" for own in owners_of(steps.plan)], dtype=pl.String)
    columns = [SCOPE, LINE, ENTRY, *KEYS, raw("organisation"), *fields]
    for shares, places in tasks(steps, files):
        batch, resources = number.load(steps.cache, shares, columns)
        entries = (batch := steps.numbering.look_up(batch, resources)).entries
        file = places.gather(entries[SCOPE])
        organisation = entries["organisation"].replace("", None).fill_null(implied.gather(file))
        yield entries.select(
            file.alias(FILE),
            ENTRY,
            "prefix",
            organisation,
            pl.col("reference").replace("", None),
            ENTITY,
            batch.col(LOOSE).is_not_null().alias(LOOSE),
            batch.col(number.TRIED).is_not_null().alias(UNNAMED),
            *fields,
        )


def tasks(steps: Steps, files: Collection[int] | None) -> Iterator[tuple[list[number.Share], pl.Series]]:
    """The shares of these files, or of all, with the file that each of a task's scopes is."""
    places = {job.resource.hash: file for file, job in enumerate(steps.plan.jobs)}
    for shares in steps.shares():
        if wanted := [s for s in shares if files is None or places[s.resource.hash] in files]:
            yield (
                wanted,
                pl.Series([places[s.resource.hash] for s in wanted])
                .cast(pl.UInt32)
                .unique(maintain_order=True),
            )


def owners_of(plan: Plan) -> list[list[str]]:
    """Each file's organisations."""
    return [
        [plan.directory.resolve(name) or name for name in job.resource.organisations] for job in plan.jobs
    ]


def _oldest_first(entries: pl.DataFrame) -> pl.DataFrame:
    return entries if entries[FILE].is_sorted() else entries.sort(FILE, maintain_order=True)


def _each_once(keys: pl.DataFrame) -> pl.DataFrame:
    twins = repeated(keys)
    again = twins.filter(~keys[twins].select(pl.struct(KEYS).is_first_distinct()).to_series())
    return keys.filter(pl.repeat(True, keys.height, eager=True).scatter(again, False)) if len(again) else keys


def _with_shared(steps: Steps, keys: pl.DataFrame, unnamed: pl.DataFrame) -> pl.DataFrame:
    """Such an entry is tried for each organisation, so a row for a second one would make it two entities."""
    by_owners: dict[tuple[str, ...], list[int]] = {}
    for file, names in enumerate(owners_of(steps.plan)):
        if names[1:]:
            by_owners.setdefault(tuple(names), []).append(file)
    for owners, files in by_owners.items():
        own = unnamed.filter(pl.col(FILE).is_in(files)).with_columns(organisation=pl.lit(owners[0]))
        taken = keys.filter(pl.col("organisation").cast(pl.String).is_in(owners))
        own = own.select(KEYS).cast(KEY_TYPES)
        keys = pl.concat(
            [keys, own.join(taken, on=["prefix", "reference"], how="anti", maintain_order="left")]
        )
    return keys


def _with_lookalikes(
    steps: Steps, keys: pl.DataFrame, loose: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`II*` finds the row for `II`, which is right only until one file has both."""

    def spelt(frame: pl.DataFrame) -> pl.DataFrame:
        spelling = loosest(frame["reference"], steps.plan.dataset.profile)
        return frame.cast(KEY_TYPES).with_columns(spelling.alias(_SPELLING[-1]))

    loose = spelt(loose)
    together = [FILE, *_SPELLING, ENTITY]
    rivals = pl.concat(
        spelt(entries.drop_nulls([*KEYS, ENTITY])).join(loose, on=together, how="semi", maintain_order="left")
        for entries in looked_up(steps, files=set(loose[FILE]))
    )
    # The exact spelling keeps the entity, or else the first.
    rivals = rivals.sort(LOOSE, maintain_order=True)
    ousted = rivals.filter(LOOSE, pl.col("reference") != pl.col("reference").first().over(together))
    keys = pl.concat([keys, ousted.select(KEYS)])
    kept = loose.join(keys, on=KEYS, how="anti", maintain_order="left")
    kept = kept.join(spelt(keys), on=_SPELLING, how="semi", maintain_order="left")
    return keys, kept.select(*KEYS, ENTITY).unique(KEYS, keep="last", maintain_order=True)
