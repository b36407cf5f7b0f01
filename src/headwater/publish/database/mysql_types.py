"""MySQL's types, as its tables declare them and as its results do."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl
from pymysql.constants import FIELD_TYPE

from headwater.model.table import FLAG, JSON, MOST_DIGITS, TEXT, WGS84_SRID, Base, ColumnType
from headwater.publish.database.session import Column

_BASES: dict[str, Base] = {
    r"tinyint\(1\)|bit\(1\)": "flag",
    r"(tiny|small|medium|big)?int\b.*|bit.*|year.*": "integer",
    "(float|double).*": "float",
    "date": "date",
    "(datetime|timestamp).*": "timestamp",
    "time.*": "time",
    "json": "json",
    "geom.*|(multi)?(point|linestring|polygon)": "geometry",
}
_FIELDS = {
    **dict.fromkeys((FIELD_TYPE.TINY, FIELD_TYPE.SHORT, FIELD_TYPE.LONG, FIELD_TYPE.INT24), "int"),
    **dict.fromkeys((FIELD_TYPE.LONGLONG, FIELD_TYPE.YEAR), "int"),
    **dict.fromkeys((FIELD_TYPE.FLOAT, FIELD_TYPE.DOUBLE), "double"),
    **dict.fromkeys((FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP), "datetime"),
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.JSON: "json",
}


_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32}


def column_of(name: str, native: str, definition: str = "") -> Column:
    sizes = [int(size) for size in re.findall(r"\d+", native)]
    if native.startswith("decimal"):
        return Column(
            name, ColumnType("decimal", *sizes) if sizes[0] <= MOST_DIGITS else TEXT, native, sizes[1]
        )
    if re.match("bigint.* unsigned", native):
        return Column(name, ColumnType("decimal", 20), native, 0)
    base: Base = next((base for pattern, base in _BASES.items() if re.fullmatch(pattern, native)), "text")
    if base == "geometry":
        srid = re.search(r"(?:SRID |EPSG:)(\d+)", definition)
        return Column(name, ColumnType(base, srid=int(srid[1]) if srid else WGS84_SRID), native)
    if re.match(r"(var)?char\(", native):
        return Column(name, TEXT, native, length=sizes[0])
    if base == "integer" and (bits := _BITS.get(re.split(r"\W", native)[0])):
        least = 0 if "unsigned" in native else -(2 ** (bits - 1))
        return Column(name, ColumnType(base), native, 0, range=(least, least + 2**bits - 1))
    # MariaDB's JSON is text with a check.
    kind = JSON if "CHECK (json_valid(" in definition else ColumnType(base)
    return Column(name, kind, native, sum(sizes) if "time" in base else 0 if base == "integer" else None)


def selected(field: tuple[Any, ...], cells: Sequence[Any]) -> tuple[pl.Series, ColumnType | None]:
    name, code, _, length, _, scale, _ = field
    if code == FIELD_TYPE.GEOMETRY:
        from headwater.publish.database.geometry import from_mysql

        return from_mysql(name, cells)
    kind = FLAG if code in (FIELD_TYPE.TINY, FIELD_TYPE.BIT) and length == 1 else None
    if code == FIELD_TYPE.BIT:
        cells, kind = [cell and str(int.from_bytes(cell)) for cell in cells], kind or ColumnType("integer")
    elif code == FIELD_TYPE.NEWDECIMAL:
        kind = ColumnType("decimal", MOST_DIGITS, scale)
    elif bytes in set(map(type, cells)):
        return pl.Series(name, cells, pl.Binary).bin.encode("hex"), TEXT
    return pl.Series(name, cells, pl.String), kind or column_of(name, _FIELDS.get(code, "")).kind
