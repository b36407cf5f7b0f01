"""ArcGIS REST: a layer's URL gives GeoJSON, and a query's URL gives the format that it asks for."""

import re
from pathlib import Path
from typing import Any

from headwater.collect import esri, paging, replies
from headwater.collect.address import Address
from headwater.collect.page import Page, ServiceError, store, whole_number
from headwater.collect.page_json import AUTHENTICATION, JsonPage, members, value
from headwater.collect.paging import IncompleteError, Pager
from headwater.collect.plugin import CollectError, Reply, Session
from headwater.model.resource import Endpoint

_LAYER = re.compile(r"(?i)https?://.+/(?:feature|map)server/+\d+(?:/+query)?/*$")
_QUERY = re.compile(r"(?i)/+query/*$")
_SUMMARIES = ("returnCountOnly", "returnIdsOnly", "returnExtentOnly", "returnDistinctValues")
_JSON = ("json", "pjson", "geojson")
# Oracle refuses a longer list.
_MOST_IDS = 1000


class ArcGis:
    def recognises(self, url: str) -> bool:
        address = Address(url)
        if not _LAYER.match(address.base):
            return False
        # A layer's URL with a format asks for the layer's description.
        return not (_is_summary(address) if _QUERY.search(address.base) else address.get("f"))

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        address, limit = Address(endpoint.url), paging.page_limit(endpoint)
        if not _QUERY.search(address.base):
            return _collect_layer(address, session, limit, target)
        if address.get("f").lower() in ("", "html"):
            address = address.but(f="json")
        if _is_summary(address):
            return store([_summary(address, session)], target)
        if address.get("f").lower() in _JSON:
            query = _Query(address, session, limit)
            return store(query.at_once() or query.paged(), target)
        # The same cap holds in every format, so one that can be counted speaks for the others.
        address = address.but(resultRecordCount=None)
        if not _Query(address.but(f="json"), session, None).at_once():
            raise paging.unjoinable("ask for f=geojson or f=json")
        return store(
            [paging.retried(session, lambda: replies.page_of(replies.ask(session, address)))], target
        )


def _is_summary(address: Address) -> bool:
    return bool(address.get("outStatistics")) or any(
        address.get(name).lower() == "true" for name in _SUMMARIES
    )


def _object(reply: Reply) -> dict[str, Any]:
    replies.opening(reply)
    found = members(reply)
    return {name: value(found, name) for name in found}


def _summary(address: Address, session: Session) -> Page:
    def ask() -> Page:
        reply = replies.ask(session, address)
        if replies.opening(reply).startswith(b"{") and _object(reply).get("exceededTransferLimit"):
            raise CollectError("the service cut its summary short, and only features can be paged")
        return Page(reply)

    return paging.retried(session, ask)


def _collect_layer(address: Address, session: Session, limit: int | None, target: Path) -> str:
    features = address.at(f"{address.base.rstrip('/')}/query").but(
        where=address.get("where") or "1=1",
        outFields=address.get("outFields") or "*",
        returnGeometry=address.get("returnGeometry") or "true",
        returnTrueCurves=None,
        outSR=esri.WGS84,
        geometryPrecision=address.get("geometryPrecision") or 7,
        f="json",
    )
    layer = paging.retried(session, lambda: _describe(features, session))
    if layer.get("layers") or layer.get("subLayers"):
        raise CollectError("this is a service or a group, not a layer; end the URL with a layer's number")
    pages = _Query(features, session, limit, layer).paged()
    with target.open("wb") as file:
        esri.write_geojson(pages, layer.get("fields") or [], file)
    return "application/geo+json"


def _describe(query: Address, session: Session) -> dict[str, Any]:
    layer = query.at(_QUERY.sub("", query.base)).but(f="json", where=None, geometry=None, objectIds=None)
    return _object(replies.ask(session, layer))


def _description_if_any(query: Address, session: Session) -> dict[str, Any]:
    """A proxy may pass queries on and nothing else. A host that does not answer at all is asked no more."""
    try:
        return paging.retried(session, lambda: _describe(query, session))
    except CollectError as error:
        if error.status or isinstance(error, ServiceError):
            return {}
        raise


