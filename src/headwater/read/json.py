"""JSON arrays, JSON lines and GeoJSON, with numbers and coordinates exactly as written."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl
from msgspec import Raw

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import geojson, lines, utf8
from headwater.read.lines import Note, Reading

Record = dict[str, Raw]
WHOLE = "."

_members = msgspec.json.Decoder(Record).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_value = msgspec.json.Decoder(float_hook=str).decode
_tops = msgspec.json.Decoder(Raw).decode_lines
_ARRAY, _OBJECT = re.compile(rb"\s*\["), re.compile(rb"\s*\{")
_NOT_JSON = re.compile(rb'"(?:[^"\\]++|\\.)*+"|NaN|-?Infinity')
_ESCAPE = re.compile(rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.")
_SAMPLED = 9
_ARRAYS = re.compile(rb"\[\s*[\[\]]")
NULL = Raw(b"null")
_FEATURE = Raw(b'"Feature"')


class Document(NamedTuple):
    """A document's records: objects, or arrays of cells, whose names it may give apart."""

    items: list[Raw]
    names: list[str] | None = None

    @property
    def has_arrays(self) -> bool:
        first = self.items[:_SAMPLED]
        return self.names is not None or 2 * sum(_starts(item, b"[") for item in first) > len(first)


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    with _as_json():
        document = open_document(path, reading)
        if not document.has_arrays:
            yield from _table(lambda: map(record_of, document.items))
        elif document.names is None:
            yield from rows_of(document.items)
        else:
            yield from lines.with_header(document.names, rows_of(document.items))


def read_lines(path: Path, reading: Reading) -> Iterator[pl.Series]:
    reading.first_line = 0
    broken: dict[int, str] = {}

    def records() -> Iterator[Record]:
        for number, line in enumerate(lines_of(path, reading), 1):
            try:
                yield record_of(line) if line else {}
            except (msgspec.DecodeError, RecursionError):
                broken[number] = line.decode()[: limits.QUOTED_CHARACTERS]
                yield {}

    yield from _table(records)
    reading.notes += [Note("invalid JSON", text, number) for number, text in broken.items()]


def lines_of(path: Path, reading: Reading) -> Iterator[bytes]:
    for block in utf8.Blocks(path, reading, limits.MIB):
        for line in block.splitlines():
            yield line.lstrip(b"\x1e").removeprefix(BOM_UTF8).strip().removesuffix(b",")


def open_document(path: Path, reading: Reading) -> Document:
    """The layer may be a path such as `data.stations`, or `.` to take each top value as one record."""
    if path.stat().st_size > limits.JSON_BYTES:
        limit = limits.JSON_BYTES // limits.GIB
        raise UnreadableError(f"one JSON document may be {limit} GiB at most; use JSON lines")
    data = utf8.whole(path, reading)
    with _as_json():
        try:
            return _document(data, reading)
        except msgspec.DecodeError:
            # One such value in a feed must not cost all its other records.
            return _document(_NOT_JSON.sub(_as_string, data), reading)


def _document(data: bytes, reading: Reading) -> Document:
    if reading.convert.layer == WHOLE:
        return Document(_tops(data))
    return Document(_items(data)) if _ARRAY.match(data) else _object(Raw(data), reading)


def _as_string(found: re.Match[bytes]) -> bytes:
    """NaN and Infinity become text, and half of a surrogate pair the replacement character."""
    if not found[0].startswith(b'"'):
        return b'"' + found[0] + b'"'
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], found[0])


def member_at(document: Raw | bytes, path: str) -> Raw | None:
    """Follows a path such as `meta.next` through objects, in any letter case."""
    members = _members(document) if _OBJECT.match(document) else {}
    for name in sorted(members, key=lambda name: name != path):
        if name.lower() == path.lower():
            return members[name]
        if path.lower().startswith(f"{name.lower()}."):
            return member_at(members[name], path[len(name) + 1 :])
    return None


@contextmanager
def _as_json() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UnreadableError("its JSON is nested too deeply; the limit is about 1,000 levels") from None
    except msgspec.DecodeError as error:
        raise UnreadableError(f"it is not valid JSON ({error})") from None


def _starts(value: Raw | bytes, prefix: bytes) -> bool:
    return memoryview(value)[: len(prefix)] == prefix


