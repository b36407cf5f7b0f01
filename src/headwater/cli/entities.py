"""The commands that decide what is one thing: `assign`, `duplicates` and `merge`; and `diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, pass_obj

import headwater
from headwater.cli.app import app, without_asking
from headwater.cli.terminal import Bars, agreed, counted, say

if TYPE_CHECKING:
    from headwater.datasets.assign import Assignment


@app.command()
@argument("dataset")
@without_asking
@pass_obj
def assign(root: Path, dataset: str, yes: bool) -> None:
    """Number the references that have no entity yet, after a preview."""
    with Bars() as bars:

        def confirm(assignment: "Assignment") -> bool:
            bars.clear()
            report_assignment(assignment)
            return not assignment.lookups.is_empty() and agreed("Number them?", yes)

        assigned = headwater.Workspace(root, progress=bars).assign(dataset, confirm=confirm)
    if assigned.written:
        rows = counted(assigned.lookups.height, "row")
        say(f"Added {rows} to lookup.csv. Next: headwater build {dataset}", "green")


def report_assignment(assigned: "Assignment") -> None:
    from headwater.cli.rows import print_table

    say(f"{assigned.dataset}: {counted(assigned.lookups.height, 'new reference')}", bold=True)
    if assigned.lookups.height:
        print_table([assigned.lookups], 10, out=False)
    for number, what in (
        (assigned.without_reference, "reference"),
        (assigned.without_organisation, "valid organisation"),
    ):
        if number:
            say(
                f"{counted(number, 'entry has', 'entries have')} no {what}, and cannot be numbered.", "yellow"
            )
