"""Invented AddressBase Premium supplies and updates, since real ones are licensed."""

import random
from collections.abc import Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from functools import cache
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from headwater.flows import library
from headwater.publish.sql import quoted
from headwater.workspace import yaml

Record = dict[str, object]
# A table's name and then the values of its key.
Key = tuple[object, ...]
Change = tuple[str, Key, Record]

_TYPES = {
    "header": 10, "street": 11, "street_descriptor": 15, "blpu": 21, "cross_reference": 23, "lpi": 24,
    "delivery_point": 28, "metadata": 29, "successor": 30, "organisation": 31, "classification": 32,
    "trailer": 99,
}  # fmt: skip
_STREETS = ("WEAVER'S WALK", "MILL RACE", "HEOL Y FELIN DŴR", "LONG ACRE, EAST", "CAFÉ ROW")
_HOUSES = (None, None, None, "NA", 'THE "OLD" DAIRY', "BARN 1\\2", "TŶ GWYN")


class Gazetteer:
    """Tiles in a row, each of which shares a street with the next."""

    def __init__(self, tiles: int = 3, properties: int = 40, seed: int = 1) -> None:
        self._chance, self._serial = random.Random(seed), count(1)
        self.records: dict[Key, Record] = {}
        self.tiles: dict[str, set[Key]] = {f"SP{5 * number:02}40": set() for number in range(tiles)}
        names = list(self.tiles)
        for place, tile in enumerate(names):
            streets = [self._street(names[place : place + 1 + shared]) for shared in (0, 0, 1)]
            for _ in range(properties):
                self._property(tile, self._chance.choice(streets))

    def change(self) -> list[Change]:
        """Builds, alters, moves and removes some properties, and returns that as a change-only update."""
        before, chance, tiles = (
            {key: dict(record) for key, record in self.records.items()},
            self._chance,
            self.tiles,
        )
        streets = [key[1] for key in self.records if key[0] == "street"]
        for uprn in chance.sample([key[1] for key in self.records if key[0] == "blpu"], 6):
            keys = {key for key, record in self.records.items() if record.get("uprn") == uprn}
            home, fate = next(tile for tile in tiles if keys <= tiles[tile]), chance.choice("AMR")
            self.records["blpu", uprn]["multi_occ_count"] = chance.randrange(1, 9000)
            if fate != "A":
                tiles[home] -= keys
            if fate == "M":
                tiles[chance.choice(list(tiles))] |= keys
            for key in keys if fate == "R" else ():
                del self.records[key]
            self._property(home, chance.choice(streets))
        gone = [("D", key, record) for key, record in before.items() if key not in self.records]
        new = [("IU"[key in before], key, own) for key, own in self.records.items() if own != before.get(key)]
        return gone + new

    def write_tiles(self, folder: Path, day: date, *, full: bool = True, zipped: bool = False) -> None:
        for tile, keys in self.tiles.items():
            rows = [("I", key, record) for key, record in self.records.items() if key in keys]
            _write(folder / f"{tile}.csv", rows, {"file_type": "CF"[full], "volume_number": 0}, day, zipped)

    def write_volumes(
        self, folder: Path, day: date, changes: Sequence[Change] | None = None, *, zipped: bool = False
    ) -> None:
        """Two of them: of an update, or else of a full supply."""
        rows = changes or [("I", key, record) for key, record in self.records.items()]
        for volume, own in enumerate((rows[: len(rows) // 2], rows[len(rows) // 2 :]), 1):
            name = f"AddressBasePremium_{'COU' if changes else 'FULL'}_{day}_{volume:03}.csv"
            about = {
                "file_type": "CF"[not changes],
                "volume_number": volume,
                "next_volume_number": 2 * (2 - volume),
            }
            _write(folder / name, own, about, day, zipped)

    def _add(self, tiles: Sequence[str], table: str, key: Record, **others: object) -> None:
        self.records[table, *key.values()] = key | others | {"last_update_date": date(2024, 2, 29)}
        for tile in tiles:
            self.tiles[tile].add((table, *key.values()))

    def _street(self, tiles: Sequence[str]) -> object:
        usrn = 40_000_000 + next(self._serial)
        self._add(tiles, "street", {"usrn": usrn}, record_type=1, version=0)
        places = {
            "town_name": "ALDERMERE",
            "administrative_area": self._chance.choice(["ALDERMERE", "ELMSHIRE"]),
        }
        key: Record = {"usrn": usrn, "language": "ENG"}
        self._add(tiles, "street_descriptor", key, street_description=self._chance.choice(_STREETS), **places)
        return usrn

    def _property(self, tile: str, usrn: object) -> None:
        chance, serial = self._chance, next(self._serial)
        uprn, number, house = 200_000_000_000 + serial, chance.randrange(1, 90), chance.choice(_HOUSES)
        postcode, key = f"ZZ9 {serial % 9}AA", f"0055{{}}{serial:09}".format
        place = {
            "x_coordinate": Decimal(chance.randrange(40_000_000, 41_500_000)).scaleb(-2),
            "y_coordinate": Decimal(chance.randrange(24_000_000, 24_500_000)).scaleb(-2),
            "latitude": Decimal(chance.randrange(520_580_000, 521_030_000)).scaleb(-7),
            "longitude": Decimal(chance.randrange(-20_010_000, -17_820_000)).scaleb(-7),
        }
        self._add(
            [tile],
            "blpu",
            {"uprn": uprn},
            logical_status=1,
            postcode_locator=postcode,
            multi_occ_count=0,
            **place,
        )
        named = {"language": "ENG", "logical_status": 1, "pao_start_number": number, "pao_text": house}
        self._add([tile], "lpi", {"lpi_key": key("L")}, uprn=uprn, usrn=usrn, **named)
        self._add([tile], "classification", {"class_key": key("C")}, uprn=uprn, classification_code="RD04")
        self._add(
            [tile], "cross_reference", {"xref_key": key("X")}, uprn=uprn, cross_reference=f"{serial:08}"
        )
        street = self.records["street_descriptor", usrn, "ENG"]["street_description"]
        postal = {
            "building_name": house,
            "building_number": number,
            "thoroughfare": street,
            "postcode": postcode,
        }
        self._add([tile], "delivery_point", {"udprn": serial}, uprn=uprn, post_town="ALDERMERE", **postal)
        if serial % 10 == 0:
            self._add(
                [tile], "organisation", {"org_key": key("O")}, uprn=uprn, organisation="HOLT & DAUGHTERS"
            )


def _write(path: Path, rows: Sequence[Change], about: Mapping[str, object], day: date, zipped: bool) -> None:
    ends = {"process_date": day, "entry_date": day, "version": "2.0", "next_volume_number": 0, **about}
    lines = [
        _line("header", ends | {"custodian_name": "Invented"}),
        _line("metadata", {"gaz_name": "Invented"}),
    ]
    for order, (change, key, record) in enumerate(rows, 1):
        lines.append(_line(str(key[0]), record | {"change_type": change, "pro_order": order}))
    text = "\r\n".join([*lines, _line("trailer", ends | {"record_count": len(rows)}), ""]).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    if zipped:
        with ZipFile(path.with_name(f"{path.stem}_csv.zip"), "w", ZIP_DEFLATED) as archive:
            archive.writestr(path.name, text)
    else:
        path.write_bytes(text)


def _line(table: str, record: Mapping[str, object]) -> str:
    values = {"record_identifier": _TYPES[table], "time_stamp": time(9), **record}
    cells = (values.get(column) for column in _layouts()[table])
    return ",".join(
        quoted(cell) if isinstance(cell, str) else "" if cell is None else str(cell) for cell in cells
    )


@cache
def _layouts() -> dict[str, list[str]]:
    stages = yaml.plain(library.read(Path(), library.built_in("addressbase")))["stages"]
    return {table: stages[f"{table.replace('_', '-')}-columns"]["fields"] for table in _TYPES}
