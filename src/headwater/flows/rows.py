"""A batch of rows on its way through a flow."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, partial

import polars as pl

from headwater.model.columns import ARRIVAL, ITEM, LINE, OWN
from headwater.model.profile import Profile
from headwater.model.table import FLAG, FLOAT, INTEGER, JSON, TEXT, ColumnType
from headwater.publish.text import json_objects
from headwater.read.lines import as_text
from headwater.values.types import dtype_of, type_of

# The largest integer up to which every one is also a float.
EXACT = 2**53
# Marks for text columns in which most of a JSON file's values, but not all, were of another type.
MOSTLY = {TEXT._replace(scale=number): kind for number, kind in enumerate((INTEGER, FLOAT, FLAG), 1)}
# With a field's name, a column that says which of its values a JSON file did not give as strings.
_BARE = "@bare "
# The form in which names are compared, so that `Bike Stands` is `bike_stands`.
fold = cache(Profile().fold)


@dataclass(frozen=True)
class Rows:
    """Each row has its arrival and its line. A field of Polars' Null type has had no value to show a type."""

    frame: pl.DataFrame
    # Of text columns that hold JSON or geometry, or that a JSON file gave as numbers or flags.
    # Those last are guesses: the text is converted only where a type is needed.
    types: Mapping[str, ColumnType] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.frame.height

    @classmethod
    def empty(cls) -> "Rows":
        return cls(pl.DataFrame(schema={ARRIVAL: pl.Int64, LINE: pl.Int64}))

    @property
    def fields(self) -> list[str]:
        return [name for name in self.frame.columns if name not in OWN and not name.startswith(_BARE)]

    @property
    def own(self) -> list[str]:
        return [name for name in (ARRIVAL, LINE, ITEM) if name in self.frame]

    def type(self, name: str) -> ColumnType | None:
        dtype = self.frame[name].dtype
        kind = None if dtype == pl.Null else self.types.get(name) or type_of(dtype)
        return TEXT if kind in MOSTLY else kind

    def mostly(self, name: str) -> ColumnType | None:
        """For text that a JSON file gave mostly as numbers or flags."""
        return MOSTLY.get(self.types.get(name, TEXT))

    def is_like(self, other: "Rows") -> bool:
        return (self.frame.columns, self.types) == (other.frame.columns, other.types)

    def is_guess(self, name: str) -> bool:
        return name in self.types and dtype_of(self.types[name]) != pl.String

    def find(self, name: str) -> str | None:
        """The field of this name, or else of one like it."""
        if name in self.frame and name not in OWN:
            return name
        return next((own for own in self.fields if fold(own) == fold(name) != ""), None)

    def matching(self, pattern: str) -> list[str]:
        """In a pattern, `*` stands for any characters."""
        if not is_pattern(pattern) or pattern in self.frame:
            return [name] if (name := self.find(pattern)) else []
        return list(filter(_compiled(pattern).match, self.fields))

    def filter(self, keep: pl.Series) -> "Rows":
        return self if keep.all(ignore_nulls=False) else Rows(self.frame.filter(keep), self.types)

    def select(self, names: Iterable[str]) -> "Rows":
        names = list(dict.fromkeys(names))
        beside = [own for own in self._bare() if own.removeprefix(_BARE) in names]
        types = {name: self.types[name] for name in names if name in self.types}
        return Rows(self.frame[names + beside + self.own], types)

    def without(self, names: Iterable[str]) -> "Rows":
        gone = set(names)
        return self.select(name for name in self.fields if name not in gone)

    def rename(self, names: Mapping[str, str]) -> "Rows":
        """A field that already has one of the new names makes way."""
        if all(old == new for old, new in names.items()):
            return self
        kept = self.without(set(names.values()) - names.keys())
        types = {names.get(name, name): kind for name, kind in kept.types.items()}
        frame = kept.frame.clone()
        names = {**names, **{_BARE + old: _BARE + new for old, new in names.items()}}
        frame.columns = [names.get(name, name) for name in frame.columns]
        return Rows(frame, types)

    def with_fields(
        self, columns: Iterable[pl.Series], types: Mapping[str, ColumnType] | None = None
    ) -> "Rows":
        """`types` are needed only for text columns that hold something else."""
        columns = list(columns)
        names = {column.name for column in columns}
        kept = {name: kind for name, kind in self.types.items() if name not in names}
        frame = self.frame.with_columns(columns) if columns else self.frame
        if stale := [own for own in self._bare() if own.removeprefix(_BARE) in names and own not in names]:
            frame = frame.drop(map(pl.selectors.by_name, stale))
        given = {n: kind for n, kind in (types or {}).items() if kind != TEXT and frame[n].dtype == pl.String}
        return Rows(frame, kept | given)

    def with_nulls(self, types: Mapping[str, ColumnType]) -> "Rows":
        return self.with_fields(
            (pl.Series(n, dtype=dtype_of(t)).clear(len(self)) for n, t in types.items()), types
        )

    def as_json(self) -> pl.Series:
        """Each row as an object, with numbers and nested values as such where they are."""
        if not self.fields:
            return pl.repeat("{}", len(self), eager=True)
        keys = json_objects(pl.DataFrame({"": self.fields})).str.slice(len('{"":')).str.strip_suffix("}")
        members = (
            (f"{key}:" + self.as_written(name)).alias(str(number))
            for number, (key, name) in enumerate(zip(keys, self.fields, strict=True))
        )
        return pl.DataFrame(members).select("{" + pl.concat_str(pl.all(), separator=",") + "}").to_series()

    def as_written(self, name: str) -> pl.Series:
        from headwater.flows.json_cells import as_written

        column, bare = self.frame[name], self.frame.get_column(_BARE + name, default=None)
        return as_written(column, self.types.get(name), bare)

    def _bare(self) -> list[str]:
        return [name for name in self.frame.columns if name.startswith(_BARE)]


