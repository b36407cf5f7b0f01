"""The `harvest`, `sparql` and `graph` commands."""

import re
import signal
import sys
import time
from pathlib import Path
from shutil import which
from typing import TYPE_CHECKING, Any

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import PATH, app, on_cluster, print_json, row_format, word_format
from headwater.cli.linked import with_jobs, with_rules
from headwater.cli.terminal import Bars, counted, say, shortened
from headwater.model.errors import HeadwaterError, UsageError

if TYPE_CHECKING:
    from headwater.store.graph import Source

# More would wait for the process that writes their results, and each needs its own memory.
_MOST_JOBS = 3
_SECONDS = click.FloatRange(0, min_open=True)
_MEDIA_TYPES = {
    "sparql-json": "application/sparql-results+json",
    "sparql-xml": "application/sparql-results+xml",
    "turtle": "text/turtle",
    "ntriples": "application/n-triples",
}


def _bytes(_context: click.Context, _parameter: click.Parameter, given: str) -> int:
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmg]?)(?:i?b)?", given.strip().lower())):
        raise click.BadParameter("write a size such as 512M or 2G.")
    return int(float(size[1]) * 1024 ** ["", "k", "m", "g"].index(size[2]))


_memory = option("--memory", default="2G", metavar="SIZE", callback=_bytes, help="Its memory limit; 2G.")
_sources = argument("sources", nargs=-1, metavar="[SOURCE]...")


@app.command()
@argument("name")
@argument("command", nargs=-1, metavar="[FOLDER | -- COMMAND...]")
@option("--image", default="", help="The container image to run, with Podman or Docker.")
@option("--pull", is_flag=True, help="Pull the image even if it is here.")
@with_rules
@option("--strict", is_flag=True, help="Fail, and change nothing, if any line is invalid.")
@option("--timeout", type=_SECONDS, default=3600, metavar="SECONDS", help="The run's time limit; 3600.")
@_memory
@with_jobs(_MOST_JOBS)
@on_cluster
@word_format
@pass_obj
def harvest(
    root: Path,
    /,
    name: str,
    command: tuple[str, ...],
    image: str,
    cluster: str | None,
    form: str,
    **options: Any,
) -> None:
    """Run a container or a command, and put the JSON-LD that it prints in the graph.

    It prints one document a line. A good run replaces the source NAME, and a failed one changes nothing.
    NAME alone runs its last image again. A FOLDER of namespaces/bulk names the image in its metadata.json;
    with no NAME, every source in the folder is harvested.
    """
    folder = (
        Path(command[0])
        if len(command) == 1 and Path(command[0]).is_dir() and not which(command[0])
        else None
    )
    command = () if folder else command
    # So that the container is removed, and the scratch files with it.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Bars() as bars:
        workspace, failed = headwater.Workspace(root, cluster=cluster, progress=bars), []
        images = _images(workspace, name, folder, image, command)
        for source, own in images.items():
            started = time.perf_counter()
            try:
                harvested = workspace.harvest(source, image=own, command=command, **options)
            except HeadwaterError as error:
                if len(images) == 1 or isinstance(error, UsageError):
                    raise
                bars.clear()
                say(f"Error: {error}", "red")
                failed.append(source)
                continue
            bars.clear()
            _report(harvested, time.perf_counter() - started)
            if form == "json":
                print_json([harvested])
    if failed:
        raise HeadwaterError(f"{len(failed)} of {len(images)} sources failed: {', '.join(failed)}.")


def _images(
    workspace: "headwater.Workspace", name: str, folder: Path | None, image: str, command: tuple[str, ...]
) -> dict[str, str]:
    """What to harvest, by name. The image is blank for a command, or to run the last one again."""
    if sum(map(bool, (folder, image, command))) > 1:
        raise UsageError("Give only one of --image, a folder and a command.")
    if folder:
        if len(images := workspace.bulk_images(folder)) > 1:
            raise UsageError(
                f"{folder} has {len(images)} sources. For all, write: headwater harvest {folder}"
            )
        return {name: next(iter(images.values()))}
    is_folder = "/" in name or (Path(name).is_dir() and all(s.name != name for s in workspace.sources()))
    return workspace.bulk_images(name) if is_folder and not (image or command) else {name: image}


