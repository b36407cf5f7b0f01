"""transform.csv: gives old fields their new names. An old field wins wherever it is present."""

from collections.abc import Sequence

import polars as pl

from headwater.model.columns import failed, raw
from headwater.model.rules import Transform
from headwater.stages.batch import Batch, each_setting


def transform(batch: Batch, transforms: Sequence[tuple[Transform, ...]]) -> Batch:
    before = batch
    for rules, scope in each_setting(before, transforms):
        columns: dict[str, pl.Series] = {}
        for rule in (rule for rule in rules if rule.field in before.entries):
            old, new = rule.field, rule.replacement_field
            present = scope & before[old].is_not_null()
            everywhere = present.all()
            moves = (
                (new, before[old], batch[new]),
                (raw(new), before[raw(old)], batch[raw(new)]),
                (failed(new), before.has_failed(old), batch.has_failed(new)),
            )
            for name, moved, current in moves:
                columns[name] = moved if everywhere else moved.zip_with(present, columns.get(name, current))
        batch = batch.with_columns(columns)
    return batch
