"""JSON arrays, JSON lines and GeoJSON, with numbers and coordinates exactly as written."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from headwater.model import limits
from headwater.model.errors import UnreadableError
from headwater.read import geojson, lines
from headwater.read.delimited import open_text
from headwater.read.lines import Note, Reading

Record = dict[str, Raw]

_members = msgspec.json.Decoder(Record).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_value = msgspec.json.Decoder(float_hook=str).decode
_ARRAYS = re.compile(rb"\[\s*[\[\]]")
_NULL = Raw(b"null")
_FEATURE = Raw(b'"Feature"')


def read(path: Path, reading: Reading) -> Iterator[pl.Series]:
    if path.stat().st_size > limits.JSON_BYTES:
        limit = limits.JSON_BYTES // limits.GIB
        raise UnreadableError(f"one JSON document may be {limit} GiB at most; use JSON lines")
    with open_text(path, reading) as file:
        document = Raw(file.read().removeprefix("\ufeff").strip().encode())
    try:
        yield from _array(_items(document)) if _starts(document, b"[") else _object(document, reading)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadableError(f"it is not valid JSON ({error})") from None


def read_lines(path: Path, reading: Reading) -> Iterator[pl.Series]:
    reading.first_line = 0
    broken: dict[int, str] = {}

    def records() -> Iterator[Record]:
        with open_text(path, reading) as file:
            for number, line in enumerate(file, 1):
                try:
                    yield (
                        _record(line.lstrip("\ufeff\x1e").rstrip().removesuffix(",")) if line.strip() else {}
                    )
                except (msgspec.DecodeError, RecursionError):
                    broken[number] = line.strip()[: limits.QUOTED_CHARACTERS]
                    yield {}

    yield from _table(records)
    reading.notes += [Note("invalid JSON", text, number) for number, text in broken.items()]


def _starts(value: Raw | bytes, prefix: bytes) -> bool:
    return memoryview(value)[: len(prefix)] == prefix


def _object(document: Raw, reading: Reading) -> Iterator[pl.Series]:
    members = _members(document)
    if "features" in members:
        reading.crs = geojson.crs_of(_value(members.get("crs", b"null")))
        return _array(_items(members["features"]))
    if "columns" in members and _ARRAYS.match(members.get("data", b"")):
        names = [c.get("name", c) if isinstance(c, dict) else c for c in _value(members["columns"])]
        return lines.with_header([str(name) for name in names], _rows(_items(members["data"])))
    if _starts(members.get("error", b""), b"{") or members.keys() == {"error"}:
        said = bytes(members["error"]).decode()
        raise UnreadableError(f"it is a service's error reply: {' '.join(said.split())[:300]}")
    if members.get("type") == _FEATURE:
        return _array([document])
    # An API's envelope around one array of records.
    arrays = {name: _items(value) for name, value in members.items() if _starts(value, b"[")}
    tables = [name for name, items in arrays.items() if items and _starts(items[0], b"{")]
    if "data" in tables and "columns" in members:
        tables = ["data"]
    if wanted := reading.convert.layer:
        tables = [lines.choose("layer", wanted, list(arrays))]
    if len(tables) > 1:
        raise UnreadableError(f"it holds several arrays ({', '.join(tables)}); name one as the layer")
    if not tables and list(arrays.values()) == [[]]:
        return iter(())
    return _array(arrays[tables[0]] if tables else [document])


def _array(items: list[Raw]) -> Iterator[pl.Series]:
    if items and _starts(items[0], b"["):
        return _rows(items)
    return _table(lambda: map(_record, items))


def _record(item: Raw | str) -> Record:
    """An object's members; a GeoJSON feature's geometry and then its properties."""
    record = {} if item == _NULL else _members(item)
    if "geometry" not in record or not ("properties" in record or record.get("type") == _FEATURE):
        return record
    properties = record.get("properties")
    flat = _members(properties) if properties and _starts(properties, b"{") else {}
    own_id = {"id": record["id"]} if "id" in record and "id" not in map(str.lower, flat) else {}
    return {geojson.GEOMETRY: record["geometry"], **own_id, **flat}


def _table(records: Callable[[], Iterable[Record]]) -> Iterator[pl.Series]:
    """Goes over the records twice, since the last may bring a new column."""
    seen: dict[str, Any] = {}
    for record in records():
        seen |= record
    lines.check_width(len(seen))
    if not seen:
        return iter(())
    keys = sorted(seen, key=lambda key: key != geojson.GEOMETRY)

    located = keys.count(geojson.GEOMETRY)

    def batches() -> Iterator[pl.Series]:
        for chunk in _chunks(records(), max(1, 5 * lines.BATCH_ROWS // len(keys))):
            shapes = [geojson.to_wkt([record.get(key, _NULL) for record in chunk]) for key in keys[:located]]
            others = [record.get(key, _NULL) for key in keys[located:] for record in chunk]
            yield lines.from_stacked(pl.concat([*shapes, _texts(others)]), len(keys))

    return lines.with_header(["WKT" if key == geojson.GEOMETRY else key for key in keys], batches())


def _rows(items: list[Raw]) -> Iterator[pl.Series]:
    for chunk in _chunks(map(_items, items), lines.BATCH_ROWS):
        cells = iter(_texts([cell for row in chunk for cell in row]))
        yield pl.Series([list(islice(cells, len(row))) for row in chunk], dtype=lines.LINES)


def _chunks(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _texts(cells: Sequence[Raw | bytes]) -> pl.Series:
    """Strings lose their quotes and escapes; numbers, arrays and objects stay as written."""
    written = pl.Series(b"\x00".join(cells).decode().split("\x00")[: len(cells)], dtype=pl.String)
    texts = written.str.strip_prefix('"').str.strip_suffix('"').set(written == "null", "")
    escaped = (written.str.starts_with('"') & written.str.contains("\\", literal=True)).arg_true()
    return texts.scatter(escaped, [_value(cells[index]) for index in escaped]) if len(escaped) else texts
