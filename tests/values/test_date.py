from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.values.cells import BASE, ENGLAND, both_profiles, harmonised, kept, refused

SWAPPED = "day and month swapped"


@both_profiles
def test_every_listed_spelling_is_read(site, profile):
    spellings = {
        "2017-03-23": [
            *("2017-03-23", "2017-3-23", "2017/03/23", "2017.03.23", "2017 03 23", "20170323", "2017-03-23Z"),
            *(
                "2017-03-23T10:20:30",
                "2017-03-23 10:20",
                "2017-03-23T23:59:59.999Z",
                "2017/03/23 00:00:00+00",
            ),
            *(
                "2017-03-23T00:30:00+01:00",
                '"2017-03-23"',
                "2017-03-23,",
                "23/03/2017",
                "23-3-17",
                "23.03.17",
            ),
            *("23/03/2017 10:20", "23-Mar-17", "23 March 2017", "23 MAR 2017", "Mar 23, 2017"),
            *("Thu, 23 Mar 2017 10:20:30 GMT", "Thursday, 23-Mar-17 10:20:30 GMT"),
            *("1490264430", "1490264430000", "42817"),
        ],
        "2017-03-01": ["Mar-17", "March 2017", "Mar 2017", "2017-03"],
        "2017-01-01": ["2017"],
        "1969-01-13": ["13/01/69", "13-Jan-69"],
        "2068-01-13": ["13/01/68"],
        "2000-02-29": ["29/02/00"],
        "1960-01-01": ["-315619200000"],
    }
    table = {cell: day for day, cells in spellings.items() for cell in cells}
    assert harmonised(site, "date", table, profile) == table


@both_profiles
def test_anything_else_is_invalid(site, profile):
    table = refused(
        "invalid date",
        *(
            "soon",
            "2023-02-29",
            "31/04/2020",
            "13/13/2020",
            "2020-00-10",
            "0000-00-00",
            "20201340",
            "2020-13",
        ),
        *("32 March 2020", "3 Smarch 2020", "12", "2019/20", "1/2", "2020-01-01 or later"),
    )
    assert harmonised(site, "date", table, profile) == table


def test_a_middle_number_over_twelve_is_the_day(site):
    assert harmonised(site, "datetime", ["2017-23-03"], ENGLAND) == {"2017-23-03": ("2017-03-23", SWAPPED)}


def test_only_england_limits_the_years(site):
    table = kept("1800-01-01", "2075-06-01") | refused("far-past-date", "1799-12-31", "0001-01-01")
    table |= refused("far-future-date", "2075-06-02", "9999-12-31")
    assert harmonised(site, "date", table, ENGLAND) == table
    assert harmonised(site, "date", table) == kept(*table)


@pytest.mark.parametrize(
    ("declared", "table"),
    [
        (ENGLAND, {"03/04/2020": "2020-04-03"}),
        (ENGLAND, {"03/04/2020": "2020-03-04", "12/25/2020": "2020-12-25", "2020-03-04": "2020-03-04"}),
        (
            ENGLAND,
            {"03/04/2020": "2020-04-03", "25/12/2020": "2020-12-25", "12/26/2020": ("2020-12-26", SWAPPED)},
        ),
        (ENGLAND, {"03/04/2020": "2020-04-03", "02/30/2020": (None, "invalid date")}),
        (BASE, {"03/04/2020": "2020-04-03", "25/12/2020": "2020-12-25"}),
        (BASE, {"03/04/2020": "2020-03-04", "12/25/2020": "2020-12-25"}),
        (BASE, {"03/04/2020": (None, "ambiguous date"), "04/04/2020": "2020-04-04"}),
        ("date-order: month-first", {"03/04/2020": "2020-03-04", "3 April 2020": "2020-04-03"}),
        ("date-order: day-first", {"03/04/2020": "2020-04-03"}),
    ],
)
def test_the_column_settles_the_order_of_day_and_month(site, declared, table):
    assert harmonised(site, "date", table, declared) == table


def test_a_month_first_column_does_not_turn_its_neighbour(site):
    site.declare("profile: england\nfields: {reference: text, opened: date, closed: date}")
    entries = site.check("reference,opened,closed\na,12/25/2020,03/04/2021\nb,03/04/2020,\n").entries
    assert entries.select("opened", "closed").rows() == [("2020-12-25", "2021-04-03"), ("2020-03-04", None)]


def test_a_future_entry_date_is_replaced_by_the_day_first_seen(site):
    site.declare("profile: england\nfields: {reference: text}")
    checked = site.check("reference,entry-date\na,2025-06-01\nb,2025-06-02\n")
    assert checked.entries["entry-date"].to_list() == ["2025-06-01", "2025-06-01"]
    assert checked.issues.filter(field="entry-date").select("issue_type", "value").rows() == [
        ("future entry-date", "2025-06-02")
    ]


@settings(max_examples=6)
@given(st.lists(st.dates(date(1969, 1, 1), date(2068, 12, 31)), min_size=20, max_size=40))
def test_every_spelling_of_a_day_gives_that_day(site, days):
    forms = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%Y %m %d|%Y%m%d|%Y-%m-%dT23:59:59Z|%d/%m/%Y|%d-%m-%y|%d.%m.%y"
    forms += "|%d-%b-%y|%d %B %Y|%b %d, %Y|%a, %d %b %Y 08:00:00 GMT"
    table = {day.strftime(form): str(day) for day in days for form in forms.split("|")}
    table |= {str((day - date(1899, 12, 30)).days): str(day) for day in days}
    epochs = {(day - date(1970, 1, 1)).days * 86_400: str(day) for day in days if day.year > 1973}
    table |= {str(seconds * unit): day for seconds, day in epochs.items() for unit in (1, 1000)}
    assert harmonised(site, "date", table, ENGLAND) == table


def test_the_third_form_of_http_date_is_read(site):
    table = {"Thu Mar 23 10:20:30 2017": "2017-03-23"}
    assert harmonised(site, "date", table, ENGLAND) == table
