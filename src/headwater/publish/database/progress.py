"""The table of marks, which commits with the rows."""

from collections.abc import Iterable, Sequence

from headwater.model.settings import fingerprint
from headwater.model.table import TEXT
from headwater.publish.database.session import Session, spelling
from headwater.publish.sql import literal
from headwater.publish.target import Marks

TABLE = "headwater_progress"
# A flow's name and a mark's may be too long for a key, so `id` stands for the two.
_COLUMNS = dict.fromkeys(("table_name", "id", "flow", "name", "value"), TEXT)
_ROWS_AT_ONCE = 500


def create(session: Session) -> None:
    session.create(TABLE, session.definition(_COLUMNS, ("table_name", "id")))


def kept(names: Sequence[str], table: str) -> bool:
    """Marks count only while their table is there."""
    return TABLE in names and spelling(table, names) is not None


def read(session: Session, flow: str, table: str) -> Marks:
    where = f"table_name = {literal(table)} AND flow = {literal(flow)}"
    return dict(session.execute(f"SELECT name, value FROM {TABLE} WHERE {where}"))


def write(session: Session, flow: str, table: str, marks: Marks) -> None:
    _put(session, table, ((flow, name, value) for name, value in marks.items()))


def forget(session: Session, table: str) -> None:
    session.execute(f"DELETE FROM {TABLE} WHERE table_name = {literal(table)}")


def move(session: Session, old: str, new: str) -> None:
    """Gives one table's marks to another."""
    _put(
        session,
        new,
        session.execute(f"SELECT flow, name, value FROM {TABLE} WHERE table_name = {literal(old)}"),
    )
    forget(session, old)


def _put(session: Session, table: str, marks: Iterable[tuple[str, ...]]) -> None:
    rows = [f"({', '.join(map(literal, (table, fingerprint(*mark[:2]), *mark)))})" for mark in marks]
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        values = ", ".join(rows[start : start + _ROWS_AT_ONCE])
        session.execute(f"INSERT INTO {TABLE} ({', '.join(_COLUMNS)}) VALUES {values} {session.upsert_sql}")
