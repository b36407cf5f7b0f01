"""Checking a file of JSON-LD documents against SHACL shapes. It needs no workspace."""

import gzip
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from io import BufferedReader
from os import PathLike
from pathlib import Path
from typing import IO, cast

from headwater.linked.documents import Checked
from headwater.linked.lines import read_documents
from headwater.linked.rules import Rules, compiled, load_rules
from headwater.linked.stream import check_stream
from headwater.model.errors import ConfigError, Place, UnreadableError, UsageError

_PathName = str | PathLike[str]


def validate(
    file: _PathName,
    *,
    shapes: _PathName | Sequence[_PathName] = (),
    contexts: Mapping[str, _PathName] | None = None,
    geoconnex: bool | None = None,
    folder: _PathName | None = None,
    jobs: int = 1,
) -> Iterator[Checked]:
    """A verdict for each line of `file` that is not blank, in order. `-` is standard input.

    The shapes are `shapes`, or else those in `folder`'s shapes/, or else Geoconnex's. `contexts` gives a file
    for each remote context. `jobs` over 1 starts processes, so a script needs its `__main__` guard.
    """
    rules = load_rules(
        None if folder is None else Path(folder),
        [Path(shapes)] if isinstance(shapes, str | PathLike) else [Path(each) for each in shapes],
        geoconnex,
        {url: Path(path) for url, path in (contexts or {}).items()},
    )
    if not compiled(rules.shapes).targets:
        problem = "no shape has a target, so every document would pass"
        raise ConfigError(Place(rules.shapes[0].name), problem, "Give one a sh:targetClass.")
    if file != "-" and (Path(file).is_dir() or not Path(file).exists()):
        raise UsageError(f"There is no file {file}.")
    return _verdicts(rules, file, jobs)


def _verdicts(rules: Rules, file: _PathName, jobs: int) -> Iterator[Checked]:
    with ExitStack() as opened:
        stream: IO[bytes] = sys.stdin.buffer if file == "-" else opened.enter_context(Path(file).open("rb"))
        start = cast(BufferedReader, stream).peek(2)[:2]
        if start == b"\x1f\x8b":
            stream = cast(IO[bytes], opened.enter_context(gzip.open(stream)))
        elif start in (b"\xff\xfe", b"\xfe\xff"):
            raise UnreadableError(f"{file} is UTF-16, and JSON-LD must be UTF-8. Save it as that.")
        try:
            for chunk in check_stream(rules, read_documents(stream), jobs):
                yield from (checked for _, checked in chunk)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UnreadableError(f"{file} is a damaged gzip file: {error}.") from None
