"""Messages, progress bars and questions, all on stderr."""

import re
import signal
import sys
from collections.abc import Callable
from typing import Self

import click

# A publisher's text must not be able to move the cursor or recolour the screen.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    return _CONTROL.sub("\ufffd", text)


def say(text: str = "", colour: str | None = None, *, bold: bool = False, out: bool = False) -> None:
    """`out` is for text that is the command's result."""
    click.secho(harmless(text), fg=colour, bold=bold, err=not out)


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def agreed(question: str, yes: bool) -> bool:
    if yes:
        return True
    if sys.stdin.isatty():
        # Polars takes Ctrl-C over in a way that leaves a read of the keyboard waiting.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return click.confirm(question, err=True)
    say("Nothing was written. Run it again with --yes to go ahead.", "yellow")
    return False


class Bars:
    """A progress bar for the step in hand, on a terminal only."""

    def __init__(self) -> None:
        self._stop: Callable[[], None] | None = None
        self._update: Callable[[str, int, int], None] | None = None

    def __call__(self, step: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            (self._update or self._start())(step, done, total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def clear(self) -> None:
        if self._stop:
            self._stop()
        self._stop = self._update = None

    def _start(self) -> Callable[[str, int, int], None]:
        from rich import progress
        from rich.console import Console

        columns = (
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
        )
        bar = progress.Progress(
            *columns,
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
        )
        task = bar.add_task("")
        bar.start()
        self._stop = bar.stop
        self._update = lambda step, done, total: bar.update(
            task, description=step, completed=done, total=total, refresh=not done
        )
        return self._update


def shortened(text: str, most: int = 80) -> str:
    text = harmless(" ".join(text[: most + 1].splitlines()))
    return text if len(text) <= most else text[: most - 1] + "…"
