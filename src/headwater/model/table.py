"""The typed tables that flows and harvests write. `StoredTable` is part of the store's format."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, cast

from headwater.model.settings import Settings

Base = Literal[
    "text", "integer", "float", "decimal", "flag", "date", "time", "timestamp", "json", "geometry"
]  # fmt: skip

MOST_DIGITS = 38
WGS84_SRID = 4326
_SPELLING = re.compile(r"(\w+)(?:\((\d+)(?:,(\d+))?\))?")


class ColumnType(NamedTuple):
    """JSON and geometry are held as text, the second as WKT."""

    base: Base
    # Of a decimal: its digits, and how many of them follow the point.
    precision: int = 0
    scale: int = 0
    # Of a geometry: the EPSG code of its CRS.
    srid: int = 0

    def __str__(self) -> str:
        if self.base == "decimal":
            return f"decimal({self.precision},{self.scale})"
        return f"geometry({self.srid})" if self.base == "geometry" else self.base

    @classmethod
    def parse(cls, text: str) -> "ColumnType":
        """The inverse of `str`."""
        match = _SPELLING.fullmatch(text)
        assert match, text
        base, first, second = cast(Base, match[1]), int(match[2] or 0), int(match[3] or 0)
        return cls(base, srid=first or WGS84_SRID) if base == "geometry" else cls(base, first, second)


TEXT, INTEGER, FLOAT = ColumnType("text"), ColumnType("integer"), ColumnType("float")
FLAG, JSON, GEOMETRY = ColumnType("flag"), ColumnType("json"), ColumnType("geometry", srid=WGS84_SRID)

Columns = Mapping[str, ColumnType]


class StoredTable(Settings, frozen=True):
    """What the catalogue records about a table, or a view over tables."""

    # Each column's type, as `ColumnType` spells it. `columns.OWN` names Headwater's own.
    columns: dict[str, str]
    key: tuple[str, ...] = ()
    # The SELECT of a view, which has no rows of its own.
    view: str = ""

    @property
    def types(self) -> dict[str, ColumnType]:
        return {name: ColumnType.parse(text) for name, text in self.columns.items()}
