"""One commit: first the tables and views take their shape, then rows and marks go in together."""

from collections.abc import Mapping, Sequence

from headwater.publish.database import progress, rows, staging
from headwater.publish.database.session import Session, Table, spelling
from headwater.publish.sql import quoted
from headwater.publish.target import Changes

# With fewer rows than this, making tables to stage them in costs more than it saves.
STAGED_ROWS = 20_000


class Commit:
    """The caller holds the locks, and ends the transaction. `names` are those that the database has."""

    def __init__(
        self,
        session: Session,
        flow: str,
        changes: Sequence[Changes],
        views: Mapping[str, str],
        names: Sequence[str],
        reshape: bool,
    ) -> None:
        self._session, self._flow, self._views, self._names = session, flow, views, list(names)
        found = {change.table: spelling(change.table, names) for change in changes}
        self._tables = {table: session.describe(name) for table, name in found.items() if name}
        # A table cannot be made until its columns are known.
        self._changes = [change for change in changes if change.columns or change.table in self._tables]
        self._reshape = reshape

    def run(self) -> None:
        for change in self._changes:
            if change.table not in self._tables and progress.TABLE in self._names:
                progress.forget(self._session, change.table)
        staged = self._staged()
        if staged and self._session.ddl_commits:
            self._swap_in(staged)
            return
        filled = staging.fill(self._session, staged, {})
        self._session.rename({stage: table for table, stage in filled.items()})
        self._tables |= {table: self._session.describe(table) for table in filled}
        rest = [change for change in self._changes if change.table not in filled]
        made = [self._shape(change) for change in rest]
        for change, new in zip(rest, made, strict=True):
            if change.key and not (new or change.clear):
                self._session.index(self._tables[change.table], change.key)
        self._make_views()
        for change, new in zip(rest, made, strict=True):
            rows.write(self._session, self._tables[change.table], change, empty=new)
            if new and change.key and self._session.key_afterwards:
                self._session.add_key(change.table, change.key)
        for change in self._changes:
            progress.write(self._session, self._flow, change.table, change.marks)

    def _staged(self) -> list[Changes]:
        """Those whose tables are filled under other names, and then renamed."""
        session, changes, tables = self._session, self._changes, self._tables
        if not session.parallel or len({change.table.lower() for change in changes}) < len(changes):
            return []
        new = [change for change in changes if change.table not in tables]
        large = sum(change.rows for change in changes) >= STAGED_ROWS
        if not session.ddl_commits:
            return new if large and any(change.writers > 1 for change in new) else []
        # Here a rename cannot share a transaction, so it is the way of every table or of none.
        old = [change for change in changes if change.table in tables]
        if old and not large and not any(map(self._misshapen, old)):
            return []
        whole = [change for change in changes if change.clear or change.table not in tables]
        # A few rows beside them, such as a log of the supplies, need not hold up large tables.
        few = sum(change.rows for change in whole) // 10
        cheap = all(c.clear or (c.rows < few and self._has_fewer(tables[c.table], few)) for c in old)
        return whole if cheap and all(session.swappable(tables[c.table]) for c in old) else []

    def _has_fewer(self, table: Table, rows: int) -> bool:
        return not self._session.execute(f"SELECT 1 FROM {quoted(table.name)} LIMIT 1 OFFSET {rows}")

    def _swap_in(self, whole: Sequence[Changes]) -> None:
        session, tables = self._session, self._tables
        copied = [c for c in self._changes if c.table in tables and not self._misshapen(c)]
        for change in copied:
            self._shape(change)
        # The marks of dropped tables are locked until then, and a load may be long.
        session.execute("COMMIT")
        stages = staging.fill(session, whole, {c.table: tables[c.table] for c in copied})
        # Views need their tables, and must come first: once the rows are in, the commit is not tried again.
        for change in self._changes:
            if change.table not in tables:
                self._shape(change)
        self._make_views()
        for change in self._changes:
            if change.table not in stages:
                stages[change.table] = staging.changed_copy(session, tables[change.table], change)
            progress.write(session, self._flow, stages[change.table], change.marks)
        staging.swap(session, stages, tables)

    def _misshapen(self, change: Changes) -> bool:
        table = self._tables[change.table]
        return self._reshape and table.ours and table.types != change.columns

    def _shape(self, change: Changes) -> bool:
        """Makes the table or adds to it, and says whether it is new."""
        session, table = self._session, self._tables.get(change.table)
        if table is None:
            keyed = not session.key_afterwards
            session.create(change.table, session.definition(change.columns, change.key, keyed=keyed))
        elif self._misshapen(change) and not session.ddl_commits:
            session.remake(table, change)
        elif not self._extend(table, change):
            return False
        self._tables[change.table] = session.describe(table.name if table else change.table)
        return table is None

    def _extend(self, table: Table, change: Changes) -> bool:
        altered = False
        for name, kind in change.columns.items():
            column = table.column(name)
            if column is None:
                self._session.add_column(table, name, kind)
                altered = True
            elif (column.kind.base, kind.base) == ("integer", "float"):
                # PostgreSQL will not alter a column that a view shows.
                for view in [view for view in self._views if view in self._names]:
                    self._session.execute(f"DROP VIEW {quoted(view)}")
                    self._names.remove(view)
                self._session.widen(table, column)
                altered = True
        return altered

    def _make_views(self) -> None:
        """Databases reword a view, so the words that made it are kept as a mark, of no flow."""
        for name, select in self._views.items():
            mark = {"view": select}
            current = name in self._names and progress.read(self._session, "", name) == mark
            if not current and self._has_tables(select):
                self._session.replace_view(name, select)
                progress.write(self._session, "", name, mark)

    def _has_tables(self, select: str) -> bool:
        self._session.execute("SAVEPOINT trial")
        try:
            self._session.execute(f"SELECT 1 FROM ({select}\n) trial LIMIT 0")
        except self._session.errors as error:
            if not self._session.is_missing_table(error):
                raise
            self._session.execute("ROLLBACK TO SAVEPOINT trial")
            return False
        return True
