"""WFS 1.0, 1.1 and 2.0: the reply to a GetFeature URL, with whatever the server's cap left out."""

import re
from functools import cached_property
from pathlib import Path

from headwater.collect import arcgis, paging, replies
from headwater.collect.address import Address
from headwater.collect.page import Page, ServiceError, store
from headwater.collect.page_csv import CsvPage
from headwater.collect.page_gml import GmlPage
from headwater.collect.paging import IncompleteError, Pager
from headwater.collect.plugin import CollectError, Session
from headwater.model.resource import Endpoint

_CAP = re.compile(
    rb"""(?s)name=["'](?:CountDefault|DefaultMaxFeatures)["'](?:(?!Constraint>).)*?Value>\s*(\d+)"""
)
_FILTERS = ("bbox", "filter", "cql_filter")
_SORT_COLUMNS = 3
# A cap that a server keeps quiet about is a multiple of these. A count that agrees leaves less doubt.
_ROUND_SIZE, _ROUND_TOTAL = 50, 500


class Wfs:
    def recognises(self, url: str) -> bool:
        address = Address(url)
        return (
            url.lower().startswith(("http://", "https://"))
            and address.get("request").lower() == "getfeature"
            and address.get("service").lower() in ("", "wfs")
            and address.get("resultType").lower() != "hits"
        )

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        # digital-land's plugin of this name is a plain GET, so it has been set on other URLs too.
        if arcgis.plugin.recognises(endpoint.url):
            return arcgis.plugin.collect(endpoint, session, target)
        address = Address(endpoint.url)
        layer = _Layer(address, session, paging.page_limit(endpoint))
        if not self.recognises(endpoint.url):
            page = layer.ask(address)
            paging.check_count([page], page.total)
            return store([page], target)
        first = layer.first()
        if first.countable:
            return store(layer.pages(first, endpoint.parameters.get("sort_by")), target)
        # The same cap holds in every format, so one that can be counted speaks for the others.
        unlimited = address.but(count=None, maxFeatures=None)
        twin = _Layer(unlimited.but(outputFormat=None), session, None)
        if not twin.is_whole(replies.countable(twin.first()), alone=True):
            raise paging.unjoinable("ask for GML, GeoJSON or CSV as the outputFormat")
        return store([layer.ask(unlimited) if layer.asked else first], target)


def _is_refusal(error: CollectError) -> bool:
    """Whether the server turned the request down, as against a fault on the way or a limit of ours."""
    return isinstance(error, ServiceError | IncompleteError) or error.status in (400, 500, 501)


