"""Works out which CRS coordinates are in, and takes them to WGS84."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from headwater.model.profile import Geometries, Grid

if TYPE_CHECKING:
    from pyproj import Transformer

Floats = NDArray[np.float64]

WGS84 = "EPSG:4326"
_NATIONAL_GRID = "EPSG:27700"
_DATUM_SHIFT_DEGREES = 3
_NAMES_FILES = re.compile(r"grids|init=|file=|parameterfile", re.IGNORECASE)
# ETRS89 counts as WGS84, as it does for PROJ. Knowing these saves loading PROJ at all.
_KNOWN = {
    "4326": WGS84,
    "4258": WGS84,
    "4979": WGS84,
    "CRS84": WGS84,
    "27700": _NATIONAL_GRID,
    "3857": "EPSG:3857",
}


class Attempt(NamedTuple):
    """One way to read a pair of coordinates."""

    crs: str
    flipped: bool
    issue_type: str | None

    def to_wgs84(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        if self.flipped:
            x, y = y, x
        if self.crs == WGS84:
            return x, y
        if self.crs != _NATIONAL_GRID:
            return _project(self.crs, x, y)
        # PROJ's wheel lacks the OSTN15 grid, and lands a metre or two off without it.
        from convertbng.cutil import convert_lonlat

        longitude, latitude = (np.asarray(axis) for axis in convert_lonlat(x.copy(), y.copy()))
        if (off_grid := np.isnan(longitude)).any():
            longitude[off_grid], latitude[off_grid] = _project(self.crs, x[off_grid], y[off_grid])
        return longitude, latitude


class Placed(NamedTuple):
    attempts: list[Attempt]
    # For each pair, the attempt that fitted, or -1.
    chosen: NDArray[np.int32]
    longitude: Floats
    latitude: Floats
    issue_types: pl.Series


def place(x: Floats, y: Floats, declared: pl.Series, habits: Geometries) -> Placed:
    """Takes the first reading of each pair that lands in bounds: the declared CRS, then guesses."""
    chosen = np.full(len(x), -1, np.int32)
    longitude, latitude = np.full(len(x), np.nan), np.full(len(x), np.nan)
    outside = f"out of bounds of {habits.bounds_name}" if habits.bounds_name else "out of bounds"
    names: list[str | None] = ["invalid coordinates"]
    issue = np.zeros(len(x), np.uint32)
    attempts: list[Attempt] = []
    for attempt, name, fits in _attempts(x, y, declared, habits):
        rows = np.flatnonzero(fits & (chosen < 0))
        if not len(rows):
            continue
        east, north = attempt.to_wgs84(x[rows], y[rows])
        on_earth = (np.abs(east) <= 180) & (np.abs(north) <= 90)
        # A file in degrees, taken to be in the dataset's usual metres, would all land near the grid's origin.
        in_degrees = (np.abs(x[rows]) <= 180) & (np.abs(y[rows]) <= 180)
        with np.errstate(invalid="ignore"):
            moved = np.hypot(east - x[rows], north - y[rows]) > _DATUM_SHIFT_DEGREES
        if attempt.crs == habits.crs != WGS84:
            on_earth &= ~(in_degrees & moved)
        inside = (
            on_earth & shapely.intersects_xy(shapely.from_wkt(habits.bounds), east, north)
            if habits.bounds
            else on_earth
        )
        good = rows[inside]
        chosen[good], longitude[good], latitude[good] = len(attempts), east[inside], north[inside]
        issue[good] = len(names)
        if not attempt.flipped:
            issue[rows[on_earth & ~inside & (issue[rows] == 0)]] = len(names) + 1
        names += [attempt.issue_type, f"{name} {outside}".strip()]
        attempts.append(attempt)
    return Placed(attempts, chosen, longitude, latitude, pl.Series(names, dtype=pl.String).gather(issue))


def _attempts(
    x: Floats, y: Floats, declared: pl.Series, habits: Geometries
) -> Iterator[tuple[Attempt, str, NDArray[np.bool_]]]:
    names = {code_of(grid.crs): grid.name for grid in habits.guesses}
    # With no bounds, nothing could show that a flip is right.
    flips = (False, True) if habits.bounds else (False,)

    def both_ways(
        crs: str, fits: NDArray[np.bool_], grid: Grid | None
    ) -> Iterator[tuple[Attempt, str, NDArray[np.bool_]]]:
        name = names.get(crs, "")
        for flipped in flips:
            plain = name if name and crs != WGS84 else None
            attempt = Attempt(crs, flipped, f"{name or 'coordinates'} flipped" if flipped else plain)
            first, second = (y, x) if flipped else (x, y)
            in_range = _between(first, grid.x) & _between(second, grid.y) if grid else True
            yield attempt, name, fits & in_range

    codes = {name: code_of(name) for name in declared.drop_nulls().unique().sort()}
    for name, code in codes.items():
        if code:
            yield from both_ways(code, declared.eq_missing(name).to_numpy(), None)
    everywhere = np.ones(len(x), bool)
    if habits.crs and (code := code_of(habits.crs)):
        yield from both_ways(code, everywhere, None)
    for grid in habits.guesses:
        yield from both_ways(code_of(grid.crs) or grid.crs, everywhere, grid)


def _between(values: Floats, limits: tuple[float, float]) -> NDArray[np.bool_]:
    return (values >= limits[0]) & (values <= limits[1])


@cache
def code_of(name: str) -> str | None:
    """One spelling for each CRS, from a code, a URN or WKT; None if there is no such CRS."""
    if known := _KNOWN.get(name.replace("#", ":").replace("/", ":").rpartition(":")[2].upper()):
        return known
    # A PROJ string can name grid files to open, and a file's own text may not ask for that.
    if _NAMES_FILES.search(name):
        return None
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        crs = CRS.from_user_input(int(name) if name.isdecimal() and len(name) < 10 else name).to_2d()
        code = crs.to_epsg()
    except (CRSError, RecursionError):
        return None
    if not (crs.is_projected or crs.is_geographic):
        return None
    return _KNOWN.get(str(code), f"EPSG:{code}") if code else name


def from_wgs84(crs: str, longitude: Floats, latitude: Floats) -> tuple[Floats, Floats]:
    """The inverse of `Attempt.to_wgs84`."""
    if crs == WGS84:
        return longitude, latitude
    x, y = map(np.atleast_1d, _transformer(crs).transform(longitude, latitude, direction="INVERSE"))
    if crs == _NATIONAL_GRID:
        from convertbng.cutil import convert_bng

        east, north = (np.asarray(axis) for axis in convert_bng(longitude.copy(), latitude.copy()))
        return np.where(np.isnan(east), x, east), np.where(np.isnan(east), y, north)
    return x, y


@cache
def _transformer(crs: str) -> "Transformer":
    from pyproj import Transformer, network

    network.set_network_enabled(False)  # type: ignore[attr-defined]
    return Transformer.from_crs(crs, WGS84, always_xy=True)


def _project(crs: str, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    longitude, latitude = _transformer(crs).transform(x, y)
    return np.atleast_1d(longitude), np.atleast_1d(latitude)
