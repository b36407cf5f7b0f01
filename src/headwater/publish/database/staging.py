"""Whole tables, filled by several writers under other names and then renamed.

MySQL cannot rename tables and write marks in one transaction. So marks are first written under the
staged table's name, and one statement renames every table, the old ones aside. An old table that stands
aside is then the proof, for whoever next holds the lock, that the marks are the real table's.
"""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import takewhile
from queue import Empty, SimpleQueue
from threading import Event, Lock

from headwater.model.settings import fingerprint
from headwater.publish.database import progress, rows
from headwater.publish.database.session import IDLE_SECONDS, Session, Table
from headwater.publish.sql import quoted
from headwater.publish.target import Changes

_NEW, _OLD = "headwater_new_", "headwater_old_"
_LEFTOVER = re.compile(rf"(?:{_NEW}|{_OLD})([0-9a-f]{{24}})_[0-9a-f]{{8}}")


def fill(session: Session, changes: Sequence[Changes], copied: Mapping[str, Table]) -> dict[str, str]:
    """Stages the rows, and returns each table's staged name. Those in `copied` are shaped as they are now."""
    if not changes:
        return {}
    stages = {change.table: _new_name(change.table) for change in changes}
    writers = max(change.writers for change in changes)
    work = _Work(changes, stages, copied, writers)

    def write() -> None:
        with closing(type(session)(session.connection)) as own:
            work.do(own)

    with ThreadPoolExecutor(writers) as threads:
        try:
            running = {threads.submit(write) for _ in range(min(writers, work.shares.qsize()))}
            while running:
                done, running = wait(running, IDLE_SECONDS / 10, FIRST_EXCEPTION)
                for writer in done:
                    writer.result()
                session.execute("SELECT 1")
        finally:
            work.stopped.set()
    return stages


def changed_copy(session: Session, table: Table, change: Changes) -> str:
    """Stages a small table's rows along with the change to them, and returns the staged name."""
    stage = table._replace(name=_new_name(change.table))
    session.execute(f"CREATE TABLE {stage.name} LIKE {quoted(table.name)}")
    session.index(stage, change.key)
    session.execute(f"INSERT INTO {stage.name} SELECT * FROM {quoted(table.name)}")
    rows.write(session, stage, change, empty=False)
    return stage.name


def _new_name(table: str) -> str:
    """A writer that has lost the lock must not find its table's name in use again."""
    return f"{_NEW}{fingerprint(table)}_{os.urandom(4).hex()}"


class _Work:
    """Tables to fill, the largest first. One is split only if it is more than a writer's fair share."""

    def __init__(
        self, changes: Sequence[Changes], stages: Mapping[str, str], copied: Mapping[str, Table], writers: int
    ) -> None:
        self._stages, self._copied = stages, copied
        self._made: dict[str, Table] = {}
        self._left: dict[str, int] = {}
        self._lock, self.stopped = Lock(), Event()
        self.shares: SimpleQueue[tuple[Changes, Sequence[str]]] = SimpleQueue()
        cells = {change.table: change.rows * len(change.columns) for change in changes}
        for change in sorted(changes, key=lambda change: -cells[change.table]):
            fair = round(writers * cells[change.table] / (sum(cells.values()) or 1))
            count = self._left[change.table] = max(1, min(fair, change.writers, len(change.files)))
            for share in range(count):
                start, end = (len(change.files) * n // count for n in (share, share + 1))
                self.shares.put((change, change.files[start:end]))

    def do(self, session: Session) -> None:
        while not self.stopped.is_set():
            try:
                change, files = self.shares.get_nowait()
            except Empty:
                return
            table = self._table(session, change)
            frames = takewhile(lambda _: not self.stopped.is_set(), change.frames(files))
            session.begin()
            rows.append(session, table._replace(name=change.table), change.columns, frames, table.name)
            session.end()
            with self._lock:
                self._left[change.table] -= 1
                last = not self._left[change.table]
            if last and change.key and session.key_afterwards and not self.stopped.is_set():
                session.begin()
                session.add_key(table.name, change.key)
                session.end()

    def _table(self, session: Session, change: Changes) -> Table:
        with self._lock:
            if change.table not in self._made:
                stage = self._stages[change.table]
                session.begin()
                if like := self._copied.get(change.table):
                    session.execute(f"CREATE TABLE {stage} LIKE {quoted(like.name)}")
                else:
                    keyed = not session.key_afterwards
                    session.create(stage, session.definition(change.columns, change.key, keyed=keyed))
                self._made[change.table] = session.describe(stage)
                session.end()
            return self._made[change.table]


def swap(session: Session, stages: Mapping[str, str], tables: Mapping[str, Table]) -> None:
    # Or queries would be planned as if the tables were empty.
    session.execute(f"ANALYZE TABLE {', '.join(stages.values())}")
    renames = {tables[table].name: stage.replace(_NEW, _OLD) for table, stage in stages.items()}
    session.rename(renames | {stage: tables[table].name for table, stage in stages.items()})
    recover(session, list(stages))


def recover(session: Session, tables: Sequence[str]) -> list[str]:
    """Finishes or undoes what was staged for these tables, whose locks are held. Returns `names()`."""
    names = session.names()
    owners = {fingerprint(table): table for table in tables}
    matches = filter(None, map(_LEFTOVER.fullmatch, names))
    leftovers = {match[0]: owners[match[1]] for match in matches if match[1] in owners}
    if progress.TABLE in names:
        for name, table in leftovers.items():
            if name.startswith(_OLD):
                progress.move(session, name.replace(_OLD, _NEW), table)
            else:
                progress.forget(session, name)
    if leftovers:
        session.execute(f"DROP TABLE {', '.join(leftovers)}")
    return [name for name in names if name not in leftovers]
