"""Loading an outside graph database by the SPARQL 1.1 Graph Store HTTP Protocol."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from tempfile import TemporaryFile
from typing import IO, Literal

import httpx
import msgspec

from headwater.collect.address import Address
from headwater.collect.hosts import Hosts
from headwater.collect.options import Auth, Basic, Bearer
from headwater.collect.plugin import CollectError
from headwater.collect.secrets import Secrets
from headwater.harvest.export import GRAPH_PREFIX, chosen, write
from headwater.linked.terms import is_absolute
from headwater.model.errors import HeadwaterError, UsageError
from headwater.model.masking import masked
from headwater.model.progress import Progress
from headwater.model.settings import fingerprint
from headwater.store.catalogue import Publication
from headwater.store.graph import Graph
from headwater.store.store import Store

PASSWORD, TOKEN = "HEADWATER_GRAPH_PASSWORD", "HEADWATER_GRAPH_TOKEN"
DEFAULT = "default"
_CONNECT_SECONDS = 20


class Pushed(msgspec.Struct, frozen=True):
    graph: str
    outcome: Literal["replaced", "deleted"]
    triples: int = 0


def push(
    store: Store, url: str, names: Sequence[str], into: str, user: str, seconds: float, progress: Progress
) -> list[Pushed]:
    """Replaces a named graph for each source, or else the one graph `into` with them all."""
    if into and into != DEFAULT and not is_absolute(into):
        raise UsageError(f"'{into}' cannot name a graph. Give an absolute IRI, or {DEFAULT}.")
    done: list[Pushed] = []
    with Hosts() as hosts, Graph(store).reading() as state:
        database, sent = _Database(url, user, seconds, hosts), _Sent(store, url)
        sources = chosen(state, names)
        graphs = {into: sources} if into else {GRAPH_PREFIX + name: [name] for name in sources}
        stale = [] if into or names else sorted(sent.graphs - graphs.keys())
        if not (state.generation and (graphs or stale)):
            raise UsageError("The graph is empty. `headwater harvest` takes a source in.")
        store.scratch.path.mkdir(parents=True, exist_ok=True)
        for graph, own in graphs.items():
            progress("Sending", len(done), len(graphs))
            # From a file, so that its length is stated and a server cannot take a part for the whole.
            with TemporaryFile(dir=store.scratch.path) as body:
                done.append(Pushed(graph, "replaced", write(store, state, own, body)))
                body.seek(0)
                database.send("PUT", graph, body)
            if not into:
                sent.record(sent.graphs | {graph})
        for graph in stale:
            database.send("DELETE", graph)
            sent.record(sent.graphs - {graph})
            done.append(Pushed(graph, "deleted"))
    return done


class _Sent:
    """The sources' graphs that this workspace has put in one database. No other is ever deleted."""

    def __init__(self, store: Store, url: str) -> None:
        address = httpx.URL(url).copy_with(userinfo=b"")
        self._catalogue, self._name = store.catalogue, f"_pushed.{fingerprint(masked(str(address)))}"
        found = self._catalogue.publication(self._name)
        self.graphs = msgspec.json.decode(found.details, type=set[str]) if found else set()

    def record(self, graphs: set[str]) -> None:
        self.graphs, now = graphs, datetime.now(UTC).isoformat(timespec="seconds")
        details = msgspec.json.encode(sorted(graphs)).decode()
        self._catalogue.publish(Publication(self._name, "graph", "", now, details, {}))


class _Database:
    def __init__(self, url: str, user: str, seconds: float, hosts: Hosts) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise UsageError(f"'{masked(url)}' is not an HTTP address, such as https://example.org/ds/data.")
        if {"graph", DEFAULT} & self._url.params.keys():
            raise UsageError("Leave the graph out of the address, and name it with --graph.")
        token = os.environ.get(TOKEN) and not self._url.userinfo
        auth: list[Auth] = [Basic(PASSWORD, user)] if user else [Bearer(TOKEN)] if token else []
        try:
            self._secrets = Secrets(auth, self._url, lambda *_: "")
        except CollectError as error:
            raise UsageError(f"The database cannot be signed in to: {error}.") from None
        self._hosts, self._timeout = hosts, httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))

    def send(self, method: str, graph: str, body: IO[bytes] | None = None) -> None:
        """A redirect is a failure, since it would take the data or the password somewhere else."""
        address = str(self._url.copy_with(userinfo=b"", fragment=None))
        if graph == DEFAULT:
            address += f"{'&' if self._url.query else '?'}{DEFAULT}"
        else:
            address = Address(address).but(graph=graph).url
        url, headers = self._secrets.signed(httpx.URL(address))
        headers = headers | ({"content-type": "application/n-triples"} if body else {})
        request = httpx.Request(method, url, headers=headers, content=body)
        request.extensions["timeout"] = self._timeout.as_dict()
        try:
            with self._hosts.turn(url) as transport:
                reply = transport.handle_request(request)
                if reply.is_success or (method, reply.status_code) == ("DELETE", 404):
                    reply.close()
                    return
                said = " ".join(next(reply.iter_raw(), b"").decode(errors="replace").split())
                cause = (
                    f"HTTP {reply.status_code} {reply.reason_phrase}. {self._secrets.scrubbed(said)[:300]}"
                )
                reply.close()
            if reply.status_code == 401:
                cause = f"{cause.strip()} Give --user and {PASSWORD}, or {TOKEN}."
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
        raise HeadwaterError(
            self._secrets.scrubbed(f"{method} of {graph} at {self._url} failed: {cause}").strip()
        )
