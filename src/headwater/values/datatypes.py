"""Every datatype, by name."""

import datetime
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from headwater.model.dataset import Datatype
from headwater.values import date, flag, geometry, number, text, time, token, url
from headwater.values.column import Cells, Cleaned


class Ambiguity(NamedTuple):
    """A choice of readings that other cells of the same file can settle."""

    name: str
    clues: Callable[[pl.Series], pl.Series]
    is_ambiguous: Callable[[pl.Series], pl.Series]


DATE_ORDER = Ambiguity("date order", date.clues, date.is_ambiguous)
DECIMAL_MARK = Ambiguity("decimal mark", number.clues, number.is_ambiguous)
AMBIGUITIES: dict[Datatype, Ambiguity] = {
    "date": DATE_ORDER,
    "timestamp": DATE_ORDER,
    "integer": DECIMAL_MARK,
    "decimal": DECIMAL_MARK,
    "latitude": DECIMAL_MARK,
    "longitude": DECIMAL_MARK,
}

_DATED = {"date": date.clean, "timestamp": date.timestamp}
_TIMELESS: dict[Datatype, Callable[[Cells], Cleaned]] = {
    "text": text.clean,
    "blob": text.verbatim,
    "integer": number.integer,
    "decimal": number.decimal,
    "latitude": number.coordinate,
    "longitude": number.coordinate,
    "flag": flag.clean,
    "url": url.clean,
    "time": time.clean,
    "geometry": geometry.any_shape,
    "point": geometry.point,
    "multipolygon": geometry.multipolygon,
    "curie": token.curie,
    "hash": token.hash_,
    "json": token.json,
    "pattern": token.pattern,
}


def clean(cells: Cells, today: datetime.date) -> Cleaned:
    datatype = cells.field.datatype
    return _DATED[datatype](cells, today) if datatype in _DATED else _TIMELESS[datatype](cells)
