"""SQL with the meaning that the expression language gives to nulls, text and numbers.

A cast that can fail is written CAST(…), and one that cannot is written with `::`.
"""

import re
from functools import cache
from typing import Literal, NamedTuple

from headwater.flows.streamsets.export import UntranslatableError
from headwater.flows.streamsets.java import FieldPath
from headwater.publish.sql import quoted

# `any` is a column whose type only the rows will show, and `json` a value whose type may differ by row.
Kind = Literal["text", "integer", "float", "flag", "moment", "null", "any", "json"]
NUMBERS, UNKNOWN = ("integer", "float"), ("any", "json")
_NUMERAL = re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?")


class Term(NamedTuple):
    sql: str
    kind: Kind
    nullable: bool = False
    # Its value, if the export settles that.
    known: str | None = None
    # Of a parameter: its value unless another is set.
    default: str | None = None
    # Of a field, whose column has no type at all when the rows lack it.
    is_column: bool = False
    # Of a float: text that, unless it has a point or an exponent, makes this a whole number to Java.
    whole_unless: tuple[str, ...] = ()


NULL = Term("NULL", "null", nullable=True)


def literal(text: str) -> str:
    if "\0" in text:
        raise UntranslatableError("some text holds a NUL character")
    parts = [
        f"chr({ord(part)})" if at % 2 else "'" + part.replace("'", "''") + "'"
        for at, part in enumerate(re.split(r"([\x00-\x1f\x7f-\x9f\u2028\u2029])", text))
        if part or not text
    ]
    return f"({' || '.join(parts)})" if parts[1:] else parts[0]


def constant(text: str) -> Term:
    return Term(literal(text), "text", known=text)


def identifier(name: str) -> str:
    if not name.isprintable():
        raise UntranslatableError("a field's name has a control character")
    return (
        name
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and name.lower() not in _words()
        else quoted(name)
    )


@cache
def _words() -> frozenset[str]:
    import duckdb

    with duckdb.connect() as db:
        found = db.sql("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'")
        return frozenset(word for (word,) in found.fetchall())


def json_path(path: FieldPath) -> str:
    if any(re.search(r'["\\*]', str(step)) for step in path):
        raise UntranslatableError("a nested name has a quote, a backslash or a star")
    steps = (f"[{s}]" if isinstance(s, int) else f".{s}" if s.isidentifier() else f'."{s}"' for s in path)
    return literal("$" + "".join(steps))


def field(path: FieldPath, kind: Kind) -> Term:
    column = identifier(str(path[0]))
    if path[1:]:
        return Term(f"(to_json({column}) -> {json_path(path[1:])})", "json", nullable=True)
    return Term(column, kind, nullable=True, is_column=True)


def as_text(term: Term) -> str:
    """Null stays null."""
    if term.kind == "moment":
        raise UntranslatableError("a date is used as text, which Java writes in its own way")
    if term.kind == "json":
        return f"({term.sql} ->> '$')"
    if term.whole_unless:
        has_point = f"regexp_matches(concat({', '.join(term.whole_unless)}), '[.eE]')"
        return f"if({has_point}, {term.sql}::VARCHAR, CAST({term.sql} AS BIGINT)::VARCHAR)"
    return term.sql if term.kind == "text" and not term.is_column else f"{term.sql}::VARCHAR"


def text(term: Term) -> str:
    return f"coalesce({as_text(term)}, '')" if term.nullable else as_text(term)


def as_json(term: Term) -> str:
    if term.kind == "moment":
        raise UntranslatableError("a date is put among values of another type")
    return term.sql if term.kind == "json" else f"to_json({term.sql})"


def flag(term: Term) -> str:
    if term.kind == "flag":
        return f"coalesce({term.sql}::BOOLEAN, false)" if term.nullable else term.sql
    if term.kind in (*NUMBERS, "moment"):
        raise UntranslatableError("a number or a date is used as a condition")
    return f"(lower({text(term)}) = 'true')"


def number(term: Term, *, whole: bool = False) -> str:
    """Null and empty text are 0. Text that is wanted whole fails if it has a fraction."""
    if term.kind in ("flag", "moment"):
        raise UntranslatableError("a flag or a date is used as a number")
    if term.kind in (*NUMBERS, "null"):
        return f"coalesce({term.sql}, 0)" if term.nullable else term.sql
    digits = f"coalesce(nullif({as_text(term)}, ''), '0')"
    if whole and term.kind == "text":
        # The cast alone would round.
        return rf"CAST(regexp_replace({digits}, '.*[^-+\d].*', 'not whole: \0') AS BIGINT)"
    return f"CAST({digits} AS DOUBLE)"


def integer(term: Term) -> str:
    sql = number(term, whole=True)
    return sql if term.kind in ("integer", "text", "null") else f"CAST(trunc({sql}) AS BIGINT)"


def is_null(term: Term) -> str:
    return f"{as_text(term) if term.kind == 'json' else term.sql} IS NULL"