class _Layer:
    def __init__(self, address: Address, session: Session, limit: int | None) -> None:
        self._address, self._session = address, session
        self._start = address.number("startIndex")
        self._total: int | None = None
        # A limit in the URL is a page size: most were left there by a server's preview page.
        self._own = address.number("count", "maxFeatures") or None
        self.asked = min(filter(None, (limit, self._own)), default=None)

    def _once(self, address: Address) -> Page:
        reply = self._session.request(address.url, attempts=1)
        # Past the end, MapServer's CSV has not even a header.
        blank = reply.path.stat().st_size <= len("\r\n") and "csv" in reply.headers.get("content-type", "")
        if blank and address.number("startIndex"):
            return CsvPage(reply)
        return replies.page_of(reply, csv="csv" in address.get("outputFormat").lower())

    def ask(self, address: Address) -> Page:
        return paging.retried(self._session, lambda: self._once(address))

    def _sized(self, size: int) -> Address:
        """With no version in the URL the server picks one, so both names are sent."""
        version = self._address.get("version")
        return self._address.but(
            count=None if version.startswith("1") else size,
            maxFeatures=None if version.startswith("2") else size,
        )

    @cached_property
    def _capabilities(self) -> bytes | None:
        def ask() -> bytes:
            # Only 2.0 has a standard place for the cap, which holds for the older versions too.
            address = self._address.but(
                service="WFS", request="GetCapabilities", version="2.0.0", outputFormat=None
            )
            reply = self._session.request(address.url, attempts=1)
            replies.opening(reply)
            return reply.path.read_bytes()

        return paging.optional(self._session, ask)

    @cached_property
    def _cap(self) -> int | None:
        found = _CAP.search(self._capabilities or b"")
        return int(found[1]) or None if found else None

    @cached_property
    def _hits(self) -> int | None:
        address = self._address.but(
            resultType="hits", outputFormat=None, count=None, maxFeatures=None, startIndex=None
        )
        if address.get("version").startswith("1.0"):
            # 1.0 cannot count, and 1.1 may read a filter's axes the other way round.
            if address.get(*_FILTERS):
                return None
            address = address.but(version="1.1.0")
        page = paging.optional(self._session, lambda: self._once(address))
        if not isinstance(page, GmlPage) or page.size:
            return None
        return page.stated if page.total is None else page.total

    def first(self) -> Page:
        """The reply to the publisher's own URL, or to one for less if that is too much."""
        address = self._sized(self.asked) if self.asked and self.asked != self._own else self._address
        try:
            return paging.retried(self._session, lambda: self._once(address), 2)
        except CollectError as error:
            if not error.transient or (self._capabilities is None and self._hits is None):
                raise
        half = max(1, min(filter(None, (self.asked, self._cap, paging.PAGE_SIZE))) // 2)
        pager = Pager(self._session, lambda _, size: self._once(self._sized(size)), half)
        page = pager.page(0)
        self.asked = pager.size
        return page

    def is_whole(self, first: Page, *, alone: bool = False) -> bool:
        """Whether nothing follows `first`. With `alone`, it must also be what a URL with no limit gives."""
        total = first.total or self._hits
        self._total = max(0, total - self._start) if total else None
        if first.more or first.size < (self._total or 0) or (alone and self.asked):
            return False
        limit = min(filter(None, (self.asked, self._cap)), default=None)
        # One layer may have a lower cap than the service declares.
        below_cap = self._cap and first.size < (limit or 0) and first.size % _ROUND_SIZE
        if not first.size or (self._total and below_cap):
            return True
        # The total is unknown, or may be capped as the page is. So look past the end.
        try:
            beyond = self._at(first.size, 1)
            if not beyond.size or beyond.contents[0] not in first.contents:
                return not beyond.size
            return not self._at(first.size + self._origin(), 1).size
        except CollectError as error:
            # With no count either, a server that fails may be hiding anything.
            if not _is_refusal(error) or (error.transient and not self._total):
                raise
        # The server cannot page, or not without sorting.
        if first.size == self._cap or (first.size == self.asked and not first.total):
            return False
        return first.size % (_ROUND_TOTAL if self._total else _ROUND_SIZE) != 0

    def _at(self, offset: int, size: int, column: str | None = None) -> Page:
        return replies.countable(self.ask(self._paged(offset, size, column)))

    def _paged(self, offset: int, size: int, column: str | None) -> Address:
        address = self._sized(size).but(startIndex=self._start + offset)
        return address.but(sortBy=column) if column else address

    def _origin(self, column: str | None = None) -> int:
        """The first feature's index: 0, but 1 on MapServer 6.2. Capabilities are no guide to paging."""
        leader = self._at(0, 1, column).contents[:1]
        for origin in (0, 1):
            if self._at(origin + 1, 1, column).contents[:1] != leader:
                return origin
        raise IncompleteError("the service ignores startIndex")

    def pages(self, first: Page, sort_by: str | None) -> list[Page]:
        if self.is_whole(first):
            return [first]
        try:
            return self._by_offset(first, sort_by)
        except CollectError as error:
            if not _is_refusal(error):
                raise
            failure = error
        # A layer with no key cannot be paged unsorted, and ties in a sort lose features.
        for column in first.unique_columns()[:_SORT_COLUMNS]:
            try:
                return self._by_offset(first, column)
            except CollectError as error:
                if not _is_refusal(error):
                    raise
        if self.asked and (page := self._unlimited()):
            return [page]
        of = f"{first.size} of {self._total}" if first.size < (self._total or 0) else f"{first.size}"
        cause = f"one reply stops at {of} features, and paging failed: {failure}"
        raise IncompleteError(cause, status=failure.status)

    def _unlimited(self) -> Page | None:
        """A server that cannot page may still send everything, if it was we who asked for less."""
        layer = _Layer(self._address.but(count=None, maxFeatures=None), self._session, None)
        page = replies.countable(layer.first())
        return page if layer.is_whole(page, alone=True) else None

    def _by_offset(self, first: Page, column: str | None) -> list[Page]:
        origin = self._origin(column)

        def fetch(offset: int, size: int) -> Page:
            try:
                return replies.countable(self._once(self._paged(origin + offset, size, column)))
            except CollectError as error:
                # Some servers refuse an index past the end.
                if _is_refusal(error) and offset == self._total and offset % _ROUND_TOTAL:
                    return Page(first.reply)
                raise

        # From the start again, as GeoServer sorts by its key only when it is given a startIndex.
        size = min(filter(None, (self.asked, self._cap, first.size)), default=paging.PAGE_SIZE)
        pages = Pager(self._session, fetch, size).all(self._total, lambda page: page.size > 0)
        if set(first.contents).difference(*(page.contents for page in pages)):
            raise IncompleteError("features of the first reply are missing from the pages")
        return pages


plugin = Wfs()
