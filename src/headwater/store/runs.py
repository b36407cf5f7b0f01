"""What each run of a flow has done, and how far each flow has come. This is part of the store's format."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal

import msgspec

from headwater.store.catalogue import Catalogue
from headwater.store.store import Store

_SILENCE_SECONDS = 120

Status = Literal["running", "waiting", "done", "stopped", "failed"]


class Counts(msgspec.Struct):
    """Of one stage, or of a whole flow, where `rows_in + added = written + trashed + rejected`."""

    rows_in: int = 0
    rows_out: int = 0
    # Rows that came of sending one down several lanes, or of exploding it.
    added: int = 0
    written: int = 0
    trashed: int = 0
    rejected: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(int.__add__, msgspec.structs.astuple(self), msgspec.structs.astuple(other)))


class Run(msgspec.Struct):
    flow: str
    started_at: str
    # Those that were given, without secrets.
    parameters: dict[str, str] = {}
    # Whether it polls or watches, and so ends only by being stopped.
    endless: bool = False
    id: int | None = None
    status: Status = "running"
    seconds: float = 0
    # Why it failed or is waiting, or else the last error that it carried on from.
    error: str = ""
    errors: int = 0
    commits: int = 0
    total: Counts = msgspec.field(default_factory=Counts)
    stages: dict[str, Counts] = {}
    # The rows that each lane has carried.
    lanes: dict[str, int] = {}
    # Rows a second into each stage, lately.
    rates: dict[str, float] = {}
    # The number of issues of each type, and an example.
    issues: dict[str, tuple[int, str]] = {}
    # Seconds from the start and rows in by then, thinned as the run goes on.
    samples: list[tuple[float, int]] = []


def lock_of(flow: str) -> str:
    return f"_flow.{flow}"


def settled(run: Run, store: Store) -> Run:
    """A run that was killed never got to say so."""
    silence = (datetime.now(UTC) - datetime.fromisoformat(run.started_at)).total_seconds() - run.seconds
    if run.status in ("running", "waiting") and (
        silence > _SILENCE_SECONDS or not store.is_locked(lock_of(run.flow))
    ):
        return msgspec.structs.replace(
            run, status="stopped", error="Its process was ended before it could finish."
        )
    return run


class Runs:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def save(self, run: Run) -> None:
        details = msgspec.json.encode(run).decode()
        with self._catalogue.writing() as db:
            if run.id is None:
                new = "INSERT INTO run (flow, details) VALUES (?, ?) RETURNING id"
                [(run.id,)] = db.execute(new, [run.flow, details]).fetchall()
            else:
                db.execute("UPDATE run SET details = ? WHERE id = ?", [details, run.id])

    def all(self) -> list[Run]:
        return self._runs("")

    def latest(self) -> dict[str, Run]:
        return {run.flow: run for run in self._runs("WHERE id IN (SELECT max(id) FROM run GROUP BY flow)")}

    def of(self, flow: str, most: int) -> list[Run]:
        """The latest first."""
        return self._runs(
            "WHERE id IN (SELECT id FROM run WHERE flow = ? ORDER BY id DESC LIMIT ?)", flow, most
        )[::-1]

    def _runs(self, condition: str, *values: object) -> list[Run]:
        with self._catalogue.reading() as db:
            rows = db.execute(f"SELECT id, details FROM run {condition} ORDER BY id", values).fetchall()
        return [msgspec.structs.replace(msgspec.json.decode(text, type=Run), id=id_) for id_, text in rows]

    def marks(self, flow: str, subject: str) -> dict[str, str]:
        with self._catalogue.reading() as db:
            return dict(
                db.execute("SELECT name, value FROM mark WHERE (flow, subject) = (?, ?)", [flow, subject])
            )

    def mark(self, flow: str, subject: str, marks: Mapping[str, str]) -> None:
        upsert = "ON CONFLICT (flow, subject, name) DO UPDATE SET value = excluded.value"
        with self._catalogue.writing() as db:
            rows = [(flow, subject, *mark) for mark in marks.items()]
            db.executemany(f"INSERT INTO mark VALUES (?, ?, ?, ?) {upsert}", rows)

    def writers(self, subject: str) -> set[str]:
        """The flows that have marks there."""
        with self._catalogue.reading() as db:
            return {
                flow for (flow,) in db.execute("SELECT DISTINCT flow FROM mark WHERE subject = ?", [subject])
            }

    def unmark(self, subject: str) -> None:
        with self._catalogue.writing() as db:
            db.execute("DELETE FROM mark WHERE subject = ?", [subject])
