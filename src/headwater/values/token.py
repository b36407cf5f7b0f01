"""The datatypes that are only checked for their syntax: CURIE, hash, JSON and pattern."""

import re
import warnings

import msgspec

from headwater.values.column import Cells, Cleaned, each_distinct, failing_as


def curie(cells: Cells) -> Cleaned:
    """A bare reference passes too, since the field's name then serves as its prefix."""
    return failing_as(cells.text.set(cells.text.str.contains(r"^:|^[^:]*:$"), None), "invalid CURIE")


def hash_(cells: Cells) -> Cleaned:
    text = cells.text.str.to_lowercase()
    return failing_as(text.set(~text.str.contains(r"^([a-z0-9-]+:)?[0-9a-f]+$"), None), "invalid hash")


def json(cells: Cells) -> Cleaned:
    """White space between tokens is taken out; numbers and key order stay as written."""
    return failing_as(each_distinct(cells.text, _compact), "invalid JSON")


def pattern(cells: Cells) -> Cleaned:
    return failing_as(each_distinct(cells.text, _compilable), "invalid pattern")


def _compact(text: str) -> str | None:
    try:
        return msgspec.json.format(text, indent=-1)
    except (msgspec.DecodeError, RecursionError):
        return None


def _compilable(text: str) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return re.compile(text).pattern
    except (re.error, OverflowError, RecursionError):
        return None
