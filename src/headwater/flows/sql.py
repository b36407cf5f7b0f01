"""Conditions and formulas: SQL expressions that DuckDB runs over a batch's columns, and nothing else."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import cache, lru_cache
from typing import Any, NamedTuple

import duckdb
import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.stage import SettingError
from headwater.model.columns import LINE
from headwater.model.table import JSON, ColumnType
from headwater.publish.rows import frames
from headwater.publish.sql import literal, quoted
from headwater.read.lines import as_text
from headwater.values.types import dtype_of, type_of

_ABSENT = re.compile(r'Referenced (?:column|table) "(.+?)" (?:was )?not found')
_UNSTEADY = re.compile("random|uuid|now|current|today|local|age|transaction", re.IGNORECASE)
# Each costs a query of its own, so further bad values share a general reason.
_EXPLAINED = 20
_FEW, _REMEMBERED_BYTES = 200, 20_000
_ROW = '"@row"'


class Evaluated(NamedTuple):
    values: Rows
    # Null where every expression could be worked out.
    failures: pl.Series | None

    @property
    def has_only_failed(self) -> bool:
        return self.failures is not None and not self.failures.null_count()


class AggregateError(Exception):
    """An expression sums or counts over rows."""


def absent_field(error: duckdb.Error) -> str | None:
    """The engine alone can tell a field from a lambda's own variable."""
    return found[1] if (found := _ABSENT.search(str(error))) else None


@cache
def _engine() -> duckdb.DuckDBPyConnection:
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_access": False,
        # Batches already run side by side.
        "threads": 1,
    }
    return duckdb.connect(config=settings).execute(
        "SET GLOBAL TimeZone = 'UTC'; SET lock_configuration = true"
    )


@cache
def names_in(sql: str, setting: str = "") -> tuple[str, ...]:
    """The fields that an expression names. Raises SettingError unless it is one expression about one row."""
    remedy = "Write a SQL expression, such as lower(city) = 'lund' or price * 1.2."
    tree = _parsed(f"SELECT {sql}\n")
    if tree["error"]:
        raise SettingError(setting, f"`{sql}` is not valid SQL ({tree['error_message']})", remedy)
    [node, *others] = [statement["node"] for statement in tree["statements"]]
    parts = list(_parts(node))
    if (
        others
        or len(node.get("select_list", ())) != 1
        or node["from_table"]["type"] != "EMPTY"
        or node["where_clause"]
        or node["modifiers"]
        or any(part.get("class") in ("SUBQUERY", "STAR", "WINDOW", "PARAMETER") for part in parts)
    ):
        raise SettingError(setting, f"`{sql}` is not one expression about one row", remedy)
    return tuple(
        dict.fromkeys(part["column_names"][0] for part in parts if part.get("class") == "COLUMN_REF")
    )


def fault_in_view(sql: str) -> str | None:
    tree = _parsed(sql)
    return tree["error_message"] if tree["error"] else "there are several" if tree["statements"][1:] else None


def _parsed(sql: str) -> Any:
    with closing(_engine().cursor()) as db:
        tree = db.execute(f"SELECT json_serialize_sql({literal(sql)})").fetchall()[0][0]
    try:
        return json.loads(tree)
    except RecursionError:
        return {"error": True, "error_message": "it is nested too deeply"}


def _parts(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for branch in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _parts(branch)


def evaluate(rows: Rows, expressions: Mapping[str, str], *, conditions: bool) -> Evaluated:
    """Raises duckdb.Error if the expressions do not suit the fields and their types."""
    if len(rows) < 2 or _UNSTEADY.search(" ".join(expressions.values())) or not (few := _few(rows)):
        return _evaluated(rows, expressions, conditions)
    distinct, spread = few
    cells = tuple((c.name, tuple(c), c.dtype) for c in distinct)
    values, failed = _remembered(cells, tuple(rows.types.items()), tuple(expressions.items()), conditions)
    frame = pl.DataFrame([spread(column) for column in values.frame])
    return Evaluated(Rows(frame, values.types), None if failed is None else spread(failed))


def _evaluated(rows: Rows, expressions: Mapping[str, str], conditions: bool) -> Evaluated:
    wrapped = [f"CAST(({sql}\n) AS BOOLEAN)" if conditions else f"({sql}\n)" for sql in expressions.values()]
    with closing(_engine().cursor()) as db:
        source = _source(db, rows)
        failures = None
        try:
            # The row's number makes an aggregate an error.
            result = db.sql(f"SELECT {_ROW}, {', '.join(wrapped)} FROM {source}")
            columns = _fetched(result)
        except duckdb.BinderException as error:
            if "GROUP BY" not in str(error):
                raise
            raise AggregateError from None
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfRangeException):
            result = db.sql(f"SELECT {_ROW}, {', '.join(f'TRY({sql})' for sql in wrapped)} FROM {source}")
            columns, failures = _fetched(result), _failures(db, rows, source, wrapped)
        kinds = [str(kind) for kind in result.types[1:]]
    if columns.height != len(rows):
        raise duckdb.BinderException("it must give one value for each row")
    typed = [_typed(column, kind) for column, kind in zip(columns.get_columns()[1:], kinds, strict=True)]
    named = dict(zip(expressions, typed, strict=True))
    frame = pl.DataFrame([column.alias(name) for name, (column, _) in named.items()])
    values = Rows(frame).with_fields([], {name: kind for name, (_, kind) in named.items()})
    return Evaluated(values, failures)


