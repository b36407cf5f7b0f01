"""A device's session with another server's broker, whether that is Headwater's or Onesait's."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from threading import Lock, Semaphore
from typing import NamedTuple

import httpx
import msgspec

from headwater.collect.hosts import Hosts
from headwater.collect.plugin import CollectError
from headwater.model.errors import HeadwaterError
from headwater.model.limits import MIB
from headwater.model.masking import MASK
from headwater.ontologies.inserts import BODY_BYTES
from headwater.publish.target import UnavailableError

BASE = "/iot-broker/rest"
# In the reply to a join, from a broker that gives out schemas and takes idempotency keys.
EXTENDED = "Headwater-Broker"
KEY = "Idempotency-Key"
_TIMEOUT = httpx.Timeout(120, connect=10).as_dict()
_REPLY_BYTES = 8 * MIB
_TRANSIENT = (408, 429, 500, 502, 503, 504)
_SHOWN_CHARACTERS = 300


class _Reply(NamedTuple):
    status: int
    text: str
    extended: bool


class _Joined(msgspec.Struct, rename="camel"):
    session_key: str


def bulks(documents: Iterable[str], size: int) -> Iterator[list[str]]:
    """Of at most `size` documents, and fewer where a broker would not take so many bytes."""
    bulk: list[str] = []
    weight = 1
    for document in documents:
        own = len(document.encode()) + 1
        if bulk and (len(bulk) == size or weight + own > BODY_BYTES):
            yield bulk
            bulk, weight = [], 1
        bulk.append(document)
        weight += own
    if bulk:
        yield bulk


class Broker:
    """Threads may share it. A server that is away is an UnavailableError."""

    def __init__(self, url: httpx.URL, device: str, token: str, hosts: Hosts, connections: int) -> None:
        self._url, self._device, self._token = url, device, token
        self._closing = ExitStack()
        self._hosts = self._closing.enter_context(hosts)
        hosts.host(url).slots = Semaphore(connections)
        self._session, self._extended, self._joining = "", False, Lock()

    def schema(self, ontology: str) -> str | None:
        """None from a broker that is not Headwater's."""
        self._joined()
        return self._call("GET", f"/ontology/{ontology}/schema", ontology).text if self._extended else None

    def insert(self, ontology: str, documents: list[str], key: str = "") -> str | None:
        """Why the server refused them, if it did. It then stored none."""
        body, headers = f"[{','.join(documents)}]".encode(), {KEY: key} if key else {}
        reply = self._call("POST", f"/ontology/{ontology}", ontology, body, headers, refusals=(400, 413))
        if reply.status != 200:
            return self._shown(reply)
        if not reply.text.lstrip().startswith("{"):
            raise HeadwaterError(f"{self._url} did not answer an insert as a broker does. Check the url.")
        return None

    def close(self) -> None:
        with self._closing, suppress(HeadwaterError):
            if self._session:
                self._send("GET", "/client/leave", headers={"authorization": self._session}, seconds=2)

    def _joined(self, stale: str = "") -> str:
        with self._joining:
            if self._session == stale or not self._session:
                names = {"clientPlatform": self._device, "clientPlatformId": f"{self._device}:headwater"}
                self._session = ""
                reply = self._send("GET", "/client/join", query={"token": self._token, **names})
                if reply.status == 401:
                    raise HeadwaterError(f"{self._url} does not know this token as one of {self._device}'s.")
                try:
                    key = msgspec.json.decode(reply.text, type=_Joined).session_key
                except msgspec.DecodeError:
                    key = ""
                if not (key and key.isascii() and key.isprintable()):
                    raise HeadwaterError(f"{self._url} has no broker (HTTP {reply.status}). Check the url.")
                self._session, self._extended = key, reply.extended
            return self._session

    def _call(
        self,
        method: str,
        path: str,
        ontology: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        refusals: tuple[int, ...] = (),
    ) -> _Reply:
        session = ""
        for _ in range(2):
            session = self._joined(stale=session)
            reply = self._send(method, path, body=body, headers={"authorization": session, **(headers or {})})
            if reply.status != 401:
                break
        if reply.status == 403:
            raise HeadwaterError(f"At {self._url}, the device {self._device} may not write to {ontology}.")
        if reply.status not in (200, *refusals):
            raise HeadwaterError(f"{self._url} answered HTTP {reply.status}: {self._shown(reply)}")
        return reply

    def _send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float | None = None,
    ) -> _Reply:
        """It follows no redirect, which would take the token elsewhere."""
        request = httpx.Request(
            method,
            self._url.copy_with(path=self._url.path.rstrip("/") + BASE + path),
            params=query,
            content=body,
            headers={"accept": "application/json", "content-type": "application/json", **(headers or {})},
            extensions={"timeout": httpx.Timeout(seconds).as_dict() if seconds else _TIMEOUT},
        )
        received = b""
        try:
            with (
                self._hosts.turn(request.url) as transport,
                closing(transport.handle_request(request)) as got,
            ):
                for piece in got.iter_raw():
                    if len(received := received + piece) > _REPLY_BYTES:
                        raise HeadwaterError(f"{self._url} sent more than a broker would. Check the url.")
        except CollectError as error:
            raise HeadwaterError(f"{self._url} cannot be used: {error}.") from None
        except httpx.TransportError as error:
            cause = self._scrubbed(str(error) or type(error).__name__)
            kind = HeadwaterError if "CERTIFICATE_VERIFY_FAILED" in cause else UnavailableError
            raise kind(f"{self._url} cannot be reached: {cause}") from None
        if got.status_code in _TRANSIENT:
            raise UnavailableError(f"{self._url} answered HTTP {got.status_code}.")
        return _Reply(got.status_code, received.decode(errors="replace"), EXTENDED in got.headers)

    def _shown(self, reply: _Reply) -> str:
        return " ".join(self._scrubbed(reply.text).split())[:_SHOWN_CHARACTERS] or f"HTTP {reply.status}"

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._token, MASK).replace(self._session or self._token, MASK)
