"""The shared exports, on input made here."""

import csv
import json

import pytest


@pytest.fixture
def real(shared):
    return shared / "flows/streamsets"


def test_citi_bike_gives_a_row_a_station(site, real, service):
    stations = [
        {"station_id": "007", "bikes": 3, "kinds": {"electric": 1}, "keys": ["a", "b"], "open": True},
        {"station_id": "8", "bikes": 0, "kinds": {}, "keys": [], "open": False},
    ]
    service.answer = lambda _: {"last_updated": 17, "ttl": 5, "data": {"stations": stations, "city": "N"}}
    said = site.run("import", "streamsets", real / "citibike_http_poll.json", "--name", "citi")
    assert said.returncode == 0
    assert "headwater run citi --once" in said.stdout
    ran = site.run("run", "citi", "--once", "--set", f"url={service.url}", "--set", f"output={site.root}/o")
    assert ran.returncode == 0, ran.stderr
    with (site.root / "o/citi.csv").open() as file:
        rows = [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(file)]
    both = {"last_updated": "17", "ttl": "5", "data_city": "N"}
    first = {"station_id": "007", "bikes": "3", "kinds_electric": "1", "keys_0": "a", "keys_1": "b"}
    assert rows == [
        both | first | {"open": "true"},
        both | {"station_id": "8", "bikes": "0", "open": "false"},
    ]


def test_taxi_routes_masks_and_converts(site, real, exports):
    header = "payment_type,credit_card,fare_amount,pickup_datetime,dropoff_datetime"
    rides = [
        "CRD,4111111111111234,6.5",
        "CRD,3600000009876,1",
        "CRD,,2",
        "CSH,,7",
        "UNK,,1",
        "CSH,,lots",
        "CSH,,",
    ]
    lines = [f"{ride},2020-03-04 05:06:07,2020-03-04 05:16:00,0,0,0,0,9" for ride in rides]
    header += ",tip_amount,tolls_amount,surcharge,mta_tax,total_amount"
    site.write("in/nyc_taxi_data.csv", "\n".join([header, *lines]))
    site.api.import_streamsets(real / "nyc_taxi_selector.json", name="taxi")
    run = site.api.run("taxi", {"folder": site.root / "in", "output": site.root / "o"})
    rows = sorted(exports.written("o/taxi.jsonl"), key=lambda row: row["fare_amount"])
    assert [(row["fare_amount"], row["credit_card"], row.get("type")) for row in rows] == [
        (1, "xxxxxxxxx9876", "Diners Club"),
        (2, "", "Other"),
        (6.5, "xxxxxxxxxxxx1234", "Visa"),
        (7, "", None),
    ]
    assert (rows[3]["credit_card_type"], rows[3]["date_portion"]) == ("'na'", "2020-03-04")
    assert rows[0]["pickup_datetime"].startswith("2020-03-04T05:06:07")
    assert (run.total.written, run.total.trashed, run.total.rejected) == (4, 1, 2)


def test_tweets_are_trimmed_flattened_and_renamed(site, real, exports):
    point = {"type": "Point", "coordinates": [1.5, -2]}
    posts = [
        {"id": 1, "text": "one", "user": {"screen_name": "a", "name": "A", "id": 9}, "geo": point},
        {"id": 2, "text": "two", "user": {"screen_name": None, "name": "B"}, "geo": None},
        {"id": 3, "text": "no user"},
    ]
    site.write("in/page.json", json.dumps({"statuses": posts, "more": 1}, indent=1) + '{"statuses": []}')
    imported = site.api.import_streamsets(real / "tweets_keep_rename.json")
    assert imported.parameters["folder"] is None
    run = site.api.run(imported.name, {"folder": site.root / "in", "output": site.root / "o"})
    place = {"geo_type": "Point", "geo_coordinates_0": 1.5, "geo_coordinates_1": -2}
    assert exports.written("o/tweets-curated.jsonl") == [
        {"text": "one", "user_screenname": "a", "user_name": "A"} | place,
        {"text": "two", "user_name": "B"},
    ]
    assert run.total.rejected == 1


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("aws_reports_jdbc", ["AmazonS3_01", "GroovyEvaluator_01", "JDBCQuery_01", "JDBCProducer_01"]),
        ("onesait_log_processor", ["Directory_01", "FieldMapper_01"]),
        ("edge_fragments", ["DevRandomRecordSource_01", "JavaScriptEvaluator_01"]),
    ],
)
def test_the_others_name_what_is_left_and_do_not_run(site, real, name, named):
    said = site.run("import", "streamsets", real / f"{name}.json")
    assert said.returncode == 0
    assert all(stage in said.stdout for stage in named)
    ran = site.run("run", name)
    assert ran.returncode == 2
    assert "could not be translated" in ran.stderr
