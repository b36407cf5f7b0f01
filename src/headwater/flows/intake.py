"""What an origin is given, and the units of work that it gives back."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import polars as pl

from headwater.flows.stage import Surroundings
from headwater.model.masking import MASK
from headwater.model.settings import fingerprint
from headwater.read.spans import Span
from headwater.store.folder import Folder, LocalFolder
from headwater.store.originals import Arrival, Originals, version_of
from headwater.store.runs import Runs
from headwater.threads import CORES, in_threads

if TYPE_CHECKING:
    from headwater.flows.graph import Graph
    from headwater.flows.targets import Outlet


class Piece(NamedTuple):
    """One file, or one member of a zip, to be read."""

    arrival: Arrival
    size: int = 0
    # What it is a version of. A mirror drops the rows of an earlier version.
    part: str = ""
    # Where not all are wanted: a condition on the line.
    lines: pl.Expr | None = None
    # For the origin's own use as it reads.
    expected: Any = None
    # Where it is shared among tasks: this one's part, and the file unpacked if it was not plain.
    span: Span | None = None
    unpacked: tuple[Folder, str] | None = None


@dataclass(frozen=True)
class Unit:
    """What is read, and then committed whole or not at all."""

    pieces: Sequence[Piece]
    # The destinations that have not had it, and the marks by which that is known.
    owed: frozenset[str]
    marks: Mapping[str, str]
    # Whether it is all that there is, so that a mirror drops everything else.
    whole: bool = False
    # Committed with it: other marks, and what the origin wants to know next time.
    further_marks: Mapping[str, str] = field(default_factory=dict)
    state: Mapping[str, str] = field(default_factory=dict)
    # Whether a piece that cannot be read is only an issue. If so, each file has its own mark.
    forgiving: bool = False


class Intake:
    """Of one origin, for one run."""

    def __init__(
        self,
        graph: "Graph",
        origin: str,
        surroundings: Surroundings,
        outlets: Mapping[str, "Outlet"],
        stop: Event,
        closing: ExitStack,
    ) -> None:
        self.graph, self.flow, self.origin, self.surroundings = graph, graph.name, origin, surroundings
        self.outlets, self.stop = outlets, stop
        # For what is to be closed when the run ends.
        self.closing = closing
        self.originals = Originals(surroundings.store)
        # A preview reads a little, and stores nothing.
        self.sampling = False
        self.watching = False
        # Emptied after each look at the origin.
        self.scratch = Path()
        # What the origin keeps from one look to the next, until the run ends.
        self.memory: dict[str, Any] = {}
        self._runs, self._subject = Runs(surroundings.store.catalogue), f"@state {origin}"
        self.state = self._runs.marks(self.flow, self._subject)
        self._ids = count(1)
        # Files by name, which take the place of the origin's own folder.
        self.given: Mapping[str, Path] | None = None

    def scrubbed(self, text: str) -> str:
        for secret in self.graph.secrets:
            text = text.replace(secret, MASK).replace(quote(secret), MASK)
        return text

    def slot(self, name: str = "") -> str:
        """The name of a mark."""
        return f"{self.origin}:{name}"

    def part(self, name: str = "") -> str:
        """Other flows may mirror the same table, from files of the same names."""
        return f"{self.flow} {self.slot(name)}"

    def owed(self, slot: str, value: str) -> frozenset[str]:
        return frozenset(name for name, outlet in self.outlets.items() if outlet.is_owed({slot: value}))

    def keep(self, paths: Sequence[Path], *, polled: bool = False) -> list[str]:
        """Makes resources of these files. Those that are `polled` are in `scratch`."""
        versions = [None if self.sampling or polled else version_of(path) for path in paths]
        if self.sampling:
            resources = [fingerprint(str(path)) for path in paths]
        else:
            # More threads than cores, since much of it is waiting for the disk.
            resources = in_threads(lambda p: self.originals.keep(p, compress=polled), paths, most=2 * CORES)
        # That saves fetching it back. A file that is being watched is too likely to change.
        is_far = not (self.watching or isinstance(self.surroundings.store.resources, LocalFolder))
        for lent in zip(resources, paths, versions, strict=True) if self.sampling or polled or is_far else ():
            self.originals.lend(*lent)
        return resources

    def record(self, files: Sequence[tuple[str, str, str]], *, again: bool = False) -> list[Arrival]:
        """Arrivals of these (resource, file, member)."""
        if not self.sampling:
            return self.originals.record(self.flow, self.origin, files, again=again)
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        return [Arrival(next(self._ids), self.flow, self.origin, *file, now) for file in files]

    def save(self, state: Mapping[str, str]) -> None:
        if not self.sampling:
            self._runs.mark(self.flow, self._subject, state)
        self.state |= state
