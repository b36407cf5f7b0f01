"""Files from other countries: their days, calendars, accents, encodings and points."""

import json

import pytest

from headwater import ConfigError, Flow
from tests.values.cells import BASE, ENGLAND, harmonised

# Midnight at the start of 1 April 2020 in each place.
PARIS, TOKYO, NEW_YORK, GREENWICH = "1585692000000", "1585666800000", "1585713600000", "1585699200000"
FRANCE = "bounds: [-5.5, 41, 10, 51.5]"


@pytest.mark.parametrize(
    ("settings", "cells"),
    [
        ("time-zone: Europe/Paris", [PARIS, GREENWICH, "2020-03-31T22:00:00Z", "2020-03-31T23:12:05Z"]),
        ("time-zone: Asia/Tokyo", [TOKYO, "2020-04-01T23:30:00-05:00", "2020-04-01 23:30"]),
        ("time-zone: America/New_York", [NEW_YORK, GREENWICH, "2020-04-02T01:30:00Z"]),
        (FRANCE, [PARIS, GREENWICH, "2020-03-31T22:00:00Z", "2020-04-01T15:00:00Z"]),
        ("bounds: [122, 20, 154, 46]", [TOKYO, "2020-04-01T22:00:00Z"]),
        ("bounds: [-80, 40, -71, 45]", [NEW_YORK, "2020-04-01T22:00:00Z"]),
    ],
)
def test_a_moment_in_utc_gets_its_local_day(site, settings, cells):
    assert harmonised(site, "date", cells, settings) == dict.fromkeys(cells, "2020-04-01")


def test_a_day_that_nothing_settles_is_not_guessed(site):
    expected = {
        PARIS: (None, "ambiguous day"),
        "2020-03-31T22:00:00Z": ("2020-03-31", "doubtful day"),
        "2020-03-31T12:00:00Z": "2020-03-31",
        NEW_YORK: "2020-04-01",
    }
    assert harmonised(site, "date", expected, BASE) == expected


def test_england_keeps_the_utc_day_unless_it_is_given_a_zone(site):
    summer = "2020-03-31T23:00:00Z"
    assert harmonised(site, "date", [summer], ENGLAND) == {summer: "2020-03-31"}
    assert harmonised(site, "date", [summer], f"{ENGLAND}\ntime-zone: Europe/London") == {
        summer: "2020-04-01"
    }


def test_a_local_timestamp_moves_to_utc(site):
    expected = {
        "2020-07-01 12:00": "2020-07-01T10:00:00Z",
        "2020-01-01T12:00:00-05:00": "2020-01-01T17:00:00Z",
        "2020-10-25 02:30": "2020-10-25T00:30:00Z",
        "2020-03-29 02:30": "2020-03-29T01:30:00Z",
        PARIS: "2020-03-31T22:00:00Z",
        "soon": (None, "invalid timestamp"),
    }
    assert harmonised(site, "timestamp", expected, "time-zone: Europe/Paris") == expected


def test_an_unknown_zone_is_refused_at_its_line(site):
    with pytest.raises(ConfigError, match=r"places.yaml:1: there is no time zone 'Paris'"):
        harmonised(site, "date", [PARIS], "time-zone: Paris")


def test_a_date_in_an_esri_file_keeps_its_day(site):
    site.declare(f"{FRANCE}\nfields: {{reference: text, planted: date}}")
    layer = {
        "geometryType": "esriGeometryPoint",
        "fields": [
            {"name": "reference", "type": "esriFieldTypeString"},
            {"name": "planted", "type": "esriFieldTypeDate"},
        ],
        "features": [
            {"attributes": {"reference": "a", "planted": int(PARIS)}, "geometry": {"x": 2, "y": 48}}
        ],
    }
    assert site.check(json.dumps(layer)).entries["planted"].item() == "2020-04-01"


def test_years_that_come_first(site):
    cells = [
        "2019年5月1日",
        "2019년 5월 1일",
        "令和元年5月1日",
        "R1.5.1",
        "19/05/01",
        "2019年5月",
        "2019年5月1日 9:30",
    ]
    expected = dict.fromkeys(cells, "2019-05-01") | {"01/02/2019": (None, "ambiguous date")}
    assert harmonised(site, "date", expected, "date-order: year-first") == expected


def test_accents_may_be_left_off(site):
    months = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
    dates = harmonised(site, "date", ["2 aout 2015", "2 AOÛT 2015"], f"months: [{', '.join(months.split())}]")
    assert set(dates.values()) == {"2015-08-02"}
    expected = {"CHENE": "Chêne", "pêche": "Pêche", "peche": ("peche", "invalid category value")}
    assert harmonised(site, "{categories: [Chêne, Pêche, Péché]}", expected) == expected


