import itertools
import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.stages.planning import built, declare, issues, lookups, values
from tests.values.cells import as_csv


def patch(site, *rules):
    site.rules("patch", *({"field": "name", "pattern": pattern, "value": value} for pattern, value in rules))


@pytest.mark.parametrize(
    ("rules", "table"),
    [
        ([("mill", "X")], {"MILL lane": "X", "Old Mill": "Old Mill"}),
        ([("a", "b"), ("b", "c"), ("ab", "d")], {"ab": "b", "b": "c"}),
        ([(r"(\d+) to (\d+)", r"\2-\1")], {"1 TO 20 homes": "20-1"}),
        ([("a (b)?", "X")], {"a (b)?": "X"}),
        ([("1+1 (net)", "2")], {"1+1 (net)": "2", "1+1 (net) more": "1+1 (net) more"}),
        ([("^$", "none")], {"": "none", "n/a": "none", "a": "a"}),
        ([("", "all")], {"": "all", "a": "all"}),
        ([("tbc", "")], {"TBC": None}),
        ([("a", "$1 ${x}")], {"a": "$1 ${x}"}),
        ([(r"(?!not)(\w+).*(?<=ed)$", r"\1")], {"fully owned": "fully", "not owned": "not owned"}),
    ],
)
def test_the_first_matching_pattern_replaces_the_whole_value(site, rules, table):
    declare(site)
    patch(site, *rules)
    checked = site.check(as_csv([("reference", "name"), *(("r", cell) for cell in table)]))
    assert values(checked, "name") == list(table.values())


def test_only_a_change_is_an_issue(site):
    declare(site)
    patch(site, ("mill", "Mill"))
    assert issues(site.check("reference,name\na,Mill\nb,MILL\n"), "patch") == [(2, "name", "MILL")]


def test_the_patched_value_is_harmonised(site):
    declare(site, "size: integer")
    site.rules("patch", {"field": "size", "pattern": "about (.*)", "value": r"\1"})
    assert values(site.check("reference,size\na,About 12.0\n"), "size") == ["12"]


def test_general_rows_come_first_then_scoped_then_those_for_every_field(site):
    declare(site)
    lookups(site, r1=1, r2=2, r3=3, r4=4)
    own = site.resource("reference,name,notes\nr1,ab,ab\nr2,ac,x\nr3,ad,x\nr4,z,x\n")
    site.rules(
        "patch",
        {"field": "", "pattern": "a", "value": "every"},
        {"field": "name", "pattern": "a[bc]", "value": "scoped", "resource": own},
        {"field": "name", "pattern": "z", "value": "replacing", "resource": own},
        {"field": "name", "pattern": "ab", "value": "general"},
        {"field": "name", "pattern": "z", "value": "replaced"},
    )
    assert built(site, "SELECT name, notes FROM places ORDER BY entity") == [
        ("general", "every"),
        ("scoped", "x"),
        ("every", "x"),
        ("replacing", "x"),
    ]


FEW = ["a", "B", "ab", "a\nb", "É1", "٣", "ſ", "x\u0301", "a\x1cb", "a b", "1-a", "a<", "&", "²", "İ", "ı"]
MANY = FEW + ["".join(letters) for letters in itertools.product("aB1é-_", repeat=4)]
PIECES = [
    *("a", "b", "i", "s", "É", ".", ".*", "$", "|", r"\w", r"\w+", r"\W", r"\d", r"\s", r"\b", r"\Z", "[^a]"),
    *("[a-z]+", "a{,2}", "a*+", "(?!a)", "(?<!b)", "(a|b)?", r"\<", "-?", ".+?"),
]


def assert_patched_as_python_would(site, patterns, cells):
    fields = {f"f{n}": pattern for n, pattern in enumerate(patterns)}
    site.declare(f"fields: {dict.fromkeys(['reference', *fields], 'text')}")
    site.rules("patch", *({"field": f, "pattern": f"({p})", "value": r"<\1>"} for f, p in fields.items()))
    checked = site.check(as_csv([["reference", *fields], *(["r", *[cell] * len(fields)] for cell in cells)]))
    differences = [
        (pattern, cell, value)
        for field, pattern in fields.items()
        for cell, value in zip(cells, values(checked, field), strict=True)
        if value != (f"<{match[0]}>" if (match := re.match(pattern, cell, re.IGNORECASE)) else cell)
    ]
    assert differences == []


@pytest.mark.parametrize("cells", [FEW, MANY], ids=["few values", "over 500 values"])
@settings(max_examples=2, phases=[Phase.generate])
@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), min_size=15, max_size=20)
)
def test_patterns_mean_what_they_mean_in_python(site, cells, patterns):
    assert_patched_as_python_would(site, PIECES + patterns, cells)


@pytest.mark.parametrize(("pattern", "cell"), [(r"\w", "²"), (r"m\w$", "m²"), ("i", "İ"), ("[a-z]+", "ı")])
def test_a_patch_matches_as_python_does_among_many_values(site, pattern, cell):
    assert re.match(pattern, cell, re.IGNORECASE)
    declare(site)
    site.rules("patch", {"field": "name", "pattern": pattern, "value": "X"})
    rows = [("reference", "name"), ("r", cell), *(("r", f"#{n}") for n in range(600))]
    assert values(site.check(as_csv(rows)), "name")[0] == "X"


def test_the_first_of_hundreds_of_patterns_wins(site):
    patch(site, *((f"v{n}", f"by {n}") for n in reversed(range(5, 330))), ("v", "last"))
    given = [f"V{n}" for n in range(700)]
    first = (next((f"by {n}" for n in range(329, 4, -1) if v.startswith(f"V{n}")), "last") for v in given)
    site.declare("fields: {reference: text, name: text}")
    assert site.check("\n".join(["name", *given])).entries["name"].to_list() == list(first)
