"""Where a table's rows are, in WGS84."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from headwater.model.columns import BOX
from headwater.model.errors import UsageError
from headwater.model.table import WGS84_SRID
from headwater.publish.formats import Layout
from headwater.publish.shapes import shapes_of
from headwater.values import crs
from headwater.values.geometry import Shapes

Positions = NDArray[np.integer[Any]]
# West, south, east and north.
Box = tuple[float, float, float, float]

MOST_ROWS = 20_000_000
_PARSED_AT_ONCE = 50_000
_MOST_LATITUDE = 85.0511287798


class Spatial:
    """Comparing a million boxes takes a few milliseconds, so they need no tree."""

    def __init__(
        self, rows: pl.DataFrame | pl.LazyFrame, count: int, layout: Layout, key: str | None
    ) -> None:
        if not layout.shapes:
            raise UsageError(f"{layout.name} has no geometry.")
        if count > MOST_ROWS:
            raise UsageError(f"Maps and areas take up to {MOST_ROWS:,} rows. Use SQL, with min_x and so on.")
        wanted = rows.select(*layout.shapes, *BOX, *([key] if key else []))
        self._frame = wanted.collect() if isinstance(wanted, pl.LazyFrame) else wanted
        self._layout, self._key = layout, key
        # Four rows, in the order of a `Box`. NaN is for no shape.
        self.boxes: crs.Floats = np.array([self._frame[name].to_numpy() for name in BOX], float)
        if (srid := layout.columns[layout.shapes[0]].srid) != WGS84_SRID:
            self.boxes = _in_wgs84(self.boxes, srid)

    def shapes(self, positions: Positions) -> Shapes:
        return shapes_of(self._frame[list(self._layout.shapes)][positions], self._layout, WGS84_SRID)

    def sizes(self, positions: Positions) -> Positions:
        """Of their text, in bytes."""
        texts = self._frame[list(self._layout.shapes)][positions]
        return texts.select(pl.coalesce(pl.all()).str.len_bytes().cast(pl.Int64)).to_series().to_numpy()

    def ids(self, positions: Positions) -> list[object]:
        return self._frame[self._key].gather(positions).to_list() if self._key else (positions + 1).tolist()

    def placed(self, positions: Positions | None = None) -> int:
        """How many of these rows, or of all, have a shape."""
        return int(np.isfinite(self.boxes[0] if positions is None else self.boxes[0, positions]).sum())

    def extent(self, positions: Positions | None = None) -> Box | None:
        west, south, east, north = self.boxes if positions is None else self.boxes[:, positions]
        if np.isnan(west).all():
            return None
        return (
            float(np.nanmin(west)),
            float(np.nanmin(south)),
            float(np.nanmax(east)),
            float(np.nanmax(north)),
        )

    def intersecting(self, area: shapely.Geometry) -> Positions:
        """Exactly: a shape is parsed wherever its box leaves doubt."""
        near = np.flatnonzero(overlap(self.boxes, area.bounds))
        west, south, east, north = self.boxes[:, near]
        shapely.prepare(area)
        # A point is its box. So is any shape in WGS84, where the area is a box that holds it.
        is_point = (west == east) & (south == north)
        hits = np.zeros(len(near), bool)
        hits[is_point] = shapely.intersects_xy(area, west[is_point], south[is_point])
        if area.equals(area.envelope):
            left, bottom, right, top = area.bounds
            hits |= (west >= left) & (east <= right) & (south >= bottom) & (north <= top)
        doubtful = np.flatnonzero(~hits & ~is_point)
        for start in range(0, len(doubtful), _PARSED_AT_ONCE):
            part = doubtful[start : start + _PARSED_AT_ONCE]
            hits[part] = shapely.intersects(area, self.shapes(near[part]))
        return near[hits]

    @cached_property
    def on_map(self) -> crs.Floats:
        """The boxes on the Web Mercator square of side 1: left, top, right and bottom."""
        west, south, east, north = self.boxes
        return np.array([*mercator(west, north), *mercator(east, south)])


def overlap(boxes: crs.Floats, box: Box) -> NDArray[np.bool_]:
    touching: NDArray[np.bool_] = (boxes[0] <= box[2]) & (boxes[2] >= box[0])
    touching &= (boxes[1] <= box[3]) & (boxes[3] >= box[1])
    return touching


def mercator(longitude: crs.Floats, latitude: crs.Floats) -> tuple[crs.Floats, crs.Floats]:
    angle = np.radians(np.clip(latitude, -_MOST_LATITUDE, _MOST_LATITUDE))
    return (longitude + 180) / 360, 0.5 - np.arcsinh(np.tan(angle)) / (2 * np.pi)


def _in_wgs84(boxes: crs.Floats, srid: int) -> crs.Floats:
    source = crs.Attempt(crs.code_of(f"EPSG:{srid}") or crs.WGS84, False, None)
    moved = np.full_like(boxes, np.nan)
    placed = ~np.isnan(boxes[0])
    wide = placed & (boxes[:2] != boxes[2:]).any(axis=0)
    # A point has only the first corner.
    for x, y, rows in ((0, 1, placed), (0, 3, wide), (2, 1, wide), (2, 3, wide)):
        if rows.any():
            corner = np.array(source.to_wgs84(boxes[x, rows], boxes[y, rows]))
            moved[:2, rows], moved[2:, rows] = (
                np.fmin(moved[:2, rows], corner),
                np.fmax(moved[2:, rows], corner),
            )
    return np.where(np.isfinite(moved), moved, np.nan)
