"""`supply`: Ordnance Survey's record files, in tiles or volumes, with their headers and trailers checked."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from headwater.flows import reading
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.origins.listing import files_in
from headwater.flows.origins.origin import Origin
from headwater.flows.origins.supply_files import RefusedError, Supply, SupplyFile, supplies_of, supply_files
from headwater.flows.reading import Layout, Read
from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError, permit_path
from headwater.model.columns import LINE
from headwater.model.errors import UnreadableError
from headwater.model.rules import Convert
from headwater.model.settings import fingerprint
from headwater.read.lines import Reading
from headwater.workspace.folder import WorkspaceFolder

_DONE, _AGAIN = "done", "again"
_HEADER, _METADATA, _TRAILER = "10", "29", "99"
_WHOLE_TRAILER = re.compile(r"99,[0-9]*,[0-9]+,[^,]*,[0-9]+:[0-9]{2}:[0-9]{2},*")


class _Expected(NamedTuple):
    name: str
    # For a volume: the number of the next, or 0 for the last.
    following: int | None


class _Finding(NamedTuple):
    records: int
    last_line: int
    trailers: list[tuple[str | int | None, ...]]


class Supplies(Origin, frozen=True):
    """Each supply is one commit, in order of date. Later ones are applied again after one that came late."""

    # A folder, whose subfolders are read too, or one file or zip.
    path: str
    # The layouts to accept.
    versions: tuple[str, ...] = ("2.0", "2.1")

    def permit(self, folder: WorkspaceFolder) -> None:
        permit_path(folder, "path", self.path)

    def conversion(self) -> Convert:
        return Convert(format="csv", encoding="utf-8", separator=",")

    def units(self, intake: Intake) -> Iterator[Unit]:
        given = self._given(intake)
        past = {
            slot: msgspec.json.decode(text, type=Supply)
            for slot, text in intake.state.items()
            if slot not in given and any(outlet.has_seen(slot) for outlet in intake.outlets.values())
        }
        known = dict(sorted((past | given).items(), key=lambda item: (item[1].turn, bool(item[1].tiles))))
        for place, (slot, supply) in enumerate(known.items()):
            if not (owed := intake.owed(slot, _DONE)):
                continue
            later = [
                other
                for other in known
                if known[other].turn > supply.turn
                and any(intake.outlets[name].has_seen(other) for name in owed)
            ]
            earlier = list(known.values())[:place]
            whole = _is_whole(supply, earlier)
            if not any(outlet.has_seen(slot) for outlet in intake.outlets.values()):
                _check_follows(supply, earlier, whole)
            intake.save({slot: msgspec.json.encode(supply).decode()})
            # Only `pro_order` says which of two updates of one day is the later, so they are read together.
            twins = [
                own
                for other, own in known.items()
                if own.turn == supply.turn
                and not (own.full or own.tiles or supply.tiles)
                and other != slot
                and all(intake.outlets[name].has_seen(other) for name in owed)
            ]
            pieces = [piece for own in (*twins, supply) for piece in _pieces(intake, own)]
            yield Unit(pieces, owed, {slot: _DONE}, whole, dict.fromkeys(later, _AGAIN))

    def _given(self, intake: Intake) -> dict[str, Supply]:
        paths = intake.given or files_in(intake.surroundings.folder.root, self.path, "path", subfolders=True)
        files = [
            file
            for name, path in paths.items()
            if name.lower().endswith((".csv", ".zip", ".csv.gz")) or len(paths) == 1
            for file in supply_files(name, path, self.versions)
        ]
        if not files:
            problem = f"there is no supply in {self.path}"
            raise SettingError("path", problem, "Name the folder that holds its CSV or zip files.")
        supplies = supplies_of(files, paths)
        files = [file for supply in supplies for file in supply.files]
        names = list(dict.fromkeys(file.file for file in files))
        resources = dict(zip(names, intake.keep([paths[name] for name in names]), strict=True))
        for file in files:
            file.resource = resources[file.file]
        return {intake.slot(fingerprint([(f.resource, f.member) for f in s.files])): s for s in supplies}

    def read(self, path: Path, piece: Piece, told: Reading, layout: Layout) -> Iterator[Read]:
        with _refusing(piece):
            for found in reading.read(path, told, layout._replace(header=False)):
                if told.undecodable:
                    raise UnreadableError("it is not in UTF-8; was it saved from a spreadsheet?")
                if found.fault and len(found.rows):
                    raise UnreadableError(
                        f"a quotation mark on line {found.rows.frame[LINE][0]:,} is never closed"
                    )
                yield from (Read(rows, kind=kind) for kind, rows in _by_kind(found.rows))

    def finding(self, read: Read) -> _Finding:
        frame, counted = read.rows.frame, read.kind not in (_HEADER, _METADATA, _TRAILER)
        return _Finding(
            counted * frame.height, frame[LINE][-1], frame.rows() if read.kind == _TRAILER else []
        )

    def audit(self, piece: Piece, findings: Sequence[_Finding]) -> None:
        with _refusing(piece):
            _check_trailer(
                [trailer for own in findings for trailer in own.trailers],
                max((own.last_line for own in findings), default=0),
                sum(own.records for own in findings),
                piece.expected and piece.expected.following,
            )


@contextmanager
def _refusing(piece: Piece) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise RefusedError(
            piece.expected.name if piece.expected else piece.arrival.file, str(error)
        ) from None


def _by_kind(rows: Rows) -> list[tuple[str, Rows]]:
    """The reader has nearly always parted them already."""
    kinds = rows.frame.to_series()
    if len(kinds) and not kinds.null_count() and kinds.min() == kinds.max():
        return [(kinds[0], rows)]
    return [(frame[0, 0] or "", Rows(frame)) for frame in rows.frame.partition_by(kinds.name)]


def _check_trailer(
    trailers: Sequence[tuple[str | int | None, ...]], last: int, records: int, following: int | None
) -> None:
    if len(trailers) > 1:
        raise UnreadableError("it has more than one trailer; were several files joined?")
    if not trailers or trailers[0][-1] != last:
        raise UnreadableError(
            "it does not end with a trailer (record type 99), so it has been cut off or added to"
        )
    cells = [str(cell or "") for cell in trailers[0][:-1]]
    if not _WHOLE_TRAILER.fullmatch(",".join(cells)):
        raise UnreadableError("its trailer is cut off or damaged")
    if int(cells[2]) != records:
        raise UnreadableError(f"its trailer counts {int(cells[2]):,} records, but it has {records:,}")
    if following is not None and (said := int(cells[1] or 0)) != following:
        raise UnreadableError(
            f"its trailer says that volume {said} follows, and that is missing"
            if said
            else f"its trailer says that it is the last volume, but there is a volume {following}"
        )


def _base_of(earlier: Sequence[Supply]) -> Supply | None:
    return next((other for other in reversed(earlier) if other.full), None)


def _is_whole(supply: Supply, earlier: Sequence[Supply]) -> bool:
    """Whether nothing that came before it is to stay. Another area's tiles are added to those there."""
    if not (supply.full and supply.tiles):
        return supply.full
    base = _base_of(earlier)
    return base is not None and (not base.tiles or all(other.tiles <= supply.tiles for other in earlier))


def _check_follows(supply: Supply, earlier: Sequence[Supply], whole: bool) -> None:
    base, name = _base_of(earlier), supply.files[0].name
    if base and supply.tiles and not (supply.full or base.tiles):
        raise RefusedError(
            name, "the tables were loaded from volumes, so what this tile held before is not known"
        )
    if base and whole and base.of_islands != supply.of_islands:
        problem = (
            "Great Britain and the Islands would replace each other, so give one its own workspace or schema"
        )
        raise RefusedError(name, problem)


def _pieces(intake: Intake, supply: Supply) -> list[Piece]:
    def expected(file: SupplyFile) -> _Expected:
        return _Expected(file.name, None if file.tile else (file.volume + 1) % (len(supply.files) + 1))

    arrivals = intake.record([(file.resource, file.file, file.member) for file in supply.files])
    return [
        Piece(arrival, file.size, file.tile, expected=expected(file))
        for arrival, file in zip(arrivals, supply.files, strict=True)
    ]
