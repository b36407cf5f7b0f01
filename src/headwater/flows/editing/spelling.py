"""Values as YAML that a person might have typed. As in the loader, every scalar is text."""

import json
import re
from typing import Any

# Text, None, or a list or a dict of these.
Tree = Any

INDENT = "  "
_WIDTH = 90
_NULLS = ("", "~", "null", "Null", "NULL", "<<", "=")
_NEEDS_QUOTES = re.compile(r"""^(?!-[\w.])[-?:,\[\]{}#&*!|>'"%@` ]|^\.\.\.|: | #|[: ]$""")
_NEEDS_QUOTES_INLINE = re.compile(r"[,\[\]{}?:]")


def scalar(text: str, *, inline: bool = False) -> str:
    """`inline` is within brackets or braces."""
    odd = _NEEDS_QUOTES.search(text) or (inline and _NEEDS_QUOTES_INLINE.search(text))
    if text.isprintable() and not odd and text not in _NULLS:
        return text
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(own if own.isprintable() else f"\\U{ord(own):08x}" for own in quoted)


def one_line(value: Tree) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(member(key, own) for key, own in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(one_line, value)) + "]"
    return "null" if value is None else scalar(value, inline=True)


def member(key: str | None, value: Tree) -> str:
    """Within brackets or braces. An element of a list has no key."""
    return one_line(value) if key is None else f"{scalar(key, inline=True)}: {one_line(value)}"


def entry(key: str | None, value: Tree, *, literal: bool = True) -> list[str]:
    """Its lines, with no indentation of their own."""
    if key is None:
        return [f"- {scalar(value) if isinstance(value, str) else one_line(value)}"]
    first, *rest = after_colon(value, literal=literal)
    return [f"{scalar(key)}:{first}", *rest]


def after_colon(value: Tree, *, literal: bool = True) -> list[str]:
    """The rest of a key's line, and the lines below it. `literal` allows text of several lines as it is."""
    if isinstance(value, str):
        if not (literal and _is_literal(value)):
            return [f" {scalar(value)}"]
        return [" |" if value.endswith("\n") else " |-", *_indented(value.splitlines())]
    if value is None:
        return [""]
    if not value or (isinstance(value, list) and len(one_line(value)) <= _WIDTH):
        return [f" {one_line(value)}"]
    members = value.items() if isinstance(value, dict) else ((None, own) for own in value)
    return ["", *_indented([line for key, own in members for line in entry(key, own, literal=literal)])]


def _is_literal(text: str) -> bool:
    body = text.removesuffix("\n")
    return "\n" in body and body == body.strip() and body.replace("\n", "").isprintable()


def _indented(lines: list[str]) -> list[str]:
    return [line and INDENT + line for line in lines]
