"""The commands for flows."""

import os
import signal
from pathlib import Path
from threading import Event

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import app, on_cluster, print_json, without_asking, word_format
from headwater.cli.terminal import agreed, counted, say


def _pairs(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in given):
        raise click.BadParameter("write it as KEY=VALUE.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in given)}


with_parameters = option(
    "--set",
    "parameters",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_pairs,
    help="One of the flow's parameters.",
)


def _stopped_by_signals() -> Event:
    """The first Ctrl-C lets a commit that is under way finish. A second ends the process at once."""
    # Polars takes Ctrl-C over as it loads, so it goes first.
    import polars  # noqa: F401

    stop = Event()

    def handle(number: int, _: object) -> None:
        stop.set()
        os.write(2, b"Stopping. Ctrl-C again ends it at once, which is safe too.\n")
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


@app.command()
@argument("flow")
@with_parameters
@option("--once", is_flag=True, help="Poll or look at the folder once, and end.")
@option("--again", is_flag=True, help="Read again what has already been read.")
@on_cluster
@word_format
@pass_obj
def run(
    root: Path, flow: str, parameters: dict[str, str], once: bool, again: bool, cluster: str | None, form: str
) -> None:
    """Run a flow: one in flows/, or the built-in addressbase or bikes.

    A flow that polls or watches runs until Ctrl-C. After a stop or a kill, the next run goes on from there.
    """
    from headwater.cli.flow_reports import Live, outcome

    workspace = headwater.Workspace(root, cluster=cluster)
    with Live() as live:
        ended = workspace.run(
            flow, parameters, once=once, again=again, watch=live, stop=_stopped_by_signals()
        )
    print_json([ended]) if form == "json" else outcome(ended)
    if ended.status == "stopped" and not ended.endless:
        raise click.exceptions.Exit(1)


@app.command()
@argument("flow")
@with_parameters
@option("--rows", type=click.IntRange(1, 1000), default=3, help="How many to show of each lane.")
@option("--stage", "stages", multiple=True, metavar="NAME", help="Show only this stage, or this fragment's.")
@word_format
@pass_obj
def preview(
    root: Path, flow: str, parameters: dict[str, str], rows: int, stages: tuple[str, ...], form: str
) -> None:
    """Show sample rows entering and leaving each stage of a flow, writing nothing."""
    from headwater.cli.flow_reports import print_samples

    print_samples(headwater.Workspace(root).preview(flow, parameters, rows=rows), stages, form)


@app.command()
@argument("flow")
@with_parameters
@option("--anyway", is_flag=True, help="Also write to keyed tables that have had later data.")
@option("--discard", is_flag=True, help="Give up on the rejected rows instead.")
@on_cluster
@without_asking
@word_format
@pass_obj
def replay(
    root: Path,
    flow: str,
    parameters: dict[str, str],
    anyway: bool,
    discard: bool,
    cluster: str | None,
    yes: bool,
    form: str,
) -> None:
    """Run a flow's rejected rows again, once the flow has been mended."""
    from headwater.cli.flow_reports import Live, replayed

    workspace = headwater.Workspace(root, cluster=cluster)
    if discard:
        if agreed(f"Delete the rejected rows of {flow}?", yes):
            say(f"Discarded {counted(workspace.discard(flow), 'rejected row')}.")
        return
    with Live() as live:
        result = workspace.replay(flow, parameters, anyway=anyway, watch=live, stop=_stopped_by_signals())
    print_json([result._asdict()]) if form == "json" else replayed(result)


@app.command()
@argument("flow", required=False)
@word_format
@pass_obj
def flows(root: Path, flow: str | None, form: str) -> None:
    """List the flows and their last runs, or print one's YAML."""
    from headwater.cli.flow_reports import print_flows
    from headwater.flows.library import find_flow

    workspace = headwater.Workspace(root)
    if flow:
        say(find_flow(workspace.path, flow)[1].read_text("utf-8-sig", "replace").rstrip(), out=True)
    elif form == "json":
        print_json(workspace.flows())
    else:
        print_flows(workspace.flows())


@app.command()
@argument("table")
@without_asking
@pass_obj
def drop(root: Path, table: str, yes: bool) -> None:
    """Delete a table that a flow wrote to the workspace."""
    if agreed(f"Delete {table} and all its rows?", yes):
        headwater.Workspace(root).drop(table)
        say(f"Dropped {table}.")
