"""A dataset's schema."""

from typing import Literal

from headwater.model.profile import Pair, Profile
from headwater.model.settings import Settings

Datatype = Literal[
    "text", "integer", "decimal", "flag", "url", "date", "time", "timestamp",
    "geometry", "point", "multipolygon", "latitude", "longitude",
    "curie", "hash", "json", "pattern", "blob",
]  # fmt: skip

DATATYPE_ALIASES = {
    "string": "text",
    "reference": "text",
    "number": "decimal",
    "boolean": "flag",
    "datetime": "timestamp",
    "polygon": "multipolygon",
    "wkt": "geometry",
}
GEOMETRIC = ("multipolygon", "geometry", "point")
FRACTIONAL = ("decimal", "latitude", "longitude")
# The names in SQL that no dataset or table may take.
RESERVED = ("fact", "issue", "resource")
# Every entry has these, whether or not its dataset lists them.
ALWAYS = ("prefix", "reference", "organisation", "entry-date")
# A blank end date says that something has not ended, so it is a fact like any other value.
BLANK_IS_A_VALUE = "end-date"


class Field(Settings, frozen=True):
    name: str
    datatype: Datatype = "text"
    required: bool = False
    # An ended or helper field can be read from a file but gives no facts.
    published: bool = True
    # Whether a column of this name maps here with no rule.
    matched: bool = True
    aliases: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    category_dataset: str | None = None
    # Whether values name other entities, to be looked up for `reference_entity`.
    refers: bool = False
    minimum: float | None = None
    maximum: float | None = None


class Dataset(Settings, frozen=True):
    name: str
    collection: str
    prefix: str
    fields: dict[str, Field]
    profile: Profile
    # The field that `reference` falls back to.
    key_field: str
    pairs: tuple[Pair, ...] = ()
    typology: str = ""
    entities: tuple[int, int] | None = None
    licence: str = ""
    attribution: str = ""

    @property
    def published(self) -> list[Field]:
        return [field for field in self.fields.values() if field.published]

    @property
    def shapes(self) -> list[str]:
        """The published fields that hold geometry, the one that best locates an entity first."""
        return [f.name for kind in GEOMETRIC for f in self.published if f.datatype == kind]


def sql_name(name: str) -> str:
    return name.replace("-", "_")
