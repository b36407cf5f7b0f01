"""Organisations, endpoints, sources and resources."""

from typing import Any

import msgspec

from headwater.model.settings import Settings


class Organisation(Settings, frozen=True):
    curie: str
    name: str
    entity: int | None
    cells: dict[str, str]


class Endpoint(Settings, frozen=True):
    """An address to collect, named by the SHA-256 of its URL."""

    hash: str
    url: str
    plugin: str = ""
    parameters: dict[str, Any] = msgspec.field(default_factory=dict)
    start_date: str = ""
    end_date: str = ""

    def is_current(self, day: str) -> bool:
        return _spans(self.start_date, day, self.end_date)


class Source(Settings, frozen=True):
    endpoint: str
    organisation: str
    datasets: tuple[str, ...]
    licence: str = ""
    attribution: str = ""
    documentation_url: str = ""
    end_date: str = ""
    start_date: str = ""

    def is_current(self, day: str) -> bool:
        return _spans(self.start_date, day, self.end_date)


class Visit(Settings, frozen=True):
    """One try at an endpoint, as log.csv has it. One that failed has no resource."""

    endpoint: str
    time: str
    # An HTTP status, or a short cause.
    status: str
    resource: str = ""
    content_type: str = ""
    seconds: float | None = None


class Resource(Settings, frozen=True):
    """The bytes as received, named by their SHA-256, and how they came."""

    hash: str
    path: str
    endpoints: tuple[str, ...] = ()
    organisations: tuple[str, ...] = ()
    datasets: tuple[str, ...] = ()
    start_date: str = ""
    end_date: str = ""
    retired: bool = False

    @property
    def recency(self) -> tuple[str, str]:
        """Sorts the most recently seen resource last."""
        return self.end_date or "9999", self.start_date


def _spans(start: str, day: str, end: str) -> bool:
    """An end date is the first day without: what is retired today is not collected today."""
    return start[:10] <= day < (end[:10] or "9999")
