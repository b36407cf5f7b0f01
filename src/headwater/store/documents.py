"""How an ontology's JSON documents become typed columns. `Layout` is part of the store's format."""

from collections.abc import Sequence
from typing import Any

import msgspec
import polars as pl

from headwater.model.settings import Settings
from headwater.model.table import ColumnType
from headwater.values.types import dtype_of


class Member(Settings, frozen=True):
    # None stands for the whole record, where the schema lists no members.
    name: str | None
    column: str
    # As `ColumnType` spells it.
    type: str


class Layout(Settings, frozen=True):
    # The member that holds the record, unless the document is itself the record.
    root: str | None
    members: tuple[Member, ...]

    @property
    def columns(self) -> dict[str, ColumnType]:
        return {member.column: ColumnType.parse(member.type) for member in self.members}

    def typed(self, documents: Sequence[dict[str, Any]]) -> pl.DataFrame:
        """The documents must be valid."""
        records = documents if self.root is None else [own.get(self.root) or {} for own in documents]
        return pl.DataFrame(
            _column(records if name is None else [r.get(name) for r in records], kind).alias(column)
            for name, (column, kind) in zip([m.name for m in self.members], self.columns.items(), strict=True)
        )


def _column(values: Sequence[Any], kind: ColumnType) -> pl.Series:
    if kind.base in ("json", "geometry"):
        encode = msgspec.json.Encoder().encode
        texts = pl.Series(
            [None if value is None else encode(value).decode() for value in values], dtype=pl.String
        )
        return texts if kind.base == "json" else _shapes(texts)
    if kind.base == "date":
        return pl.Series(values, dtype=pl.String).str.to_date("%Y-%m-%d", strict=False)
    if kind.base == "timestamp":
        texts = pl.Series(values, dtype=pl.String).str.to_uppercase()
        return texts.str.to_datetime("%+", time_unit="us", strict=False).dt.replace_time_zone(None)
    # Not strict, since JSON's 2.0 is an integer and its 2 a number.
    return pl.Series(values, dtype=dtype_of(kind), strict=False)


def _shapes(geojson: pl.Series) -> pl.Series:
    """What is not a geometry has no shape. Its document still has it."""
    import shapely

    shapes = shapely.force_2d(shapely.from_geojson(geojson.to_numpy(), on_invalid="ignore"))
    shapes[shapely.is_empty(shapes)] = None
    return pl.Series(shapely.to_wkt(shapes, rounding_precision=-1).tolist(), dtype=pl.String)
