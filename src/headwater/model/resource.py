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


class Source(Settings, frozen=True):
    endpoint: str
    organisation: str
    datasets: tuple[str, ...]
    licence: str = ""
    attribution: str = ""
    documentation_url: str = ""
    end_date: str = ""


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
