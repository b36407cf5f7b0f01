"""A run's connections to the workspace, databases and files, and how far each destination has come."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from threading import Event
from typing import TYPE_CHECKING, TypeVar

import polars as pl

from headwater.flows.destinations import Destination, File, Table
from headwater.flows.ontology import Ontology
from headwater.flows.rows import Rows, field_names, from_typed
from headwater.model.errors import HeadwaterError, UsageError
from headwater.publish.keys import Keys
from headwater.publish.tables import WorkspaceTables
from headwater.publish.target import Capacity, Marks, Target, UnavailableError
from headwater.store.inbox import ontology_names
from headwater.store.rows import RowTable
from headwater.store.runs import Runs
from headwater.store.store import Store
from headwater.threads import CORES
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.flows.ontology_targets import OntologyTarget
    from headwater.publish.database import Database

T = TypeVar("T")

# One that has never answered may well be a mistake in its address.
FIRST_CONTACT_SECONDS = 60.0
_LONGEST_PAUSE_SECONDS = 5
_PLACEHOLDER = re.compile(r"""('[^']*'|"[^"]*"|--.*|::)|:(\w+)""")


class StoppedError(HeadwaterError):
    def __str__(self) -> str:
        return "The run was stopped."


class Targets:
    """`waiting` is told why the run waits, and a blank when it goes on. With none, it never waits."""

    def __init__(
        self,
        folder: WorkspaceFolder,
        store: Store,
        stop: Event,
        waiting: Callable[[str], None] | None,
        executor: Executor | None = None,
    ) -> None:
        self._folder, self._store, self._stop, self._waiting = folder, store, stop, waiting
        self.keys = Keys()
        self._threads = ThreadPoolExecutor(CORES)
        self.executor = executor or self._threads
        self.workspace = WorkspaceTables(store, self.keys, self.executor)
        self._open: dict[str, Target] = {"": self.workspace}
        self._databases: dict[str, tuple[str, Database]] = {}
        self._reached: set[str] = set()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        self.keys.close()
        for target in self._open.values():
            target.close()

    def __getitem__(self, identity: str) -> Target:
        return self._open[identity]

    def identity(self, connection: str | None) -> str:
        """Blank for the workspace. Two names for one database give one identity."""
        if connection and connection not in self._databases:
            from headwater.publish.database import open_database
            from headwater.workspace import connections

            named = connections.connection(self._folder, connection)
            twins = (
                database for identity, database in self._databases.values() if identity == named.identity
            )
            self._databases[connection] = named.identity, next(twins, None) or open_database(named)
            self._open[named.identity] = self._databases[connection][1]
        return self._databases[connection][0] if connection else ""

    def locate(self, name: str, destination: Destination) -> tuple[str, str]:
        """The target's identity, and the table in it."""
        if isinstance(destination, Table):
            table = destination.table or name.rpartition("/")[2]
            if not destination.connection and table in ontology_names(self._store):
                raise UsageError(f"'{table}' is an ontology, so give the stage '{name}' the type ontology.")
            return self.identity(destination.connection), table
        if isinstance(destination, Ontology):
            target = self.ontology(destination)
            self._open.setdefault(target.identity, target)
            return target.identity, destination.ontology
        assert isinstance(destination, File)
        from headwater.publish.files import open_file_target

        path = (self._folder.root / destination.path).resolve()
        self._open.setdefault(path.as_uri(), open_file_target(path, destination.format))
        return path.as_uri(), path.stem

    def ontology(self, destination: Ontology) -> "OntologyTarget":
        from headwater.flows.ontology_targets import LocalOntology, RemoteOntology

        if destination.url:
            return RemoteOntology(destination, self._store, self, self._stop, self._folder.policy)
        return LocalOntology(destination, self._store)

    def patiently(self, identity: str, work: Callable[[], T]) -> T:
        """Tries again for as long as the target is away."""
        started, pause, waited = time.monotonic(), 0.1, False
        while True:
            try:
                result = work()
                break
            except UnavailableError as error:
                hopeless = (
                    identity not in self._reached and time.monotonic() - started > FIRST_CONTACT_SECONDS
                )
                if hopeless or not self._waiting:
                    raise
                self._waiting(str(error))
            if self._stop.wait(pause):
                raise StoppedError
            pause, waited = min(2 * pause, _LONGEST_PAUSE_SECONDS), True
        self._reached.add(identity)
        if waited and self._waiting:
            self._waiting("")
        return result

    def largest(self, identity: str, table: str, column: str) -> int:
        """The size of an integer column's largest value. It is taken to be 0 in a file."""
        if database := dict(self._databases.values()).get(identity):
            ends = database.ends(table, column)
        elif not identity:
            values, rows = pl.col(column), RowTable(self._store, table).scan()
            ends = rows.select(values.min(), values.max().alias("")).collect().row(0)
        else:
            ends = ()
        return max((abs(int(end or 0)) for end in ends), default=0)

    def capacity(self, identity: str, table: str) -> Capacity:
        databases = dict(self._databases.values())
        return databases[identity].capacity(table) if identity in databases else Capacity()

    def query(
        self, connection: str | None, sql: str, values: Mapping[str, str], *, sample: bool = False
    ) -> Iterator[Rows]:
        """There is always a first batch. `:name` in the query is bound to that value."""
        if connection:
            self.identity(connection)
            batches = self._databases[connection][1].query(sql, values, sample=sample)
        else:
            from headwater.publish.query import run
            from headwater.publish.scope import EVERYTHING

            scope = EVERYTHING if self._folder.policy.restricted else None
            used = {match[2] for match in _PLACEHOLDER.finditer(sql)} & values.keys()
            sql = _PLACEHOLDER.sub(lambda match: f"${match[2]}" if match[2] in used else match[0], sql)
            batches = (
                (frame, {}) for frame in run(self._store, sql, None, {n: values[n] for n in used}, scope)
            )
        for frame, types in batches:
            names = dict(zip(frame.columns, field_names(frame.columns), strict=True))
            yield from_typed(frame.rename(names), {names[name]: kind for name, kind in types.items()})


