"""`lookup`: adds fields from the row of another table that has the same key."""

import time
from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

import polars as pl
from msgspec import Meta

from headwater.flows import reading
from headwater.flows.rows import Rows, merged
from headwater.flows.stage import SettingError, Stage, Surroundings, permit_path
from headwater.flows.work import Work
from headwater.model import limits
from headwater.model.errors import UnreadableError, suggest
from headwater.publish.sql import quoted
from headwater.read.lines import as_text
from headwater.workspace.folder import WorkspaceFolder


class _Read(NamedTuple):
    table: Rows
    at: float
    version: str


class Lookup(Stage, frozen=True):
    """The other table is a `table` or a `query`, in the workspace or a `connection`, or else a `file`."""

    # Each field of the rows, and the column that it must equal as text.
    match: dict[str, str]
    # The columns to add, by default all the others.
    fields: tuple[str, ...] = ()
    # The table to look in.
    table: str | None = None
    # In place of a table, a SELECT.
    query: str | None = None
    # A database, if not the workspace.
    connection: str | None = None
    # In place of a table, a file's path.
    file: str | None = None
    # For a row that has no match.
    missing: Literal["keep", "reject", "trash"] = "keep"
    # Seconds after which the table is read again.
    refresh: Annotated[float, Meta(gt=0)] = 300

    def check(self) -> None:
        if len(list(filter(None, [self.table, self.query, self.file]))) != 1:
            raise SettingError("table", "there must be one place to look", "Give a table, a query or a file.")
        if not self.match:
            raise SettingError("match", "there is nothing to match", "Write it as {field: column}.")

    def permit(self, folder: WorkspaceFolder) -> None:
        if self.file:
            permit_path(folder, "file", self.file)

    def prepare(self, surroundings: Surroundings) -> _Read:
        table = self._load(surroundings)
        return _Read(table, time.monotonic(), f"{table.frame.schema} {table.frame.hash_rows().sum()}")

    def is_stale(self, prepared: _Read) -> bool:
        return time.monotonic() - prepared.at > self.refresh

    def version(self, prepared: _Read) -> str:
        return prepared.version

    def reads(self) -> Iterable[str]:
        return self.match

    def apply(self, rows: Rows, work: Work) -> Rows:
        table: Rows = work.prepared.table
        rows = work.need(rows, self.match)
        keys = _keys(rows, self.match)
        found = keys.join(table.frame, on=keys.columns, how="left", maintain_order="left")
        added = [name for name in table.fields if name not in (*keys.columns, _FOUND)]
        for name in (name for name in added if name in rows.frame and rows.type(name) == table.type(name)):
            # A row with no match keeps what it had.
            own = rows.frame[name].cast(found[name].dtype, strict=False)
            found = found.with_columns(found[name].zip_with(found[_FOUND].is_not_null(), own))
        taken = {name.lower() for name in added}
        rows = rows.without(name for name in rows.fields if name.lower() in taken)
        rows, matched = rows.with_fields(found[added], table.types), found[_FOUND].is_not_null()
        if self.missing == "reject":
            said = keys.select(pl.concat_str(pl.all().fill_null("null"), separator=", ")).to_series()
            return work.reject(rows, "The lookup has no row for " + said + ".", ~matched)
        return work.keep(rows, matched) if self.missing == "trash" else rows

    def _load(self, surroundings: Surroundings) -> Rows:
        batches, count = [], 0
        for batch in self._batches(surroundings):
            batches.append(batch)
            if (count := count + len(batch)) > limits.LOOKUP_ROWS:
                problem = f"there are more than {limits.LOOKUP_ROWS:,} rows to look among"
                raise SettingError("match", problem, "Narrow them with a query, or join in SQL afterwards.")
        table = merged(batches or [Rows.empty()])
        for name in (name for name in (*self.match.values(), *self.fields) if not table.find(name)):
            raise SettingError("match", f"the lookup has no column '{name}'", suggest(name, table.fields))
        keys = _keys(table, [table.find(name) or name for name in self.match.values()])
        matched = {table.find(name) for name in self.match.values()}
        names = {table.find(name) or name: name for name in self.fields}
        table = table.rename(names).select(self.fields) if names else table.without(filter(None, matched))
        frame = keys.hstack(table.frame[table.fields].get_columns()).drop_nulls(keys.columns).unique()
        if (twins := frame[keys.columns].filter(frame[keys.columns].is_duplicated())).height:
            problem = f"the lookup has different rows for {', '.join(twins.row(0))}"
            raise SettingError("match", problem, "Match on more fields, or give a query with one row a key.")
        return Rows(frame.with_columns(pl.lit(True).alias(_FOUND)), table.types)

    def _batches(self, surroundings: Surroundings) -> Iterable[Rows]:
        if not self.file:
            name = (self.table or "") if self.connection else (self.table or "").replace("-", "_")
            table = name if name.replace(".", "").isidentifier() else quoted(name)
            return surroundings.targets.query(self.connection, self.query or f"SELECT * FROM {table}", {})
        try:
            return list(reading.whole_file(surroundings.folder.root / self.file, self.match.values()))
        except UnreadableError as error:
            raise SettingError("file", f"{self.file} cannot be read: {error}", "Mend it.") from None


_FOUND = "@found"


def _keys(rows: Rows, names: Iterable[str]) -> pl.DataFrame:
    return pl.DataFrame(as_text(rows.frame[name]).alias(f"@key{n}") for n, name in enumerate(names))
