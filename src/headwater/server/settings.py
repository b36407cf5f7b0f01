"""The server's settings: those of headwater.toml, with the command's options over them."""

import re
import socket
from typing import Any

from msgspec.structs import replace

from headwater.model.errors import ConfigError, UsageError
from headwater.workspace.folder import ServerSettings, WorkspaceFolder

_FTP_PORT = 2121
_ORIGIN = r"https?://(?:[A-Za-z0-9.*-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"


def settled(folder: WorkspaceFolder, options: dict[str, Any]) -> ServerSettings:
    """Checked, with whole paths and an FTP port."""
    settings = replace(folder.settings.server, **options)
    for name, problem, remedy in _mistakes(settings, folder):
        key = name.replace("_", "-")
        if name in options:
            raise UsageError(f"--{key} {problem}. {remedy}")
        raise ConfigError(folder.settings_file.place(key), f"{key} {problem}", remedy)
    return replace(
        settings,
        url=re.sub(
            ":443$" if settings.url.startswith("https") else ":80$", "", settings.url.rstrip("/").lower()
        ),
        tls_certificate=settings.tls_certificate and str(folder.root / settings.tls_certificate),
        tls_key=settings.tls_key and str(folder.root / settings.tls_key),
        ftp_port=_usual_ftp_port(settings) if settings.ftp_port is None else settings.ftp_port,
    )


def listen(host: str, port: int) -> socket.socket:
    return socket.create_server(
        (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
    )


def _usual_ftp_port(settings: ServerSettings) -> int:
    """A second workspace can be served by giving only another --port."""
    if not (settings.ftp and settings.port):
        return 0
    try:
        listen(settings.host, _FTP_PORT).close()
    except OSError:
        return 0
    return _FTP_PORT


def _mistakes(settings: ServerSettings, folder: WorkspaceFolder) -> list[tuple[str, str, str]]:
    found = []
    if not settings.host:
        found.append(("host", "is empty", "Give 127.0.0.1 for this machine only, or 0.0.0.0 for all."))
    for name in ("port", "ftp_port"):
        if not 0 <= (getattr(settings, name) or 0) <= 65535:
            found.append((name, "is not a port", "Give a number from 0 to 65535."))
    if (settings.requests_a_minute or 0) < 0:
        found.append(("requests_a_minute", "is negative", "Give 0 for no limit."))
    if settings.url and not re.fullmatch(_ORIGIN + "/?", settings.url):
        found.append(
            ("url", "is not a server's address", "Write it as https://data.example.org, with no path.")
        )
    for name in ("tls_certificate", "tls_key"):
        if (path := getattr(settings, name)) and not (folder.root / path).is_file():
            found.append((name, "names no file", "Give the path of a PEM file."))
    if settings.tls_key and not settings.tls_certificate:
        found.append(("tls_key", "has no certificate", "Give tls-certificate too."))
    if settings.ftp_passive_ports:
        ports = (
            re.fullmatch(r"[0-9]{1,5}(-[0-9]{1,5})?", settings.ftp_passive_ports) and settings.passive_ports
        )
        if not (ports and ports[0] > 0 and ports[-1] <= 65535):
            found.append(("ftp_passive_ports", "is not a range of ports", "Write it as 60000-60100."))
    for name, urls in (("base_map", [settings.base_map]), ("base_map_hosts", settings.base_map_hosts)):
        if not all(re.fullmatch(_ORIGIN + "(/.*)?", url) for url in urls if url):
            found.append((name, "is not a web address", "Start it with https:// and a host's name."))
    return found
