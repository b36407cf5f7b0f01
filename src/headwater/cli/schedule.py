"""The `schedule` and `allow` commands, which a running server obeys within a second."""

from pathlib import Path

import click
from click import argument, option, pass_obj

import headwater
from headwater.cli.app import app, print_json, word_format
from headwater.cli.flows import with_parameters
from headwater.cli.terminal import say
from headwater.store.jobs import JobKind


@app.command()
@argument("kind", type=click.Choice(["collect", "build", "flow"]), required=False)
@argument("name", default="")
@option("--every", metavar="PERIOD", help="Such as 30m, 6h or 1d. Without it, the work is done once.")
@with_parameters
@option("--stop", is_flag=True, help="End it, and take it off the schedule.")
@word_format
@pass_obj
def schedule(
    root: Path,
    kind: JobKind | None,
    name: str,
    every: str | None,
    parameters: dict[str, str],
    stop: bool,
    form: str,
) -> None:
    """Have the server collect, build or run a flow, or list what it has been asked.

    With no NAME, it collects or builds everything. Collecting also builds.
    """
    from headwater.api.jobs import period_of

    workspace = headwater.Workspace(root)
    if kind and stop:
        workspace.unschedule(kind, name)
    elif kind:
        workspace.schedule(kind, name, every=every, parameters=parameters)
    if form == "json":
        print_json(workspace.jobs())
        return
    for job in workspace.jobs():
        repeats = f", every {period_of(job.every)}" if job.every else ""
        say(f"{job.kind} {job.name or 'everything'}{repeats}: {job.status}. {job.message}".strip(), out=True)
    if not workspace.jobs():
        say("Nothing is scheduled. Try: headwater schedule collect --every 1d")


@app.command()
@option("--host", metavar="HOST[:PORT]", help="It may be private.")
@option("--secret", "secrets", multiple=True, metavar="VARIABLE", help="One that may be sent to that host.")
@option(
    "--folder", type=click.Path(path_type=Path, resolve_path=True), help="Flows may read and write in it."
)
@option("--remove", metavar="NAME", help="Take this host or folder off the list.")
@pass_obj
def allow(
    root: Path, host: str | None, secrets: tuple[str, ...], folder: Path | None, remove: str | None
) -> None:
    """Let analysts make the server use a host or a folder, or list those that they may."""
    if secrets and not host:
        raise click.UsageError("--secret goes with --host.")
    listed = headwater.Workspace(root).allow(host=host, secrets=secrets, folder=folder, remove=remove)
    for line in (*(" ".join([name, *own]) for name, own in listed.hosts.items()), *listed.folders):
        say(line, out=True)
    if not (listed.hosts or listed.folders):
        say("Analysts may use public addresses only, with no secret and no folder.")
