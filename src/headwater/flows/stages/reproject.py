"""`reproject`: geometry, or a pair of coordinates, from one CRS to another."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import shapely

from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError, Stage
from headwater.flows.stages.convert import checked_crs
from headwater.flows.work import Work
from headwater.model.profile import Geometries
from headwater.model.table import FLOAT, ColumnType
from headwater.stages.convert import Wanted
from headwater.values import crs, geometry


class Reproject(Stage, frozen=True):
    """With `x` and `y`, it makes `field` a point. A row that cannot be placed is rejected."""

    # The geometry to move, or the point to make.
    field: str = "geometry"
    # To make a point: the field of its easting or longitude.
    x: str | None = None
    # To make a point: the field of its northing or latitude.
    y: str | None = None
    # That of the input, unless the field is already geometry, which knows its own.
    crs: str = crs.WGS84
    # The CRS to move it to.
    to: str = "EPSG:4326"

    def check(self) -> None:
        checked_crs(self.crs, "crs")
        if not checked_crs(self.to, "to").startswith("EPSG:"):
            raise SettingError("to", "the CRS to reach has no EPSG code", "Give one, such as EPSG:25832.")
        if bool(self.x) != bool(self.y):
            raise SettingError("x", "x and y go together", "Give both, or neither.")

    def reads(self) -> Iterable[str]:
        return [self.x, self.y] if self.x and self.y else [self.field]

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows, source = work.need(rows, self.reads()), checked_crs(self.crs, "crs")
        if self.x and self.y:
            pair, reasons = work.converted(rows, dict.fromkeys([self.x, self.y], Wanted.to_fit(FLOAT)))
            x, y = pair.frame[self.x], pair.frame[self.y]
            shapes = shapely.points(x.fill_null(0).to_numpy(), y.fill_null(0).to_numpy())
            shapes[(x.is_null() | y.is_null()).to_numpy()] = None
            given = x.is_not_null() | y.is_not_null()
        else:
            if (kind := rows.type(self.field)) and kind.base == "geometry":
                source = checked_crs(f"EPSG:{kind.srid}", "crs")
            text, reasons = rows.frame[self.field].cast(pl.String).str.strip_chars().replace("", None), None
            shapes, given = geometry.parse(text), text.is_not_null()
        target = checked_crs(self.to, "to")
        text = geometry.to_wkt(_moved(shapes, source, target), Geometries()).alias(self.field)
        lost = pl.Series(dtype=pl.String).clear(len(rows))
        lost = lost.set(given & text.is_null(), f"{self.field} is not a whole geometry in {source}.")
        reasons = lost if reasons is None else reasons.fill_null(lost)
        work.reject(rows, reasons)
        kind = ColumnType("geometry", srid=int(target.removeprefix("EPSG:")))
        return rows.with_fields([text], {self.field: kind}).filter(reasons.is_null())


def _moved(shapes: geometry.Shapes, source: str, target: str) -> geometry.Shapes:
    """None where a vertex is not on the Earth."""
    vertices, owners = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    if not len(vertices):
        return shapes
    east, north = crs.Attempt(source, False, None).to_wgs84(vertices[:, 0], vertices[:, 1])
    astray = ~((np.abs(east) <= 180) & (np.abs(north) <= 90))
    if source != target:
        vertices[:, 0], vertices[:, 1] = crs.from_wgs84(target, east, north)
    astray |= ~np.isfinite(vertices[:, :2]).all(axis=1)
    vertices[astray] = 0
    moved: geometry.Shapes = shapely.set_coordinates(shapes, vertices)
    moved[owners[astray]] = None
    return moved
