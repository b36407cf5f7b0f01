"""patch.csv: the first pattern that matches a value replaces the whole of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import polars as pl

from headwater.model.columns import SCOPE
from headwater.model.rules import Patch
from headwater.stages.batch import Batch, distinct_settings
from headwater.stages.patterns import match, matches

# With fewer different values than this, Python gets through them before Polars has compiled the patterns.
_WORTH_SIFTING = 500
# Patterns are sifted by in lots, so that Python tries a value on a hundred of them and not on thousands.
_LOT = 100
_CHANGES = {"group": pl.UInt32, "text": pl.String, "value": pl.String, "rule": pl.String}


def patch(batch: Batch, patches: Sequence[tuple[Patch, ...]]) -> Batch:
    different, positions = distinct_settings(patches)
    by_field = [_by_field(rules) for rules in different]
    for field in [name for name in batch.entries.columns if not name.startswith("@")]:
        groups, group_of = distinct_settings([(*own.get(field, ()), *own.get("", ())) for own in by_field])
        if any(groups):
            group = pl.Series([group_of[position] for position in positions], dtype=pl.UInt32)
            cells = pl.DataFrame({"group": group.gather(batch.entries[SCOPE]), "text": batch[field]})
            batch = _patch_field(batch, field, cells, groups)
    return batch


def _by_field(rules: Sequence[Patch]) -> dict[str, list[Patch]]:
    by_field: dict[str, list[Patch]] = {}
    for rule in rules:
        by_field.setdefault(rule.field, []).append(rule)
    return by_field


def _patch_field(batch: Batch, field: str, cells: pl.DataFrame, groups: list[tuple[Patch, ...]]) -> Batch:
    changes = []
    for group, value, rules in _candidates(cells.drop_nulls(), groups):
        if (found := _first_match(value, rules)) and found[0] != value:
            changes.append((group, value, *found))
    if not changes:
        return batch
    changed = cells.with_row_index().join(
        pl.DataFrame(changes, _CHANGES, orient="row"), on=["group", "text"], maintain_order="left"
    )
    batch = batch.log(changed["index"], field, "patch", value=changed["text"], rule=changed["rule"])
    return batch.with_columns({field: batch[field].clone().scatter(changed["index"], changed["value"])})


def _candidates(
    cells: pl.DataFrame, groups: list[tuple[Patch, ...]]
) -> Iterator[tuple[int, str, Sequence[Patch]]]:
    """Each group's different values, with those of its rules that may match, in their order."""
    if cells["text"].approx_n_unique() <= _WORTH_SIFTING:  # type: ignore[operator]
        yield from ((group, value, groups[group]) for group, value in cells.unique().iter_rows())
        return
    patterns = list({rule.pattern: None for rules in groups for rule in rules})
    lots = [patterns[start : start + _LOT] for start in range(0, len(patterns), _LOT)]
    lot_of = {pattern: number for number, lot in enumerate(lots) for pattern in lot}
    cells = cells.unique() if lots[1:] else cells
    text, hits = cells["text"], defaultdict(list)
    for number, lot in enumerate(lots):
        for pair in cells.filter(text.is_in(lot) | matches(text, lot, ignore_case=True)).unique().iter_rows():
            hits[pair].append(number)

    @cache
    def rules_in(group: int, *numbers: int) -> list[Patch]:
        return [rule for rule in groups[group] if lot_of[rule.pattern] in numbers]

    yield from ((group, value, rules_in(group, *numbers)) for (group, value), numbers in hits.items())


def _first_match(value: str, rules: Sequence[Patch]) -> tuple[str, str] | None:
    for rule in rules:
        if found := match(rule.pattern, value, True):
            return found.expand(rule.value) if "\\" in rule.value else rule.value, rule.id
        if rule.pattern == value:
            return rule.value, rule.id
    return None
