"""Runs a build's steps, and publishes their files with the tables that describe them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.datasets import tables
from headwater.datasets.manifest import Numbered, Outcome, Resolved
from headwater.datasets.plan import Plan
from headwater.datasets.steps import Steps
from headwater.datasets.verdict import HeldBackError
from headwater.model import limits
from headwater.model.built import Built, BuiltField, Summary, Unreadable
from headwater.model.progress import Progress
from headwater.model.settings import fingerprint
from headwater.store.store import Contents, Store

_NOTES = dict.fromkeys(("resource", "issue_type", "field", "value", "detail"), pl.String) | {
    "line_number": pl.Int64
}


class Unpublished(NamedTuple):
    """A build's files, in their tables' folders but in no version of them yet."""

    steps: Steps
    numbered: list[Numbered]
    resolved: list[Resolved]

    @property
    def issue_counts(self) -> Counter[str]:
        issues = Counter(tables.count_issues(file_issues(self.steps.manifest.outcomes)))
        for counts in [part.issues for part in self.numbered] + [part.issues for part in self.resolved]:
            issues.update(counts)
        return issues


def run_steps(plan: Plan, store: Store, executor: Executor, progress: Progress) -> Unpublished:
    """The caller holds the dataset's lock."""
    name = plan.dataset.name
    steps = Steps(plan, store.cache / name, executor, progress)
    entry, entity, issue = (store.folder(name, table) for table in ("entry", "entity", "issue"))
    steps.harmonise()
    numbered = steps.number(issue)
    resolved = steps.resolve(numbered, (entry, entity, issue))
    steps.manifest.save(steps.cache)
    return Unpublished(steps, numbered, resolved)


def run_and_publish(plan: Plan, store: Store, executor: Executor, progress: Progress) -> Summary:
    name = plan.dataset.name
    steps, numbered, resolved = ready = run_steps(plan, store, executor, progress)
    steps.manifest.sweep(steps.cache, plan.lookup_key)

    progress("Publishing", 0, 1)
    outcomes = steps.manifest.outcomes
    ranges = [part.name for part in resolved]
    contents = {
        "entry": Contents(ranges, tables.delta_columns(tables.entry_schema(plan.dataset))),
        "entity": Contents(ranges, tables.delta_columns(tables.entity_schema(plan.dataset))),
    }
    small = _describing_tables(plan, outcomes, numbered, resolved)
    issues = ready.issue_counts
    if plan.blocking_checks:
        entities, entries = (store.folder(name, table).scan(ranges) for table in ("entity", "entry"))
        not_run = _check(plan, store, entities, entries, small["resource"])
        small["issue"] = pl.concat([small["issue"], not_run])
        issues.update(tables.count_issues(not_run))
    for table, frame in small.items():
        folder, file = store.folder(name, table), f"{fingerprint(frame.columns, frame.rows())}.parquet"
        if file not in folder.names():
            folder.write_frame(file, frame)
        others = [*ranges, *(part.name for part in numbered)] if table == "issue" else []
        contents[table] = Contents([file, *others], tables.delta_columns(frame.schema))

    built = _built(plan, outcomes, resolved, issues, steps.redone)
    store.publish(name, plan.key, msgspec.json.encode(built).decode(), contents)
    progress("Publishing", 1, 1)
    return built.summary


def _check(
    plan: Plan, store: Store, entities: pl.LazyFrame, entries: pl.LazyFrame, resources: pl.DataFrame
) -> pl.DataFrame:
    """Raises if a check fails. One that could not be run is an issue, or it would seem to have passed."""
    from headwater.datasets.expect import Checker

    verdicts = Checker(plan, store, entities, entries, resources).run(plan.blocking_checks)
    if failed := [verdict for verdict in verdicts if verdict.blocks]:
        raise HeldBackError(failed)
    skipped = [verdict for verdict in verdicts if verdict.result == "not run"]
    rows = [(None, "check not run", None, f"{v.file}:{v.line}", v.message, None) for v in skipped]
    return tables.stored_issues(pl.DataFrame(rows, _NOTES, orient="row"))


