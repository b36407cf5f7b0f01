"""Expressions to SQL."""

import re
from collections.abc import Callable
from typing import Protocol

from headwater.flows.streamsets import el, java, terms
from headwater.flows.streamsets.el import Node
from headwater.flows.streamsets.export import UntranslatableError
from headwater.flows.streamsets.java import FieldPath
from headwater.flows.streamsets.terms import NULL, Kind, Term, integer, literal, text

SQL_CHARACTERS = 100_000
UNITS = {"SECONDS": 1, "MINUTES": 60, "HOURS": 3600}

# Each with how its arguments are taken, its SQL, and its result.
_PLAIN: dict[str, tuple[tuple[Callable[[Term], str], ...], str, Kind]] = {
    "str:toUpper": ((text,), "upper({0})", "text"),
    "str:toLower": ((text,), "lower({0})", "text"),
    "str:trim": ((text,), r"regexp_replace({0}, '^[\x00- ]+|[\x00- ]+$', '', 'g')", "text"),
    "str:length": ((text,), "length({0})", "integer"),
    "str:isNullOrEmpty": ((text,), "({0} = '')", "flag"),
    "str:concat": ((text, text), "({0} || {1})", "text"),
    "str:contains": ((text, text), "contains({0}, {1})", "flag"),
    "str:startsWith": ((text, text), "starts_with({0}, {1})", "flag"),
    "str:endsWith": ((text, text), "ends_with({0}, {1})", "flag"),
    "str:indexOf": ((text, text), "(instr({0}, {1}) - 1)", "integer"),
    "str:lastIndexOf": (
        (text, text),
        "if(contains({0}, {1}), length({0}) - length({1}) - instr(reverse({0}), reverse({1})) + 1, -1)",
        "integer",
    ),
    "str:replace": ((text, text, text), "replace({0}, {1}, {2})", "text"),
    "uuid:uuid": ((), "uuid()::VARCHAR", "text"),
    "time:now": ((), "now()::TIMESTAMP", "moment"),
    "time:millisecondsToDateTime": ((integer,), "epoch_ms({0})", "moment"),
    "time:dateTimeToMilliseconds": ((terms.moment,), "coalesce(epoch_ms({0}), 0)", "integer"),
    "emptyMap": ((), "json_object()", "json"),
    "emptyList": ((), "json_array()", "json"),
}
_MATH: dict[str, tuple[str, Kind]] = {
    "math:abs": ("abs({})", "float"),
    "math:ceil": ("ceil({})", "float"),
    "math:floor": ("floor({})", "float"),
    "math:round": ("CAST(floor({} + 0.5) AS BIGINT)", "integer"),
    "math:max": ("greatest({}, {})", "float"),
    "math:min": ("least({}, {})", "float"),
}


class Scope(Protocol):
    def field(self, path: FieldPath) -> Term: ...
    def exists(self, path: FieldPath) -> str: ...
    def attribute(self, name: str) -> Term: ...
    def constant(self, name: str) -> Term: ...


def translate(template: str, scope: Scope, current: Term | None = None) -> Term:
    """`current` is what f:value() gives."""
    found = [_Translator(scope, current).term(node) for node in el.parse(template)]
    return Term(f"({' || '.join(map(text, found))})", "text") if found[1:] else found[0]


class _Translator:
    def __init__(self, scope: Scope, current: Term | None) -> None:
        self._scope, self._current = scope, current

    def term(self, node: Node) -> Term:
        found = self._operator(node) if node.kind == "operator" else self._operand(node)
        if len(found.sql) + sum(map(len, found.whole_unless)) > SQL_CHARACTERS:
            raise UntranslatableError(f"an expression needs more than {SQL_CHARACTERS:,} characters of SQL")
        return found

    def _operand(self, node: Node) -> Term:
        match node.kind:
            case "text":
                return terms.constant(node.text)
            case "integer" if len(node.text) > 19 or int(node.text) >= 2**63:
                raise UntranslatableError("a number is too large")
            case "integer":
                return Term(str(int(node.text)), "integer", known=node.text)
            case "float":
                return Term(f"{node.text}::DOUBLE", "float")
            case "flag":
                return Term(node.text, "flag")
            case "null":
                return NULL
            case "name" if node.text == "NULL":
                return NULL
            case "name" if node.text in UNITS:
                return Term(str(UNITS[node.text]), "integer", known=str(UNITS[node.text]))
            case "name":
                return self._scope.constant(node.text)
        given = list(map(self.term, node.parts))
        found = self._of_record(node.text, given) or _function(node.text, given) or _of_text(node.text, given)
        if not found:
            raise UntranslatableError(f"the function {node.text} has no equivalent")
        return found

    def _operator(self, node: Node) -> Term:
        cases = []
        while node[:2] == ("operator", "?"):
            cases.append((terms.flag(self.term(node.parts[0])), self.term(node.parts[1])))
            node = node.parts[2]
        if cases:
            return terms.choice(cases, self.term(node))
        match node.text, list(map(self.term, node.parts)):
            case "!", [only]:
                return terms.negation(only)
            case "empty", [only] if only.kind in terms.UNKNOWN:
                empty = "('null', '\"\"', '[]', '{}')"
                return Term(f"coalesce({terms.as_json(only)}::VARCHAR IN {empty}, true)", "flag")
            case "empty", [only]:
                return Term(f"({text(only)} = '')", "flag")
            case _, [only] if only.kind == "integer" and only.known:
                return Term(f"(-{only.sql})", "integer")
            case _, [only]:
                return terms.arithmetic("-", Term("0", "integer"), only)
            case mark, [left, right] if mark in ("&&", "||"):
                return terms.logic(mark, left, right)
            case mark, [left, right] if mark in "+-*/%":
                return terms.arithmetic(mark, left, right)
            case mark, both:
                return terms.comparison(mark, *both)

    def _of_record(self, name: str, given: list[Term]) -> Term | None:
        match name, given:
            case "f:value", []:
                return self._current
            case "record:value", [path]:
                return self._scope.field(java.field_path(_known(path, "a field's path")))
            case "record:valueOrDefault", [path, default]:
                value = self._scope.field(java.field_path(_known(path, "a field's path")))
                return terms.choice([(terms.is_null(value), default)], value)
            case "record:exists", [path]:
                return Term(self._scope.exists(java.field_path(_known(path, "a field's path"))), "flag")
            case "record:attribute", [attribute]:
                return self._scope.attribute(_known(attribute, "an attribute's name"))
        return None


