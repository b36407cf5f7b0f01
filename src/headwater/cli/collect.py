"""The `collect` command."""

import time
from collections import Counter
from pathlib import Path

from click import argument, pass_obj

import headwater
from headwater.cli.app import app, print_json, word_format
from headwater.cli.terminal import Bars, counted, say, shortened


@app.command()
@argument("collections", nargs=-1, metavar="[COLLECTION]...")
@word_format
@pass_obj
def collect(root: Path, collections: tuple[str, ...], form: str) -> None:
    """Fetch every current endpoint, and keep what is new.

    With no COLLECTION, it fetches all. An endpoint that fails is logged and keeps its last good data.
    """
    started = time.perf_counter()
    try:
        with Bars() as bars:
            results = headwater.Workspace(root, progress=bars).collect(*collections)
    except KeyboardInterrupt:
        say("Stopped. What had been collected is kept.", "yellow")
        raise
    if form == "json":
        print_json(results)
    else:
        for result in (result for result in results if result.outcome != "unchanged"):
            line = f"{result.outcome:<7}{result.collection} {result.endpoint[:12]} {shortened(result.url)}"
            say(
                line + (f"\n       {result.cause}" if result.cause else ""),
                "yellow" if result.cause else None,
            )
    if not results:
        say("There is no current endpoint to collect. `headwater add URL` adds one.")
        return
    counts = Counter(result.outcome for result in results)
    say(
        f"Collected {counted(len(results), 'endpoint')} in {time.perf_counter() - started:.1f} s: "
        f"{counts['new']:,} new, {counts['unchanged']:,} unchanged, {counts['failed']:,} failed."
        + " Next: headwater build"
        * bool(counts["new"]),
        "yellow" if counts["failed"] else "green",
    )
