"""A few shapes as GeoJSON for the map, and as SVG for where there is no map."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import shapely

_WIDTH, _HEIGHT, _MARGIN = 400, 300, 24
# The outline, in pixels, below which a shape is drawn as a dot.
_SPECK = 16
_METRES_IN_DEGREE = 111_320
# The least height that is drawn, about 50 metres.
_LEAST_DEGREES = 0.0005


class Stroke(NamedTuple):
    label: str
    # Shapes of one side have one colour.
    side: int
    # "dot", "line" or "area".
    kind: str
    path: str


class Sketch(NamedTuple):
    strokes: list[Stroke]
    metres_across: int
    geojson: dict[str, Any]


def sketch(items: Sequence[tuple[str, str, int]]) -> Sketch | None:
    """Each item is a label, WKT in degrees, and a side. None if all are blank."""
    shapes = ((label, shapely.from_wkt(wkt or None, on_invalid="ignore"), side) for label, wkt, side in items)
    if not (placed := [own for own in shapes if own[1] is not None and not own[1].is_empty]):
        return None
    west, south, east, north = shapely.total_bounds([shape for _, shape, _ in placed]).tolist()
    middle = (west + east) / 2, (south + north) / 2
    narrowing = max(math.cos(math.radians(middle[1])), 0.01)
    degrees = max(
        (east - west) * narrowing / (_WIDTH - 2 * _MARGIN),
        max(north - south, _LEAST_DEGREES) / (_HEIGHT - 2 * _MARGIN),
    )

    def drawn(points: Any) -> Any:
        return (points - middle) * (narrowing / degrees, -1 / degrees) + (_WIDTH / 2, _HEIGHT / 2)

    strokes = [
        Stroke(label, side, *stroke)
        for label, shape, side in placed
        for stroke in _strokes(shapely.transform(shape, drawn).simplify(0.4))
    ]
    features = [
        {
            "type": "Feature",
            "properties": {"name": label, "series": side + 1},
            "geometry": _for_the_map(shape, degrees),
        }
        for label, shape, side in placed
    ]
    across = float(f"{degrees * _WIDTH * _METRES_IN_DEGREE:.2g}")
    return Sketch(strokes, round(across), {"type": "FeatureCollection", "features": features})


def _for_the_map(shape: Any, degrees: float) -> dict[str, Any]:
    """It can be zoomed, so it gets more detail. A shape that is too small to see at first gets a dot too."""
    detailed = shape.simplify(min(degrees / 20, shape.length / 2000))
    if 0 < shape.length < _SPECK * degrees:
        detailed = shapely.GeometryCollection([detailed, shape.point_on_surface()])
    return dict(shapely.geometry.mapping(detailed))


def _strokes(shape: Any) -> Iterator[tuple[str, str]]:
    def through(line: Any) -> str:
        return "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in shapely.get_coordinates(line).tolist())

    if hasattr(shape, "geoms"):
        for part in shape.geoms:
            yield from _strokes(part)
    elif shape.is_empty:
        return
    elif shape.length < _SPECK:
        yield "dot", through(shape.centroid) + "h0"
    elif shape.geom_type == "Polygon":
        yield "area", "".join(through(ring) + "z" for ring in shapely.get_rings(shape))
    else:
        yield "line", through(shape)
