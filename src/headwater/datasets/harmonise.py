"""The first step of a build: resources to harmonised entries, by the rule tables' stages in order."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from headwater.datasets.manifest import Origin, Piece, Tally
from headwater.datasets.plan import Job
from headwater.model import limits
from headwater.model.columns import ENTRY, LINE, RESOURCE, SCOPE, raw
from headwater.model.dataset import ALWAYS, Dataset
from headwater.model.rules import Rules
from headwater.stages import default, habits, harmonise
from headwater.stages.batch import Batch, footprint, per_entry, quoted
from headwater.stages.clean import Grid, Lines, clean
from headwater.stages.filter import keep_matching
from headwater.stages.habits import Clues
from headwater.stages.header import Header, Mapped, Mapper, winners
from headwater.stages.patch import patch
from headwater.stages.tabulate import Sheet, tabulate
from headwater.stages.transform import transform
from headwater.store.folder import Folder
from headwater.values.date import stops_being_future


class Part(NamedTuple):
    """A resource, or a part of one that was split, and what reading it showed."""

    job: Job
    first_line: int
    named: bool
    separator: str
    crs: str | None
    header: Header | None = None
    ends_file: bool = True
    # What the resource's other parts prove about its dates and decimals.
    clues: Clues = frozenset()


class Harmonised(NamedTuple):
    """What came of one part."""

    piece: Piece
    tally: Tally
    header: Header | None
    mapping: list[Mapped]
    clues: Clues
    valid_until: date


def harmonise_parts(
    parts: Sequence[Part], lines: Sequence[pl.Series], dataset: Dataset, today: date, cache: Folder, name: str
) -> list[Harmonised]:
    """Runs each stage once on all the parts together, and writes the piece `name`."""
    rules = [part.job.rules for part in parts]
    files = [Lines(cells, part.first_line) for part, cells in zip(parts, lines, strict=True)]
    grid = clean(files, [own.skip for own in rules], dataset.profile.null_pattern)
    mappers = {key: Mapper(dataset, own) for key, own in {id(own): own for own in rules}.items()}
    sheets = [Sheet(p.job.rules, mappers[id(p.job.rules)], p.named, p.header, p.ends_file) for p in parts]
    batch, headers, mappings = tabulate(grid, sheets)
    tallies = _tallies(grid, batch, len(parts))
    del grid

    batch = _note_undecodable(keep_matching(batch, [own.filter for own in rules]))
    batch = patch(batch, [own.patch for own in rules])
    clues = habits.find_clues(batch, dataset, len(parts))
    contexts = [_context(part, found, dataset) for part, found in zip(parts, clues, strict=True)]
    batch = harmonise.harmonise(batch, contexts, dataset, today)
    batch = default.from_fields(batch, [own.default for own in rules])
    batch = default.from_values(batch, [own.default_value for own in rules])
    batch = default.silently(batch, _told_by_resource(parts))
    batch = transform(batch, [own.transform for own in rules])

    hashes = [part.job.resource.hash for part in parts]
    entries, issues = _published(batch, dataset, hashes), batch.all_issues()
    piece = Piece(name, entries.height, footprint(entries) + footprint(issues))
    # Most files fill few of a dataset's fields, and even a column of nulls takes time to write.
    unfilled = [c.name for c in entries if c.null_count() == len(c) > 0 and c.name not in ALWAYS]
    cache.write_frame(piece.entries, entries.drop(unfilled), searched=False)
    cache.write_frame(
        piece.issues,
        issues.with_columns(per_entry(Batch(issues), hashes).alias(RESOURCE)).drop(SCOPE),
        searched=False,
    )

    expiries = _expiries(issues, dataset)
    results = []
    for scope, rows in enumerate(_counts(batch.entries[SCOPE].to_numpy(), len(parts))):
        tally = tallies[scope]
        tally.filtered, tally.entries = tally.entries - rows, rows
        share = Piece(name, rows, piece.size * rows // max(piece.rows, 1))
        results.append(
            Harmonised(
                share, tally, headers[scope], mappings[scope], clues[scope], expiries.get(scope, date.max)
            )
        )
    return results


def origins(mapping: Sequence[Mapped], rules: Rules, dataset: Dataset) -> list[Origin]:
    """For each published field that the resource can give a value."""
    made = {rule.field: rule.id for rule in rules.concat}
    found = {field: Origin(field, field, None, ()) for field in rules.defaulted}
    for field, mapped in winners(mapping).items():
        ids = tuple(filter(None, [made.get(mapped.column), mapped.rule]))
        found[field] = Origin(field, field, mapped.column, ids)
    for pair in dataset.pairs:
        if (
            (x := found.get(pair.x))
            and (y := found.get(pair.y))
            and (pair.in_place or pair.point not in found)
        ):
            found[pair.point] = Origin(
                pair.point, f"{pair.x},{pair.y}", f"{x.column}, {y.column}", x.rules + y.rules
            )
    renamed = {
        rule.replacement_field: Origin(rule.replacement_field, old.read_as, old.column, (*old.rules, rule.id))
        for rule in rules.transform
        if (old := found.get(rule.field))
    }
    found |= renamed
    if key := found.get(dataset.key_field):
        found.setdefault("reference", Origin("reference", key.read_as, key.column, key.rules))
    published = {field.name for field in dataset.published}
    return [origin for origin in found.values() if origin.field in published]


def _context(part: Part, clues: Clues, dataset: Dataset) -> harmonise.Context:
    given = part.job.rules.convert.crs
    return harmonise.Context(
        habits.settle(clues | part.clues, dataset, part.separator), given or part.crs, given
    )


def _told_by_resource(parts: Sequence[Part]) -> dict[str, list[str | None]]:
    resources = [part.job.resource for part in parts]
    return {
        "organisation": [r.organisations[0] if len(r.organisations) == 1 else None for r in resources],
        "entry-date": [r.start_date for r in resources],
    }


def _note_undecodable(batch: Batch) -> Batch:
    for field in [name for name in batch.entries.columns if not name.startswith("@")]:
        batch = batch.log(
            batch[field].str.contains("\ufffd", literal=True), field, "undecodable text", value=pl.col(field)
        )
    return batch


def _published(batch: Batch, dataset: Dataset, hashes: Sequence[str]) -> pl.DataFrame:
    """The published fields. A value is empty only where its own cell was, for that withdraws an older one."""
    reference, key = batch["reference"], batch[dataset.key_field]
    fallen_back = (reference.fill_null("") == "") & key.is_not_null()
    batch = batch.with_columns({
        "reference": key.zip_with(fallen_back, reference),
        raw("reference"): batch[raw(dataset.key_field)].zip_with(fallen_back, batch[raw("reference")]),
        "prefix": batch["prefix"].set(batch["prefix"].fill_null("") == "", dataset.prefix),
    })  # fmt: skip
    columns = {RESOURCE: pl.lit(per_entry(batch, hashes)), LINE: pl.col(LINE), ENTRY: pl.col(ENTRY)}
    for field in (field.name for field in dataset.published):
        value, cell = batch.col(field), batch.col(raw(field))
        columns[field] = pl.when((value != "") | ~(cell.is_null() | batch.has_failed(field))).then(value)
        columns[raw(field)] = pl.when(cell.ne_missing(value) | batch.has_failed(field)).then(cell)
    entries = batch.entries.with_columns(**columns).select(list(columns))
    long = [
        raw(f.name)
        for f in dataset.published
        if (entries[raw(f.name)].str.len_bytes() > limits.QUOTED_CHARACTERS).any()
    ]
    return entries.with_columns(quoted(pl.col(name)).alias(name) for name in long)


def _counts(scope: ArrayLike, scopes: int) -> list[int]:
    counts: list[int] = np.bincount(scope, minlength=scopes).tolist()
    return counts


def _tallies(grid: Grid, batch: Batch, scopes: int) -> list[Tally]:
    kinds = (grid.scope, grid.scope[grid.blank], grid.scope[grid.skipped], batch.entries[SCOPE].to_numpy())
    return [
        Tally(lines, blank, skipped, heading=lines - blank - skipped - entries, entries=entries)
        for lines, blank, skipped, entries in zip(*(_counts(kind, scopes) for kind in kinds), strict=True)
    ]


def _expiries(issues: pl.DataFrame, dataset: Dataset) -> dict[int, date]:
    """The day on which each scope's result could change only because time has passed."""
    future = issues.filter(pl.col("issue_type").is_in(["future entry-date", "far-future-date"]))
    expiries: dict[int, date] = {}
    for scope, issue_type, day in (
        future.group_by(SCOPE, "issue_type").agg(pl.col("detail").min()).iter_rows()
    ):
        expiry = stops_being_future(issue_type, date.fromisoformat(day), dataset.profile.dates)
        expiries[scope] = min(expiry, expiries.get(scope, date.max))
    return expiries
