"""What many files would give a dataset, by the very steps of a build, with nothing kept."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from msgspec.structs import replace

from headwater.datasets.check import rehearse
from headwater.datasets.manifest import Outcome
from headwater.datasets.plan import Plan
from headwater.datasets.steps import Steps
from headwater.model.columns import LINE, RESOURCE
from headwater.model.progress import silent
from headwater.providers.survey import Extent, extent_of, joined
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
    (steps := Steps(plan, cache, executor, silent)).harmonise()
    # An entity's authority would take the place of the organisation that a row names.
    steps.numbering = steps.numbering._replace(rules=replace(plan.entity_rules, authorities=()))
    trials = {name: Trial(outcome) for name, outcome in steps.manifest.outcomes.items()}
    own = {resource.hash: plan.directory.resolve(resource.organisations[0]) for resource in plan.resources}

    def numbered(entries: pl.DataFrame) -> None:
        _note(trials, _of_others(entries, own))
        if shapes := plan.dataset.shapes:
            _locate(trials, entries.select(RESOURCE, shape=pl.coalesce(pl.col(shapes).replace("", None))))

    rehearse(steps, partial(_note, trials), numbered)
    return trials


def _of_others(entries: pl.DataFrame, own: Mapping[str, str | None]) -> pl.DataFrame:
    """The entries that speak for an organisation other than their file's."""
    named = pl.col("organisation").replace("", None)
    return entries.filter(named != pl.col(RESOURCE).replace_strict(own, return_dtype=pl.String)).select(
        value=named,
        resource=RESOURCE,
        line_number=LINE,
        issue_type=pl.lit(OTHER_ORGANISATION),
        field=pl.lit("organisation"),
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