def _report(source: "Source", seconds: float) -> None:
    changes = {kind: getattr(source, kind) for kind in ("added", "changed", "unchanged", "removed")}
    told = ", ".join(f"{count:,} {kind}" for kind, count in changes.items() if count)
    size = counted(source.documents, "document") + (f" ({told})" if told else "")
    say(f"{source.name}: {size} in {seconds:.1f} s.", "green" if source.documents else "yellow")
    if source.digest:
        say(f"  {source.image} is {source.digest}")
    if source.invalid:
        say(f"{counted(source.invalid, 'line was', 'lines were')} left out:", "yellow")
        for issue in source.first_issues:
            say(f"  {shortened(issue, 200)}")
    if source.invalid > len(source.first_issues):
        sql = f"select line_number, message from issue where dataset = 'harvest:{source.name}'"
        say(f'  For all: headwater query "{sql}"')


@app.command()
@argument("query")
@option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", *_MEDIA_TYPES], case_sensitive=False),
    default="table",
    help="json is one object a line. The last two are for CONSTRUCT and DESCRIBE.",
)
@option("--timeout", type=_SECONDS, default=60, metavar="SECONDS", help="The query's time limit; 60.")
@_memory
@option("--max-rows", type=click.IntRange(1), metavar="N", help="Fail if there are more rows.")
@pass_obj
def sparql(root: Path, /, query: str, form: str, **limits: Any) -> None:
    """Run SPARQL over all harvested sources, as one graph.

    QUERY is a SELECT, ASK, CONSTRUCT or DESCRIBE, or - for standard input. The prefixes schema, gsp, geof,
    hyf, dcterms, rdf, rdfs and xsd need no declaring.
    """
    workspace = headwater.Workspace(root)
    query = sys.stdin.buffer.read().decode(errors="replace") if query == "-" else query
    if form in _MEDIA_TYPES:
        workspace.sparql_to(query, sys.stdout.buffer, _MEDIA_TYPES[form], **limits)
    else:
        from headwater.cli.rows import print_rows

        print_rows(workspace.sparql_batches(query, **limits), form)
    if not workspace.sources():
        say("The graph is empty. `headwater harvest` takes a source in.", "yellow")


@app.group()
def graph() -> None:
    """List, export or remove the graph's sources, or load them into another database."""


@graph.command("list")
@row_format
@pass_obj
def list_sources(root: Path, form: str) -> None:
    """Show each source's last good harvest."""
    sources = headwater.Workspace(root).sources()
    if not sources:
        say("The graph is empty. `headwater harvest` takes a source in.")
    elif form == "json":
        print_json(sources)
    else:
        import polars as pl

        from headwater.cli.rows import print_rows

        columns = ("name", "documents", "invalid", "places", "harvested_at", "image", "digest", "program")
        print_rows([pl.DataFrame({name: [getattr(s, name) for s in sources] for name in columns})], form)


@graph.command()
@_sources
@option("--to", type=PATH, help="The file to write, gzipped if it ends in .gz; by default, standard output.")
@pass_obj
def export(root: Path, sources: tuple[str, ...], to: Path | None) -> None:
    """Write sources as N-Quads, each in a named graph."""
    count = headwater.Workspace(root).export_graph(to or sys.stdout.buffer, *sources)
    say(f"Wrote {counted(count, 'quad')}{f' to {to}' if to else ''}.", "green")


@graph.command()
@argument("url")
@_sources
@option("--graph", "into", default="", metavar="IRI|default", help="Replace this one graph with them all.")
@option("--user", default="", help="Sign in, with the password in HEADWATER_GRAPH_PASSWORD.")
@option("--timeout", type=_SECONDS, default=3600, metavar="SECONDS", help="How long to wait for a reply.")
@word_format
@pass_obj
def push(
    root: Path, url: str, sources: tuple[str, ...], into: str, user: str, timeout: float, form: str
) -> None:
    """Load sources into a graph database.

    URL is its SPARQL Graph Store endpoint. Each source replaces a named graph of its own. With no SOURCE all
    are sent, and the graphs of those that have been removed are deleted.
    """
    with Bars() as bars:
        workspace = headwater.Workspace(root, progress=bars)
        done = workspace.push_graph(url, *sources, graph=into, user=user, timeout=timeout)
    if form == "json":
        print_json(done)
    for one in done:
        size = f" with {counted(one.triples, 'triple')}" if one.outcome == "replaced" else ""
        say(f"{one.outcome.capitalize()} {one.graph}{size}.", "green")


@graph.command()
@argument("source")
@pass_obj
def remove(root: Path, source: str) -> None:
    """Take a source's triples, places and issues away."""
    with Bars() as bars:
        removed = headwater.Workspace(root, progress=bars).remove_source(source)
    say(f"Removed {removed.name}, which had {counted(removed.documents, 'document')}.", "green")
