"""Dates and timestamps, in the spellings that people and programs give them.

Year first (`2024-03-31`, `2024/3/31`, `20240331`, `2024-03`, `2024`), year last (`31/03/2024`,
`3-31-24`), month names (`31 March 2024`, `Mar 31, 2024`, `Mar-24`), HTTP dates, spreadsheet day
numbers and epoch seconds or milliseconds; any of the whole dates may have a time after it.
"""

import calendar
from datetime import date

import polars as pl

from headwater.model.profile import Dates, Profile
from headwater.values import calendars, time, zone
from headwater.values.column import TEXT, Cells, Cleaned, first_of, judged, narrowed, on_distinct, unaccented

# In much of Europe a date ends with a full stop, or with the word for "year".
_CLOSE = r"(?:\.| ?[r\u0433\u0440]\.?| roku| \u0433\u043e\u0434\u0430)?"
_TIME = _CLOSE + r"(?:[t ,:]+(?P<time>[0-9]{1,2}[:h.][0-9]{2}.*)|z|[+-][0-9]{2}:[0-9]{2})?$"
_WEEKDAY = r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er|\.)?"
_MONTH = r"(?P<name>[^0-9 ,./-]{3,})\.?"
_GAP = r"(?:[-/ ]|\. ?)"
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_NUMERAL = rf"{_GAP}(?P<name>{'|'.join(_ROMAN)}){_GAP}"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_YEAR_LAST = rf"^(?P<day>[0-9]{{1,2}})(?:[/-]|\. ?)(?P<month>[0-9]{{1,2}})(?:[/-]|\. ?){_YEAR}{_TIME}"
_YEAR_FIRST = rf"^(?P<year>[0-9]{{4}}){_GAP}(?P<month>[0-9]{{1,2}}){_GAP}(?P<day>[0-9]{{1,2}}){_TIME}"
_SPELLINGS = (
    _YEAR_FIRST,
    _YEAR_LAST,
    r"^(?P<year>[0-9]{4})(?:[-/. ](?P<month>0?[1-9]|1[0-2])|\.0)?$",
    r"^(?P<year>[0-9]{4})(?P<month>[0-9]{2})(?P<day>[0-9]{2})(?:t?(?P<time>[0-9]{6}z?))?$",
    rf"{_WEEKDAY}{_DAY}[ /-]?(?:of |de )?{_MONTH},?[ /-]?(?:de )?{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH} {_DAY} (?P<time>[0-9:]{{8}}(?: gmt| utc)?) {_YEAR}$",
    rf"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}{_TIME}",
    rf"^{_MONTH}[ /-]{_YEAR}$",
    rf"^(?P<year>[0-9]{{4}}){_GAP}{_MONTH}[ /-]{_DAY}{_TIME}",
    rf"^(?P<day>[0-9]{{1,2}}){_NUMERAL}{_YEAR}{_TIME}",
    rf"^(?P<year>[0-9]{{4}}){_NUMERAL}(?P<day>[0-9]{{1,2}}){_TIME}",
)
_NUMBER = r"^(?P<days>[0-9]{5}(?:\.[0-9]+)?)$|^(?P<epoch>[+-]?[0-9]{9,13})(?:\.(?P<decimals>[0-9]+))?$"
_PARTS = ("year", "month", "name", "day", "time")
_ENGLISH = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_SPREADSHEET_DAYS_TO_1970 = 25_569
_SECONDS_TO_2100 = 4_102_444_800
_DAY_SECONDS = 86_400


def clues(text: pl.Series) -> pl.Series:
    """The order that each cell proves, if any."""

    def work(distinct: pl.DataFrame) -> pl.DataFrame:
        as_given, swapped = _day("month", "day").is_not_null(), _day("day", "month").is_not_null()
        clue = first_of((as_given & ~swapped, "day-first"), (swapped & ~as_given, "month-first"))
        return _year_last(distinct["text"]).select(clue=clue)

    return on_distinct(text.to_frame("text"), work).to_series()


def is_ambiguous(text: pl.Series) -> pl.Series:
    return _year_last(text).select(_day("month", "day") != _day("day", "month")).to_series().fill_null(False)


def clean(cells: Cells, today: date) -> Cleaned:
    def work(distinct: pl.DataFrame) -> pl.DataFrame:
        days = _days(distinct, cells, today, "invalid date", zone.local_day(cells.profile))
        return days.select(pl.col("date").cast(pl.String).alias("value"), "issue", "detail")

    return judged(on_distinct(cells.frame(), work))


