"""The rows that a mapping names, in batches."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from headwater.model.dataset import sql_name
from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.publish.bulk.mapping import BulkMapping, Section
from headwater.publish.bulk.template import Template
from headwater.publish.query import run
from headwater.publish.sql import quoted
from headwater.store.store import Store

# No template can name these. The second is in nested rows, and gives their place's index in its batch.
NUMBER, PARENT, _LINK = "{number}", "{parent}", "{link}"
# A nested row's templates reach its place's columns so.
_OF_PLACE = "place."
_BETWEEN_KEYS = "\x1f"
# A document is many times larger than its row, and is copied as it is put together.
_BATCH_ROWS, _BATCH_BYTES = 4_000, 2**22


class Source:
    """Columns are named as the templates spell them.

    The nested rows are held in memory, sorted: DuckDB took three times the room to join and group them.
    """

    def __init__(self, store: Store, mapping: BulkMapping) -> None:
        top = _Columns(store, mapping.top)
        uses = _uses([mapping.id, mapping.geometry, *mapping.top.node.templates()])
        columns = {name: top.find(name, place) for name, place in uses.items()}
        self._nested = pl.DataFrame(schema={_LINK: pl.String})
        if mapping.nested:
            nested = _Columns(store, mapping.nested)
            inner = {_LINK: _key(nested.find(link.ours, link.place) for link in mapping.links)}
            columns[_LINK] = _key(top.find(link.theirs, link.place) for link in mapping.links)
            for name, place in _uses(mapping.nested.node.templates()).items():
                if name.startswith(_OF_PLACE):
                    columns[name] = top.find(name.removeprefix(_OF_PLACE), place)
                else:
                    inner[name] = nested.find(name, place)
            self._nested = pl.concat(nested.read(inner)).sort(_LINK)
        self._taken = np.zeros(self._nested.height, bool)
        self._frames = top.read(columns)

    def batches(self) -> Iterator[pl.DataFrame]:
        done = 0
        for frame in self._frames:
            fitting = frame.height * _BATCH_BYTES // max(int(frame.estimated_size()), 1)
            yield from frame.with_row_index(NUMBER, done + 1).iter_slices(max(1, min(_BATCH_ROWS, fitting)))
            done += frame.height

    def nested(self, places: pl.DataFrame) -> pl.DataFrame:
        keys, links = self._nested[_LINK], places[_LINK]
        ranges = pl.int_ranges(
            keys.search_sorted(links, "left"), keys.search_sorted(links, "right"), eager=True
        )
        pairs = (
            ranges.to_frame("row")
            .with_row_index(PARENT)
            .filter(links.is_not_null())
            .explode("row")
            .drop_nulls()
        )
        self._taken[pairs["row"].to_numpy()] = True
        inherited = [places[name][pairs[PARENT]] for name in places.columns if name.startswith(_OF_PLACE)]
        return self._nested[pairs["row"]].with_columns(pairs[PARENT], *inherited)

    def strays(self) -> pl.Series:
        """The links of the nested rows that no place has taken."""
        return self._nested[_LINK].filter(~self._taken).str.replace_all(_BETWEEN_KEYS, ", ")


class _Columns:
    def __init__(self, store: Store, section: Section) -> None:
        self._store, self._section = store, section
        # On lines of its own, in case it ends with a comment.
        self._rows = f"(\n{section.select}\n)"
        try:
            (empty,) = run(store, f"SELECT * FROM {self._rows} LIMIT 0")
        except UsageError as error:
            raise ConfigError(section.place, "the rows cannot be read", str(error)) from None
        self._names = empty.columns

    def find(self, name: str, place: Place) -> str:
        for spelling in (name, sql_name(name)):
            for own in self._names:
                if own.lower() == spelling.lower():
                    return quoted(own)
        raise ConfigError(place, f"{self._section.name} has no column '{name}'", suggest(name, self._names))

    def read(self, columns: dict[str, str]) -> Iterator[pl.DataFrame]:
        """By number, since SQL takes `Name` and `name` for one."""
        listed = ", ".join(f"{value} AS _{number}" for number, value in enumerate(columns.values()))
        for frame in run(self._store, f"SELECT {listed} FROM {self._rows}"):
            yield frame.rename(dict(zip(frame.columns, columns, strict=True)))


def _uses(templates: Iterable[Template | None]) -> dict[str, Place]:
    return {name: each.place for each in templates if each for name in each.columns}


def _key(columns: Iterable[str]) -> str:
    """As text, since one table may hold as a number what the other does not."""
    return f" || '{_BETWEEN_KEYS}' || ".join(f"CAST({column} AS VARCHAR)" for column in columns)
