"""Numbers and times as pages write them. These are the templates' filters."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from urllib.parse import quote

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


def number(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def day(value: str | date) -> str:
    moment = _moment(value)
    return f"{moment.day} {moment:%b %Y}" if moment else str(value)


def when(value: str | date) -> str:
    moment = _moment(value)
    return f"{day(moment)}, {moment:%H:%M} UTC" if moment else str(value)


def ago(value: str | date) -> str:
    """Such as "5 minutes ago" or "in 2 days", and beyond a month the day itself."""
    moment = _moment(value)
    if not moment or abs(seconds := (datetime.now(UTC) - moment).total_seconds()) > 30 * 86400:
        return day(value)
    for unit, length in _UNITS:
        if abs(seconds) >= length:
            span = counted(round(abs(seconds) / length), unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds >= 0 else "in a moment"


def _moment(value: str | date) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(value))
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def segment(value: object) -> str:
    """One part of a path."""
    return quote(str(value), safe=":@")


FILTERS: dict[str, Callable[..., str]] = {f.__name__: f for f in (number, counted, day, when, ago, segment)}
