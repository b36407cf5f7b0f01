"""`table` and `file`: where rows end up."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import polars as pl
from msgspec import Meta

from headwater.flows.rows import EXACT, Rows
from headwater.flows.sql import names_in
from headwater.flows.stage import SettingError, Stage, permit_path
from headwater.flows.work import Work
from headwater.model.columns import OWN
from headwater.model.table import FLOAT, INTEGER, JSON, TEXT, WGS84_SRID, ColumnType
from headwater.publish.target import Capacity
from headwater.stages.convert import Wanted
from headwater.workspace.checks import NAME
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.flows.chute import Chute

Mode = Literal["append", "replace", "upsert", "mirror"]


class Destination(Stage, frozen=True, kw_only=True):
    SQL: ClassVar = ("delete-when",)
    # By default upsert where there is a key, or else append.
    mode: Mode | None = None
    # The fields that identify a row.
    key: tuple[str, ...] = ()
    # Of rows with one key in one commit, the last in this order wins, and then the last to be read.
    order: tuple[str, ...] = ()
    # A SQL condition for rows that delete their key.
    delete_when: str | None = None
    # For fields that the table lacks: add them, refuse the rows that have a value there, or ignore them.
    new_columns: Literal["add", "refuse", "ignore"] = "add"
    # The most rows to send at once.
    batch_size: Annotated[int, Meta(gt=0)] | None = None
    # Over how many connections to send them.
    writers: Annotated[int, Meta(gt=0, le=64)] = 1

    @property
    def manner(self) -> Mode:
        return self.mode or ("upsert" if self.key else "append")

    def check(self) -> None:
        if self.key and self.manner == "append":
            raise SettingError("key", "rows that are appended have no key", "Remove it, or use mode: upsert.")
        if not self.key and (self.order or self.delete_when or self.manner in ("upsert", "mirror")):
            raise SettingError(
                "mode", "this needs a key", "Name the fields that identify a row, as in key: [id]."
            )
        if self.delete_when:
            names_in(self.delete_when, "delete-when")

    def lanes_out(self) -> tuple[str, ...]:
        return ()

    def apply(self, rows: Rows, work: Work) -> Mapping[str, Rows]:
        chute: Chute = work.prepared
        rows, deleted = work.need(rows, [*self.key, *self.order]), None
        if self.delete_when:
            rows, verdicts = work.evaluate(rows, {"gone": self.delete_when}, "delete-when", conditions=True)
            if (gone := verdicts.frame["gone"].fill_null(False)).any():
                rows, deleted = rows.filter(~gone), rows.filter(gone).select([*self.key, *self.order])
        for own, deleting in ((rows, False), (deleted, True)):
            if own is not None:
                fitted = _within(self._fitted(own, work, chute), work, chute.capacity, self.key)
                work.counts.written += len(fitted)
                chute.take(fitted, deleting=deleting)
        return {}

    def _fitted(self, rows: Rows, work: Work, chute: "Chute") -> Rows:
        """With the names and types that the table has, and a whole key."""
        columns = chute.columns
        held = {name.lower(): name for name in columns or () if name not in OWN}
        rows = rows.rename({name: held[name.lower()] for name in rows.fields if name.lower() in held})
        if columns is not None and self.new_columns != "add":
            for name in [name for name in rows.fields if name not in columns]:
                reason = f"The table has no column {name}, and new columns are refused."
                refused = rows.frame[name].is_not_null() & (self.new_columns == "refuse")
                rows = work.reject(rows, reason, refused).without([name])
        wanted: dict[str, Wanted] = {}
        for name, kind in (columns or {}).items():
            if name in rows.frame and name not in OWN:
                given = rows.type(name)
                _check_crs(name, given, kind)
                widens = (
                    (given, kind) == (FLOAT, INTEGER) and self.new_columns == "add" and name not in self.key
                )
                kind = FLOAT if widens and chute.may_widen(name) else kind
                if (given, kind) == (INTEGER, FLOAT):
                    large = ~rows.frame[name].cast(pl.Int64, strict=False).is_between(-EXACT, EXACT)
                    rows = work.reject(
                        rows, f"{name} has more digits than its column of floats holds.", large
                    )
                if kind != given or rows.is_guess(name):
                    wanted[name] = Wanted.to_fit(kind)
        # A column with no value needs no conversion, and geometry must not be taken for WGS84's.
        blank = {name: wanted.pop(name).type for name in list(wanted) if rows.type(name) is None}
        rows = work.convert(rows, wanted).with_nulls(blank)
        for name in (held.get(name.lower(), name) for name in self.key):
            if name not in rows.frame:
                raise SettingError("key", f"the table has no column '{name}'", "Add it, or mend the key.")
            if (column := rows.frame[name]).null_count():
                rows = work.reject(rows, f"The key {name} has no value.", column.is_null())
        return work.settle_guesses(rows, rows.fields)


def _check_crs(name: str, given: ColumnType | None, held: ColumnType) -> None:
    if held.base == "geometry" and given and given != held and (given.srid or held.srid != WGS84_SRID):
        problem = f"the column {name} is in EPSG:{held.srid}, and these rows are {given}"
        raise SettingError("type", problem, "Put a reproject stage before it.")


def _within(rows: Rows, work: Work, capacity: Capacity, key: tuple[str, ...]) -> Rows:
    """Or else the database would refuse the whole commit for one value."""
    texts = [name for name in filter(None, map(rows.find, key)) if rows.type(name) == TEXT]
    for name in texts if capacity.key_bytes else ():
        most_bytes = (capacity.key_bytes or 0) // len(texts)
        reason = f"{name} is longer than the {most_bytes:,} bytes that the database takes in a key."
        rows = work.reject(rows, reason, rows.frame[name].str.len_bytes() > most_bytes)
    for name in rows.fields:
        if rows.frame[name].dtype == pl.String:
            if (most := capacity.lengths.get(name)) is not None:
                reason = f"{name} is longer than the {most:,} characters that its column holds."
                rows = work.reject(rows, reason, rows.frame[name].str.len_chars() > most)
            if not capacity.takes_heights and (kind := rows.type(name)) and kind.base == "geometry":
                reason = f"{name} has heights, and its column has two dimensions."
                rows = work.reject(rows, reason, rows.frame[name].str.contains(r"^\w+ [ZM]"))
            nul = r"(^|[^\\])(\\\\)*\\u0000" if rows.type(name) == JSON else "\0"
            if (
                not capacity.takes_nul
                and (found := rows.frame[name].str.contains(nul, literal=nul == "\0")).any()
            ):
                rows = work.reject(
                    rows, f"{name} has a NUL character, which the database cannot hold.", found
                )
        elif (ends := capacity.ranges.get(name)) and rows.type(name) == INTEGER:
            reason = f"{name} is outside its column's range, {ends[0]:,} to {ends[1]:,}."
            rows = work.reject(rows, reason, ~rows.frame[name].is_between(*ends))
    return rows


class Table(Destination, frozen=True):
    """A table in the workspace, or in a database."""

    # By default, the stage's name.
    table: str | None = None
    # A database, if not the workspace.
    connection: str | None = None

    def check(self) -> None:
        Destination.check(self)
        if self.table and not self.connection and not NAME.fullmatch(self.table):
            raise SettingError(
                "table", f"'{self.table}' cannot name a table", "Use letters, digits and hyphens."
            )


class File(Destination, frozen=True):
    """A Parquet, CSV, GeoJSON or JSON-lines file."""

    # On the server. One that is not absolute is from the workspace.
    path: str
    # By default, as the path ends.
    format: Literal["parquet", "csv", "geojson", "jsonl"] | None = None

    def permit(self, folder: WorkspaceFolder) -> None:
        permit_path(folder, "path", self.path)
