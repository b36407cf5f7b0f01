"""What the catalogue records about a built dataset. This is part of the store's format."""

from datetime import date

from headwater.model.dataset import Datatype
from headwater.model.settings import Settings


class Unreadable(Settings, frozen=True):
    resource: str
    organisations: tuple[str, ...]
    cause: str


class Summary(Settings, frozen=True):
    """The outcome of a build."""

    dataset: str
    resources: int
    entries: int
    entities: int
    # The number of issues of each type.
    issues: dict[str, int]
    unreadable: tuple[Unreadable, ...]
    # How many resources this run had to read; the rest had not changed.
    redone: int = 0
    changed: bool = True


class BuiltField(Settings, frozen=True):
    name: str
    datatype: Datatype
    refers: bool
    # The most digits before and after the point, so that SQL can have an exact type.
    digits: tuple[int, int] = (0, 0)


class Credit(Settings, frozen=True):
    """The terms on which one organisation's data is passed on."""

    organisation: str
    name: str
    licence: str
    attribution: str
    documentation_url: str


class Built(Settings, frozen=True):
    summary: Summary
    fields: tuple[BuiltField, ...]
    shapes: tuple[str, ...]
    typology: str
    lookup_table: str
    credits: tuple[Credit, ...]
    # The days on which a new build would give the same: a date that was in the future may cease to be.
    built_on: date
    valid_until: date
