"""Providers, series and files. Each has the details that people give, and what Headwater derives.

These are part of the store's format, and also the models of the JSON API.
"""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

Unit = Literal["minute", "hour", "day", "week", "month", "year"]
ConventionKind = Literal["starts with", "ends with", "contains", "wildcards", "regular expression"]
Outcome = Literal["checking", "refused", "held", "accepted", "processed", "kept", "failed"]
Route = Literal["web", "ftp", "local"]

# Those of files that count as their series' uploads.
TAKEN: tuple[Outcome, ...] = ("accepted", "processed", "kept", "failed")
PENDING: tuple[Outcome, ...] = ("checking", "accepted")
TURNED_DOWN: tuple[Outcome, ...] = ("refused", "held")


class _Given:
    # The JSON API refuses a misspelt name, whose value would be lost.
    __pydantic_config__: ClassVar = {"extra": "forbid"}


@dataclass(frozen=True)
class Contact(_Given):
    """Needs an e-mail address or a phone number."""

    first_name: str = ""
    last_name: str = ""
    email: str = ""
    phone: str = ""


@dataclass(frozen=True, kw_only=True)
class ProviderDetails(_Given):
    name: str = ""
    description: str = ""
    contacts: tuple[Contact, ...] = ()
    # Its CURIE in organisation.csv. By default, that of the organisation with its name, or a new one.
    organisation: str = ""


@dataclass(frozen=True, kw_only=True)
class Provider(ProviderDetails):
    id: str
    created: str
    last_updated: str


@dataclass(frozen=True)
class Frequency:
    quantity: int
    unit: Unit

    def __str__(self) -> str:
        return self.unit if self.quantity == 1 else f"{self.quantity} {self.unit}s"


@dataclass(frozen=True, kw_only=True)
class SeriesDetails(_Given):
    name: str = ""
    first_data_from: str = ""
    format: str = ""
    frequency: Frequency | None = None
    other_data_division: str = ""
    comment: str = ""
    naming_convention: str = ""
    naming_kind: ConventionKind = "starts with"
    # The column from which a file's range of dates is taken.
    date_column: str = ""
    # The rest are those of `ADMIN_ONLY`.
    dataset: str = ""
    flow: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    licence: str = ""
    attribution: str = ""
    accept_errors: bool = False


ADMIN_ONLY = ("dataset", "flow", "parameters", "licence", "attribution", "accept_errors")


@dataclass(frozen=True, kw_only=True)
class Series(SeriesDetails):
    key: str
    provider: str
    created: str
    first_upload: str = ""
    last_upload: str = ""
    files: int = 0
    # When the next file is expected, if there is a frequency.
    due: str = ""
    overdue: bool = False

    @property
    def url(self) -> str:
        """Of its endpoint, to which rules can be scoped."""
        return f"upload:{self.provider}/{self.key}"


@dataclass(frozen=True, kw_only=True)
class DataMap:
    id: int = 0
    series: str
    name: str
    size: int
    hash: str
    loaded_on: str
    # Each column's field, if it is shaped like column.csv.
    columns: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FileDetails:
    name: str = ""
    format: str = ""
    comment: str = ""
    data_start: str = ""
    data_end: str = ""
    # Such as 2024-03, 2024-Q1, or a length such as `2 weeks`.
    period: str = ""
    accept_errors: bool = False


@dataclass(frozen=True)
class Column:
    name: str
    field: str | None = None


@dataclass(frozen=True, kw_only=True)
class Content:
    """What was understood of a file."""

    format: str
    rows: int
    columns: tuple[Column, ...]
    # West, south, east and north, in degrees.
    extent: tuple[float, float, float, float] | None = None
    first_date: str = ""
    last_date: str = ""
    # Whether the table is inside an archive.
    packed: bool = False


@dataclass(frozen=True)
class Problem:
    severity: Literal["error", "warning"]
    message: str
    # As a spreadsheet numbers it, the header being row 1.
    row: int | None = None
    column: str = ""
    value: str = ""

    @property
    def place(self) -> str:
        return ", ".join(filter(None, [f"Row {self.row}" if self.row else "", self.column])) or "The file"


@dataclass(frozen=True, kw_only=True)
class File(FileDetails):
    id: int = 0
    series: str
    provider: str
    loaded_on: str
    size: int
    hash: str
    route: Route
    sender: str
    # The day that its data is taken to be from, when its values meet those of other files.
    as_of: str
    outcome: Outcome = "checking"
    # The outcome in words.
    message: str = ""
    # Why it last failed. Providers are not shown this.
    cause: str = ""
    # What is odd about the file as a whole, such as its name.
    flags: tuple[str, ...] = ()
    content: Content | None = None
    errors: int = 0
    warnings: int = 0
    # Whether it would change another organisation's data, and so only an admin may accept it.
    needs_admin: bool = False
    # What it was given to.
    dataset: str = ""
    flow: str = ""


@dataclass(frozen=True, kw_only=True)
class Upload(File):
    """A file, with what to fix."""

    problems: tuple[Problem, ...] = ()
    # Whether the series had it already, so that nothing changed.
    duplicate: bool = False


def values_of(record: Any, kind: type) -> dict[str, Any]:
    """Those of a record's fields that `kind` has."""
    return {one.name: getattr(record, one.name) for one in fields(kind)}
