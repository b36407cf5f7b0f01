"""The one shape of each row, for the formats that have room for no more."""

import numpy as np
import polars as pl
import shapely

from headwater.model.table import WGS84_SRID
from headwater.publish.formats import Layout
from headwater.values import crs
from headwater.values.geometry import Shapes, parse


def shapes_of(frame: pl.DataFrame, layout: Layout, srid: int) -> Shapes:
    """Such as an entity's outline, or else its point. `srid` is WGS84's, or that of the first column."""
    shapes: Shapes = np.full(frame.height, None, object)
    for name in layout.shapes:
        own, wanted = layout.columns[name].srid, shapely.is_missing(shapes)
        if srid in (own, WGS84_SRID):
            found = parse(frame[name].filter(wanted))
            shapes[wanted] = found if own == srid else _in_wgs84(found, own)
    return shapes


def _in_wgs84(shapes: Shapes, srid: int) -> Shapes:
    vertices = shapely.get_coordinates(shapes, include_z=True)
    if len(vertices):
        source = crs.Attempt(crs.code_of(f"EPSG:{srid}") or crs.WGS84, False, None)
        vertices[:, 0], vertices[:, 1] = source.to_wgs84(vertices[:, 0], vertices[:, 1])
    moved: Shapes = shapely.set_coordinates(shapes, vertices)
    return moved
