"""`http`: a URL that is fetched once or polled, with the collector's secrets, limits and retries."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urljoin

import httpx
import msgspec
from msgspec import Meta

from headwater.collect.address import Address
from headwater.collect.fetch import scrubbing
from headwater.collect.guard import refusal_of_secrets
from headwater.collect.hosts import Hosts
from headwater.collect.options import Auth, Options, Seconds, variables_of
from headwater.collect.plugin import CollectError, Reply
from headwater.collect.session import HttpSession
from headwater.flows import reading
from headwater.flows.intake import Intake
from headwater.flows.origins.asking import Answer, Asking
from headwater.flows.stage import SettingError
from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.model.masking import masked
from headwater.model.policy import ASK_ADMIN
from headwater.model.resource import Endpoint
from headwater.model.settings import Settings
from headwater.read import json
from headwater.read.json_paths import meant_for_next
from headwater.read.lines import Reading
from headwater.workspace.collection import hash_of_file
from headwater.workspace.folder import WorkspaceFolder

# As RFC 8288 has them. A comma or a semicolon within quotes ends nothing.
_LINK = re.compile(r'<([^>]*)>((?:"(?:[^"\\]|\\.)*+"|[^",<])*+)')
_LINK_PARAMETER = re.compile(r';\s*([^\s=;]+)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^;]*))')
_USUAL = Options()


def _is_http(text: str) -> bool:
    try:
        return (url := httpx.URL(text)).scheme in ("http", "https") and bool(url.host)
    except (httpx.InvalidURL, ValueError):
        return False


def _next_links(header: str) -> Iterator[str]:
    for url, parameters in _LINK.findall(header):
        for name, quoted, plain in _LINK_PARAMETER.findall(parameters.lower()):
            if name == "rel" and "next" in (quoted or plain).split():
                yield url


class Paging(Settings, frozen=True):
    # How the next page is asked for.
    type: Literal["page", "offset", "cursor", "link"]
    # The query parameter that says which page; by default, the type's own name.
    parameter: str | None = None
    # By default, page 1 or offset 0.
    start: int | None = None
    # The path to the next cursor or link in the JSON. A link is otherwise in the Link header.
    next: str | None = None


class Http(Asking, frozen=True):
    # The address to ask, such as https://api.example.org/stations.
    url: str
    # Posted if given.
    body: str | None = None
    # Sent with each request. A secret belongs in `auth`.
    headers: dict[str, str] = msgspec.field(default_factory=dict)
    # How to prove who is asking. Secrets are named as environment variables, and never written here.
    auth: Auth | list[Auth] = msgspec.field(default_factory=list)
    # Whether to ask without any `auth` whose variables are not set.
    auth_optional: bool = False
    # For an answer that comes in pages.
    paging: Paging | None = None
    # Seconds to wait for the server.
    timeout: Seconds = _USUAL.timeout
    # How many more times to try a request that fails.
    retries: Annotated[int, Meta(ge=0, le=20)] = _USUAL.retries
    # The wait before the first retry.
    retry_backoff_seconds: Annotated[float, Meta(ge=0)] = _USUAL.retry_backoff_seconds

    def check(self) -> None:
        Asking.check(self)
        if not _is_http(self.url):
            raise SettingError(
                "url", f"'{masked(self.url)}' is not an HTTP address", "Start it with https://."
            )
        if self.paging and self.paging.type == "cursor" and not self.paging.next:
            raise SettingError(
                "paging", "a cursor needs `next`", "Give its path in the reply, as in meta.next."
            )

    def permit(self, folder: WorkspaceFolder) -> None:
        """Its address can be judged only as it is fetched."""
        if folder.policy.restricted and (
            refusal := refusal_of_secrets(folder.policy, self.url, self._ways())
        ):
            raise SettingError("auth", refusal, ASK_ADMIN)

    def _ways(self) -> list[Auth]:
        ways = self.auth if isinstance(self.auth, list) else [self.auth]
        return [way for way in ways if not self.auth_optional or all(map(os.environ.get, variables_of(way)))]

    def ask(self, intake: Intake) -> Answer:
        options = Options(
            self.timeout, self.retries, self.retry_backoff_seconds, headers=self.headers, auth=self._ways()
        )
        endpoint = Endpoint("", self.url, parameters=msgspec.to_builtins(options))
        if "hosts" not in intake.memory:
            intake.memory["hosts"] = intake.closing.enter_context(
                Hosts(intake.stop, intake.surroundings.folder.policy)
            )
        with scrubbing(
            endpoint, intake.memory["hosts"], intake.surroundings.folder.root, intake.scratch
        ) as session:
            files = []
            for reply in self._pages(session):
                session.secrets.blot(reply.path)
                files.append((reply.path, intake.scrubbed(session.secrets.scrubbed(reply.url))))
                if intake.sampling:
                    break
        return Answer(files)

    def _pages(self, session: HttpSession) -> Iterator[Reply]:
        paging, seen = self.paging, set()
        name = (paging.parameter or paging.type) if paging else ""
        counted = paging is not None and paging.type in ("page", "offset")
        at = int(paging.type == "page") if paging and paging.start is None else (paging and paging.start) or 0
        url = Address(self.url).but(**{name: at}).url if counted else self.url
        for number in range(limits.PAGES):
            try:
                reply = session.request(url, body=self.body)
            except CollectError as error:
                # Some services have no page after the last.
                if counted and number and error.status == 404:
                    return
                raise
            if not paging:
                yield reply
                return
            if (content := hash_of_file(reply.path)) in seen:
                raise CollectError(f"it sent the same page twice; does it take the parameter '{name}'?")
            seen.add(content)
            records = self._records(reply.path)
            following = None if counted else self._following(reply, paging, is_first=not number)
            if records or not number:
                yield reply
            if not (records if counted else following):
                return
            at += 1 if paging.type == "page" else records
            url = (
                urljoin(reply.url, following)
                if following and paging.type == "link"
                else Address(self.url).but(**{name: following or at}).url
            )
        raise CollectError(f"it has more than {limits.PAGES:,} pages")

    def _records(self, path: Path) -> int:
        layout = reading.Layout(self.header, frozenset())
        try:
            return sum(len(read.rows) for read in reading.read(path, Reading(self.conversion()), layout))
        except UnreadableError as error:
            if not path.stat().st_size:
                return 0
            raise CollectError(f"a page cannot be read: {error}") from None

    def _following(self, reply: Reply, paging: Paging, *, is_first: bool) -> str | None:
        if not paging.next:
            return next(_next_links(reply.headers.get("link", "")), None)
        found = json.member_at(body := reply.path.read_bytes(), paging.next)
        if found is None and is_first and (meant := meant_for_next(body, paging.next)):
            raise CollectError(f"its reply has no '{paging.next}', so `paging` may need `next: {meant}`")
        value = None if found is None else msgspec.json.Decoder(float_hook=str).decode(found)
        return None if value is None or value is False else str(value)
