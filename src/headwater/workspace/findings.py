"""The mistakes that `lint` finds, and the names against which it checks."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, TypeVar

import msgspec

from headwater.model.errors import ConfigError, Place
from headwater.model.masking import masked
from headwater.workspace.table import OnMistake

T = TypeVar("T")
Severity = Literal["error", "warning"]

# An error stops a command, or makes a result wrong. A warning is a row that does less than it seems to.
KINDS: dict[str, Severity] = {
    "bad declaration": "error",
    "bad table": "error",
    "bad rule": "error",
    "bad check": "error",
    "bad endpoint": "error",
    "malformed hash": "error",
    "unknown dataset": "error",
    "overlapping dataset ranges": "error",
    "colliding lookups": "error",
    "overlapping ranges": "warning",
    "similar lookups": "warning",
    "entity out of range": "warning",
    "endpoint is not its URL's hash": "warning",
    "endpoint with no source": "warning",
    "source with no endpoint": "warning",
    "unknown endpoint": "warning",
    "unknown resource": "warning",
    "unknown licence": "warning",
    "unknown organisation": "warning",
    "source with no endpoint yet": "warning",
}
SHA256 = re.compile(r"[0-9a-f]{64}")


class Finding(msgspec.Struct, frozen=True):
    file: str
    line: int | None
    severity: Severity
    kind: str
    problem: str
    remedy: str


class Findings:
    def __init__(self) -> None:
        self._found: dict[Finding, None] = {}
        self._blamed: set[Place] = set()
        self._strangers: set[tuple[str, str]] = set()

    def add(self, kind: str, place: Place, problem: str, remedy: str) -> None:
        self._found[Finding(*place, KINDS[kind], kind, masked(problem), remedy)] = None

    def of(self, kind: str) -> OnMistake:
        """Takes the mistakes at which a command would stop. A line has one, however many datasets read it."""

        def note(mistake: ConfigError) -> None:
            if mistake.place not in self._blamed:
                self._blamed.add(mistake.place)
                self.add(kind, mistake.place, mistake.problem, mistake.remedy)

        return note

    def unknown_organisation(self, name: str, place: Place) -> None:
        """Once for each file, since one new row in organisation.csv mends them all."""
        if (place.file, name) not in self._strangers:
            self._strangers.add((place.file, name))
            self.add(
                "unknown organisation",
                place,
                f"organisation.csv has no '{name}'",
                "Mend it, or add it there.",
            )

    def check_hash(self, what: str, name: str, known: Collection[str], place: Place) -> None:
        """`what` is endpoint or resource."""
        if not name or name.lower() in known:
            return
        if SHA256.fullmatch(name.lower()):
            remedy = "The row does nothing; mend the hash, or delete the row."
            self.add(f"unknown {what}", place, f"the collection has no {what} {name[:12]}", remedy)
        else:
            remedy = f"Give all 64 characters, as in {what}.csv."
            self.add("malformed hash", place, f"the {what} '{name}' is not a SHA-256", remedy)

    def in_order(self) -> list[Finding]:
        kinds = list(KINDS)
        return sorted(self._found, key=lambda f: (kinds.index(f.kind), f.file, f.line or 0))


def overlapping(ranges: Iterable[tuple[int, int, str, T]]) -> Iterator[tuple[T, T]]:
    """Each range that overlaps a lower one of another owner, and that one. A range is least, most, owner."""
    reach: dict[str, tuple[int, T]] = {}
    for least, most, owner, item in sorted(ranges, key=lambda given: given[:2]):
        reach = {other: last for other, last in reach.items() if last[0] >= least}
        yield from [(item, last[1]) for other, last in reach.items() if other != owner][:1]
        if owner not in reach or reach[owner][0] < most:
            reach[owner] = most, item
