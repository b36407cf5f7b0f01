"""The `verify`, `backup`, `restore` and `gc` commands."""

from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import PATH, app, print_json, word_format
from headwater.cli.terminal import Bars, counted, say
from headwater.model.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.upkeep.archive import Report

_SHOWN = 20
_KINDS = {
    "replaced": "tables' files that have been replaced",
    "left over": "what killed runs left",
    "graph": "earlier states of the graph",
    "undeclared": "datasets that are no longer declared",
    "expired": "polled originals that have expired",
}


@app.command()
@option("--mend-from", type=PATH, metavar="BACKUP", help="First put back from it what is damaged or missing.")
@word_format
@pass_obj
def verify(root: Path, mend_from: Path | None, form: str) -> None:
    """Look for damaged or missing originals and tables."""
    with Bars() as bars:
        report = headwater.Workspace(root, progress=bars).verify(mend_from=mend_from)
    if form == "json":
        print_json(report.problems)
    else:
        _say_problems(report, root, out=True)
    if report.problems:
        raise HeadwaterError(f"{_faulty(report)} damaged or missing.")
    say(f"All is whole: {_amount(report.files, report.bytes)}.", "green")


@app.command()
@argument("file", type=PATH, required=False)
@option("--to", type=PATH, metavar="FILE", help="The same as FILE.")
@word_format
@pass_obj
def backup(root: Path, file: Path | None, to: Path | None, form: str) -> None:
    """Copy the workspace into a new file, while other work goes on."""
    if not (target := file or to) or (file and to):
        raise click.UsageError("Name the one file to write, such as: headwater backup ../backup.zip")
    with Bars() as bars:
        report = headwater.Workspace(root, progress=bars).backup(target)
    _conclude(report, f"Wrote {target}", root, form)


@app.command()
@argument("file", metavar="BACKUP", type=PATH)
@argument("folder", type=PATH, required=False)
@option("--to", type=PATH, metavar="FOLDER", help="The same as FOLDER.")
@option("--catalogue", metavar="URL", help="An empty PostgreSQL database or schema, for the catalogue.")
@option("--tables", metavar="URL", help="An empty folder or s3:// URL, for the tables.")
@option("--resources", metavar="URL", help="Likewise, for the originals of flows, harvests and uploads.")
@option("--cache", metavar="URL", help="Likewise, for the cache.")
@word_format
@pass_obj
def restore(
    root: Path, /, file: Path, folder: Path | None, to: Path | None, form: str, **places: str
) -> None:
    """Make a workspace from a backup, in a new or empty folder.

    With no FOLDER, that is the one that -C names, or this one.
    """
    from headwater.api.with_upkeep import restore

    target = folder or to or root
    with Bars() as bars:
        report = restore(file, target, progress=bars, **places)
    _conclude(report, f"Restored {target}", target, form)


@app.command()
@option("--dry-run", is_flag=True, help="Say what would go, and delete nothing.")
@option(
    "--undeclared", is_flag=True, help="Also take what was built of datasets that are no longer declared."
)
@word_format
@pass_obj
def gc(root: Path, dry_run: bool, undeclared: bool, form: str) -> None:
    """Reclaim the space of what nothing needs any more."""
    found = headwater.Workspace(root).gc(dry_run=dry_run, undeclared=undeclared)
    files, sizes = Counter[str](), Counter[str]()
    for own in found:
        files[own.kind] += own.files
        sizes[own.kind] += own.bytes
    if form == "json":
        print_json(found)
    else:
        for kind in files:
            say(f"{_amount(files[kind], sizes[kind])}: {_KINDS[kind]}", out=True)
    total = _amount(files.total(), sizes.total())
    say(
        f"{'Would reclaim' if dry_run else 'Reclaimed'} {total}." if found else "There is nothing to reclaim."
    )


def _conclude(report: "Report", done: str, root: Path, form: str) -> None:
    if form == "json":
        print_json([report])
    say(f"{done}: {_amount(report.files, report.bytes)}.", "green")
    _say_problems(report, root, out=False)
    if report.problems:
        raise HeadwaterError(f"{_faulty(report)} damaged or missing in the workspace, and so in its backup.")


def _say_problems(report: "Report", root: Path, *, out: bool) -> None:
    ordered = sorted(report.problems, key=lambda problem: (problem.kind, problem.name, problem.remedy))
    for (kind, name, remedy), group in groupby(ordered, lambda own: (own.kind, own.name, own.remedy)):
        problems = list(group)
        title = f"Originals of {name}" if kind == "original" else f"The {kind} {name * (name != kind)}"
        say(title.strip(), bold=True, out=out)
        for problem in problems[:_SHOWN]:
            say(f"  {problem.fault}: {problem.file.removeprefix(f'{root.resolve()}/')}", "red", out=out)
        if problems[_SHOWN:]:
            say(f"  and {len(problems) - _SHOWN:,} more, which --format json lists", out=out)
        say(f"  {remedy}", out=out)


def _faulty(report: "Report") -> str:
    return counted(len(report.problems), "file is", "files are")


def _amount(files: int, size: int) -> str:
    from rich.filesize import decimal

    return f"{decimal(size)} in {counted(files, 'file')}"
