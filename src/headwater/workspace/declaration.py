"""A dataset declared in one YAML file, `datasets/<name>.yaml`."""

import re
import unicodedata
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from headwater.model.dataset import Dataset, Field, sql_name
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import DateOrder, DecimalMark, Flags, Pair, Profile
from headwater.model.settings import Settings
from headwater.read.text import encoding_of
from headwater.workspace.checks import NAME, checked_crs, checked_encoding
from headwater.workspace.profile import load_profile
from headwater.workspace.specification import ALWAYS, datatype_named

S = TypeVar("S", bound=Settings)

_GIVEN_BY_HEADWATER = ("entity", "prefix")


class FieldDeclaration(Settings, frozen=True):
    type: str = "text"
    required: bool = False
    description: str = ""
    columns: tuple[str | int, ...] = ()
    categories: tuple[str | int, ...] = ()
    dataset: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    x: str | None = None
    y: str | None = None


class Declaration(Settings, frozen=True):
    fields: dict[str, Any]
    name: str = ""
    description: str = ""
    reference: str | None = None
    collection: str | None = None
    prefix: str | None = None
    entities: tuple[int, int] | None = None
    licence: str = ""
    attribution: str = ""
    profile: str | None = None
    crs: str | int | None = None
    bounds: tuple[float, float, float, float] | str | None = None
    date_order: DateOrder | None = None
    months: tuple[str, ...] = ()
    decimal_mark: DecimalMark | None = None
    encoding: str | None = None
    null_words: tuple[str, ...] = ()
    yes_words: tuple[str, ...] = ()
    no_words: tuple[str, ...] = ()


class _Node:
    """A YAML mapping that knows the line of each of its keys."""

    def __init__(self, file: str, data: Any, line: int) -> None:
        if not isinstance(data, dict):
            remedy = "Write one `name: value` a line, as in docs/datasets.md."
            raise ConfigError(Place(file, line), "settings were expected here", remedy)
        self.file, self.data, self.line = file, data, line

    def place(self, key: object) -> Place:
        spelt = (written for written in self.data if key in (written, _setting(written)))
        written = next(spelt, None)
        known = getattr(getattr(self.data, "lc", None), "data", None) or {}
        return Place(self.file, known[written][0] + 1 if written in known else self.line)

    def child(self, key: Any, value: Any) -> "_Node":
        return _Node(self.file, value, self.place(key).line or self.line)

    def convert(self, model: type[S]) -> S:
        """One setting at a time, so that a mistake is reported on its own line."""
        settings = {setting.encode_name: setting for setting in msgspec.structs.fields(model)}
        values = {}
        for written, value in self.data.items():
            if not (setting := settings.get(key := _setting(written))):
                raise ConfigError(
                    self.place(written), f"there is no setting '{written}'", suggest(key, settings)
                )
            if value is not None:
                values[setting.name] = _value(value, setting.type, key, self.place(written))
        for key, setting in settings.items():
            if setting.required and setting.name not in values:
                raise ConfigError(self.place(None), f"`{key}` is missing", "docs/datasets.md has an example.")
        return model(**values)


def _setting(written: object) -> str:
    return re.sub(r"[\s_]+", "-", str(written).lower())


def _value(value: Any, kind: Any, key: str, place: Place) -> Any:
    if isinstance(value, str) and (kind is bool or key == "date-order"):
        value = {"yes": "true", "no": "false"}.get(value.lower(), _setting(value))
    try:
        return value if key == "fields" else msgspec.convert(_plain(value), kind, strict=False)
    except msgspec.ValidationError as error:
        choices = {"date-order": "day-first or month-first", "decimal-mark": '"." or ","'}.get(key)
        remedy = f"Use {choices}." if choices else "docs/datasets.md has an example."
        raise ConfigError(place, f"{key} cannot be {value!r} ({error})", remedy) from None


