"""The server, while a device inserts, a provider uploads and a flow polls."""

import itertools
import json
import random
import re
import signal
import time
from contextlib import ExitStack, suppress
from threading import Event, Thread

import httpx
import psutil
import pytest

from tests.conftest import Site
from tests.faults.victims import SEED, TIMES, until
from tests.ontologies.samples import station, stations
from tests.providers.supplying import HEADER, Supplier
from tests.serving import Served

JOIN, STATIONS = "/iot-broker/rest/client/join", "/iot-broker/rest/ontology/stations"
POLLED = "stages:\n  feed: {type: http, url: '%s', every: 0.2}\n  taken: {type: table}\n"


class Busy:
    """Each sender repeats what has not been acknowledged, as a real one would."""

    def __init__(self, site, nursery, web):
        self.site, self._nursery, self.web = site, nursery, web
        self._series, self._device = Supplier(site).key, stations(site)
        polls = itertools.count()
        site.write(
            "flows/test.yaml", POLLED % web.at("/", lambda _: json.dumps([{"n": next(polls)}]).encode())
        )
        self.client = httpx.Client(timeout=60, trust_env=False, verify=False)
        self._token = {"Authorization": f"Bearer {Served(site, ExitStack()).token('provider')}"}
        self.inserted, self.uploaded, self.refusals = [], [], set()

    def start(self):
        self.victim = self._nursery.start(self.site, "serve", "--port", 0, "--no-ftp", "--no-log-requests")
        until(lambda: "Ctrl-C" in self.victim.output or self.victim.ended)
        self.client.base_url = re.search(r"Web +(\S+)", self.victim.output)[1]
        joined = self.client.get(
            JOIN, params={"token": self._device, "clientPlatform": "dock", "clientPlatformId": 1}
        )
        self._session = joined.json()["sessionKey"]

    def insert(self):
        n = len(self.inserted)
        headers = {"Authorization": self._session, "Idempotency-Key": str(n)}
        reply = self.client.post(STATIONS, json=[station(2 * n), station(2 * n + 1)], headers=headers)
        return self._noted(reply, self.inserted)

    def upload(self):
        n = len(self.uploaded)
        row = f"{HEADER}{n},Green {n},park,3,2020-05-01,-1.5,52.{n}1\n"
        reply = self.client.put(f"/api/series/{self._series}/files/{n}.csv", content=row, headers=self._token)
        return self._noted(reply, self.uploaded)

    def _noted(self, reply, acknowledged):
        acknowledged.append(reply.json()) if reply.is_success else self.refusals.add(reply.status_code)
        return reply.status_code

    def send_until_killed(self, seconds):
        sent = Event()

        def keep(send):
            with suppress(httpx.TransportError):
                while True:
                    send()
                    sent.set()

        threads = [Thread(target=keep, args=[send]) for send in (self.insert, self.upload)]
        for thread in threads:
            thread.start()
        assert sent.wait(60)
        time.sleep(seconds)
        self.victim.send(signal.SIGKILL)
        for thread in threads:
            thread.join()
        until(lambda: self.victim.ended)

    def wait_for_polls(self):
        asked = len(self.web.asked)
        until(lambda: len(self.web.asked) > asked + 1)

    def assert_all_is_there_once(self):
        """After a last insert and upload, since the ones before may have been stored and not answered."""
        assert (self.insert(), self.upload()) in ((200, 200), (200, 201))
        until(lambda: time.sleep(0.1) or not self.site.api.uploads(outcomes=["checking", "accepted"]), 120)
        self.victim.send(signal.SIGINT)
        assert self.victim.finish() == 0
        ids = [own for reply in self.inserted for own in reply["inserted"]]
        assert self.site.rows("select _id, id from headwater.trace_stations order by id") == list(
            zip(ids, itertools.count())
        )
        files = sorted((file.id, file.outcome) for file in self.site.api.uploads())
        assert files == [(reply["id"], "processed") for reply in self.uploaded]
        assert self.site.rows("select count(*) from places") == [(len(files),)]
        # The stop may have come between a reply being kept and its commit, which the next run makes.
        self.site.api.run("test", once=True)
        polled = "(select count(*) from headwater.arrival where owner = 'test')"
        [(rows, different, arrived)] = self.site.rows(
            f"select count(*), count(distinct n), {polled} from taken"
        )
        assert rows == different == arrived
        assert self.site.api.verify().problems == []


@pytest.fixture
def busy(site, nursery, web):
    with (busy := Busy(site, nursery, web)).client:
        yield busy


def test_kills_lose_nothing_that_was_acknowledged_and_leave_no_process(busy):
    chance, killed = random.Random(f"{SEED} serve"), []
    for number in range(15 * TIMES):
        if number % 15 == 13:
            busy.site.api.schedule("flow", "test")
        busy.start()
        # The flow and the uploads each have a process that takes a while to start.
        if number % 15 == 13:
            busy.insert(), busy.upload(), busy.wait_for_polls()
        busy.send_until_killed(chance.uniform(0, 0.15))
        killed.append(busy.victim)
        [(stored,)] = busy.site.rows("select count(*) from stations")
        assert stored - 2 * len(busy.inserted) in (0, 2)
    assert {victim.finish() for victim in killed} == {-signal.SIGKILL}
    busy.start()
    busy.wait_for_polls()
    busy.assert_all_is_there_once()
    assert not busy.refusals


def test_it_outlasts_a_crash_of_the_catalogue(postgresql, monkeypatch, request):
    monkeypatch.setenv("HEADWATER_CATALOGUE", postgresql.database().url)
    busy = request.getfixturevalue("busy")
    busy.site.api.schedule("flow", "test")
    busy.start()
    busy.wait_for_polls()
    busy.insert(), busy.upload()
    with postgresql.stopped(crash=True):
        assert (busy.insert(), busy.upload()) == (503, 503)
        time.sleep(0.5)
    busy.wait_for_polls()
    busy.assert_all_is_there_once()


def test_it_outlasts_a_full_disk(disk, nursery, web):
    with (busy := Busy(Site(disk.path / "workspace"), nursery, web)).client:
        busy.site.api.schedule("flow", "test")
        busy.start()
        busy.wait_for_polls()
        busy.insert(), busy.upload()
        with disk.full(busy.victim):
            until(lambda: busy.insert() != 200)
            busy.upload()
            time.sleep(0.5)
        assert busy.refusals == {507} or not disk.is_real
        busy.wait_for_polls()
        busy.assert_all_is_there_once()


def test_a_flow_that_ignores_a_stop_is_killed(site, serve, web, monkeypatch):
    monkeypatch.setattr("headwater.server.running.scheduler.GRACE_SECONDS", 0.2)
    site.write("flows/test.yaml", POLLED % web.url)
    admin = serve().client("admin")
    admin.post("/api/flows/test/start").raise_for_status()

    def workers():
        # A process that has just ended has no command line.
        commands = {own: own.info["cmdline"] or () for own in psutil.process_iter(["cmdline"])}
        return [child for child in psutil.Process().children() if str(site.root) in commands.get(child, ())]

    until(workers)
    [worker] = workers()
    worker.suspend()
    admin.post("/api/flows/test/stop")
    until(lambda: not worker.is_running())
    assert [(job.status, job.due) for job in site.api.jobs()] == [("stopped", None)]
