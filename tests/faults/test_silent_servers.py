"""Servers that hang, or cut off their replies. tests/collect has those that `collect` meets."""

import signal
import socket
import threading
from contextlib import closing

import httpx
import pytest

from headwater import Flow
from headwater.publish.database import open_database
from headwater.publish.target import UnavailableError
from headwater.workspace.connections import connection
from tests.collect.publishers import Collecting
from tests.conftest import Site
from tests.faults.victims import until
from tests.harvest.streams import Harvesting, place
from tests.ontologies.samples import stations

JOIN, STATIONS = "/iot-broker/rest/client/join", "/iot-broker/rest/ontology/stations"


@pytest.fixture
def hang():
    """An answer that never comes."""
    over = threading.Event()
    yield lambda _: over.wait() and None
    over.set()


def cut_off(request, status=200, body=b"n\n2\n3\n"):
    request.reply(status, body[:-2], {"Content-Length": len(body)})
    request.close_connection = True


def hang_up(request):
    request.close_connection = True


def polling(site, url, more=""):
    site.write(
        "flows/test.yaml", f"stages:\n  feed: {{type: http, url: '{url}'{more}}}\n  t: {{type: table}}\n"
    )
    return "run", "test"


def collecting(site, url):
    Collecting(site).endpoint(url)
    return ("collect",)


def pushing(site, url):
    Harvesting(site).harvest(place(1))
    return "graph", "push", url


def inserting(site, url):
    site.write("in/a.csv", "city,id\nLyon,1\n")
    url = url.removesuffix(JOIN)
    out = f"{{type: ontology, ontology: stations, device: dock, token-env: DOCK, url: '{url}'}}"
    site.write("flows/test.yaml", f"stages:\n  rows: {{type: files, path: in}}\n  out: {out}\n")
    return "run", "test"


@pytest.fixture
def web(web):
    web.RequestHandlerClass = type(
        "Handler", (web.RequestHandlerClass,), {"do_PUT": web.RequestHandlerClass.do_GET}
    )
    return web


@pytest.mark.parametrize("command", [collecting, polling, pushing, inserting])
def test_ctrl_c_does_not_wait_for_a_silent_server(site, nursery, web, hang, command, monkeypatch):
    monkeypatch.setenv("DOCK", "a-token")
    victim = nursery.start(site, *command(site, web.at(JOIN, hang)))
    until(lambda: web.asked or victim.ended)
    victim.send(signal.SIGINT)
    # Each would wait for two minutes or more, which is longer than this does.
    assert (victim.finish(), len(web.asked)) == (1, 1)
    assert "Error" not in victim.output


def test_a_flow_takes_no_part_of_a_reply(site, nursery, web, hang):
    url = web.at("/", b"n\n1\n", cut_off, hang, hang_up)
    arguments = polling(site, url, ", retries: 0, timeout: 1")
    assert nursery.start(site, *arguments).finish() == 0
    for cause in ("the reply was cut off", "timed out waiting", "the connection failed"):
        assert (victim := nursery.start(site, *arguments)).finish() == 1
        assert f"Error: The origin 'feed' failed: {cause}" in victim.output
    assert site.rows("from t") == [("1",)]


def test_a_push_that_gets_no_answer_fails_and_can_be_made_again(site, nursery, web, hang):
    url = web.at("/data", hang, hang_up, lambda request: cut_off(request, 500), (204, b""))
    arguments = *pushing(site, url), "--timeout", 1
    for cause in ("timed out", "Server disconnected", "HTTP 500"):
        assert (victim := nursery.start(site, *arguments)).finish() == 1
        assert f"/data failed: {cause}" in victim.output
    assert nursery.start(site, *arguments).finish() == 0
    assert len({asked.body for asked in web.asked}) == 1


def test_inserts_whose_answers_are_lost_are_stored_once(site, serve, web, hang, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCK", stations(site))
    monkeypatch.setattr("headwater.ontologies.broker._TIMEOUT", httpx.Timeout(1).as_dict())
    client = serve().client()

    def passed_on(fault=None):
        def answer(request):
            path, headers, body, _ = request.asked
            del headers["host"]
            reply = client.request(request.command, path, headers=headers, content=body)
            if fault:
                return fault(request)
            return reply.status_code, reply.content, {"Headwater-Broker": "1"}

        return answer

    web.at(JOIN, passed_on(hang_up), passed_on())
    web.at(f"{STATIONS}/schema", passed_on(cut_off), passed_on())
    web.at(STATIONS, *map(passed_on, (None, cut_off, None, hang, None, hang_up, None)))
    near = Site(tmp_path / "near")
    near.write("in/a.csv", "city,id\n" + "".join(f"Lyon,{n}\n" for n in range(8)))
    settings = {"ontology": "stations", "device": "dock", "token_env": "DOCK", "batch_size": 2, "writers": 1}
    near.api.run(Flow("test").add("o", "files", path="in").add("out", "ontology", url=web.url, **settings))
    assert site.rows("select id from stations order by id") == [(n,) for n in range(8)]
    assert len(web.answers[STATIONS]) == 1


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_database_that_never_greets_is_not_available(site, scheme, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://loader@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1"
        monkeypatch.setenv("HEADWATER_CONNECTION_DB", url)
        with (
            pytest.raises(UnavailableError, match="The database 'db' is not available"),
            closing(open_database(connection(site.api._open()[0], "db"))) as database,
        ):
            database.marks("test", "taken")
