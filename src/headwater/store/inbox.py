"""An ontology's table, and the inbox in which inserts wait for it.

A Delta commit is too slow to make for each insert, so an insert is a row in the catalogue. One transaction
publishes the table with those rows and deletes them, so a reader of both sees each document once.
"""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from headwater.model.table import INTEGER, TEXT, ColumnType, StoredTable
from headwater.read.json import as_written
from headwater.store.catalogue import Publication
from headwater.store.documents import Layout
from headwater.store.rows import RowTable, as_held, held_as
from headwater.store.store import Store
from headwater.values.types import dtype_of

ID, DEVICE, ARRIVED, DOCUMENT = "_id", "_device", "_arrived", "_document"
# Where a flow read a row.
SOURCE = {"_resource": TEXT, "_file": TEXT, "_line": INTEGER}
# The files hold these beside the members, and the catalogue does not list them.
TRACE = {ID: TEXT, DEVICE: TEXT, ARRIVED: ColumnType("timestamp"), **SOURCE, DOCUMENT: TEXT}
_ID_DIGITS = 6


class Insert(NamedTuple):
    """Valid documents that came together, fewer than a million."""

    ontology: str
    # What their ids start with.
    stem: str
    device: str
    arrived_at: str
    size: int
    # A JSON array.
    documents: str


def new_stem() -> str:
    return f"{time.time_ns() // 10**6:011x}{os.urandom(4).hex()[1:]}"


def ids_of(stem: str, size: int) -> list[str]:
    """Each has 24 hexadecimal digits, as clients of Onesait expect."""
    return [stem + str(number).zfill(_ID_DIGITS) for number in range(size)]


def post(store: Store, inserts: Iterable[Insert]) -> None:
    with store.catalogue.writing() as db:
        db.executemany(f"INSERT INTO inbox ({', '.join(Insert._fields)}) VALUES (?, ?, ?, ?, ?, ?)", inserts)


class OntologyTable(RowTable):
    """The table and its inbox, as they stood at one moment. A writer holds the lock of its name."""

    def __init__(self, store: Store, name: str, layout: Layout) -> None:
        with store.catalogue.reading() as db:
            super().__init__(store, name)
            sql = f"SELECT id, {', '.join(Insert._fields)} FROM inbox WHERE ontology = ? ORDER BY id"
            rows = db.execute(sql, [name]).fetchall()
        self.layout, self.waiting = layout, [Insert(*row[1:]) for row in rows]
        self._last = rows[-1][0] if rows else 0

    @classmethod
    def find(cls, store: Store, name: str) -> "OntologyTable | None":
        with store.catalogue.reading() as db:
            row = db.execute("SELECT layout FROM ontology WHERE name = ?", [name]).fetchone()
            return cls(store, name, msgspec.json.decode(row[0], type=Layout)) if row else None

    @property
    def columns(self) -> dict[str, ColumnType]:
        return self.layout.columns | TRACE

    def schema(self) -> pl.Schema:
        return pl.Schema({name: dtype_of(kind) for name, kind in held_as(self.columns).items()})

    def inbox(self) -> pl.DataFrame:
        """The rows that wait, as the files would hold them."""
        return as_held(self.with_members(traces_of(self.waiting)), self.columns)

    def latest(self, count: int) -> pl.DataFrame:
        """The last rows, newest first."""
        stored = self.scan(self.files()[-count:]).select(list(TRACE)).tail(count).collect()
        return self.with_members(pl.concat([stored, traces_of(self.waiting[-count:])]).tail(count).reverse())

    def with_members(self, traces: pl.DataFrame) -> pl.DataFrame:
        documents = msgspec.json.decode(f"[{traces[DOCUMENT].str.join(',').item()}]")
        return self.layout.typed(documents).hstack(traces[list(TRACE)])

    def absorb(self, more: Iterable[pl.DataFrame] = (), also: Callable[[], None] = lambda: None) -> None:
        """Moves the inbox into the table, and then `more` rows of `TRACE`, in one transaction with `also`."""
        names, added, latest = self.merged(self.files()), 0, None
        for traces in (own for frames in ([traces_of(self.waiting)], more) for own in frames if own.height):
            names.append(self.write(self.with_members(traces), self.columns))
            added, latest = added + traces.height, f"{traces[ARRIVED][-1].isoformat()}+00:00"
        publication = self.committed(names)
        with self._store.catalogue.writing() as db:
            self._store.catalogue.publish(publication)
            db.execute("DELETE FROM inbox WHERE ontology = ? AND id <= ?", [self.name, self._last])
            counted = "documents = documents + ?, last_insert_at = coalesce(?, last_insert_at)"
            db.execute(f"UPDATE ontology SET {counted} WHERE name = ?", [added, latest, self.name])
            also()
        self.waiting = []
        self.tidy(seldom=True)

    def committed(self, names: Sequence[str]) -> Publication:
        """As `commit`, with the columns of its layout."""
        publication = self.commit(
            names, StoredTable({name: str(kind) for name, kind in self.columns.items()})
        )
        listed = StoredTable({member.column: member.type for member in self.layout.members})
        return publication._replace(details=msgspec.json.encode(listed).decode())


def traces_of(inserts: Sequence[Insert]) -> pl.DataFrame:
    """The columns of `TRACE`, with a row for each document."""
    split = msgspec.json.Decoder(list[msgspec.Raw]).decode
    documents = as_written(document for insert in inserts for document in split(insert.documents))
    heads = pl.DataFrame(
        [(own.stem, own.device, own.arrived_at, own.size) for own in inserts],
        {ID: pl.String, DEVICE: pl.String, ARRIVED: pl.String, "size": pl.Int64},
        orient="row",
    )
    arrived = pl.col(ARRIVED).str.to_datetime("%+", time_unit="us").dt.replace_time_zone(None)
    rows = heads.with_columns(arrived, number=pl.int_ranges("size")).explode("number", empty_as_null=False)
    return rows.with_columns(
        pl.col(ID) + pl.col("number").cast(pl.String).str.zfill(_ID_DIGITS),
        documents.alias(DOCUMENT),
        *(pl.lit(None, dtype_of(kind)).alias(name) for name, kind in SOURCE.items()),
    )[list(TRACE)]


def ontology_names(store: Store) -> list[str]:
    with store.catalogue.reading() as db:
        return [name for (name,) in db.execute("SELECT name FROM ontology ORDER BY name")]