class Outlet:
    """One destination's table, and its marks.

    The target's own marks say whether it has a unit's rows. For a target outside the workspace, a copy in
    the catalogue says whether the workspace has that unit's rejected rows, which are committed just after.
    """

    def __init__(self, flow: str, name: str, settings: Destination, targets: Targets, store: Store) -> None:
        self.flow, self.settings, self.mode, self._targets = flow, settings, settings.manner, targets
        self.identity, self.table = targets.locate(name, settings)
        self.target = targets[self.identity]
        # Its name in the catalogue.
        # A database's address and a workspace's folder may change, so neither is in it.
        place = getattr(settings, "connection", None) or getattr(settings, "path", None) or self.identity
        self.subject = f"{place} {self.table}".lstrip()
        self._stamp = ""
        self._runs = Runs(store.catalogue)
        self._own: dict[str, str] = {}
        self._copy: dict[str, str] = {}
        self._forced: set[str] = set()
        # Until its first commit in a run that reads everything again.
        self.is_beginning_again = False

    def load(self, *, again: bool = False) -> None:
        """With `again`, everything is owed once more."""
        self._own = dict(
            self._targets.patiently(self.identity, lambda: self.target.marks(self.flow, self.table))
        )
        self._copy = self._runs.marks(self.flow, self.subject) if self.identity else self._own
        self._forced = set(self._own) if again else self._forced
        self.is_beginning_again |= again

    def stamp(self, version: str) -> None:
        """A table that is replaced is written again when the flow, or what it looks up, has another."""
        self._stamp = f" {version}" if self.mode == "replace" else ""

    def stamped(self, marks: Marks) -> dict[str, str]:
        return {slot: value + self._stamp for slot, value in marks.items()}

    def mark(self, slot: str) -> str:
        return "" if slot in self._forced else self._own.get(slot, "")

    def before(self, slot: str, value: str) -> str:
        """The mark that `value` follows. After a kill the target may have `value`, and the workspace not."""
        return self._copy.get(slot, "") if self.mark(slot) == value else self.mark(slot)

    @property
    def is_new(self) -> bool:
        """Whether it has had nothing, or has been dropped since."""
        return not self._own

    def has_seen(self, slot: str) -> bool:
        return slot in self._own

    def settled(self) -> dict[str, str]:
        """The marks of the units that it has had in full, and is not to have again."""
        return {slot: own for slot, own in self._own.items() if self.mark(slot) == self._copy.get(slot)}

    def is_shared(self, slot: str) -> bool:
        """Whether another flow, or an origin whose slots do not start so, has written to it."""
        others = self._runs.writers(self.subject) - {self.flow}
        return bool(others) or any(":" in own and not own.startswith(slot) for own in self._own)

    def lacks(self, marks: Marks) -> bool:
        return any(self.mark(slot) != value for slot, value in self.stamped(marks).items())

    def is_owed(self, marks: Marks) -> bool:
        return self.lacks(marks) or any(self._copy.get(slot) != v for slot, v in self.stamped(marks).items())

    def committed(self, marks: Marks) -> None:
        self._own |= self.stamped(marks)
        self._copy |= self.stamped(marks)
        self._forced -= marks.keys()
        self.is_beginning_again = False
