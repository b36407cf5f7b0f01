"""The commands for a new file or URL: `check` and `add`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli import reports
from headwater.cli.app import app, for_dataset, row_format, without_asking
from headwater.cli.entities import report_assignment
from headwater.cli.terminal import Bars, agreed, say
from headwater.model.errors import HeadwaterError

if TYPE_CHECKING:
    import polars as pl

    from headwater.api.add import Addition

_CHECKED_ROWS = 20
_CONVERTED = ("encoding", "crs", "sheet", "layer", "member")


def _as_object(context: click.Context, parameter: click.Parameter, text: str | None) -> dict[str, Any]:
    try:
        parsed = json.loads(text or "{}")
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise click.BadParameter("""it must be a JSON object, such as '{"max_page_size": 100}'.""")
    return parsed


def _as_pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in given]
    if not all(column and field for column, _, field in pairs):
        raise click.BadParameter("write it as COLUMN=FIELD, or COLUMN=IGNORE.")
    return {column: field for column, _, field in pairs}


file_or_url = argument("where", metavar="FILE|URL")
with_plugin = option(
    "--plugin", metavar="NAME", help="arcgis, wfs, ogcapi or sparql, if it is not recognised."
)
with_parameters = option(
    "--parameters", metavar="JSON", callback=_as_object, help="The endpoint's parameters."
)


@app.command()
@file_or_url
@for_dataset
@option("--organisation", required=True, metavar="CURIE", help="Who publishes it.")
@with_plugin
@with_parameters
@option("--licence", default="", help="The licence that it comes under.")
@option("--attribution", default="", help="The credit that it asks for.")
@option("--documentation-url", default="", metavar="URL", help="The page that describes it.")
@option("--start-date", default="", metavar="DATE", help="The day from which it is published.")
@option(
    "--map",
    "columns",
    multiple=True,
    metavar="COLUMN=FIELD",
    callback=_as_pairs,
    help="Map a column yourself.",
)
@option("--encoding", help="The file's, such as euc-jp, if it is not the dataset's.")
@option("--crs", help="That of its coordinates, such as EPSG:2263, if it is not the dataset's.")
@option("--sheet", help="A workbook's sheet, by name or number.")
@option("--layer", help="A geographic file's layer.")
@option("--member", help="The file to take from a zip.")
@option("--propose/--no-propose", default=True, help="Propose fields for the other columns.")
@option("--assign/--no-assign", default=True, help="Number its new references.")
@without_asking
@pass_obj
def add(root: Path, /, where: str, dataset: str, organisation: str, yes: bool, **choices: Any) -> None:
    """Take in a file or URL, with its column rules and entities, after a preview."""
    convert = {name: cell for name in _CONVERTED if (cell := choices.pop(name))}
    with Bars() as bars:

        def confirm(addition: "Addition") -> bool:
            bars.clear()
            _preview(addition)
            return bool(addition.files) and agreed("Add it?", yes)

        added = headwater.Workspace(root, progress=bars).add(
            where, dataset, organisation, convert=convert, confirm=confirm, **choices
        )
    if added.written:
        waiting = not added.assignment and ("unknown entity", "entity") in added.check.issue_counts
        steps = f"headwater assign {dataset}, then " * waiting + "headwater build"
        say(f"Added as endpoint {added.endpoint[:12]}. Next: {steps}", "green")


def _preview(addition: "Addition") -> None:
    read_as = ", ".join(
        filter(None, [addition.check.mime_type, addition.plugin and f"by the {addition.plugin} plugin"])
    )
    say(f"Read as {read_as}.")
    if addition.mappings:
        say("New column rules (--map COLUMN=FIELD changes one, and COLUMN=IGNORE drops it):", bold=True)
    for mapping in addition.mappings:
        say(f"  {mapping.column} → {mapping.field}: {mapping.reason}")
    reports.check(addition.check, omit="unknown entity" if addition.assignment else "")
    for issue_type, field in addition.check.issue_counts:
        if issue_type == "missing column":
            say(f"If a column holds {field}, add this file with --map COLUMN={field}.", "yellow")
    if addition.assignment:
        report_assignment(addition.assignment)
    if addition.new_organisation:
        say(f"{addition.organisation} is a new organisation.", "yellow")
    if addition.sharers:
        sharers = ", ".join(addition.sharers)
        say(f"This is byte for byte a file of {sharers}, so they will share it and its entities.", "yellow")
    tables = [name for name in addition.files if name.endswith(".csv")]
    say(f"This changes {', '.join(tables)}." if addition.files else "The collection has this file already.")


@app.command()
@file_or_url
@for_dataset
@option("--organisation", metavar="CURIE", help="Who publishes it, to find its entities.")
@option("--endpoint", metavar="HASH", help="Apply this endpoint's rules.")
@with_plugin
@with_parameters
@row_format
@option("--all-issues", is_flag=True, help="List every issue, not a few of each type.")
@pass_obj
def check(root: Path, /, where: str, dataset: str, form: str, all_issues: bool, **choices: Any) -> None:
    """Show the entries and issues that a file or URL would give. Stores nothing."""
    from headwater.cli.rows import print_table, printer

    limit = None if all_issues else _CHECKED_ROWS
    print_next = printer(form)

    def stream(entries: "pl.DataFrame") -> None:
        # A progress bar takes stdout over.
        bars.clear()
        print_next(entries)

    each = None if form == "table" else stream
    with Bars() as bars:
        checked = headwater.Workspace(root, progress=bars).check(
            where, dataset, limit=limit, each=each, **choices
        )
    if checked.problem:
        raise HeadwaterError(f"The file cannot be used: {checked.problem}")
    if not each and checked.entries.height:
        filled = [column for column in checked.entries.drop("prefix") if column.null_count() < len(column)]
        print_table([checked.line_numbers.to_frame("#").hstack(filled).head(_CHECKED_ROWS)])
        if (more := checked.lines.entries - _CHECKED_ROWS) > 0:
            say(f"… and {more:,} more; --format csv gives them all.")
    reports.check(checked, every=all_issues)