def file_issues(outcomes: Mapping[str, Outcome]) -> pl.DataFrame:
    """The issues that belong to no entry."""
    rows = []
    for resource, outcome in outcomes.items():
        notes = [("unreadable file", None, outcome.unreadable, None)] if outcome.unreadable else outcome.notes
        rows += [
            (resource, kind, field, value[: limits.QUOTED_CHARACTERS], None, line)
            for kind, field, value, line in notes
        ]
    return tables.stored_issues(pl.DataFrame(rows, _NOTES, orient="row"))


def _describing_tables(
    plan: Plan, outcomes: Mapping[str, Outcome], numbered: Sequence[Numbered], resolved: Sequence[Resolved]
) -> dict[str, pl.DataFrame]:
    columns = [(r, column, field) for r, outcome in outcomes.items() for column, field in outcome.columns]
    origins = [
        (r, o.field, o.read_as, o.column, " ".join(o.rules))
        for r, outcome in outcomes.items()
        for o in outcome.origins
    ]
    rules = [
        (rule, cited.place.file, cited.text, cited.place.line) for rule, cited in plan.book.citations.items()
    ]
    return {
        "issue": file_issues(outcomes),
        "resource": _resources(plan, outcomes, numbered, resolved),
        "column_field": tables.of_rows(columns, tables.COLUMN_FIELD),
        "origin": tables.of_rows(origins, tables.ORIGIN),
        "rule": tables.of_rows(rules, tables.RULE),
        "old_entity": tables.of_rows(plan.old_entities, tables.OLD_ENTITY),
    }


def _summed(counts: Sequence[Mapping[str, tuple[int, int]]]) -> dict[str, tuple[int, int]]:
    totals: dict[str, tuple[int, int]] = {}
    for name, (first, second) in (item for part in counts for item in part.items()):
        so_far = totals.get(name, (0, 0))
        totals[name] = so_far[0] + first, so_far[1] + second
    return totals


def _resources(
    plan: Plan, outcomes: Mapping[str, Outcome], numbered: Sequence[Numbered], resolved: Sequence[Resolved]
) -> pl.DataFrame:
    dropped, counts = (
        _summed([part.dropped for part in numbered]),
        _summed([part.counts for part in resolved]),
    )
    rows = []
    for recency, resource in enumerate(plan.resources):
        outcome = outcomes.get(resource.hash) or Outcome("", plan.today)
        status = "retired" if resource.retired else "unreadable" if outcome.unreadable else "read"
        tally = outcome.tally
        rows.append((
            resource.hash, f"collection/{plan.dataset.collection}/resource/{Path(resource.path).name}",
            ";".join(sorted(resource.organisations)),
            ";".join(resource.endpoints), plan.addresses[resource.hash],
            resource.start_date or None, resource.end_date or None, status, outcome.unreadable,
            outcome.mime_type, outcome.member, outcome.member_mime_type,
            tally.lines, tally.blank, tally.skipped, tally.heading, tally.filtered,
            *dropped.get(resource.hash, (0, 0)), *counts.get(resource.hash, (0, 0)), recency,
        ))  # fmt: skip
    return tables.of_rows(rows, tables.RESOURCE)


def _built(
    plan: Plan,
    outcomes: Mapping[str, Outcome],
    resolved: Sequence[Resolved],
    issues: Counter[str],
    redone: int,
) -> Built:
    dataset = plan.dataset
    unreadable = [
        Unreadable(job.resource.hash, job.resource.organisations, cause)
        for job in plan.jobs
        if (cause := outcomes[job.resource.hash].unreadable)
    ]
    summary = Summary(
        dataset.name,
        resources=len(plan.jobs),
        entries=sum(outcome.tally.entries for outcome in outcomes.values()),
        entities=sum(part.entities for part in resolved),
        issues=dict(sorted(issues.items())),
        unreadable=tuple(unreadable),
        redone=redone,
    )

    def digits(field: str) -> tuple[int, int]:
        wholes, fractions = zip(*(part.digits.get(field, (0, 0)) for part in resolved), strict=True)
        return max(wholes), max(fractions)

    return Built(
        summary,
        fields=tuple(BuiltField(f.name, f.datatype, f.refers, digits(f.name)) for f in dataset.published),
        shapes=tuple(dataset.shapes),
        typology=dataset.typology,
        lookup_table=plan.lookup_table.name,
        credits=plan.credits,
        built_on=plan.today,
        valid_until=min((outcome.valid_until for outcome in outcomes.values()), default=date.max),
    )