def _function(name: str, given: list[Term]) -> Term | None:
    if name in _PLAIN and len(given) == len(_PLAIN[name][0]):
        takers, sql, kind = _PLAIN[name]
        return Term(sql.format(*(take(term) for take, term in zip(takers, given, strict=True))), kind)
    if name in _MATH and len(given) == _MATH[name][0].count("{}"):
        sql, kind = _MATH[name]
        if name in ("math:abs", "math:max", "math:min"):
            kind = "integer" if all(term.kind == "integer" for term in given) else kind
        value = Term(sql.format(*map(terms.number, given)), kind)
        nulls = " OR ".join(terms.is_null(term) for term in given if term.nullable)
        return terms.choice([(nulls, NULL)], value) if nulls else value
    match name, given:
        case "length", [items]:
            return Term(f"coalesce(json_array_length({terms.as_json(items)}), 0)::BIGINT", "integer")
        case "time:extractStringFromDate", [moment, form]:
            codes = literal(java.date_format(_known(form, "a date format"), reading=False))
            return Term(f"coalesce(strftime({terms.moment(moment)}, {codes}), '')", "text")
        case "time:extractDateFromString", [written, form]:
            codes = literal(java.date_format(_known(form, "a date format"), reading=True))
            return Term(f"strptime(nullif({text(written)}, ''), {codes})::TIMESTAMP", "moment", nullable=True)
    return None


def _of_text(name: str, given: list[Term]) -> Term | None:
    match name, given:
        case "str:substring", [whole, start, end]:
            return Term(_substring(text(whole), _index(start), _index(end)), "text")
        case "str:truncate", [whole, end]:
            return Term(f"left({text(whole)}, {_index(end)})", "text")
        case "str:matches", [whole, pattern]:
            return Term(f"regexp_full_match({text(whole)}, {_regex(pattern)})", "flag")
        case "str:replaceAll", [whole, pattern, new]:
            written = java.replacement(_known(new, "a replacement"))
            groups = map(int, filter(None, re.findall(r"\\(?:\\|([0-9]))", written)))
            sql = f"regexp_replace({text(whole)}, {_regex(pattern)}, {literal(written)}, 'g')"
            _check_groups(pattern, *groups)
            return Term(sql, "text")
        case "str:regExCapture", [whole, pattern, group] if group.sql.isdigit():
            sql = f"regexp_extract_all({text(whole)}, {_regex(pattern)}, {group.sql})[1]"
            _check_groups(pattern, int(group.sql))
            return Term(sql, "text", nullable=True)
    return None


def _substring(whole: str, start: str, end: str) -> str:
    if start.isdigit() and end.isdigit() and int(start) <= int(end):
        return f"substr({whole}, {int(start) + 1}, {int(end) - int(start)})"
    # An end before the start fails, unless the text is too short for that to show.
    length = f"if({whole} = '' OR {start} > length({whole}), 0, {end} - {start})"
    return f"substr({whole}, {start} + 1, CAST({length} AS UINTEGER))"


def _index(term: Term) -> str:
    """One below 0 fails, as it does in Java."""
    return term.sql if term.sql.isdigit() else f"CAST({integer(term)} AS UINTEGER)::BIGINT"


def _regex(pattern: Term) -> str:
    """A parameter stays one, if its value means the same as it is."""
    if pattern.default is not None and java.regex(pattern.default) == pattern.default:
        return pattern.sql
    return literal(java.regex(_known(pattern, "a regular expression")))


def _check_groups(pattern: Term, *groups: int) -> None:
    if max(groups, default=0) > re.compile(java.regex(pattern.known or pattern.default or "")).groups:
        raise UntranslatableError(f"a regular expression has no group {max(groups)}")


def _known(term: Term, what: str) -> str:
    if term.known is None:
        raise UntranslatableError(f"{what} is not plain text")
    return term.known
