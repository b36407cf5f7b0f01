"""What many files would give a dataset, by the very steps of a build, with nothing kept."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import polars as pl

from headwater.datasets import number, resolve, tables
from headwater.datasets.manifest import Outcome
from headwater.datasets.plan import Plan
from headwater.datasets.publish import file_issues
from headwater.datasets.steps import Steps
from headwater.model.columns import ENTRY, LINE, RESOURCE, SCOPE
from headwater.model.progress import silent
from headwater.model.resource import Resource
from headwater.providers.survey import Extent, extent_of, joined
from headwater.stages.batch import Batch
from headwater.store.folder import Folder
from headwater.values import geometry

# Of each type and field, in each file.
LISTED_ISSUES = 100
OTHER_ORGANISATION = "other organisation"
_KIND = ["resource", "issue_type", "field"]


@dataclass
class Trial:
    outcome: Outcome
    extent: Extent | None = None
    # By type and field.
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    # The first few: type, field, line and value.
    issues: list[tuple[str, str | None, int | None, str | None]] = field(default_factory=list)


def try_out(plan: Plan, cache: Folder, executor: Executor) -> dict[str, Trial]:
    """For each of the plan's resources, which has one organisation."""
    steps = Steps(plan, cache, executor, silent)
    steps.harmonise()
    trials = {name: Trial(outcome) for name, outcome in steps.manifest.outcomes.items()}
    _note(trials, file_issues(steps.manifest.outcomes))
    schema = tables.entry_schema(plan.dataset)
    combined = (rule.field for rules in plan.combines.values() for rule in rules)
    compared = [
        name
        for name in dict.fromkeys([RESOURCE, LINE, ENTRY, *resolve.IDENTITY, *combined])
        if name in schema
    ]
    slim = [schema.to_frame().select(compared)]
    for shares in steps.shares():
        batch, resources = number.load(cache, shares)
        batch = steps.numbering.number(batch, resources)
        _note(trials, steps.numbering.issues_of(batch, resources))
        _note(trials, _of_others(batch, resources, plan))
        entries = tables.conformed(batch.entries, schema)
        slim.append(entries.select(compared))
        if plan.dataset.shapes:
            _locate(
                trials,
                entries.select(RESOURCE, shape=pl.coalesce(pl.col(plan.dataset.shapes).replace("", None))),
            )
    batch = resolve.combine(resolve.scoped(pl.concat(slim), steps.standings), steps.standings, plan.dataset)
    _note(trials, resolve.issues_of(batch, steps.standings))
    return trials


def _of_others(batch: Batch, resources: Sequence[Resource], plan: Plan) -> pl.DataFrame:
    """The entries that speak for an organisation other than their file's."""
    own = pl.Series([plan.directory.resolve(r.organisations[0]) for r in resources], dtype=pl.String)
    named = batch["organisation"].replace("", None)
    return (
        batch.entries.with_columns(value=named)
        .filter(named != own.gather(batch.entries[SCOPE]))
        .select(
            "value",
            resource=RESOURCE,
            line_number=LINE,
            issue_type=pl.lit(OTHER_ORGANISATION),
            field=pl.lit("organisation"),
        )
    )


def _note(trials: dict[str, Trial], issues: pl.DataFrame) -> None:
    kinds = issues.sort("line_number").group_by(_KIND, maintain_order=True)
    for name, kind, field_, count, lines, values in kinds.agg(
        pl.len(), pl.col("line_number", "value").head(LISTED_ISSUES)
    ).iter_rows():
        trial = trials[name]
        room = max(0, LISTED_ISSUES - trial.counts[kind, field_])
        trial.issues += [(kind, field_, *issue) for issue in zip(lines[:room], values[:room], strict=True)]
        trial.counts[kind, field_] += count


def _locate(trials: dict[str, Trial], shapes: pl.DataFrame) -> None:
    boxes = geometry.bounds(shapes["shape"])
    for name, rows in shapes.with_row_index().group_by(RESOURCE).agg("index").iter_rows():
        own = boxes[rows]
        trials[name].extent = joined(
            trials[name].extent, extent_of(own[:, ::2].ravel(), own[:, 1::2].ravel())
        )
