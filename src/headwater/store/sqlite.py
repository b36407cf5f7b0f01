"""The embedded catalogue."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from headwater.store.engine import Engine, Session
from headwater.store.schema import MIGRATIONS

_BUSY_SECONDS = 60
# Beside one whose place a server has taken. A run with the stale one would undo all that came later.
MOVED = ".moved"


class Sqlite(Engine):
    error = sqlite3.Error

    def __init__(self, path: Path | None) -> None:
        super().__init__()
        self.path, self.name = path, str(path)

    def transaction(self, *, writing: bool) -> AbstractContextManager[Session]:
        """Reading leaves no file behind where there was none."""
        if self.path and not writing and not self.path.exists():
            return Sqlite(None).transaction(writing=False)
        return super().transaction(writing=writing)

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """With a write-ahead log meanwhile, so that readers never wait. At rest the catalogue is one file."""
        self._set_journal("WAL", 1)
        try:
            with super().kept_open():
                yield
        finally:
            if not self._holders:
                self._set_journal("DELETE", 0)

    def connect(self, *, writing: bool, seconds: float = _BUSY_SECONDS) -> sqlite3.Connection:
        if self.path and writing:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        return sqlite3.connect(
            self.path or ":memory:", seconds, isolation_level=None, check_same_thread=False
        )

    def begin(self, db: Session, *, writing: bool) -> None:
        db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")

    def format_of(self, db: Session) -> int:
        return int(db.execute("PRAGMA user_version").fetchone()[0])

    def upgrade(self, db: Session, statements: Sequence[str], found: int) -> None:
        for statement in (*statements, f"PRAGMA user_version = {len(MIGRATIONS)}"):
            db.execute(statement)

    def _set_journal(self, mode: str, seconds: float) -> None:
        # Another process may be using it, and either mode is right.
        with suppress(sqlite3.Error), closing(self.connect(writing=True, seconds=seconds)) as db:
            db.execute(f"PRAGMA journal_mode = {mode}")
