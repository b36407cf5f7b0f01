"""Sorts the files of Ordnance Survey supplies into supplies, by their names and headers."""

import csv
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from functools import partial, reduce
from pathlib import Path, PurePosixPath

import msgspec

from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.read import archive

_HEAD_BYTES = 4096
_TILE = re.compile(r"(?:^|[_ -])([HNOST][A-Z][0-9]{4})(?![0-9A-Z])", re.IGNORECASE)
_NAMED_AS_SUPPLY = re.compile(r"_(FULL|COU)_", re.IGNORECASE)
_RECORD = re.compile(r'"?[0-9]{2}"?[,;\t]')


class RefusedError(HeadwaterError):
    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)

    def __str__(self) -> str:
        return "{} is refused: {}. Nothing of its supply was loaded.".format(*self.args)


class SupplyFile(msgspec.Struct):
    file: str
    member: str
    size: int
    day: date
    full: bool
    # A tile has a name, and a volume a number.
    tile: str
    volume: int
    resource: str = ""

    @property
    def name(self) -> str:
        return "/".join(filter(None, [self.file, self.member]))


class Supply(msgspec.Struct):
    files: list[SupplyFile]

    @property
    def full(self) -> bool:
        return self.files[0].full

    @property
    def tiles(self) -> set[str]:
        return {file.tile for file in self.files if file.tile}

    @property
    def of_islands(self) -> bool:
        return "_ISL_" in self.files[0].name.upper()

    @property
    def turn(self) -> tuple[date, bool]:
        """An update comes after a full supply of its own day."""
        return self.files[0].day, not self.full


def supply_files(name: str, path: Path, versions: Sequence[str]) -> Iterator[SupplyFile]:
    """Those in one file or zip. Documents and code lists come with a supply, and are not part of it."""
    try:
        if name.lower().endswith(".zip") and not archive.is_zip(path):
            raise UnreadableError("it is not a zip")
        heads = list(_heads(name, path))
    except UnreadableError as error:
        raise RefusedError(name, str(error)) from None
    for member, size, head in heads:
        shown = "/".join(filter(None, [name, member]))
        stems = [PurePosixPath(own).stem for own in (member, name) if own]
        tile = next((found[1].upper() for stem in stems if (found := _TILE.search(stem))), "")
        line = next(iter(head.decode("utf-8-sig", "replace").lstrip().splitlines()), "")
        if tile or _NAMED_AS_SUPPLY.search(stems[0]) or _RECORD.match(line):
            day, full, volume = _header(shown, line, versions)
            # A tile that has been renamed still has no volume number.
            yield SupplyFile(name, member, size, day, full, tile or ("" if volume else stems[0]), volume)


def _heads(name: str, path: Path) -> Iterator[tuple[str, int, bytes]]:
    if archive.is_zip(path):
        with archive.Zip(path) as packed:
            for member, size in packed.members().items():
                if member.lower().endswith(".csv") or _NAMED_AS_SUPPLY.search(member):
                    yield member, size, packed.head(member, _HEAD_BYTES)
    else:
        with archive.opened(path) as file:
            yield "", path.stat().st_size, file.read(_HEAD_BYTES)


def _checksum(file: SupplyFile, path: Path) -> int:
    if file.member:
        with archive.Zip(path) as packed:
            return packed.checksum(file.member)
    with archive.opened(path) as plain:
        return reduce(lambda crc, block: zlib.crc32(block, crc), iter(partial(plain.read, 2**20), b""), 0)


def _header(name: str, line: str, versions: Sequence[str]) -> tuple[date, bool, int]:
    cells = [cell.strip() for cell in next(csv.reader([line.replace("\0", " ")]), [])]
    if cells[:1] != ["10"] or len(cells) < 9:
        start = f"it starts with {line[:40]!r}" if line else "it is empty"
        raise RefusedError(name, f"{start}, and not with a header (record type 10) in UTF-8 with commas")
    day, volume, version, kind = cells[3], cells[4], cells[7], cells[8].upper()
    if version not in versions:
        raise RefusedError(
            name, f"its layout is version {version or 'blank'}, and only {' and '.join(versions)} can be read"
        )
    if kind not in ("F", "C"):
        raise RefusedError(
            name, f"its header's file type is '{kind}', which is neither F (full) nor C (change-only)"
        )
    try:
        return date.fromisoformat(day), kind == "F", int(volume or 0)
    except ValueError:
        raise RefusedError(
            name, f"its header has the date '{day}' and volume '{volume}'; was it saved from a spreadsheet?"
        ) from None


def supplies_of(files: Sequence[SupplyFile], paths: Mapping[str, Path]) -> list[Supply]:
    groups: dict[tuple[bool, bool, date], dict[str | int, SupplyFile]] = {}
    for file in sorted(files, key=lambda file: (file.day, file.volume, file.tile, bool(file.member))):
        key = file.full, bool(file.tile), file.day
        # A long supply's later volumes may have been made after midnight.
        eve = (*key[:2], file.day - timedelta(1))
        if not file.tile and key not in groups and file.volume - 1 == max(groups.get(eve, ()), default=None):
            key = eve
        twin = groups.setdefault(key, {}).setdefault(file.tile or file.volume, file)
        # A zip and what was unpacked from it are often side by side.
        if twin is not file and _checksum(twin, paths[twin.file]) != _checksum(file, paths[file.file]):
            raise RefusedError(
                file.name,
                f"{twin.name} is the same {'tile' if file.tile else 'volume'} of the same day, but differs",
            )
    supplies = [Supply(list(group.values())) for group in groups.values()]
    for supply in supplies:
        _check_volumes(supply)
    return supplies


def _check_volumes(supply: Supply) -> None:
    for expected, file in enumerate(() if supply.tiles else supply.files, 1):
        if file.volume != expected:
            raise RefusedError(file.name, f"it is volume {file.volume}, and volume {expected} is missing")
