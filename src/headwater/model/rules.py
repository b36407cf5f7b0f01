"""The rows of the rule tables. A rule's `id` comes from its content, so it survives moving."""

from typing import Literal

import msgspec

from headwater.model.settings import Settings

IGNORE = "IGNORE"

Format = Literal[
    "csv", "workbook", "json", "jsonl", "esrijson", "gml", "kml",
    "gpkg", "shapefile", "mapinfo", "parquet",
]  # fmt: skip

FORMAT_ALIASES = {
    **dict.fromkeys(("tsv", "text", "txt"), "csv"),
    **dict.fromkeys(("xls", "xlsx", "xlsm", "ods", "excel"), "workbook"),
    "geojson": "json",
    "ndjson": "jsonl",
    "kmz": "kml",
    "geopackage": "gpkg",
    "shp": "shapefile",
    "geoparquet": "parquet",
}


class Convert(Settings, frozen=True):
    """What to use in place of what would be detected in a file."""

    format: Format | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    layer: str | None = None
    member: str | None = None
    crs: str | None = None


class Rule(Settings, frozen=True):
    id: str


class Skip(Rule, frozen=True):
    pattern: str


class Concat(Rule, frozen=True):
    field: str
    fields: tuple[str, ...]
    separator: str = ""
    prepend: str = ""
    append: str = ""


class Column(Rule, frozen=True):
    column: str
    field: str


class Filter(Rule, frozen=True):
    field: str
    pattern: str


class Patch(Rule, frozen=True):
    field: str
    pattern: str
    value: str


class DefaultField(Rule, frozen=True):
    field: str
    default_field: str


class DefaultValue(Rule, frozen=True):
    field: str
    value: str


class Transform(Rule, frozen=True):
    field: str
    replacement_field: str


class Combine(Rule, frozen=True):
    field: str
    separator: str


class Rules(Settings, frozen=True):
    """The rules that apply to one resource, up to the lookups, in the order they are tried."""

    convert: Convert = Convert()
    skip: tuple[Skip, ...] = ()
    concat: tuple[Concat, ...] = ()
    column: tuple[Column, ...] = ()
    filter: tuple[Filter, ...] = ()
    patch: tuple[Patch, ...] = ()
    default: tuple[DefaultField, ...] = ()
    default_value: tuple[DefaultValue, ...] = ()
    transform: tuple[Transform, ...] = ()

    @property
    def defaulted(self) -> list[str]:
        """The fields that may get a value though the file has no column for them."""
        return [rule.field for rule in self.default] + [rule.field for rule in self.default_value]


class LookupRule(Rule, frozen=True):
    prefix: str
    organisation: str
    scope: str
    offset: int
    minimum: int
    maximum: int


class EntityRules(Settings, frozen=True):
    """The rules that act on entity numbers, apart from lookup.csv, which may be huge."""

    lookup_rules: tuple[LookupRule, ...] = ()
    # Where each old entity ends up, chains followed; None if it is retired.
    redirects: dict[int, int | None] = msgspec.field(default_factory=dict)
    # Minimum, maximum and organisation, in table order.
    authorities: tuple[tuple[int, int, str], ...] = ()
