from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_times_keep_their_fraction_and_offset(site, profile):
    table = kept("00:00:00", "23:59:59.123456789", "14:30:00Z", "14:30:00+05:30", "14:30:00-00:30") | {
        "9:05": "09:05:00",
        "2:30 PM": "14:30:00",
        "12:00am": "00:00:00",
        "12:00 pm": "12:00:00",
        "14:30:00.500": "14:30:00.5",
        "14:30-0330": "14:30:00-03:30",
    }
    table |= refused("invalid time", "25:00", "12:60", "12:00:61", "13:00 pm", "noon", "2020-01-01", "1430")
    assert harmonised(site, "time", table, profile) == table
