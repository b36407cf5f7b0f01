"""A dataset's YAML from a list of fields, and that list proposed from a file."""

import io
import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import polars as pl
from msgspec import Struct
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from headwater.api.context import Context
from headwater.api.managing.samples import sampled
from headwater.model.dataset import Datatype, Field, sql_name
from headwater.model.errors import HeadwaterError, UnreadableError
from headwater.model.masking import masked
from headwater.model.profile import Profile
from headwater.model.resource import Endpoint
from headwater.values import datatypes
from headwater.values.column import Cells
from headwater.workspace.collection import hash_of_url

MOST_FIELDS = 200
# The form that all of a column's cells must have, since most types accept far more than suggests them.
_LOOKS: dict[Datatype, str] = {
    "point": r"(?i)^(SRID=\d+;)?POINT",
    "multipolygon": r"(?i)^(SRID=\d+;)?(MULTI)?POLYGON",
    "geometry": r'^(SRID=\d+;)?[A-Za-z ]+\(|^\{.*"coordinates"',
    "flag": r"^[A-Za-z]+$",
    "integer": r"^-?(0|[1-9]\d*)$",
    "decimal": r"^-?(0|[1-9]\d*)([.,]\d+)?$",
    "timestamp": r"\d[T ]\d+:\d\d",
    "date": r"^\d+[-/. ]\w+[-/. ]\d+$",
    "url": r"^https?://",
}
_AXES: dict[Datatype, tuple[str, ...]] = {
    "longitude": ("longitude", "lon", "lng", "long", "easting", "geo-x", "x"),
    "latitude": ("latitude", "lat", "northing", "geo-y", "y"),
}
_KEY = re.compile(r"(.*-)?(id|ref|reference|code|identifier|number|no)")
_TAKEN = ("entity", "prefix", "organisation")
_SUITED = 0.9


class Declared(Struct):
    name: str
    type: str = "text"
    required: bool = False
    # The file's column that it was proposed from.
    column: str = ""
    example: str = ""


class Outline(Struct, tag_field="kind", tag="dataset"):
    name: str
    fields: list[Declared]
    reference: str
    description: str = ""
    crs: str = ""
    date_order: str = ""

    @property
    def lacks_crs(self) -> bool:
        """Whether its coordinates are too large for degrees, with nothing to say what they are."""
        return not self.crs and any(
            own.type in _AXES and re.match(r"-?\d{4}", own.example) for own in self.fields
        )


def outline(context: Context, path: Path, name: str, url: str) -> Outline:
    """From the file at `path`, which is first fetched if there is a `url`."""
    if url:
        _fetch(context, url, path)
    try:
        sample = dict(list(sampled(path).items())[:MOST_FIELDS])
    except UnreadableError as error:
        raise UnreadableError(f"The file cannot be read: {error}") from None
    finally:
        path.unlink()
    if not sample:
        raise UnreadableError("The file has no columns.")
    fields: list[Declared] = []
    unique = []
    for column, cells in sample.items():
        field, filled = _field_name(column, fields), [cell for cell in cells if cell]
        kind = _type_of(field, pl.Series(filled, dtype=pl.String), context.folder.today)
        if kind in _AXES and any(own.type == kind for own in fields):
            kind = "decimal"
        fields.append(Declared(field, kind, column=column, example=filled[0][:80] if filled else ""))
        if kind in ("text", "integer") and len(set(filled)) == len(cells):
            unique.append(fields[-1])
    key = min(unique or fields, key=lambda own: (own.name != "reference", not _KEY.fullmatch(own.name)))
    key.type = "text"
    return Outline(_slug(name), fields, key.name)


def _fetch(context: Context, url: str, path: Path) -> None:
    from headwater.collect.fetch import fetch_one
    from headwater.collect.plugin import CollectError

    context.progress("Fetching", 0, 1)
    try:
        fetch_one(Endpoint(hash_of_url(url), url), path, context.folder.root, context.folder.policy)
    except CollectError as error:
        raise HeadwaterError(f"{masked(url)} could not be fetched: {error}") from None


def _slug(text: str) -> str:
    return re.sub(r"[\W_]+", "-", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", text)).strip("-").lower()


def _field_name(column: str, earlier: Sequence[Declared]) -> str:
    name = "geometry" if column == "WKT" else _slug(column) or "field"
    name = f"source-{name}" if name in _TAKEN else name
    while any(sql_name(name) == sql_name(other.name) for other in earlier):
        name += "-2"
    return name


def _type_of(name: str, cells: pl.Series, today: date) -> Datatype:
    for kind, look in _LOOKS.items() if len(cells) else ():
        if cells.str.contains(look).sum() < _SUITED * len(cells):
            continue
        if kind in ("integer", "decimal"):
            if cells.str.contains(r"^0\d").any():
                return "text"
            fractional = cells.str.contains(r"\d[.,]\d").any()
            usual: Datatype = "decimal" if fractional else kind
            return next((axis for axis, names in _AXES.items() if name in names), usual)
        if kind not in ("flag", "date", "timestamp") or _suits(cells, kind, today):
            return kind
    return "text"


def _suits(cells: pl.Series, kind: Datatype, today: date) -> bool:
    habit = pl.repeat("day-first", len(cells), dtype=pl.String, eager=True)
    cleaned = datatypes.clean(Cells(cells, Field("", kind), Profile(), habit), today)
    return cleaned.values.null_count() <= (1 - _SUITED) * len(cells)


def as_yaml(given: Outline) -> str:
    fields = {own.name: _settings(own) for own in given.fields}
    kinds = {own.type for own in given.fields}
    if kinds >= _AXES.keys() and "point" not in kinds:
        fields.setdefault("point", "point")
    settings = {
        "description": given.description,
        "reference": given.reference,
        "crs": given.crs,
        "date-order": given.date_order,
    }
    text, writer = io.StringIO(), YAML()
    writer.width = 4096
    writer.dump({name: value for name, value in settings.items() if value} | {"fields": fields}, text)
    return text.getvalue()


def _settings(field: Declared) -> object:
    # A column goes to the field of its own name with no rule.
    is_alias = field.column and Profile().fold(field.column) != Profile().fold(field.name)
    given = {"type": field.type, "required": field.required, "columns": is_alias and [field.column]}
    settings = CommentedMap({name: value for name, value in given.items() if value})
    settings.fa.set_flow_style()
    return settings if len(settings) > 1 else field.type
