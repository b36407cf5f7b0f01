"""Requests for one endpoint: its secrets, limits, redirects and retries."""

import json
import os
import random
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

import httpx
from msgspec import Struct

from headwater.collect.body import CUT_OFF, pieces
from headwater.collect.guard import refusal_of_secrets
from headwater.collect.hosts import (
    REQUESTS_PER_HOST,
    RETRY_AFTER_CEILING_SECONDS,
    Hosts,
    http_time,
    retry_after,
)
from headwater.collect.options import options_of
from headwater.collect.plugin import CollectError, Reply
from headwater.collect.secrets import Secrets
from headwater.model.policy import ASK_ADMIN
from headwater.model.resource import Endpoint

_HEADERS = {"user-agent": "Headwater (open data collector)", "accept": "*/*", "accept-encoding": "gzip"}
_REDIRECTS = (301, 302, 303, 307, 308)
_TRANSIENT = (408, 425, 429, 500, 502, 503, 504)
_MOST_REDIRECTS = 10
_CONNECT_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 30


class StatusError(CollectError):
    """A reply that is not a 2xx."""


class Validators(Struct, frozen=True):
    """What lets a server answer 304. They hold only at the address that gave them, whose hash is `at`."""

    at: str
    etag: str = ""
    last_modified: str = ""

    @classmethod
    def of(cls, reply: Reply) -> "Validators":
        modified = reply.headers.get("last-modified", "")
        # A file that changed within the second of the reply may change again under the same date.
        settled = (http_time(modified) or 0) < (http_time(reply.headers.get("date", "")) or time.time() - 1)
        return cls(_digest(reply.url), reply.headers.get("etag", ""), modified if settled else "")

    def headers(self, url: str) -> dict[str, str]:
        both = {"if-none-match": self.etag, "if-modified-since": self.last_modified}
        return {name: value for name, value in both.items() if value and self.at == _digest(url)}


