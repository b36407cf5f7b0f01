"""One FTP session. A file takes its name only once it is whole.

FTP ends a file by closing its connection, as a dying client also does. So a file counts as half sent if
that connection is cut, if the client aborts it, or if the client is gone before it has heard the reply.
"""

import errno
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar

from OpenSSL import SSL
from pyftpdlib.exceptions import AuthenticationFailed, FilesystemError
from pyftpdlib.filesystems import AbstractedFS
from pyftpdlib.handlers import TLS_DTPHandler, TLS_FTPHandler

from headwater.model.errors import HeadwaterError
from headwater.model.limits import MIB
from headwater.providers.drop_folder import ASIDE, HALF_SENT, LONGEST_BYTES, RECEIPT, SENDING

if TYPE_CHECKING:
    from headwater.server.uploads.ftp import Drop

_DEEPEST = 8
_LOOK_EVERY_BYTES = 64 * MIB
_UNSUPPORTED = ("STOU", "SITE CHMOD", "MFMT")


class Folder(AbstractedFS):  # type: ignore[misc]
    def __init__(self, root: str, cmd_channel: "Session") -> None:
        super().__init__(root, cmd_channel)
        # The name that each file on its way in is to have.
        self.names: dict[str, Path] = {}

    def validpath(self, path: str) -> bool:
        return "\0" not in path and bool(super().validpath(path))

    def open(self, filename: str, mode: str) -> BinaryIO:
        if mode == "rb":
            if self._is_withheld(Path(filename)):
                raise FilesystemError("The receipt is being brought up to date. Ask again in a few seconds")
            return Path(filename).open("rb")
        path = self._writable(filename)
        if path.is_dir():
            raise FilesystemError("That is a folder")
        if not self.cmd_channel.drop.has_room():
            raise FilesystemError("The server has no room for more files")
        sending = path.with_name(SENDING + os.urandom(8).hex())
        if mode != "wb" and (earlier := _resumable(path)).is_file():
            # Being taken in meanwhile, a whole file would have a second name, and must not change.
            earlier.rename(sending)
            if sending.stat().st_nlink > 1:
                sending.rename(earlier)
                raise FilesystemError("The file has been taken already")
        file: Any = sending.open(mode)
        self.names[str(sending)] = path
        return file  # type: ignore[no-any-return]

    def getsize(self, path: str) -> int:
        """Tells a client where to resume."""
        sending = (Path(name) for name, final in self.names.items() if final == Path(path))
        return next(sending, _resumable(Path(path))).stat().st_size

    def isfile(self, path: str) -> bool:
        return os.path.isfile(_resumable(Path(path)))  # noqa: PTH113 - never raises

    def listdir(self, path: str) -> list[str]:
        names = (name for name in super().listdir(path) if not name.startswith((SENDING, ".draft-")))
        return [name for name in names if not self._is_withheld(Path(path, name))]

    def mkdir(self, path: str) -> None:
        self._writable(path).mkdir()

    def rename(self, src: str, dst: str) -> None:
        if Path(src).is_dir() or Path(src).name.startswith(SENDING):
            raise FilesystemError("Only files can be renamed")
        Path(src).rename(self._writable(dst))
        os.utime(dst)

    def _is_withheld(self, path: Path) -> bool:
        """A sender would take an earlier receipt for the answer to what it has just sent."""
        try:
            return path.name == RECEIPT and self.cmd_channel.drop.worker.is_outdated(self.root, path)
        except FileNotFoundError:
            return True

    def _writable(self, name: str) -> Path:
        parts = (path := Path(name)).relative_to(self.root).parts
        if (
            not parts
            or parts[0] == ASIDE
            or path.name == RECEIPT
            or path.name.startswith((SENDING, ".draft-"))
        ):
            raise FilesystemError("That name is kept for the server's own use")
        if not path.name.isprintable() or len(path.name.encode()) > LONGEST_BYTES or len(parts) > _DEEPEST:
            raise FilesystemError("The name is too long or too deep, or has control characters")
        return path


class Transfer(TLS_DTPHandler):  # type: ignore[misc]
    ac_in_buffer_size = MIB
    transfer_finished: bool
    _looked_at = 0

    def enable_receiving(self, type: str, cmd: str) -> None:  # noqa: A002 - pyftpdlib's name
        # ASCII mode would change line ends, and a resource is the bytes as they were sent.
        super().enable_receiving("i", cmd)

    def recv(self, buffer_size: int) -> bytes:
        if self.tot_bytes_received - self._looked_at > _LOOK_EVERY_BYTES:
            self._looked_at = self.tot_bytes_received
            if not self.cmd_channel.drop.has_room(self._looked_at):
                raise OSError(errno.ENOSPC, "The file is too large")
        return super().recv(buffer_size)  # type: ignore[no-any-return]

    def close(self) -> None:
        """The file is on the disk before the client is told so. TLS calls this again once it has ended."""
        file = self.file_obj
        if self.receive and file is not None and not file.closed:
            if self.transfer_finished and not _ended_well(self.socket):
                self.transfer_finished = False
                self._resp = ("426 The connection did not end properly.", self.cmd_channel.log)
            try:
                with file:
                    file.flush()
                    os.fsync(file.fileno())
                self.cmd_channel.arrived(file.name, is_whole=self.transfer_finished)
            except OSError as error:
                self._resp = (f"451 {error.strerror}; the file was not kept.", self.cmd_channel.log)
        super().close()


