"""What one running server shares between its requests and its services."""

import ipaddress
from datetime import date
from threading import Event
from typing import Any, TypeVar

from prometheus_client import CollectorRegistry, ProcessCollector

from headwater.access.hashing import new_secret
from headwater.access.sign_ins import SignIns
from headwater.api.workspace import Workspace
from headwater.store.store import Store
from headwater.workspace.folder import ServerSettings, WorkspaceFolder

T = TypeVar("T")


class Server:
    def __init__(self, workspace: Workspace, settings: ServerSettings) -> None:
        self.workspace, self.settings = workspace, settings
        self.store = Store(self.folder())
        self.sign_ins = SignIns(self.store.catalogue)
        self.metrics = CollectorRegistry()
        ProcessCollector(registry=self.metrics)
        # A service adds what it listens on, such as {"FTP": "ftp://127.0.0.1:2121"}, to have it printed.
        self.addresses: dict[str, str] = {}
        # Set as soon as it is told to stop, so that endless responses can end.
        self.stopping = Event()
        # Makes the first admin, and is worth nothing once there is one.
        self.setup_secret = new_secret()
        self.services: list[Any] = []

    def folder(self) -> WorkspaceFolder:
        """The workspace's files as they are now."""
        return WorkspaceFolder(self.workspace.path, date.today())  # noqa: DTZ011

    def service(self, kind: type[T]) -> T:
        """What a service yielded."""
        return next(service for service in self.services if isinstance(service, kind))

    @property
    def local_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.settings.host, self.settings.host)
        scheme = "https" if self.settings.tls_certificate else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{self.settings.port}"

    @property
    def url(self) -> str:
        """Where people reach it, with no slash at the end."""
        return self.settings.url or self.local_url

    @property
    def setup_url(self) -> str:
        return f"{self.url}/setup?token={self.setup_secret}"

    @property
    def on_loopback(self) -> bool:
        return is_loopback(self.settings.host)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
