"""An origin's pieces as batches of a good size, from a few large files or thousands of small ones."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from headwater.flows import json_cells
from headwater.flows.intake import Piece
from headwater.flows.origins.origin import Origin
from headwater.flows.reading import Layout
from headwater.flows.rows import Rows, merged
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import UnreadableError
from headwater.model.profile import Geometries, Profile
from headwater.model.table import GEOMETRY
from headwater.read import archive
from headwater.read.lines import Reading
from headwater.stages.convert import Wanted
from headwater.store.originals import Resources

# The most cells that wait to be a batch: in one shape of row, and in all.
BATCH_CELLS, _WAITING_CELLS = 600_000, 1_200_000


class UnreadablePieceError(UnreadableError):
    def __init__(self, piece: Piece, cause: str) -> None:
        super().__init__(piece, cause)
        self.piece, self.cause = piece, cause

    def __str__(self) -> str:
        return f"{self.piece.arrival.name} cannot be read: {self.cause}."


@contextmanager
def opened(piece: Piece, resources: Resources, packed: archive.Zip | None = None) -> Iterator[Path]:
    """A file that holds just this piece. `packed` is its zip, if that is open already."""
    resource = piece.arrival.resource
    if not (piece.span or piece.arrival.member):
        with resources.opened(resource) as path:
            yield path
        return
    with TemporaryDirectory(prefix="headwater-") as scratch, ExitStack() as stack:
        if piece.span:
            whole = (
                piece.unpacked[0].stream(piece.unpacked[1]) if piece.unpacked else resources.stream(resource)
            )
            piece.span.copy(stack.enter_context(whole), path := Path(scratch, "data"))
        else:
            packed = packed or _zip(resource, resources, stack)
            path = packed.extract(piece.arrival.member, Path(scratch))
        yield path


def _zip(resource: str, resources: Resources, stack: ExitStack) -> archive.Zip:
    return stack.enter_context(archive.Zip(stack.enter_context(resources.stream(resource))))


class Feed:
    def __init__(self, origin: Origin, resources: Resources, layout: Layout, pieces: Sequence[Piece]) -> None:
        self._origin, self._resources, self._layout, self._pieces = origin, resources, layout, pieces
        self._arrivals = {piece.arrival.id: piece.arrival for piece in pieces}
        self._work = Work(self._arrivals)
        # Those that gave no row before they failed, where that is forgiven.
        self.unreadable: list[UnreadablePieceError] = []
        # By arrival, for the files of which this has only spans.
        self.findings: dict[int, list[Any]] = {}

    def batches(self, *, forgiving: bool, most_cells: int = BATCH_CELLS) -> Iterator[tuple[Rows, Work]]:
        """Each with an account of what has been read since the last. There is always one."""
        waiting: dict[object, list[Rows]] = {}
        cells: dict[object, int] = {}
        for kind, rows in self._rows(forgiving):
            if (held := waiting.get(kind)) and not held[0].is_like(rows):
                del cells[kind]
                yield self._batch(waiting.pop(kind))
            waiting.setdefault(kind, []).append(rows)
            cells[kind] = cells.get(kind, 0) + len(rows) * rows.frame.width
            if cells[kind] >= most_cells or sum(cells.values()) >= _WAITING_CELLS:
                del cells[fullest := max(cells, key=cells.__getitem__)]
                yield self._batch(waiting.pop(fullest))
        for kind in list(waiting):
            yield self._batch(waiting.pop(kind))
        yield self._batch([Rows.empty()])

    def _batch(self, held: list[Rows]) -> tuple[Rows, Work]:
        rows, work, self._work = merged(held), self._work, Work(self._arrivals)
        work.counts.rows_in = len(rows) + sum(len(own) for own, _ in work.rejected)
        return rows, work

    def _rows(self, forgiving: bool) -> Iterator[tuple[object, Rows]]:
        for resource, pieces in groupby(self._pieces, lambda piece: piece.arrival.resource):
            with ExitStack() as stack:
                packed = None
                for piece in pieces:
                    begun = False
                    try:
                        if piece.arrival.member and not piece.span:
                            packed = packed or _zip(resource, self._resources, stack)
                        for found in self._piece(piece, packed):
                            begun = True
                            yield found
                    except UnreadableError as error:
                        if begun or not forgiving:
                            raise UnreadablePieceError(piece, str(error)) from None
                        self.unreadable.append(UnreadablePieceError(piece, str(error)))

    def _piece(self, piece: Piece, packed: archive.Zip | None) -> Iterator[tuple[object, Rows]]:
        told = self._origin.told(piece)
        findings = self.findings.setdefault(piece.arrival.id, []) if piece.span else []
        with opened(piece, self._resources, packed) as path:
            for read in self._origin.read(path, piece, told, self._layout._replace(span=piece.span)):
                found, fault, kind = read
                findings += filter(None, [self._origin.finding(read)])
                frame = found.frame.hstack(
                    [pl.Series(ARRIVAL, np.full(len(found), piece.arrival.id, np.int64))]
                )
                rows = Rows(frame if piece.lines is None else frame.filter(piece.lines), found.types)
                if fault:
                    self._work.reject(rows, fault)
                else:
                    yield kind, self._located(rows, told)
        if not piece.span:
            self._origin.audit(piece, findings)
        for note in told.notes:
            where = pl.DataFrame(
                {ARRIVAL: [piece.arrival.id], LINE: [note.line]}, dict.fromkeys([ARRIVAL, LINE], pl.Int64)
            )
            self._work.log(where, note.issue_type, value=note.value)

    def _located(self, rows: Rows, told: Reading) -> Rows:
        """A geographic file's shapes become geometry in WGS84, as they do in a dataset."""
        if rows.types.get(json_cells.GEOMETRY) != json_cells.UNPLACED:
            return rows
        profile = Profile(geometry=Geometries(crs=told.convert.crs or told.crs))
        return self._work.convert(rows, {json_cells.GEOMETRY: Wanted.to_fit(GEOMETRY)}, profile)
