"""Keeps a stranger's SQL from DuckDB's own settings, catalogue and internals, judged by DuckDB's parser."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import duckdb

from headwater.model.errors import UsageError

_TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
_INNER_TABLE = re.compile(r"@|(duckdb|pg|pragma|sqlite)_")
_INNER_FUNCTION = re.compile(
    r"(duckdb|pg|pragma)_|(current_setting|getenv|get_block_size|json_serialize_plan|write_log|sleep_ms)$"
)
_LISTS = ('"tables"', "__show_tables_expanded")


def check(db: duckdb.DuckDBPyConnection, sql: str, tables: Collection[str]) -> None:
    """`tables` are those that the caller may name, however they are spelt."""
    [(tree,)] = db.execute("SELECT json_serialize_sql(?, skip_null := true)", [sql]).fetchall()
    try:
        parsed = json.loads(tree)
    except RecursionError:
        raise UsageError("The query is nested too deeply.") from None
    if parsed["error"]:
        raise UsageError("A query is one SELECT statement.")
    known = {name.lower() for name in tables}
    for node in _nodes(parsed):
        kind, table = node.get("type"), str(node.get("table_name", "")).lower()
        function = str(node.get("function_name", "")).lower()
        if kind == "TABLE_FUNCTION":
            if (name := str(node["function"].get("function_name")).lower()) not in _TABLE_FUNCTIONS:
                allowed = ", ".join(_TABLE_FUNCTIONS)
                raise UsageError(f"{name}() is not allowed. A query can select from tables and {allowed}.")
        elif _INNER_FUNCTION.match(function):
            raise UsageError(f"{function}() is not allowed.")
        elif kind == "SHOW_REF" and "query" not in node and table not in _LISTS:
            raise UsageError("SHOW takes TABLES, and DESCRIBE a table or a query.")
        elif (
            kind == "BASE_TABLE"
            and _INNER_TABLE.match(table)
            and (table not in known or node.get("schema_name"))
        ):
            raise UsageError(f"{table} is not allowed. SHOW TABLES lists what can be read.")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    waiting = [tree]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node
