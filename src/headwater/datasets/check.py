"""What one file would give, by the very steps of a build, with nothing kept."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from headwater.datasets import number, resolve, tables
from headwater.datasets.manifest import Outcome, Tally
from headwater.datasets.plan import Plan
from headwater.datasets.progress import Progress
from headwater.datasets.publish import file_issues
from headwater.datasets.steps import Steps
from headwater.model.columns import ENTITY, ENTRY, LINE
from headwater.model.errors import UnreadableError
from headwater.model.resource import Resource
from headwater.stages.batch import Batch
from headwater.store.folder import Folder


@dataclass(frozen=True)
class Check:
    """What a file would give."""

    # One row an entry, in file order: `entity`, then the published fields, as text.
    entries: pl.DataFrame
    # With the columns of the `issue` table, in line order.
    issues: pl.DataFrame
    # Each column of the file, with its field; None if it has none.
    columns: dict[str, str | None]
    lines: Tally
    # The line that each entry starts on.
    line_numbers: pl.Series

    @property
    def problem(self) -> str | None:
        """Why the file is of no use as it stands, if that is so."""
        unmapped = self.issues.filter(issue_type="no known columns")
        if unmapped.is_empty():
            return None
        return (
            f"none of its columns ({unmapped['value'][0][:200]}) is a field of the dataset. "
            "Map them in column.csv, or name the right sheet or layer in convert.csv."
        )


def check(plan: Plan, resource: Resource, executor: Executor, progress: Progress) -> Check:
    plan = replace(plan, resources=[resource])
    with TemporaryDirectory(prefix="headwater-") as scratch:
        steps = Steps(plan, Folder(Path(scratch).as_uri()), executor, progress)
        steps.harmonise()
        outcome = steps.manifest.outcomes[resource.hash]
        if outcome.unreadable:
            raise UnreadableError(outcome.unreadable)
        parts = [_numbered(steps, shares) for shares in steps.shares()]
    schema = tables.entry_schema(plan.dataset)
    batch = resolve.scoped(
        pl.concat([schema.to_frame(), *(entries for entries, _ in parts)]), steps.standings
    )
    batch = resolve.combine(batch, steps.standings, plan.dataset)
    issues = [
        file_issues({resource.hash: outcome}),
        *(found for _, found in parts),
        resolve.issues_of(batch, steps.standings),
    ]
    return _result(plan, batch, pl.concat(issues), outcome)


def _numbered(steps: Steps, shares: list[number.Share]) -> tuple[pl.DataFrame, pl.DataFrame]:
    batch, resources = number.load(steps.cache, shares)
    batch = steps.numbering.number(batch, resources)
    return tables.conformed(
        batch.entries, tables.entry_schema(steps.plan.dataset)
    ), steps.numbering.issues_of(batch, resources)


def _result(plan: Plan, batch: Batch, issues: pl.DataFrame, outcome: Outcome) -> Check:
    entries = batch.entries.sort(ENTRY, maintain_order=True)
    fields = pl.col([field.name for field in plan.dataset.published]).replace("", None)
    return Check(
        entries.select(pl.col(ENTITY).alias("entity"), fields),
        issues.sort("line_number", "field", maintain_order=True),
        dict(outcome.columns),
        outcome.tally,
        entries[LINE].alias("line_number"),
    )
