"""The `validate` and `bulk` commands."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click import argument, option, pass_obj
from click.decorators import FC

import headwater
from headwater.cli.app import PATH, app, word_format
from headwater.cli.terminal import counted, harmless, say, shortened
from headwater.threads import CORES

if TYPE_CHECKING:
    from headwater.linked.documents import Failure
    from headwater.publish.bulk.documents import LeftOut, Published

_skip_invalid = option("--skip-invalid", is_flag=True, help="Do not fail because of rows that are left out.")


def with_jobs(most: int) -> Callable[[FC], FC]:
    said = f"How many processes validate; by default one a core, up to {most}."
    return option("--jobs", type=click.IntRange(1), metavar="N", default=min(CORES, most), help=said)


def _pairs(context: click.Context, _: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if any("=" not in each for each in given):
        raise click.BadParameter("write it as URL=FILE.")
    return {url: file for url, _, file in (each.rpartition("=") for each in given)}


_RULES = (
    option(
        "--shapes",
        type=PATH,
        multiple=True,
        metavar="TTL",
        help="A Turtle file of shapes, or a folder of them.",
    ),
    option(
        "--context",
        "contexts",
        multiple=True,
        metavar="URL=FILE",
        callback=_pairs,
        help="A remote context's copy.",
    ),
    option(
        "--geoconnex/--no-geoconnex",
        default=None,
        help="Ask for a Place or Dataset and a unique, absolute @id. On if the shapes are for both.",
    ),
)
# Each takes about 40 MB.
_jobs = with_jobs(8)


def with_rules(command: FC) -> FC:
    """The options that say what documents are checked against."""
    for add in reversed(_RULES):
        command = add(command)
    return command


def _failures(where: str, name: str | None, failures: Sequence["Failure"]) -> str:
    lines = [f"{where}: {shortened(name or 'no @id', 200)}"]
    for failure in failures:
        severity = "" if failure.severity == "Violation" else f", {failure.severity.lower()}"
        lines.append(f"  {shortened(str(failure), 1000)} ({failure.constraint}{severity})")
        if failure.note:
            lines.append(f"    {shortened(failure.note, 1000)}")
    return harmless("\n".join(lines))


@app.command()
@argument("file")
@with_rules
@option("--strict", is_flag=True, help="Exit with 1 if any document is invalid.")
@_jobs
@word_format
@pass_obj
def validate(
    root: Path,
    file: str,
    shapes: tuple[Path, ...],
    contexts: dict[str, str],
    geoconnex: bool | None,
    strict: bool,
    jobs: int,
    form: str,
) -> None:
    """Check JSON-LD documents, one a line, against SHACL shapes.

    The shapes are those of --shapes, or else the workspace's shapes/*.ttl, or else Geoconnex's. FILE may be
    gzipped, or - for standard input.
    """
    import msgspec

    from headwater.api.validate import validate

    if not root.is_dir():
        raise click.UsageError(f"There is no folder {root}.")
    started, total, invalid = time.perf_counter(), 0, 0
    encode, write = msgspec.json.Encoder().encode, sys.stdout.buffer.write
    for checked in validate(
        file, shapes=shapes, contexts=contexts, geoconnex=geoconnex, folder=root, jobs=jobs
    ):
        total += 1
        invalid += not checked.valid
        if form == "json":
            write(encode(checked) + b"\n")
        elif not checked.valid:
            write(f"{_failures(f'line {checked.line}', checked.id, checked.failures)}\n".encode())
    sys.stdout.flush()
    tally = f"{total - invalid:,} valid, {invalid:,} invalid"
    say(
        f"{counted(total, 'document')}: {tally} ({time.perf_counter() - started:.1f} s).",
        "yellow" if invalid else "green",
    )
    if strict and invalid:
        sys.exit(1)


@app.group()
def bulk() -> None:
    """Publish tables as a Geoconnex bulk container.

    NAME is a mapping, in bulk/NAME.yaml.
    """
    # Arrow's own allocator holds on to 100 MB after a scan.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _left_out(row: "LeftOut") -> None:
    say(
        _failures(f"{row.table}, row {row.row}" if row.row else f"{row.table}, a row", row.id, row.failures),
        "yellow",
    )


def _tally(published: "Published") -> str:
    left_out = f", and left out {counted(published.left_out, 'row')}" if published.left_out else ""
    return counted(published.documents, "document") + left_out


@bulk.command("run")
@argument("name")
@_skip_invalid
@option(
    "--validate/--no-validate", default=True, help="Check each document against the shapes. On by default."
)
@_jobs
@pass_obj
def bulk_run(root: Path, name: str, skip_invalid: bool, validate: bool, jobs: int) -> None:
    """Print a mapping's valid documents, one a line."""
    published = headwater.Workspace(root).bulk_run(
        name,
        sys.stdout.buffer,
        skip_invalid=skip_invalid,
        validate=validate,
        jobs=jobs,
        on_left_out=_left_out,
    )
    sys.stdout.flush()
    say(f"Printed {_tally(published)}.", "green")


@bulk.command("package", short_help="Write a Containerfile and the registry's entry.")
@argument("name")
@option("--to", type=PATH, metavar="DIR", help="The folder to write, if not the workspace's packages/NAME.")
@_skip_invalid
@_jobs
@pass_obj
def bulk_package(root: Path, name: str, to: Path | None, skip_invalid: bool, jobs: int) -> None:
    """Write a Containerfile, its documents, and the entry for Geoconnex's registry."""
    package = headwater.Workspace(root).bulk_package(
        name, to, skip_invalid=skip_invalid, jobs=jobs, on_left_out=_left_out
    )
    folder, namespace = os.path.relpath(package.path), os.path.relpath(package.namespace)
    say(f"Packed {_tally(package.published)}. Next, with podman or docker:", "green")
    say(f"  {shlex.join(['podman', 'build', '-t', package.image, '-f', f'{folder}/Containerfile', folder])}")
    say(f"  podman push {package.image}")
    say(f"Then offer {namespace} to Geoconnex's registry, at the same place under namespaces/.")