def timestamp(cells: Cells, today: date) -> Cleaned:
    """In UTC with a `Z` where an offset was given, else the local time as it stood."""

    def work(distinct: pl.DataFrame) -> pl.DataFrame:
        seconds = (
            pl.col("date").cast(pl.Int64) * _DAY_SECONDS + pl.col("seconds") - pl.col("offset").fill_null(0)
        )
        value = (
            pl.from_epoch(seconds, "s").dt.to_string("%Y-%m-%dT%H:%M:%S") + pl.col("fraction") + time.zone()
        )
        days = _days(distinct, cells, today, "invalid timestamp", (pl.col("date"), pl.lit(False)))
        days = days.with_columns(offset=zone.offset(cells.profile)).with_columns(value=value)
        # An offset can carry the last day of 9999 into a year that nothing else can read.
        beyond = pl.col("value").str.starts_with("+")
        return days.select(
            pl.when(~beyond).then("value"),
            pl.coalesce(first_of((beyond, "invalid timestamp")), "issue").alias("issue"),
            "detail",
        )

    return judged(on_distinct(cells.frame(), work))


def stops_being_future(issue_type: str, day: date, dates: Dates) -> date:
    """The first day on which a date that is too far ahead might pass."""
    if issue_type == "far-future-date" and dates.years_ahead is not None:
        return date(day.year - dates.years_ahead, day.month, min(day.day, 28))
    return day


def _latest_day(dates: Dates, today: date) -> date | None:
    if dates.years_ahead is None:
        return None
    year = today.year + dates.years_ahead
    return date(year, today.month, min(today.day, calendar.monthrange(year, today.month)[1]))


def _days(
    distinct: pl.DataFrame, cells: Cells, today: date, invalid: str, local: tuple[pl.Expr, pl.Expr]
) -> pl.DataFrame:
    """Each cell's `date`, `issue`, and time as `time.parse` gives it."""
    text = calendars.respelt(_tidied(distinct["text"]), cells.profile.dates.order == "year-first")
    parts = _parts(text, cells.profile).with_columns(distinct["habit"])
    parts = parts.with_columns(as_given=_day("month", "day"), exchanged=_day("day", "month"))
    as_given, swapped = pl.col("as_given"), pl.col("exchanged")
    year_last, habit = pl.col("spelling").eq_missing(1), pl.col("habit")
    month_first = year_last & habit.eq_missing("month-first")
    expected = pl.when(month_first).then(swapped).otherwise(as_given)
    other = pl.when(month_first).then(as_given).when(pl.col("spelling") < 2).then(swapped)
    found = pl.when(pl.col("seconds").is_not_null()).then(pl.coalesce("counted", expected, other))

    undecided = year_last & habit.is_null()
    parts = parts.with_columns(date=found, either=undecided & (as_given != swapped))
    parts = parts.with_columns(swapped=~undecided & expected.is_null() & pl.col("counted").is_null())
    parts = parts.with_columns(date=local[0], doubtful=local[1])

    habits, day = cells.profile.dates, pl.col("date")
    cases = [(day.is_null(), invalid), (pl.col("either"), "ambiguous date")]
    # A written day is kept with a warning, but a count of seconds has none to keep.
    cases.append((pl.col("doubtful") & pl.col("counted").is_not_null(), "ambiguous day"))
    if habits.earliest_year is not None:
        cases.append((day.dt.year() < habits.earliest_year, "far-past-date"))
    if latest := _latest_day(habits, today):
        cases.append((day > latest, "far-future-date"))
    if cells.field.name in habits.never_future:
        cases.append((day > today, "future entry-date"))
    failure = pl.col("issue")
    return parts.with_columns(issue=first_of(*cases)).with_columns(
        date=pl.when(failure.is_null()).then(day),
        detail=pl.when(failure.is_not_null() & ~pl.col("either").fill_null(False)).then(day.cast(pl.String)),
        issue=pl.coalesce(
            failure,
            first_of((pl.col("swapped"), "day and month swapped"), (pl.col("doubtful"), "doubtful day")),
        ),
    )


def _tidied(text: pl.Series) -> pl.Series:
    return (
        narrowed(text)
        .str.strip_chars()
        .str.strip_chars('",')
        .str.replace_all(r"\s{2,}|[^\S ]", " ")
        .str.to_lowercase()
    )


def _year_last(text: pl.Series) -> pl.DataFrame:
    return _numbered(_tidied(text).str.extract_groups(_YEAR_LAST).struct.unnest())


