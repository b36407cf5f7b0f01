"""The commands. Each imports what it needs when it runs, so that the others start at once."""

import shlex
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import headwater
from headwater.cli import reports
from headwater.cli.terminal import Bars, agreed, bars, counted, say
from headwater.model.errors import HeadwaterError

if TYPE_CHECKING:
    from headwater.api.add import Addition
    from headwater.datasets.assign import Assignment

app = typer.Typer(
    help="Turn many publishers' files into clean datasets in which every value traces to its file and line.",
    epilog="New here? Run: headwater demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Rows(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


class Words(StrEnum):
    TEXT = "text"
    JSON = "json"


File = Annotated[str, Argument(metavar="FILE", help="A file in any supported format.")]
Dataset = Annotated[str, Argument(metavar="DATASET", help="The dataset's name.")]
DatasetOption = Annotated[str, Option("--dataset", metavar="NAME", help="The dataset that the file is for.")]
RowFormat = Annotated[Rows, Option("--format", help="How to print rows; json is one object a line.")]
WordFormat = Annotated[Words, Option("--format", help="How to report; json is one object a line.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Go ahead without asking.")]


def _workspace(context: typer.Context, progress: Bars | None = None) -> "headwater.Workspace":
    return headwater.Workspace(context.obj, progress=progress or Bars())


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"headwater {version('headwater')}", out=True)
        raise typer.Exit


def _print_json(records: object) -> None:
    import msgspec

    typer.echo(msgspec.json.Encoder().encode_lines(records).decode(), nl=False)  # type: ignore[arg-type]


@app.callback()
def options(
    context: typer.Context,
    directory: Annotated[
        Path, Option("-C", metavar="DIR", help="The workspace, if not this folder.")
    ] = Path(),
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    context.obj = directory


@app.command()
def demo(
    context: typer.Context,
    directory: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Where to put it; headwater-demo by default.")
    ] = None,
) -> None:
    """Make an example workspace, build it, and show what to try next."""
    from headwater.api.demo import DATASET
    from headwater.cli.rows import print_table

    folder = directory or (context.obj if context.obj != Path() else Path("headwater-demo"))
    workspace = headwater.demo(folder)
    say(
        f"Five invented councils list their street trees, each in its own way. Their files are in {folder / 'incoming'}.\n"
    )
    for built in workspace.build():
        reports.summary(built, say_work=False)
    say()
    columns = "entity, organisation, id, species, height, planted, point"
    firsts = "qualify row_number() over (partition by organisation order by entity) <= 2 order by entity"
    print_table([workspace.query(f"select {columns} from street_tree {firsts}")])
    say("\nTry next (with `uv run` in front, in a checkout):", bold=True)
    for command in (
        "why 1001 species",
        f"check {shlex.quote(str(folder / 'incoming/brackenfold.csv'))} --dataset {DATASET}",
        'query "select species, count(*) from street_tree group by all"',
        f"export {DATASET} --to trees.geojson",
    ):
        say(f"  headwater -C {shlex.quote(str(folder))} {command}")
    say(f"Or change a rule in {folder / 'pipeline' / DATASET}, and run `build`.")


@app.command()
def init(
    context: typer.Context,
    directory: Annotated[
        Path | None, Argument(metavar="[DIR]", help="Where; this folder by default.")
    ] = None,
) -> None:
    """Make a workspace, with an example dataset to edit."""
    workspace = headwater.init(directory or context.obj)
    say(f"{workspace.path} is a workspace. Next, in that folder:", "green")
    say("  1. Declare your dataset in datasets/NAME.yaml.")
    say("  2. headwater add FILE --dataset NAME --organisation council:ABC")
    say("  3. headwater assign NAME")
    say("  4. headwater build")


@app.command()
def add(
    context: typer.Context,
    file: File,
    dataset: DatasetOption,
    organisation: Annotated[str, Option(metavar="CURIE", help="Who published it.")],
    licence: Annotated[str, Option(help="The licence that it comes under.")] = "",
    attribution: Annotated[str, Option(help="The credit that it asks for.")] = "",
    documentation_url: Annotated[str, Option(metavar="URL", help="The page that describes it.")] = "",
    yes: Yes = False,
) -> None:
    """Take a local file into a dataset's collection, after a preview."""
    with bars() as progress:

        def confirm(addition: "Addition") -> bool:
            progress.clear()
            reports.addition(addition)
            return not addition.already_there and agreed("Add it?", yes)

        terms = {"licence": licence, "attribution": attribution, "documentation_url": documentation_url}
        added = _workspace(context, progress).add(file, dataset, organisation, confirm=confirm, **terms)
    if added.written:
        unknown = "unknown entity" in added.check.issues["issue_type"]
        steps = f"headwater assign {dataset}, then " * unknown + "headwater build"
        say(f"Added as resource {added.resource[:12]}. Next: {steps}", "green")