@dataclass(frozen=True)
class _Ask:
    url: httpx.URL
    form: Mapping[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    validators: Validators | None = None
    # A request for a token holds the client's secret, so it is neither signed nor redirected.
    for_token: bool = False
    # Posted in place of a form.
    body: str | None = None


class HttpSession:
    concurrency = REQUESTS_PER_HOST

    def __init__(self, endpoint: Endpoint, hosts: Hosts, root: Path, scratch: Path) -> None:
        self.root, self.options = root, options_of(endpoint)
        self._hosts, self._scratch = hosts, scratch
        self.policy = hosts.policy.enforced() if self.options.restricted else hosts.policy
        if refusal := refusal_of_secrets(self.policy, endpoint.url, self.options.auth):
            raise CollectError(f"{refusal}. {ASK_ADMIN}"[:-1])
        self._deadline = time.monotonic() + self.options.max_seconds
        self._received = 0
        self._lock = threading.Lock()
        self._cookies = httpx.Cookies()
        self.secrets = Secrets(self.options.auth, httpx.URL(endpoint.url), self._ask_token)

    def request(
        self,
        url: str,
        *,
        form: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        attempts: int | None = None,
        validators: Validators | None = None,
        body: str | None = None,
    ) -> Reply:
        """As `plugin.Session` has it. With `validators`, the reply may be a 304."""
        return self._insist(_Ask(_parsed(url), form, headers or {}, validators, body=body), attempts)

    def pause(self, attempt: int) -> None:
        seconds = self.options.retry_backoff_seconds * 2 ** min(attempt - 1, 20)
        self.sleep(min(seconds, _LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1))

    def sleep(self, seconds: float) -> None:
        self._hosts.sleep(min(seconds, self._time_left()))

    def _time_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise CollectError(f"timed out: it took more than {self.options.max_seconds:g} s in all")
        return left

    def _insist(self, ask: _Ask, attempts: int | None = None) -> Reply:
        for attempt in range(1, attempts or self.options.retries + 1):
            try:
                return self._follow(ask)
            except CollectError as error:
                if not error.transient:
                    raise
            self.pause(attempt)
        return self._follow(ask)

    def _follow(self, ask: _Ask) -> Reply:
        for _ in range(_MOST_REDIRECTS + 1):
            if isinstance(outcome := self._exchange(ask), Reply):
                return outcome
            ask = outcome
        raise CollectError(f"it redirects more than {_MOST_REDIRECTS} times")

    def _exchange(self, ask: _Ask, *, may_renew: bool = True) -> "Reply | _Ask":
        """One request, giving a reply or the request that it redirects to."""
        request = self._built(ask)
        try:
            return self._send(request, ask)
        except StatusError as error:
            refused = error.status == 401 and may_renew and not ask.for_token
            if not (refused and self.secrets.renew(request.headers.get("authorization", ""))):
                raise
        return self._exchange(ask, may_renew=False)

    def _built(self, ask: _Ask) -> httpx.Request:
        url, secret_headers = (ask.url, {}) if ask.for_token else self.secrets.signed(ask.url)
        headers = httpx.Headers(_HEADERS, encoding="utf-8")
        for more in (
            ask.headers,
            self.options.headers if self.secrets.belong_at(url) and not ask.for_token else {},
            ask.validators.headers(self._shown(ask.url)) if ask.validators else {},
            secret_headers,
        ):
            headers.update({name.encode(): value.encode() for name, value in more.items()})
        method = "GET" if ask.form is None and ask.body is None else "POST"
        if ask.body and ask.body.lstrip().startswith(("{", "[")):
            headers.setdefault("content-type", "application/json")
        with self._lock:
            return httpx.Request(
                method, url, headers=headers, content=ask.body, data=ask.form, cookies=self._cookies
            )

    def _send(self, request: httpx.Request, ask: _Ask) -> "Reply | _Ask":
        try:
            with self._hosts.turn(request.url, self.policy) as transport:
                seconds = min(self.options.timeout, self._time_left())
                timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
                request.extensions["timeout"] = timeout.as_dict()
                response = transport.handle_request(request)
                try:
                    response.request = request
                    return self._receive(response, ask)
                finally:
                    response.close()
        except httpx.TransportError as error:
            cause, transient = _cause(error)
            raise CollectError(self.secrets.scrubbed(cause), transient=transient) from None

    def _receive(self, response: httpx.Response, ask: _Ask) -> "Reply | _Ask":
        status, wait = response.status_code, retry_after(response.headers)
        if "set-cookie" in response.headers and not ask.for_token:
            with self._lock:
                self._cookies.extract_cookies(response)
        patient = wait <= min(RETRY_AFTER_CEILING_SECONDS, self._time_left())
        if patient and status >= 300:
            self._hosts.host(ask.url).leave_alone(wait)
        if status in _REDIRECTS and "location" in response.headers and not ask.for_token:
            url = _parsed(response.headers["location"], ask.url)
            return replace(ask, url=url, form=None, body=None) if status == 303 else replace(ask, url=url)
        unchanged = status == 304 and ask.validators and ask.validators.headers(self._shown(ask.url))
        if not (response.is_success or unchanged):
            cause = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
            cause += "" if patient else f", and it asks for a wait of {wait:.0f} s"
            raise StatusError(cause, status=status, transient=patient and status in _TRANSIENT)
        return Reply(self._shown(ask.url), status, dict(response.headers), self._download(response))

    def _download(self, response: httpx.Response) -> Path:
        path, size = self._scratch / os.urandom(8).hex(), 0
        try:
            with path.open("wb") as file:
                for piece in pieces(response):
                    size += len(piece)
                    self._count(len(piece))
                    file.write(piece)
            # Hanging up looks like the end of a body that has no stated length.
            self._hosts.sleep(0)
        except BaseException:
            path.unlink(missing_ok=True)
            with self._lock:
                self._received -= size
            raise
        return path

    def _count(self, size: int) -> None:
        with self._lock:
            self._received += size
            if self._received > self.options.max_bytes:
                raise CollectError(f"it is larger than the limit of {self.options.max_bytes:,} bytes")
        self.sleep(0)

    def _shown(self, url: httpx.URL) -> str:
        return str(self.secrets.unsigned(url))

    def _ask_token(self, url: str, form: Mapping[str, str], headers: Mapping[str, str]) -> str:
        reply = self._insist(
            _Ask(_parsed(url), form, {"accept": "application/json", **headers}, for_token=True)
        )
        try:
            token = json.loads(reply.path.read_bytes())["access_token"]
        except (ValueError, KeyError, TypeError):
            token = None
        reply.path.unlink()
        if not (token and isinstance(token, str) and token.isprintable()):
            raise CollectError("its reply holds no access_token")
        return token


def _parsed(text: str, base: httpx.URL | None = None) -> httpx.URL:
    which = "it redirects to an address that" if base else "the address"
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme in ("http", "https") and url.host:
            return url
    except (httpx.InvalidURL, ValueError):
        raise CollectError(f"{which} is not a valid URL") from None
    raise CollectError(f"{which} is not an HTTP or HTTPS URL")


def _cause(error: httpx.TransportError) -> tuple[str, bool]:
    """In words, and whether it may pass."""
    text = str(error)
    if isinstance(error, httpx.TimeoutException):
        return "timed out " + ("connecting" if isinstance(error, httpx.ConnectTimeout) else "waiting"), True
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return "its TLS certificate is not trusted" + "".join(text.partition(":")[1:]).partition(" (_ssl")[
            0
        ], False
    if isinstance(error, httpx.ConnectError):
        return f"no connection: {text.rpartition('] ')[2]}", True
    if isinstance(error, httpx.LocalProtocolError):
        # Its message would quote the header.
        return "a header in its parameters cannot be sent", False
    if "complete message body" in text:
        return CUT_OFF, True
    return f"the connection failed: {text or type(error).__name__}", True


def _digest(url: str) -> str:
    return sha256(url.encode()).hexdigest()
