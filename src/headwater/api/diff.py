"""What a build would change. It does the build's work, which the build then reuses, and publishes nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from headwater.api.context import Context
from headwater.datasets import tables
from headwater.datasets.build import details_of, with_categories
from headwater.datasets.diff import CHANGES, Comparison, dropped
from headwater.datasets.plan import Plan
from headwater.datasets.publish import run_steps
from headwater.datasets.published import Published

_ISSUES = pl.Schema({"issue_type": pl.String, "before": pl.Int64, "after": pl.Int64})


@dataclass(frozen=True)
class Diff:
    dataset: str
    # Numbers of entities.
    added: int
    changed: int
    removed: int
    # `issue_type`, `before` and `after`, for the counts that differ.
    issues: pl.DataFrame
    # `entity`, `organisation`, `reference`, and the last `resource` to list it, with its `last_seen`.
    dropped: pl.DataFrame
    # Entries that would be left out until `assign` numbers them.
    unknown: int
    _comparison: Comparison = field(repr=False)

    def batches(self) -> Iterator[pl.DataFrame]:
        """`change`, `entity`, `organisation`, `reference`, `field`, `before` and `after`, in entity order."""
        yield CHANGES.to_frame()
        yield from self._comparison.changes()

    @property
    def changes(self) -> pl.DataFrame:
        return pl.concat(self.batches())

    def report(self) -> Iterator[pl.DataFrame]:
        """The batches, and then the dropped records and the issue counts in the same columns."""
        yield from self.batches()
        gone = self.dropped.with_columns(
            change=pl.lit("dropped"), field=pl.lit("resource"), before="resource"
        )
        yield tables.conformed(gone, CHANGES)
        yield tables.conformed(self.issues.with_columns(change=pl.lit("issues"), field="issue_type"), CHANGES)


def diff(context: Context, dataset: str) -> Diff:
    store = context.store
    plan = with_categories(Plan.of(context.folder, dataset), store)
    entry, entity = (store.folder(dataset, table) for table in ("entry", "entity"))
    with store.locked(dataset, lambda: context.progress("Waiting for another run", 0, 1)):
        steps, _, resolved = ready = run_steps(plan, store, context.executor, context.progress)
        issues = ready.issue_counts
        published, files = Published.of(store, dataset), [part.name for part in resolved]
        comparison = Comparison(entity, published.files("entity") if published else [], files)
        entities: Counter[str] = Counter()
        for changes in comparison.changes():
            entities.update(dict(changes.group_by("change").agg(pl.col("entity").n_unique()).iter_rows()))
        return Diff(
            dataset,
            entities["added"],
            entities["changed"],
            entities["removed"],
            _differing(details_of(published.publication).summary.issues if published else {}, issues),
            dropped(steps, entry, files),
            issues["unknown entity"],
            comparison,
        )


def _differing(before: Mapping[str, int], after: Mapping[str, int]) -> pl.DataFrame:
    rows = [(kind, before.get(kind, 0), after.get(kind, 0)) for kind in sorted({*before, *after})]
    return tables.of_rows(rows, _ISSUES).filter(pl.col("before") != pl.col("after"))
