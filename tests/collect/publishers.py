"""Loopback servers that answer as a test tells them to, and a workspace that collects from them."""

import csv
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from headwater.workspace.collection import hash_of_url

CSV = b"reference,name\n1,Oak\n"
QUICK = {"retry_backoff_seconds": 0.01}


class Asked(NamedTuple):
    path: str
    headers: dict
    body: bytes
    time: float


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.asked = Asked(self.path, {k.lower(): v for k, v in self.headers.items()}, body, time.monotonic())
        self.server.asked.append(self.asked)
        answers = self.server.answers.get(urlsplit(self.path).path, [(404, b"")])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        answer = answer(self) if callable(answer) else answer
        if answer is not None:
            self.reply(*answer if isinstance(answer, tuple) else (200, answer))

    def do_POST(self):
        self.do_GET()

    def reply(self, status, body, headers=None):
        """A header of None is left out."""
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Publisher(ThreadingHTTPServer):
    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), _Handler)
        self.answers, self.asked = {}, []
        self.url = f"http{'s' * bool(tls)}://{host}:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def at(self, path, *answers):
        """Each is a body, (status, body, headers) or a function of the request. The last is repeated."""
        self.answers[path] = list(answers)
        return self.url + path

    def handle_error(self, *_):
        """The collector hangs up on purpose in some tests."""


class Collecting:
    """The collection `places` of a `site`."""

    def __init__(self, site):
        self.site, self.folder = site, site.root / "collection/places"
        self._endpoints, self._sources = [], []

    def endpoint(self, url, parameters=None, *, sources=({},), **cells):
        name = hash_of_url(url)
        row = {"endpoint": name, "endpoint_url": url, "parameters": json.dumps(QUICK | (parameters or {}))}
        self._endpoints.append(row | cells)
        usual = {"endpoint": name, "organisation": "local-authority:A", "pipelines": "places"}
        self._sources += [usual | source for source in sources]
        self.site.table("collection/places/endpoint.csv", self._endpoints)
        self.site.table("collection/places/source.csv", self._sources)
        return name

    def run(self, day=None):
        self.site.today = day or self.site.today
        return self.site.api.collect()

    def one(self, url, parameters=None, **cells):
        self.endpoint(url, parameters, **cells)
        return self.run()[-1]

    def table(self, name):
        with (self.folder / f"{name}.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def stored(self, result):
        return (self.folder / "resource" / result.resource).read_bytes()

    def files(self):
        return sorted(path.read_bytes() for path in self.folder.glob("resource/*"))
