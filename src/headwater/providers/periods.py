"""The time that a file's data covers. A day at the end is included, and a moment at the end is not."""

import calendar
import re
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple, cast, get_args

from headwater.model.errors import UsageError
from headwater.providers.desk import DetailsError, Mistakes
from headwater.providers.records import FileDetails, Frequency, Unit

UNITS: tuple[Unit, ...] = get_args(Unit)
MOST_UNITS = 1000
_DAY = timedelta(days=1)
_LENGTH = re.compile(rf"(?:([0-9]{{1,4}}) ?)?({'|'.join(UNITS)})s?")
_ISO_LENGTH = re.compile(r"p(t?)([0-9]{1,4})([ymwdh])")
_ISO_UNITS = {"y": "year", "m": "month", "w": "week", "d": "day", "th": "hour", "tm": "minute"}
_NAMED = re.compile(r"([12][0-9]{3})(?:-([0-9]{2})(?:-([0-9]{2}))?|[- ]?q([1-4])|-?w([0-9]{2}))?")
_USUAL = [Frequency(1, "day"), Frequency(1, "week"), *(Frequency(n, "month") for n in (1, 3, 6))]


class Span(NamedTuple):
    start: str = ""
    end: str = ""


def moment_of(text: str) -> datetime:
    """In UTC. One with no offset is taken to be so."""
    try:
        moment = datetime.fromisoformat(text)
        if not 1100 < moment.year < 8000:
            raise ValueError
    except ValueError:
        raise UsageError(
            f"'{text[:40]}' is not a date. Write it like 2024-03-31, or 2024-03-31T14:30."
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def tidied(text: str) -> str:
    # A workbook gives every day with its midnight.
    text = text.strip().removesuffix(" 00:00:00")
    return text and _written(moment_of(text), as_day=_is_day(text))


def later(moment: datetime, length: Frequency, times: int = 1) -> datetime:
    count = length.quantity * times
    if length.unit not in ("month", "year"):
        return moment + timedelta(**{f"{length.unit}s": count})
    year, month = divmod(
        moment.year * 12 + moment.month - 1 + count * (12 if length.unit == "year" else 1), 12
    )
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


def given_span(details: FileDetails, frequency: Frequency | None) -> Span:
    """What the sender said, completed by the period or the series' frequency. Blank if nothing was said."""
    mistakes, start, end = Mistakes(), "", ""
    with mistakes.about("data_start"):
        start = tidied(details.data_start)
    with mistakes.about("data_end"):
        end = tidied(details.data_end)
    with mistakes.about("period"):
        named, length = _period(details.period)
    mistakes.refuse()
    if length and not (start or end or named):
        raise DetailsError({"data_start": "Give the day on which the period starts."})
    span = _completed(Span(start or named, end), length or frequency)
    if length and span != _completed(Span(named or span.start), length):
        raise DetailsError({"period": "The period and the dates disagree. Give one or the other."})
    if span.start and span.end and moment_of(span.start) >= _past(span.end):
        raise DetailsError({"data_end": "The data ends before it starts. Check the two dates."})
    return span


def following(last: Span, first_data_from: str, frequency: Frequency | None, now: datetime) -> Span:
    """The period after the last file's; or the same one again, while the next has not begun."""
    if frequency is None:
        return Span()
    if not last.end:
        return _completed(Span(first_data_from), frequency)
    start = _past(last.end)
    return last if start > now else _completed(Span(_written(start, as_day=_is_day(last.end))), frequency)


def length_of(text: str) -> Frequency | None:
    """From such as `2 weeks`, `month` or `P1M`."""
    text = text.strip().lower()
    if (iso := _ISO_LENGTH.fullmatch(text)) and iso[1] + iso[3] in _ISO_UNITS:
        text = f"{iso[2]} {_ISO_UNITS[iso[1] + iso[3]]}"
    if (length := _LENGTH.fullmatch(text)) and 0 < int(length[1] or 1) <= MOST_UNITS:
        return Frequency(int(length[1] or 1), cast(Unit, length[2]))
    return None


def frequency_of(span: Span) -> Frequency | None:
    """Where a file covers exactly a day, a week, a month, a quarter, half a year or a year."""
    lengths = (*_USUAL, Frequency(1, "year")) if span.start and span.end else ()
    return next((length for length in lengths if _completed(Span(span.start), length) == span), None)


def _completed(span: Span, length: Frequency | None) -> Span:
    if length is None or bool(span.start) == bool(span.end):
        return span
    as_day = _is_day(span.start or span.end) and length.unit not in ("minute", "hour")
    if span.start:
        return Span(span.start, _written(later(moment_of(span.start), length) - _DAY * as_day, as_day=as_day))
    return Span(_written(later(_past(span.end), length, -1), as_day=as_day), span.end)


def _period(given: str) -> tuple[str, Frequency | None]:
    """Its first day if it names one, and its length."""
    if not (text := given.strip().lower().removesuffix(" 00:00:00")):
        return "", None
    if length := length_of(text):
        return "", length
    try:
        if named := _NAMED.fullmatch(text):
            year, month, day, quarter, week = named.groups()
            if week:
                return date.fromisocalendar(int(year), int(week), 1).isoformat(), Frequency(1, "week")
            first = date(int(year), int(month or 3 * int(quarter or 1) - 2), int(day or 1))
            unit: Unit = "day" if day else "month" if month or quarter else "year"
            return first.isoformat(), Frequency(3 if quarter else 1, unit)
    except ValueError:
        pass
    raise UsageError(f"'{given[:40]}' is not a period. Write it like 2024, 2024-Q1, 2024-03 or 2 weeks.")


def _is_day(text: str) -> bool:
    return len(text) <= len("2024-03-31")


def _past(end: str) -> datetime:
    return moment_of(end) + _DAY * _is_day(end)


def _written(moment: datetime, *, as_day: bool) -> str:
    return moment.date().isoformat() if as_day else moment.strftime("%Y-%m-%dT%H:%M:%SZ")
