"""Databases, named once in headwater.toml, with their secrets in the environment."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from headwater.model.errors import ConfigError, Place, suggest
from headwater.workspace.folder import SETTINGS_FILE, ConnectionSettings, WorkspaceFolder

Dialect = Literal["postgresql", "mysql", "sqlite"]

_DIALECTS: dict[str, Dialect] = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
}
_PORTS = {"postgresql": 5432, "mysql": 3306}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORDS = re.compile(r"://[^/:@]*:(.+)@|[?&](?:ssl_?(?:key_)?)?(?:password|passwd)=([^&]+)")
_EXAMPLE = "postgresql://user@host:5432/database"


@dataclass(frozen=True)
class Connection:
    name: str
    dialect: Dialect
    # For SQLite, the path of its file.
    database: str
    host: str = ""
    port: int | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    schema: str = ""
    # From the URL's query, for the driver.
    options: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def identity(self) -> str:
        """Which tables it reaches, whoever logs in. It holds no secret."""
        if self.dialect == "sqlite":
            return f"sqlite:///{self.database}"
        host = self.host or self.options.get("host") or self.options.get("unix_socket", "")
        port = self.port or self.options.get("port") or _PORTS[self.dialect]
        return f"{self.dialect}://{host}:{port}/{self.database}" + (self.schema and f"?schema={self.schema}")


def is_connection(folder: WorkspaceFolder, name: str) -> bool:
    return name in folder.settings.connections or _fallback(name) in os.environ


def connection(folder: WorkspaceFolder, name: str) -> Connection:
    if not is_connection(folder, name):
        raise _unknown(folder, name)
    settings = folder.settings.connections.get(name) or ConnectionSettings(url_env=_fallback(name))
    return of_settings(folder, name, settings, folder.settings_file.place(f"connections.{name}"))


def of_settings(folder: WorkspaceFolder, name: str, settings: ConnectionSettings, place: Place) -> Connection:
    found = _parsed(name, _url(name, settings, place), place, folder)
    if settings.password_env:
        found = replace(found, password=_variable(settings.password_env, name, place))
    found = replace(found, schema=settings.schema or found.schema)
    if found.schema and found.dialect != "postgresql":
        problem = f"the connection '{name}' has a schema, which only PostgreSQL has"
        raise ConfigError(place, problem, "Remove it: the URL names the database.")
    return found


def _fallback(name: str) -> str:
    return "HEADWATER_CONNECTION_" + re.sub(r"\W", "_", name).upper()


def _unknown(folder: WorkspaceFolder, name: str) -> ConfigError:
    # A URL given in place of a name may hold a password, so it is not repeated.
    is_url = "://" in name
    problem = "a connection goes by its name, not its URL" if is_url else f"there is no connection '{name}'"
    name = "warehouse" if is_url else name
    close = suggest(name, folder.settings.connections, " ").strip()
    lines = f'  [connections.{name}]\n  url = "{_EXAMPLE}"\n  password-env = "DATABASE_PASSWORD"'
    remedy = f"{close} Add these lines, or set {_fallback(name)} to the URL:\n\n{lines}"
    return ConfigError(Place(SETTINGS_FILE), problem, remedy.lstrip())


def _variable(variable: str, name: str, place: Place) -> str:
    if variable in os.environ:
        return os.environ[variable]
    if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        problem = f"the connection '{name}' needs the environment variable {variable}, which is not set"
        raise ConfigError(place, problem, "Set it, and run this again.")
    # It may well be the secret itself.
    problem = f"the connection '{name}' names an environment variable that is not set"
    raise ConfigError(place, problem, "Give the variable's name here, and its value in the environment.")


def _url(name: str, settings: ConnectionSettings, place: Place) -> str:
    if bool(settings.url) == bool(settings.url_env):
        problem = f"the connection '{name}' needs either url or url-env"
        raise ConfigError(place, problem, f'Give one of them, such as url = "{_EXAMPLE}".')
    written = (match[1] or match[2] for match in _PASSWORDS.finditer(settings.url))
    if settings.password or not all(map(_VARIABLE.fullmatch, written)):
        remedy = 'Take it out, add password-env = "DATABASE_PASSWORD", and set that in the environment.'
        raise ConfigError(place, f"the connection '{name}' has a password written in the file", remedy)
    if settings.url_env:
        return _variable(settings.url_env, name, place)

    def filled(match: re.Match[str]) -> str:
        value = _variable(match[1], name, place)
        # A user, a password or an option may hold any character.
        exact = "@" in settings.url[match.end() :] or "?" in settings.url[: match.start()]
        return quote(value, safe="") if exact else value

    return _VARIABLE.sub(filled, settings.url)


def _parsed(name: str, url: str, place: Place, folder: WorkspaceFolder) -> Connection:
    scheme, _, rest = url.strip().partition("://")
    # SQLAlchemy's URLs name a driver too, as in mysql+pymysql://.
    dialect = _DIALECTS.get(scheme.lower().partition("+")[0])
    remedy = f"Write it as {_EXAMPLE}, mysql://user@host:3306/database or sqlite:///file.sqlite3."
    wrong = ConfigError(place, f"the URL of the connection '{name}' cannot be understood", remedy)
    if dialect is None or (dialect == "sqlite" and not re.match("/.", rest)):
        raise wrong
    if dialect == "sqlite":
        return Connection(name, dialect, str((folder.root / unquote(rest[1:])).resolve()))
    # Split by hand, since passwords are pasted in with their slashes and question marks.
    login = re.match(r"([^:/?]*)(?::(.*))?@(?=[^@/]*(?:/|$))", rest)
    try:
        parts = urlsplit("//" + rest[login.end() if login else 0 :])
        port = parts.port
    except ValueError:
        raise wrong from None
    options = dict(parse_qsl(parts.query))
    database = unquote(parts.path[1:])
    if not database:
        raise ConfigError(place, f"the URL of the connection '{name}' names no database", remedy)
    user, password = (unquote(part) for part in login.groups("")) if login else ("", "")
    user, password = options.pop("user", user), options.pop("password", password)
    host = unquote(parts.hostname or "")
    return Connection(name, dialect, database, host, port, user, password, options.pop("schema", ""), options)
