"""Points, multipolygons and other geometries, from WKT, GeoJSON or hexadecimal WKB to WGS84 WKT."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray
from shapely import GeometryType

from headwater.model import limits
from headwater.model.profile import Geometries, Pair
from headwater.values import crs, excess
from headwater.values.column import Cells, Cleaned, once_for_each_cell, problems, where

Shapes = NDArray[Any]

_RING_VERTICES = 4
_BARE_POINT = r"^[(\[]? *(-?[0-9]+\.[0-9]+) *[,; ] *(-?[0-9]+\.[0-9]+) *[)\]]?$"
_POLYGONAL = (GeometryType.POLYGON, GeometryType.MULTIPOLYGON, GeometryType.GEOMETRYCOLLECTION)


def point(cells: Cells) -> Cleaned:
    # Latitude comes first by custom, but only bounds can show that it did.
    if cells.profile.geometry.bounds and cells.profile.geometry.bare_points:
        cells = cells._replace(text=cells.text.str.replace(_BARE_POINT, "POINT ($2 $1)"))
    shapes = parse(cells.text)
    kinds = shapely.get_type_id(shapes)
    lone = (kinds == GeometryType.MULTIPOINT) & (shapely.get_num_geometries(shapes) == 1)
    shapes[lone] = shapely.get_geometry(shapes[lone], 0)
    shapes, found = _in_wgs84(shapes, lone | (kinds == GeometryType.POINT), cells)
    return Cleaned(to_wkt(shapes, cells.profile.geometry), found)


@once_for_each_cell
def multipolygon(cells: Cells) -> Cleaned:
    habits = cells.profile.geometry
    shapes = parse(cells.text)
    suitable = np.isin(shapely.get_type_id(shapes), _POLYGONAL) & (shapely.get_dimensions(shapes) == 2)
    shapes, found = _in_wgs84(shapes, suitable, cells)
    shapes, reasons = _mended(shapes, habits)
    outcome = np.where(
        shapely.is_missing(shapes), "invalid geometry - not fixable", "invalid geometry - fixed"
    )
    mended = problems(pl.Series(outcome, dtype=pl.String).set(reasons.is_null(), None), reasons)
    return Cleaned(to_wkt(shapes, habits), pl.concat([found, mended]))


def any_shape(cells: Cells) -> Cleaned:
    shapes = parse(cells.text)
    shapes, found = _in_wgs84(shapes, np.ones(len(shapes), bool), cells)
    reasons = _reasons(shapes, ~shapely.is_valid_input(shapes) | shapely.is_valid(shapes))
    invalid = problems(reasons.set(reasons.is_not_null(), "invalid geometry"), reasons)
    return Cleaned(to_wkt(shapes, cells.profile.geometry), pl.concat([found, invalid]))


def from_pair(
    x: pl.Series, y: pl.Series, declared: pl.Series, pair: Pair, habits: Geometries
) -> pl.DataFrame:
    """Each pair's `longitude`, `latitude`, `point` and `issue`. A missing number is an issue too."""
    east, north = (axis.cast(pl.Float64, strict=False).to_numpy() for axis in (x, y))
    placed = crs.place(east, north, declared, habits)
    axes = {"longitude": placed.longitude, "latitude": placed.latitude}
    frame = pl.DataFrame({name: _degrees(axis, habits) for name, axis in axes.items()})
    issue = placed.issue_types.set(pl.Series(np.isnan(east) | np.isnan(north)), "invalid WKT")
    return frame.with_columns(point=pl.format(pair.template, "longitude", "latitude"), issue=issue)


def union(groups: pl.Series, habits: Geometries) -> pl.Series:
    """One shape from each list of clean ones."""
    grid = None if habits.places is None else 10.0**-habits.places
    shapes = np.array(
        [shapely.union_all(shapely.make_valid(parse(group)), grid_size=grid) for group in groups], object
    )
    polygonal = shapely.get_dimensions(shapes) == 2
    shapes[polygonal] = shapely.orient_polygons(_polygons_of(shapes[polygonal]))
    return to_wkt(shapes, habits)


def bounds(clean: pl.Series) -> crs.Floats:
    return _boxed(clean)[0]


def locate(clean: pl.Series, habits: Geometries) -> tuple[crs.Floats, pl.Series]:
    """The bounding box and the centroid of each clean geometry."""
    box, others, shapes = _boxed(clean)
    centres = shapely.centroid(shapes)
    x, y = (_degrees(axis, habits) for axis in (shapely.get_x(centres), shapely.get_y(centres)))
    return box, clean.clone().scatter(others, "POINT (" + x + " " + y + ")")


def _boxed(clean: pl.Series) -> tuple[crs.Floats, pl.Series, Shapes]:
    """Each bounding box, and the rows and shapes of those that are not points."""
    # A point is its own box and centroid, and a million of them are dear to make as shapes.
    is_point = clean.str.starts_with("POINT").fill_null(False)
    numbers = clean.set(~is_point, None).str.strip_chars("POINTZM ()").str.split_exact(" ", 1).struct.unnest()
    box = np.tile(numbers.cast(pl.Float64, strict=False).to_numpy(), 2)
    others = (~is_point & clean.is_not_null()).arg_true()
    shapes = parse(clean.gather(others))
    box[others.to_numpy()] = shapely.bounds(shapes)
    return box, others, shapes


