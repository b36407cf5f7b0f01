"""Errors, split by who must act. Bad data is never an error: it is an issue row."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class Place(NamedTuple):
    """A file of the workspace, and a line in it where one is to blame."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class HeadwaterError(Exception):
    """The work could not be done. The message is written for the user."""


class UsageError(HeadwaterError):
    """The request is wrong: an unknown dataset, option or query."""


class ConfigError(UsageError):
    """A file of the workspace is wrong."""

    def __init__(self, place: Place, problem: str, remedy: str) -> None:
        super().__init__(place, problem, remedy)
        self.place, self.problem, self.remedy = place, problem, remedy

    def __str__(self) -> str:
        return f"{self.place}: {self.problem}. {self.remedy}"


class CatalogueError(HeadwaterError):
    """The catalogue's database cannot be used just now. The message says where it is."""


class UnreadableError(HeadwaterError):
    """A publisher's file holds no table that can be read. The message is the cause."""


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A remedy for a misspelt name."""
    spellings = {choice.lower(): choice for choice in sorted(choices)}
    if close := get_close_matches(word.lower(), spellings, n=1, cutoff=0.7):
        return f"Did you mean '{spellings[close[0]]}'?"
    return otherwise or f"Use one of: {', '.join(spellings.values())}."