def bare_flags(name: str, flags: pl.Series) -> pl.Series:
    return flags.alias(_BARE + name)


def is_pattern(name: str) -> bool:
    return "*" in name


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]").replace("?", "[?]")), re.IGNORECASE)


def field_names(written: Iterable[str]) -> list[str]:
    """Names that a table can hold: none blank, repeated in any letter case, or Headwater's own."""
    taken, names = set(OWN), []
    for position, name in enumerate(written, 1):
        name = name or f"column{position}"
        # Polars would take it for a pattern.
        name = name[1:] if name == "*" or (name.startswith("^") and name.endswith("$")) else name
        name = name[1:] if name.startswith(_BARE) else name
        while not name or name.lower() in taken:
            name = f"{name}_{position}"
        taken.add(name.lower())
        names.append(name)
    return names


def has_large(column: pl.Series) -> bool:
    """Whether it is of integers, of which some are not floats."""
    if column.dtype == pl.String:
        column = column.cast(pl.Int64, strict=False)
    return column.dtype == pl.Int64 and not column.is_between(-EXACT, EXACT).all()


def common_type(
    kinds: Iterable[ColumnType | None], is_large: Callable[[], bool] = lambda: False
) -> ColumnType | None:
    """The narrowest that holds them all. `is_large` says whether the integers among them `has_large`."""
    found = {kind for kind in kinds if kind}
    return (
        FLOAT
        if found == {INTEGER, FLOAT} and not is_large()
        else TEXT
        if len(found) > 1
        else next(iter(found), None)
    )


def widened(column: pl.Series, kind: ColumnType) -> pl.Series:
    """To the `common_type` of its own and others."""
    return (as_text(column) if kind in (TEXT, JSON) else column).cast(dtype_of(kind)).alias(column.name)


def merged(batches: Sequence[Rows]) -> Rows:
    """One after another, with every field of any."""
    if not batches[1:]:
        return batches[0]
    if all(map(batches[0].is_like, batches)):
        with suppress(pl.exceptions.SchemaError):
            return Rows(pl.concat([batch.frame for batch in batches]), batches[0].types)
    frames, types = [batch.frame for batch in batches], {}
    for name in dict.fromkeys(name for batch in batches for name in batch.fields):
        holders = [(n, batch) for n, batch in enumerate(batches) if name in batch.frame and batch.type(name)]
        large = partial(any, (has_large(batch.frame[name]) for _, batch in holders))
        kind = common_type((batch.type(name) for _, batch in holders), large) or TEXT
        as_held = TEXT if any(batch.frame[name].dtype == pl.String for _, batch in holders) else kind
        types[name] = kind
        for number, batch in holders:
            frames[number] = frames[number].with_columns(widened(batch.frame[name], as_held))
    return Rows(pl.concat(frames, how="diagonal_relaxed")).with_fields([], types)


def from_typed(frame: pl.DataFrame, types: Mapping[str, ColumnType]) -> Rows:
    """From a frame of any of Polars' types. `types` says which text columns are something else."""
    columns, kinds = [], dict(types)
    for column in frame:
        kind = type_of(column.dtype)
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        elif column.dtype.is_float():
            # By way of text, a 32-bit 0.1 stays 0.1. Databases and JSON have no infinity.
            column = column.cast(pl.String) if column.dtype != pl.Float64 else column
            column = column.cast(pl.Float64).set(~column.cast(pl.Float64).is_finite().fill_null(False), None)
        columns.append(column if column.dtype == pl.Null else widened(column, kind))
        kinds.setdefault(column.name, kind)
    return Rows(pl.DataFrame(height=frame.height)).with_fields(columns, {n: kinds[n] for n in frame.columns})
