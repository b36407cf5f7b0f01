"""The admin's list of the hosts, secrets and folders that analysts may use."""

import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from headwater.access.caller import Role
from headwater.access.errors import FieldError, NotFoundError
from headwater.model.policy import Policy
from headwater.store.store import Store

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:]+")


def policy_for(store: Store, role: Role) -> Policy:
    with store.catalogue.reading() as db:
        rows = db.execute("SELECT kind, name, secrets FROM allowed ORDER BY name").fetchall()
    hosts = {name: tuple(secrets.split()) for kind, name, secrets in rows if kind == "host"}
    return Policy(role != "admin", hosts, tuple(name for kind, name, _ in rows if kind == "folder"))


def allow_host(store: Store, given: str, secrets: Sequence[str] = ()) -> str:
    """`given` may be a whole URL. With no port, every port is allowed."""
    try:
        parts = urlsplit(given.strip() if "://" in given else f"//{given.strip()}")
        host, port = (parts.hostname or "").rstrip(".").encode("idna").decode(), parts.port
    except ValueError:
        host = ""
    if not _HOST.fullmatch(host):
        raise FieldError("host", "Give a host, such as data.example.org or 10.0.0.5:8080.")
    if not all(map(_VARIABLE.fullmatch, secrets)):
        raise FieldError(
            "secrets", "Give the names of environment variables, such as API_KEY, not their values."
        )
    name = (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
    return _allow(store, "host", name, " ".join(secrets))


def allow_folder(store: Store, root: Path, given: str) -> str:
    """Analysts' flows may read and write all that is in it. `root` is the workspace."""
    if "\0" in given or not given.strip() or not (folder := (root / given.strip()).resolve()).is_dir():
        raise FieldError("folder", "There is no such folder on the server.")
    if root.is_relative_to(folder) or ".headwater" in folder.parts:
        raise FieldError(
            "folder", "That would give analysts the workspace's own files. Name a folder for data."
        )
    return _allow(store, "folder", str(folder), "")


def forbid(store: Store, name: str) -> None:
    with store.catalogue.writing() as db:
        if not db.execute("DELETE FROM allowed WHERE name = ?", [name]).rowcount:
            raise NotFoundError(f"'{name}' is not on the list.")


def _allow(store: Store, kind: str, name: str, secrets: str) -> str:
    upsert = (
        "INSERT INTO allowed VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE SET secrets = excluded.secrets"
    )
    with store.catalogue.writing() as db:
        db.execute(upsert, [name, kind, secrets])
    return name