class Session(TLS_FTPHandler):  # type: ignore[misc]
    """A subclass for each server sets `drop`, and the settings of TLS."""

    drop: "Drop"
    abstracted_fs, dtp_handler = Folder, Transfer
    banner = "Headwater's FTP drop. Sign in as on the web, with your password or a token."
    proto_cmds: ClassVar = {
        name: about for name, about in TLS_FTPHandler.proto_cmds.items() if name not in _UNSUPPORTED
    }
    auth_failed_timeout = 1

    def __init__(self, conn: socket.socket, server: object, ioloop: object = None) -> None:
        self.authorizer = _Authorizer()
        # The last file, until the client shows that it is still there.
        self._unconfirmed: Path | None = None
        super().__init__(conn, server, ioloop)

    def arrived(self, sending: str, *, is_whole: bool) -> None:
        path = self.fs.names.pop(sending)
        os.utime(sending)
        Path(sending).replace(path if is_whole else _half_of(path))
        if is_whole:
            _half_of(path).unlink(missing_ok=True)
            self._unconfirmed = path
        self._stir()

    def process_command(self, cmd: str, *args: Any, **kwargs: Any) -> None:
        if cmd == "ABOR":
            self._take_back()
        self._unconfirmed = None
        super().process_command(cmd, *args, **kwargs)
        if cmd in ("RNTO", "DELE"):
            self._stir()

    def close(self) -> None:
        # A socket that is closed with our reply unread answers with a reset.
        # With TLS, only a client that gives up, as curl does, ends both connections well with no QUIT.
        if self._unconfirmed and (_has_ended_tls if self._prot else _is_reset)(self.socket):
            self._take_back()
        self._unconfirmed = None
        folder = self.fs
        if folder is not None and getattr(self, "data_channel", None) is not None:
            self.data_channel.close()
        super().close()
        # Files that were opened, but whose data connection never came.
        while folder is not None and folder.names:
            sending, path = folder.names.popitem()
            with suppress(OSError):
                Path(sending).replace(_half_of(path)) if Path(sending).stat().st_size else Path(
                    sending
                ).unlink()

    def _stir(self) -> None:
        self.drop.worker.stir(self.authorizer.get_home_dir(self.username))

    def _take_back(self) -> None:
        if path := self._unconfirmed:
            with suppress(OSError):
                path.replace(_half_of(path))
            self._unconfirmed = None
            self._stir()


class _Authorizer:
    """What pyftpdlib asks about one session's user."""

    def __init__(self) -> None:
        self._home = ""
        self._still_stands: Callable[[], bool] = lambda: False

    def validate_authentication(self, username: str, password: str, handler: Session) -> None:
        try:
            home, self._still_stands = handler.drop.sign_in(username, password, handler.remote_ip)
        except HeadwaterError as error:
            raise AuthenticationFailed(str(error)) from None
        self._home = str(home)

    def has_perm(self, username: str, perm: str, path: str | None = None) -> bool:
        """A revoked token or a removed account loses its open sessions too."""
        return perm in self.get_perms(username) and self._still_stands()

    def get_perms(self, username: str) -> str:
        return "elradfmw"

    def get_home_dir(self, username: str) -> str:
        return self._home

    def get_msg_login(self, username: str) -> str:
        return f"Send your files and a manifest, then look for {RECEIPT}."

    def get_msg_quit(self, username: str) -> str:
        return "Goodbye."

    def impersonate_user(self, username: str, password: str) -> None:
        """Every file is the server's own."""

    def terminate_impersonation(self, username: str) -> None:
        """Likewise."""


def _half_of(path: Path) -> Path:
    return path.with_name(path.name + HALF_SENT)


def _resumable(path: Path) -> Path:
    return _half_of(path) if path.name and os.path.isfile(_half_of(path)) else path  # noqa: PTH113


def _ended_well(connection: socket.socket) -> bool:
    """A reset after the end of TLS is harmless: curl leaves at once, and our session tickets draw one."""
    return _has_ended_tls(connection) if isinstance(connection, SSL.Connection) else not _is_reset(connection)


def _has_ended_tls(connection: object) -> bool:
    return isinstance(connection, SSL.Connection) and bool(connection.get_shutdown() & SSL.RECEIVED_SHUTDOWN)


def _is_reset(connection: socket.socket) -> bool:
    try:
        connection.getpeername()
    except OSError:
        return True
    return False
