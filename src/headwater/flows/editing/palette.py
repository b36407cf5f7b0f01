"""Every type of stage for the palette, with a form that is made from its settings model.

A setting's help is its `Meta(description=...)`, or else the comment above it.
"""

import re
import sys
from dataclasses import dataclass, field
from functools import cache
from inspect import getsource
from typing import Literal, NamedTuple

import msgspec
from msgspec import inspect

from headwater.flows import kinds
from headwater.flows.editing.spelling import Tree
from headwater.flows.load import FRAGMENT
from headwater.stages.convert import NAMES

Control = Literal[
    "text", "code", "number", "flag", "choice", "list", "map", "group", "variants", "short", "any"
]


@dataclass
class Shape:
    """`short` is a group that may be written as its first setting alone. `variants` go by `type`."""

    control: Control
    # All that a choice may be, or else some that text often is.
    choices: list[str] = field(default_factory=list)
    # Of a list's elements or a map's values.
    item: "Shape | None" = None
    settings: "list[Setting]" = field(default_factory=list)
    variants: "dict[str, list[Setting]]" = field(default_factory=dict)


@dataclass
class Setting:
    name: str
    shape: Shape
    help: str = ""
    required: bool = False
    default: Tree = None
    # Whether it is shown without being asked for.
    usual: bool = True
    # Of a map's two columns.
    headings: tuple[str, ...] = ()


@dataclass
class StageType:
    type: str
    group: Literal["origin", "stage", "destination"]
    title: str
    about: str
    settings: list[Setting]
    # What a new one is given.
    start: dict[str, Tree]


class _Words(NamedTuple):
    title: str
    about: str
    usual: str = ""
    start: Tree = None


_WORDS = {
    "http": _Words(
        "HTTP poll", "Asks a URL or an API, once or again and again.", "url every", {"every": "5"}
    ),
    "files": _Words(
        "Files", "Reads a file or a folder in any format, and can watch it.", "path pattern watch"
    ),
    "sql": _Words("SQL query", "Reads from a database, or from the workspace.", "query connection every"),
    "dataset": _Words("Dataset", "Reads a built dataset, or a table in the workspace."),
    "supply": _Words("AddressBase supply", "Reads Ordnance Survey's tiles or volumes."),
    "container": _Words("Container", "Reads what an image or a command prints.", "image command"),
    "select": _Words(
        "Selector",
        "Filters rows, or routes them down lanes by conditions.",
        "lanes default",
        {"lanes": {"wanted": "true"}, "default": "others"},
    ),
    "trash": _Words("Trash", "Counts rows, and discards them."),
    "keep": _Words("Keep fields", "Keeps only some columns, in your order."),
    "remove": _Words("Remove fields", "Drops some columns.", "fields"),
    "rename": _Words("Rename fields", "Gives columns new names.", "fields"),
    "name": _Words("Name cells", "Names the columns of a file that has no header.", "fields"),
    "convert": _Words("Convert types", "Makes numbers, dates and geometry of text.", "fields required"),
    "compute": _Words("Compute", "Sets fields from formulas, as SQL expressions."),
    "parse-json": _Words("Parse JSON", "Takes text for JSON, to be flattened or exploded."),
    "flatten": _Words("Flatten", "Makes a field of each member of an object.", "fields separator"),
    "explode": _Words("Explode", "Makes a row of each element of an array.", "field into"),
    "mask": _Words("Mask", "Hides or hashes personal values.", "fields method"),
    "lookup": _Words("Look up", "Joins fields from a table, a query or a file.", "table match fields"),
    "deduplicate": _Words("Deduplicate", "Trashes a row whose key has been seen.", "key remember"),
    "reproject": _Words("Reproject", "Moves geometry to another CRS, or makes a point.", "field x y crs to"),
    "validate": _Words("Validate", "Rejects rows that fail a check or a JSON Schema.", "conditions schema"),
    "python": _Words("Python", "Calls a function that is installed on the server.", "function options"),
    FRAGMENT: _Words("Fragment", "Uses stages that are written once and shared."),
    "table": _Words("Table", "Writes to the workspace, or to a database.", "table connection key mode"),
    "file": _Words("File", "Writes Parquet, CSV, GeoJSON or JSON lines.", "path mode"),
    "ontology": _Words("Ontology", "Inserts documents as a device, here or on Onesait.", "ontology device"),
}
_HEADINGS = {
    "select lanes": ("Lane", "Condition"),
    "rename fields": ("Field", "New name"),
    "rename patterns": ("Pattern", "Replacement"),
    "convert fields": ("Field", "Type"),
    "compute fields": ("Field", "Formula"),
    "lookup match": ("Field", "Column"),
}
_LONG = ("query", "body", "schema")


