"""Checks documents against an ontology's schema, and that its table can hold them."""

import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jsonschema_rs
import msgspec

from headwater.access.errors import FieldError
from headwater.model.errors import UsageError
from headwater.model.limits import MIB
from headwater.ontologies.schemas import Schema, layout_of, resolved
from headwater.store.documents import Layout

SCHEMA_BYTES = MIB
MOST_DEPTH = 64
_REASON_CHARACTERS = 300
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"
_HELD: dict[str, Schema] = {
    "text": {"type": ["string", "null"]},
    "integer": {"type": ["integer", "null"], "minimum": -(2**63), "maximum": 2**63 - 1},
    "float": {"type": ["number", "null"], "minimum": -sys.float_info.max, "maximum": sys.float_info.max},
    "flag": {"type": ["boolean", "null"]},
    "date": {"type": ["string", "null"], "format": "date"},
    "timestamp": {"type": ["string", "null"], "format": "date-time"},
}
# Leaves every digit of a number as it was written.
_exactly = msgspec.json.Decoder(float_hook=msgspec.Raw).decode


class InvalidError(UsageError):
    """Documents were refused, and none of them was stored."""


class Checked(NamedTuple):
    # A JSON array, with the schema's defaults filled in.
    documents: bytes
    size: int
    # The position of each that is not valid, and why.
    faults: Iterator[tuple[int, str]]


class Checker:
    def __init__(self, text: str) -> None:
        if len(text) > SCHEMA_BYTES:
            raise FieldError("schema", f"A schema is at most {SCHEMA_BYTES // MIB} MiB.")
        try:
            self.schema: Schema = _parsed(text)
            self._validator = _validator(self.schema)
            self.layout = layout_of(self.schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            where = "/".join(map(str, getattr(error, "instance_path", ())))
            cause = f"{where}: {str(error).splitlines()[0]}".lstrip(": ").rstrip(".")
            raise FieldError(
                "schema", f"The JSON Schema cannot be used: {cause[:_REASON_CHARACTERS]}."
            ) from None
        except (TypeError, AttributeError):
            # Under a key that the draft does not know, such as `datos`, the validator checks less.
            raise FieldError(
                "schema", "The JSON Schema cannot be used: a keyword has the wrong type."
            ) from None
        self._held = _validator(_what_columns_hold(self.layout))
        self._has_defaults = '"default"' in text
        self._members: dict[int, list[tuple[str, Schema]]] = {}
        self._text = text

    def __reduce__(self) -> tuple[object, ...]:
        """A worker compiles the schema for itself."""
        return Checker, (self._text,)

    def check(self, body: bytes) -> Checked:
        """`body` is one document, or an array of them."""
        try:
            array = msgspec.json.format(body.removeprefix(b"\xef\xbb\xbf"), indent=-1)
            array = array if array.startswith(b"[") else b"[%b]" % array
            values = msgspec.json.decode(array)
            if self._has_defaults and not _is_deep(values):
                exact = _exactly(array)
                for value in exact:
                    self._fill(value, self.schema)
                values = msgspec.json.decode(array := msgspec.json.encode(exact))
        except (ValueError, RecursionError) as error:
            raise InvalidError(f"This is not JSON that can be read: {error}.") from None
        return Checked(array, len(values), self.faults(values))

    def faults(self, values: Sequence[Any]) -> Iterator[tuple[int, str]]:
        valid, held, some_are_deep = self._validator.is_valid, self._held.is_valid, _is_deep(values)
        for number, value in enumerate(values):
            if some_are_deep and _is_deep([value]):
                yield number, f"It is nested more than {MOST_DEPTH} deep."
            elif not (valid(value) and held(value)):
                errors = (self._held if valid(value) else self._validator).iter_errors(value)
                said = (f"{'/'.join(map(str, e.instance_path))}: {e.message}".lstrip(": ") for e in errors)
                yield number, "; ".join(said)[:_REASON_CHARACTERS]

    def _fill(self, value: Any, node: Schema) -> None:
        if not isinstance(value, dict):
            return
        for name, member in self._members_of(node):
            if name in value:
                for item in value[name] if isinstance(value[name], list) else [value[name]]:
                    self._fill(item, member.get("items", member) if item is not value[name] else member)
            elif "default" in member:
                value[name] = member["default"]

    def _members_of(self, node: Schema) -> list[tuple[str, Schema]]:
        # By identity, which is safe as every node is kept, here or in the schema.
        if id(node) not in self._members:
            listed = resolved(node, self.schema)["properties"].items()
            self._members.setdefault(id(node), [(name, resolved(own, self.schema)) for name, own in listed])
        return self._members[id(node)]


checker_of = lru_cache(256)(Checker)


def _parsed(text: str) -> Schema:
    try:
        schema = msgspec.json.decode(text.removeprefix("\ufeff"))
    except RecursionError:
        schema = None
    if not isinstance(schema, dict) or _is_deep([schema]):
        raise ValueError(f"it must be a JSON object, nested at most {MOST_DEPTH} deep")
    # Onesait writes these, though draft 4 forbids them.
    for node in (schema, schema.get("datos")):
        if isinstance(node, dict) and node.get("required") == []:
            del node["required"]
    return schema


def _validator(schema: Schema) -> jsonschema_rs.Validator:
    # From 2019 on, the `"type": "string"` that Onesait puts beside a `$ref` would refuse every document.
    if schema.get("$schema") in (None, "http://json-schema.org/schema#", "http://json-schema.org/schema"):
        schema = schema | {"$schema": _DRAFT_7}
    return jsonschema_rs.validator_for(schema, validate_formats=True, retriever=_never)


def _never(uri: str) -> Any:
    raise ValueError("a schema must be whole in itself")


def _what_columns_hold(layout: Layout) -> Schema:
    members = {own.name: _HELD[own.type] for own in layout.members if own.type in _HELD}
    if layout.root is not None:
        members = {layout.root: {"type": ["object", "null"], "properties": members}}
    return {"type": "object", "properties": members}


def _is_deep(level: Sequence[Any]) -> bool:
    for _ in range(MOST_DEPTH + 1):
        if not (level := [own for own in level if type(own) is dict or type(own) is list]):
            return False
        level = [inner for own in level for inner in (own.values() if type(own) is dict else own)]
    return True
