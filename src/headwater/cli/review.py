"""The commands that look over a workspace: `status`, `lint` and `expect`; and `retire`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from click import Choice, IntRange, argument, option, pass_obj

import headwater
from headwater.cli.app import app, print_json, row_format, without_asking, word_format
from headwater.cli.terminal import Bars, agreed, counted, say, shortened
from headwater.model.errors import Place

if TYPE_CHECKING:
    from headwater.api.expect import Verdict
    from headwater.api.lint import Finding
    from headwater.api.retire import Kind, Retirement
    from headwater.api.status import Status

_SHOWN = {"error": 20, "warning": 5}
_ROWS_SHOWN = 10
_COLOURS = {"error": "red", "warning": "yellow"}

_collections = argument("collections", nargs=-1, metavar="[COLLECTION]...")
_every = option("--all", "every", is_flag=True, help="List everything, not the first few of each kind.")


def _say_rest(number: int) -> None:
    if number > 0:
        say(f"  … and {number:,} more; --all lists them.", out=True)


@app.command()
@_collections
@option("--stale-days", type=IntRange(0), default=365, metavar="N", help="Days with no new resource; 365.")
@option("--issues", is_flag=True, help="Give only the issues by organisation and severity.")
@_every
@row_format
@pass_obj
def status(
    root: Path, collections: tuple[str, ...], stale_days: int, issues: bool, every: bool, form: str
) -> None:
    """Show failing, empty and stale endpoints, and issues by organisation.

    csv and json give the endpoints, or with --issues the issues.
    """
    from headwater.cli.rows import print_rows

    found = headwater.Workspace(root).status(*collections, stale_days=stale_days)
    if form != "table":
        print_rows([found.issues if issues else found.endpoints], form)
    else:
        _report_status(found, endpoints=not issues, every=every or issues)
    states = Counter(found.endpoints["state"])
    tally = ", ".join(f"{number:,} {state}" for state, number in states.items()) or "none needs attention"
    say(f"{counted(found.active, 'active endpoint')}: {tally}.", "yellow" if states else "green")
    if found.unbuilt:
        unread = counted(found.unbuilt, "current resource has", "current resources have")
        say(f"{unread} not been built, so may be empty or have issues. Run: headwater build")


def _report_status(found: "Status", *, endpoints: bool, every: bool) -> None:
    from headwater.cli.rows import print_table

    most = None if every else _ROWS_SHOWN
    for group in found.endpoints.partition_by("state") if endpoints else []:
        say(f"{group['state'][0].capitalize()} ({group.height:,})", bold=True, out=True)
        for row in group[:most].iter_rows(named=True):
            dates = [row["since"] and f"since {row['since']}"]
            if row["state"] == "failing":
                dates.append(f"last good {row['last_good'] or 'never'}")
            who = ", ".join(filter(None, [row["collection"], row["organisation"], *dates]))
            say(f"  {row['endpoint'][:12]}  {who}: {shortened(row['cause'], 200)}", out=True)
            say(f"  {'':12}  {row['url'] if every else shortened(row['url'], 100)}", out=True)
        _say_rest(group.height - group[:most].height)
        say(out=True)
    if (shown := found.issues[:most]).height:
        say("Issues in current resources", bold=True, out=True)
        print_table([shown], shown.height)
        _say_rest(found.issues.height - shown.height)


@app.command()
@_collections
@_every
@word_format
@pass_obj
def lint(root: Path, collections: tuple[str, ...], every: bool, form: str) -> None:
    """Find every mistake in the tables, each with its file, line and remedy.

    It exits with 1 if any is an error. json always gives them all.
    """
    with Bars() as bars:
        findings = headwater.Workspace(root, progress=bars).lint(*collections)
    if form == "json":
        print_json(findings)
    else:
        _report_findings(findings, every)
    errors = sum(finding.severity == "error" for finding in findings)
    tally = f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}."
    say(tally, "red" if errors else "yellow" if findings else "green")
    if errors:
        raise SystemExit(1)


def _report_findings(findings: Sequence["Finding"], every: bool) -> None:
    for (severity, kind), group in groupby(findings, lambda finding: (finding.severity, finding.kind)):
        alike = list(group)
        say(f"{severity}: {kind} ({len(alike):,})", _COLOURS[severity], bold=True, out=True)
        shown = alike if every else alike[: _SHOWN[severity]]
        # A remedy that they all share is said once.
        shared = len(shown) > 1 and len({finding.remedy for finding in shown}) == 1
        for finding in shown:
            line = f"  {Place(finding.file, finding.line)}: {shortened(finding.problem, 300)}."
            say(line if shared else f"{line} {finding.remedy}", out=True)
        _say_rest(len(alike) - len(shown))
        say(f"  {shown[0].remedy}\n" if shared else "", out=True)


@app.command()
@argument("datasets", nargs=-1, metavar="[DATASET]...")
@_every
@word_format
@pass_obj
def expect(root: Path, datasets: tuple[str, ...], every: bool, form: str) -> None:
    """Run the checks of expect.csv on built datasets.

    It exits with 1 if a check of severity error fails. json always gives every check.
    """
    with Bars() as bars:
        verdicts = headwater.Workspace(root, progress=bars).expect(*datasets)
    if form == "json":
        print_json(verdicts)
    else:
        for dataset, own in groupby(verdicts, lambda verdict: verdict.dataset):
            _report_verdicts(dataset, list(own), every)
    if not verdicts:
        say("expect.csv has no checks for these datasets.")
    if any(verdict.blocks for verdict in verdicts):
        raise SystemExit(1)


def _report_verdicts(dataset: str, verdicts: Sequence["Verdict"], every: bool) -> None:
    results = Counter(verdict.result for verdict in verdicts)
    tally = ", ".join(f"{number:,} {result}" for result, number in sorted(results.items()))
    say(f"{dataset}: {tally}", bold=True, out=True)
    listed = sorted((v for v in verdicts if every or v.result == "failed"), key=lambda v: not v.blocks)
    shown = listed if every else listed[:_ROWS_SHOWN]
    for v in shown:
        whose = f" for {v.organisation}" if v.organisation else ""
        colour = "red" if v.blocks else "yellow" if v.result == "failed" else None
        say(f"  {v.file}:{v.line}: {v.result} ({v.severity}): {v.name}{whose}", colour, out=True)
        say(f"    {v.reason}", out=True)
    _say_rest(len(listed) - len(shown))
    lacks = Counter(v.message for v in verdicts if v.result == "not run" and not every)
    for lack, number in lacks.most_common(_ROWS_SHOWN):
        say(f"  {number:,} not run: {lack}", out=True)


@app.command()
@argument("kind", type=Choice(["endpoint", "source", "resource", "entity"]))
@argument("names", nargs=-1, required=True, metavar="NAME...")
@option("--note", default="", help="Why, for the notes column.")
@without_asking
@pass_obj
def retire(root: Path, kind: "Kind", names: tuple[str, ...], note: str, yes: bool) -> None:
    """End an endpoint or source, or withdraw a resource or entity, after a preview.

    NAME is a hash, the start of one, an endpoint's URL, or an entity's number.
    """

    def confirm(retirement: "Retirement") -> bool:
        for edit in retirement.edits:
            cells = ", ".join(f"{column}={value}" for column, value in edit.cells.items())
            say(f"{edit.kind} {edit.name[:18]} {shortened(edit.about, 160)}", bold=True)
            say(f"  {Place(edit.file, edit.line)}: {'set' if edit.line else 'add'} {cells}")
        for file in sorted({edit.file for edit in retirement.edits if note and "notes" not in edit.cells}):
            say(f"{file} has no column `notes`, so the note will not be kept there.", "yellow")
        if not retirement.edits:
            say("Already retired. Nothing needs to change.")
        return bool(retirement.edits) and agreed("Retire?", yes)

    if headwater.Workspace(root).retire(kind, *names, note=note, confirm=confirm).written:
        ended = kind in ("endpoint", "source")
        say(
            "Retired. " + ("What it gave before still counts." if ended else "Next: headwater build"), "green"
        )
