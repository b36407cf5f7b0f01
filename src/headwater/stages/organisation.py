"""Replaces each entry's organisation, however it was spelt, by its CURIE."""

import polars as pl

from headwater.model.columns import raw
from headwater.model.directory import Directory
from headwater.stages.batch import Batch

ORGANISATION = "organisation"


def resolve(batch: Batch, directory: Directory) -> Batch:
    given = batch[ORGANISATION]
    curies = {name: directory.resolve(name) if name else name for name in given.drop_nulls().unique()}
    found = given.replace_strict(curies, default=None, return_dtype=pl.String) if curies else given
    batch = batch.log(
        found.is_null() & given.is_not_null(),
        ORGANISATION,
        "invalid organisation",
        value=pl.col(ORGANISATION),
    )
    return with_value(batch, ORGANISATION, found)


def with_value(batch: Batch, field: str, value: pl.Series) -> Batch:
    """For a change after harmonising, when the raw cell is kept only where it differs."""
    before = batch[field].set(batch[field].eq_missing(value), None)
    return batch.with_columns({field: value, raw(field): batch[raw(field)].fill_null(before)})