@app.command()
def assign(context: typer.Context, dataset: Dataset, yes: Yes = False) -> None:
    """Number the references that have no entity yet, after a preview."""
    with bars() as progress:

        def confirm(assignment: "Assignment") -> bool:
            progress.clear()
            reports.assignment(assignment)
            return not assignment.lookups.is_empty() and agreed("Number them?", yes)

        assigned = _workspace(context, progress).assign(dataset, confirm=confirm)
    if assigned.written:
        say(
            f"Added {counted(assigned.lookups.height, 'row')} to lookup.csv. Next: headwater build {dataset}",
            "green",
        )


@app.command()
def build(
    context: typer.Context,
    datasets: Annotated[
        list[str] | None, Argument(metavar="[DATASET]...", help="All that have files, by default.")
    ] = None,
    form: WordFormat = Words.TEXT,
) -> None:
    """Build and publish datasets, redoing only what has changed."""
    started = time.perf_counter()
    with bars() as progress:
        summaries = _workspace(context, progress).build(*datasets or ())
    if form is Words.JSON:
        _print_json(summaries)
        return
    for built in summaries:
        reports.summary(built)
    say(
        f"Done in {time.perf_counter() - started:.1f} s."
        if summaries
        else "No dataset has files yet. `headwater add` takes one in."
    )


@app.command()
def export(
    context: typer.Context,
    dataset: Dataset,
    to: Annotated[Path, Option(metavar="PATH", help="The file to write.")],
    form: Annotated[
        str | None,
        Option("--format", help="sqlite3, csv, parquet, geojson, gpkg or xlsx; by default as PATH ends."),
    ] = None,
) -> None:
    """Write a built dataset to a file."""
    with bars() as progress:
        progress(f"Writing {to}", 0, 1)
        _workspace(context).export(dataset, to, format=form)
    say(f"Wrote {to} ({to.stat().st_size / 1e6:,.1f} MB).", "green")


@app.command()
def query(
    context: typer.Context,
    sql: Annotated[str, Argument(metavar="SQL", help="One SELECT. `show all tables` lists what there is.")],
    form: RowFormat = Rows.TABLE,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop the query after this long.")
    ] = None,
) -> None:
    """Run SQL over the built datasets, fact, issue and resource."""
    from headwater.cli.rows import print_rows

    print_rows(_workspace(context).query_batches(sql, timeout=timeout), form)


@app.command()
def read(
    file: File,
    input_format: Annotated[str | None, Option(help="The file's format, if it is misjudged.")] = None,
    encoding: Annotated[str | None, Option(help="Such as windows-1250.")] = None,
    separator: Annotated[str | None, Option(help="One character, or tab.")] = None,
    sheet: Annotated[str | None, Option(help="A workbook's sheet, by name or number.")] = None,
    layer: Annotated[str | None, Option(help="A geographic file's layer.")] = None,
    member: Annotated[str | None, Option(help="The file to take from a zip.")] = None,
) -> None:
    """Print any supported file as CSV, values as found."""
    from headwater.api.files import read_lines
    from headwater.cli.rows import print_lines

    convert = {"encoding": encoding, "separator": separator, "sheet": sheet, "layer": layer, "member": member}
    print_lines(read_lines(file, reports.note, format=input_format, **convert))


@app.command()
def check(
    context: typer.Context,
    file: File,
    dataset: DatasetOption,
    organisation: Annotated[
        str | None, Option(metavar="CURIE", help="Who published it, to find its entities.")
    ] = None,
    endpoint: Annotated[str | None, Option(metavar="HASH", help="Apply this endpoint's rules.")] = None,
    form: RowFormat = Rows.TABLE,
    all_issues: Annotated[
        bool, Option("--all-issues", help="List every issue, not a few of each type.")
    ] = False,
) -> None:
    """Show the entries and issues that a file would give. Stores nothing."""
    from headwater.cli.rows import print_rows, print_table

    with bars() as progress:
        checked = _workspace(context, progress).check(
            file, dataset, organisation=organisation, endpoint=endpoint
        )
    if checked.problem:
        raise HeadwaterError(f"{Path(file).name} cannot be used: {checked.problem}")
    if form is not Rows.TABLE:
        print_rows([checked.entries], form)
    elif checked.entries.height:
        filled = [
            column
            for column in checked.entries
            if column.null_count() < len(column) and column.name != "prefix"
        ]
        print_table([checked.line_numbers.to_frame("line").hstack(filled)], 20)
    reports.check(checked, every=all_issues)


@app.command()
def why(
    context: typer.Context,
    entity: Annotated[str, Argument(metavar="ENTITY", help="Its number, or prefix:reference.")],
    field: Annotated[str | None, Argument(metavar="[FIELD]", help="Every field, by default.")] = None,
    form: WordFormat = Words.TEXT,
) -> None:
    """Trace a value to its file, line and rules, and show what lost."""
    found = _workspace(context).why(entity, field)
    if form is Words.JSON:
        _print_json(found)
    else:
        reports.explanations(found, in_full=field is not None)