def is_number(term: Term) -> str:
    return f"json_type({as_json(term)}) IN ('BIGINT', 'UBIGINT', 'DOUBLE')"


def arithmetic(mark: str, left: Term, right: Term) -> Term:
    if mark != "/" and left.kind == right.kind == "integer":
        first = number(left) if left.known is None else f"{left.sql}::BIGINT"
        return Term(f"({first} {mark} {number(right)})", "integer")
    sql = f"({number(left)} {mark} {number(right)})"
    if mark == "/" or any(term.kind == "float" and not term.whole_unless for term in (left, right)):
        return Term(sql, "float")
    texts = (own for t in (left, right) if t.kind != "integer" for own in t.whole_unless or [as_text(t)])
    return Term(sql, "float", whole_unless=tuple(texts))


def comparison(mark: str, left: Term, right: Term) -> Term:
    """A null equals only a null, and is neither less nor more than anything."""
    if mark == "!=":
        return negation(comparison("==", left, right))
    nullable = [term for term in (left, right) if term.nullable]
    both_null = " AND ".join(is_null(t) for t in nullable if t != NULL) or "true"
    if_null = both_null if len(nullable) == 2 and "=" in mark else "false"
    if NULL in (left, right):
        return Term(f"({if_null})", "flag")
    sql, strict = _compared(mark.replace("==", "="), left, right)
    if not nullable:
        return Term(f"({sql})", "flag")
    if strict:
        return Term(f"coalesce({sql}, {if_null})", "flag")
    return Term(f"if({' OR '.join(map(is_null, nullable))}, {if_null}, {sql})", "flag")


def _compared(mark: str, left: Term, right: Term) -> tuple[str, bool]:
    """The SQL, and whether it is null where either side is."""
    kinds = {left.kind, right.kind}
    if "moment" in kinds:
        return f"{moment(left)} {mark} {moment(right)}", True
    if kinds <= set(NUMBERS):
        return f"{left.sql} {mark} {right.sql}", True
    if kinds & set(NUMBERS):
        whole = "integer" in kinds
        return f"{number(left, whole=whole)} {mark} {number(right, whole=whole)}", False
    if "flag" in kinds:
        return f"{flag(left)} {mark} {flag(right)}", False
    as_texts = f"{as_text(left)} {mark} {as_text(right)}"
    unknown = [is_number(term) for term in (left, right) if term.kind in UNKNOWN]
    if not unknown or any(t.known is not None and not _NUMERAL.fullmatch(t.known) for t in (left, right)):
        return as_texts, True
    return f"if({' OR '.join(unknown)}, {number(left)} {mark} {number(right)}, {as_texts})", False


def moment(term: Term) -> str:
    if term.kind not in ("moment", "any"):
        raise UntranslatableError("something that is not a date is used as one")
    return f"CAST({term.sql}::VARCHAR AS TIMESTAMP)" if term.is_column else term.sql


def negation(term: Term) -> Term:
    return Term(f"(NOT {flag(term)})", "flag")


def logic(mark: str, left: Term, right: Term) -> Term:
    first, second = flag(left), flag(right)
    # SQL may work out both sides, where the first is there to keep the second from failing.
    if "CAST(" in second or "strptime(" in second:
        return Term(
            f"if({first}, {second}, false)" if mark == "&&" else f"if({first}, true, {second})", "flag"
        )
    return Term(f"({first} {'AND' if mark == '&&' else 'OR'} {second})", "flag")


def choice(cases: list[tuple[str, Term]], otherwise: Term) -> Term:
    results = [*(term for _, term in cases), otherwise]
    kinds: set[Kind] = {term.kind for term in results if term != NULL} or {"null"}
    kind = kinds.pop() if len(kinds) == 1 and not kinds & set(UNKNOWN) else "json"
    *thens, last = (
        as_json(t) if kind == "json" else as_text(t) if kind == "text" else t.sql for t in results
    )
    lines = [f"WHEN {condition} THEN {then}" for (condition, _), then in zip(cases, thens, strict=True)]
    inner, outer = ("\n  ", "\n") if cases[1:] else (" ", " ")
    sql = f"CASE{inner}{inner.join(lines)}{inner}ELSE {last}{outer}END"
    return Term(sql, kind, any(term.nullable for term in results))


def placed(path: FieldPath, value: Term) -> Term:
    """The field at the top of the path, with the value at its end."""
    if any(isinstance(step, int) for step in path):
        raise UntranslatableError("it sets an element of a list")
    whole = f"to_json({identifier(str(path[0]))})"
    # Null first, or an object would be merged with the one that was there.
    for patch in ("NULL", as_json(value)):
        for step in reversed(path[1:]):
            patch = f"json_object({literal(str(step))}, {patch})"
        whole = f"json_merge_patch({whole}, {patch})"
    return Term(whole, "json", nullable=True)
