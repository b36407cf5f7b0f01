"""A device's SQL, which sees ontologies as Onesait shows them, and gets documents back."""

import re
from collections.abc import Callable, Mapping

import duckdb
import msgspec
import polars as pl

from headwater.model.dataset import sql_name
from headwater.model.errors import UsageError
from headwater.publish.query import is_one_select
from headwater.publish.scope import Scope
from headwater.publish.sql import quoted
from headwater.publish.text import json_objects
from headwater.store.documents import Layout
from headwater.store.inbox import DOCUMENT, ID

_CONTEXT = """{
    'deviceTemplate': _device, 'timezoneId': 'UTC', 'timestamp': strftime(_arrived, '%Y-%m-%dT%H:%M:%SZ'),
    'timestampMillis': epoch_ms(_arrived)}"""
_CONTEXT_DATA = "contextData"
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def answer(sql: str, readable: Mapping[str, Layout], run: Callable[[str, Scope], pl.DataFrame]) -> bytes:
    """A JSON array. Where the query selects `*`, a row is its whole document."""
    try:
        if not is_one_select(sql):
            raise UsageError("A query is one SELECT statement. Documents cannot be changed or deleted.")
    except duckdb.Error as error:
        raise UsageError(str(error)) from None
    words = set(re.findall(r"\w+", sql_name(sql).lower()))
    named = {name: layout for name, layout in readable.items() if sql_name(name).lower() in words}
    tables = [
        f"{quoted(spelling)} AS NOT MATERIALIZED ({_as_in_onesait(name, layout)})"
        for name, layout in named.items()
        for spelling in {name, sql_name(name)}
    ]
    # On lines of its own, so that a comment at its end closes nothing.
    whole = f"WITH {', '.join(tables)} SELECT * FROM (\n{_unterminated(sql)}\n)" if tables else sql
    return _documents(run(whole, Scope(frozenset(readable), documents=True)), list(named.values()))


def _unterminated(sql: str) -> str:
    text = sql.encode()
    ends = [at for at, _ in duckdb.tokenize(sql) if text[at : at + 1] == b";"]
    return text[: ends[0]].decode() if ends else sql


def _as_in_onesait(name: str, layout: Layout) -> str:
    """Each member is a column, and also a member of the root node."""
    values = {
        own.column: quoted(own.column) + ("::JSON" if own.type == "json" else "") for own in layout.members
    }
    record = ", ".join(f"{quoted(column)} := {value}" for column, value in values.items())
    more = {_CONTEXT_DATA: _CONTEXT} | ({layout.root: f"struct_pack({record})"} if layout.root else {})
    taken = {ID, DOCUMENT, *map(str.lower, values)}
    values |= {column: value for column, value in more.items() if column.lower() not in taken}
    listed = ", ".join(f"{value} AS {quoted(column)}" for column, value in values.items())
    return f"SELECT {ID}, {listed}, {DOCUMENT} FROM headwater.{quoted(f'trace_{sql_name(name)}')}"


def _documents(frame: pl.DataFrame, layouts: list[Layout]) -> bytes:
    if not frame.height:
        return b"[]"
    members = [member for layout in layouts for member in layout.members]
    nested = {own.column for own in members if own.type == "json" and _is_json(frame, own.column)}
    if frame.schema.get(DOCUMENT) != pl.String or not {ID, DOCUMENT} <= {*frame.columns} or layouts[1:]:
        return f"[{','.join(json_objects(frame, nested))}]".encode()
    held = {DOCUMENT, *(own.column for own in members), *(layout.root for layout in layouts)}
    others = json_objects(frame[[name for name in frame.columns if name not in held]])
    try:
        return msgspec.json.encode(
            [
                _members(own) | _members(text or "{}")
                for own, text in zip(others, frame[DOCUMENT], strict=True)
            ]
        )
    except msgspec.DecodeError:
        raise UsageError(f"{DOCUMENT} is the name of a whole document. Give that column another.") from None


def _is_json(frame: pl.DataFrame, name: str) -> bool:
    """The query may have given a member's name to something else."""
    if frame.schema.get(name) != pl.String:
        return False
    try:
        return all(msgspec.json.decode(text, type=msgspec.Raw) for text in frame[name].drop_nulls())
    except (msgspec.DecodeError, RecursionError):
        return False