@cache
def palette() -> list[StageType]:
    return [_stage_type(name) for name in (*kinds.ORIGINS, *kinds.STAGES, FRAGMENT, *kinds.DESTINATIONS)]


def _stage_type(name: str) -> StageType:
    words = _WORDS[name]
    about = (
        "What becomes of a row that this stage cannot take: set aside to replay, trashed, or the run stops."
    )
    common = [
        Setting(
            "on-error", Shape("choice", ["reject", "trash", "stop"]), about, default="reject", usual=False
        ),
        Setting("description", Shape("text"), "A note, which is shown on the stage.", usual=False),
    ]
    if name == FRAGMENT:
        own = [Setting("use", Shape("text"), "The fragment's name.", required=True)]
    else:
        own = _own_settings(name, words.usual.split())
    start = words.start or {}
    if name in kinds.ORIGINS:
        return StageType(name, "origin", words.title, words.about, own + common, start)
    is_last = name in kinds.DESTINATIONS or name == "trash"
    return StageType(
        name, "destination" if is_last else "stage", words.title, words.about, own + common, start
    )


def _own_settings(name: str, usual: list[str]) -> list[Setting]:
    model = kinds.kind(name)
    settings = [
        own
        for own in _shape(inspect.type_info(model)).settings
        if own.name not in getattr(model, "UNUSED", ())
    ]
    for setting in settings:
        setting.usual = setting.required or setting.name in usual
        setting.headings = _HEADINGS.get(f"{name} {setting.name}", ())
        if setting.name in (*model.SQL, *_LONG):
            (setting.shape.item or setting.shape).control = "code"
        if (name, setting.name) == ("convert", "fields") and setting.shape.item:
            setting.shape.item.settings[0].shape.choices = sorted(NAMES)
    return sorted(
        settings,
        key=lambda own: usual.index(own.name) if own.name in usual else len(usual) + 1 - own.required,
    )


def _settings(model: inspect.StructType) -> list[Setting]:
    found = []
    for own in model.fields:
        default = None if own.default is msgspec.NODEFAULT else _as_written(own.default)
        found.append(Setting(own.encode_name, _shape(own.type), _help(model.cls, own), own.required, default))
    return found


def _help(model: type, given: inspect.Field) -> str:
    """Its description, or else the comment above it in the nearest class that has one."""
    if about := (getattr(given.type, "extra_json_schema", None) or {}).get("description"):
        return str(about)
    setting = given.name
    for own in (own for own in model.__mro__ if setting in vars(own).get("__annotations__", ())):
        body = (
            getsource(sys.modules[own.__module__])
            .partition(f"\nclass {own.__name__}(")[2]
            .partition("\n\n\n")[0]
        )
        if found := re.search(rf"((?:\n    # .*)+)\n    {setting}: ", body):
            return found[1].replace("\n    #", "").strip()
    return ""


def _as_written(default: object) -> Tree:
    if isinstance(default, tuple):
        return list(map(_as_written, default)) or None
    return default if default is None or isinstance(default, str) else str(default).lower()


def _shape(kind: inspect.Type) -> Shape:
    match kind:
        case inspect.Metadata():
            return _shape(kind.type)
        case inspect.UnionType():
            return _union([own for own in kind.types if not isinstance(own, inspect.NoneType)])
        case inspect.LiteralType():
            return Shape("choice", list(map(str, kind.values)))
        case inspect.CollectionType():
            return Shape("list", item=_shape(kind.item_type))
        case inspect.DictType():
            return Shape("map", item=_shape(kind.value_type))
        case inspect.StructType():
            return Shape("group", settings=_settings(kind))
    controls: dict[type, Control] = {
        inspect.StrType: "text",
        inspect.IntType: "number",
        inspect.FloatType: "number",
        inspect.BoolType: "flag",
    }
    return Shape(controls.get(type(kind), "any"))


def _union(members: list[inspect.Type]) -> Shape:
    structs = [own for own in members if isinstance(own, inspect.StructType)]
    if len(members) == 1:
        return _shape(members[0])
    if len(structs) > 1:
        return Shape("variants", variants={str(own.tag): _settings(own) for own in structs})
    return Shape("short", settings=_settings(structs[0])) if structs else Shape("any")
