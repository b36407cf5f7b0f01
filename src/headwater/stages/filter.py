"""filter.csv: keeps the entries that pass every filter. A field that the file lacks passes."""

from collections.abc import Sequence

from headwater.model.columns import unmapped
from headwater.model.rules import Filter
from headwater.stages.batch import Batch, each_setting
from headwater.stages.patterns import matches


def keep_matching(batch: Batch, filters: Sequence[tuple[Filter, ...]]) -> Batch:
    keep = None
    for rules, scope in each_setting(batch, filters):
        for rule in rules:
            text = batch[rule.field].fill_null(batch[unmapped(rule.field)]).set(~scope, None)
            passes = text.is_null() | matches(text, [rule.pattern])
            keep = passes if keep is None else keep & passes
    return batch if keep is None else batch.filter(keep)
