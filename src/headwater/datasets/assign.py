"""Numbers the references that have no entity yet, by adding rows to lookup.csv."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl

from headwater.datasets import number
from headwater.datasets.build import with_categories
from headwater.datasets.plan import Plan
from headwater.datasets.progress import Progress
from headwater.datasets.steps import Steps
from headwater.model.columns import ENTITY, ENTRY, LINE, SCOPE, raw
from headwater.model.errors import HeadwaterError
from headwater.stages.batch import per_entry, repeated
from headwater.store.folder import Folder
from headwater.store.store import EDITS, Store
from headwater.workspace.folder import WorkspaceFolder

_LOOKUP_HEADER = (
    "prefix", "resource", "endpoint", "entry-number", "organisation", "reference", "entity",
    "entry-date", "start-date", "end-date",
)  # fmt: skip
_RANGE_HEADER = ("dataset", "entity-minimum", "entity-maximum", "organisation")
_KEYS = ["prefix", "organisation", "reference"]
_ANY_ENTITY = (1, 10**18 - 1)
_WRITTEN_AT_ONCE = 200_000


@dataclass(frozen=True)
class Assignment:
    """The rows that `assign` adds to lookup.csv, or would."""

    dataset: str
    # `prefix`, `organisation`, `reference` and `entity`.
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
) -> Assignment:
    workspace.dataset(name)
    with store.locked(EDITS, lambda: progress("Waiting for another run", 0, 1)), store.locked(name):
        assigner = Assigner(
            with_categories(Plan.of(workspace, name), store), store, store.cache, executor, progress
        )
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

    def propose(self) -> Assignment:
        steps = self._steps(self.plan)
        steps.harmonise()
        tasks = list(steps.shares())
        found = [pl.DataFrame(schema=dict.fromkeys(_KEYS, pl.Categorical) | {"reference": pl.String})]
        no_reference = no_organisation = 0
        for done, shares in enumerate(tasks, 1):
            unknown = _unknown(steps, shares)
            no_reference += unknown["reference"].null_count()
            unknown = unknown.drop_nulls("reference")
            no_organisation += unknown["organisation"].null_count()
            found.append(unknown.drop_nulls().unique(maintain_order=True).cast(found[0].schema))
            self.progress("Looking for new references", done, len(tasks))
        new = pl.concat(found)
        twins = repeated(new)
        again = twins.filter(~new[twins].select(pl.struct(_KEYS).is_first_distinct()).to_series())
        if len(again):
            new = new.filter(pl.repeat(True, new.height, eager=True).scatter(again, False))
        # Each organisation's numbers run together, so that one range can name it as their authority.
        if new["organisation"].n_unique() > 1:
            new = new.sort("organisation", maintain_order=True)
        first = self._first_free(steps, new.height)
        lookups = new.with_columns(entity=pl.int_range(first, first + new.height, dtype=pl.Int64))
        return Assignment(self.plan.dataset.name, lookups, no_reference, no_organisation)

    def write(self, assignment: Assignment) -> None:
        lookups, book = assignment.lookups, self.plan.book
        ranges = lookups.filter(pl.col("organisation") != "").group_by("organisation", maintain_order=True)
        ranges_rows = ranges.agg(least=pl.col("entity").min(), most=pl.col("entity").max()).iter_rows()
        table = self.plan.lookup_table
        with table.appending(_LOOKUP_HEADER) as (file, layout):
            table.check_columns(layout, ["organisation", "reference"])
            names = {position: name for name, position in layout.columns.items()}
            cells = {name: pl.col(name).cast(pl.String).replace("", None) for name in lookups.columns}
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
        first = max([least - 1, *(used for own in sharing for used in _used(own, least, most))]) + 1
        for start, end in reserved:
            if start < first + count and first <= end:
                first = end + 1
        if count and first + count - 1 > most:
            raise HeadwaterError(
                f"{dataset.name} needs {count:,} more entities, and its range has {most + 1 - first:,} left. "
                "Raise its maximum."
            )
        return first


def _used(steps: Steps, least: int, most: int) -> Iterable[int]:
    rules = steps.plan.entity_rules
    numbers = [
        steps.numbering.lookups.highest(least, most),
        *rules.redirects,
        *rules.redirects.values(),
        *(rule.maximum for rule in rules.lookup_rules),
        *(end for _, end, _ in rules.authorities),
    ]
    return [entity for entity in numbers if entity is not None and least <= entity <= most]


def _unknown(steps: Steps, shares: list[number.Share]) -> pl.DataFrame:
    """The keys of the entries with no entity. A key that cannot be had is null."""
    batch, resources = number.load(steps.cache, shares, [SCOPE, LINE, ENTRY, *_KEYS, raw("organisation")])
    batch = steps.numbering.look_up(batch, resources).filter(pl.col(ENTITY).is_null())
    # A row with no organisation would match every publisher's use of the reference.
    directory = steps.plan.directory
    implied = [
        directory.resolve(r.organisations[0]) if len(r.organisations) > 1 else None if r.organisations else ""
        for r in resources
    ]
    organisation = batch["organisation"].replace("", None).fill_null(per_entry(batch, implied))
    return batch.entries.select(
        "prefix", organisation.alias("organisation"), pl.col("reference").replace("", None)
    )
