"""The commands that decide what is one thing: `assign`, `duplicates`, `merge` and `distinct`; and `diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import UsageError, argument, option, pass_obj

import headwater
from headwater.cli.app import app, row_format, without_asking
from headwater.cli.terminal import Bars, agreed, counted, say

if TYPE_CHECKING:
    from headwater.api.diff import Diff
    from headwater.api.merge import Merging
    from headwater.datasets.assign import Assignment

_PREVIEW = 10
_REVIEW = 50


@app.command()
@argument("dataset")
@option("--no-match", is_flag=True, help="Give new numbers even to changed references and copies.")
@without_asking
@pass_obj
def assign(root: Path, dataset: str, no_match: bool, yes: bool) -> None:
    """Number the references that have no entity yet, after a preview."""
    with Bars() as bars:

        def confirm(assignment: "Assignment") -> bool:
            bars.clear()
            report_assignment(assignment)
            return not assignment.lookups.is_empty() and agreed("Number them?", yes)

        assigned = headwater.Workspace(root, progress=bars).assign(
            dataset, match=not no_match, confirm=confirm
        )
    if assigned.written:
        rows = counted(assigned.lookups.height, "row")
        say(f"Added {rows} to lookup.csv. Next: headwater build {dataset}", "green")


def report_assignment(assigned: "Assignment") -> None:
    from headwater.cli.rows import print_table
    from headwater.datasets.matching import HANDED_OVER

    say(f"{assigned.dataset}: {counted(assigned.lookups.height, 'new reference')}", bold=True)
    is_matched = assigned.lookups["reason"].is_not_null()
    matched = assigned.lookups.filter(is_matched)
    if matched.height < assigned.lookups.height:
        print_table([assigned.lookups.drop("reason").filter(~is_matched)], _PREVIEW, out=False)
    if matched.height:
        say(f"{counted(matched.height, 'takes', 'take')} the entity of another reference:", bold=True)
        print_table([matched], _REVIEW, out=False)
    if HANDED_OVER in matched["reason"]:
        say("An endpoint's organisation has changed. Name the new one in entity-organisation.csv,", "yellow")
        say("or the old one stays the authority and its values win.", "yellow")
    for number, what in (
        (assigned.without_reference, "reference"),
        (assigned.without_organisation, "valid organisation"),
    ):
        if number:
            say(
                f"{counted(number, 'entry has', 'entries have')} no {what}, and cannot be numbered.", "yellow"
            )


@app.command()
@argument("dataset")
@row_format
@pass_obj
def duplicates(root: Path, dataset: str, form: str) -> None:
    """List the pairs of entities that are in one place."""
    from headwater.cli.rows import print_rows

    found = headwater.Workspace(root).duplicates(dataset)
    if found.height or form != "table":
        print_rows([found], form)
    sure = found.filter("sure").height
    next_step = f" Next: headwater merge {dataset}" if sure else ""
    say(f"{dataset}: {counted(found.height, 'pair')}, {sure:,} sure.{next_step}")


@app.command()
@argument("dataset")
@argument("old", type=int, required=False)
@argument("kept", type=int, required=False)
@without_asking
@pass_obj
def merge(root: Path, dataset: str, old: int | None, kept: int | None, yes: bool) -> None:
    """Merge the entity OLD into KEPT, or else the sure duplicates, after a preview."""
    if old is not None and kept is None:
        raise UsageError("Name the entity to keep as well: merge DATASET OLD KEPT.")
    with Bars() as bars:

        def confirm(merging: "Merging") -> bool:
            bars.clear()
            _report_merging(merging)
            return not merging.pairs.is_empty() and agreed("Merge them?", yes)

        pairs = None if old is None or kept is None else [(old, kept)]
        merged = headwater.Workspace(root, progress=bars).merge(dataset, pairs, confirm=confirm)
    if merged.written:
        rows = counted(merged.pairs.height, "row")
        say(f"Added {rows} to old-entity.csv. Next: headwater build {dataset}", "green")


@app.command()
@argument("dataset")
@argument("entity", type=int)
@argument("other", type=int)
@option("--note", default="", help="Why they are two things.")
@pass_obj
def distinct(root: Path, dataset: str, entity: int, other: int, note: str) -> None:
    """Record that two entities in one place are not duplicates."""
    if headwater.Workspace(root).distinct(dataset, [(entity, other)], note=note):
        say(f"Entities {entity} and {other} stay apart. Added a row to distinct.csv.", "green")
    else:
        say("distinct.csv says so already.")


def _report_merging(merging: "Merging") -> None:
    from headwater.cli.rows import print_table

    say(f"{merging.dataset}: {counted(merging.pairs.height, 'entity', 'entities')} to merge", bold=True)
    if merging.pairs.height:
        print_table([merging.pairs], _REVIEW, out=False)
    if merging.unsure:
        pairs = counted(merging.unsure, "pair is", "pairs are")
        say(f"{pairs} not sure, and left alone. See: headwater duplicates {merging.dataset}", "yellow")


@app.command()
@argument("dataset")
@row_format
@pass_obj
def diff(root: Path, dataset: str, form: str) -> None:
    """Show what a build would add, change and remove, and what publishers have dropped."""
    from headwater.cli.rows import print_rows

    with Bars() as bars:
        found = headwater.Workspace(root, progress=bars).diff(dataset)
    say(f"{dataset}: {found.added:,} added, {found.changed:,} changed, {found.removed:,} removed", bold=True)
    if form == "table":
        _print_diff(found)
    else:
        print_rows(found.report(), form)
    if found.unknown:
        entries = counted(found.unknown, "entry has", "entries have")
        say(f"{entries} no entity, and would be left out. Next: headwater assign {dataset}", "yellow")


def _print_diff(found: "Diff") -> None:
    from headwater.cli.rows import print_table

    if found.added or found.changed or found.removed:
        print_table(found.batches(), _REVIEW)
    for heading, rows in (("Issues", found.issues), ("Dropped by their publishers, and kept", found.dropped)):
        if rows.height:
            say(f"\n{heading}", bold=True, out=True)
            print_table([rows], _REVIEW)
