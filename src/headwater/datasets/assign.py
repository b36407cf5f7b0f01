"""Numbers the references that have no entity yet, by adding rows to lookup.csv."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from headwater.datasets.build import with_categories
from headwater.datasets.matching import RESPELT, Matcher
from headwater.datasets.plan import Plan
from headwater.datasets.published import Published
from headwater.datasets.steps import Steps
from headwater.datasets.unknown import KEYS, find_unknown
from headwater.files import together
from headwater.model.columns import ENTITY
from headwater.model.errors import HeadwaterError
from headwater.model.progress import Progress
from headwater.store.folder import Folder
from headwater.store.store import EDITS, Store
from headwater.workspace.folder import WorkspaceFolder

_LOOKUP_HEADER = (
    "prefix", "resource", "endpoint", "entry-number", "organisation", "reference", "entity",
    "entry-date", "start-date", "end-date",
)  # fmt: skip
_RANGE_HEADER = ("dataset", "entity-minimum", "entity-maximum", "organisation")
_ANY_ENTITY = (1, 10**18 - 1)
_WRITTEN_AT_ONCE = 200_000


@dataclass(frozen=True)
class Assignment:
    """The rows that `assign` adds to lookup.csv, or would."""

    dataset: str
    # `prefix`, `organisation`, `reference`, `entity` and, where that is another reference's too, `reason`.
    lookups: pl.DataFrame
    # Entries that cannot be numbered, since they have no reference or no valid organisation.
    without_reference: int
    without_organisation: int
    written: bool = False


def assign(
    workspace: WorkspaceFolder,
    store: Store,
    name: str,
    executor: Executor,
    progress: Progress,
    confirm: Callable[[Assignment], bool],
    match: bool = True,
) -> Assignment:
    workspace.dataset(name)
    with store.locked(EDITS, lambda: progress("Waiting for another run", 0, 1)), store.locked(name):
        plan = with_categories(Plan.of(workspace, name), store)
        assigner = Assigner(plan, store, store.cache, executor, progress, match)
        assignment = assigner.propose()
        if not confirm(assignment) or assignment.lookups.is_empty():
            return assignment
        assigner.write(assignment)
    return replace(assignment, written=True)


class Assigner(NamedTuple):
    """Numbers the references of the plan's resources, which need not be all of the dataset's."""

    plan: Plan
    store: Store
    cache: Folder
    executor: Executor
    progress: Progress
    match: bool = True

    def propose(self, only: str | None = None) -> Assignment:
        """For the references of every resource, or `only` of one, which the others may still match."""
        steps = self._steps(self.plan)
        steps.harmonise()
        files = [n for n, job in enumerate(self.plan.jobs) if job.resource.hash == only] if only else None
        unknown = find_unknown(steps, self.progress, files)
        new = Matcher(steps, self.store, unknown.keys).matched(self.match)
        lookups = self._numbered(steps, new)
        if unknown.kept.height:
            lookups = pl.concat([lookups, unknown.kept.with_columns(reason=pl.lit(RESPELT))])
        return Assignment(
            self.plan.dataset.name,
            lookups.rename({ENTITY: "entity"}),
            unknown.without_reference,
            unknown.without_organisation,
        )

    def write(self, assignment: Assignment) -> None:
        lookups, book = assignment.lookups, self.plan.book
        own = lookups.lazy().filter(pl.col("organisation") != "", pl.col("reason").is_null())
        ranges = own.select("organisation", "entity").collect().group_by("organisation", maintain_order=True)
        ranges_rows = ranges.agg(least=pl.col("entity").min(), most=pl.col("entity").max()).iter_rows()
        table = self.plan.lookup_table
        with together(), table.appending(_LOOKUP_HEADER) as (file, layout):
            table.check_columns(layout, ["organisation", "reference"])
            names = {position: name for name, position in layout.columns.items()}
            cells = {name: pl.col(name).cast(pl.String).replace("", None) for name in (*KEYS, "entity")}
            cells["entry-date"] = pl.lit(self.plan.today.isoformat())
            row = [
                cells.get(names.get(at, ""), pl.lit(None, pl.String)).alias(str(at))
                for at in range(layout.width)
            ]
            for part in lookups.iter_slices(_WRITTEN_AT_ONCE):
                file.write(
                    part.select(row).write_csv(
                        include_header=False, separator=layout.separator, line_terminator=layout.newline
                    )
                )
            # Before the lookups land: a range with no lookups only leaves a gap in the numbers.
            book.table("entity-organisation", *_RANGE_HEADER[1:]).append(
                _RANGE_HEADER,
                [
                    dict(zip(_RANGE_HEADER, (assignment.dataset, str(a), str(b), curie), strict=True))
                    for curie, a, b in ranges_rows
                ],
            )

    def _numbered(self, steps: Steps, new: pl.DataFrame) -> pl.DataFrame:
        """Real numbers in place of the provisional ones, and the matched references last."""
        matched = new.filter(pl.col("reason").is_not_null())
        own = new.filter(pl.col("reason").is_null()) if matched.height else new
        # Each organisation's numbers run together, so that one range can name it as their authority.
        if own["organisation"].n_unique() > 1:
            own = own.sort("organisation", maintain_order=True)
        first = self._first_free(steps, own.height)
        numbers = pl.int_range(first, first + own.height, dtype=pl.Int64, eager=True).alias(ENTITY)
        if matched.is_empty():
            return own.with_columns(numbers)
        matched = matched.with_columns(pl.col(ENTITY).replace(own[ENTITY], numbers))
        return pl.concat([own.with_columns(numbers), matched])

    def _steps(self, plan: Plan) -> Steps:
        return Steps(plan, self.cache / plan.dataset.name, self.executor, self.progress)

    def _first_free(self, steps: Steps, count: int) -> int:
        """Above every number that was ever used. Datasets with no range of their own share one series."""
        dataset, workspace = self.plan.dataset, self.plan.workspace
        least, most = dataset.entities or _ANY_ENTITY
        sharing, reserved = [steps], []
        if not dataset.entities:
            others = [workspace.dataset(name) for name in workspace.dataset_names if name != dataset.name]
            reserved = sorted(other.entities for other in others if other.entities)
            sharing += [
                self._steps(Plan.of(workspace, o.name))
                for o in others
                if not o.entities and o.name in workspace.declared
            ]
        used = (entity for own in sharing for entity in _used(own, self.store, least, most))
        first = max([least - 1, *used]) + 1
        for start, end in reserved:
            if start < first + count and first <= end:
                first = end + 1
        if count and first + count - 1 > most:
            raise HeadwaterError(
                f"{dataset.name} needs {count:,} more entities, and its range has {most + 1 - first:,} left. "
                "Raise its maximum."
            )
        return first


def _used(steps: Steps, store: Store, least: int, most: int) -> Iterable[int]:
    rules = steps.plan.entity_rules
    numbers = [
        steps.numbering.lookups.highest(least, most),
        *rules.redirects,
        *rules.redirects.values(),
        *(rule.maximum for rule in rules.lookup_rules),
        *(end for _, end, _ in rules.authorities),
    ]
    # Readers have seen these, even if their rows have since been deleted.
    if published := Published.of(store, steps.plan.dataset.name):
        for table, column in (("entity", pl.col(ENTITY)), ("old_entity", pl.col("old_entity"))):
            highest = published.scan(table).select(column.filter(column.is_between(least, most)).max())
            numbers.append(highest.collect().item())
    return [entity for entity in numbers if entity is not None and least <= entity <= most]
