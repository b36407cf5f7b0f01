from datetime import datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_an_offset_gives_utc_and_a_local_time_stays_local(site, profile):
    table = kept("2024-03-31T14:30:00Z", "2024-03-31T14:30:00", "2024-03-31T14:30:00.123456789Z") | {
        "2024-03-31 14:30": "2024-03-31T14:30:00",
        "2024-03-31": "2024-03-31T00:00:00",
        "2024-01-01T00:30:00+01:00": "2023-12-31T23:30:00Z",
        "2024-02-28T22:00:00-03:30": "2024-02-29T01:30:00Z",
        "31/03/2024 2:30 pm": "2024-03-31T14:30:00",
        "Sun, 31 Mar 2024 14:30:00 GMT": "2024-03-31T14:30:00Z",
        "1711895400": "2024-03-31T14:30:00Z",
        "1711895400050": "2024-03-31T14:30:00.05Z",
        "45382.5": "2024-03-31T12:00:00",
    }
    table |= refused("invalid timestamp", "2024-02-30T10:00:00", "2024-03-31T25:00:00", "14:30", "now")
    assert harmonised(site, "timestamp", table, profile) == table


@settings(max_examples=5)
@given(st.lists(st.datetimes(), min_size=30, max_size=60))
def test_the_base_profile_keeps_any_moment(site, moments):
    found = harmonised(site, "timestamp", [moment.isoformat() for moment in moments])
    assert set(map(datetime.fromisoformat, found.values())) == set(moments)


def test_a_timestamp_past_the_year_9999_does_not_break_the_table(site):
    site.declare("fields: {reference: text, seen: timestamp}")
    site.resource("reference,seen\na,9999-12-31T23:59:59-05:00\nb,2024-01-01T00:00:00Z\n")
    site.api.assign("places")
    site.api.build()
    assert site.rows("SELECT count(*) FROM places WHERE seen < '2025-01-01'") == [(1,)]
