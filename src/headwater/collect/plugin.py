"""What a protocol must offer, and what it is given. Third parties register one as an entry point."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from headwater.model.errors import HeadwaterError
from headwater.model.resource import Endpoint


class CollectError(HeadwaterError):
    """An endpoint could not be collected. The message is the cause, and holds no secret."""

    def __init__(self, cause: str, *, status: int | None = None, transient: bool = False) -> None:
        super().__init__(cause)
        # `transient` says whether trying again, or asking for less, may help.
        self.status, self.transient = status, transient


@dataclass(frozen=True)
class Reply:
    """A whole reply with a 2xx status. Its body is in a scratch file, which the plugin may delete."""

    url: str
    status: int
    # Names in lower case.
    headers: Mapping[str, str]
    path: Path


class Session(Protocol):
    """Requests for one endpoint, with its secrets, limits and politeness. Threads may share it."""

    @property
    def root(self) -> Path:
        """The workspace, for files that an endpoint names."""

    @property
    def concurrency(self) -> int:
        """How many requests it is worth having under way at once."""

    def request(
        self,
        url: str,
        *,
        form: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        attempts: int | None = None,
    ) -> Reply:
        """A GET, or a POST of `form`. Transient failures are tried `attempts` times, then raised."""

    def pause(self, attempt: int) -> None:
        """Backs off before a plugin's own next attempt, counted from 1."""


class Plugin(Protocol):
    def recognises(self, url: str) -> bool:
        """Whether an endpoint with no plugin set should be collected by this one."""

    def collect(self, endpoint: Endpoint, session: Session, target: Path) -> str:
        """Writes the endpoint's whole data to `target` and returns its content type, or raises."""
