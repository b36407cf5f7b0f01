"""An endpoint's secrets: read from the environment, put on requests, and kept out of everything else."""

import base64
import mmap
import os
import re
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote_plus

import httpx

from headwater.collect.options import Auth, Basic, Bearer, Header, OAuth2, Query
from headwater.collect.plugin import CollectError
from headwater.model.masking import MASK, masked

# Anything shorter might be in a publisher's data by chance.
_UNMISTAKABLE = 12
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")

# Posts a form with these headers to a URL, and gives the token in the reply.
AskToken = Callable[[str, Mapping[str, str], Mapping[str, str]], str]


class Secrets:
    def __init__(self, auth: Auth | list[Auth], url: httpx.URL, ask_token: AskToken) -> None:
        self._home, self._ask_token = url, ask_token
        self._headers: dict[str, str] = {}
        self._query: dict[str, str] = {}
        self._values: set[str] = set()
        self._oauth: OAuth2 | None = None
        self._token = ""
        self._lock = threading.Lock()
        if url.userinfo:
            self._headers["authorization"] = self._basic(url.username, self._secret(url.password))
        # A key that was written into the address is no less a secret, should the server repeat it.
        self._written = [name for name in url.params if masked(f"?{quote(name)}=x") != f"?{quote(name)}=x"]
        for name in self._written:
            self._secret(url.params[name])
        for way in auth if isinstance(auth, list) else [auth]:
            self._take(way)

    def _take(self, way: Auth) -> None:
        match way:
            case Header():
                self._headers[way.name.lower()] = self._secret(_variable(way.env))
            case Query():
                self._query[way.name] = self._secret(_variable(way.env))
            case Bearer():
                self._headers["authorization"] = f"Bearer {self._secret(_variable(way.env))}"
            case Basic():
                username = _variable(way.username_env) if way.username_env else way.username
                self._headers["authorization"] = self._basic(
                    username, self._secret(_variable(way.password_env))
                )
            case OAuth2():
                self._oauth = way

    def belong_at(self, url: httpx.URL) -> bool:
        """At the endpoint's own scheme, host and port, or where it moves from HTTP up to HTTPS."""
        home = self._home
        return (url.host, url.port) == (home.host, home.port) and (
            url.scheme == home.scheme or (url.scheme == "https" and url.port is None)
        )

    def signed(self, url: httpx.URL) -> tuple[httpx.URL, dict[str, str]]:
        """The URL and the headers to send."""
        if not self.belong_at(url):
            # A redirect often repeats the query that it was given.
            return _without(url, lambda _, value: value in self._query.values()), {}
        if self._query:
            keys = [f"{quote(name)}={quote(value, safe='')}".encode() for name, value in self._query.items()]
            url = url.copy_with(query=b"&".join(filter(None, [self.unsigned(url).query, *keys])))
        if self._oauth:
            return url, self._headers | {"authorization": f"Bearer {self._current_token(self._oauth)}"}
        return url, self._headers

    def unsigned(self, url: httpx.URL) -> httpx.URL:
        return _without(url, lambda name, _: name in self._query)

    def renew(self, refused: str) -> bool:
        """Drops the token in a refused Authorization header, and says whether another can be had."""
        with self._lock:
            if refused == f"Bearer {self._token}":
                self._token = ""
        return self._oauth is not None

    def _current_token(self, way: OAuth2) -> str:
        with self._lock:
            self._token = self._token or self._secret(self._new_token(way))
            return self._token

    def _new_token(self, way: OAuth2) -> str:
        client = _variable(way.client_id_env) if way.client_id_env else way.client_id
        secret = self._secret(_variable(way.client_secret_env))
        form = {"grant_type": "client_credentials"} | ({"scope": way.scope} if way.scope else {})
        try:
            try:
                basic = self._basic(quote_plus(client), quote_plus(secret))
                return self._ask_token(way.token_url, form, {"authorization": basic})
            except CollectError as error:
                if error.status not in (400, 401):
                    raise
                # RFC 6749 lets a server take the client's secret in the form, and some take no other.
                return self._ask_token(
                    way.token_url, form | {"client_id": client, "client_secret": secret}, {}
                )
        except CollectError as error:
            raise CollectError(f"authentication failed at the token URL: {error}") from None

    def scrubbed(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            text = text.replace(value, MASK)
        return masked(text)

    def blot(self, path: Path) -> None:
        """Overwrites any secret that the server repeated in its reply, as those that link to pages do."""
        after = [b""] + [
            f"{name}{sign}".encode() for name in (*self._query, *self._written) for sign in ("=", "%3D")
        ]
        sought = [
            (start, v.encode()) for v in self._values for start in after if start or len(v) >= _UNMISTAKABLE
        ]
        if not sought or not path.stat().st_size:
            return
        with path.open("rb+") as file, mmap.mmap(file.fileno(), 0) as body:
            for start, value in sought:
                at = 0
                while (at := body.find(start + value, at)) >= 0:
                    at += len(start) + len(value)
                    body[at - len(value) : at] = b"*" * len(value)

    def _secret(self, value: str) -> str:
        if value:
            self._values = self._values | {value, quote(value, safe=""), quote(value), quote_plus(value)}
        return value

    def _basic(self, username: str, password: str) -> str:
        return "Basic " + self._secret(base64.b64encode(f"{username}:{password}".encode()).decode())


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        # What is not spelt like a variable may be the secret itself, written there by mistake.
        which = name if _VARIABLE.fullmatch(name) else "that its parameters name"
        raise CollectError(f"the environment variable {which} is not set")
    if not value.isprintable():
        raise CollectError(f"the environment variable {name} holds a line break or a control character")
    return value


def _without(url: httpx.URL, unwanted: Callable[[str, str], bool]) -> httpx.URL:
    """The rest of the query keeps its spelling."""
    pairs = url.query.decode().split("&")
    kept = [pair for pair in pairs if not unwanted(*map(unquote_plus, pair.partition("=")[::2]))]
    return url if kept == pairs else url.copy_with(query="&".join(kept).encode() or None)
