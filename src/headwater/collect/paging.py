"""Fetches a layer in pages, and proves that none of it is missing or repeated."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from headwater.collect.page import Page
from headwater.collect.plugin import CollectError, Session
from headwater.model.resource import Endpoint

PAGE_SIZE = 1000
MAX_PAGES = 100_000
_PAGE_ATTEMPTS = 8
_ATTEMPTS = 3
_TOO_MANY_REQUESTS = 429

T = TypeVar("T")
P = TypeVar("P", bound=Page)


class IncompleteError(CollectError):
    """The pages do not add up to the layer. Another way of paging may do better."""


def page_limit(endpoint: Endpoint) -> int | None:
    """The endpoint's own page size, under either of digital-land's names for it."""
    for name in ("max_page_size", "page_size"):
        if (size := endpoint.parameters.get(name)) is not None:
            if isinstance(size, bool) or not str(size).isdecimal() or not int(size):
                raise CollectError(f"the parameter {name} must be a whole number above 0, not {size!r}")
            return int(size)
    return None


def retried(session: Session, ask: Callable[[], T], attempts: int = _ATTEMPTS) -> T:
    """The session cannot retry for us, as it does not see an error inside a 200."""
    for attempt in range(1, attempts):
        try:
            return ask()
        except CollectError as error:
            if not error.transient:
                raise
        session.pause(attempt)
    return ask()


def optional(session: Session, ask: Callable[[], T]) -> T | None:
    """For what a working service may refuse, such as a count."""
    try:
        return retried(session, ask, 2)
    except CollectError:
        return None


def unjoinable(remedy: str) -> CollectError:
    return CollectError(f"the layer takes more than one reply, and this format cannot be joined; {remedy}")


class Pager(Generic[P]):
    """Pages by offset. `fetch` asks once for so many features from an offset."""

    def __init__(self, session: Session, fetch: Callable[[int, int], P], size: int) -> None:
        self._session, self._fetch = session, fetch
        # Once a page has had to shrink, the later ones start small.
        self.size = size

    def page(self, offset: int, wanted: int | None = None) -> P:
        """One page, tried again as it is and then smaller and smaller."""
        size, attempt, shrunk = wanted or self.size, 0, False
        while True:
            size, attempt = min(size, self.size), attempt + 1
            try:
                page = self._fetch(offset, size)
            except CollectError as error:
                spent = attempt >= (_PAGE_ATTEMPTS if size > 1 else _ATTEMPTS)
                if not error.transient or spent:
                    raise
                if attempt > 1 and size > 1 and error.status != _TOO_MANY_REQUESTS:
                    size, shrunk = max(1, size // (4 if shrunk else 2)), True
                self._session.pause(min(attempt, 2))
            else:
                if shrunk:
                    self.size = min(self.size, size)
                return page

    def between(self, start: int, end: int) -> list[P]:
        """Exactly these features, fetched side by side and returned in order."""
        if (end - start) // self.size > MAX_PAGES:
            raise CollectError(f"the layer's {end} features would take more than {MAX_PAGES} pages")
        spans = [range(at, min(at + self.size, end)) for at in range(start, end, self.size)]
        with ThreadPoolExecutor(self._session.concurrency) as pool:
            try:
                return [page for pages in pool.map(self._fill, spans) for page in pages]
            finally:
                # Pages not yet begun are dropped when one fails, or on Ctrl-C.
                pool.shutdown(cancel_futures=True)

    def _fill(self, span: range) -> list[P]:
        pages, at = [], span.start
        while at < span.stop:
            pages.append(page := self.page(at, span.stop - at))
            if not 0 < page.size <= span.stop - at:
                raise IncompleteError(
                    f"{span.stop - at} features were due from {at} on, and {page.size} came"
                )
            at += page.size
        return pages

    def all(self, total: int | None, goes_on: Callable[[Page], bool]) -> list[P]:
        """The `total` features and then, as a total may be capped or unknown, any after them."""
        pages = [first := self.page(0)]
        if 0 < first.size < (total or 0):
            # Servers lower the page size without a word.
            self.size = min(self.size, first.size)
            pages += self.between(first.size, total or 0)
        trail = Trail(pages)
        while goes_on(pages[-1]):
            if not pages[-1].size:
                raise IncompleteError("a page was empty, though the service said that there was more")
            trail.add(self.page(trail.features))
        check_count(pages, total)
        return pages


class Trail(Generic[P]):
    """The pages so far, none of which repeats a feature."""

    def __init__(self, pages: list[P]) -> None:
        self.pages, self.features = pages, 0
        self._seen: set[int] = set()
        self._whole_pages: set[int] = set()
        for page in pages:
            self._note(page)

    def add(self, page: P) -> None:
        self.pages.append(page)
        self._note(page)
        if len(self.pages) > MAX_PAGES:
            raise CollectError(f"the layer had not ended after {MAX_PAGES} pages")

    def _note(self, page: Page) -> None:
        # Without ids, twins on one page are the publisher's own, but on two they may hide a lost feature.
        marks = set(page.ids or page.contents)
        # A server that makes up ids can send one page for ever under new ones.
        whole = hash(page.contents.tobytes())
        looped = whole in self._whole_pages and len(set(page.contents)) > 1
        if looped or not marks.isdisjoint(self._seen) or (page.ids and len(marks) < page.size):
            raise IncompleteError(
                f"features were repeated after the first {self.features}, so others may be lost"
            )
        self._seen |= marks
        self._whole_pages.add(whole)
        self.features += page.size


def check_count(pages: Sequence[Page], total: int | None) -> None:
    if (came := sum(page.size for page in pages)) < (total or 0):
        raise IncompleteError(f"the service counts {total} features, but sent {came}")
