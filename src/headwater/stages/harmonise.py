"""Gives each value its datatype's form. One that fails becomes blank, and is an issue."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from headwater.model.columns import SCOPE, failed, raw
from headwater.model.dataset import GEOMETRIC, Dataset, Field
from headwater.model.profile import Pair
from headwater.stages.batch import Batch, per_entry
from headwater.stages.habits import Habit
from headwater.values import category, datatypes, geometry
from headwater.values.column import Cells, Cleaned

_QUOTED_GEOMETRY = 60


class Context(NamedTuple):
    """What one scope's file says about reading its values."""

    habits: dict[str, Habit]
    # The CRS of the file's shapes, and of coordinates in its columns, where those are declared.
    shape_crs: str | None = None
    column_crs: str | None = None


def harmonise(batch: Batch, contexts: Sequence[Context], dataset: Dataset, today: date) -> Batch:
    given = batch
    for field in dataset.fields.values():
        if field.name in batch.entries:
            batch = _harmonise_field(batch, field, contexts, dataset, today)
    for pair in dataset.pairs:
        if pair.x in batch.entries and pair.y in batch.entries:
            batch = _join_pair(batch, pair, contexts, dataset)
    for field in dataset.fields.values():
        if field.required:
            batch = batch.log(_is_missing(given, field, dataset), field.name, "missing value")
    return batch


def _harmonise_field(
    batch: Batch, field: Field, contexts: Sequence[Context], dataset: Dataset, today: date
) -> Batch:
    name, column = field.name, batch[field.name]
    rows = (column.str.len_bytes() > 0).arg_true()
    if rows.is_empty():
        return batch
    whole = len(rows) == len(column)
    text = column if whole else column.gather(rows)
    scope = batch.entries[SCOPE].gather(rows)

    def logged(batch: Batch, cleaned: Cleaned, **said: pl.Series) -> Batch:
        found = cleaned.problems
        return batch.log(rows.gather(found["row"]), name, found["issue_type"], **said)

    if field.categories:
        matched = category.match(text, field.categories)
        batch, text = logged(batch, matched, value=matched.problems["detail"]), matched.values

    habits = [context.habits.get(name, Habit(context.shape_crs)) for context in contexts]
    habit = pl.Series([habit.reading for habit in habits], dtype=pl.String).gather(scope)
    cleaned = datatypes.clean(Cells(text, field, dataset.profile, habit), today)
    if not cleaned.problems.is_empty():
        quoted = text.gather(cleaned.problems["row"])
        quoted = quoted.str.head(_QUOTED_GEOMETRY) if field.datatype in GEOMETRIC else quoted
        batch = logged(batch, cleaned, value=quoted, detail=cleaned.problems["detail"])

    if any(habit.doubtful for habit in habits):
        ambiguity = datatypes.AMBIGUITIES[field.datatype]
        doubted = pl.Series([habit.doubtful for habit in habits]).gather(scope).arg_true()
        doubted = doubted.filter(ambiguity.is_ambiguous(text.gather(doubted)))
        batch = batch.log(
            rows.gather(doubted), name, f"doubtful {ambiguity.name}", value=text.gather(doubted)
        )

    values = cleaned.values if whole else column.clone().scatter(rows, cleaned.values)
    if not cleaned.values.has_nulls():
        return batch.with_columns({name: values})
    lost = values.is_null() & column.is_not_null()
    return batch.with_columns({name: values.set(lost, ""), failed(name): lost})


def _join_pair(batch: Batch, pair: Pair, contexts: Sequence[Context], dataset: Dataset) -> Batch:
    x, y, own = batch[pair.x], batch[pair.y], batch[pair.point]
    spoilt = batch.has_failed(pair.x) | batch.has_failed(pair.y)
    empty = x.eq_missing("") & y.eq_missing("") & ~spoilt
    used = x.is_not_null() & y.is_not_null()
    if not pair.in_place:
        used &= own.fill_null("") == ""
    declared = per_entry(batch, [context.column_crs for context in contexts])
    joined = geometry.from_pair(x, y, declared, pair, dataset.profile.geometry)

    noted = used & joined["issue"].is_not_null()
    noted = (noted if pair.in_place else noted & ~empty & ~spoilt).arg_true()
    quoted = x.gather(noted) + " " + y.gather(noted)
    batch = batch.log(noted, f"{pair.x},{pair.y}", joined["issue"].gather(noted), value=quoted)

    point = joined["point"]
    used &= point.is_not_null() | own.is_null()
    columns: dict[str, pl.Expr | pl.Series] = {
        pair.point: pl.when(used).then(point.fill_null("")).otherwise(own),
        raw(pair.point): pl.when(used)
        .then(pl.concat_str(batch.col(raw(pair.x)), batch.col(raw(pair.y)), separator=", "))
        .otherwise(batch.col(raw(pair.point))),
        failed(pair.point): pl.when(used)
        .then(point.is_null() & ~empty)
        .otherwise(batch.has_failed(pair.point)),
    }
    if pair.in_place:
        paired = x.is_not_null() & y.is_not_null()
        columns[pair.x] = joined["longitude"].zip_with(paired, x)
        columns[pair.y] = joined["latitude"].zip_with(paired, y)
    return batch.with_columns(columns)


def _is_missing(given: Batch, field: Field, dataset: Dataset) -> pl.Series:
    """Blank in a column that the file has. Any other way of locating an entry stands in for a shape."""
    names = [field.name]
    others: list[str] = []
    if field.datatype in GEOMETRIC:
        names += [axis for pair in dataset.pairs if pair.point == field.name for axis in (pair.x, pair.y)]
        others = [other.name for other in dataset.fields.values() if other.datatype in GEOMETRIC]
    missing = pl.any_horizontal(given.col(name).eq_missing("") for name in names)
    unfilled = pl.all_horizontal(given.col(name).fill_null("") == "" for name in names + others)
    return given.entries.select(missing & unfilled).to_series()
