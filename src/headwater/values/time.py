"""A time of day, as `HH:MM:SS` with any fraction and offset that it was given."""

import polars as pl

from headwater.values.column import Cells, Cleaned, failing_as, narrowed

_TIME = (
    r"^(?i-u)(?P<hour>[0-9]{1,2})[:h](?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    r" ?(?P<half>am|pm)? ?(?:(?P<utc>z|utc|gmt)|(?P<hours>[+-][0-9]{2}):?(?P<minutes>[0-9]{2})?)?$"
)
# How a workbook's time cell arrives.
_WORKBOOK_DAY = "1899-12-31 "


def parse(text: pl.Series) -> pl.DataFrame:
    """`seconds` since midnight (null if not a time), `fraction` as text, and `offset` in seconds."""
    parts = text.str.extract_groups(_TIME).struct.unnest()
    hour, minute, second, hours, minutes = (
        pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    valid = (
        (hour < pl.when(half.is_null()).then(24).otherwise(13)) & (minute < 60) & (second.fill_null(0) < 60)
    )
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    sign = pl.when(pl.col("hours").str.starts_with("-")).then(-1).otherwise(1)
    return parts.select(
        seconds=pl.when(valid).then(hour * 3600 + minute * 60 + second.fill_null(0)),
        fraction=fraction(pl.col("fraction")),
        offset=pl.when(pl.col("utc").is_not_null())
        .then(0)
        .otherwise(hours * 3600 + sign * minutes.fill_null(0) * 60),
    )


def fraction(digits: pl.Expr) -> pl.Expr:
    return ("." + digits.fill_null("")).str.strip_chars_end("0").str.strip_suffix(".")


def clean(cells: Cells) -> Cleaned:
    parts = parse(narrowed(cells.text).str.strip_prefix(_WORKBOOK_DAY))
    offset = pl.col("offset")
    zone = (
        pl.when(offset == 0)
        .then(pl.lit("Z"))
        .when(offset < 0)
        .then("-" + _clock(-offset, "%H:%M"))
        .otherwise("+" + _clock(offset, "%H:%M"))
    )
    value = _clock(pl.col("seconds"), "%H:%M:%S") + pl.col("fraction") + zone.fill_null("")
    return failing_as(parts.select(value).to_series(), "invalid time")


def _clock(seconds: pl.Expr, form: str) -> pl.Expr:
    return pl.from_epoch(seconds, "s").dt.to_string(form)
