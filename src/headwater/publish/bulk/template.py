"""The form of a document, and how a batch of rows fills it in as JSON, a column at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

import msgspec
import polars as pl

from headwater.model.errors import ConfigError, Place
from headwater.publish.text import as_json
from headwater.read.lines import as_text

# `typed` keeps a lone column's number or flag. `link` is a URL that is written as a node.
Kind = Literal["text", "typed", "flag", "url", "link", "period"]

_TOKENS = re.compile(r"\{\{|\}\}|\{([^{}]+)\}|[{}]")
_FLAGS = {"true": "true", "yes": "true", "1": "true", "false": "false", "no": "false", "0": "false"}


@dataclass(frozen=True)
class Template:
    """Text with columns in it. It gives nothing for a row in which one of them is blank."""

    # One more than there are columns.
    texts: tuple[str, ...]
    columns: tuple[str, ...]
    kind: Kind
    place: Place

    @classmethod
    def parse(cls, written: str, kind: Kind, place: Place) -> "Template":
        texts, columns, end = [""], [], 0
        for token in _TOKENS.finditer(written):
            texts[-1] += written[end : token.start()]
            end = token.end()
            if token[1]:
                columns.append(token[1].strip())
                texts.append("")
            elif len(token[0]) == 1:
                remedy = "Write a column as {name}, and a brace itself twice."
                raise ConfigError(place, f"'{written}' has a stray {token[0]}", remedy)
            else:
                texts[-1] += token[0][0]
        texts[-1] += written[end:]
        if kind == "flag" and not columns and written.lower() not in _FLAGS:
            raise ConfigError(place, f"'{written}' is not a flag", "Write true, false or a {column}.")
        return cls(tuple(texts), tuple(columns), kind, place)

    def templates(self) -> Iterator["Template"]:
        yield self

    def text(self, rows: pl.DataFrame) -> pl.Series:
        pieces: list[pl.Series | str] = [self.texts[0]]
        for name, after in zip(self.columns, self.texts[1:], strict=True):
            value = as_text(rows[name])
            value = value.set(value.str.strip_chars() == "", None)
            if self.kind == "period":
                value = value.str.replace_all(r"(:\d\d)\.\d+", "$1").fill_null("..")
            elif self.kind in ("url", "link") and (len(pieces) > 1 or self.texts[0]):
                value = _percent_encoded(value)
            pieces += (value, after)
        text = _joined(pieces, rows.height)
        return text.replace({"../..": None, "..": None}) if self.kind == "period" else text

    def json(self, rows: pl.DataFrame) -> pl.Series:
        if self.kind in ("typed", "text") and self.texts == ("", ""):
            column = rows[self.columns[0]]
            keeps_type = self.kind == "typed" and (column.dtype.is_numeric() or column.dtype == pl.Boolean)
            if keeps_type or column.dtype == pl.List(pl.String):
                return as_json(column).replace("null", None)
        text = self.text(rows if self.columns else rows.head(1))
        encoded = as_json(text).set(text.is_null(), None)
        if self.kind == "flag":
            encoded = text.str.to_lowercase().replace_strict(_FLAGS, default=encoded)
        elif self.kind == "link":
            encoded = '{"@id":' + encoded + "}"
        return encoded if self.columns else encoded.new_from_index(0, rows.height)


@dataclass(frozen=True)
class Several:
    items: tuple["Part", ...]

    def templates(self) -> Iterator[Template]:
        for item in self.items:
            yield from item.templates()

    def json(self, rows: pl.DataFrame) -> pl.Series:
        return _between("[", [item.json(rows) for item in self.items], "]")


@dataclass(frozen=True)
class Node:
    members: dict[str, "Part"]

    def templates(self) -> Iterator[Template]:
        for member in self.members.values():
            yield from member.templates()

    def json(self, rows: pl.DataFrame) -> pl.Series:
        """Nothing for a row that fills none of the members that have columns."""
        values = self.fill(rows)
        whole = json_object(values)
        if varying := [values[key] for key, member in self.members.items() if _has_columns(member)]:
            unfilled = _numbered(varying).select(pl.all_horizontal(pl.all().is_null()))
            return whole.set(unfilled.to_series(), None)
        return whole

    def fill(self, rows: pl.DataFrame) -> dict[str, pl.Series]:
        return {key: member.json(rows) for key, member in self.members.items()}


Part = Template | Several | Node


def _has_columns(part: Part) -> bool:
    return any(template.columns for template in part.templates())


def json_object(members: dict[str, pl.Series]) -> pl.Series:
    """Of the members that are not null."""
    keyed = [f"{msgspec.json.encode(key).decode()}:" + value for key, value in members.items()]
    return _between("{", keyed, "}")


def _between(opening: str, items: Sequence[pl.Series], closing: str) -> pl.Series:
    inside = pl.concat_str(pl.all(), separator=",", ignore_nulls=True).replace("", None)
    return _numbered(items).select(pl.concat_str(pl.lit(opening), inside, pl.lit(closing))).to_series()


def _numbered(columns: Sequence[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(str(number)) for number, column in enumerate(columns)])


def _joined(pieces: Sequence[pl.Series | str], height: int) -> pl.Series:
    start = pl.repeat("", height, dtype=pl.String)
    return pl.select(pl.concat_str(start, *(pl.lit(piece) for piece in pieces))).to_series()


def _percent_encoded(values: pl.Series) -> pl.Series:
    special = values.filter(values.str.contains("[^A-Za-z0-9_.~-]")).unique()
    return values.replace(special, [quote(value, safe="") for value in special]) if len(special) else values
