"""`parse-json`, `flatten` and `explode`: nested values to fields and rows."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

import msgspec
import polars as pl
from msgspec import Meta, Raw

from headwater.flows import json_cells
from headwater.flows.rows import Rows, field_names, is_pattern
from headwater.flows.stage import SettingError, Stage
from headwater.flows.work import Work
from headwater.model.columns import ITEM
from headwater.model.table import JSON
from headwater.read import json
from headwater.stages.convert import Wanted
from headwater.values.column import each_distinct

_DEEPEST = 32
_items = msgspec.json.Decoder(list[Raw]).decode
_members = msgspec.json.Decoder(dict[str, Raw]).decode


class ParseJson(Stage, frozen=True):
    """Takes text for JSON, so that it can be flattened or exploded. A row whose text is not is rejected."""

    # Those whose text is JSON.
    fields: tuple[str, ...]
    # Whether strings, numbers and flags become plain values, as those of a JSON file do.
    unwrap: bool = False

    def reads(self) -> Iterable[str]:
        return self.fields

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.convert(work.need(rows, self.fields), dict.fromkeys(self.fields, Wanted.to_fit(JSON)))
        for name in self.fields if self.unwrap and len(rows) else ():
            columns, kind = json_cells.field_of(rows.frame[name].fill_null("null").cast(pl.Binary), name)
            rows = rows.with_fields(columns, {name: kind} if kind else {})
        return rows


class Flatten(Stage, frozen=True):
    """Makes a field of each member of an object, as `position_lat`."""

    # Those that hold objects. A `*` stands for any characters.
    fields: tuple[str, ...] = ("*",)
    # Between a field's name and its member's.
    separator: str = "_"
    # How many levels to open.
    depth: Annotated[int, Meta(ge=1, le=_DEEPEST)] = _DEEPEST
    # Whether new names start with the field's. Without it, members keep their own names.
    prefix: bool = True
    # Whether elements become fields too, as `tags_0`.
    arrays: bool = False
    # Fields that each row must come to have, if only as a null.
    required: tuple[str, ...] = ()

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = given = work.need(rows, [name for name in self.fields if not is_pattern(name)])
        left = [found for name in self.fields for found in rows.matching(name)]
        having = {name: pl.repeat(bool(rows.find(name)), len(rows), eager=True) for name in self.required}
        for _ in range(self.depth):
            nested, left = dict.fromkeys(left), []
            for name in nested:
                rows, added = self._flattened(rows, name, having)
                left += added
        reasons = pl.Series(dtype=pl.String).clear(len(rows))
        for name, has in having.items():
            reasons = reasons.set(~has, f"There is no field {name}.")
        work.reject(given, reasons)
        return rows.filter(reasons.is_null())

    def _flattened(self, rows: Rows, name: str, having: dict[str, pl.Series]) -> tuple[Rows, list[str]]:
        column, opening = rows.frame[name], r"^[{\[]" if self.arrays else r"^\{"
        # A field of mixed values is text, in which an object is still as it was written.
        if rows.type(name) != JSON or not (is_object := column.str.contains(opening).fill_null(False)).any():
            return rows, []
        records = list(map(_parts if self.arrays else _members, column.set(~is_object, "{}")))
        keys = dict.fromkeys(key for record in records for key in record)
        members = json_cells.fields_of({k: [r.get(k, json.NULL) for r in records] for k in keys}, len(rows))
        # What is not an object stays where it was.
        others = column.set(is_object, None)
        stays = others.null_count() < len(others)
        kept = [own for own in rows.fields if own != name or stays]
        wanted = [f"{name}{self.separator}{key}" if self.prefix else key for key in members.fields]
        names = field_names([*kept, *wanted])[len(kept) :]
        for key, own in zip(keys, names, strict=True):
            if own in having:
                having[own] = pl.Series([key in record for record in records])
        members = members.rename(dict(zip(members.fields, names, strict=True)))
        at = rows.fields.index(name) + stays
        rows = rows.with_fields([others], {name: JSON}).select(kept).with_fields(members.frame, members.types)
        return rows.select([*kept[:at], *names, *kept[at:]]), names


class Explode(Stage, frozen=True):
    """Makes a row of each element of an array."""

    # A field, or a path into one, such as `data.stations`.
    field: str
    # The field for the element, if not the same.
    into: str | None = None
    # Whether the element takes the array's place at the end of the path, with all around it kept.
    in_place: bool = False
    # Whether an object is taken for an array of its members' values.
    objects: bool = False
    # For a row whose array is empty. One that is kept has a null.
    empty: Literal["keep", "trash"] = "keep"
    # For a row that has no array.
    missing: Literal["keep", "trash", "reject"] = "keep"

    def check(self) -> None:
        if self.into and self.in_place:
            raise SettingError("into", "the element cannot go to two places", "Remove it, or in-place.")

    def apply(self, rows: Rows, work: Work) -> Rows:
        top, _, path = (self.field, "", "") if rows.find(self.field) else self.field.partition(".")
        rows, arrays = self._arrays(work.need(rows, [top]), top, path, work)
        if path and self.in_place:
            cells = rows.as_written(top)
            arrays = [_each_within(cell, path, array) for cell, array in zip(cells, arrays, strict=True)]
        lengths = pl.Series([len(array) for array in arrays], dtype=pl.Int64)
        places = (
            pl.DataFrame({"n": lengths}).with_row_index().select("index", n=pl.int_ranges(1, pl.col("n") + 1))
        )
        places = places.explode("n", empty_as_null=False)
        work.add(places.height - len(rows))
        into = self.into or (self.field.rpartition(".")[2] if path and not self.in_place else top)
        element, kind = json_cells.field_of((item for array in arrays for item in array), into)
        frame = (rows if into == top else rows.without([top])).frame[places["index"]]
        number = places["n"].cast(pl.String) + "."
        frame = frame.with_columns(
            (frame[ITEM].fill_null("") + number if ITEM in frame else number).alias(ITEM)
        )
        types = {name: own for name, own in rows.types.items() if name in frame}
        return Rows(frame, types).with_fields(element, {into: kind} if kind else {})

    def _arrays(
        self, rows: Rows, top: str, path: str, work: Work
    ) -> tuple[Rows, list[Sequence[Raw | bytes]]]:
        """The rows that go on, and the elements of each."""
        arrays: list[Sequence[Raw | bytes]] = []
        fates: list[str] = []
        for cell in rows.as_written(top):
            value = bytes(json.member_at(cell.encode(), path) or b"null") if path else cell.encode()
            items: list[Raw] = []
            if value[:1] == b"[" or (self.objects and value[:1] == b"{"):
                items = _items(value) if value[:1] == b"[" else list(_members(value).values())
                fates.append("keep" if items else self.empty)
            else:
                fates.append(self.missing if value == b"null" else "reject")
            arrays += [items or [json.NULL]] if fates[-1] == "keep" else []
        fate = pl.Series(fates, dtype=pl.String)
        rows = work.reject(rows, f"{self.field} is not an array.", fate == "reject")
        return work.keep(rows, fate.filter(fate != "reject") == "keep"), arrays


def pruned(rows: Rows, paths: Iterable[str], *, keep: bool) -> Rows:
    """With only the members at these paths in the objects that they lead into, or else without them."""
    for top, below in _by_first_step(paths).items():
        if (name := rows.find(top)) and rows.type(name) == JSON:
            rows = rows.with_fields([_pruned_column(rows.frame[name], below, keep)], {name: JSON})
    return rows


def _pruned_column(column: pl.Series, paths: list[str], keep: bool) -> pl.Series:
    cells = each_distinct(column, lambda cell: cell and _written(_pruned(Raw(cell), paths, keep)))
    return cells.cast(pl.String).alias(column.name)


def _pruned(value: Raw, paths: list[str], keep: bool) -> Any:
    if not _is_object(value):
        return value
    steps, left = _by_first_step(paths), {}
    for key, member in _members(value).items():
        below = steps.get(key.lower())
        if below and all(below):
            left[key] = _pruned(member, below, keep)
        elif bool(below) == keep:
            left[key] = member
    return left


def _by_first_step(paths: Iterable[str]) -> dict[str, list[str]]:
    steps: dict[str, list[str]] = {}
    for first, _, rest in (path.lower().partition(".") for path in paths):
        steps.setdefault(first, []).append(rest)
    return steps


def _each_within(cell: str, path: str, items: Sequence[Raw | bytes]) -> Sequence[Raw | bytes]:
    # No JSON holds a NUL, so one can mark the place.
    before, found, after = _written(_replaced(Raw(cell), path, Raw(b"\0"))).encode().partition(b"\0")
    return [b"".join((before, item, after)) for item in items] if found else [before]


def _replaced(value: Raw, path: str, new: Raw) -> Any:
    if not _is_object(value):
        return value
    members: dict[str, Any] = _members(value)
    for key in sorted(members, key=lambda key: key != path):
        if f"{path}.".lower().startswith(f"{key}.".lower()):
            rest = path[len(key) + 1 :]
            return members | {key: _replaced(members[key], rest, new) if rest else new}
    return value


def _parts(cell: str) -> dict[str, Raw]:
    return _members(cell) if cell[0] == "{" else {str(at): item for at, item in enumerate(_items(cell))}


def _is_object(value: Raw) -> bool:
    return bytes(memoryview(value)[:1]) == b"{"


def _written(value: Any) -> str:
    return msgspec.json.encode(value).decode()
