"""The workspace's own tables as a flow's target."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import FLOAT, INTEGER, Columns, StoredTable
from headwater.publish.keys import Files, Keys, without_rows
from headwater.publish.target import Changes, Marks
from headwater.store.catalogue import Publication
from headwater.store.rows import RowTable
from headwater.store.runs import Runs
from headwater.store.store import Store
from headwater.threads import in_threads


class WorkspaceTables:
    """The files of its `Changes` hold rows `as_held`, and are moved into the table."""

    def __init__(self, store: Store, keys: Keys, executor: Executor) -> None:
        self._store, self._keys, self._runs = store, keys, Runs(store.catalogue)
        self._executor = executor
        self._tidied: set[str] = set()

    def columns(self, table: str) -> Columns | None:
        if (stored := RowTable(self._store, table).stored) is None:
            self._store.check_name(table, "table")
        elif stored.view:
            raise HeadwaterError(f"'{table}' is a view, so it cannot take rows. Use another name.")
        return stored.types if stored else None

    def marks(self, flow: str, table: str) -> Marks:
        return self._runs.marks(flow, table)

    def commit(
        self,
        flow: str,
        changes: Sequence[Changes],
        views: Mapping[str, str],
        also: Callable[[], None] = lambda: None,
    ) -> None:
        """`also` is called within the catalogue's transaction."""
        with ExitStack() as locks:
            for name in sorted(own.table for own in changes):
                locks.enter_context(self._store.locked(name))
            tables = [RowTable(self._store, own.table) for own in changes]
            publications = list(filter(None, in_threads(self._changed, tables, changes)))
            for name, sql in views.items():
                view, wanted = RowTable(self._store, name), StoredTable({}, view=sql)
                if view.stored and not view.stored.view:
                    raise HeadwaterError(f"'{name}' is a table, so it cannot be a view. Use another name.")
                publications += [view.commit([], wanted)] if view.stored != wanted else []
            with self._store.catalogue.writing():
                self._store.catalogue.publish(*publications)
                for own in changes:
                    self._runs.mark(flow, own.table, own.marks)
                also()
            for table in tables:
                table.tidy(seldom=table.name in self._tidied)
                self._tidied.add(table.name)

    def close(self) -> None:
        pass

    def _changed(self, table: RowTable, changes: Changes) -> Publication | None:
        had = table.stored.types if table.stored and not changes.clear else {}
        columns = {**had, **changes.columns}
        key = changes.key or (table.stored.key if table.stored and had else ())
        stored = StoredTable({name: str(kind) for name, kind in columns.items()}, key)
        if stored == table.stored and not (changes.rows or changes.clear or changes.deletes is not None):
            return None
        names = table.files() if had else []
        if wider := [name for name, kind in had.items() if kind != columns[name]]:
            if any((had[name], columns[name]) != (INTEGER, FLOAT) for name in wider):
                raise HeadwaterError(f"Another run changed the columns of {table.name}. Run this again.")
            widen = partial(_as_floats, wider)
            names = table.changed(names, ((at, widen) for at in range(len(names))), self._executor)
        table.stored = stored
        if names and changes.key and (changes.rows or changes.deletes is not None):
            found = self._keys.among(
                Files(table.folder, names), changes.key, Files(changes.folder, changes.files), changes.deletes
            )
            drops = ((at, partial(without_rows, rows)) for at, rows in found)
            names = table.changed(names, drops, self._executor)
        return table.commit([*table.merged(names), *table.adopt(changes.folder, changes.files)], stored)


def _as_floats(columns: Sequence[str], frame: pl.DataFrame) -> pl.DataFrame:
    return frame.cast({name: pl.Float64 for name in columns if name in frame})
