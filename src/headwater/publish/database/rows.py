"""Clearing, deleting, upserting and appending, within a transaction."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import Columns
from headwater.publish.database.session import Session, Table, listed
from headwater.publish.sql import quoted
from headwater.publish.target import Changes
from headwater.read.lines import as_text

_TEMPORARY = "headwater_changes"
_MOST_ROWS = 100_000
# A planner's guess at a table that it has not looked at does for this many rows.
_FEW_ROWS = 10_000


def write(session: Session, table: Table, changes: Changes, *, empty: bool) -> None:
    if changes.clear:
        # TRUNCATE would shut readers out until the commit, and in MySQL would be a commit.
        session.execute(f"DELETE FROM {quoted(table.name)}")
    empty = empty or changes.clear
    if not empty and changes.deletes is not None and changes.deletes.height:
        _delete(session, table, changes.deletes.select(changes.key))
    if not changes.rows:
        return
    if empty or not changes.key or not session.execute(f"SELECT 1 FROM {quoted(table.name)} LIMIT 1"):
        append(session, table, changes.columns, changes.frames())
    else:
        _upsert(session, table, changes)


def append(
    session: Session, table: Table, columns: Columns, frames: Iterable[pl.DataFrame], into: str = ""
) -> None:
    """`into` is a table of the same types to fill in its stead."""
    table = table.taking(list(columns))
    for frame in frames:
        for batch in frame.iter_slices(_MOST_ROWS):
            _check_digits(table, batch, columns)
            session.load(table._replace(name=into or table.name), batch, columns)


def _check_digits(table: Table, frame: pl.DataFrame, columns: Columns) -> None:
    """Databases round these without a word."""
    for column, (name, kind) in zip(table.columns, columns.items(), strict=True):
        given = {"decimal": kind.scale, "time": 6, "timestamp": 6}.get(kind.base, 0)
        if column.digits is not None and column.digits < given:
            text = as_text(frame[name])
            if len(longer := text.filter(text.str.contains(rf"\.\d{{{column.digits},}}[1-9]"))):
                raise HeadwaterError(
                    f"{table.name}.{column.name} keeps {column.digits} digits after the point, too few for "
                    f"{longer[0]}. Give the column more, or round the values before they are written."
                )


def _delete(session: Session, table: Table, keys: pl.DataFrame) -> None:
    columns = dict(zip(keys.columns, table.taking(keys.columns).types.values(), strict=True))
    with _temporary(session, table, columns, [keys], keys.height):
        key = list(table.taking(keys.columns).types)
        parts = _join(session, table, key)
        exact = ", ".join(session.exact_sql.format(quoted(name)) for name in key)
        session.execute(session.delete_sql.format(key=listed(key), exact=exact, **parts))


def _upsert(session: Session, table: Table, changes: Changes) -> None:
    """Rows are updated where they stand, which spares their other columns and whatever refers to them."""
    names = list(table.taking(list(changes.columns)).types)
    key = list(table.taking(changes.key).types)
    parts = _join(session, table, key)
    with _temporary(session, table, changes.columns, changes.frames(), changes.rows):
        if others := [quoted(name) for name in names if name not in key]:
            assignments = ", ".join(session.assignment_sql.format(column=name, **parts) for name in others)
            session.execute(session.update_sql.format(assignments=assignments, **parts))
        rows = f"""
            SELECT {", ".join(f"{_TEMPORARY}.{quoted(name)}" for name in names)}
            FROM {_TEMPORARY} LEFT JOIN {parts["keyed"]} ON {parts["same"]}
            WHERE {parts["table"]}.{quoted(key[0])} IS NULL"""
        session.execute(session.insert_sql.format(columns=listed(names), rows=rows, **parts))


def _join(session: Session, table: Table, key: Sequence[str]) -> dict[str, str]:
    """What the dialects' statements are filled in with."""
    conditions = []
    for column in table.taking(key).columns:
        sides = [f"{name}.{quoted(column.name)}" for name in (quoted(table.name), _TEMPORARY)]
        # The plain comparison is the one that can use an index.
        conditions.append(" = ".join(sides))
        if column.kind.base == "text" and session.exact_sql:
            conditions.append(" = ".join(map(session.exact_sql.format, sides)))
    same, keyed = " AND ".join(conditions), session.keyed(table, key)
    return {"table": quoted(table.name), "keyed": keyed, "s": _TEMPORARY, "same": same}


@contextmanager
def _temporary(
    session: Session, table: Table, columns: Columns, frames: Iterable[pl.DataFrame], rows: int
) -> Iterator[None]:
    shape = f"SELECT {listed(table.taking(list(columns)).types)} FROM {quoted(table.name)} LIMIT 0"
    session.execute(f"CREATE TEMPORARY TABLE {_TEMPORARY} AS {shape}")
    append(session, table, columns, frames, _TEMPORARY)
    if rows > _FEW_ROWS:
        session.analyse(_TEMPORARY)
    yield
    session.execute(session.drop_temporary_sql.format(s=_TEMPORARY))
