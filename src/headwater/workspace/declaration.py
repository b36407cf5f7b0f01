"""A dataset declared in one YAML file, `datasets/<name>.yaml`."""

import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from headwater.model.dataset import ALWAYS, Dataset, Field, sql_name
from headwater.model.errors import ConfigError, Place
from headwater.model.profile import DateOrder, DecimalMark, Flags, Pair, Profile
from headwater.model.settings import Settings
from headwater.workspace import yaml
from headwater.workspace.checks import NAME, checked_bounds, checked_crs, checked_encoding
from headwater.workspace.profile import load_profile
from headwater.workspace.specification import datatype_named

_DEGREES = {"latitude": 90, "longitude": 180}
_GIVEN_BY_HEADWATER = ("entity", "prefix")


class FieldDeclaration(Settings, frozen=True):
    type: str = "text"
    required: bool = False
    description: str = ""
    columns: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    dataset: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    x: str | None = None
    y: str | None = None


class Declaration(Settings, frozen=True):
    name: str = ""
    description: str = ""
    reference: str | None = None
    collection: str | None = None
    prefix: str | None = None
    entities: tuple[int, int] | None = None
    licence: str = ""
    attribution: str = ""
    profile: str | None = None
    crs: str | None = None
    bounds: tuple[float, float, float, float] | str | None = None
    date_order: DateOrder | None = None
    months: tuple[str, ...] = ()
    decimal_mark: DecimalMark | None = None
    encoding: str | None = None
    null_words: tuple[str, ...] = ()
    yes_words: tuple[str, ...] = ()
    no_words: tuple[str, ...] = ()


def _check_order(least: float | None, most: float | None, place: Place) -> None:
    if least is not None and most is not None and least > most:
        raise ConfigError(place, f"the least ({least:g}) is above the most ({most:g})", "Exchange them.")


def load_dataset(root: Path, path: Path, default: Callable[[], Profile]) -> Dataset:
    top = yaml.load(path, path.relative_to(root).as_posix(), "docs/datasets.md")
    if not NAME.fullmatch(path.stem):
        raise ConfigError(Place(top.file), "this cannot name a dataset", "Use letters, digits and hyphens.")
    declared = top.convert(Declaration, "fields")
    if "fields" not in top:
        raise ConfigError(top.place("fields"), "`fields` is missing", "docs/datasets.md has an example.")
    if declared.entities:
        _check_order(*declared.entities, top.place("entities"))
    named = load_profile(root, declared.profile, top.place("profile")) if declared.profile else default()
    profile = _profile(named, declared, top)
    fields, pairs = _fields(top.child("fields"), profile)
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


def _fields(node: yaml.Mapping, profile: Profile) -> tuple[dict[str, Field], list[Pair]]:
    fields: dict[str, Field] = {}
    pairs = []
    for name, (value, place) in node.items.items():
        _check_name(name, fields, place)
        if not isinstance(value, yaml.Mapping | list):
            declared, typed_at = FieldDeclaration(value or "text"), place
        else:
            child = node.below(name)
            declared, typed_at = child.convert(FieldDeclaration), child.place("type")
        _check_order(declared.minimum, declared.maximum, place)
        fields[name] = Field(
            name,
            datatype_named(declared.type, profile, typed_at),
            required=declared.required,
            aliases=declared.columns,
            categories=declared.categories,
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
    # Those of a pair may be in metres, until the point is made.
    paired = {axis for pair in (*pairs, *profile.pairs) for axis in (pair.x, pair.y)}
    for field in [
        field for field in fields.values() if field.datatype in _DEGREES and field.name not in paired
    ]:
        limit = _DEGREES[field.datatype]
        least, most = (
            (-limit if field.minimum is None else field.minimum),
            (limit if field.maximum is None else field.maximum),
        )
        fields[field.name] = replace(field, minimum=least, maximum=most)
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


def _profile(profile: Profile, declared: Declaration, node: yaml.Mapping) -> Profile:
    """The named profile, with the file's own settings over it."""
    geometry, dates, flags = profile.geometry, profile.dates, profile.flags
    if declared.crs is not None:
        geometry = replace(geometry, crs=checked_crs(declared.crs, node.place("crs")))
    if declared.bounds is not None:
        geometry = replace(
            geometry, bounds=checked_bounds(declared.bounds, node.place("bounds")), bounds_name=None
        )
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
