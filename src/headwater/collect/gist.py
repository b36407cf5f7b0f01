"""A digest of what a reply says, leaving out what a server makes up afresh for each request."""

import gzip
import mmap
import re
import zipfile
import zlib
from collections.abc import Iterable
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from xml.parsers import expat

import msgspec
from msgspec import Raw

from headwater.collect.vetting import Ends
from headwater.model import limits

_UNPACKED_BYTES = 8 * limits.GIB
# GeoServer's ids for a layer that has no key, such as trees.fid--5f3a_18c2b_-7ffe.
GENERATED_ID = r"(?:^|\.)fid-[\w-]+"
_GENERATED = re.compile(GENERATED_ID)
_GENERATED_CELL = re.compile(rb"^[^,\r\n]*\.fid-[\w-]+(?=,)")
_ID_ATTRIBUTES = {"id", "fid"}
_MEMBERS = {"member", "featureMember", "featureMembers"}
# What a collection of features says about the request, or repeats from the features.
_ENVELOPE = {
    "timeStamp", "links", "bbox", "numberMatched", "numberReturned", "totalFeatures", "exceededTransferLimit",
}  # fmt: skip
_POINT_NOUGHT = re.compile(rb"\.0(?=[,\]}])")
_FAULTS = (
    ValueError, ArithmeticError, RuntimeError, EOFError, LookupError, OSError, msgspec.MsgspecError,
    expat.ExpatError, zipfile.BadZipFile, zlib.error,
)  # fmt: skip

_members = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_exact = msgspec.json.Decoder(float_hook=Decimal).decode
_canonical = msgspec.json.Encoder(order="sorted", decimal_format="number").encode


def gist(path: Path, *, unpack: bool = True) -> bytes:
    """Equal for two files only if they hold the same data. One that is not understood stands for itself."""
    with path.open("rb") as file:
        start = file.read(4)
    ends = Ends(path)
    try:
        if unpack and start == b"PK\x03\x04":
            return _zip(path)
        if unpack and start.startswith(b"\x1f\x8b"):
            with gzip.open(path) as packed:
                return _unpacked(packed, "")
        if ends.is_json:
            return _json(path)
        if ends.root:
            return _Xml().digest(path)
    except _FAULTS:
        pass
    with path.open("rb") as file:
        if start == b"FID,":
            return _digest(_GENERATED_CELL.sub(b"", line) for line in file)
        return _digest(iter(lambda: file.read(limits.MIB), b""))


def _digest(parts: Iterable[bytes]) -> bytes:
    digest = sha256()
    for part in parts:
        digest.update(sha256(part).digest())
    return digest.digest()


def _zip(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > _UNPACKED_BYTES:
            raise ValueError("too large to unpack")
        parts = []
        # A workbook keeps the time it was saved in docProps/core.xml.
        for member in (m for m in archive.infolist() if not m.is_dir() and m.filename != "docProps/core.xml"):
            with archive.open(member) as packed:
                parts.append(member.filename.encode() + _unpacked(packed, member.filename))
    return _digest(sorted(parts))


def _unpacked(packed: IO[bytes] | gzip.GzipFile, name: str) -> bytes:
    with TemporaryDirectory(prefix="headwater-") as folder:
        with (path := Path(folder, "member")).open("wb") as file:
            while piece := packed.read(limits.MIB):
                if file.write(piece) and file.tell() > _UNPACKED_BYTES:
                    raise ValueError("too large to unpack")
            if name.lower().endswith(".dbf"):
                # Its header starts with the day that it was written.
                file.seek(1)
                file.write(bytes(3))
        return gist(path, unpack=False)


def _json(path: Path) -> bytes:
    with path.open("rb") as file:
        # Left to close itself, since slices of it may outlive an error.
        document = _members(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    document.pop("timeStamp", None)
    features = []
    if "features" in document:
        features = sorted(map(_feature, _items(document.pop("features"))))
        document = {name: value for name, value in document.items() if name not in _ENVELOPE}
    return _digest([_canonical({name: _exact(value) for name, value in document.items()}), *features])


def _feature(raw: Raw) -> bytes:
    members = _members(raw)
    shape = _POINT_NOUGHT.sub(b"", _canonical(msgspec.json.decode(members.pop("geometry", b"null"))))
    rest: dict[str, Any] = {name: _exact(value) for name, value in members.items() if name != "links"}
    if isinstance(name := rest.get("id"), str) and _GENERATED.search(name):
        del rest["id"]
    return sha256(_canonical(rest) + shape).digest()


class _Xml:
    """Elements, attributes and text, however indented. A collection's features may come in any order."""

    def __init__(self) -> None:
        self._depth = 0
        self._is_collection = self._in_member = self._in_leaf = False
        self._text: list[str] = []
        self._rest = self._current = sha256()
        self._features: list[bytes] = []

    def digest(self, path: Path) -> bytes:
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.EntityDeclHandler = _refuse
        with path.open("rb") as file:
            parser.ParseFile(file)
        return _digest([self._rest.digest(), *sorted(self._features)])

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._take_text(is_value=False)
        self._depth += 1
        self._in_leaf = True
        local = name.rpartition(" ")[2]
        if self._depth == 1:
            attributes.pop("timeStamp", None)
            self._is_collection = local == "FeatureCollection"
        if self._is_collection and self._depth <= 3:
            if self._depth == 2:
                self._in_member = local in _MEMBERS
                # The bounds are those of a page, so they go to a digest that is not kept.
                self._current = sha256() if local == "boundedBy" else self._rest
            elif self._in_member:
                self._current = sha256()
            if self._depth == 1 or (self._depth == 2 and self._in_member):
                return
        kept = [pair for pair in attributes.items() if not _is_generated(*pair)]
        self._current.update(f"\x00{name}{sorted(kept) if kept else ''}\x01".encode())

    def _end(self, _: str) -> None:
        if not (self._is_collection and (self._depth == 1 or (self._depth == 2 and self._in_member))):
            self._take_text(is_value=self._in_leaf)
            self._current.update(b"\x02")
        if self._in_member and self._depth == 3:
            self._features.append(self._current.digest())
        self._depth -= 1
        self._in_leaf = False

    def _take_text(self, *, is_value: bool) -> None:
        text = "".join(self._text)
        self._text.clear()
        if is_value or text.strip():
            self._current.update(text.encode())


def _is_generated(attribute: str, value: str) -> bool:
    return attribute.rpartition(" ")[2] in _ID_ATTRIBUTES and bool(_GENERATED.search(value))


def _refuse(*_: object) -> None:
    raise ValueError("entities are not expanded")