def parse(text: pl.Series) -> Shapes:
    """None for what is not a geometry, or is an empty one."""
    if (long := text.str.len_bytes() > 10 * limits.GEOMETRY_DEPTH).any():
        text = where(text, long, excess.unless_nested)
    text = where(text, text.str.starts_with("SRID="), lambda t: t.str.replace(r"^SRID=[0-9]+; ?", ""))
    cells = text.to_numpy()
    shapes: Shapes = np.full(len(cells), None, object)
    as_json, as_wkb = (text.str.starts_with(start).fill_null(False).to_numpy() for start in "{0")
    readers: list[tuple[NDArray[np.bool_], Callable[..., Any], str]] = [
        (~(as_json | as_wkb), shapely.from_wkt, "fix"),
        (as_wkb, shapely.from_wkb, "fix"),
        (as_json, shapely.from_geojson, "ignore"),
    ]
    for rows, reader, on_invalid in readers:
        if rows.any():
            with np.errstate(invalid="ignore", over="ignore"):
                shapes[rows] = _read(reader, cells[rows], on_invalid)
    shapes[shapely.is_empty(shapes)] = None
    return shapes


def to_wkt(shapes: Shapes, habits: Geometries) -> pl.Series:
    """With no space after a comma. Where the profile fixes the places, every number has them all."""
    if (places := habits.places) is None:
        return _texts(shapely.to_wkt(shapes, rounding_precision=-1)).str.replace_all(", ", ",", literal=True)
    # GEOS writes ten times as fast when it may trim zeros, so a last digit of 1 keeps them, and is cut off.
    mark = 10.0 ** -(places + 1)
    marked = shapely.transform(
        shapes, lambda v: v.round(places) + np.where(v < 0, -mark, mark), include_z=None
    )
    texts = _texts(shapely.to_wkt(marked, rounding_precision=places + 1))
    tiny = texts.str.contains("e-", literal=True).fill_null(False)
    texts = texts.str.replace_many(["1 ", "1, ", "1)", ", "], [" ", ",", ")", ","], leftmost=True)
    # Next to the equator or the prime meridian, trimming brings exponents too.
    untrimmed = shapely.to_wkt(shapes[tiny.to_numpy()], rounding_precision=places, trim=False)
    return texts.scatter(tiny.arg_true(), _texts(untrimmed).str.replace_all(", ", ",", literal=True))


def _texts(texts: Shapes) -> pl.Series:
    return pl.Series(texts.tolist(), dtype=pl.String)


def _read(reader: Callable[..., Any], cells: Shapes, on_invalid: str) -> Any:
    try:
        return reader(cells, on_invalid=on_invalid)
    except NotImplementedError:
        # One curve makes Shapely refuse the whole array, so halve it until the curve is alone.
        if len(cells) == 1:
            return np.array([None])
        return np.concatenate([_read(reader, half, on_invalid) for half in np.array_split(cells, 2)])


def _degrees(axis: crs.Floats, habits: Geometries) -> pl.Series:
    rounded = axis if habits.places is None else axis.round(habits.places) + 0.0
    return pl.Series(rounded, nan_to_null=True).cast(pl.String)


def _in_wgs84(shapes: Shapes, suitable: NDArray[np.bool_], cells: Cells) -> tuple[Shapes, pl.DataFrame]:
    """The first vertex decides how a whole shape is read. Those that fit no reading become None."""
    habits = cells.profile.geometry
    unparsed = shapely.is_missing(shapes)
    huge = shapely.get_num_coordinates(shapes) > limits.VERTICES
    shapes[~suitable | huge] = None
    # PostGIS writes each shape's CRS into the shape itself.
    own = pl.Series(shapely.get_srid(shapes)).replace([-1, 0], None).cast(pl.String)
    declared = cells.text.str.extract(r"^SRID=([1-9][0-9]*);").fill_null(own).fill_null(cells.habit)
    with_z = not habits.flatten and bool(shapely.has_z(shapes).any())
    vertices = shapely.get_coordinates(shapes, include_z=with_z)
    counts = shapely.get_num_coordinates(shapes)
    starts = np.cumsum(counts) - counts
    first = np.full((len(shapes), 2), np.nan)
    first[counts > 0] = vertices[starts[counts > 0], :2]
    placed = crs.place(first[:, 0], first[:, 1], declared, habits)

    chosen = np.repeat(placed.chosen, counts)
    for number, attempt in enumerate(placed.attempts):
        rows = np.flatnonzero(chosen == number)
        vertices[rows, 0], vertices[rows, 1] = attempt.to_wgs84(vertices[rows, 0], vertices[rows, 1])
    astray = np.zeros(len(shapes), bool)
    off_earth = ~((np.abs(vertices[:, 0]) <= 360) & (np.abs(vertices[:, 1]) <= 90))
    astray[np.repeat(np.arange(len(shapes)), counts)[off_earth]] = True
    vertices[off_earth] = 0
    if habits.places is not None:
        vertices.round(habits.places, out=vertices)
        # Minus zero would be written with its sign.
        vertices += 0.0
    shapes = shapely.set_coordinates(shapes, vertices)
    shapes[astray | (placed.chosen < 0)] = None

    issue = placed.issue_types.set(pl.Series(astray & (placed.chosen >= 0)), "invalid coordinates")
    issue = issue.set(pl.Series(~suitable), "Unexpected geom type").set(pl.Series(unparsed), "invalid WKT")
    return shapes, problems(issue.set(pl.Series(huge), "geometry too large"))


