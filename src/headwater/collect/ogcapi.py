"""OGC API Features: a collection's items, by following its `next` links."""

import re
from pathlib import Path
from urllib.parse import urljoin

from headwater.collect import paging, replies
from headwater.collect.address import Address
from headwater.collect.page import store
from headwater.collect.page_json import JsonPage
from headwater.collect.paging import IncompleteError, Pager, Trail
from headwater.collect.plugin import CollectError, Session
from headwater.model.resource import Endpoint

_ITEMS = re.compile(r"(?i)https?://.+/collections/[^/]+/items(\.json|\.geojson)?/?$")
_COLLECTION = re.compile(r"(?i)/collections/[^/]+/?$")
_NEXT_HEADER = re.compile(r"""<([^>]*)>[^<]*\brel="?next\b""")
_ACCEPT = {"Accept": "application/geo+json, application/json;q=0.9, */*;q=0.1"}
_OFFSETS = ("offset", "startIndex")
_EMPTY_PAGES = 100


class OgcApi:
    def recognises(self, url: str) -> bool:
        return bool(_ITEMS.match(Address(url).base))

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        address, limit = Address(endpoint.url), paging.page_limit(endpoint)
        if _COLLECTION.search(address.base):
            address = address.at(f"{address.base.rstrip('/')}/items")
        if address.get("f").lower() == "html":
            address = address.but(f="json")
        size = min(filter(None, (limit, address.number("limit"))), default=paging.PAGE_SIZE)
        if "json" in (address.get("f").lower() or "json"):
            try:
                return store(_follow(address, session, size), target)
            except IncompleteError:
                # The data may have changed between two pages.
                return store(_follow(address, session, size), target)
        # The same limit holds in every format, so one that can be counted speaks for the others.
        twin, *rest = _follow(address.but(f="json"), session, size)
        if any(page.size for page in rest):
            raise paging.unjoinable("ask for f=json")
        url = address.but(limit=max(twin.size, 1)).url
        page = paging.retried(session, lambda: replies.page_of(session.request(url, attempts=1)))
        return store([page], target)


def _follow(address: Address, session: Session, size: int) -> list[JsonPage]:
    trail = Trail([first := _first(address, session, size)])
    visited = {address.url}
    while link := _next(trail.pages[-1]):
        if link.url in visited:
            raise IncompleteError("the service's next links go round in a loop")
        if len(trail.pages) > _EMPTY_PAGES and not any(page.size for page in trail.pages[-_EMPTY_PAGES:]):
            raise CollectError(
                f"the service sent {_EMPTY_PAGES} empty pages in a row, and still had not ended"
            )
        visited.add(link.url)
        # Where a link counts pages rather than features, another limit would lead somewhere else.
        if link.get(*_OFFSETS) and link.number("limit"):
            trail.add(_shrinking(link, session, link.number("limit")))
        else:
            trail.add(_as_given(link, session))
    paging.check_count(trail.pages, (first.total or 0) - address.number(*_OFFSETS))
    return trail.pages


def _first(address: Address, session: Session, size: int) -> JsonPage:
    """Asks for a large page, since servers give ten features unless told."""
    try:
        return _shrinking(address, session, size)
    except CollectError as error:
        # The standard has a server lower a limit that is too high, but some refuse it.
        if error.status != 400 or size == address.number("limit"):
            raise
    page = _as_given(address, session)
    if page.size > size:
        raise CollectError(f"the service refuses a limit of {size}")
    return page


def _once(address: Address, session: Session) -> JsonPage:
    reply = session.request(address.url, headers=_ACCEPT, attempts=1)
    replies.opening(reply)
    return JsonPage(reply)


def _as_given(address: Address, session: Session) -> JsonPage:
    return paging.retried(session, lambda: _once(address, session))


def _shrinking(address: Address, session: Session, size: int) -> JsonPage:
    def fetch(_: int, limit: int) -> JsonPage:
        return _once(address if limit == address.number("limit") else address.but(limit=limit), session)

    return Pager(session, fetch, size).page(0)


def _next(page: JsonPage) -> Address | None:
    links = [link for link in page.links or () if isinstance(link, dict) and link.get("rel") == "next"]
    # There may be one for each format.
    links.sort(key=lambda link: "json" not in str(link.get("type", "json")))
    found = [link["href"] for link in links if link.get("href")]
    found += _NEXT_HEADER.findall(page.reply.headers.get("link", ""))
    if not found:
        return None
    try:
        url = urljoin(page.reply.url, str(found[0]))
    except ValueError:
        url = ""
    if not url.lower().startswith(("http://", "https://")):
        raise CollectError("the service's next link is not a web address")
    return Address(url)


plugin = OgcApi()
