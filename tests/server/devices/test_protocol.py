import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest
from onesaitplatform.iotbroker import DigitalClient

from headwater.server.devices.sessions import IDLE_SECONDS, Session, Sessions
from tests.flows.conftest import eventually
from tests.ontologies.samples import SCHEMA, station, stations

JOIN, STATIONS = "/iot-broker/rest/client/join", "/iot-broker/rest/ontology/stations"


@pytest.fixture
def token(site):
    return stations(site)


def joined(served, token, device="dock"):
    client = served.client()
    reply = client.get(JOIN, params={"token": token, "clientPlatform": device, "clientPlatformId": "1"})
    client.headers["Authorization"] = reply.raise_for_status().json()["sessionKey"]
    return client


def said(response):
    return response.status_code, response.text


def ask(client, sql, path=STATIONS):
    return client.get(path, params={"query": sql, "queryType": "SQL"})


def test_onesaits_own_client(served, token, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    client = DigitalClient("127.0.0.1", httpx.URL(served.url).port, "dock", token)
    assert client.join("dock", "wrong") == (False, "No SessionKey granted")
    assert client.join("dock", token) == (True, {"sessionKey": client.session_key})
    ok, one = client.insert("stations", [station(0, unlisted=[1])])
    assert (ok, list(one)) == (True, ["id"])
    ok, many = client.insert("stations", list(map(station, range(1, 4500))))
    assert (ok, many["nInserted"], len(set(many["inserted"]))) == (True, 4499, 4499)
    ok, reason = client.insert("stations", [station(5000), station("x")])
    assert (ok, reason[:22]) == (False, "Error processing data:")
    ok, [found] = client.query("stations", "select * from stations as c where c.station.id = 0", "SQL")
    assert (found.pop("_id"), found.pop("contextData")["deviceTemplate"]) == (one["id"], "dock")
    assert found == station(0, unlisted=[1])
    ok, everything = client.query_batch("stations", "select * from stations", "SQL")
    assert [own["_id"] for own in everything] == [one["id"], *many["inserted"]]
    assert client.query("other", "select 1", "SQL") == (False, "Unauthorized ontology")
    assert client.leave() == (True, '{"message":"Disconnected"}')


def test_refusals_are_bare_messages(site, served, token):
    site.api.add_ontology("other", {"a": "string"})
    reader = site.api.add_device("reader", read=["stations"]).token
    client, public = joined(served, token), served.client()
    assert said(public.get(JOIN, params={"token": token, "clientPlatform": "reader"})) == (
        401,
        "No SessionKey granted",
    )
    assert public.get(JOIN, params={"token": "", "clientPlatform": "dock"}).status_code == 400
    for caller in (public, served.client(headers={"Authorization": token})):
        assert said(caller.post(STATIONS, content="{")) == (401, "Invalid SessionKey")
    for caller, name in ((client, "other"), (client, "none"), (joined(served, reader, "reader"), "stations")):
        assert said(caller.post(STATIONS.replace("stations", name), content="{")) == (
            403,
            "Unauthorized ontology",
        )
    for body in (
        b"",
        b"{",
        b"null",
        b"[[]]",
        b'{"station": "\xff"}',
        b"[" * 10**5,
        b'{"a": NaN}',
        b'{"a": 1e999}',
    ):
        response = client.post(STATIONS, content=body)
        assert (response.status_code, response.text[:22]) == (400, "Error processing data:")
    assert said(client.post(STATIONS, json=[], params={"tags": "{}"})) == (200, "{}")
    assert (
        client.get(STATIONS, params={"query": "db.stations.find({})", "queryType": "NATIVE"}).status_code
        == 400
    )
    assert client.get("/api/devices").status_code == 403
    assert client.get(JOIN, params={"token": token, "clientPlatform": "dock"}).status_code == 200
    client.get("/iot-broker/rest/client/leave")
    assert said(client.post(STATIONS, json=station(1))) == (401, "Invalid SessionKey")
    assert site.rows("from stations") == []


def test_changes_by_another_process_hold_at_once(site, served, token):
    client = joined(served, token)
    assert client.post(STATIONS, json=station(1)).status_code == 200
    site.api.change_ontology("stations", schema=SCHEMA | {"maxProperties": 1})
    assert client.post(STATIONS, json=station(1) | {"more": 1}).status_code == 400
    site.api.change_device("dock", write=[])
    assert client.post(STATIONS, json=station(1)).status_code == 403
    site.api.revoke_device_token("dock", site.api.devices()[0].tokens[0].id)
    assert said(ask(client, "select 1")) == (401, "Invalid SessionKey")


def test_queries(site, served, token):
    site.api.add_ontology("flat-one", {"tags": "array", "at": "timestamp"})
    site.api.insert("flat-one", document := {"tags": ["a"], "at": "2024-01-01T01:00:00+01:00"})
    site.api.change_device("dock", read=["stations", "flat-one"])
    client = joined(served, token)
    client.post(STATIONS, json=[station(1, bike_stands=4), station(2, bike_stands=6)])
    for sql, rows in {
        "select sum(bike_stands) as n, count(*) as c from stations; -- é": [{"n": 10, "c": 2}],
        "select c.station.id from STATIONS c order by c.station.id desc offset 0 limit 1": [{"id": 2}],
        "with s as (select id from stations) select 'é;' as t from s where id = 1;": [{"t": "é;"}],
        "select * from stations where id > 5": [],
        'select tags from "flat-one"': [{"tags": ["a"]}],
        "select 'x' as tags, id from flat_one, stations where id = 1": [{"tags": "x", "id": 1}],
    }.items():
        assert ask(client, sql).json() == rows, sql
    [found] = client.post(f"{STATIONS}/query", params={"query": "select * from flat_one"}).json()
    assert found.items() >= document.items()


def test_a_query_reaches_only_what_the_device_may_read(site, served, token):
    site.api.add_ontology("hidden", {"word": "string"})
    site.api.insert("hidden", {"word": "swordfish"})
    site.api.change_device("dock", write=["stations", "hidden"])
    client, file = joined(served, token), site.write("own.csv", "word\nswordfish\n")
    for sql in (
        "select * from hidden",
        "select * from stations, headwater.trace_hidden",
        "select * from headwater.run",
        f"select * from stations, read_csv('{file}')",
        "delete from stations",
        "select 1 from stations) union all (select word from hidden",
        "selec",
        "",
    ):
        response = ask(client, sql)
        assert (response.status_code, "swordfish" in response.text) == (400, False), sql


def test_an_insert_with_a_key_is_stored_once(site, served, token):
    client, bulk, key = joined(served, token), [station(1), station(2)], {"Idempotency-Key": "a"}
    with ThreadPoolExecutor(4) as threads:
        replies = set(threads.map(lambda _: said(client.post(STATIONS, json=bulk, headers=key)), range(8)))
    assert [status for status, _ in replies] == [200]
    assert client.post(STATIONS, json=bulk[:1], headers=key).status_code == 400
    assert site.rows("select id from stations") == [(1,), (2,)]


def test_what_was_acknowledged_outlives_a_kill(site, serve, token):
    served, numbers, acknowledged = serve(process=True), count(0, 200), []

    def insert(client):
        with suppress(httpx.TransportError):
            for first in numbers:
                reply = client.post(STATIONS, json=list(map(station, range(first, first + 200))))
                acknowledged.extend(reply.json()["inserted"])

    threads = [threading.Thread(target=insert, args=[joined(served, token)]) for _ in range(4)]
    for thread in threads:
        thread.start()
    eventually(lambda: len(acknowledged) > 60_000)
    served.process.kill()
    for thread in threads:
        thread.join()
    listing = ("query", "select _id from headwater.trace_stations", "--format", "json")
    stored = [json.loads(line)["_id"] for line in site.run(*listing).stdout.splitlines()]
    assert set(acknowledged) <= set(stored)
    assert (len(stored) % 200, len(set(stored))) == (0, len(stored))
    assert token not in served.log
    serve().stop()
    assert site.api.query("select _id from headwater.trace_stations")["_id"].to_list() == stored


def test_a_session_ends_when_it_has_been_idle():
    now = [0.0]
    sessions = Sessions(lambda: now[0])
    busy, idle = (sessions.open(Session("dock", "1")) for _ in range(2))
    for _ in range(2):
        now[0] += IDLE_SECONDS - 1
        assert sessions.renew(busy)
    assert sessions.renew(idle) is None
