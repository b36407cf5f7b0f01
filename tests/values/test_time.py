from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_times_keep_their_fraction_and_go_to_utc(site, profile):
    table = kept("00:00:00", "23:59:59.123456789", "14:30:00Z") | {
        "14:30:00+05:30": "09:00:00Z",
        "14:30:00-00:30": "15:00:00Z",
        "9:05": "09:05:00",
        "2:30 PM": "14:30:00",
        "12:00am": "00:00:00",
        "12:00 pm": "12:00:00",
        "14:30:00.500": "14:30:00.5",
        "14:30-0330": "18:00:00Z",
    }
    table |= refused("invalid time", "25:00", "12:60", "12:00:61", "13:00 pm", "noon", "2020-01-01", "1430")
    assert harmonised(site, "time", table, profile) == table


def test_an_impossible_offset_is_invalid(site):
    times = refused("invalid time", "14:30+25:00", "14:30+99:99")
    stamps = refused("invalid timestamp", "2024-03-31T14:30:00+99:99")
    assert harmonised(site, "time", times) | harmonised(site, "timestamp", stamps) == times | stamps


def test_a_time_keeps_its_offset_in_sql(site):
    site.declare("fields: {reference: text, opens: time}")
    site.resource("reference,opens\na,14:30:00+05:30\nb,14:30:00Z\n")
    site.api.assign("places")
    site.api.build()
    assert site.rows("SELECT count(DISTINCT opens) FROM places") == [(2,)]
