"""Writing files so that nobody ever sees half of one, and a killed run's leavings do not pile up."""

import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

DRAFT = ".draft-"
_held_back: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("held_back", default=None)
# Folders with so many files that this process looks through them only once.
_crowded: set[Path] = set()
_CROWD = 100


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """A draft to write, which takes the place of `path` only if the block ends well."""
    draft = _new_draft(path.parent, suffix)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if (held_back := _held_back.get()) is None:
            draft.replace(path)
        else:
            held_back.append((draft, path))
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


@contextmanager
def together() -> Iterator[None]:
    """Files that the block replaces take their places at its end, in the order that they were finished.

    So a full disk changes none of them. A kill can still come between two, and the order must allow for it.
    """
    held_back: list[tuple[Path, Path]] = []
    token = _held_back.set(held_back)
    try:
        yield
        for draft, path in held_back:
            draft.replace(path)
    finally:
        _held_back.reset(token)
        for draft, _ in held_back:
            draft.unlink(missing_ok=True)


@contextmanager
def scratch_in(home: Path) -> Iterator[Path]:
    """An empty folder for the length of the block."""
    folder = _new_draft(home)
    try:
        folder.mkdir(0o700)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _new_draft(folder: Path, suffix: str = "") -> Path:
    """Its name says which process made it, so that a later one can tell that it is abandoned."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder not in _crowded:
        with suppress(OSError):
            _sweep(folder)
    return folder / f"{_prefix()}{os.getpid()}-{os.urandom(6).hex()}{suffix}"


def _sweep(folder: Path) -> None:
    ours = re.compile(re.escape(_prefix()) + r"(\d{1,9})-")
    if len(names := os.listdir(folder)) > _CROWD:  # noqa: PTH208 - many times quicker
        _crowded.add(folder)
    for made in filter(None, map(ours.match, names)):
        if int(made[1]) != os.getpid() and _has_ended(int(made[1])):
            path = folder / made.string
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _has_ended(process: int) -> bool:
    import psutil

    return not psutil.pid_exists(process)


@cache
def _prefix() -> str:
    """A process's number means something only on its own machine, and in its own container."""
    from socket import gethostname

    numbers = Path("/proc/self/ns/pid")
    place = f"{gethostname()} {numbers.exists() and numbers.readlink()}"
    return f"{DRAFT}{zlib.crc32(place.encode()):08x}-"
