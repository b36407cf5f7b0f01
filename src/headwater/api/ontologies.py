"""Schemas and documents as callers give them, made into JSON."""

import json
from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO

import msgspec

from headwater.access.errors import FieldError
from headwater.api.with_ontologies import SchemaSource
from headwater.model.errors import UsageError, suggest
from headwater.model.limits import MIB
from headwater.ontologies.checking import SCHEMA_BYTES
from headwater.ontologies.schemas import Field, from_fields

_FILE_BYTES = 64 * MIB


def schema_for(
    name: str,
    fields: Mapping[str, str] | Sequence[Field],
    required: Collection[str],
    root_node: str | bool | None,
    schema: SchemaSource | None,
) -> str:
    if schema is not None:
        if fields or required or root_node:
            raise FieldError("schema", "A schema says what the fields and the root node are. Give it alone.")
        return text_of(schema)
    listed = [Field(*pair) for pair in fields.items()] if isinstance(fields, Mapping) else fields
    names = [field.name for field in listed]
    for unknown in (own for own in required if own not in names):
        raise FieldError("fields", f"'{unknown}' is required, and is not a field. {suggest(unknown, names)}")
    listed = [msgspec.structs.replace(own, required=own.required or own.name in required) for own in listed]
    return text_of(from_fields(name, listed, name if root_node is True else root_node or None))


def text_of(schema: SchemaSource) -> str:
    if isinstance(schema, PathLike):
        with Path(schema).open("rb") as file:
            return decoded(file.read(4 * SCHEMA_BYTES + 1))
    return schema if isinstance(schema, str) else as_json(schema).decode()


def decoded(data: bytes) -> str:
    """JSON from a file, which Windows may have saved as UTF-16."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise UsageError("The file is not JSON in UTF-8 or UTF-16. Save it as UTF-8.") from None


def documents_in(file: BinaryIO) -> bytes:
    """As one JSON value, from that or from one document a line."""
    if len(data := file.read(_FILE_BYTES + 1)) > _FILE_BYTES:
        raise UsageError(f"The file is over {_FILE_BYTES // MIB} MiB. Load it with a flow.")
    data = decoded(data).encode()
    lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
    if not lines[1:] or _fault_in(lines[0][1]):
        return data
    for number, line in lines:
        if fault := _fault_in(line):
            raise UsageError(f"Line {number} is not JSON that can be read: {fault}.")
    return b"[%b]" % b",".join(line for _, line in lines)


def _fault_in(line: bytes) -> str:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return str(error)
    return ""


def as_json(value: object) -> bytes:
    try:
        return (
            value if isinstance(value, bytes) else msgspec.json.Encoder(decimal_format="number").encode(value)
        )
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"This cannot be written as JSON: {error}.") from None