class _Query:
    """The features that a query selects, and the ways to get all of them."""

    def __init__(
        self, address: Address, session: Session, limit: int | None, layer: dict[str, Any] | None = None
    ) -> None:
        self._session, self._given, self._limit = session, address, limit
        self._address = address.but(resultOffset=None, resultRecordCount=None)
        self._start = address.number("resultOffset")
        layer = layer or _description_if_any(address, session)
        self._abilities = layer | (layer.get("advancedQueryCapabilities") or {})
        keys = (
            field["name"] for field in layer.get("fields") or () if field.get("type") == "esriFieldTypeOID"
        )
        self._id_field: str = layer.get("objectIdField") or next(keys, "")
        self._cap = whole_number(layer.get("maxRecordCount"))
        sizes = (limit, self._cap or paging.PAGE_SIZE, address.number("resultRecordCount"))
        self._size = min(filter(None, sizes))
        self._total = self._count()

    def _about(self, **asked: str) -> dict[str, Any]:
        address = self._address.but(f="json", orderByFields=None, outFields=None, **asked)
        return _object(replies.ask(self._session, address))

    def _count(self) -> int | None:
        said = paging.optional(self._session, lambda: self._about(returnCountOnly="true")) or {}
        count = whole_number(said.get("count"))
        return None if count is None else max(0, count - self._start)

    def _page(self, address: Address) -> JsonPage:
        try:
            reply = replies.ask(self._session, address)
            replies.opening(reply)
            return JsonPage(reply, self._id_field)
        except CollectError as error:
            # A query that can be counted is sound, and ArcGIS also says 400 when a page is too much for it.
            if error.status == 400 and self._total and not re.search("(?i)paginat|invalid", str(error)):
                error.transient = True
            raise

    def at_once(self) -> list[JsonPage]:
        """The reply to the publisher's own URL if that is the whole layer, and otherwise nothing."""
        most = min(filter(None, (self._limit, self._cap)), default=None)
        if self._limit if self._total is None else most and self._total > most:
            return []
        try:
            page = paging.retried(self._session, lambda: self._page(self._given), 2)
        except CollectError as error:
            if error.transient and (self._abilities or self._total):
                return []
            raise
        # Old servers stop at the cap without saying so.
        full = page.size >= self._size if self._total is None else page.size < self._total
        return [] if full or page.more else [page]

    def paged(self) -> list[JsonPage]:
        if not self._abilities.get("supportsPagination"):
            return self._by_id()
        try:
            return self._by_offset()
        except CollectError as error:
            if error.status in AUTHENTICATION:
                raise
            try:
                return self._by_id()
            except CollectError as second:
                cause = str(error) if str(error) == str(second) else f"{error}; and by id, {second}"
                raise CollectError(cause, status=error.status, transient=error.transient) from None

    def _by_offset(self) -> list[JsonPage]:
        order = [name.strip() for name in self._address.get("orderByFields").split(",") if name.strip()]
        if self._id_field and self._id_field.lower() not in (name.split()[0].lower() for name in order):
            order.append(self._id_field)
        ordered = self._address.but(orderByFields=",".join(order) or None)

        def fetch(offset: int, size: int) -> JsonPage:
            return self._page(ordered.but(resultOffset=self._start + offset, resultRecordCount=size))

        def goes_on(page: Page) -> bool:
            # Before 10.3.1 a page carries no flag, so without a count only an empty one is the end.
            return page.more or (self._total is None and page.size > 0)

        pages = Pager(self._session, fetch, self._size).all(self._total, goes_on)
        if self._total is None:
            # A short page may have been stepped over wrongly, and the ids are another way to count.
            ids = paging.optional(self._session, self._ids)
            paging.check_count(pages, len(ids or ()))
        return pages

    def _ids(self) -> list[int]:
        """In order. A list that is cut short is carried on from its highest id."""
        ids: set[int] = set()
        asked: dict[str, str] = {}
        for _ in range(paging.MAX_PAGES):
            said = paging.retried(self._session, lambda: self._about(returnIdsOnly="true", **asked))
            listed = said.get("objectIds") or []
            if "objectIds" not in said or not all(isinstance(number, int) for number in listed):
                raise CollectError("the service does not list the layer's ids")
            self._id_field = said.get("objectIdFieldName") or self._id_field
            if ids.issuperset(listed):
                break
            ids.update(listed)
            if not said.get("exceededTransferLimit") and len(ids) - self._start >= (self._total or 0):
                break
            asked["where"] = f"({self._address.get('where') or '1=1'}) AND {self._id_field} > {max(ids)}"
        return sorted(ids)[self._start :]

    def _by_id(self) -> list[JsonPage]:
        ids = self._ids()
        # The layer may have been edited since it was counted.
        if len(ids) < (self._total or 0) and len(ids) != self._count():
            raise IncompleteError(f"the service counts {self._total} features, but lists {len(ids)} ids")

        def fetch(offset: int, size: int) -> JsonPage:
            batch = ids[offset : offset + size]
            page = self._page(self._address.but(objectIds=",".join(map(str, batch))))
            if 0 < page.size < len(batch):
                # The cap is lower than stated, and there is no telling which features were left out.
                return fetch(offset, min(page.size, len(batch) // 2))
            if page.ids and set(page.ids) != set(map(hash, batch)) and self._id_field in next(page.records()):
                raise IncompleteError("the service sent other features than those asked for")
            page.sort_by_id()
            page.more = False
            return page

        pages = Pager(self._session, fetch, min(self._size, _MOST_IDS)).between(0, len(ids))
        if not pages:
            pages = [paging.retried(self._session, lambda: self._page(self._given))]
            if pages[0].more:
                raise IncompleteError("the service lists no ids, though it has features")
        return pages


plugin = ArcGis()
