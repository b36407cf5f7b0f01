"""Saving a flow or a fragment without overwriting anyone's edit, and every version that it has had."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from headwater.access.errors import FieldError, NotFoundError
from headwater.files import replacing
from headwater.flows import library
from headwater.flows.editing.patching import parsed
from headwater.model import limits
from headwater.model.errors import UsageError, suggest
from headwater.model.profile import Profile
from headwater.model.settings import fingerprint
from headwater.read.text import encoding_of
from headwater.store.store import Store
from headwater.workspace.checks import NAME

Kind = Literal["flows", "fragments"]
_LONGEST_NAME = 80
_ABOUT = "number, author, saved_at, note"


class ConflictError(UsageError):
    """The file is no longer the one that the edit started from."""


@dataclass(frozen=True)
class Version:
    number: int
    # Blank for a text that was not saved here, such as one from git.
    author: str
    saved_at: str
    note: str


@dataclass(frozen=True)
class Saved:
    text: str
    # To give when saving an edit of this text.
    revision: str
    built_in: bool


class FlowFile:
    """The file is the truth, since the command line runs it and git may change it."""

    def __init__(self, root: Path, store: Store, kind: Kind, name: str) -> None:
        self.root, self.kind, self.name, self._store = root, kind, name, store
        self.noun = kind.removesuffix("s")

    @property
    def shown(self) -> str:
        return f"{self.kind}/{self.name}.yaml"

    @property
    def is_also_built_in(self) -> bool:
        return library.built_in(self.name, self.kind).is_file()

    def read(self) -> Saved:
        paths = library.paths_of(self.root, self.kind)
        if self.name not in paths or not NAME.fullmatch(self.name):
            hint = suggest(self.name, paths, " ")
            raise NotFoundError(f"There is no {self.noun} '{self.name}'. {hint}".strip())
        with paths[self.name].open("rb") as file:
            data = file.read(limits.SETTINGS_BYTES + 1)
        text = tidied(data.decode(encoding_of(data, Profile().encodings), "replace"))
        return Saved(text, fingerprint(text), library.is_built_in(paths[self.name]))

    def save(self, text: str, revision: str | None, author: str, note: str = "") -> Saved:
        """With no `revision`, the file must be new. Mistakes may be saved, but not what is not YAML."""
        parsed(text := tidied(text), self.shown)
        with self._store.locked("_editing"):
            if revision is None:
                self.check_new()
            else:
                if (held := self.read()).text == text:
                    return held
                self._keep_unrecorded(held)
                if held.revision != revision:
                    raise ConflictError(self._conflict())
            path = library.paths_of(self.root, self.kind).get(self.name)
            own = path if path and not library.is_built_in(path) else self.root / self.shown
            is_crlf = own.is_file() and b"\r\n" in own.read_bytes()
            with replacing(own) as draft:
                draft.write_text(text, encoding="utf-8", newline="\r\n" if is_crlf else "\n")
            self._record(text, author, note)
        return Saved(text, fingerprint(text), built_in=False)

    def delete(self) -> None:
        """Its versions stay, for a new one of this name. A built-in one that it hid is used again."""
        with self._store.locked("_editing"):
            if (held := self.read()).built_in:
                raise UsageError(f"The {self.noun} {self.name} is built in, and cannot be deleted.")
            self._keep_unrecorded(held)
            library.paths_of(self.root, self.kind)[self.name].unlink()

    def versions(self) -> list[Version]:
        """The newest first, which is the file as it is now."""
        with self._store.locked("_editing"):
            self._keep_unrecorded(self.read())
        return [Version(*row) for row in self._select(_ABOUT, "ORDER BY number DESC")]

    def text_of(self, number: int) -> str:
        rows = self._select("yaml", "AND number = ?", number) if 0 < number < 2**31 else []
        if not rows:
            raise NotFoundError(f"The {self.noun} {self.name} has no version {number}.")
        return str(rows[0][0])

    def check_new(self) -> None:
        if not NAME.fullmatch(self.name) or len(self.name.encode()) > _LONGEST_NAME:
            raise FieldError(
                "name", f"Use up to {_LONGEST_NAME} letters, digits and hyphens, with no spaces."
            )
        # Some file systems take names that differ only in case for the same.
        for name in library.paths_of(self.root, self.kind):
            if name.lower() == self.name.lower():
                raise FieldError("name", f"There is already a {self.noun} called {name}.")

    def adopt(self, author: str, note: str) -> None:
        """Makes a version of a file that something else has just written."""
        with self._store.locked("_editing"):
            self._record(self.read().text, author, note)

    def _conflict(self) -> str:
        [(author,)] = self._select("author", "ORDER BY number DESC LIMIT 1")
        who = f"{author} has saved this {self.noun}" if author else f"{self.shown} has changed on the server"
        return f"{who} since you opened it, so your changes were not saved."

    def _keep_unrecorded(self, held: Saved) -> None:
        if self._select("yaml", "ORDER BY number DESC LIMIT 1") != [(held.text,)]:
            self._record(held.text, "", "Built in" if held.built_in else "Found in the workspace")

    def _record(self, text: str, author: str, note: str) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        [(last,)] = self._select("coalesce(max(number), 0)", "")
        with self._store.catalogue.writing() as db:
            values = [self.kind, self.name, last + 1, author, now, note, text]
            db.execute("INSERT INTO flow_version VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def _select(self, columns: str, rest: str, *values: int) -> list[tuple[Any, ...]]:
        with self._store.catalogue.reading() as db:
            sql = f"SELECT {columns} FROM flow_version WHERE kind = ? AND name = ? {rest}"
            return list(db.execute(sql, [self.kind, self.name, *values]).fetchall())


def last_saves(store: Store, kind: Kind) -> dict[str, Version]:
    """Of each file, by someone who is known."""
    with store.catalogue.reading() as db:
        sql = f"SELECT name, {_ABOUT} FROM flow_version WHERE kind = ? AND author <> '' ORDER BY number"
        return {name: Version(*about) for name, *about in db.execute(sql, [kind]).fetchall()}


def saved_by(store: Store, kind: Kind, author: str) -> set[str]:
    with store.catalogue.reading() as db:
        sql = "SELECT DISTINCT name FROM flow_version WHERE kind = ? AND author = ?"
        return {name for (name,) in db.execute(sql, [kind, author]).fetchall()}


def tidied(text: str) -> str:
    """As the loader sees it, with one kind of line end."""
    if len(data := text.encode(errors="replace")) > limits.SETTINGS_BYTES:
        raise UsageError(f"A flow may be {limits.SETTINGS_BYTES // limits.MIB} MiB at most.")
    text = unicodedata.normalize("NFC", data.decode().removeprefix("\ufeff")).replace("\0", "\ufffd")
    return text.replace("\r\n", "\n").replace("\r", "\n")
