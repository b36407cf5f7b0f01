"""A user's SELECT: its placeholders on the way in, and its types on the way out."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from headwater.model.errors import HeadwaterError, UsageError, suggest
from headwater.model.table import FLOAT, MOST_DIGITS, TEXT, Columns, ColumnType
from headwater.publish.database.session import Batch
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
_WHOLE = ColumnType("decimal", MOST_DIGITS)
MIXED_SRIDS = "A column of the query has geometry in several SRIDs. Give it one, with ST_Transform."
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


def typed(batches: Iterable[Batch]) -> Iterator[tuple[pl.DataFrame, Columns]]:
    """Every batch has the same types, which only the last can settle, so they wait on disk as text."""
    seen: dict[str, _Seen] = {}
    with TemporaryDirectory(prefix="headwater-") as spool:
        files: list[Path] = []
        for batch in batches:
            names = distinct_names(text.name for text, _ in batch)
            for name, (text, kind) in zip(names, batch, strict=True):
                seen.setdefault(name, _Seen(kind or _WHOLE)).add(text, kind)
            files.append(Path(spool, str(len(files))))
            pl.DataFrame(dict(zip(names, (text for text, _ in batch), strict=True))).write_ipc(files[-1])
        columns = {name: own.settled() for name, own in seen.items()}
        for file in files:
            frame = pl.read_ipc(file.read_bytes())
            yield pl.DataFrame([_parsed(frame[name], kind) for name, kind in columns.items()]), columns


class _Seen:
    """The types that one column has had. It is text if it has an odd value, such as the date 0000-00-00."""

    def __init__(self, declared: ColumnType) -> None:
        self._declared, self._kinds, self._whole_digits = declared, set[ColumnType](), 0

    def add(self, text: pl.Series, kind: ColumnType | None) -> None:
        if text.null_count() == len(text):
            return
        if kind is None:
            scale = _longest(text, r"\.(\d*[1-9])")
            kind = _WHOLE._replace(scale=scale) if scale <= MOST_DIGITS else TEXT
        if kind.base == "decimal":
            self._whole_digits = max(self._whole_digits, _longest(text, r"^-?0*(\d+)"))
        self._kinds.add(kind if _parsed(text, kind).null_count() == text.null_count() else TEXT)

    def settled(self) -> ColumnType:
        kinds = self._kinds or {self._declared}
        bases, scale = {kind.base for kind in kinds}, max(kind.scale for kind in kinds)
        if len(kinds) == 1:
            return kinds.pop()
        if bases == {"decimal"} and self._whole_digits + scale <= MOST_DIGITS:
            return _WHOLE._replace(scale=scale)
        if bases == {"geometry"}:
            raise HeadwaterError(MIXED_SRIDS)
        return FLOAT if bases == {"integer", "float"} else TEXT


def _longest(text: pl.Series, pattern: str) -> int:
    return max(text.str.extract(pattern).str.len_bytes().drop_nulls().unique(), default=0)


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
