"""What the cache holds for one dataset, so that a build can tell what it need not do again."""

from collections.abc import Iterable
from datetime import date

import msgspec

from headwater.store.folder import Folder

_FILE = "manifest.msgpack"


class Piece(msgspec.Struct, frozen=True):
    """A resource's share of a pair of cached files, one of entries and one of issues."""

    name: str
    rows: int
    size: int
    # The entries of a split resource's earlier pieces, from which this one's numbers go on.
    entries_before: int = 0

    @property
    def entries(self) -> str:
        return f"{self.name}.entries"

    @property
    def issues(self) -> str:
        return f"{self.name}.issues"


class Origin(msgspec.Struct, frozen=True):
    """Where a published field's values come from in one resource."""

    field: str
    # The field's name until transform.csv, which is the name that its issues have.
    read_as: str
    column: str | None
    rules: tuple[str, ...]


class Tally(msgspec.Struct):
    """Where a resource's lines went. `lines` is the sum of the rest."""

    lines: int = 0
    blank: int = 0
    skipped: int = 0
    # The header, what stood above it, and a footer.
    heading: int = 0
    filtered: int = 0
    entries: int = 0


class Outcome(msgspec.Struct):
    """What came of harmonising one resource."""

    key: str
    built_on: date
    valid_until: date = date.max
    mime_type: str = ""
    member: str = ""
    member_mime_type: str = ""
    unreadable: str | None = None
    tally: Tally = msgspec.field(default_factory=Tally)
    # Each column with the field that it maps to, if any.
    columns: list[tuple[str, str | None]] = []
    origins: list[Origin] = []
    # Issues with the file as a whole or a line of it: type, field, value and line.
    notes: list[tuple[str, str | None, str, int | None]] = []
    pieces: list[Piece] = []

    def note(self, notes: Iterable[tuple[str, str, int | None]]) -> None:
        """What a reader noticed."""
        self.notes += [(issue_type, None, value, line) for issue_type, value, line in notes]


class Sorted(msgspec.Struct, frozen=True):
    """A cached file of entries in entity order."""

    name: str
    rows: int
    size: int
    # Evenly spaced entities, from the least to the greatest.
    marks: list[int]


class Numbered(Sorted, frozen=True):
    """With its issues in the issue table's folder."""

    # Of the file's bytes, which a new row of lookup.csv leaves as they were in all files but one.
    digest: str
    issues: dict[str, int]
    # For each resource: entries with no entity, and entries whose entity is retired.
    dropped: dict[str, tuple[int, int]]
    resources: list[str]


class Resolved(msgspec.Struct, frozen=True):
    """One range of entities: a file of this name in the entry, entity and issue tables' folders."""

    name: str
    entities: int
    issues: dict[str, int]
    # For each resource: its entries, and their different entities.
    counts: dict[str, tuple[int, int]]
    digits: dict[str, tuple[int, int]]


class Manifest(msgspec.Struct):
    code: str
    outcomes: dict[str, Outcome] = {}
    numbered: dict[str, Numbered] = {}
    resolved: dict[str, Resolved] = {}

    @classmethod
    def load(cls, cache: Folder, code: str) -> "Manifest":
        try:
            manifest = msgspec.msgpack.decode(cache.read(_FILE) or b"", type=cls)
        except msgspec.DecodeError:
            return cls(code)
        return manifest if manifest.code == code else cls(code)

    def save(self, cache: Folder) -> None:
        cache.write(_FILE, msgspec.msgpack.encode(self))

    def sweep(self, cache: Folder, lookups: str) -> None:
        """Deletes the cached files that are no longer listed, apart from the current lookups."""
        pieces = [piece for outcome in self.outcomes.values() for piece in outcome.pieces]
        listed = {_FILE, *self.numbered, *(p.entries for p in pieces), *(p.issues for p in pieces)}
        cache.delete(name for name in cache.names() - listed if not name.startswith(lookups))