def _mended(shapes: Shapes, habits: Geometries) -> tuple[Shapes, pl.Series]:
    """Valid, counter-clockwise multipolygons, and why any was not valid."""
    collections = shapely.get_type_id(shapes) == GeometryType.GEOMETRYCOLLECTION
    if habits.simplify:
        shapes, valid = _simplified(shapes, habits.simplify)
    else:
        valid = shapely.is_valid(shapes) | shapely.is_missing(shapes)
    reasons = _reasons(shapes, valid)
    shapes[tangled := excess.tangled(shapes, ~valid)] = None
    reasons = reasons.set(pl.Series(tangled), f"Crosses itself more than {limits.CROSSINGS:,} times")
    shapes[~valid] = shapely.make_valid(shapes[~valid])
    rebuilt = ~valid | collections
    shapes = _polygons_of(shapes)
    shapes[rebuilt] = _polygons_of(_dissolved(shapes[rebuilt], habits))
    return shapely.orient_polygons(shapes), reasons


def _simplified(shapes: Shapes, tolerance: float) -> tuple[Shapes, NDArray[np.bool_]]:
    """With whether each is valid. A valid shape never becomes invalid."""
    result = _thinned(shapes, tolerance)
    valid = shapely.is_valid(result) | shapely.is_missing(shapes)
    # Guarding the topology is four times the work, so it is done only where thinning did not keep it.
    spoilt = np.flatnonzero(~valid)
    spoilt = spoilt[shapely.is_valid(shapes[spoilt])]
    guarded = shapely.simplify(shapes[spoilt], tolerance)
    result[spoilt], valid[spoilt] = np.where(shapely.is_valid(guarded), guarded, shapes[spoilt]), True
    return result, valid


def _thinned(shapes: Shapes, tolerance: float) -> Shapes:
    """Multipolygons whose rings are simplified one by one."""
    polygons, shape_of = shapely.get_parts(_polygons_of(shapes), return_index=True)
    filled = ~shapely.is_empty(polygons)
    rings, polygon_of = shapely.get_rings(polygons[filled], return_index=True)
    rings, polygon_of = rings[~shapely.is_empty(rings)], polygon_of[~shapely.is_empty(rings)]
    result: Shapes = np.full(len(shapes), None, object)
    if not len(rings):
        return result
    vertices, ring_of = shapely.get_coordinates(rings, return_index=True)
    lines = shapely.simplify(
        shapely.linestrings(vertices, indices=ring_of), tolerance, preserve_topology=False
    )
    lines = np.where(shapely.get_num_coordinates(lines) < _RING_VERTICES, rings, lines)
    vertices, ring_of = shapely.get_coordinates(lines, return_index=True)
    polygons = shapely.polygons(shapely.linearrings(vertices, indices=ring_of), indices=polygon_of)
    shapely.multipolygons(polygons, indices=shape_of[filled], out=result)
    return result


def _dissolved(shapes: Shapes, habits: Geometries) -> Shapes:
    """Mending adds vertices off the grid, and a collection's polygons may overlap."""
    overlapping = ~shapely.is_valid(shapes)
    shapes[overlapping] = shapely.make_valid(shapes[overlapping], method="structure", keep_collapsed=False)
    if habits.places is None:
        return shapes
    places = habits.places
    rounded: Shapes = shapely.transform(shapes, lambda vertices: vertices.round(places))
    spoilt = ~shapely.is_valid(rounded)
    rounded[spoilt] = shapely.set_precision(shapes[spoilt], 10.0**-places)
    return rounded


def _reasons(shapes: Shapes, valid: NDArray[np.bool_]) -> pl.Series:
    reasons = np.full(len(shapes), None, object)
    reasons[~valid] = shapely.is_valid_reason(shapes[~valid])
    return _texts(reasons)


def _polygons_of(shapes: Shapes) -> Shapes:
    """Each shape's polygons as one multipolygon, or None if it has none."""
    result: Shapes = shapes.copy()
    rows = np.flatnonzero(
        (shapely.get_type_id(shapes) != GeometryType.MULTIPOLYGON) | shapely.is_empty(shapes)
    )
    parts, owners = shapes[rows], rows
    while (shapely.get_type_id(parts) > GeometryType.POLYGON).any():
        parts, parents = shapely.get_parts(parts, return_index=True)
        owners = owners[parents]
    polygons = (shapely.get_type_id(parts) == GeometryType.POLYGON) & ~shapely.is_empty(parts)
    result[rows] = None
    if polygons.any():
        shapely.multipolygons(parts[polygons], indices=owners[polygons], out=result)
    return result
