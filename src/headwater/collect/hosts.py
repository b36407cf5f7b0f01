"""The connections of one run, and its manners towards each host."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass
from weakref import WeakSet

import httpx

from headwater.collect.guard import PublicOnly, port_of
from headwater.collect.plugin import CollectError
from headwater.model.policy import Policy

REQUESTS_PER_HOST = 4
RETRY_AFTER_CEILING_SECONDS = 120
_LOOK_SECONDS = 0.1


class Host:
    def __init__(self) -> None:
        self.slots = threading.Semaphore(REQUESTS_PER_HOST)
        self.quiet_until = 0.0

    def leave_alone(self, seconds: float) -> None:
        self.quiet_until = max(self.quiet_until, time.monotonic() + seconds)


class _Transport(httpx.HTTPTransport):
    """Keeps its sockets at hand, since closing one does not wake a thread that waits on it."""

    def __init__(self, trust: ssl.SSLContext, proxy: str | None) -> None:
        super().__init__(verify=trust, proxy=proxy)
        self._sockets, self._lock = WeakSet[socket.socket](), threading.Lock()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = self._hear
        return super().handle_request(request)

    def hang_up(self) -> None:
        with self._lock:
            for own in self._sockets:
                with suppress(OSError):
                    socket.socket.shutdown(own, socket.SHUT_RDWR)

    def _hear(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            with self._lock:
                self._sockets.add(details["return_value"].get_extra_info("socket"))


class Hosts:
    """Bare transports stand in for httpx's client, which logs each URL with any key in it."""

    def __init__(self, stop: threading.Event | None = None, policy: Policy | None = None) -> None:
        self.policy = policy or Policy()
        self._stopped, self._owns_stop = stop or threading.Event(), stop is None
        self._lock = threading.Lock()
        self._hosts: dict[str, Host] = {}
        self._transports: dict[tuple[str, bytes], _Transport] = {}
        self._proxies = getproxies()
        self._closed = False
        if stop:
            self.hang_up_at(stop)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        if self._owns_stop:
            self._stopped.set()
        with self._lock:
            for transport in self._transports.values():
                transport.close()

    def hang_up_at(self, stop: threading.Event) -> None:
        """Cuts the requests that are under way when it is set, so that nobody waits for a silent server."""

        def watch() -> None:
            while not stop.wait(_LOOK_SECONDS):
                if self._closed:
                    return
            with self._lock:
                for transport in self._transports.values():
                    transport.hang_up()

        threading.Thread(target=watch, daemon=True).start()

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise CollectError("the run was stopped")

    def host(self, url: httpx.URL) -> Host:
        with self._lock:
            return self._hosts.setdefault(url.host, Host())

    @contextmanager
    def turn(self, url: httpx.URL, policy: Policy | None = None) -> Iterator[httpx.BaseTransport]:
        """Waits until the host may be asked, and holds one of its slots."""
        host = self.host(url)
        with host.slots:
            while (wait := host.quiet_until - time.monotonic()) > 0:
                self.sleep(wait)
            self.sleep(0)
            transport, trusted = (
                self._transport(url),
                (policy or self.policy).trusts(url.raw_host.decode(), port_of(url)),
            )
            yield transport if trusted else PublicOnly(transport, proxied=bool(self._proxy_for(url)))

    def _transport(self, url: httpx.URL) -> httpx.HTTPTransport:
        """A pool for each origin, since httpcore searches a whole pool for every request."""
        with self._lock:
            if (origin := (url.scheme, url.netloc)) not in self._transports:
                # Loading the authorities takes longer than some whole runs over plain HTTP.
                trust = self._trust if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                self._transports[origin] = _Transport(trust, self._proxy_for(url))
            return self._transports[origin]

    def _proxy_for(self, url: httpx.URL) -> str | None:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass(url.host):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()


def http_time(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def retry_after(headers: httpx.Headers) -> float:
    """In seconds, or 0. A date is read against the server's own clock."""
    text = headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    then = http_time(text)
    return max(0, then - (http_time(headers.get("date", "")) or time.time())) if then else 0
