"""The syntax of StreamSets' expression language, which is JSP 2.0's."""

import re
from typing import NamedTuple

from headwater.flows.streamsets.export import UntranslatableError

CHARACTERS, DEPTH = 20_000, 100

_TOKEN = re.compile(
    r"""\s*(?:(?P<float>(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)|(?P<integer>\d+)"""
    r"""|(?P<text>'(?:[^'\\]|\\['"\\])*'|"(?:[^"\\]|\\['"\\])*")"""
    r"""|(?P<word>[A-Za-z_]\w*(?::[A-Za-z_]\w*(?=\s*\())?)|(?P<mark>[=!<>]=|&&|\|\||[-+*/%<>!?:(),}]))""",
    re.ASCII,
)
_WORDS = {"or": "||", "and": "&&", "eq": "==", "ne": "!=", "lt": "<", "gt": ">", "le": "<=", "ge": ">="}
_WORDS |= {"div": "/", "mod": "%", "not": "!", "empty": "empty"}
_LEVELS = (("||",), ("&&",), ("==", "!="), ("<", ">", "<=", ">="), ("+", "-"), ("*", "/", "%"))
_BINDING = {mark: level for level, marks in enumerate(_LEVELS) for mark in marks}


class Node(NamedTuple):
    """`kind` is text, integer, float, flag, null, name, call or operator."""

    kind: str
    text: str
    parts: tuple["Node", ...] = ()
    depth: int = 0


def parse(template: str) -> list[Node]:
    """The stretches of plain text, and the expressions between them."""
    if len(template) > CHARACTERS:
        raise UntranslatableError(f"an expression has more than {CHARACTERS:,} characters")
    nodes, at = [], 0
    while (start := template.find("${", at)) >= 0:
        nodes += [Node("text", template[at:start])] * (start > at)
        parser = _Parser(template, start + 2)
        nodes.append(parser.expression(0))
        at = parser.closed()
    return nodes + [Node("text", template[at:])] * (at < len(template) or not nodes)


def walk(node: Node) -> list[Node]:
    return [node, *(below for part in node.parts for below in walk(part))]


class _Parser:
    def __init__(self, text: str, at: int) -> None:
        self._source, self._at, self._kind, self._text = text, at, "", ""
        self._advance()

    def closed(self) -> int:
        if not self._is("}"):
            raise self._wrong()
        return self._at

    def expression(self, depth: int) -> Node:
        condition = self._binary(0, depth)
        if not self._takes("?"):
            return condition
        then = self.expression(depth + 1)
        self._expect(":")
        return _joined("operator", "?", condition, then, self.expression(depth + 1))

    def _binary(self, level: int, depth: int) -> Node:
        left = self._operand(depth)
        while self._kind == "mark" and _BINDING.get(self._text, -1) >= level:
            mark = self._advance()
            left = _joined("operator", mark, left, self._binary(_BINDING[mark] + 1, depth + 1))
        return left

    def _operand(self, depth: int) -> Node:
        _check_depth(depth)
        if self._is("-", "!", "empty"):
            return _joined("operator", self._advance(), self._operand(depth + 1))
        if self._takes("("):
            inner = self.expression(depth + 1)
            self._expect(")")
            return inner
        if (kind := self._kind) == "mark":
            raise self._wrong()
        text = self._advance()
        if kind != "word":
            return Node(kind, re.sub(r"\\(.)", r"\1", text[1:-1]) if kind == "text" else text)
        if not self._takes("("):
            return Node({"true": "flag", "false": "flag", "null": "null"}.get(text, "name"), text)
        arguments: list[Node] = []
        while not self._takes(")"):
            if arguments:
                self._expect(",")
            arguments.append(self.expression(depth + 1))
        return _joined("call", text, *arguments)

    def _advance(self) -> str:
        if not (match := _TOKEN.match(self._source, self._at)):
            raise self._wrong()
        last, self._kind, self._at = self._text, match.lastgroup or "", match.end()
        self._text = match[self._kind]
        if self._text in _WORDS:
            self._kind, self._text = "mark", _WORDS[self._text]
        return last

    def _is(self, *marks: str) -> bool:
        return self._kind == "mark" and self._text in marks

    def _takes(self, mark: str) -> bool:
        return self._is(mark) and bool(self._advance())

    def _expect(self, mark: str) -> None:
        if not self._takes(mark):
            raise self._wrong()

    def _wrong(self) -> UntranslatableError:
        return UntranslatableError(f"an expression cannot be read near its character {self._at}")


def _joined(kind: str, text: str, *parts: Node) -> Node:
    depth = 1 + max((part.depth for part in parts), default=0)
    _check_depth(depth)
    return Node(kind, text, parts, depth)


def _check_depth(depth: int) -> None:
    if depth > DEPTH:
        raise UntranslatableError(f"an expression is more than {DEPTH} deep")
