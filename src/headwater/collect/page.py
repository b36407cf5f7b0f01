"""One reply's share of a layer. Its features stay on disk, and only their hashes are held."""

import re
import shutil
from array import array
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from headwater.collect.plugin import CollectError, Reply
from headwater.read import markup

BOM = b"\xef\xbb\xbf"
# GeoServer makes these up for each request where a layer has no primary key.
GENERATED_ID = re.compile(rb"\bfid-[-\w]+")
_ID_LIKE = re.compile(r"(?i)(id|key|ref|reference)$")


class ServiceError(CollectError):
    """An error that came as a 200."""


class Page:
    """As it stands, a reply in a format whose features cannot be counted or joined."""

    countable = False

    def __init__(self, reply: Reply) -> None:
        self.reply = reply
        # Hashes of each feature without its id, and of the ids if they tell the features apart.
        self.contents = array("q")
        self.ids: Sequence[int] | None = None
        # What the server says of the whole layer.
        self.total: int | None = None
        self.more = False

    @property
    def size(self) -> int:
        return len(self.contents)

    def index(self, features: Iterable[tuple[object, object]]) -> None:
        """Takes each feature's id, or None, and its content."""
        ids = array("q")
        for name, content in features:
            self.contents.append(hash(content))
            if name is not None and not (isinstance(name, bytes) and GENERATED_ID.search(name)):
                ids.append(hash(name))
        if len(ids) == self.size and len(set(ids)) == len(set(zip(ids, self.contents, strict=True))):
            self.ids = ids

    def records(self) -> Iterable[Mapping[str, object]]:
        """Each feature's plain attributes."""
        return ()

    def unique_columns(self) -> list[str]:
        """Those in which no value of this page repeats, the likeliest keys first."""
        values: dict[str, set[int]] = {}
        for record in self.records():
            for name, value in record.items():
                values.setdefault(name, set()).add(hash(value))
        unique = [name for name, seen in values.items() if len(seen) == self.size]
        return sorted(unique, key=lambda name: not _ID_LIKE.search(name))

    def join(self, pages: Sequence[Self], file: BinaryIO) -> None:
        """Writes the pages' features in this one's wrapping, the same wherever the pages were cut."""
        raise CollectError("the layer takes several replies, and their format cannot be joined")


def store(pages: Sequence[Page], target: Path) -> str:
    """Writes the layer and returns its content type. A lone reply is kept byte for byte."""
    first, *others = filled = [page for page in pages if page.size] or [pages[0]]
    if any(type(page) is not type(first) for page in others):
        raise CollectError("the layer's pages came in different formats")
    if others or first.more:
        with target.open("wb") as file:
            first.join(filled, file)
    else:
        shutil.copyfile(first.reply.path, target)
    return first.reply.headers.get("content-type", "")


def whole_number(said: object) -> int | None:
    """A count, which servers also give as `unknown` or -1."""
    return int(str(said)) if str(said).isdecimal() else None


def words(data: bytes) -> str:
    return markup.words(data.decode(errors="replace"))
