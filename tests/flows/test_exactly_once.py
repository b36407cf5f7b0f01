import itertools
import json
import random
import signal
import threading
import time

import pytest

import headwater
from headwater import Flow
from headwater.flows.intake import Intake
from headwater.publish.target import UnavailableError
from tests.flows.conftest import eventually

POLLED = """
parameters: {url: , connection: ""}
stages:
  feed: {type: http, url: "${url}", every: 0}
  types: {type: convert, fields: {n: integer}}
  taken: {type: table, connection: "${connection}", batch-size: 2}
  copy: {type: table, from: types}
"""


def numbered_polls(web):
    polls = itertools.count()
    return web.at(
        "/",
        lambda _: json.dumps([{"poll": p, "n": n} for p in [next(polls)] for n in (1, 2, 3, "x")]).encode(),
    )


def assert_every_poll_is_there_once(site, sql):
    [(arrived,)] = site.rows("select count(*) from headwater.arrival")
    for rows in (
        sql("select count(*) from taken group by poll"),
        site.rows("select count(*) from copy group by poll"),
    ):
        assert rows == [(3,)] * arrived
    assert site.rows("select count(*), count(distinct resource) from headwater.rejected") == [
        (arrived, arrived)
    ]


def test_kills_neither_lose_nor_repeat_rows(site, web, place):
    (connection, sql), url, chance = place, numbered_polls(web), random.Random(1)
    site.flow(POLLED)
    for _ in range(3):
        asked = len(web.asked)
        with site.start("run", "test", "--set", f"url={url}", "--set", f"connection={connection}") as process:
            eventually(lambda asked=asked: len(web.asked) > asked + 1)
            time.sleep(chance.uniform(0, 0.1))
            process.kill()
    assert [flow.last_run.status for flow in site.api.flows() if flow.name == "test"] == ["stopped"]
    site.api.run("test", {"url": url, "connection": connection}, once=True)
    assert_every_poll_is_there_once(site, sql)


@pytest.mark.parametrize(
    "step", ["publish.tables.WorkspaceTables.commit", "store.catalogue.Catalogue.publish"]
)
def test_a_run_that_dies_after_the_database_has_committed_is_finished_by_the_next(site, web, place, step):
    (connection, sql), url = place, numbered_polls(web)
    site.flow(POLLED)
    parameters = {"url": url, "connection": connection}
    site.api.run("test", parameters, once=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"headwater.{step}", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.api.run("test", parameters, once=True)
    assert site.rows("select count(*) from copy") == [(3,)]
    site.api.run("test", parameters, once=True)
    assert_every_poll_is_there_once(site, sql)
    assert site.rows("select count(*) from copy") == [(9,)]


def test_a_reply_that_is_kept_as_a_stop_comes_is_committed_by_the_next_run(site, web, monkeypatch):
    stop, record = threading.Event(), Intake.record
    monkeypatch.setattr(Intake, "record", lambda *given, **more: stop.set() or record(*given, **more))
    url = web.at("/", b'[{"poll": 0}]', b'[{"poll": 1}]')
    flow = Flow("test").add("o", "http", url=url, every=0).add("taken", "table")
    stopped = site.api.run(flow, stop=stop)
    assert (stopped.status, stopped.commits) == ("stopped", 0)
    assert site.rows("select count(*) from headwater.arrival") == [(1,)]
    site.api.run(flow, once=True)
    assert site.rows("from taken order by poll") == [(0,), (1,)]


def test_a_database_that_goes_away_is_waited_for(site, web, server, monkeypatch):
    database = server.database()
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", database.url)
    site.flow(POLLED)
    parameters = {"url": numbered_polls(web), "connection": "db"}
    with site.running("test", parameters) as reports:
        eventually(lambda: reports and reports[-1].commits)
        with server.stopped():
            eventually(lambda: reports[-1].status == "waiting")
            before = reports[-1].commits
        eventually(lambda: reports[-1].commits > before + 1)
    site.api.run("test", parameters, once=True)
    assert_every_poll_is_there_once(site, database.sql)


def test_a_polling_flow_waits_for_its_catalogue(site, web, postgresql, monkeypatch):
    monkeypatch.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
    site.flow(POLLED)
    with site.running("test", parameters := {"url": numbered_polls(web)}) as reports:
        eventually(lambda: reports and reports[-1].commits)
        with postgresql.stopped():
            eventually(lambda: reports[-1].status == "waiting", 90)
            before = reports[-1].commits
        eventually(lambda: reports[-1].commits > before + 1)
    site.api.run("test", parameters, once=True)
    assert_every_poll_is_there_once(site, site.rows)


def test_a_database_that_has_never_answered_is_given_up_on(site, postgresql, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", postgresql.database().url)
    monkeypatch.setattr("headwater.flows.targets.FIRST_CONTACT_SECONDS", 0.2)
    with postgresql.stopped(), pytest.raises(UnavailableError):
        site.api.run(Flow("test").add("o", "sql", query="select 1 as n").add("t", "table", connection="db"))


def test_failed_polls_are_counted_and_the_next_goes_ahead(site, web):
    url = web.at("/", b'[{"n": 1}]', (404, b""), b'[{"n": ', b'[{"n": 2}]', b"[]")
    with site.running(Flow("test").add("o", "http", url=url, every=0.01).add("taken", "table")) as reports:
        eventually(lambda: reports and reports[-1].commits > 2)
    assert (site.rows("from taken"), reports[-1].errors) == ([(1,), (2,)], 2)
    with pytest.raises(headwater.HeadwaterError, match="401"):
        site.api.run(
            Flow("test").add("o", "http", url=web.at("/", (401, b"")), every=1).add("taken", "table")
        )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_polling_flow_well(site, web, number):
    site.flow(POLLED)
    with site.start("run", "test", "--set", f"url={numbered_polls(web)}", "--format", "json") as process:
        eventually(lambda: len(web.asked) > 2)
        process.send_signal(number)
        run = json.loads(process.communicate()[0])
    assert (process.returncode, run["status"]) == (0, "stopped")
    assert site.rows("select count(*) from taken") == [(3 * run["commits"],)]
    assert site.rows("select status, rows_in from headwater.run") == [("stopped", 4 * run["commits"])]


def test_a_file_that_comes_after_such_a_death_does_not_bring_the_last_one_again(site, place):
    connection, sql = place
    flow = Flow("test").add("o", "files", path="in").add("taken", "table", connection=connection)
    site.write("in/a.csv", "n\n1\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("headwater.store.catalogue.Catalogue.publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.api.run(flow)
    site.write("in/b.csv", "n\n2\n")
    site.api.run(flow)
    assert sql("select n from taken order by n") == [("1",), ("2",)]
