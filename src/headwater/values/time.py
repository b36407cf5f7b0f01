"""A time of day, as `HH:MM:SS` with any fraction. One with an offset is moved to UTC, and ends in `Z`."""

import polars as pl

from headwater.values.column import Cells, Cleaned, failing_as, narrowed

_TIME = (
    r"^(?i-u)(?P<hour>[0-9]{1,2})[:h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r" ?(?P<half>am|pm)? ?(?:(?P<utc>z|utc|gmt)|(?P<hours>[+-][0-9]{2}):?(?P<minutes>[0-9]{2})?)?$"
)
_WIDEST_OFFSET = 14


def parse(text: pl.Series) -> pl.DataFrame:
    """`seconds` since midnight (null if not a time), `fraction` as text, and `offset` in seconds."""
    parts = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    second = second.fill_null(0)
    # A leap second, and 24:00 for the end of a day, are both ISO 8601.
    latest_hour = pl.when(half.is_not_null()).then(12).when(minute + second == 0).then(24).otherwise(23)
    valid = (hour <= latest_hour) & (minute < 60) & (second <= 60)
    valid &= (hours.abs().fill_null(0) <= _WIDEST_OFFSET) & (minutes.fill_null(0) < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    return parts.select(
        seconds=pl.when(valid).then(hour * 3600 + minute * 60 + second),
        fraction=fraction(pl.col("fraction")),
        offset=pl.when(pl.col("utc").is_not_null())
        .then(0)
        .otherwise(hours * 3600 + sign * minutes.fill_null(0) * 60),
    )


def fraction(digits: pl.Expr) -> pl.Expr:
    return ("." + digits.fill_null("")).str.strip_chars_end("0").str.strip_suffix(".")


def clean(cells: Cells) -> Cleaned:
    parts = parse(narrowed(cells.text))
    clock = pl.from_epoch(pl.col("seconds") - pl.col("offset").fill_null(0), "s").dt.to_string("%H:%M:%S")
    return failing_as(parts.select(clock + pl.col("fraction") + zone()).to_series(), "invalid time")


def zone() -> pl.Expr:
    """What follows a time that has been moved to UTC, or that never had an offset."""
    return pl.when(pl.col("offset").is_null()).then(pl.lit("")).otherwise(pl.lit("Z"))
