"""An origin's pieces as batches of a good size, from a few large files or thousands of small ones."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from headwater.flows import json_cells
from headwater.flows.intake import Intake, Piece
from headwater.flows.origins.origin import Origin
from headwater.flows.reading import Layout
from headwater.flows.rows import Rows, merged
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.errors import UnreadableError
from headwater.model.limits import MIB
from headwater.model.profile import Geometries, Profile
from headwater.model.table import GEOMETRY
from headwater.read import archive
from headwater.read.lines import Reading
from headwater.stages.convert import Wanted
from headwater.threads import CORES

# The most cells that wait to be a batch: in one shape of row, and in all.
BATCH_CELLS, _WAITING_CELLS = 600_000, 1_200_000
_SHARE_BYTES = (2 * MIB, 512 * MIB)


class UnreadablePieceError(UnreadableError):
    def __init__(self, piece: Piece, cause: str) -> None:
        super().__init__(f"{piece.arrival.name} cannot be read: {cause}.")
        self.piece, self.cause = piece, cause


def shares(pieces: Sequence[Piece]) -> list[list[Piece]]:
    """Runs of pieces of about equal size, enough to keep every core busy."""
    total = sum(piece.size for piece in pieces)
    least, most = _SHARE_BYTES
    count = max(1, min(total // least, CORES * (total // (CORES * most) + 1)))
    found: list[list[Piece]] = [[] for _ in range(count)]
    before = 0
    for piece in pieces:
        found[min(count - 1, (2 * before + piece.size) * count // (2 * total or 1))].append(piece)
        before += piece.size
    return list(filter(None, found))


class Feed:
    def __init__(self, origin: Origin, intake: Intake, layout: Layout, pieces: Sequence[Piece]) -> None:
        self._origin, self._intake, self._layout, self._pieces = origin, intake, layout, pieces
        self._arrivals = {piece.arrival.id: piece.arrival for piece in pieces}
        self._work = Work(self._arrivals)
        # Those that gave no row before they failed, where that is forgiven.
        self.unreadable: list[UnreadablePieceError] = []

    def batches(self, *, forgiving: bool) -> Iterator[tuple[Rows, Work]]:
        """Each with an account of what has been read since the last. There is always one."""
        waiting: dict[object, list[Rows]] = {}
        cells: dict[object, int] = {}
        for kind, rows in self._rows(forgiving):
            if (held := waiting.get(kind)) and not held[0].is_like(rows):
                del cells[kind]
                yield self._batch(waiting.pop(kind))
            waiting.setdefault(kind, []).append(rows)
            cells[kind] = cells.get(kind, 0) + len(rows) * rows.frame.width
            if cells[kind] >= BATCH_CELLS or sum(cells.values()) >= _WAITING_CELLS or self._intake.sampling:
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
                path, packed = stack.enter_context(self._intake.opened(resource)), None
                for piece in pieces:
                    begun = False
                    try:
                        if piece.arrival.member:
                            packed = packed or stack.enter_context(archive.Zip(path))
                        for found in self._piece(piece, path, packed):
                            begun = True
                            yield found
                    except UnreadableError as error:
                        if begun or not forgiving:
                            raise UnreadablePieceError(piece, str(error)) from None
                        self.unreadable.append(UnreadablePieceError(piece, str(error)))

    def _piece(self, piece: Piece, path: Path, packed: archive.Zip | None) -> Iterator[tuple[object, Rows]]:
        told = Reading(self._origin.conversion())
        with ExitStack() as stack:
            if packed:
                folder = stack.enter_context(TemporaryDirectory(prefix="headwater-"))
                path = packed.extract(piece.arrival.member, Path(folder))
            for found, fault, kind in self._origin.read(path, piece, told, self._layout):
                frame = found.frame.hstack(
                    [pl.Series(ARRIVAL, np.full(len(found), piece.arrival.id, np.int64))]
                )
                rows = Rows(frame if piece.lines is None else frame.filter(piece.lines), found.types)
                if fault:
                    self._work.reject(rows, fault)
                else:
                    yield kind, self._located(rows, told)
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
