import json
import socket
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest

from headwater import Flow
from headwater.api.demo.feed import stations as feed_of
from headwater.api.flows import opened
from headwater.flows.runner import Runner
from headwater.model.errors import ConfigError, HeadwaterError, UsageError
from headwater.model.policy import Policy
from headwater.ontologies.broker import Broker
from headwater.publish.tables import WorkspaceTables
from headwater.server.serve import running
from tests.conftest import Site
from tests.flows.conftest import eventually
from tests.ontologies.samples import station, stations

ROWS = "City,id,bike stands,colour\nLyon,1,5,red\nLyon,two,5,\n,3,5,\nLyon,4,-1,\nLyon,5,,\n"


def flow(site, rows=ROWS, file="in.csv", **settings):
    site.write(f"in/{file}", rows)
    settings = {"ontology": "stations", "device": "dock"} | settings
    return Flow("test").add("origin", "files", path="in").add("out", "ontology", **settings)


def numbered(first, last):
    return "city,id\n" + "".join(f"Lyon,{number}\n" for number in range(first, last))


def ids(site):
    return site.api.query("select id from stations order by id")["id"].to_list()


@pytest.fixture
def far(tmp_path, monkeypatch):
    """Another workspace, whose device's token is in DOCK."""
    far = Site(tmp_path / "far")
    monkeypatch.setenv("DOCK", stations(far))
    return far


@pytest.fixture(params=["here", "there"])
def home(request, site):
    """The workspace that has the ontology, and the settings that reach it."""
    if request.param == "here":
        stations(site)
        yield site, {}
    else:
        far = request.getfixturevalue("far")
        with running(far.api, port=0) as server:
            yield far, {"url": server.url, "token_env": "DOCK", "batch_size": 7, "writers": 3}


def test_rows_that_fail_the_schema_are_rejected_one_by_one(site, home):
    owner, settings = home
    totals = [site.api.run(flow(site, **settings)).total for _ in range(2)]
    assert [(total.written, total.rejected) for total in totals] == [(2, 3), (0, 0)]
    stored = owner.rows("select _document, _device from headwater.trace_stations")
    assert [(json.loads(text), device) for text, device in stored] == [
        ({"station": {"city": "Lyon", "id": 1, "bike_stands": 5, "colour": "red"}}, "dock"),
        ({"station": {"city": "Lyon", "id": 5}}, "dock"),
    ]
    reasons = dict(site.rejected())
    assert ("two" in reasons[3], "required" in reasons[4], "minimum" in reasons[5]) == (True, True, True)
    looser = owner.api.ontology("stations").schema | {"title": "Looser"}
    looser["datos"] = looser["datos"] | {"required": ["id"]}
    owner.api.change_ontology("stations", schema=looser)
    site.api.replay(flow(site, **settings))
    assert (ids(owner), list(dict(site.rejected()))) == ([1, 3, 5], [3, 5])


@pytest.mark.parametrize("with_a_new_file", [False, True])
def test_a_run_that_dies_before_its_own_commit_repeats_nothing(site, home, monkeypatch, with_a_new_file):
    owner, settings = home
    with monkeypatch.context() as dying:
        dying.setattr(WorkspaceTables, "commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            site.api.run(flow(site, **settings))
    if not with_a_new_file:
        site.api.run(flow(site, **settings))
    site.api.run(flow(site, numbered(10, 40), "later.csv", **settings))
    assert (ids(owner), len(site.rejected())) == ([1, 5, *range(10, 40)], 3)


def test_a_run_that_dies_among_its_bulks_is_finished_exactly(site, far, monkeypatch):
    insert, calls = Broker.insert, []

    def then_die(*arguments):
        calls.append(insert(*arguments))
        assert len(calls) < 30, "died"

    with running(far.api, port=0) as server:
        settings = {"url": f"{server.url}/iot-broker/", "token_env": "DOCK", "writers": 3}
        with monkeypatch.context() as dying:
            dying.setattr(Broker, "insert", then_die)
            with pytest.raises(AssertionError, match="died"):
                site.api.run(flow(site, numbered(0, 400), batch_size=7, **settings))
        assert 0 < len(ids(far)) < 400
        site.api.run(flow(site, numbered(0, 400), batch_size=9, **settings))
    assert ids(far) == list(range(400))


def test_a_server_that_is_away_is_waited_for(site, far):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    own = flow(site, numbered(0, 5), url=f"http://127.0.0.1:{port}", token_env="DOCK")
    with site.running(own) as reports:
        eventually(lambda: reports and reports[-1].status == "waiting")
        with running(far.api, port=port):
            eventually(lambda: reports[-1].status == "done")
    assert ids(far) == list(range(5))


def test_typed_values_and_provenance(site):
    kinds = {
        "at": "timestamp",
        "on": "date",
        "where": "geometry",
        "tags": "array",
        "ok": "boolean",
        "n": "number",
    }
    site.api.add_ontology("stations", kinds)
    site.api.add_device("dock", write=["stations"])
    point = {"type": "Point", "coordinates": [-3.5312847, 50.5]}
    row = {"at": "2024-01-31 12:00", "on": "2024-01-31", "where": point, "tags": [1], "ok": True, "n": 0.1}
    site.api.run(flow(site, json.dumps(row), "a.jsonl"))
    site.api.run(flow(site, "where,ok\nPOINT (-3.5312847 50.5),no\n", "b.csv"))
    traced = site.rows("select _document, _file, _line from headwater.trace_stations")
    assert [(json.loads(text), *place) for text, *place in traced] == [
        (row | {"at": "2024-01-31T12:00:00Z"}, "a.jsonl", 1),
        ({"where": point, "ok": False}, "b.csv", 2),
    ]


def test_rows_that_have_their_root_node_already(site):
    stations(site)
    site.api.run(flow(site, f"{json.dumps(station(1))}\n{json.dumps(station(2))}", "in.jsonl"))
    assert ids(site) == [1, 2]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"device": "idle"}, "idle may not write to stations"),
        ({"device": "dok"}, "Did you mean 'dock'"),
        ({"ontology": "none"}, "no ontology 'none'"),
        ({"token_env": "UNSET_TOKEN"}, "UNSET_TOKEN is not set"),
        ({"token_env": "IDLE"}, "does not hold a token of dock"),
        ({"token_env": "0123abcd"}, "never the token itself"),
        ({"root_node": "other"}, "has the root node station"),
        ({"key": ["id"]}, "only ever added"),
        ({"url": "http://127.0.0.1:1"}, "Give device and token-env"),
        ({"url": "localhost"}, "not a server's address"),
    ],
)
def test_mistakes_name_their_line(site, monkeypatch, settings, said):
    stations(site)
    monkeypatch.setenv("IDLE", site.api.add_device("idle", read=["stations"]).token)
    with pytest.raises(ConfigError, match=said) as raised:
        site.api.run(flow(site, **settings))
    assert (bool(raised.value.place.line), ids(site)) == (True, [])


