"""What any table holds: its rows, columns, extent and dates. Memory does not grow with the file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from headwater.model.dataset import Field
from headwater.model.limits import MIB
from headwater.model.profile import Profile
from headwater.read import delimited
from headwater.read.detect import reader_of, unpacked
from headwater.read.lines import Reading
from headwater.stages.header import SEARCHED_LINES
from headwater.values import crs, geometry
from headwater.values import date as dates
from headwater.values.column import Cells

Extent = tuple[float, float, float, float]

_BLOCK_BYTES = MIB // 2
_SHAPES = ("wkt", "geometry", "geom", "thegeom", "point", "shape")
_PAIRS = (
    *((x, y) for x in ("longitude", "lon", "lng", "long") for y in ("latitude", "lat")),
    ("easting", "northing"),
    ("geox", "geoy"),
)
_TIME = r"[Tt ,]+[0-9]{1,2}:[0-9]{2}(:[0-9.]+)? ?([AaPp][Mm])? ?(Z|[+-][0-9:]+|[A-Z]{3})?$"
# Centuries of days. A column with more different values than this does not hold dates.
_MOST_DAYS = 200_000
_fold = Profile().fold


@dataclass
class Survey:
    reading: Reading
    columns: list[str] = field(default_factory=list)
    rows: int = 0
    extent: Extent | None = None
    # The different values of the date column, less their times. None if there is no such column.
    days: set[str] | None = None


def survey(
    path: Path, reading: Reading, profile: Profile, date_column: str, names: Mapping[str, str]
) -> Survey:
    """`names` gives some columns another name, by which they are also known."""
    found, places = Survey(reading), dict[str, str]()
    other = {_fold(column): _fold(name) for column, name in names.items()}
    for frame in _frames(path, reading):
        if not found.columns and frame.height:
            top = [[(cell or "").strip() for cell in row] for row in frame.head(SEARCHED_LINES).iter_rows()]
            at = next(
                (n for n, row in enumerate(top) if date_column and _fold(date_column) in map(_fold, row)), 0
            )
            while top[at] and not top[at][-1]:
                top[at].pop()
            found.columns, frame = top[at], frame[at + 1 :]
            places = {_fold(name): str(place) for place, name in enumerate(found.columns) if name}
            places |= {other[name]: place for name, place in places.items() if name in other}
        found.rows += frame.height
        cells = {name: frame[place] for name, place in places.items() if place in frame}
        found.extent = joined(found.extent, _extent(cells, reading, profile))
        if (days := cells.get(_fold(date_column))) is not None:
            # Not a column, which would hold on to every block that it has a value from.
            found.days = found.days or set()
            if len(found.days) < _MOST_DAYS:
                found.days.update(
                    days.drop_nulls().unique().str.strip_chars().str.replace(_TIME, "").unique()
                )
    return found


def date_ranges(days: Mapping[int, set[str]], profile: Profile, today: date) -> dict[int, tuple[str, str]]:
    """Many files' first and last dates at once. Each file's own cells settle its order of day and month."""
    rows = [(file, text) for file, own in days.items() for text in own if text]
    if (cells := pl.DataFrame(rows, {"file": pl.Int64, "text": pl.String}, orient="row")).is_empty():
        return {}
    clue = pl.col("clue").drop_nulls()
    habit = pl.when(clue.n_unique() == 1).then(clue.first()).otherwise(pl.lit(profile.dates.order, pl.String))
    cells = cells.with_columns(clue=dates.clues(cells["text"])).with_columns(habit=habit.over("file"))
    cleaned = dates.clean(Cells(cells["text"], Field("date", "date"), profile, cells["habit"]), today)
    ranges = cells.select("file", day=cleaned.values).drop_nulls().group_by("file")
    ends = ranges.agg(first=pl.col("day").min(), last=pl.col("day").max()).iter_rows()
    return {file: (first, last) for file, first, last in ends}


def joined(one: Extent | None, other: Extent | None) -> Extent | None:
    if one is None or other is None:
        return one or other
    return min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])


def extent_of(x: crs.Floats, y: crs.Floats) -> Extent | None:
    if not (placed := np.isfinite(x) & np.isfinite(y)).any():
        return None
    x, y = x[placed].round(7), y[placed].round(7)
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def _extent(cells: Mapping[str, pl.Series], reading: Reading, profile: Profile) -> Extent | None:
    if pair := next((pair for pair in _PAIRS if cells.keys() >= set(pair)), None):
        x, y = (_numbers(cells[axis]) for axis in pair)
    elif shapes := next((name for name in _SHAPES if name in cells), None):
        boxes = geometry.bounds(cells[shapes].drop_nulls())
        x, y = boxes[:, ::2].ravel(), boxes[:, 1::2].ravel()
    else:
        return None
    placed = crs.place(x, y, pl.repeat(reading.crs, len(x), dtype=pl.String, eager=True), profile.geometry)
    return extent_of(placed.longitude, placed.latitude)


def _numbers(cells: pl.Series) -> crs.Floats:
    """With either decimal mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count():
        numbers = cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return numbers.to_numpy()


def _frames(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """The lines that are not blank, in columns that are named by their places."""
    with unpacked(path, reading) as (form, plain):
        if form == "csv":
            frames = map(delimited.in_order, delimited.records(plain, reading, _BLOCK_BYTES))
        else:
            frames = map(_spread, filter(len, reader_of(form)(plain, reading)))
        for frame in frames:
            # A line is seldom blank, and its first cell mostly shows that.
            if frame.width and (frame.to_series().fill_null("") == "").any():
                frame = frame.filter(pl.any_horizontal(pl.all() != ""))
            yield frame


def _spread(lines: pl.Series) -> pl.DataFrame:
    width = max(1, int(lines.list.len().to_numpy().max()))
    return lines.to_frame().select(
        pl.first().list.get(at, null_on_oob=True).alias(str(at)) for at in range(width)
    )
