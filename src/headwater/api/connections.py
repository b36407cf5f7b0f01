"""Listing, trying, adding and removing the workspace's connections. No secret passes through here."""

import re
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headwater.access.errors import FieldError, NotFoundError
from headwater.model.errors import ConfigError, HeadwaterError
from headwater.workspace.connection_edits import erase_connection, write_connection
from headwater.workspace.connections import connection, is_connection
from headwater.workspace.folder import ConnectionSettings, WorkspaceFolder

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


@dataclass(frozen=True)
class ListedConnection:
    name: str
    # The database that it reaches, or else why its settings cannot be used.
    address: str = ""
    user: str = ""
    problem: str = ""


def listed(folder: WorkspaceFolder, name: str) -> ListedConnection:
    try:
        found = connection(folder, name)
    except ConfigError as error:
        return ListedConnection(name, problem=_sentences(error))
    return ListedConnection(name, found.identity, found.user)


def reach(folder: WorkspaceFolder, name: str) -> None:
    from headwater.publish.database import open_database

    if not is_connection(folder, name):
        raise NotFoundError(f"There is no connection '{name}'.")
    found = connection(folder, name)
    if found.dialect == "sqlite" and not Path(found.database).exists():
        raise HeadwaterError(f"There is no file {found.database} yet. The first write makes it.")
    with closing(open_database(found)) as database:
        # Any name will do: it has to sign in and read the list of tables.
        database.columns("headwater")


def add(folder: WorkspaceFolder, name: str, settings: ConnectionSettings) -> None:
    if not _NAME.fullmatch(name):
        raise FieldError(
            "name", "Give a name that starts with a letter, of up to 64 letters, digits, - and _."
        )
    if name in folder.settings.connections:
        raise FieldError("name", f"There is already a connection '{name}'. Choose another name.")
    for field in ("url_env", "password_env"):
        if (variable := getattr(settings, field)) and not _VARIABLE.fullmatch(variable):
            raise FieldError(
                field, "Give the variable's name in capitals, such as WAREHOUSE_SECRET, not its value."
            )
    if bool(settings.url) == bool(settings.url_env):
        raise FieldError("url", "Give either the URL or the variable that holds it.")
    if settings.url:
        _check_url(folder, name, settings)
    write_connection(
        folder.root, name, {key: value for key, value in msgspec.to_builtins(settings).items() if value}
    )


def remove(folder: WorkspaceFolder, name: str) -> None:
    if name not in folder.settings.connections:
        raise NotFoundError(f"There is no connection '{name}' in headwater.toml.")
    erase_connection(folder.root, name)


def _check_url(folder: WorkspaceFolder, name: str, settings: ConnectionSettings) -> None:
    """The password's variable may be set later."""
    trial = copy(folder)
    trial.settings = replace(folder.settings, connections={name: replace(settings, password_env="")})
    if problem := listed(trial, name).problem:
        raise FieldError("url", problem)


def _sentences(error: ConfigError) -> str:
    return f"{error.problem[0].upper()}{error.problem[1:]}. {error.remedy}"
