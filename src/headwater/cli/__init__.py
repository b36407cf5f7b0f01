"""The command line. Data goes to stdout, and progress and messages to stderr."""

import gc
import os
import sys

# They add themselves to the app.
from headwater.cli import (  # noqa: F401
    arrivals,
    collect,
    commands,
    demo,
    entities,
    flows,
    graph,
    importing,
    linked,
    ontologies,
    providers,
    review,
    schedule,
    serve,
    upkeep,
    users,
)
from headwater.cli.app import app
from headwater.cli.interrupts import heed_ctrl_c
from headwater.cli.terminal import say
from headwater.model.errors import UsageError, is_full_disk, message_of


def main() -> None:
    """Exits with 0 for done, 1 for failed, and 2 for wrong usage or configuration."""
    # Nothing here multiplies matrices, and NumPy's threads for that spin while it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up makes a million lasting objects, and looking among them for cycles took a tenth of a build.
    gc.set_threshold(400_000, 10, 100)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    heed_ctrl_c()
    try:
        app(prog_name="headwater")
    except SystemExit as done:
        if done.code:
            raise
        _end(0)
    except BaseException as error:
        if (message := message_of(error)) is None:
            raise
        say(f"Error: {message}", "red")
        _end(2 if isinstance(error, UsageError) and not is_full_disk(error) else 1)


def _end(status: int) -> None:
    """Taking the libraries down takes as long as some jobs, and after a failure some of them complain."""
    try:
        sys.stdout.flush()
    except OSError:
        if not status:
            raise
    os._exit(status)