def test_a_bare_point_needs_bounds(site):
    paris = "POINT (2.35 48.85)"
    expected = {"48.85, 2.35": paris, "(48.85,2.35)": paris, "2.35, 48.85": (paris, "WGS84 flipped")}
    assert harmonised(site, "point", expected, FRANCE) == expected
    assert harmonised(site, "point", ["48.85, 2.35"]) == {"48.85, 2.35": (None, "invalid WKT")}


def test_shift_jis_means_what_windows_writes(site):
    site.declare("encoding: shift_jis\nfields: {reference: text}")
    assert site.check("reference\n髙橋①\n".encode("cp932")).entries["reference"].item() == "髙橋①"


def test_add_keeps_a_publishers_own_encoding_and_crs(site):
    site.declare("fields:\n  reference: {columns: [番号]}\n  point: {type: point, x: x, y: y}")
    file = site.write("a.csv", "番号,x,y\n港,-5992.9,-35363.2\n".encode("euc_jp"))
    for _ in range(2):
        site.api.add(file, "places", "local-authority:A", convert={"encoding": "euc-jp", "crs": "EPSG:6677"})
    site.api.build()
    assert site.rows("select reference, round(min_x, 2), round(min_y, 2) from places") == [
        ("港", 139.77, 35.68)
    ]
    assert len((site.root / "pipeline/places/convert.csv").read_text().splitlines()) == 2


def test_a_flow_has_the_same_habits(site):
    site.write(
        "a.csv",
        "at;own;ok\n2020-07-01T12:00:00;01|07|2020 12h00;oui\n2020-07-01T10:00:00Z;;\n1/7/20 12:00;;\n",
    )
    fields = {"at": "timestamp", "own": {"type": "timestamp", "format": "%d|%m|%Y %Hh%M"}, "ok": "flag"}
    habits = {"time_zone": "Europe/Paris", "date_order": "day-first", "yes_words": ["oui"]}
    flow = Flow("f").add("inbox", "files", path="a.csv").add("types", "convert", fields=fields, **habits)
    site.api.run(flow.add("times", "table"))
    assert site.rows('select hour("at"), hour(own), ok from times') == [
        (10, 10, True),
        *[(10, None, None)] * 2,
    ]


def test_a_date_may_end_with_a_full_stop_or_the_word_for_year(site):
    cells = ["24.05.2020.", "24.05.2020 r.", "24.05.2020r", "24 May 2020 roku", "24.05.2020 \u0433. 14:30"]
    cells += ["2020. 05. 24.", "2020. 5. 24. 9:05", "2020. May 24.", "2020-May-24"]
    assert harmonised(site, "date", cells, BASE) == dict.fromkeys(cells, "2020-05-24")
    wrong = ["24.05.2020.5", "24.05.2020 rok 3", "2020. 05."]
    assert harmonised(site, "date", wrong, BASE) == dict.fromkeys(wrong, (None, "invalid date"))


def test_a_month_may_be_a_roman_numeral(site):
    days = {
        "4.V.2020": "05",
        "4. XII. 2020": "12",
        "4 viii 2020 r.": "08",
        "4-IX-20": "09",
        "2020. II. 4.": "02",
    }
    assert harmonised(site, "date", list(days), BASE) == {cell: f"2020-{n}-04" for cell, n in days.items()}
    wrong = ["4.XIII.2020", "4 IIII 2020", "31.IV.2020", "V 2020"]
    assert harmonised(site, "date", wrong, BASE) == dict.fromkeys(wrong, (None, "invalid date"))


def test_a_time_may_have_full_stops_only_after_a_date(site):
    cells = {
        "24.5.2020 14.30": "14:30:00",
        "2020-05-24 9.05.07": "09:05:07",
        "24 May 2020 2.30 pm": "14:30:00",
        "2020-05-24 14.30.15.250000": "14:30:15.25",
    }
    assert harmonised(site, "timestamp", list(cells), BASE) == {
        c: f"2020-05-24T{t}" for c, t in cells.items()
    }
    wrong = ["24.5.2020 14.75", "24.5.2020 14.305", "20.05.20 21.05.20", "20.5.2020 21.05.2020"]
    assert harmonised(site, "timestamp", wrong, BASE) == dict.fromkeys(wrong, (None, "invalid timestamp"))
    assert harmonised(site, "time", ["14.30"], BASE) == {"14.30": (None, "invalid time")}
