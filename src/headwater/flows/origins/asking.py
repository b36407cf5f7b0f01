"""What the origins share that ask for their data, once or again and again."""

import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.ledger import resources_with_rejects
from headwater.flows.origins.origin import AnyFormat
from headwater.model.settings import fingerprint

PENDING = "pending"
_EXPIRY_EVERY_SECONDS = 600


class Answer(NamedTuple):
    # Files in the intake's scratch folder, and what to call each.
    files: list[tuple[Path, str]]
    # Where only what is new was asked for: what to ask after, next time.
    after: str | None = None


class _Pending(msgspec.Struct):
    """An answer that has been kept but not yet committed, so that a restart does not lose it."""

    arrivals: list[int]
    sizes: list[int]
    mark: str
    after: str | None


class Asking(AnyFormat, frozen=True, kw_only=True):
    # Seconds from one poll to the next. With none, it asks once.
    every: Annotated[float, Meta(ge=0)] | None = None
    # What to do with an answer that is the same as the last: by default, take it if polling.
    unchanged: Literal["take", "skip"] | None = None
    # For how many days polled originals are kept.
    keep_days: Annotated[float, Meta(ge=0, le=36_500)] = 7

    def ask(self, intake: Intake) -> Answer:
        raise NotImplementedError

    def interval(self) -> float | None:
        return self.every

    def backfills(self) -> bool:
        return self.unchanged == "skip" or (self.every is None and self.unchanged is None)

    def units(self, intake: Intake) -> Iterator[Unit]:
        if (text := intake.state.get(PENDING)) and not intake.sampling:
            yield _unit(intake, msgspec.json.decode(text, type=_Pending))
        files, after = self.ask(intake)
        resources = intake.keep([path for path, _ in files], polled=self.every is not None)
        mark = fingerprint(resources) if self.backfills() else os.urandom(12).hex()
        if files and intake.owed(intake.slot(), mark):
            named = [(resource, name, "") for resource, (_, name) in zip(resources, files, strict=True)]
            sizes = [path.stat().st_size for path, _ in files]
            if intake.sampling:
                yield Unit(list(map(Piece, intake.record(named))), frozenset(), {})
                return
            with intake.surroundings.store.catalogue.writing():
                pending = _Pending([a.id for a in intake.record(named, again=True)], sizes, mark, after)
                intake.save({PENDING: msgspec.json.encode(pending).decode()})
            yield _unit(intake, pending)
        if self.every is not None and not intake.sampling:
            self._expire(intake)

    def _expire(self, intake: Intake) -> None:
        if time.monotonic() >= intake.memory.get("expire at", 0):
            intake.memory["expire at"] = time.monotonic() + _EXPIRY_EVERY_SECONDS
            spared = resources_with_rejects(intake.surroundings.store)
            before = datetime.now(UTC) - timedelta(self.keep_days)
            intake.originals.expire(intake.originals.due(intake.flow, intake.origin, before, spared))


def _unit(intake: Intake, pending: _Pending) -> Unit:
    arrivals, is_all = intake.originals.arrivals(pending.arrivals), pending.after is None
    part = intake.part() if is_all else ""
    pieces = [Piece(own, size, part) for own, size in zip(arrivals, pending.sizes, strict=True)]
    mirrors = (outlet for outlet in intake.outlets.values() if outlet.mode == "mirror")
    whole = is_all and not any(outlet.is_shared(intake.slot()) for outlet in mirrors)
    state = {PENDING: ""} | ({} if pending.after is None else {"after": pending.after})
    marks = {intake.slot(): pending.mark}
    return Unit(pieces, intake.owed(intake.slot(), pending.mark), marks, whole, state=state)
