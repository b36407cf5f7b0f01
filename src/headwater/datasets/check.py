"""What one file would give, by the very steps of a build, with nothing kept."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import polars as pl

from headwater.datasets import number, resolve, tables
from headwater.datasets.manifest import Tally
from headwater.datasets.plan import Plan
from headwater.datasets.publish import file_issues
from headwater.datasets.steps import Steps
from headwater.model.columns import ENTITY, ENTRY, LINE, RESOURCE
from headwater.model.errors import UnreadableError
from headwater.model.progress import Progress
from headwater.stages.batch import Batch
from headwater.store.folder import Folder

Taker = Callable[[pl.DataFrame], None]
_KIND = ["issue_type", "field"]


@dataclass(frozen=True)
class Check:
    """What a file would give."""

    # One row an entry, in file order: `entity`, then the published fields, as text.
    entries: pl.DataFrame
    # The line that each of those is on.
    line_numbers: pl.Series
    # With the columns of the `issue` table, in line order.
    issues: pl.DataFrame
    # How many issues there are of each type and field, whatever the limit on those listed.
    issue_counts: dict[tuple[str, str | None], int]
    # Each column of the file, with its field; None if it has none.
    columns: dict[str, str | None]
    lines: Tally
    mime_type: str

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


class _Issues:
    """Counts every issue, and keeps the first few of each kind."""

    def __init__(self, limit: int | None) -> None:
        self.counts: Counter[tuple[str, str | None]] = Counter()
        self.kept, self._limit = tables.ISSUE.to_frame(), limit

    def add(self, issues: pl.DataFrame) -> None:
        self.counts.update({(kind, field): n for kind, field, n in issues.group_by(_KIND).len().iter_rows()})
        self.kept = pl.concat([self.kept, issues])
        if self._limit is not None:
            self.kept = self.kept.filter(
                pl.col("line_number").fill_null(0).rank("ordinal").over(_KIND) <= self._limit
            )


def rehearse(steps: Steps, note: Taker, numbered: Taker) -> Batch:
    """Numbers the harmonised files, and hands on each lot of issues and of entries as it comes.

    Returns all the entries, with only the columns by which they are compared with each other.
    """
    plan, schema = steps.plan, tables.entry_schema(steps.plan.dataset)
    combined = (rule.field for rules in plan.combines.values() for rule in rules)
    compared = [
        n for n in dict.fromkeys([RESOURCE, LINE, ENTRY, *resolve.IDENTITY, *combined]) if n in schema
    ]
    slim = [schema.to_frame().select(compared)]
    note(file_issues(steps.manifest.outcomes))
    for shares in steps.shares():
        batch, resources = number.load(steps.cache, shares)
        batch = steps.numbering.number(batch, resources)
        note(steps.numbering.issues_of(batch, resources))
        entries = tables.conformed(batch.entries, schema)
        slim.append(entries.select(compared))
        numbered(entries)
    batch = resolve.combine(resolve.scoped(pl.concat(slim), steps.standings), steps.standings, plan.dataset)
    note(resolve.issues_of(batch, steps.standings))
    return batch


def check(
    plan: Plan,
    cache: Folder,
    limit: int | None,
    executor: Executor,
    progress: Progress,
    each: Taker | None = None,
) -> Check:
    """For a plan of one resource. `limit` bounds the entries listed, and the issues of each kind.

    Unless the file is of no use, `each` is given all its entries, a lot at a time.
    """
    [resource] = plan.resources
    fields = [field.name for field in plan.dataset.published]
    listed, issues = tables.entry_schema(plan.dataset).to_frame().select(fields), _Issues(limit)
    spooled: list[str] = []

    def numbered(entries: pl.DataFrame) -> None:
        nonlocal listed
        listed = pl.concat([listed, entries.select(fields)])[:limit]
        # They wait on disk, since a later entry may be combined with any of them.
        if each:
            spooled.append(f"checked-{len(spooled)}")
            cache.write_frame(spooled[-1], entries.select(fields), searched=False)

    def shown(entries: pl.DataFrame, start: int = 0) -> pl.DataFrame:
        entries = entries.with_columns(batch.entries.slice(start, entries.height).get_columns())
        return entries.select(pl.col(ENTITY).alias("entity"), pl.col(fields).replace("", None))

    (steps := Steps(plan, cache, executor, progress)).harmonise()
    if (outcome := steps.manifest.outcomes[resource.hash]).unreadable:
        raise UnreadableError(outcome.unreadable)
    batch = rehearse(steps, issues.add, numbered)
    checked = Check(
        shown(listed),
        batch.entries[LINE][:limit].alias("line_number"),
        issues.kept.sort("line_number", "field", maintain_order=True),
        dict(issues.counts),
        dict(outcome.columns),
        outcome.tally,
        outcome.member_mime_type or outcome.mime_type,
    )
    if each and not checked.problem:
        start = 0
        for entries in (cache.scan([name]).collect() for name in spooled) if spooled else [listed]:
            each(shown(entries, start))
            start += entries.height
    return checked
