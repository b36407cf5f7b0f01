"""An ontology's JSON Schema: writing one from a list of fields, and reading its columns off it."""

from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import unquote

import msgspec

from headwater.access.errors import FieldError
from headwater.model.columns import OWN
from headwater.model.errors import suggest
from headwater.model.table import GEOMETRY
from headwater.store.documents import Layout, Member
from headwater.store.inbox import TRACE

Schema = dict[str, Any]

MOST_FIELDS = 1000
DRAFT_4 = "http://json-schema.org/draft-04/schema#"
# Where Onesait keeps the fields of a root node.
_DATOS = "datos"
_MOST_REFERENCES = 200
_SHAPES = ["Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon"]
FIELD_TYPES: dict[str, Schema] = {
    "string": {"type": "string"},
    "integer": {"type": "integer"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "timestamp": {"type": "string", "format": "date-time"},
    "geometry": {
        "type": "object",
        "required": ["type", "coordinates"],
        "properties": {"type": {"enum": _SHAPES}, "coordinates": {"type": "array", "minItems": 1}},
    },
    "object": {"type": "object"},
    "array": {"type": "array"},
}
# As flows and datasets spell them.
_OTHER_SPELLINGS = {"text": "string", "float": "number", "decimal": "number", "flag": "boolean"}
_COLUMN_TYPES = {"string": "text", "integer": "integer", "number": "float", "boolean": "flag"}
_FORMATS = {"date": "date", "date-time": "timestamp"}
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}


class Field(msgspec.Struct, frozen=True):
    name: str
    type: str = "string"
    required: bool = False
    description: str = ""


def from_fields(title: str, fields: Sequence[Field], root: str | None) -> Schema:
    """As Onesait writes it, so that the two can exchange schemas."""
    if not fields:
        raise FieldError("fields", "An ontology needs at least one field, or a JSON Schema.")
    properties: Schema = {}
    for field in fields:
        kind = _OTHER_SPELLINGS.get(field.type.lower(), field.type.lower())
        if not field.name.strip():
            raise FieldError("fields", "Every field needs a name.")
        if kind not in FIELD_TYPES:
            raise FieldError(
                "fields", f"'{field.type}' is not a type for {field.name}. {suggest(kind, FIELD_TYPES)}"
            )
        if field.name.lower() in map(str.lower, properties):
            raise FieldError("fields", f"The field {field.name} is listed twice.")
        properties[field.name] = FIELD_TYPES[kind] | _given(description=field.description)
    required = [field.name for field in fields if field.required]
    record = {"type": "object", **_given(required=required), "properties": properties}
    if not root:
        return {"$schema": DRAFT_4, "title": title, **record}
    wrapper = {"type": "object", "required": [root], "properties": {root: {"$ref": f"#/{_DATOS}"}}}
    return {"$schema": DRAFT_4, "title": title, **wrapper, _DATOS: record}


def _given(**keywords: object) -> Schema:
    return {name: value for name, value in keywords.items() if value}


def resolved(node: Any, top: Schema) -> Schema:
    """One schema for a node, its `$ref` and its `allOf`. As in drafts 4 to 7, a `$ref` has no siblings."""
    found: Schema = {}
    pending = [node]
    for _ in range(_MOST_REFERENCES):
        if not pending:
            break
        if not isinstance(own := pending.pop(0), dict):
            continue
        if isinstance(own.get("$ref"), str):
            pending.append(_pointed_at(own["$ref"], top))
            continue
        pending += own.get("allOf", [])
        joined = {
            "properties": {**own.get("properties", {}), **found.get("properties", {})},
            "required": [*found.get("required", []), *own.get("required", [])],
        }
        found = own | found | joined
    return {"properties": {}, "required": []} | found


def _pointed_at(reference: str, top: Schema) -> Any:
    base, _, pointer = reference.partition("#")
    if base not in ("", top.get("$id"), top.get("id")) or pointer[:1] not in ("", "/"):
        return None
    node: Any = top
    for step in pointer.split("/")[1:]:
        step = unquote(step).replace("~1", "/").replace("~0", "~")
        node = {str(n): item for n, item in enumerate(node)} if isinstance(node, list) else node
        node = node.get(step) if isinstance(node, dict) else None
    return node


def root_of(schema: Schema) -> str | None:
    """The member that refers to `datos`, or else the only member, if that has fields of its own."""
    members: Schema = resolved(schema, schema)["properties"]
    for name, node in members.items():
        if isinstance(node, dict) and node.get("$ref") == f"#/{_DATOS}":
            return name
    if len(members) == 1:
        [(name, node)] = members.items()
        if resolved(node, schema)["properties"] and _column_type(node, schema) == "json":
            return name
    return None


def record_of(schema: Schema) -> Schema:
    top, root = resolved(schema, schema), root_of(schema)
    return top if root is None else resolved(top["properties"][root], schema)


def layout_of(schema: Schema) -> Layout:
    listed = record_of(schema)["properties"]
    if len(listed) > MOST_FIELDS:
        raise FieldError("schema", f"An ontology has at most {MOST_FIELDS:,} fields.")
    members = tuple(
        Member(name, column, _column_type(node, schema))
        for (name, node), column in zip(listed.items(), _columns(listed), strict=True)
    )
    return Layout(root_of(schema), members or (Member(None, "document", "json"),))


def _columns(names: Schema) -> Iterator[str]:
    """SQL tells no letter case apart, and Polars takes some names for patterns."""
    taken = {"", "*", *OWN, *TRACE}
    for name in names:
        name = name.replace("\x00", "")
        while name.lower() in taken or (name.startswith("^") and name.endswith("$")):
            name += "_"
        taken.add(name.lower())
        yield name


def _column_type(node: Any, top: Schema) -> str:
    own = resolved(node, top)
    choices = [resolved(choice, top) for choice in own.get("anyOf") or own.get("oneOf") or ()]
    if not types_of(own) and len(filled := [c for c in choices if types_of(c) != {"null"}]) == 1:
        own = filled[0]
    kinds = types_of(own) - {"null"}
    if is_geometry(own):
        return str(GEOMETRY)
    if kinds == {"string"}:
        return _FORMATS.get(own.get("format", ""), "text")
    if kinds == {"integer", "number"}:
        return "float"
    return _COLUMN_TYPES.get(kinds.pop(), "json") if len(kinds) == 1 else "json"


def is_geometry(node: Schema) -> bool:
    return bool(node["properties"].keys() == {"type", "coordinates"})


def types_of(node: Schema) -> set[str]:
    """Empty if any will do."""
    if kind := node.get("type"):
        return {kind} if isinstance(kind, str) else set(kind)
    values = [node["const"]] if "const" in node else node.get("enum", ())
    return {_JSON_TYPES.get(type(value), "object") for value in values}