def _object(document: Raw, reading: Reading) -> Document:
    members = _members(document)
    if "features" in members:
        reading.crs = geojson.crs_of(_value(members.get("crs", b"null")))
        return Document(_items(members["features"]))
    if "columns" in members and _ARRAYS.match(members.get("data", b"")):
        names = [c.get("name", c) if isinstance(c, dict) else c for c in _value(members["columns"])]
        return Document(_items(members["data"]), [str(name) for name in names])
    if _starts(members.get("error", b""), b"{") or members.keys() == {"error"}:
        said = bytes(members["error"]).decode()
        raise UnreadableError(f"it is a service's error reply: {' '.join(said.split())[:300]}")
    if members.get("type") == _FEATURE:
        return Document([document])
    # An API's envelope around one array of records.
    arrays = {name: _items(value) for name, value in members.items() if _starts(value, b"[")}
    tables = [name for name, items in arrays.items() if items and _starts(items[0], b"{")]
    if "data" in tables and "columns" in members:
        tables = ["data"]
    if wanted := reading.convert.layer:
        if (found := member_at(document, wanted)) is not None:
            return Document(_items(found) if _starts(found, b"[") else [found] * (found != NULL))
        tables = [lines.choose("layer", wanted, list(arrays) or list(members))]
    if len(tables) > 1:
        raise UnreadableError(f"it holds several arrays ({', '.join(tables)}); name one as the layer")
    if not tables and list(arrays.values()) == [[]]:
        return Document([])
    return Document(arrays[tables[0]] if tables else [document])


def record_of(item: Raw | bytes) -> Record:
    """An object's members; a GeoJSON feature's geometry and then its properties."""
    record = {} if item == NULL else _members(item)
    if "geometry" not in record or not ("properties" in record or record.get("type") == _FEATURE):
        return record
    properties = record.get("properties")
    flat = _members(properties) if properties and _starts(properties, b"{") else {}
    own_id = {"id": record["id"]} if "id" in record and "id" not in map(str.lower, flat) else {}
    return {geojson.GEOMETRY: record["geometry"], **own_id, **flat}


def _table(records: Callable[[], Iterable[Record]]) -> Iterator[pl.Series]:
    """Goes over the records twice, since the last may bring a new column."""
    seen: dict[str, Any] = {}
    count = filled = 0
    for record in records():
        seen |= record
        count, filled = count + 1, filled + len(record)
    lines.check_width(len(seen))
    if count * len(seen) > max(limits.SPARSE_CELLS, limits.SPARSE_TIMES * filled):
        raise UnreadableError(
            f"its {count:,} records have {len(seen):,} different members, and the limit for a table "
            f"so blank is {limits.SPARSE_CELLS:,} cells"
        )
    if not seen:
        return iter(())
    keys = sorted(seen, key=lambda key: key != geojson.GEOMETRY)

    located = keys.count(geojson.GEOMETRY)

    def batches() -> Iterator[pl.Series]:
        for chunk in chunks(records(), max(1, 5 * lines.BATCH_ROWS // len(keys))):
            shapes = [geojson.to_wkt([record.get(key, NULL) for record in chunk]) for key in keys[:located]]
            others = [record.get(key, NULL) for key in keys[located:] for record in chunk]
            yield lines.from_stacked(pl.concat([*shapes, _texts(others)]), len(keys))

    return lines.with_header(["WKT" if key == geojson.GEOMETRY else key for key in keys], batches())


def rows_of(items: list[Raw]) -> Iterator[pl.Series]:
    for chunk in chunks(map(_items, items), lines.BATCH_ROWS):
        cells = iter(_texts([cell for row in chunk for cell in row]))
        yield pl.Series([list(islice(cells, len(row))) for row in chunk], dtype=lines.LINES)


def chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def as_written(cells: Iterable[Raw | bytes]) -> pl.Series:
    # No JSON holds a zero byte.
    joined = b"\x00".join(cells).decode()
    return pl.Series([joined]).str.split("\x00").item() if joined else pl.Series(dtype=pl.String)


def unquoted(written: pl.Series) -> pl.Series:
    """Strings lose their quotes and escapes; numbers, arrays and objects stay as written."""
    texts = written.str.strip_prefix('"').str.strip_suffix('"')
    escaped = (written.str.starts_with('"') & written.str.contains("\\", literal=True)).arg_true()
    return (
        texts.scatter(escaped, [_value(cell) for cell in written.gather(escaped)]) if len(escaped) else texts
    )


def _texts(cells: Iterable[Raw | bytes]) -> pl.Series:
    written = as_written(cells)
    return unquoted(written).set(written == "null", "")
