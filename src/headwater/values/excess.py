"""Geometries that would crash GEOS, or keep it busy for hours."""

import struct
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from headwater.model import limits

# No nest that fits in this much WKB can overflow a stack.
SHALLOW_BYTES = 9000
# With fewer vertices than this, a shape cannot cross itself often enough to matter.
_PLAIN_VERTICES = 300
_EDGES_AT_ONCE = 256
_POINT, _LINE, _POLYGON, _ARCS = 1, 2, 3, 8
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29


def unless_nested(text: pl.Series) -> pl.Series:
    """GEOS recurses into collections, so a deep enough nest would overflow its stack."""
    nests = text.str.count_matches(r"(?i-u)collection|multisurface|multicurve|0107000000")
    text = text.set(nests > limits.GEOMETRY_DEPTH, None)
    rows = (text.str.starts_with("0") & (text.str.len_bytes() > 2 * SHALLOW_BYTES)).arg_true()
    binary = text.gather(rows).str.decode("hex", strict=False)
    return text.scatter(
        [row for row, wkb in zip(rows, binary, strict=True) if not wkb or is_nested(wkb)], None
    )


def is_nested(wkb: bytes) -> bool:
    """Goes from header to header. What is cut short is left for GEOS to refuse."""
    at, left = 0, [1]
    while left and at + 13 <= len(wkb):
        order = "<I" if wkb[at] else ">I"
        (code,) = struct.unpack_from(order, wkb, at + 1)
        at += 9 if code & _HAS_SRID else 5
        thousands, kind = divmod(code & 0xFFFF, 1000)
        size = 8 * (
            2 + bool(code & _HAS_Z or thousands in (1, 3)) + bool(code & _HAS_M or thousands in (2, 3))
        )
        (count,) = struct.unpack_from(order, wkb, at)
        at, left[-1] = at + (size if kind == _POINT else 4), left[-1] - 1
        if kind in (_LINE, _ARCS):
            at += count * size
        elif kind == _POLYGON:
            while count and at + 4 <= len(wkb):
                at, count = at + 4 + struct.unpack_from(order, wkb, at)[0] * size, count - 1
        elif kind != _POINT:
            left.append(count)
        if len(left) > limits.GEOMETRY_DEPTH + 2:
            return True
        while left and not left[-1]:
            left.pop()
    return False


def tangled(shapes: NDArray[Any], invalid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mending makes a polygon of each piece, and a scribble of 3,000 vertices has a million."""
    found: NDArray[np.bool_] = invalid & (shapely.get_num_coordinates(shapes) > _PLAIN_VERTICES)
    found[found] = [_is_tangled(shape) for shape in shapes[found]]
    return found


def _is_tangled(shape: Any) -> bool:
    parts = shapely.get_parts(shapely.get_parts(shape))
    vertices, ring = shapely.get_coordinates(shapely.get_rings(parts), return_index=True)
    edges = shapely.linestrings(np.stack([vertices[:-1], vertices[1:]], axis=1)[ring[:-1] == ring[1:]])
    tree, crossings = shapely.STRtree(edges), 0
    for start in range(0, len(edges), _EDGES_AT_ONCE):
        first, second = tree.query(edges[start : start + _EDGES_AT_ONCE])
        # Each pair once, and not an edge with the next.
        apart = first + start + 1 < second
        crossings += int(shapely.crosses(edges[first[apart] + start], edges[second[apart]]).sum())
        if crossings > limits.CROSSINGS:
            return True
    return False