def test_no_other_destination_writes_to_an_ontology(site):
    stations(site)
    with pytest.raises(UsageError, match="is an ontology"):
        site.through("id\nx\n", table={"table": "stations"})


def test_a_wrong_token_ends_the_run_and_shows_nowhere(site, far, monkeypatch):
    monkeypatch.setenv("DOCK", "0123456789abcdef")
    with (
        running(far.api, port=0) as server,
        pytest.raises(HeadwaterError, match="does not know this token") as raised,
    ):
        site.api.run(flow(site, url=server.url, token_env="DOCK"))
    assert "0123456789abcdef" not in str(raised.value)


def test_an_analysts_flow_sends_a_token_only_where_an_admin_allows(site, far):
    folder, store = site.api._open()
    folder.policy = Policy(True, {}, (str(site.root / "in"),))
    with running(far.api, port=0) as server:
        own = flow(site, url=server.url, token_env="DOCK")
        with pytest.raises(ConfigError, match="only an admin may send DOCK"):
            Runner(*opened(folder, store, own, {})).run()
        assert far.api.devices()[0].tokens[0].joined_at is None
        folder.policy.hosts[urlsplit(server.url).netloc] = ("DOCK",)
        Runner(*opened(folder, store, own, {})).run()
    assert ids(far) == [1, 5]


@pytest.fixture
def onesait():
    """A broker that gives out no schema, refuses a bulk whole, and fails its first two inserts."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, '{"sessionKey": "key"}')

        def do_POST(self):
            bulk = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.troubles:
                self.answer(server.troubles.pop(), "")
            elif any(own["station"]["id"] % 10 == 3 for own in bulk):
                self.answer(400, "Error processing data: unlucky")
            else:
                server.stored += bulk
                self.answer(200, "{}")

        def answer(self, status, text):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.stored, server.troubles = [], [503, 401]
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_onesait_refuses_rows_one_by_one_too(site, onesait, monkeypatch):
    monkeypatch.setenv("DOCK", "token")
    rows = "\n".join(json.dumps({"city": "Seville", "id": number, "none": None}) for number in range(20))
    settings = {"token_env": "DOCK", "root_node": "station", "batch_size": 8}
    own = flow(site, rows, "in.jsonl", url=f"http://127.0.0.1:{onesait.server_port}", **settings)
    assert [site.api.run(own).total.written for _ in range(2)] == [18, 0]
    assert onesait.stored == [station(number) for number in range(20) if number % 10 != 3]
    assert site.rejected() == [(line, "Error processing data: unlucky") for line in (4, 14)]


def test_the_bike_flow(site, home, web, monkeypatch):
    owner, settings = home
    given = {"url": web.at("/", json.dumps(feed_of(40)).encode()), "ontology": "stations", "device": "dock"}
    if settings:
        given |= {"server": settings["url"], "variable": "DOCK"}
    site.api.run("bikes-ontology", given, once=True)
    site.api.run("bikes", {"url": given["url"]}, once=True)
    assert sorted(owner.rows("from stations")) == sorted(site.rows("from bikes")) != []
    assert len(site.api.preview("bikes-ontology", given)[-1].leaving[""]) == 5
