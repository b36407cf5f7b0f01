"""A file's bytes as rows or text to edit. The lines that are not edited keep their very bytes."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.model.profile import Profile
from headwater.read.text import encoding_of
from headwater.workspace.rule_tables import RuleTable
from headwater.workspace.table import Layout, Table


class Record(Struct, frozen=True, gc=False):
    line: int
    # The number of lines that it takes.
    span: int
    cells: tuple[str, ...]

    @property
    def version(self) -> str:
        return sha256(repr(self.cells).encode(errors="replace")).hexdigest()[:16]


class Sheet:
    def __init__(self, name: str, content: bytes, table: RuleTable | None = None) -> None:
        if table and not content.strip():
            content = (",".join(table.header) + "\n").encode()
        self._name, self._content, self._needs = name, content, table.needs if table else ()
        encoding = (
            "utf-8"
            if content.isascii() and b"\0" not in content
            else encoding_of(content, Profile().encodings)
        )
        self._encoding = "utf-8" if encoding == "utf-8-sig" else encoding
        try:
            text = content.decode(self._encoding, "surrogateescape")
        except UnicodeDecodeError:
            raise ConfigError(Place(name), f"it is not whole {encoding}", "Save it as UTF-8.") from None
        self.lines = io.StringIO(text, newline="").readlines()

    @cached_property
    def layout(self) -> Layout:
        with TemporaryDirectory(prefix="headwater-") as scratch:
            (Path(scratch) / "table").write_bytes(self._content)
            try:
                layout = Table(Path(scratch), "table", self._needs).layout()
            except ConfigError:
                # It must still be shown, for its header to be mended.
                layout = Table(Path(scratch), "table", ()).layout()
        if not layout:
            raise ConfigError(Place(self._name, 1), "there is no header", "Add one.")
        return layout

    @property
    def text(self) -> str:
        return "".join(f"{_plain(line)}\n" for line in self.lines)

    def records(self) -> Iterator[Record]:
        layout = self.layout
        first = line = layout.header_line + 1
        rows = csv.reader(
            islice(self.lines, first - 1, None), delimiter=layout.separator, skipinitialspace=layout.spaced
        )
        try:
            for cells in rows:
                following = first + rows.line_num
                if any(cells):
                    yield Record(line, following - line, tuple(cells))
                line = following
        except csv.Error as error:
            raise ConfigError(Place(self._name, line), str(error), "Mend the line.") from None

    def at(self, line: int) -> Record | None:
        return next((record for record in self.records() if record.line == line), None)

    def named(self, record: Record) -> dict[str, str]:
        cells = record.cells + ("",) * self.layout.width
        return {name: shown(cells[at]) for name, at in self.layout.columns.items() if name}

    def with_row(self, line: int | None, cells: Mapping[str, str] | None) -> bytes:
        """With the row at `line` given these cells, or deleted. With no `line`, they make a new last row."""
        layout, lines = self.layout, list(self.lines)
        record = (line and self.at(line)) or Record(len(lines) + 1, 0, ())
        row, old = [*record.cells, *[""] * (layout.width - len(record.cells))], self.named(record)
        for name in (cells or {}).keys() - old.keys():
            raise UsageError(f"{self._name} has no column '{name}'. {suggest(name, old)}")
        changes = {name: cell for name, cell in (cells or {}).items() if _lf(cell) != _lf(old[name])}
        if cells is not None and not changes:
            if line is None:
                raise UsageError("The row is blank. Fill in its cells.")
            return self._content
        for name, cell in changes.items():
            row[layout.columns[name]] = _lf(cell)
        written = io.StringIO()
        if changes:
            csv.writer(written, delimiter=layout.separator, lineterminator=layout.newline).writerow(row)
        lines[record.line - 1 : record.line - 1 + record.span] = [written.getvalue()] * bool(changes)
        return self._encoded(lines, layout.newline)

    def with_text(self, text: str) -> bytes:
        old, new = list(map(_plain, self.lines)), _lf(text).removesuffix("\n").split("\n")
        if old == new:
            return self._content
        newline = (self.lines and self.lines[0][len(self.lines[0].rstrip("\r\n")) :]) or "\n"
        lines = [line + newline for line in new]
        if lines and self.lines[:1] and self.lines[0].startswith("\ufeff"):
            lines[0] = "\ufeff" + lines[0]
        for before, after, size in SequenceMatcher(None, old, new).get_matching_blocks():
            lines[after : after + size] = self.lines[before : before + size]
        return self._encoded(lines, newline)

    def _encoded(self, lines: Sequence[str], newline: str) -> bytes:
        ended = (line if line.endswith(("\n", "\r")) else line + newline for line in lines[:-1])
        try:
            return "".join([*ended, *lines[-1:]]).encode(self._encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            problem = f"its encoding cannot hold {error.object[error.start]!r}"
            raise ConfigError(Place(self._name), problem, "Save it as UTF-8.") from None


def shown(text: str) -> str:
    """With a mark in place of any byte that is not text."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _plain(line: str) -> str:
    return shown(line.rstrip("\r\n").removeprefix("\ufeff"))


def _lf(text: str) -> str:
    """A browser sends its own line ends, whatever it was given."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
