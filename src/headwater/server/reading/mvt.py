"""Writes one layer of a Mapbox Vector Tile, version 2.1, with the geometry encoded a column at a time.

The libraries for this work a vertex at a time in Python, which is too slow for a tile made on demand.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import shapely

from headwater.server.reading.spatial import Positions
from headwater.values.crs import Floats

EXTENT = 4096
_POINT, _LINE, _POLYGON = 1, 2, 3
_MOVE, _DRAW, _CLOSE = 1, 2, 7
_KEYS = (b"id", b"count")


class Layer:
    def __init__(self, name: str) -> None:
        self._name = name
        self._features: list[bytes] = []
        self._values: dict[bytes, int] = {}

    def add_points(self, x: Floats, y: Floats, ids: Sequence[object], counts: Sequence[int]) -> None:
        commands = np.column_stack([np.full(len(x), _MOVE | 1 << 3), _zigzag(_whole(x)), _zigzag(_whole(y))])
        for geometry, id_, count in zip(
            _packed(commands.ravel(), np.arange(len(x) + 1) * 3), ids, counts, strict=True
        ):
            self._add(_POINT, geometry, id_, count)

    def add_shapes(self, shapes: np.ndarray, ids: Sequence[object]) -> None:
        """Each part of a shape is a feature. Coordinates are the tile's own."""
        parts, owners = shapes, np.arange(len(shapes))
        while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
            parts, within = shapely.get_parts(parts, return_index=True)
            owners = owners[within]
        parts = shapely.transform(parts, np.rint)
        kinds = shapely.get_dimensions(parts)
        # A polygon that has no area once rounded would be taken for a hole.
        chosen = (kinds == 2) & (shapely.area(parts) > 0)
        rings, within = shapely.get_rings(shapely.orient_polygons(parts[chosen]), return_index=True)
        for geometry, owner in zip(_paths(rings, within, closed=True), owners[chosen], strict=True):
            self._add(_POLYGON, geometry, ids[owner], 1)
        chosen = (kinds == 1) & (shapely.length(parts) > 0)
        for geometry, owner in zip(
            _paths(parts[chosen], np.arange(chosen.sum()), closed=False), owners[chosen], strict=True
        ):
            self._add(_LINE, geometry, ids[owner], 1)
        chosen = (kinds == 0) & ~shapely.is_empty(parts)
        x, y = shapely.get_coordinates(parts[chosen]).T
        self.add_points(x, y, [ids[owner] for owner in owners[chosen]], [1] * len(x))

    def tile(self) -> bytes:
        if not self._features:
            return b""
        head = b"\x78\x02" + _field(1, self._name.encode()) + b"\x28" + _varint(EXTENT)
        tables = [*(_field(3, key) for key in _KEYS), *(_field(4, value) for value in self._values)]
        return _field(3, b"".join([head, *self._features, *tables]))

    def _add(self, kind: int, geometry: bytes, id_: object, count: int) -> None:
        # An id is text, since JavaScript would round a long number.
        text = self._values.setdefault(_field(1, str(id_).encode()), len(self._values))
        number = self._values.setdefault(b"\x28" + _varint(count), len(self._values))
        tags = b"\x00" + _varint(text) + b"\x01" + _varint(number)
        self._features.append(_field(2, _field(2, tags) + bytes((0x18, kind)) + _field(4, geometry)))


def _paths(paths: np.ndarray, features: Positions, *, closed: bool) -> list[bytes]:
    """The commands of each feature. `features` says whose each ring or line is."""
    if not len(paths):
        return []
    vertices, path_of = shapely.get_coordinates(paths, return_index=True)
    lengths = np.bincount(path_of) - closed
    if closed:
        kept = np.append(path_of[1:] == path_of[:-1], False)
        vertices, path_of = vertices[kept], path_of[kept]
    firsts = np.cumsum(lengths) - lengths
    opens = np.flatnonzero(np.diff(features, prepend=-1))
    steps = np.diff(vertices, axis=0, prepend=0)
    # The pen starts each feature at the origin.
    steps[firsts[opens]] = vertices[firsts[opens]]

    starts = np.concatenate([[0], np.cumsum(2 * lengths + 2 + closed)])
    commands = np.full(starts[-1], _CLOSE | 1 << 3)
    commands[starts[:-1]], commands[starts[:-1] + 3] = _MOVE | 1 << 3, _DRAW | (lengths - 1) << 3
    place = np.arange(len(vertices)) - firsts[path_of]
    at = starts[path_of] + 1 + 2 * place + (place > 0)
    commands[at], commands[at + 1] = _zigzag(_whole(steps)).T
    return _packed(commands, np.append(starts[opens], starts[-1]))


def _packed(numbers: Positions, cuts: Positions) -> list[bytes]:
    """As varints, in pieces."""
    groups = numbers[:, None] >> np.arange(0, 35, 7)
    used = groups > 0
    used[:, 0] = True
    data = ((groups & 0x7F) | (groups > 0x7F) << 7)[used].astype(np.uint8).tobytes()
    ends = np.concatenate([[0], np.cumsum(used.sum(axis=1))])[cuts].tolist()
    return [data[start:end] for start, end in pairwise(ends)]


def _whole(numbers: Floats) -> Positions:
    return np.rint(numbers).astype(np.int64)


def _zigzag(numbers: Positions) -> Positions:
    return (numbers << 1) ^ (numbers >> 63)


def _varint(number: int) -> bytes:
    return bytes((number,)) if number < 0x80 else bytes((number & 0x7F | 0x80,)) + _varint(number >> 7)


def _field(number: int, data: bytes) -> bytes:
    return bytes((number << 3 | 2,)) + _varint(len(data)) + data
