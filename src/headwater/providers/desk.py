"""What every part of this package works with."""

import re
import secrets
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from headwater.access.errors import FieldError
from headwater.model.errors import UsageError
from headwater.store.folder import LocalFolder
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

LONGEST_NAME = 200
LONGEST_TEXT = 5000
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


class Desk(NamedTuple):
    folder: WorkspaceFolder
    store: Store
    clock: Callable[[], datetime]

    def now(self) -> str:
        return self.clock().astimezone(UTC).isoformat(timespec="seconds")

    def afresh(self) -> "Desk":
        """A folder reads each file once, so this is for after an edit, or after waiting for a lock."""
        return self._replace(folder=WorkspaceFolder(self.folder.root, self.folder.today))

    def drop(self, provider: str = "") -> Path:
        """A provider's FTP folder, or the folder of them all."""
        return self.landing.with_name("drop") / provider

    @property
    def landing(self) -> Path:
        """Where files come in: the originals' folder, or one on this machine if they are in S3."""
        resources = self.store.resources
        return resources.path if isinstance(resources, LocalFolder) else self.store.home / "resources"

    def new_id(self, name: str) -> str:
        """Three letters of the name and a number, such as MAY3451. No provider or series has it yet."""
        letters = (re.sub("[^A-Z]", "", unicodedata.normalize("NFKD", name).upper()) + "XXX")[:3]
        same = "SELECT id FROM provider WHERE id LIKE ? UNION SELECT id FROM series WHERE id LIKE ?"
        with self.store.catalogue.reading() as db:
            taken = {id_ for (id_,) in db.execute(same, [f"{letters}%"] * 2)}
        while (chosen := f"{letters}{1000 + secrets.randbelow(max(9000, 2 * len(taken)))}") in taken:
            pass
        return chosen


class DetailsError(FieldError):
    """Details are missing or wrong. `mistakes` says what to do about each, by its name."""

    def __init__(self, mistakes: Mapping[str, str]) -> None:
        super().__init__(next(iter(mistakes)), " ".join(dict.fromkeys(mistakes.values())))
        self.mistakes = dict(mistakes)


class Mistakes(dict[str, str]):
    """Gathers them, so that a form can show all at once."""

    def text(self, name: str, given: str, *, needed: str = "", lines: bool = False) -> str:
        """Tidied. `needed` is what to say if it is blank."""
        text = unicodedata.normalize("NFC", given.strip() if lines else " ".join(given.split()))
        label, most = name.rpartition(".")[2].replace("_", " "), LONGEST_TEXT if lines else LONGEST_NAME
        if needed and not text:
            self[name] = needed
        elif len(text) > most:
            self[name] = f"Shorten the {label} to {most:,} characters."
        elif _UNPRINTABLE.search(text):
            self[name] = f"Take the control characters out of the {label}."
        return text

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        try:
            yield
        except DetailsError as error:
            self.update(error.mistakes)
        except UsageError as error:
            self[name] = str(error)

    def refuse(self) -> None:
        if self:
            raise DetailsError(self)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def as_id(text: str) -> str:
    return text.strip().upper() if text.isprintable() else ""


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
