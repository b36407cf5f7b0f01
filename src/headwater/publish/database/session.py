"""One open connection, and the little that differs between databases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import polars as pl

from headwater.model.errors import HeadwaterError
from headwater.model.table import Columns, ColumnType
from headwater.publish.sql import quoted
from headwater.publish.target import Changes, UnavailableError
from headwater.workspace.connections import Connection

# The comment on a table that may be made anew, since nobody else chose its shape.
OURS = "Made by Headwater"
LOCK_SECONDS = 60
# A server drops a writer that is silent for this long, so that a lost one does not keep its locks.
IDLE_SECONDS = 300
QUERY_ROWS = 50_000

LOGIN = "Check the user in the connection's URL, and the password in the environment."
NO_DATABASE = "Create the database, or mend its name in the connection's URL."
RIGHTS = "Grant the connection's user that right: docs/databases.md lists those that are needed."
VALUE = "Change the table to take the value, or change or drop such rows before they are written."

# A query's columns as text, each with its type, or with None for numbers of any size.
Batch = list[tuple[pl.Series, ColumnType | None]]


class Column(NamedTuple):
    name: str
    kind: ColumnType
    # The database's own name for its type.
    native: str = ""
    # How many digits it keeps after the point, of a number or a second, if there is a limit.
    digits: int | None = None
    # Of text that has a limit, and of an integer with fewer than 64 bits.
    length: int | None = None
    range: tuple[int, int] | None = None


class Table(NamedTuple):
    name: str
    columns: Sequence[Column]
    ours: bool = False

    @property
    def types(self) -> Columns:
        return {column.name: column.kind for column in self.columns}

    def column(self, name: str) -> Column | None:
        found = spelling(name, list(self.types))
        return next((column for column in self.columns if column.name == found), None)

    def taking(self, names: Sequence[str]) -> "Table":
        """Only the columns of these names, in their order."""
        return self._replace(columns=[column for name in names if (column := self.column(name))])


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def spelling(name: str, names: Sequence[str]) -> str | None:
    """That name if it is there, or else one that differs only in letter case."""
    return name if name in names else next((n for n in names if n.lower() == name.lower()), None)


class Session(ABC):
    """Statements are standard SQL, with text in them quoted by `literal`."""

    # What the driver raises.
    errors: ClassVar[tuple[type[Exception], ...]]
    # Whether making or altering a table commits the transaction.
    ddl_commits: ClassVar[bool] = False
    # Whether other connections can fill tables meanwhile.
    parallel: ClassVar[bool] = True
    # Whether a key is built quicker once the rows are in.
    key_afterwards: ClassVar[bool] = False
    types: ClassVar[Mapping[str, str]]

    # Statements that join `table`, or `keyed`, to the temporary table `s`.
    update_sql: ClassVar[str] = "UPDATE {table} SET {assignments} FROM {s} WHERE {same}"
    assignment_sql: ClassVar[str] = "{column} = {s}.{column}"
    insert_sql: ClassVar[str] = "INSERT INTO {table} ({columns}) {rows}"
    delete_sql: ClassVar[str]
    drop_temporary_sql: ClassVar[str] = "DROP TABLE {s}"
    # Text in a form that tells letter case and trailing spaces apart, whatever its column's collation.
    exact_sql: ClassVar[str]
    # Ends an INSERT into the table of marks.
    upsert_sql: ClassVar[str] = "ON CONFLICT (table_name, id) DO UPDATE SET value = excluded.value"

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @classmethod
    @abstractmethod
    def explain(cls, error: Exception, connection: Connection) -> tuple[str, str | None]:
        """What went wrong, and the remedy, which is None if it is to wait and try again."""

    @abstractmethod
    def close(self) -> None:
        """Whatever has not been committed is undone."""

    @abstractmethod
    def execute(self, sql: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def begin(self, locks: Sequence[str] = ()) -> None:
        """Starts a transaction, once no other Headwater holds these names."""

    def end(self) -> None:
        """Commits, and lets go of the names."""
        self.execute("COMMIT")

    @abstractmethod
    def names(self) -> list[str]:
        """Of the tables and views."""

    @abstractmethod
    def describe(self, name: str) -> Table: ...

    @abstractmethod
    def load(self, table: Table, frame: pl.DataFrame, columns: Columns) -> None:
        """Adds rows in bulk. The frame's columns, whose types are `columns`, go to the table's in order."""

    @abstractmethod
    def is_missing_table(self, error: Exception) -> bool: ...

    @abstractmethod
    def select(self, pieces: Sequence[str], values: Sequence[object]) -> Generator[Batch]:
        """Runs a query, read-only, with a value bound between each two pieces."""

    def table(self, name: str) -> Table | None:
        found = spelling(name, self.names())
        return self.describe(found) if found else None

    def lacks_setup(self, changes: Sequence[Changes]) -> bool:
        return False

    def set_up(self, changes: Sequence[Changes]) -> None:  # noqa: B027
        """Makes what must be there before tables can be."""

    def spell(self, kind: ColumnType, key: Sequence[ColumnType] = ()) -> str:
        """A column's type. `key` has the types of the key, if the column is part of it."""
        return self.types[kind.base].format(**kind._asdict())

    def definition(self, columns: Columns, key: Sequence[str], *, keyed: bool = True) -> str:
        kinds = [columns[name] for name in key]
        parts = [
            f"{quoted(name)} {self.spell(kind, kinds) + ' NOT NULL' if name in key else self.spell(kind)}"
            for name, kind in columns.items()
        ]
        return ", ".join([*parts, f"PRIMARY KEY ({listed(key)})"] if key and keyed else parts)

    @abstractmethod
    def create(self, name: str, definition: str) -> None: ...

    def add_key(self, name: str, key: Sequence[str]) -> None:
        self.execute(f"ALTER TABLE {quoted(name)} ADD PRIMARY KEY ({listed(key)})")

    def add_column(self, table: Table, name: str, kind: ColumnType) -> None:
        self.execute(f"ALTER TABLE {quoted(table.name)} ADD COLUMN {quoted(name)} {self.spell(kind)}")

    @abstractmethod
    def widen(self, table: Table, column: Column) -> None:
        """From integer to float."""

    def index(self, table: Table, key: Sequence[str]) -> None:  # noqa: B027
        """Makes sure that rows can be found by this key, where a join needs help."""

    def keyed(self, table: Table, key: Sequence[str]) -> str:
        """How a join names the table, to find its rows by this key."""
        return quoted(table.name)

    def remake(self, table: Table, changes: Changes) -> None:
        """Leaves it empty, with just the columns of `changes`."""
        self.execute(f"DROP TABLE {quoted(table.name)}")
        self.create(table.name, self.definition(changes.columns, changes.key))

    def rename(self, names: Mapping[str, str]) -> None:
        for old, new in names.items():
            self.execute(f"ALTER TABLE {quoted(old)} RENAME TO {quoted(new)}")

    def swappable(self, table: Table) -> bool:
        """Whether a copy can take its place with nothing lost."""
        return False

    def analyse(self, name: str) -> None:  # noqa: B027
        """Tells the planner of a temporary table's many rows."""

    def replace_view(self, name: str, select: str) -> None:
        self.execute(f"CREATE OR REPLACE VIEW {quoted(name)} AS {select}")


def failure(dialect: type[Session], connection: Connection, error: Exception) -> HeadwaterError:
    problem, remedy = dialect.explain(error, connection)
    problem = " ".join(problem.split()).rstrip(".")[:1000]
    if remedy is None:
        return UnavailableError(f"The database '{connection.name}' is not available: {problem}.")
    return HeadwaterError(f"The database '{connection.name}' refused: {problem}. {remedy}".strip())


def batches(fetch: Callable[[int], Sequence[Sequence[Any]]], width: int) -> Iterator[list[Sequence[Any]]]:
    """A cursor's rows as columns. There is always a first batch."""
    yield list(zip(*fetch(QUERY_ROWS), strict=True)) or [()] * width
    while rows := fetch(QUERY_ROWS):
        yield list(zip(*rows, strict=True))
