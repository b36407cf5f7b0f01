"""The first rows of an origin, and the files that they came from. Nothing is stored."""

import csv
import shutil
import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from typing import TYPE_CHECKING, Any

from headwater.flows.feed import Feed, opened
from headwater.flows.graph import Graph
from headwater.flows.intake import Intake, Piece
from headwater.flows.reading import Layout
from headwater.flows.rows import Rows, fold, merged
from headwater.flows.stage import Surroundings
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL
from headwater.model.errors import UnreadableError
from headwater.model.table import Columns
from headwater.publish.target import Capacity
from headwater.read import detect, json, utf8
from headwater.read.lines import Reading
from headwater.read.text import dialect_of

if TYPE_CHECKING:
    from headwater.flows.documents import Gate

# Of each shape of row: enough for rare lanes to get one.
SAMPLED_ROWS = 2000
_SAMPLED_BATCHES = 30
_DIALECT_CHARACTERS = 65_536


class Nowhere:
    """Stands in for an outlet that has had nothing, and for its chute."""

    capacity = Capacity()

    def __init__(self, mode: str, gate: "Gate | None" = None, columns: Columns | None = None) -> None:
        self.mode, self.gate, self.columns = mode, gate, columns
        self.taken: list[Rows] = []

    def take(self, rows: Rows, *, deleting: bool) -> None:
        self.taken += [rows] * (not deleting)

    def may_widen(self, column: str) -> bool:
        return True

    def is_owed(self, marks: object) -> bool:
        return True

    lacks = is_owed

    def has_seen(self, slot: str) -> bool:
        return False

    def settled(self) -> dict[str, str]:
        return {}

    def mark(self, slot: str, *_: str) -> str:
        return ""

    before = mark


class OriginSample:
    """The origin is asked once. What it gave lasts as long as this does, to be passed through any flow."""

    def __init__(self, graph: Graph, name: str, surroundings: Surroundings, stop: Event) -> None:
        self._origin, self.taken_at = graph.origins[name], datetime.now(UTC)
        outlets: dict[str, Any] = {"": Nowhere("append")}
        with ExitStack() as stack:
            self._intake = intake = Intake(graph, name, surroundings, outlets, stop, stack)
            intake.sampling, intake.scratch = True, Path(mkdtemp(prefix="headwater-"))
            weakref.finalize(self, shutil.rmtree, intake.scratch, ignore_errors=True)
            unit = next(self._origin.units(intake), None)
        self._pieces = unit.pieces if unit else []
        self.arrivals = {piece.arrival.id: piece.arrival for piece in self._pieces}
        self._read(graph.layout(name))

    def batches(self, layout: Layout) -> Iterator[tuple[Rows, Work]]:
        """Each with an account of reading it."""
        found = {fold(name) for rows, _ in self._batches for name in rows.fields}
        # The names that a flow mentions are how a header is told from a title.
        if layout.mentioned != self._mentioned and len(layout.mentioned & found) < 2:
            self._read(layout)
        for rows, reading in self._batches:
            work = Work(self.arrivals)
            work.rejected, work.issues = list(reading.rejected), list(reading.issues)
            work.counts.rows_in = len(rows) + sum(len(own) for own, _ in work.rejected)
            yield rows, work

    def original(self, arrival: int, line: int) -> str | None:
        """A record as it stands in its file, if that is text."""
        told = self._origin.told(piece := Piece(self.arrivals[arrival]))
        try:
            with ExitStack() as stack:
                path = stack.enter_context(opened(piece, self._intake.originals))
                form, plain = stack.enter_context(detect.unpacked(path, told))
                return next(islice(_records(form, plain, told), line - 1, None), None) if line > 0 else None
        except (UnreadableError, OSError, csv.Error):
            # The file may have gone since.
            return None

    def _read(self, layout: Layout) -> None:
        shapes: dict[object, tuple[Rows, Work]] = {}
        feed = Feed(self._origin, self._intake.originals, layout._replace(needs=None), self._pieces)
        files: set[int] = set()
        batches = feed.batches(forgiving=False, most_cells=0)
        for rows, work in islice(batches, _SAMPLED_BATCHES) if self._pieces else ():
            shape = (tuple(rows.frame.schema.items()), tuple(rows.types.items()))
            if shape in shapes:
                held, earlier = shapes[shape]
                rows = merged([held, rows])
                work.rejected[:0], work.issues[:0] = earlier.rejected, earlier.issues
            shapes[shape] = Rows(rows.frame.head(SAMPLED_ROWS), rows.types), work
            files |= set(rows.frame[ARRIVAL].tail(1))
            enough = sum(len(own) for own, _ in shapes.values()) >= SAMPLED_ROWS
            if enough and (len(files) > 1 or rows.frame.columns[0] != "column1"):
                break
        self._batches, self._mentioned = list(shapes.values()), layout.mentioned


def _records(form: str, path: Path, told: Reading) -> Iterator[str]:
    if form == "jsonl":
        yield from map(bytes.decode, json.lines_of(path, told))
    elif form == "json":
        yield from (bytes(item).decode() for item in json.open_document(path, told).items)
    elif form == "csv":
        with utf8.open_text(path, told) as file:
            dialect = dialect_of(file.read(_DIALECT_CHARACTERS), told.convert.separator)
            file.seek(0)
            lines: list[str] = []
            # A quoted cell may hold line breaks.
            noting = (lines.append(line) or line for line in file)  # type: ignore[func-returns-value]
            for _ in csv.reader(noting, delimiter=dialect.separator, skipinitialspace=dialect.spaced):
                yield "".join(lines).rstrip("\r\n")
                lines.clear()
