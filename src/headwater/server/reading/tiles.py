"""Vector tiles of bounded size. Visible shapes are simplified, and the rest are counted on a grid."""

import numpy as np
import shapely

from headwater.model.limits import MIB
from headwater.server.reading import mvt
from headwater.server.reading.mvt import EXTENT
from headwater.server.reading.spatial import Positions, Spatial, mercator, overlap
from headwater.values.crs import Floats
from headwater.values.geometry import Shapes

MOST_ZOOM = 22
# A tile is drawn 512 pixels wide.
_PIXEL = EXTENT / 512
_MARGIN, _LEAST_SHAPE = 4 * _PIXEL, 3 * _PIXEL
_MOST_SHAPES, _MOST_SHAPE_BYTES = 6000, 8 * MIB
# Points are gathered into cells. From street level on each has its own place, if they are few enough.
_CELLS, _STREET_ZOOM, _MOST_POINTS = 64, 16, 4000


def tile(spatial: Spatial, among: Positions | None, z: int, x: int, y: int) -> bytes:
    side, margin = 0.5**z, _MARGIN / EXTENT
    near = overlap(
        spatial.on_map,
        ((x - margin) * side, (y - margin) * side, (x + 1 + margin) * side, (y + 1 + margin) * side),
    )
    rows = np.flatnonzero(near) if among is None else among[near[among]]
    boxes = spatial.on_map if len(rows) == len(near) and among is None else spatial.on_map.take(rows, axis=1)
    left, top, right, bottom = boxes
    drawn = _largest(spatial, rows, np.maximum(right - left, bottom - top) * (EXTENT / side))
    across, down = (left + right) * (0.5 / side) - x, (top + bottom) * (0.5 / side) - y
    # Each point is in one tile only, also at the edge of the world.
    last = 1 + 1e-9
    dotted = (
        (across >= 0)
        & (down >= 0)
        & (across < (last if x + 1 == 2**z else 1))
        & (down < (last if y + 1 == 2**z else 1))
    )
    dotted[drawn] = False

    layer = mvt.Layer("rows")
    layer.add_shapes(_fitted(spatial, rows[drawn], z, x, y), spatial.ids(rows[drawn]))
    firsts, counts, across, down = _gathered(across[dotted], down[dotted], z)
    layer.add_points(across * EXTENT, down * EXTENT, spatial.ids(rows[dotted][firsts]), counts.tolist())
    return layer.tile()


def _largest(spatial: Spatial, rows: Positions, sizes: Floats) -> Positions:
    """Which of the rows to draw as shapes, the largest first so that it hides none."""
    visible = np.flatnonzero(sizes >= _LEAST_SHAPE)
    ordered = visible[np.argsort(-sizes[visible])[:_MOST_SHAPES]]
    weights = spatial.sizes(rows[ordered])
    return ordered[np.cumsum(weights) - weights < _MOST_SHAPE_BYTES]


def _fitted(spatial: Spatial, rows: Positions, z: int, x: int, y: int) -> Shapes:
    def in_tile(vertices: Floats) -> Floats:
        placed: Floats = (np.column_stack(mercator(*vertices.T)) * 2**z - (x, y)) * EXTENT
        return placed

    exact = shapely.transform(spatial.shapes(rows), in_tile)
    shapes = shapely.simplify(exact, _PIXEL / 3, preserve_topology=False)
    # A polygon too thin to have an inside, such as a road's, is drawn as a line.
    thin = shapely.is_empty(shapes)
    shapes[thin] = shapely.simplify(shapely.boundary(exact[thin]), _PIXEL / 3, preserve_topology=False)
    reach = (-_MARGIN, -_MARGIN, EXTENT + _MARGIN, EXTENT + _MARGIN)
    try:
        clipped: Shapes = shapely.clip_by_rect(shapes, *reach)
    except shapely.errors.GEOSException:
        clipped = shapely.intersection(shapely.make_valid(shapes), shapely.box(*reach))
    return clipped


def _gathered(across: Floats, down: Floats, z: int) -> tuple[Positions, Positions, Floats, Floats]:
    """For each group of points: one of them, how many there are, and their middle."""
    if z >= _STREET_ZOOM and len(across) <= _MOST_POINTS:
        return np.arange(len(across)), np.ones(len(across), int), across, down
    columns, lines = (np.minimum((axis * _CELLS).astype(np.intp), _CELLS - 1) for axis in (across, down))
    cells = lines * _CELLS + columns
    counts = np.bincount(cells)
    members = np.zeros(len(counts), np.intp)
    members[cells] = np.arange(len(cells))
    used = np.flatnonzero(counts)
    middles = (np.bincount(cells, axis)[used] / counts[used] for axis in (across, down))
    return members[used], counts[used], next(middles), next(middles)
