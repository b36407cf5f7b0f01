"""N-Quads, and the Graph Store protocol against a loopback server that keeps an Oxigraph store."""

import base64
import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pyoxigraph
import pytest
from pyoxigraph import RdfFormat

from headwater import HeadwaterError, UsageError
from headwater.harvest import export
from tests.harvest.streams import AGENCY, place

SOURCE = "urn:headwater:source:"


class _Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        server, body = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        server.credentials.append(self.headers["authorization"])
        asked = parse_qs(urlsplit(self.path).query, keep_blank_values=True)
        graph = pyoxigraph.DefaultGraph() if "default" in asked else pyoxigraph.NamedNode(*asked["graph"])
        if server.status == 204:
            server.store.remove_graph(graph)
            if self.command == "PUT":
                server.store.load(
                    body, RdfFormat.from_media_type(self.headers["content-type"]), to_graph=graph
                )
        self.send_response(server.status)
        self.send_header("location", "/elsewhere")
        self.end_headers()
        if server.status != 204:
            self.wfile.write(f"I do not like {self.headers['authorization']}".encode())

    do_DELETE = do_PUT  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def database():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.store, server.status, server.credentials = pyoxigraph.Store(), 204, []
        server.url = f"http://127.0.0.1:{server.server_port}/store"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def sizes(quads):
    graphs = [getattr(quad.graph_name, "value", "default") for quad in quads]
    return {name: graphs.count(name) for name in graphs}


@pytest.fixture
def two(graph):
    graph.harvest(place(1, 'a "b" .\nc', provider=AGENCY), place(2, provider=AGENCY), name="a")
    graph.harvest(place(3, provider=AGENCY), name="b")
    return graph


def test_quads_hold_the_graph_with_no_line_twice(two, tmp_path, monkeypatch):
    text = two.site.run("graph", "export").stdout
    quads = list(pyoxigraph.parse(text, RdfFormat.N_QUADS))
    assert sizes(quads) == {f"{SOURCE}a": 12, f"{SOURCE}b": 7}
    assert sorted({(q.subject.value, q.predicate.value, q.object.value) for q in quads}) == two.triples()
    monkeypatch.setattr(export, "_BUCKET_BYTES", 100)
    assert two.api.export_graph(tmp_path / "all.nq.gz") == 19
    assert sorted(gzip.decompress((tmp_path / "all.nq.gz").read_bytes()).decode().splitlines()) == sorted(
        text.splitlines()
    )
    assert two.api.export_graph(tmp_path / "b.nq", "b") == 7
    with pytest.raises(UsageError, match="no source 'c'"):
        two.api.export_graph(tmp_path / "c.nq", "c")


def test_a_push_makes_the_database_follow_the_sources(two, database):
    database.store.update(f"insert data {{ graph <{SOURCE}theirs> {{ <urn:a> <urn:b> 1 }} }}")
    assert two.site.run("graph", "push", database.url).returncode == 0
    assert sizes(database.store) == {f"{SOURCE}a": 12, f"{SOURCE}b": 7, f"{SOURCE}theirs": 1}
    two.harvest(place(1), name="a")
    two.api.remove_source("b")
    assert [one.outcome for one in two.api.push_graph(database.url)] == ["replaced", "deleted"]
    assert sizes(database.store) == {f"{SOURCE}a": 4, f"{SOURCE}theirs": 1}


@pytest.mark.parametrize("into", ["default", "https://example.org/g?a=1&b#c"])
def test_all_sources_can_go_into_one_graph(two, database, into):
    [pushed] = two.api.push_graph(f"{database.url}?dataset=x", graph=into)
    assert sizes(database.store) == {into: pushed.triples} == {into: len(two.triples())}


def test_secrets_are_sent_and_never_shown(two, database, monkeypatch):
    monkeypatch.setenv("HEADWATER_GRAPH_PASSWORD", "hunter2")
    monkeypatch.setenv("HEADWATER_GRAPH_TOKEN", "t0ken")
    basic = base64.b64encode(b"me:hunter2").decode()
    signed = database.url.replace("//", "//me:hunter2@")
    for status, url, user in [(401, database.url, "me"), (307, database.url, ""), (500, signed, "")]:
        database.status = status
        with pytest.raises(HeadwaterError, match=f"HTTP {status}.*I do not like") as raised:
            two.api.push_graph(url, user=user)
        assert not any(secret in str(raised.value) for secret in ("hunter2", "t0ken", basic))
    assert database.credentials == [f"Basic {basic}", "Bearer t0ken", f"Basic {basic}"]


def test_an_empty_workspace_wipes_nothing(site, database):
    with pytest.raises(UsageError, match="The graph is empty"):
        site.api.push_graph(database.url, graph="default")
    assert database.credentials == []
