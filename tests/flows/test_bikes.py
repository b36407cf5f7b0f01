import json

import pytest

from headwater.api.demo.feed import stations

KEY = "s3cr3tK3y"


def poll(site, url, *more):
    return site.run("run", "bikes", "--once", "--set", f"url={url}", *more)


def test_one_city_in_any_letter_case_and_an_unchanged_poll_keeps_no_new_original(site, web):
    feed = stations(2400)
    feed[0]["contract_name"] = "SEVILLE"
    url = web.at("/", json.dumps(feed).encode())
    assert [poll(site, url).returncode for _ in range(2)] == [0, 0]
    wanted = [(s["contract_name"], s["number"], s["bike_stands"], s["available_bikes"]) for s in feed[::4]]
    table = site.api.query("from bikes")
    assert (table.columns, table.rows()) == (["city", "id", "bike_stands", "available_bikes"], wanted * 2)
    [original] = (site.root / ".headwater/resources").iterdir()
    assert original.stat().st_size < len(json.dumps(feed)) / 5


@pytest.mark.parametrize("odd", ["many", 2.5, {"a": 1}, [1], True, 10**30])
def test_one_odd_station_is_one_rejected_row(site, web, odd):
    feed = stations(12)
    feed[4]["available_bikes"] = feed[5]["bike_stands"] = odd
    total = site.api.run("bikes", {"url": web.at("/", json.dumps(feed).encode())}, once=True).total
    assert (total.written, total.trashed, total.rejected) == (2, 9, 1)
    assert (site.rows("select id from bikes"), site.rejected("stage, line")) == ([(1,), (3,)], [("types", 5)])


def test_a_feed_without_the_city_makes_an_empty_table(site, web):
    site.api.run(
        "bikes", {"url": web.at("/", json.dumps(stations(8)).encode()), "city": "L'Aquila"}, once=True
    )
    assert site.api.query("from bikes").shape == (0, 4)


@pytest.mark.parametrize("in_url", [False, True])
def test_the_key_is_sent_and_shows_nowhere(site, web, monkeypatch, in_url):
    monkeypatch.setenv("JCDECAUX_API_KEY", "" if in_url else KEY)
    feed = json.dumps([{**stations(1)[0], "available_bikes": f"?apiKey={KEY}"}]).encode()
    url = web.at("/", feed, (403, b"")) + f"?apiKey={KEY}" * in_url
    results = [poll(site, url, "--format", "json"), poll(site, url), site.run("flows")]
    assert [result.returncode for result in results] == [0, 1, 0]
    assert [asked.path for asked in web.asked] == [f"/?apiKey={KEY}"] * 2
    shown = [result.stdout + result.stderr for result in results] + [str(site.rejected("*"))]
    assert not any(KEY in text for text in shown)
    assert not any(KEY.encode() in path.read_bytes() for path in site.root.rglob("*") if path.is_file())


def test_preview_shows_each_stage_and_writes_nothing(site, web):
    before, url = set(site.root.rglob("*")), web.at("/", json.dumps(stations(8)).encode())
    result = site.run("preview", "bikes", "--set", f"url={url}", "--format", "json")
    samples = {sample["stage"]: sample for sample in map(json.loads, result.stdout.splitlines())}
    assert (samples["names"]["entering"][0]["number"], samples["names"]["leaving"][""][0]["id"]) == (1, 1)
    assert samples["cities"]["leaving"]["others"][0]["contract_name"] == "lyon"
    assert "bikes (table): 2 in, 2 to write" in site.run("preview", "bikes", "--set", f"url={url}").stdout
    assert set(site.root.rglob("*")) == before


@pytest.mark.parametrize(
    ("file", "city", "count"), [("toulouse_2016", "toulouse", 280), ("lund_2015", "LUND", 17)]
)
def test_real_feeds(site, web, shared, file, city, count):
    url = web.at("/", (shared / f"flows/jcdecaux_stations_{file}.json").read_bytes())
    site.api.run("bikes", {"url": url, "city": city}, once=True)
    assert site.rows("select count(distinct id), count(available_bikes) from bikes") == [(count, count)]


@pytest.mark.parametrize(
    ("odd", "rejected"),
    [
        ("[1]", 1),
        ('{"contract_name": "seville", "number": 9, "bike_stands": NaN, "name": "NaN"}', 1),
        (r'{"contract_name": "lyon", "name": "\ud83d\ude00 \\ud83d \ud83d"}', 0),
    ],
)
def test_one_station_that_is_hardly_json_does_not_fail_the_poll(site, web, odd, rejected):
    url = web.at("/", f"[{odd},{json.dumps(stations(8))[1:]}".encode())
    total = site.api.run("bikes", {"url": url}, once=True).total
    assert (total.written, total.rejected) == (2, rejected)
