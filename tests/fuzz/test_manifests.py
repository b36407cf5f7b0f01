"""Damaged manifests and dates are read or refused."""

from datetime import date

import polars as pl

from headwater.model.dataset import Field
from headwater.model.profile import Profile
from headwater.providers.manifest import looks_like_one, read_manifest
from headwater.providers.records import Frequency, Series
from headwater.values import date as dates
from headwater.values.column import Cells
from tests.fuzz.damage import damaged_text, fuzzed, read_or_refused

MANIFESTS = [
    "provider,series,file,format,data-start,data-end,period,size\n"
    "P1,AB1,a.csv,csv,2024-01-01,2024-01-31T10:00+01:00,,12\n,,b.csv,text/csv,2024-02-01,,2 weeks,\n",
    '<?xml version="1.0" encoding="UTF-8"?><manifest provider="P1"><series key="AB1">'
    '<file format="csv" period="2024-Q1"><name>a.csv</name><size>12</size></file></series></manifest>',
]
DATES = "2024-03-31T10:20:30.5+01:00|31/03/24 1:02 pm|Sun, 31 Mar 2024 10:20:30 GMT|45382.5|1711880430.25"
SERIES = Series(key="AB1", provider="P1", created="", frequency=Frequency(1000, "year"))


@fuzzed(200)
def test_a_manifest(site, random):
    path = site.write("manifest", damaged_text(random, random.choice(MANIFESTS)))
    looks_like_one(path)
    with read_or_refused():
        for row in read_manifest(path):
            with read_or_refused():
                assert row.interpreted("P1", [SERIES])[0] == SERIES
                row.check_bytes(12, "")


@fuzzed(10)
def test_a_date_is_a_real_day_or_an_issue(random):
    spellings = (damaged_text(random, random.choice(DATES.split("|"))) for _ in range(200))
    text = pl.Series([data.decode(errors="replace") for data in spellings])
    habit = pl.Series(random.choices(["day-first", "month-first", None], k=len(text)), dtype=pl.String)
    for clean in (dates.clean, dates.timestamp):
        values, problems = clean(Cells(text, Field("day"), Profile(), habit), date(2025, 6, 1))
        assert {*values.is_null().arg_true()} <= {*problems["row"]}
        assert all(date.fromisoformat(value[:10]) for value in values.drop_nulls())
