"""Finding rows by field, word, area and file. The API, OGC, tiles and pages all spell a search this way."""

import math
import operator
import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import shapely

from headwater.access.errors import FieldError
from headwater.model.dataset import sql_name
from headwater.model.errors import suggest
from headwater.server.reading.readable import POSITION, Readable
from headwater.server.reading.spatial import Positions
from headwater.values.geometry import parse

_MOST_TERMS = 100
_MOST_WORDS = 8
_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
_TESTS = ("eq", *_COMPARISONS, "contains")
_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
OWN = ("q", "bbox", "intersects", "resource", "sort")


class Search(NamedTuple):
    # The field, one of `_TESTS`, and the value. Of a field's `eq` values, any may match.
    conditions: tuple[tuple[str, str, str], ...] = ()
    q: str = ""
    bbox: str = ""
    intersects: str = ""
    resource: str = ""
    sort: str = ""

    @classmethod
    def of(cls, parameters: Iterable[tuple[str, str]], besides: Collection[str] = ()) -> "Search":
        """From a query string, less the parameters `besides`. An empty value asks for nothing."""
        conditions, own = [], {}
        for name, value in parameters:
            if name in besides or not value:
                continue
            if name in OWN:
                own[name] = value.strip()
            else:
                field, _, test = name.rpartition("__")
                conditions.append((field, test, value) if field and test in _TESTS else (name, "eq", value))
        if len(conditions) > _MOST_TERMS:
            raise FieldError("q", f"A search has at most {_MOST_TERMS} conditions.")
        return cls(tuple(conditions), **own)

    def suits(self, readable: Readable) -> bool:
        """Whether it has what this asks about."""
        names = {_folded(name) for name in readable.columns}
        fields = [field for field, _, _ in self.conditions]
        return names.issuperset(map(_folded, fields)) and bool(
            readable.shapes or not (self.bbox or self.intersects)
        )

    def positions(self, readable: Readable) -> Positions | None:
        """Of the rows that match, in order. None is every row as it stands."""
        return readable.found.get(self, lambda: self._run(readable)) if any(self) else None

    def page(self, readable: Readable, offset: int, limit: int) -> tuple[pl.DataFrame, int]:
        """Some rows, and how many match."""
        found = self.positions(readable)
        total = readable.count if found is None else len(found)
        span = np.arange(min(offset, total), min(offset + limit, total))
        return readable.take(span if found is None else found[span]), total

    def _run(self, readable: Readable) -> Positions:
        tests = [*self._field_tests(readable), *self._word_tests(readable)]
        if self.resource:
            tests.append(readable.came_from(self.resource.lower()))
        inside = [reduce(np.union1d, map(readable.spatial.intersecting, any_of)) for any_of in self._areas()]
        if len(inside) == 1 and not (tests or self.sort):
            return inside[0]
        tests += [pl.col(POSITION).is_in(pl.Series(own, dtype=pl.UInt32).implode()) for own in inside]
        rows = readable.rows.lazy().with_row_index(POSITION).filter(*tests or [pl.lit(True)])
        if self.sort:
            column = field_named(readable, self.sort.removeprefix("-"), "sort")
            rows = rows.sort(
                pl.col(column), POSITION, descending=[self.sort[0] == "-", False], nulls_last=True
            )
        return rows.select(POSITION).collect().to_series().to_numpy()

    def _field_tests(self, readable: Readable) -> list[pl.Expr]:
        tests: list[pl.Expr] = []
        choices: dict[str, list[pl.Expr]] = {}
        for given, test, text in self.conditions:
            name = field_named(readable, given, given)
            if (dtype := readable.rows.collect_schema()[name]).is_nested() or dtype in (
                pl.Binary,
                pl.Duration,
            ):
                raise FieldError(given, f"{name} can be searched only with SQL.")
            if test == "contains":
                tests.append(_holds(pl.col(name).cast(pl.String), text))
            elif test == "eq":
                choices.setdefault(name, []).append(pl.col(name) == _typed(readable, name, text))
            else:
                tests.append(_COMPARISONS[test](pl.col(name), _typed(readable, name, text)))
        return tests + [pl.any_horizontal(own) for own in choices.values()]

    def _word_tests(self, readable: Readable) -> list[pl.Expr]:
        if len(words := self.q.split()) > _MOST_WORDS or len(self.q) > 50 * _MOST_WORDS:
            raise FieldError("q", f"Search for at most {_MOST_WORDS} words.")
        schema, tests = readable.rows.collect_schema(), []
        shown = [name for name, kind in readable.columns.items() if kind.base != "geometry"]
        for word in words:
            found = [_holds(pl.col(name), word) for name in shown if schema[name] == pl.String]
            if (number := whole_number(word)) is not None:
                found += [pl.col(name) == number for name in shown if schema[name] == pl.Int64]
            tests.append(pl.any_horizontal(found or [False]))
        return tests

    def _areas(self) -> list[list[shapely.Geometry]]:
        """A row must meet one area of each list."""
        areas = [_boxes(self.bbox)] if self.bbox else []
        if self.intersects:
            area = parse(pl.Series([self.intersects]))[0]
            if area is None or not (np.abs(shapely.get_coordinates(area)) <= 360).all():
                raise FieldError(
                    "intersects", "Give `intersects` as WKT in degrees, such as POINT(-1.5 52.4)."
                )
            areas.append([shapely.make_valid(area)])
        return areas