@lru_cache(256)
def _remembered(
    cells: tuple[tuple[str, tuple[Any, ...], pl.DataType], ...],
    types: tuple[tuple[str, ColumnType], ...],
    expressions: tuple[tuple[str, str], ...],
    conditions: bool,
) -> Evaluated:
    frame = pl.DataFrame([pl.Series(name, values, dtype) for name, values, dtype in cells] or {LINE: [0]})
    return _evaluated(Rows(frame, dict(types)), dict(expressions), conditions)


def _few(rows: Rows) -> tuple[list[pl.Series], Callable[[pl.Series], pl.Series]] | None:
    """The different rows, if they are few, and how to spread what is found for those over all of them.

    Rows are mostly routed by one word, such as their type or their city.
    """
    columns = [rows.frame.get_column(name) for name in rows.fields]
    if all(map(_is_constant, columns)):
        return [column.head(1) for column in columns], lambda found: found.new_from_index(0, len(rows))
    words = columns[0]
    if columns[1:] or words.dtype != pl.String or words.head(2 * _FEW).n_unique() > _FEW:
        return None
    if len(distinct := words.unique()) > _FEW or distinct.str.len_bytes().sum() > _REMEMBERED_BYTES:
        return None
    distinct = distinct.sort(nulls_last=True)
    places = words.cast(pl.Enum(distinct.drop_nulls())).to_physical().fill_null(len(distinct) - 1)
    return [distinct], lambda found: found.gather(places)


def _is_constant(c: pl.Series) -> bool:
    return c.null_count() == len(c) or (c[0] == c[-1] and not c.null_count() and c.min() == c.max())


def _source(db: duckdb.DuckDBPyConnection, rows: Rows) -> str:
    frame = pl.DataFrame(
        [pl.int_range(len(rows), eager=True).alias("@row"), *map(rows.frame.get_column, rows.fields)]
    )
    db.register("batch", frame.to_arrow(compat_level=pl.CompatLevel.newest()))
    nested = [f"{quoted(name)}::JSON AS {quoted(name)}" for name in rows.fields if rows.type(name) == JSON]
    return f"(SELECT * REPLACE ({', '.join(nested)}) FROM batch)" if nested else "batch"


def _fetched(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    return pl.concat(frames(result))


def _typed(column: pl.Series, declared: str) -> tuple[pl.Series, ColumnType]:
    kind = JSON if declared == "JSON" else type_of(column.dtype)
    if isinstance(column.dtype, pl.Datetime):
        column = column.dt.replace_time_zone(None)
    elif column.dtype.is_float():
        column = column.to_frame().select(pl.when(pl.first().is_finite()).then(pl.first())).to_series()
    if column.null_count() == len(column) and declared in ('"NULL"', "INTEGER"):
        return pl.Series(dtype=pl.Null).clear(len(column)), kind
    return (as_text(column) if dtype_of(kind) == pl.String else column.cast(dtype_of(kind))), kind


def _failures(db: duckdb.DuckDBPyConnection, rows: Rows, source: str, wrapped: list[str]) -> pl.Series:
    # A list is null only where what it holds has failed.
    failed = " OR ".join(f"TRY([{sql}]) IS NULL" for sql in wrapped)
    mask = _fetched(db.sql(f"SELECT {failed} FROM {source}")).to_series()
    bad = Rows(rows.frame.filter(mask), rows.types)
    inputs = bad.as_json()
    reasons = {}
    for first in inputs.arg_unique().head(_EXPLAINED):
        try:
            db.execute(
                f"SELECT {', '.join(wrapped)} FROM {_source(db, Rows(bad.frame[first], bad.types))}"
            ).fetchall()
        except duckdb.Error as error:
            reasons[inputs[first]] = str(error).splitlines()[0]
    said = inputs.replace_strict(
        reasons, default="The expression fails on these values", return_dtype=pl.String
    )
    return pl.Series(dtype=pl.String).clear(len(rows)).scatter(mask.arg_true(), said)
