"""Connecting to MySQL through PyMySQL, and sending it rows from memory."""

import re
import socket
from collections.abc import Mapping
from typing import Any, cast

import pymysql
from pymysql import converters
from pymysql.constants import CLIENT, COMMAND
from pymysql.protocol import OKPacketWrapper

from headwater.model.errors import UsageError, suggest
from headwater.workspace.connections import Connection

_PACKET_BYTES = 256 * 1024
_CONNECT_SECONDS = 10
_KEEPALIVES = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_TEXTS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_key_password", "bind_address")
_NUMBERS = ("connect_timeout", "read_timeout", "write_timeout")
_FLAGS = ("ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
# MySQL's words for how strict to be about TLS, and libpq's.
_SSL_MODES: dict[str, dict[str, Any]] = {
    "disabled?": {"ssl_disabled": True},
    "prefer(red)?": {},
    "required?": {"ssl": {"verify_mode": False}},
    "verify.ca": {"ssl_verify_cert": True},
    "verify.(identity|full)": {"ssl_verify_cert": True, "ssl_verify_identity": True},
}


def connect(connection: Connection) -> "pymysql.Connection[Any]":
    options = _options(connection.name, connection.options)
    driver = pymysql.connect(
        host=connection.host or None,
        port=connection.port or 0,
        user=connection.user or None,
        password=connection.password.encode(),
        database=connection.database,
        charset="utf8mb4",
        # With `local_infile`, PyMySQL would send any file that a server asked for. This way it sends none.
        client_flag=CLIENT.LOCAL_FILES,
        # No decoders, so values come as text.
        conv=cast(Any, converters.encoders),
        program_name="headwater",
        # PyMySQL's own limit on connecting does not cover a server that then says nothing.
        **options | {"read_timeout": options.get("connect_timeout", _CONNECT_SECONDS)},
    )
    _wait_while_alive(driver, options.get("read_timeout"))
    return driver


def _wait_while_alive(driver: Any, seconds: int | None) -> None:
    """A statement may take any time, but a machine that has gone is noticed within about a minute."""
    driver._read_timeout = seconds
    for name, value in _KEEPALIVES.items():
        if not driver.unix_socket and hasattr(socket, name):
            driver._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _options(name: str, given: Mapping[str, str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for written, value in given.items():
        option = written.lower().replace("-", "_")
        modes = [mode for word, mode in _SSL_MODES.items() if re.fullmatch(word, value.lower())]
        if option in ("ssl_mode", "sslmode") and modes:
            options |= modes[0]
        elif option in _TEXTS:
            options[option] = value
        elif option in _NUMBERS and value.isdecimal() and int(value):
            options[option] = int(value)
        elif option in _FLAGS and value.lower() in ("true", "1", "false", "0"):
            options[option] = value.lower() in ("true", "1")
        # Text is always utf8mb4, and LOAD DATA is used wherever the server allows it.
        elif option not in ("charset", "local_infile"):
            known = ("ssl_mode", *_TEXTS, *_NUMBERS, *_FLAGS)
            remedy = "Check its value." if option in (*known, "sslmode") else suggest(option, known)
            raise UsageError(f"The connection '{name}' has the option '{written}' wrong. {remedy}")
    if "ssl_ca" in options:
        options.setdefault("ssl_verify_cert", True)
    return options


def load_data(driver: Any, statement: str, data: memoryview) -> tuple[int, int]:
    """Runs LOAD DATA LOCAL with `data` for its file, whichever is asked for. Returns rows and warnings."""
    driver._execute_command(COMMAND.COM_QUERY, statement)
    packet = driver._read_packet()
    if packet.is_load_local_packet():
        for start in range(0, len(data), _PACKET_BYTES):
            driver.write_packet(bytes(data[start : start + _PACKET_BYTES]))
        driver.write_packet(b"")
        packet = driver._read_packet()
    done = OKPacketWrapper(packet)
    return done.affected_rows or 0, done.warning_count
