"""default.csv and default-value.csv: fill blank fields from other fields, then with fixed values."""

from collections.abc import Mapping, Sequence

import polars as pl

from headwater.model.rules import DefaultField, DefaultValue
from headwater.stages.batch import Batch, each_setting, per_entry


def from_fields(batch: Batch, defaults: Sequence[tuple[DefaultField, ...]]) -> Batch:
    for rules, scope in each_setting(batch, defaults):
        for rule in rules:
            other = batch[rule.default_field]
            filling = scope & _is_blank(batch[rule.field]) & ~_is_blank(other)
            batch = batch.log(filling, rule.field, "default-field", value=rule.default_field, rule=rule.id)
            batch = _filled(batch, rule.field, filling, other)
    return batch


def from_values(batch: Batch, defaults: Sequence[tuple[DefaultValue, ...]]) -> Batch:
    for rules, scope in each_setting(batch, defaults):
        for rule in (rule for rule in rules if rule.value):
            filling = scope & _is_blank(batch[rule.field])
            batch = batch.log(filling, rule.field, "default-value", value=rule.value, rule=rule.id)
            batch = _filled(batch, rule.field, filling, pl.lit(rule.value))
    return batch


def silently(batch: Batch, defaults: Mapping[str, Sequence[str | None]]) -> Batch:
    """For what the resource itself tells, such as its organisation: each field's value by scope."""
    for field, values in defaults.items():
        value = per_entry(batch, values)
        batch = _filled(batch, field, _is_blank(batch[field]) & ~_is_blank(value), value)
    return batch


def _is_blank(text: pl.Series) -> pl.Series:
    return text.is_null() | text.eq_missing("")


def _filled(batch: Batch, field: str, filling: pl.Series, value: pl.Series | pl.Expr) -> Batch:
    if not filling.any():
        return batch
    return batch.with_columns({field: pl.when(filling).then(value).otherwise(batch.col(field))})