def _numbered(parts: pl.DataFrame) -> pl.DataFrame:
    year = pl.col("year").cast(pl.Int32)
    century = pl.when(pl.col("year").str.len_bytes() > 2).then(0).when(year >= 69).then(1900).otherwise(2000)
    return parts.with_columns(year + century, pl.col("month", "day").cast(pl.Int32))


def _day(month: str, day: str) -> pl.Expr:
    text = pl.concat_str(pl.col("year").cast(pl.String).str.zfill(4), month, day, separator="-")
    return pl.when(pl.col("year") > 0).then(text.str.to_date("%Y-%m-%d", strict=False, cache=False))


def _parts(text: pl.Series, profile: Profile) -> pl.DataFrame:
    """Tries each spelling on the cells that no earlier one fitted."""
    left = text.to_frame("text").with_row_index()
    found = [
        pl.DataFrame(schema={"index": pl.UInt32, "spelling": pl.Int32} | dict.fromkeys(_PARTS, pl.String))
    ]
    for number, spelling in enumerate(_SPELLINGS):
        fits = left["text"].str.contains(spelling)
        if fits.any():
            groups = TEXT.str.extract_groups(spelling).struct.unnest()
            found.append(left.filter(fits).select("index", groups, spelling=pl.lit(number)))
            left = left.filter(~fits)
        if left.is_empty():
            break
    parts = pl.concat([*found, left], how="diagonal").sort("index")
    named = pl.col("name").replace_strict(_month_numbers(profile), default="0", return_dtype=pl.String)
    parts = parts.with_columns(
        month=pl.when(pl.col("name").is_null()).then(pl.col("month").fill_null("1")).otherwise(named),
        day=pl.col("day").fill_null("1"),
        time=_with_colons(parts).fill_null("0:00"),
    )
    parts = _numbered(parts).hstack(time.parse(parts["time"]))
    return _with_counted(parts)


def _with_colons(parts: pl.DataFrame) -> pl.Expr:
    clock = pl.col("time")
    if parts["time"].str.contains(r"^[0-9]+\.").any():
        # After a year of two digits, 21.05.20 is as likely to be another date as a time.
        undotted = clock.str.replace(r"^([0-9]+)\.([0-9]{2})\.", "$1:$2:").str.replace(r"^([0-9]+)\.", "$1:")
        clock = pl.when(pl.col("year").str.len_bytes() == 4).then(undotted).otherwise(clock)
    return clock.str.replace(r"^([0-9]{2})([0-9]{2})([0-9]{2})", "$1:$2:$3")


def _with_counted(parts: pl.DataFrame) -> pl.DataFrame:
    """Adds the dates that are a count of days or of seconds."""
    if parts["text"].null_count() == parts.height:
        return parts.with_columns(counted=pl.lit(None, pl.Date))
    parts = parts.with_columns(TEXT.str.extract_groups(_NUMBER).struct.unnest())
    epoch = pl.col("epoch").cast(pl.Int64)
    in_seconds = epoch.abs() < _SECONDS_TO_2100
    days = (pl.col("days").cast(pl.Float64) - _SPREADSHEET_DAYS_TO_1970) * _DAY_SECONDS
    total = pl.coalesce(days.round().cast(pl.Int64), pl.when(in_seconds).then(epoch).otherwise(epoch // 1000))
    digits = pl.when(in_seconds).then("decimals").otherwise((epoch % 1000).cast(pl.String).str.zfill(3))
    return parts.with_columns(
        counted=(total // _DAY_SECONDS).cast(pl.Int32).cast(pl.Date),
        seconds=pl.coalesce(total % _DAY_SECONDS, "seconds"),
        fraction=pl.when(epoch.is_not_null()).then(time.fraction(digits)).otherwise("fraction"),
        offset=pl.when(epoch.is_not_null()).then(0).otherwise("offset"),
    )


def _month_numbers(profile: Profile) -> dict[str, str]:
    """Each month's numeral and name, and every shortening to three letters or more that is not shared."""
    numbers = {numeral: {str(number)} for number, numeral in enumerate(_ROMAN, 1)}
    for names in (_ENGLISH, profile.dates.months, map(unaccented, profile.dates.months)):
        for number, name in enumerate(names, 1):
            for length in range(3, len(name) + 1):
                numbers.setdefault(name.lower()[:length], set()).add(str(number))
    return {name: found.pop() for name, found in numbers.items() if len(found) == 1}
