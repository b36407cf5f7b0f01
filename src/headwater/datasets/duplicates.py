"""Finds the shapes that are one place, through a spatial index."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from headwater.values.geometry import Shapes, parse

COMPLETE, SINGLE = "complete", "single"
_MOST = 0.95
_PAIRS_AT_ONCE = 5_000


def matching_shapes(entities: pl.Series, wkt: pl.Series) -> pl.DataFrame:
    """Each matching pair once: `entity`, the greater `other`, and `match`."""
    pairs = overlaps(wkt)
    left, right = entities.gather(pairs["left"]), entities.gather(pairs["right"])
    found = pairs.select(
        pl.min_horizontal(left.alias("a"), right.alias("b")).alias("entity"),
        pl.max_horizontal(left.alias("a"), right.alias("b")).alias("other"),
        "match",
    )
    found = found.filter(pl.col("entity") != pl.col("other")).sort("entity", "other", "match")
    return found.unique(["entity", "other"], keep="first", maintain_order=True)


def overlaps(wkt: pl.Series) -> pl.DataFrame:
    """The numbers of the rows that match: `left`, and the later `right`.

    Shapes with no area match when equal. Polygons match completely when the overlap is over 95% of both,
    and singly when of one. `left_share` and `right_share` are how much of each the overlap is.
    """
    shapes = parse(wkt.cast(pl.String))
    left, right = shapely.STRtree(shapes).query(shapes)
    left, right = left[left < right], right[left < right]
    areas, boxes = shapely.area(shapes), shapely.bounds(shapes)
    a, b = areas[left], areas[right]
    flat = (a == 0) & (b == 0)
    # Two shapes share no more than their boxes do, which spares most neighbours the slow test.
    room = _shared_area(boxes[left], boxes[right])
    possible = flat | ((a > 0) & (b > 0) & (room > _MOST * np.minimum(a, b)))
    left, right, a, b, flat = (values[possible] for values in (left, right, a, b, flat))

    ours, theirs = shapes[left], shapes[right]
    same = shapely.equals_exact(ours, theirs)
    same[flat & ~same] = shapely.equals(ours[flat & ~same], theirs[flat & ~same])
    shares = np.array([same, same], float)
    unsure = ~same & ~flat
    shares[:, unsure] = _overlap(ours[unsure], theirs[unsure]) / [a[unsure], b[unsure]]
    pairs = pl.DataFrame({"left": left, "right": right, "left_share": shares[0], "right_share": shares[1]})
    enough = pl.col("left_share", "right_share") > _MOST
    match = pl.when(pl.all_horizontal(enough)).then(pl.lit(COMPLETE)).otherwise(pl.lit(SINGLE))
    return pairs.filter(pl.any_horizontal(enough)).with_columns(match=match)


def _shared_area(ours: NDArray[Any], theirs: NDArray[Any]) -> NDArray[Any]:
    sides = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
    return np.asarray(sides[:, 0] * sides[:, 1])


def _overlap(ours: Shapes, theirs: Shapes) -> NDArray[Any]:
    def areas(start: int) -> NDArray[Any]:
        pair = ours[start : start + _PAIRS_AT_ONCE], theirs[start : start + _PAIRS_AT_ONCE]
        try:
            return np.asarray(shapely.area(shapely.intersection(*pair)))
        except shapely.errors.GEOSException:
            # Outside a profile that mends them, a polygon may cross itself.
            return np.asarray(shapely.area(shapely.intersection(*map(shapely.make_valid, pair))))

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return np.concatenate([np.zeros(0), *threads.map(areas, range(0, len(ours), _PAIRS_AT_ONCE))])
