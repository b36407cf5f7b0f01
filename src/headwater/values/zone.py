"""Which day a moment in UTC fell on where it happened, and which moment a local time was.

ArcGIS may hold a date as its local midnight, which east of Greenwich is on the day before in UTC.
"""

import polars as pl

from headwater.model.profile import Profile

_HOUR, _DAY = 3_600, 86_400
_FURTHEST_EAST = 14 * _HOUR
_SECONDS_A_DEGREE = 240
# How far a country's clocks may be behind the sun, and ahead of it, summer time included.
_BEHIND, _AHEAD = _HOUR, 3 * _HOUR


def local_day(profile: Profile) -> tuple[pl.Expr, pl.Expr]:
    """From `date`, `seconds`, `fraction` and `offset`: the day, and whether it might be the next one."""
    day, seconds = pl.col("date"), pl.col("seconds")
    # Midnight UTC is how a bare date is stored, wherever it is from.
    in_utc = pl.col("offset").eq_missing(0) & (seconds > 0)
    if zone := profile.dates.zone:
        moment = pl.from_epoch(day.cast(pl.Int64) * _DAY + seconds, "s").dt.replace_time_zone("UTC")
        return pl.when(in_utc).then(moment.dt.convert_time_zone(zone).dt.date()).otherwise(day), pl.lit(False)
    if profile.dates.utc_days:
        return day, pl.lit(False)
    ahead = _DAY - seconds
    midnight = in_utc & (pl.col("fraction") == "") & (ahead % (_HOUR // 4) == 0)
    if not profile.geometry.bounds:
        # Noon UTC is another way to store a bare date.
        return day, midnight & (ahead % (_HOUR // 2) == 0) & (ahead <= _FURTHEST_EAST) & (ahead != _DAY // 2)
    import shapely

    boxes = shapely.bounds(shapely.get_parts(shapely.from_wkt(profile.geometry.bounds))) * _SECONDS_A_DEGREE
    nearby = pl.any_horizontal(ahead.is_between(west - _BEHIND, east + _AHEAD) for west, _, east, _ in boxes)
    # Bounds as wide as a continent would make a midnight of any time.
    narrow = bool((boxes[:, 2] - boxes[:, 0]).sum() <= 5 * _HOUR)
    local = midnight & nearby & (ahead <= _FURTHEST_EAST)
    if not narrow:
        return day, local & (ahead != _DAY // 2)
    return pl.when(local).then(day + pl.duration(days=1)).otherwise(day), pl.lit(False)


def offset(profile: Profile) -> pl.Expr:
    """`offset`, or for a time that has none, that of the profile's zone then."""
    if not (zone := profile.dates.zone):
        return pl.col("offset")
    return pl.coalesce("offset", offset_at(pl.col("date").cast(pl.Int64) * _DAY + pl.col("seconds"), zone))


def offset_at(clock: pl.Expr, zone: str) -> pl.Expr:
    """From the seconds since 1970 that a local clock shows, those by which it is ahead of UTC."""

    def at(clock: pl.Expr) -> pl.Expr:
        local = pl.from_epoch(clock, "s").dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
        return clock - local.dt.epoch("s")

    # A time that the clocks jumped over is read as if they had not yet.
    return pl.coalesce(at(clock), at(clock - _DAY))
