"""`parse-json`, `flatten` and `explode`: nested values to fields and rows."""

from collections.abc import Iterable
from typing import Annotated

import msgspec
import polars as pl
from msgspec import Meta, Raw

from headwater.flows import json_cells
from headwater.flows.rows import Rows, field_names, is_pattern
from headwater.flows.stage import Stage
from headwater.flows.work import Work
from headwater.model.columns import ITEM
from headwater.model.table import JSON
from headwater.read import json
from headwater.stages.convert import Wanted

_DEEPEST = 32
_items = msgspec.json.Decoder(list[Raw]).decode
_members = msgspec.json.Decoder(dict[str, Raw]).decode


class ParseJson(Stage, frozen=True):
    """Takes text for JSON, so that it can be flattened or exploded. A row whose text is not is rejected."""

    fields: tuple[str, ...]

    def reads(self) -> Iterable[str]:
        return self.fields

    def apply(self, rows: Rows, work: Work) -> Rows:
        return work.convert(work.need(rows, self.fields), dict.fromkeys(self.fields, Wanted.to_fit(JSON)))


class Flatten(Stage, frozen=True):
    """Makes a field of each member of an object, as `position_lat`. Arrays stay whole."""

    fields: tuple[str, ...] = ("*",)
    separator: str = "_"
    depth: Annotated[int, Meta(ge=1, le=_DEEPEST)] = _DEEPEST
    # Without it, members keep their own names.
    prefix: bool = True

    def apply(self, rows: Rows, work: Work) -> Rows:
        rows = work.need(rows, [name for name in self.fields if not is_pattern(name)])
        left = [found for name in self.fields for found in rows.matching(name)]
        for _ in range(self.depth):
            nested, left = dict.fromkeys(left), []
            for name in nested:
                rows, added = self._flattened(rows, name)
                left += added
        return rows

    def _flattened(self, rows: Rows, name: str) -> tuple[Rows, list[str]]:
        column = rows.frame[name]
        # A field of mixed values is text, in which an object is still as it was written.
        if rows.type(name) != JSON or not (is_object := column.str.starts_with("{").fill_null(False)).any():
            return rows, []
        records = list(map(_members, column.set(~is_object, "{}")))
        keys = dict.fromkeys(key for record in records for key in record)
        members = json_cells.fields_of({k: [r.get(k, json.NULL) for r in records] for k in keys}, len(rows))
        # What is not an object stays where it was.
        others = column.set(is_object, None)
        stays = others.null_count() < len(others)
        kept = [own for own in rows.fields if own != name or stays]
        wanted = [f"{name}{self.separator}{key}" if self.prefix else key for key in members.fields]
        names = field_names([*kept, *wanted])[len(kept) :]
        members = members.rename(dict(zip(members.fields, names, strict=True)))
        at = rows.fields.index(name) + stays
        rows = rows.with_fields([others], {name: JSON}).select(kept).with_fields(members.frame, members.types)
        return rows.select([*kept[:at], *names, *kept[at:]]), names


class Explode(Stage, frozen=True):
    """Makes a row of each element of an array. A row with none is kept, with a null."""

    # A field, or a path into one, such as `data.stations`.
    field: str
    # The field for the element, if not the same.
    into: str | None = None

    def apply(self, rows: Rows, work: Work) -> Rows:
        top, _, path = (self.field, "", "") if rows.find(self.field) else self.field.partition(".")
        rows = work.need(rows, [top])
        written = json_cells.as_written(rows.frame[top], rows.types.get(top))
        values = [
            bytes(json.member_at(cell.encode(), path) or b"null") if path else cell.encode()
            for cell in written
        ]
        is_array = pl.Series([value[:1] == b"[" or value == b"null" for value in values], dtype=pl.Boolean)
        rows = work.reject(rows, f"{self.field} is not an array.", ~is_array)
        arrays = [
            (value != b"null" and _items(value)) or [json.NULL]
            for value, fits in zip(values, is_array, strict=True)
            if fits
        ]
        lengths = pl.Series([len(array) for array in arrays], dtype=pl.Int64)
        places = (
            pl.DataFrame({"n": lengths}).with_row_index().select("index", n=pl.int_ranges(1, pl.col("n") + 1))
        )
        places = places.explode("n", empty_as_null=False)
        work.add(places.height - len(rows))
        into = self.into or (self.field.rpartition(".")[2] if path else top)
        element, kind = json_cells.field_of((item for array in arrays for item in array), into)
        frame = (rows if into == top else rows.without([top])).frame[places["index"]]
        number = places["n"].cast(pl.String) + "."
        frame = frame.with_columns(
            (frame[ITEM].fill_null("") + number if ITEM in frame else number).alias(ITEM)
        )
        types = {name: own for name, own in rows.types.items() if name in frame}
        return Rows(frame, types).with_fields([element], {into: kind} if kind else {})
