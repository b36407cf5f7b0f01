"""Expressions give what Java's would."""

from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.flows import sql
from headwater.flows.rows import Rows
from headwater.flows.streamsets import el, java, terms
from headwater.flows.streamsets.export import UntranslatableError
from headwater.flows.streamsets.expressions import translate
from headwater.model.table import JSON

FAILS = object()
CELLS = {"word": " Ab ", "seven": "07", "half": "7.5", "blank": "", "nothing": None, "order": "x"}
VALUES = {"n": 7, "f": 7.0, "yes": True, "nest": '{"a b": [1, "x"], "k": 2, "none": null}', "s": "10"}
ROWS = Rows(pl.DataFrame([CELLS | VALUES]), {"nest": JSON})


class Scope:
    def field(self, path):
        return terms.field(path, "text" if path[0] in CELLS else "any")

    def exists(self, path):
        return "true"

    def attribute(self, name):
        return terms.constant(name)

    constant = attribute


def value_of(template):
    term = translate(template.replace("@", "record:value"), Scope())
    sql.names_in(term.sql)
    formula = terms.as_text(term) if term.kind == "json" else term.sql
    values, failures = sql.evaluate(ROWS, {"it": formula}, conditions=False)
    return FAILS if failures is not None and failures[0] else values.frame["it"][0]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("@('/nothing') == 'a'", False),
        ("@('/nothing') != 'a'", True),
        ("@('/nothing') == null", True),
        ("@('/blank') == null", False),
        ("@('/nothing') >= @('/nothing')", True),
        ("@('/nothing') < 1", False),
        ("!(@('/nothing') > 1)", True),
        ("@('/nothing') + 1", 1),
        ("@('/blank') == 0", True),
        ("@('/seven') == 7", True),
        ("@('/seven') == '7'", False),
        ("@('/n') == '07'", True),
        ("@('/n') == @('/f')", True),
        ("@('/s') < '9'", True),
        ("@('/s') < @('/n')", False),
        ("@('/half') > 7", FAILS),
        ("@('/half') > 7.0", True),
        ("@('/word') > 7", FAILS),
        ("@('/word') != ' Ab ' && @('/word') > 7", False),
        ("@('/yes') and not false", True),
        ("@('/yes') == 'true'", True),
        ("1 + 2 * 3 - -1", 8),
        ("2000000000 + 2000000000", 4_000_000_000),
        ("7 / 2", 3.5),
        ("-7 mod 4", -3),
        ("30 * SECONDS", 30),
        ("str:concat(@('/seven') * 2, @('/half') * 2)", "1415.0"),
        ("empty @('/blank') && empty @('/nothing') && !empty @('/nest')", True),
        ("@(\"/nest/'a b'[1]\")", "x"),
        ("@('/nest/k') > 1", True),
        ("@('/nest/none') == null && @('/word/k') == null", True),
        ("length(@(\"/nest/'a b'\"))", 2),
        ("@('/n') > 9 ? 'big' : @('/n') > 5 ? 'fair' : null", "fair"),
        ("record:valueOrDefault('/nothing', 3)", "3"),
        ("str:toUpper(@('/nothing'))", ""),
        ("str:toLower(str:trim(@('/word')))", "ab"),
        ("str:substring('abcdef', 2, 99)", "cdef"),
        ("str:substring('abcdef', 1, str:length('abcdef') - 2)", "bcd"),
        ("str:substring('abcdef', 4, 2)", FAILS),
        ("str:truncate('abc', 2)", "ab"),
        ("str:indexOf('abab', 'b') + str:lastIndexOf('abab', 'ab') + str:lastIndexOf('a', 'z')", 2),
        ("str:matches('abc', 'b')", False),
        (r"str:matches('a.1', '\\Qa.\\E\\d')", True),
        (r"str:replaceAll('a1b22', '(\\d+)', '<$1\\$>')", "a<1$>b<22$>"),
        ("str:regExCapture('k=v', '=(.)', 1)", "v"),
        ("str:regExCapture('k', '=(.)', 1)", None),
        ("math:round(-2.5) + math:max(1, 2) + math:abs(-1)", 1),
        ("math:floor(@('/nothing'))", None),
        ("time:extractStringFromDate(time:millisecondsToDateTime(86400005), 'dd/MM/yy SSS')", "02/01/70 005"),
        ("time:dateTimeToMilliseconds(time:extractDateFromString('1970 01 +0100', 'yyyy HH Z'))", 0),
        (r"""str:concat('\'); drop table x; --}', @('/order'))""", "'); drop table x; --}x"),
    ],
)
def test_meaning(expression, expected):
    assert value_of("${" + expression + "}") == expected


def test_text_around_expressions_is_text():
    assert value_of("n=${@('/n')},\n${null}'") == "n=7,\n'"


@pytest.mark.parametrize(
    "template",
    [
        "${",
        "${1 +}",
        "${a.b}",
        "${str:unheard('a')}",
        "${str:matches('a', '(?=a)a')}",
        "${str:regExCapture('a', 'a', 1)}",
        "${record:value('/a[*]')}",
        "${" + "(" * 500 + "1" + ")" * 500 + "}",
        "${1" + " + 1" * 500 + "}",
        "${" + "str:lastIndexOf(" * 40 + "'a'" + ", 'b')" * 40 + "}",
        "x" * 20_001,
    ],
    ids=lambda template: template[:30],
)
def test_refused(template):
    with pytest.raises(UntranslatableError):
        translate(template, Scope())


@pytest.mark.parametrize("pattern", [r"(a)\1", "a++", "[a-z&&[^b]]", r"\p{Alpha}", "(?<!a)b", "(", r"a\Z"])
def test_patterns_that_would_differ_are_refused(pattern):
    with pytest.raises(UntranslatableError):
        java.regex(pattern)


TOKENS = (
    "${ } ( ) , ? : + - * / % == != < >= && || ! empty null true 1 2.5 'a' '/n' \\ ' x str:concat( length("
)


@given(
    st.text() | st.lists(st.sampled_from(TOKENS.split()), max_size=14).map(lambda own: "${" + " ".join(own))
)
def test_the_parser_raises_only_its_own_error(text):
    with suppress(UntranslatableError):
        assert el.parse(text + "}")
        java.regex(text)


OPERANDS = st.sampled_from(
    [*(f"@('/{n}')" for n in (*CELLS, *VALUES, "nest/k")), "1", "2.5", "'a'", "null", "true"]
)
FORMS = [f"({{}} {mark} {{}})" for mark in ("+", "/", "%", "==", "!=", "<", ">=", "&&", "||")]
FORMS += ["({0} ? {1} : {0})", "(-{})", "(empty {})", "str:concat({}, {})", "math:max({}, {})", "length({})"]


def combined(parts):
    return st.builds(str.format, st.sampled_from(FORMS), parts, parts)


@given(st.recursive(OPERANDS, combined, max_leaves=5))
def test_whatever_is_translated_is_sql_that_runs(expression):
    with suppress(UntranslatableError):
        value = value_of("${" + expression + "}")
        assert value is FAILS or isinstance(value, str | int | float | None)
