"""What the terminal shows of flows."""

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec

from headwater.cli.terminal import counted, say, shortened
from headwater.model.errors import UsageError, suggest
from headwater.store.runs import Counts, Run

if TYPE_CHECKING:
    import polars as pl

    from headwater.api.flows import FlowListing
    from headwater.flows.preview import Sample
    from headwater.flows.replay import Replayed

_LOG_SECONDS = 10
_HEADINGS = ("in", "out", "written", "trashed", "rejected", "rows/s")


class Live:
    """A table of counts on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._screen: Any = None
        self._said: tuple[object, ...] = (0, "")
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._screen:
            self._screen.stop()

    def __call__(self, run: Run) -> None:
        if run.status not in ("running", "waiting"):
            return
        if (said := (run.errors, run.error)) != self._said:
            self._said, waits = said, " Waiting." * (run.status == "waiting")
            say(run.error + waits if run.error else "Going on.", "yellow")
        if sys.stderr.isatty() and run.seconds > 0.2:
            self._show("\n".join([*_table(run), _totals(run)]))
        elif time.monotonic() - self._logged > _LOG_SECONDS:
            self._logged = time.monotonic()
            say(_totals(run))

    def _show(self, text: str) -> None:
        from rich import console, live
        from rich.text import Text

        if not self._screen:
            self._screen = live.Live(console=console.Console(stderr=True), auto_refresh=False, transient=True)
            self._screen.start()
        self._screen.update(Text(text, no_wrap=True), refresh=True)


def _table(run: Run, *, rates: bool = True) -> list[str]:
    """A fragment is one line, and stages that have had no row are left out."""
    rows: dict[str, tuple[Counts, float]] = {}
    for name, counts in run.stages.items():
        top = name.partition("/")[0]
        first, rate = rows.get(top, (None, run.rates.get(name, 0)))
        rows[top] = (
            msgspec.structs.replace(first + counts, rows_in=first.rows_in, rows_out=counts.rows_out)
            if first
            else counts,
            rate,
        )
    width, shown = max(map(len, [*rows, "stage"])), len(_HEADINGS) - (not rates)
    lines = [f"{'stage':<{width}}" + "".join(f"{heading:>12}" for heading in _HEADINGS[:shown])]
    for name, (own, rate) in rows.items():
        numbers = (own.rows_in, own.rows_out, own.written, own.trashed, own.rejected, round(rate))[:shown]
        if own.rows_in:
            lines.append(
                (f"{name:<{width}}" + "".join(f"{n:>12,}" if n else " " * 12 for n in numbers)).rstrip()
            )
    return lines


def _totals(run: Run) -> str:
    total = run.total
    added = f" and {total.added:,} added" * bool(total.added)
    errors = f" {counted(run.errors, 'look')} at an origin failed." * bool(run.errors)
    return (
        f"{run.flow}: {counted(total.rows_in, 'row')} in{added}; {total.written:,} written, "
        f"{total.trashed:,} trashed, {total.rejected:,} rejected, in {run.seconds:.1f} s.{errors}"
    )


def outcome(run: Run) -> None:
    if run.total.rows_in:
        say("\n".join(_table(run, rates=False)))
    for kind, (count, example) in run.issues.items():
        say(f"{counted(count, 'issue')}: {kind}" + (example and f" ({shortened(example, 160)})"), "yellow")
    if run.status == "stopped":
        say("Stopped. What was committed is kept, and the next run goes on from there.", "yellow")
    elif not run.commits:
        say(f"{run.flow}: there is nothing new to read. --again reads it all once more.")
        return
    say(_totals(run), "yellow" if run.total.rejected else "green")
    if run.total.rejected:
        say('See why: headwater query "select stage, reason, file, line from headwater.rejected"')
        say(f"After a fix: headwater replay {run.flow}")


def replayed(result: "Replayed") -> None:
    total = result.run.total
    if result.tried:
        line = f"Ran {counted(result.tried, 'rejected row')} again: {total.written:,} written, "
        say(f"{line}{total.rejected:,} rejected again.", "yellow" if total.rejected else "green")
    elif not (result.overtaken or result.foreign):
        say(f"{result.run.flow} has no rejected rows.")
    if result.overtaken:
        say(
            f"Left {counted(result.overtaken, 'row')} that might overwrite their table's later data.",
            "yellow",
        )
        say("--anyway writes them; `headwater run --again` reads everything again, in order.")
    if result.foreign:
        say(f"Left {counted(result.foreign, 'row')} that were bound for another destination.", "yellow")
        say("Give the parameters of the run that rejected them, or use --discard.")


def print_flows(flows: Sequence["FlowListing"]) -> None:
    for flow in flows:
        say(flow.name + " (built in)" * flow.built_in, bold=True, out=True)
        lines = [
            flow.description,
            " ".join(f"{k}={'…' if v is None else v}" for k, v in flow.parameters.items()),
        ]
        if run := flow.last_run:
            lines += [f"{run.status}, started {run.started_at}: {_totals(run).partition(': ')[2]}", run.error]
        lines.append(f"{counted(flow.rejected, 'rejected row')} to replay" * bool(flow.rejected))
        for line in filter(None, lines):
            say(f"  {line}", out=True)


def print_samples(samples: Sequence["Sample"], wanted: Sequence[str], form: str) -> None:
    names = [sample.stage for sample in samples]
    for name in wanted:
        if not any(f"{own}/".startswith(f"{name}/") for own in names):
            raise UsageError(f"The flow has no stage '{name}'. {suggest(name, names)}")
    for sample in samples:
        if not wanted or any(f"{sample.stage}/".startswith(f"{name}/") for name in wanted):
            _print_json(sample) if form == "json" else _print_sample(sample)


def _print_json(sample: "Sample") -> None:
    from headwater.cli.app import print_json
    from headwater.publish.text import json_objects

    def objects(frame: "pl.DataFrame") -> list[msgspec.Raw]:
        return list(map(msgspec.Raw, json_objects(frame))) if frame.height else []

    rows = {"entering": objects(sample.entering), "rejected": objects(sample.rejected)}
    print_json(
        [vars(sample) | rows | {"leaving": {lane: objects(own) for lane, own in sample.leaving.items()}}]
    )


def _print_sample(sample: "Sample") -> None:
    from headwater.cli.rows import print_table

    counts = sample.counts
    numbers = zip(
        (counts.rows_in, counts.rows_out, counts.written, counts.trashed, counts.rejected),
        _HEADINGS,
        strict=False,
    )
    said = ", ".join(
        f"{number:,} {heading.replace('written', 'to write')}" for number, heading in numbers if number
    )
    say(f"{sample.stage} ({sample.type}): {said or 'no sampled row came here'}", "cyan", bold=True, out=True)
    leaving = {f"leaving by {lane}" if lane else "leaving": own for lane, own in sample.leaving.items()}
    for title, frame in {"entering": sample.entering, **leaving, "rejected": sample.rejected}.items():
        if frame.height:
            say(title, "yellow" if title == "rejected" else None, out=True)
            print_table([frame])
    for issue in sample.issues:
        say(f"issue: {issue}", "yellow", out=True)
    say(out=True)
