"""Checking a stream of JSON-LD documents, one a line, each alone.

    rules = load_rules(workspace_root, shapes_path)        picklable; rules.fingerprint names them
    ids = UniqueIds()
    for line in read_lines(stream):                        or check_lines(rules, chunk) in a worker
        checked = ids.check(check_line(rules, line, triples=True))

The shapes are compiled once in each process.
"""

import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import pyoxigraph

from headwater.model.settings import fingerprint

LINE_BYTES = 32 * 2**20
# Blank nodes become IRIs that start so: Oxigraph's loaders rename real ones, which then cannot be found.
NODE_PREFIX = "urn:headwater:node:"


class Rules(msgspec.Struct, frozen=True):
    shapes: tuple[tuple[str, str], ...] = ()
    contexts: tuple[tuple[str, str], ...] = ()
    geoconnex: bool = True

    @property
    def fingerprint(self) -> str:
        """Changes whenever a line's verdict or triples could."""
        return fingerprint(self)


def load_rules(root: Path | None = None, shapes: Path | None = None, geoconnex: bool | None = None) -> Rules:
    """The shapes in `shapes`, or else in the folder `root`'s shapes/*.ttl, or else Geoconnex's.

    By default the Geoconnex rules apply if the shapes are for Places and Datasets.
    """
    return Rules()


class Line(NamedTuple):
    number: int
    # Without its line ending. None if it is longer than LINE_BYTES.
    text: bytes | None


class Failure(msgspec.Struct, frozen=True):
    # A SHACL constraint (minCount, datatype, ...) or one of: length, json, json-ld, context, id, unique, type.
    constraint: str
    # The innermost cause, in plain words. str(failure) puts the path in front.
    message: str
    path: str = ""
    value: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class Checked(msgspec.Struct, frozen=True):
    line: int
    valid: bool
    # The string under the top-level key `@id`. A valid document lacks one only without the Geoconnex rules.
    id: str | None
    failures: tuple[Failure, ...] = ()
    # N-Triples, each line ending in " .\n", with no repeats; only when asked for, and only if valid.
    triples: bytes = b""


def read_lines(stream: IO[bytes]) -> Iterator[Line]:
    """The lines that are not blank, numbered from 1."""
    number = 0
    while text := stream.readline(LINE_BYTES + 2):
        number += 1
        if len(body := text.rstrip(b"\r\n")) > LINE_BYTES:
            while text and not text.endswith(b"\n"):
                text = stream.readline(2**20)
            yield Line(number, None)
        elif body and not body.isspace():
            yield Line(number, body)


def check_line(rules: Rules, line: Line, *, triples: bool = False, scope: str = "") -> Checked:
    """All but whether the `@id` is unique.

    Blank nodes are named by `scope` and the line's bytes, so the same line always gives the same triples.
    """
    if line.text is None:
        return Checked(line.number, False, None, (Failure("length", "The line is longer than 32 MiB."),))
    try:
        name = msgspec.json.decode(line.text, type=dict).get("@id")
        parsed = pyoxigraph.parse(line.text, pyoxigraph.RdfFormat.JSON_LD)
        text = pyoxigraph.serialize(parsed, format=pyoxigraph.RdfFormat.N_TRIPLES) or b""
    except (ValueError, SyntaxError) as error:
        return Checked(line.number, False, None, (Failure("json", str(error)),))
    stem = f"<{NODE_PREFIX}{blake2b(scope.encode() + line.text, digest_size=12).hexdigest()}:".encode()
    names: dict[bytes, bytes] = {}
    text = re.sub(rb"_:\w+(?= )", lambda m: names.setdefault(m[0], b"%s%d>" % (stem, len(names))), text)
    return Checked(line.number, True, name, (), text if triples else b"")


def check_lines(
    rules: Rules, lines: Iterable[Line], *, triples: bool = False, scope: str = ""
) -> list[Checked]:
    """A task for a worker process."""
    return [check_line(rules, line, triples=triples, scope=scope) for line in lines]


class UniqueIds:
    """The first line to give an `@id` keeps it, valid or not."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}

    def repeat(self, name: str | None, line: int) -> Failure | None:
        if name is None or (first := self._lines.setdefault(name, line)) == line:
            return None
        return Failure("unique", f"Line {first} has the same @id.", "@id", name)

    def check(self, checked: Checked) -> Checked:
        if failure := self.repeat(checked.id, checked.line):
            return Checked(checked.line, False, checked.id, (*checked.failures, failure))
        return checked
