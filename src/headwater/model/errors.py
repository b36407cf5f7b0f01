"""Errors, split by who must act. Bad data is never an error: it is an issue row."""

import errno
import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# After the system's words come SQLite's, and those of Polars if it is ending a Parquet file.
_NO_ROOM_WORDS = (*map(os.strerror, _NO_ROOM), "database or disk is full", "Invalid thrift: transport error")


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


def is_full_disk(error: BaseException | None) -> bool:
    """Each library has its own kind of error for that, so it is known by its words."""
    if isinstance(error, OSError) and error.errno:
        return error.errno in _NO_ROOM
    if error is None:
        return False
    if getattr(error, "sqlite_errorname", "") == "SQLITE_IOERR_SHMSIZE":
        return True
    words = () if isinstance(error, HeadwaterError) else _NO_ROOM_WORDS
    return any(own in str(error) for own in words) or is_full_disk(error.__cause__)


def may_pass(error: BaseException) -> bool:
    """Whether the same work may go well later, since the fault is neither in it nor in its data."""
    return isinstance(error, CatalogueError) or is_full_disk(error)


def message_of(error: BaseException) -> str | None:
    """What to tell the user. None for a fault of Headwater's own, which needs its traceback."""
    if is_full_disk(error):
        return f"The disk is full. Make room, and run this again. ({' '.join(str(error).split())[-200:]})"
    if isinstance(error, OSError) and "Generic S3 error" in str(error):
        # Delta and Polars list a chain of causes, in colour, and the last says most.
        cause = re.sub(r"^(.*\x1b\[0m|\s*\d+:)", "", str(error).strip().splitlines()[-1]).strip()
        return f"S3 cannot be used: {cause}. Check AWS_ENDPOINT_URL and the service, and run this again."
    return str(error) if isinstance(error, HeadwaterError | OSError) else None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """A remedy for a misspelt name."""
    spellings = {choice.lower(): choice for choice in sorted(choices)}
    if close := get_close_matches(word.lower(), spellings, n=1, cutoff=0.7):
        return f"Did you mean '{spellings[close[0]]}'?"
    return otherwise or f"Use one of: {', '.join(spellings.values())}."
