"""Finds the shapes that are one place, through a spatial index."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

COMPLETE, SINGLE = "complete", "single"
_MOST = 0.95
_PAIRS_AT_ONCE = 5_000

Shapes = NDArray[Any]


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


def overlaps(wkt: pl.Series, others: pl.Series | None = None) -> pl.DataFrame:
    """The rows `left` of `wkt` that match the rows `right` of `others`, or else its own later rows.

    Shapes with no area match when equal. Polygons match completely when the overlap is over 95% of both,
    and singly when of one. `left_share` and `right_share` are how much of each the overlap is.
    """
    ours = _parsed(wkt)
    theirs = ours if others is None else _parsed(others)
    left, right = shapely.STRtree(theirs).query(ours)
    if others is None:
        left, right = left[left < right], right[left < right]
    a, b = shapely.area(ours)[left], shapely.area(theirs)[right]
    flat = (a == 0) & (b == 0)
    # Two shapes share no more than their boxes do, which spares most neighbours the slow test.
    room = _shared_area(shapely.bounds(ours)[left], shapely.bounds(theirs)[right])
    possible = flat | ((a > 0) & (b > 0) & (room > _MOST * np.minimum(a, b)))
    left, right, a, b, flat = (values[possible] for values in (left, right, a, b, flat))

    same = shapely.equals_exact(ours[left], theirs[right])
    same[flat & ~same] = shapely.equals(ours[left[flat & ~same]], theirs[right[flat & ~same]])
    shares = np.array([same, same], float)
    unsure = ~same & ~flat
    shares[:, unsure] = _overlap(ours[left[unsure]], theirs[right[unsure]]) / [a[unsure], b[unsure]]
    pairs = pl.DataFrame({"left": left, "right": right, "left_share": shares[0], "right_share": shares[1]})
    enough = pl.col("left_share", "right_share") > _MOST
    match = pl.when(pl.all_horizontal(enough)).then(pl.lit(COMPLETE)).otherwise(pl.lit(SINGLE))
    return pairs.filter(pl.any_horizontal(enough)).with_columns(match=match)


def _parsed(wkt: pl.Series) -> Shapes:
    return np.asarray(shapely.from_wkt(wkt.cast(pl.String).to_numpy(), on_invalid="ignore"), object)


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