def field_named(readable: Readable, given: str, parameter: str) -> str:
    """In any case, and with _ or -."""
    if given in readable.columns:
        return given
    if name := {_folded(name): name for name in readable.columns}.get(_folded(given)):
        return name
    raise FieldError(parameter, f"{readable.name} has no field '{given}'. {suggest(given, readable.columns)}")


def _typed(readable: Readable, name: str, text: str) -> Any:
    """The text as a value that the column can be compared with."""
    dtype = readable.rows.collect_schema()[name]
    readers: list[tuple[bool, str, Callable[[str], object]]] = [
        (dtype.is_integer(), "a whole number", _integer),
        (dtype.is_float(), "a number", float),
        (dtype.is_decimal(), "a number", _decimal),
        (dtype == pl.Boolean, "true or false", lambda text: _FLAGS[text.lower()]),
        (dtype == pl.Date, "a date, such as 2024-03-31", date.fromisoformat),
        (dtype == pl.Time, "a time, such as 09:30", time.fromisoformat),
        (dtype == pl.Datetime, "a timestamp, such as 2024-03-31T09:30", lambda text: _moment(text, dtype)),
    ]
    for suits, wanted, read in readers:
        if suits:
            try:
                return read(text.strip())
            except (ValueError, KeyError, ArithmeticError):
                raise FieldError(name, f"{name} takes {wanted}.") from None
    return pl.lit(text)


def whole_number(text: str) -> int | None:
    """If it is one that a column can hold."""
    return int(text) if re.fullmatch("-?[0-9]{1,19}", text) and abs(int(text)) < 2**63 else None


def _integer(text: str) -> int:
    if (number := whole_number(text)) is None:
        raise ValueError(text)
    return number


def _decimal(text: str) -> Decimal:
    number = Decimal(text)
    if not number.is_finite() or abs(number.adjusted()) > 37 or len(plain := f"{number:f}") > 38:
        raise ValueError(text)
    return Decimal(plain)


def _moment(text: str, dtype: pl.DataType) -> pl.Expr:
    moment = datetime.fromisoformat(text)
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return pl.lit(in_utc).cast(dtype, strict=False)


def _boxes(text: str) -> list[shapely.Geometry]:
    """Two, where it crosses the antimeridian. OGC allows heights as the third and sixth numbers."""
    try:
        numbers = [float(part) for part in text.split(",")]
        west, south, east, north = numbers[:2] + numbers[3:5] if len(numbers) == 6 else numbers
        if not all(math.isfinite(n) and abs(n) < 1e9 for n in numbers) or south > north:
            raise ValueError(text)
    except ValueError:
        raise FieldError("bbox", "Give `bbox` in degrees, as west,south,east,north.") from None
    spans = [(west, east)] if west <= east else [(west, 180), (-180, east)]
    return [
        shapely.multipoints([(a, south), (b, south), (b, north), (a, north)]).convex_hull for a, b in spans
    ]


def _holds(column: pl.Expr, text: str) -> pl.Expr:
    return column.str.contains(f"(?i){pl.escape_regex(text)}")


def _folded(name: str) -> str:
    return sql_name(name).lower()
