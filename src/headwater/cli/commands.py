"""The commands. Each imports what it needs when it runs, so that the others start at once."""

import time
from pathlib import Path

from click import argument, option, pass_obj

import headwater
from headwater.cli import reports
from headwater.cli.app import PATH, app, on_cluster, print_json, row_format, word_format
from headwater.cli.terminal import Bars, counted, say


@app.command()
@argument("directory", type=PATH, required=False, metavar="[DIR]")
@pass_obj
def init(root: Path, directory: Path | None) -> None:
    """Make a workspace, with an example dataset to edit."""
    workspace = headwater.init(directory or root)
    say(f"{workspace.path} is a workspace. Next, in that folder:", "green")
    say("  1. Declare your dataset in datasets/NAME.yaml.")
    say("  2. headwater add FILE-OR-URL --dataset NAME --organisation council:ABC")
    say("  3. headwater build")


@app.command()
@argument("datasets", nargs=-1, metavar="[DATASET]...")
@on_cluster
@word_format
@pass_obj
def build(root: Path, datasets: tuple[str, ...], cluster: str | None, form: str) -> None:
    """Build and publish datasets, redoing only what has changed.

    With no DATASET, it builds all that have files.
    """
    started = time.perf_counter()
    with Bars() as bars:
        summaries = headwater.Workspace(root, cluster=cluster, progress=bars).build(*datasets)
    if form == "json":
        print_json(summaries)
    elif not summaries:
        say("No dataset has files yet. `headwater add` takes one in.")
    else:
        for built in summaries:
            reports.summary(built)
        say(f"Done in {time.perf_counter() - started:.1f} s.")


@app.command()
@argument("dataset")
@option("--to", metavar="PATH|NAME", help="The file to write, or a connection.")
@option(
    "--format", "form", help="sqlite3, csv, parquet, geojson, jsonl, gpkg or xlsx; by default, as PATH ends."
)
@option("--connection", metavar="NAME", help="The database to write to, from headwater.toml.")
@option("--table", help="The table to replace there; by default, the one named as DATASET is in SQL.")
@pass_obj
def export(root: Path, /, dataset: str, to: str | None, form: str | None, **database: str | None) -> None:
    """Write a built dataset, or a flow's table, to a file or a database."""
    with Bars() as bars:
        bars(f"Writing {dataset}", 0, 1)
        made = headwater.Workspace(root).export(dataset, to, format=form, **database)
    if isinstance(made, Path):
        say(f"Wrote {made} ({made.stat().st_size / 1000:,.0f} kB).", "green")
    else:
        say(f"Wrote {counted(made.rows, 'row')} to {made.table} in {made.connection}.", "green")


@app.command()
@argument("sql")
@row_format
@option("--timeout", type=float, metavar="SECONDS", help="Stop the query after this long.")
@pass_obj
def query(root: Path, sql: str, form: str, timeout: float | None) -> None:
    """Run SQL over the built datasets, flows' tables, fact, issue and resource.

    SQL is one SELECT. `show all tables` lists what there is.
    """
    from headwater.cli.rows import print_rows

    print_rows(headwater.Workspace(root).query_batches(sql, timeout=timeout), form)


@app.command()
@argument("file")
@option("--input-format", help="The file's format, if it is misjudged.")
@option("--encoding", help="Such as windows-1250.")
@option("--separator", help="One character, or tab.")
@option("--sheet", help="A workbook's sheet, by name or number.")
@option("--layer", help="A geographic file's layer.")
@option("--member", help="The file to take from a zip.")
def read(file: str, input_format: str | None, **convert: str | None) -> None:
    """Print any supported file as CSV, values as found."""
    from headwater.api.files import read_lines
    from headwater.cli.rows import print_lines

    print_lines(read_lines(file, reports.note, format=input_format, **convert))


@app.command()
@argument("entity")
@argument("field", required=False)
@word_format
@pass_obj
def why(root: Path, entity: str, field: str | None, form: str) -> None:
    """Trace a value to its file, line and rules, and show what lost.

    ENTITY is a number, or prefix:reference. With no FIELD, it shows them all.
    """
    found = headwater.Workspace(root).why(entity, field)
    if form == "json":
        print_json(found)
    else:
        reports.explanations(found, in_full=field is not None)
