"""JSON values to fields and back. A value stays as it was written, with a guess at its column's type."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl
from msgspec import Raw

from headwater.flows.rows import MOSTLY, Rows, bare_flags, field_names, fold
from headwater.model.table import FLAG, FLOAT, INTEGER, JSON, ColumnType
from headwater.publish.text import as_json
from headwater.read import geojson, json, lines

GEOMETRY = "geometry"
# The type of a geographic file's shapes until they have been checked and taken to WGS84.
UNPLACED = ColumnType("geometry")
_NUMBER = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$"
_FAULTS = (msgspec.DecodeError, RecursionError)
# A double holds integers exactly up to this many characters.
_EXACT = 15
# Few enough that what is parsed of them stays in the processor's cache.
_PICKED_AT_ONCE = 2000


def field_of(cells: Iterable[Raw | bytes], name: str) -> tuple[list[pl.Series], ColumnType | None]:
    """Its column, and for mixed values another by which 3 can still be told from "3"."""
    written = json.as_written(cells).alias(name)
    integers = written.cast(pl.Int64, strict=False)
    if not integers.null_count():
        return [written], INTEGER
    written = written.set(written == "null", None)
    if not (filled := written.count()):
        return [pl.Series(name, dtype=pl.Null).clear(len(written))], None
    if (strings := written.str.starts_with('"')).sum() == filled:
        return [json.unquoted(written)], None
    if (nested := written.str.starts_with("{") | written.str.starts_with("[")).sum() * 2 > filled:
        return [written], JSON
    flags = int(written.is_in(["true", "false"]).sum())
    numbers = written.filter(~nested & written.str.contains("^[-0-9]"))
    kind = FLAG if flags * 2 > filled else None
    if len(numbers) * 2 >= filled:
        whole = ~numbers.str.contains("[.eE]")
        too_long = (whole & (numbers.str.len_bytes() > _EXACT)).any()
        kind = INTEGER if integers.count() == len(numbers) else None if too_long else FLOAT
    if kind and max(flags, len(numbers)) < filled:
        kind = next(mark for mark, own in MOSTLY.items() if own == kind)
    is_mixed = kind is None or kind in MOSTLY
    return [json.unquoted(written), *[bare_flags(name, ~strings)] * is_mixed], kind


def as_written(column: pl.Series, kind: ColumnType | None, bare: pl.Series | None = None) -> pl.Series:
    """`bare` says which values are not strings, where that is known."""
    if kind == JSON:
        return column.fill_null("null")
    if kind in (INTEGER, FLOAT, FLAG, *MOSTLY):
        likely = column.str.contains(_NUMBER) | column.is_in(["true", "false"])
        bare = likely if bare is None else bare.fill_null(likely)
    return as_json(column) if bare is None else column.zip_with(bare.fill_null(False), as_json(column))


def objects(items: Sequence[Raw | bytes], wanted: frozenset[str] | None = None) -> tuple[Rows, list[int]]:
    """A row for each item, with a field for each member that is `wanted`, and which items are not objects."""
    bad: list[int] = []
    if wanted is not None and (columns := _picked(items, wanted)) is not None:
        return fields_of(columns, len(items)), bad
    records = []
    for number, item in enumerate(items):
        try:
            records.append(json.record_of(item))
            if item in (json.NULL, b"null"):
                bad.append(number)
        except _FAULTS:
            records.append({})
            bad.append(number)
    seen: dict[str, Any] = {}
    for record in records:
        seen |= record
    lines.check_width(len(seen))
    spellings: dict[str, list[str]] = {}
    for key in (key for key in seen if wanted is None or fold(key) in wanted):
        spellings.setdefault(key.lower(), []).append(key)
    columns = {}
    for first, *others in spellings.values():
        # Records that spell a name in different letter case mean one field, unless one has both.
        if others and all(sum(key in r for key in (first, *others)) < 2 for r in records):
            columns[first] = [next((r[k] for k in (first, *others) if k in r), json.NULL) for r in records]
        else:
            columns |= {key: [r.get(key, json.NULL) for r in records] for key in (first, *others)}
    return fields_of(columns, len(items)), bad


def fields_of(columns: Mapping[str, Iterable[Raw | bytes]], height: int) -> Rows:
    names = field_names(GEOMETRY if key == geojson.GEOMETRY else key for key in columns)
    found = [
        ([geojson.to_wkt(list(cells)).replace("", None).alias(name)], UNPLACED)
        if key == geojson.GEOMETRY
        else field_of(cells, name)
        for name, (key, cells) in zip(names, columns.items(), strict=True)
    ]
    types = {own[0].name: kind for own, kind in found if kind}
    series = [column for own, _ in found for column in own]
    return Rows(pl.DataFrame(series) if series else pl.DataFrame(height=height), types)


def _picked(items: Sequence[Raw | bytes], wanted: frozenset[str]) -> dict[str, list[bytes]] | None:
    """Each wanted member's values, in runs joined as `json.as_written` joins them. Others go unparsed.

    None unless every item has them all, spelt alike.
    """
    try:
        keys = tuple(key for key in json.record_of(items[0]) if fold(key) in wanted)
        if not keys or len(keys) != len(wanted) or geojson.GEOMETRY in keys:
            return None
        columns: dict[str, list[bytes]] = {key: [] for key in keys}
        for some in json.chunks(map(_decoder(keys).decode, items), _PICKED_AT_ONCE):
            for number, runs in enumerate(columns.values()):
                runs.append(b"\0".join(map(attrgetter(f"f{number}"), some)))
    except (*_FAULTS, ValueError):
        return None
    return columns


@cache
def _decoder(keys: tuple[str, ...]) -> msgspec.json.Decoder[Any]:
    names = {f"f{number}": key for number, key in enumerate(keys)}
    return msgspec.json.Decoder(
        msgspec.defstruct("Picked", [(n, Raw) for n in names], rename=names, gc=False)
    )
