"""A dataset declared in one YAML file, `datasets/<name>.yaml`."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from headwater.model.dataset import ALWAYS, Dataset, Field, sql_name
from headwater.model.errors import ConfigError, Place
from headwater.model.profile import Pair, Profile
from headwater.model.settings import Settings
from headwater.workspace import yaml
from headwater.workspace.checks import NAME, checked_bounds, checked_crs, checked_encoding
from headwater.workspace.habits import Habits
from headwater.workspace.profile import load_profile
from headwater.workspace.specification import datatype_named

_DEGREES = {"latitude": 90, "longitude": 180}
_GIVEN_BY_HEADWATER = ("entity", "prefix")


class FieldDeclaration(Settings, frozen=True):
    # A datatype.
    type: str = "text"
    # An empty cell is the issue `missing value`. The entry is still published.
    required: bool = False
    # For people.
    description: str = ""
    # Other names for its column.
    columns: tuple[str, ...] = ()
    # The allowed values, matched ignoring case, with ; between several. Another is kept, with an issue.
    categories: tuple[str, ...] = ()
    # A dataset whose references are the allowed values. It is built first.
    dataset: str | None = None
    # The least that a number may be.
    minimum: float | None = None
    # The most.
    maximum: float | None = None
    # On a point, the column of its easting or longitude. A longitude and a latitude field serve too.
    x: str | None = None
    # That of its northing or latitude.
    y: str | None = None


class Declaration(Habits, frozen=True):
    # For people.
    name: str = ""
    # Likewise.
    description: str = ""
    # The field that identifies a row among its publisher's. By default, the field `reference`.
    reference: str | None = None
    # The folder of its files and rules. By default, its name.
    collection: str | None = None
    # That of its references. By default, its name.
    prefix: str | None = None
    # The least and the most that `assign` may use. Datasets with no range share one series.
    entities: tuple[int, int] | None = None
    # For sources that state none.
    licence: str = ""
    # Likewise.
    attribution: str = ""
    # The profile of its habits. By default, the workspace's.
    profile: str | None = None
    # That of coordinates in files that declare none. All geometry is published in WGS84.
    crs: str | None = None
    # [west, south, east, north] in degrees, or a WKT polygon. With them, swapped coordinates are put right.
    bounds: tuple[float, float, float, float] | str | None = None
    # What a text file is in when it is not Unicode. By default, windows-1252.
    encoding: str | None = None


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
    geometry = profile.geometry
    if declared.crs is not None:
        geometry = replace(geometry, crs=checked_crs(declared.crs, node.place("crs")))
    if declared.bounds is not None:
        geometry = replace(
            geometry, bounds=checked_bounds(declared.bounds, node.place("bounds")), bounds_name=None
        )
    for setting, problem, remedy in declared.mistakes():
        raise ConfigError(node.place(setting), problem, remedy)
    encoding = declared.encoding and checked_encoding(declared.encoding, node.place("encoding"))
    encodings = (*profile.encodings[:-1], encoding or profile.encodings[-1])
    return replace(declared.over(profile), geometry=geometry, encodings=encodings)