def _plain(value: Any) -> Any:
    """Without the subclasses in which the YAML library remembers how a value was written."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return next((kind(value) for kind in (bool, int, float, str) if isinstance(value, kind)), value)


def load_dataset(root: Path, path: Path, default_profile: str) -> Dataset:
    top = _parse(path, path.relative_to(root).as_posix())
    if not NAME.fullmatch(path.stem):
        raise ConfigError(Place(top.file), "this cannot name a dataset", "Use letters, digits and hyphens.")
    declared = top.convert(Declaration)
    profile = _profile(
        load_profile(root, declared.profile or default_profile, top.place("profile")), declared, top
    )
    node = top.child("fields", declared.fields)
    fields, pairs = _fields(node, profile)
    key_field = declared.reference or "reference"
    if key_field not in fields:
        problem = f"no field is named '{key_field}'"
        remedy = "Name the field that identifies a row, as in `reference: id`."
        raise ConfigError(top.place("reference" if declared.reference else "fields"), problem, remedy)
    if not NAME.fullmatch(collection := declared.collection or path.stem):
        raise ConfigError(
            top.place("collection"), "this cannot name a folder", "Use letters, digits and hyphens."
        )
    fields[key_field] = replace(fields[key_field], required=True)
    for name in ALWAYS:
        dated = name == "entry-date"
        fields.setdefault(name, Field(name, "date" if dated else "text", matched=dated))
    return Dataset(
        path.stem,
        collection=collection,
        prefix=declared.prefix or path.stem,
        fields=fields,
        profile=profile,
        key_field=key_field,
        pairs=(*pairs, *profile.pairs),
        entities=declared.entities,
        licence=declared.licence,
        attribution=declared.attribution,
    )


def _parse(path: Path, shown: str) -> _Node:
    data = path.read_bytes()
    text = unicodedata.normalize("NFC", data.decode(encoding_of(data, Profile().encodings), "replace"))
    try:
        return _Node(shown, YAML().load(text), 1)
    except (YAMLError, RecursionError) as error:
        marked = isinstance(error, MarkedYAMLError) and error.problem_mark
        place = Place(shown, marked.line + 1 if marked else None)
        problem = f"this is not valid YAML ({getattr(error, 'problem', None) or error})"
        raise ConfigError(
            place, problem, "Check the indentation, and quote text that holds a colon."
        ) from None


def _fields(node: _Node, profile: Profile) -> tuple[dict[str, Field], list[Pair]]:
    fields: dict[str, Field] = {}
    pairs = []
    for key, value in node.data.items():
        name, place = str(key), node.place(key)
        _check_name(name, fields, place)
        child = node.child(key, {"type": value} if isinstance(value, str | None) else value)
        declared = child.convert(FieldDeclaration)
        fields[name] = Field(
            name,
            datatype_named(declared.type, profile, child.place("type")),
            required=declared.required,
            aliases=tuple(map(str, declared.columns)),
            categories=tuple(map(str, declared.categories)),
            category_dataset=declared.dataset,
            refers=declared.dataset is not None,
            minimum=declared.minimum,
            maximum=declared.maximum,
        )
        if declared.x or declared.y:
            if not (declared.x and declared.y and fields[name].datatype == "point"):
                raise ConfigError(
                    place, "x and y go together, on a point", "Write {type: point, x: …, y: …}."
                )
            pairs.append(Pair(declared.x, declared.y, name))
    typed = {field.datatype: field.name for field in reversed(fields.values())}
    if not pairs and {"longitude", "latitude", "point"} <= typed.keys():
        pairs.append(Pair(typed["longitude"], typed["latitude"], typed["point"]))
    for pair in pairs:
        fields.setdefault(pair.x, Field(pair.x, "longitude", published=False))
        fields.setdefault(pair.y, Field(pair.y, "latitude", published=False))
    # A geographic file's shapes arrive in a column of this name.
    if shape := next((typed[kind] for kind in ("geometry", "multipolygon", "point") if kind in typed), None):
        fields[shape] = replace(fields[shape], aliases=(*fields[shape].aliases, "WKT"))
    return fields, pairs


def _check_name(name: str, fields: dict[str, Field], place: Place) -> None:
    if not NAME.fullmatch(name):
        remedy = f"Use letters, digits and hyphens; `columns: [{name}]` maps a column to it."
        raise ConfigError(place, f"'{name}' cannot name a field", remedy)
    taken = [*fields, *_GIVEN_BY_HEADWATER, *(always for always in ALWAYS if always != name)]
    if twin := next((other for other in taken if sql_name(other).lower() == sql_name(name).lower()), None):
        remedy = f"Give it another name, and `columns: [{name}]`."
        raise ConfigError(place, f"the field '{name}' would clash with '{twin}'", remedy)


def _profile(profile: Profile, declared: Declaration, node: _Node) -> Profile:
    """The named profile, with the file's own settings over it."""
    geometry, dates, flags = profile.geometry, profile.dates, profile.flags
    if declared.crs is not None:
        geometry = replace(geometry, crs=checked_crs(str(declared.crs), node.place("crs")))
    if declared.bounds is not None:
        geometry = replace(geometry, bounds=_bounds(declared.bounds, node.place("bounds")), bounds_name=None)
    if declared.months and len(declared.months) != 12:
        raise ConfigError(node.place("months"), "there are twelve months", "List them all, January first.")
    encoding = declared.encoding and checked_encoding(declared.encoding, node.place("encoding"))
    nulls = [f"(?i:{re.escape(word)})" for word in declared.null_words] + [profile.null_pattern]
    return replace(
        profile,
        geometry=geometry,
        dates=replace(
            dates, order=declared.date_order or dates.order, months=declared.months or dates.months
        ),
        numbers=replace(profile.numbers, decimal_mark=declared.decimal_mark or profile.numbers.decimal_mark),
        flags=Flags(flags.yes + declared.yes_words, flags.no + declared.no_words),
        encodings=(*profile.encodings[:-1], encoding or profile.encodings[-1]),
        null_pattern="|".join(filter(None, nulls)) or None,
    )


def _bounds(bounds: tuple[float, float, float, float] | str, place: Place) -> str:
    remedy = "Give [west, south, east, north] in degrees, or a WKT polygon."
    if isinstance(bounds, str):
        import shapely

        if shapely.get_dimensions(shapely.from_wkt(bounds, on_invalid="ignore")) != 2:
            raise ConfigError(place, "these bounds are not a polygon", remedy)
        return bounds
    west, south, east, north = bounds
    if not (max(abs(west), abs(east)) <= 180 and -90 <= south < north <= 90 and west != east):
        raise ConfigError(place, "these bounds are not a box on the Earth", remedy)
    # A box with west above east crosses the antimeridian.
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    rings = (f"(({w} {south},{e} {south},{e} {north},{w} {north},{w} {south}))" for w, e in spans)
    return f"MULTIPOLYGON ({','.join(rings)})"
