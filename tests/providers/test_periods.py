from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater import UsageError
from headwater.providers.naming import follows
from headwater.providers.periods import following, given_span
from headwater.providers.records import FileDetails, Frequency, SeriesDetails

MONTH = Frequency(1, "month")


@pytest.mark.parametrize(
    ("details", "frequency", "span"),
    [
        ({"period": "2024"}, None, ("2024-01-01", "2024-12-31")),
        ({"period": "2024-02"}, None, ("2024-02-01", "2024-02-29")),
        ({"period": "2024-Q4"}, MONTH, ("2024-10-01", "2024-12-31")),
        ({"period": "2024-W02"}, None, ("2024-01-08", "2024-01-14")),
        ({"period": "2 weeks", "data_start": "2024-01-01"}, MONTH, ("2024-01-01", "2024-01-14")),
        ({"period": "P1M", "data_end": "2024-03-31"}, None, ("2024-03-01", "2024-03-31")),
        ({"data_start": "2024-02-01 00:00:00"}, MONTH, ("2024-02-01", "2024-02-29")),
        ({"data_end": "2024-04-30"}, MONTH, ("2024-04-01", "2024-04-30")),
        (
            {"data_start": "2024-01-01T10:00+01:00"},
            Frequency(2, "hour"),
            ("2024-01-01T09:00:00Z", "2024-01-01T11:00:00Z"),
        ),
        ({"data_start": "2024-01-01"}, None, ("2024-01-01", "")),
        ({}, MONTH, ("", "")),
    ],
)
def test_span_is_worked_out(details, frequency, span):
    assert given_span(FileDetails(**details), frequency) == span


@pytest.mark.parametrize(
    "details",
    [
        {"data_start": "2024-02-30"},
        {"data_start": "9999-12-31", "period": "1 year"},
        {"data_start": "2024-02-02", "data_end": "2024-02-01"},
        {"period": "2024-13"},
        {"period": "1 month"},
        {"period": "2024-02", "data_start": "2024-03-01"},
        {"period": "2024-02", "data_end": "2024-02-10"},
    ],
)
def test_wrong_span_is_refused(details):
    with pytest.raises(UsageError):
        given_span(FileDetails(**details), None)


@given(
    st.dates(date(1990, 1, 1), date(2040, 1, 1)),
    st.integers(1, 30),
    st.sampled_from(["day", "week", "month", "year"]),
)
def test_periods_follow_with_no_gap_or_overlap(start, quantity, unit):
    frequency = Frequency(quantity, unit)
    first = given_span(FileDetails(data_start=start.isoformat()), frequency)
    second = following(first, "", frequency, datetime(2200, 1, 1, tzinfo=UTC))
    assert date.fromisoformat(second.start) == date.fromisoformat(first.end) + timedelta(1)
    assert following(first, "", frequency, datetime(1980, 1, 1, tzinfo=UTC)) == first


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("starts with", "TREES_"),
        ("ends with", "_2024"),
        ("contains", "s_2"),
        ("wildcards", "trees_????.*"),
        ("regular expression", r"trees_\d{4}"),
    ],
)
def test_naming_conventions(kind, pattern):
    series = SeriesDetails(naming_convention=pattern, naming_kind=kind)
    assert follows("Trees_2024.csv", series)
    assert not follows("old-trees.csv", series)
