"""A user's SELECT: its placeholders on the way in, and its types on the way out."""

import re
from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from headwater.model.errors import UsageError, suggest
from headwater.model.table import MOST_DIGITS, TEXT, Columns, ColumnType
from headwater.publish.rows import distinct_names
from headwater.values.types import dtype_of
from headwater.workspace.connections import Dialect

# Where a colon or a semicolon is only text.
_QUOTED: dict[Dialect, str] = {
    "postgresql": r"""\b[Ee]'(?:\\.|''|[^'\\])*'|'[^']*'|"[^"]*"|\$(?P<tag>\w*)\$.*?\$(?P=tag)\$|::""",
    "mysql": r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?P<hash>\#[^\n]*)""",
    "sqlite": r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]""",
}
_TOKENS = r"--[^\n]*|/\*.*?\*/|(?P<end>;)|(?<![\w\]]):(?P<name>[A-Za-z_]\w*)"
_BLANK = r"(?:\s|--[^\n]*+|\#[^\n]*+|/\*.*?\*/)"
_SELECT = re.compile(rf"(?:{_BLANK}|\()*+(?:select|with|values|table)\b", re.IGNORECASE | re.DOTALL)
_NOTHING = re.compile(rf"(?:{_BLANK}|;)*+", re.DOTALL)
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def split(sql: str, values: Mapping[str, object], dialect: Dialect) -> tuple[list[str], list[object]]:
    """The text between the placeholders, and the value of each."""
    pieces, bound, start, end = [""], [], 0, len(sql)
    for token in re.finditer(f"{_QUOTED[dialect]}|{_TOKENS}", sql, re.DOTALL):
        if token["end"]:
            end = token.start()
            break
        if name := token["name"]:
            if name not in values:
                remedy = suggest(name, values, "Give it one, or take it out of the query.")
                raise UsageError(f"The query's :{name} has no value. {remedy}")
            pieces[-1] += sql[start : token.start()]
            start = token.end()
            # PostgreSQL cannot tell the type of a null that is bound.
            if values[name] is None:
                pieces[-1] += " NULL "
            else:
                pieces.append("")
                bound.append(values[name])
    if not _SELECT.match(sql) or not _NOTHING.fullmatch(sql, end):
        raise UsageError("A query is one SELECT statement; it cannot change the database.")
    # The new line ends any comment.
    pieces[-1] += sql[start:end] + "\n"
    return pieces, bound


def typed(
    batches: Iterable[list[tuple[pl.Series, ColumnType | None]]],
) -> Iterator[tuple[pl.DataFrame, Columns]]:
    """A column stays text in a batch where its type cannot hold a value, such as the date 0000-00-00."""
    scales: dict[str, int] = {}
    for batch in batches:
        cells, columns = {}, {}
        for name, (text, kind) in zip(distinct_names(text.name for text, _ in batch), batch, strict=True):
            if kind is None:
                fractions = text.str.extract(r"\.(\d*[1-9])").str.len_bytes()
                scales[name] = max(scales.get(name, 0), *fractions.drop_nulls().unique(), 0)
                kind = (
                    ColumnType("decimal", MOST_DIGITS, scales[name]) if scales[name] <= MOST_DIGITS else TEXT
                )
            values = _parsed(text, kind)
            fits = values.null_count() == text.null_count()
            cells[name], columns[name] = (values, kind) if fits else (text, TEXT)
        yield pl.DataFrame(cells), columns


def _parsed(text: pl.Series, kind: ColumnType) -> pl.Series:
    if kind.base == "flag":
        return text.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    if kind.base == "date":
        return text.str.to_date("%Y-%m-%d", strict=False)
    if kind.base == "time":
        return text.str.to_time("%H:%M:%S%.f", strict=False)
    if kind.base == "timestamp":
        plain = text.str.replace("T", " ", literal=True).str.replace(r"(Z|\+00(:00)?)$", "")
        return plain.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return text.cast(dtype_of(kind), strict=False)
