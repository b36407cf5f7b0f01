"""The FTP drop: explicit TLS, the accounts of the web, and a folder for each provider."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any
from urllib.parse import urlsplit

from headwater.access.accounts import Accounts
from headwater.access.credentials import Credentials
from headwater.access.errors import ForbiddenError
from headwater.model.errors import HeadwaterError
from headwater.providers.drop_folder import SENDING
from headwater.providers.register import providers_of
from headwater.providers.staging import LARGEST_FILE, room_for
from headwater.server.settings import listen
from headwater.server.state import Server, is_loopback
from headwater.server.uploads.rights import desk_of
from headwater.server.uploads.worker import Worker

_MOST_SESSIONS, _MOST_FROM_ONE_ADDRESS = 256, 32
_POLL_SECONDS = 0.1


class Drop:
    def __init__(self, server: Server) -> None:
        self._server, self._desk, self.worker = server, desk_of(server), server.service(Worker)
        # Blank if the drop is off.
        self.host, self.port = "", 0
        # Behind a proxy, a connection from this machine may have come from anywhere.
        self.needs_tls = not (server.on_loopback and is_loopback(urlsplit(server.url).hostname or ""))
        # Of a self-signed certificate.
        self.fingerprint, self.pem = "", b""

    def sign_in(self, name: str, secret: str, address: str) -> tuple[Path, Callable[[], bool]]:
        """The provider's folder, and a way to ask whether the sign-in still stands."""
        catalogue = self._server.store.catalogue
        caller = self._server.sign_ins.check(name, secret, address, or_token=True)
        if not (own := providers_of(self._desk, caller.organisation)):
            raise ForbiddenError("The drop is for providers' accounts, and this is not one.")
        by_token = Credentials(catalogue).holder("token", secret) is not None

        def still_stands() -> bool:
            user = (
                Credentials(catalogue).holder("token", secret) if by_token else Accounts(catalogue).find(name)
            )
            return user is not None and user.caller == caller

        (home := self._desk.drop(own[0].id)).mkdir(parents=True, exist_ok=True)
        return home.resolve(), still_stands

    def has_room(self, size_so_far: int = 0) -> bool:
        return size_so_far < LARGEST_FILE and room_for(self._desk) > 0

    def clear_unfinished(self) -> None:
        """What was on its way when a server was killed. No client was told that it had arrived."""
        for path in self._desk.drop().rglob(f"{SENDING}*"):
            with suppress(OSError):
                path.unlink()


@contextmanager
def dropping(server: Server) -> Iterator[Drop]:
    drop = Drop(server)
    if (listener := _listener(server)) is None:
        yield drop
        return
    with listener:
        drop.clear_unfinished()
        ftp, stopping = _ftp_server(server, drop, listener), Event()
        drop.host, drop.port = urlsplit(server.url).hostname or "", listener.getsockname()[1]
        server.addresses["FTP"] = f"ftp://{f'[{drop.host}]' if ':' in drop.host else drop.host}:{drop.port}"

        def run() -> None:
            while not stopping.is_set():
                ftp.ioloop.loop(_POLL_SECONDS, blocking=False)
            ftp.close_all()

        (thread := Thread(target=run, name="ftp")).start()
        try:
            yield drop
        finally:
            stopping.set()
            thread.join()


def _listener(server: Server) -> socket.socket | None:
    settings = server.settings
    if not settings.ftp:
        return None
    try:
        return listen(settings.host, port := settings.ftp_port or 0)
    except OSError as error:
        remedy = "Try another --ftp-port, or --no-ftp."
        raise HeadwaterError(
            f"The FTP drop cannot listen on port {port}: {error.strerror}. {remedy}"
        ) from None


def _ftp_server(server: Server, drop: Drop, listener: socket.socket) -> Any:
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import ThreadedFTPServer

    from headwater.server.uploads.certificate import tls_of
    from headwater.server.uploads.ftp_session import Session

    # With no handler it would make one, and print lines of its own about every file.
    (log := logging.getLogger("pyftpdlib")).setLevel(logging.WARNING)
    log.addHandler(logging.NullHandler())
    context, own = tls_of(server)
    if own:
        drop.fingerprint, drop.pem = (
            own.fingerprint(SHA256()).hex(":").upper(),
            own.public_bytes(Encoding.PEM),
        )
    settings = {
        "drop": drop,
        "ssl_context": context,
        "tls_control_required": drop.needs_tls,
        "tls_data_required": drop.needs_tls,
        "passive_ports": server.settings.passive_ports,
    }
    ftp = ThreadedFTPServer(listener, type("Session", (Session,), settings), IOLoop())
    # These are otherwise shared by every server in the process.
    ftp._exit, ftp._lock = Event(), Lock()
    ftp.max_cons, ftp.max_cons_per_ip, ftp.poll_timeout = (
        _MOST_SESSIONS,
        _MOST_FROM_ONE_ADDRESS,
        _POLL_SECONDS,
    )
    return ftp
