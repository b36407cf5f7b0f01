"""Damages good files at random. FUZZ=100 runs a hundred times as many cases, with new seeds."""

import copy
import os
import re
from contextlib import contextmanager

from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import headwater

TIMES = int(os.environ.get("FUZZ", "0"))

WORDS = r"""
    0 -1 1.5 1e999 nan inf -inf 007 1,000 ٣ ² １ 99999999999999999999 4294967296 true no null ~
    2024-02-30 0000-01-01 9999-12-31T23:59:59-12:00 31/12/2024 1/2/24 2024-W53 P1M 45000 Europe/Paris
    ( [a * + ? \ \1 \g<x> (?i (?P<a>.) a{2,1} a{99999999999} (a+)+$ [[:alpha:]] (?<=a*) (?u)(?a)
    ${ ${x} $${x} ${most} {} { } {0} {x} {{ {a.b} %s %Y %Q % . .. / a.b a/b a;b ; @row _line input
    EPSG:0 EPSG:4978 EPSG:5703 utf-16 utf-32 hex idna undefined punycode decimal(99,1) decimal(1,5)
    geometry(0) text point entity IGNORE http://[ http://a:b sqlite:/// :// İ ß ǆ count(*) year-first
""".split()  # noqa: SIM905
WORDS += [
    "",
    " ",
    "\t",
    "\n",
    "\r",
    "\0",
    "\x1b",
    "\x85",
    "\u2028",
    "\ufeff",
    "\xa0",
    "e\u0301",
    "😀",
    *"\"'",
]
WORDS += ["9" * 5000, "x" * 300, "(" * 3000, "[" * 3000, '{"a":' * 3000, "(" * 900 + "1" + ")" * 900]
WORDS += [
    "1" + "+1" * 900,
    "1 UNION SELECT 2",
    "1; SELECT 2",
    "POLYGON EMPTY",
    "POLYGON ((0 0,1 1,nan 2,0 0))",
]
SYNTAX = [*"[]{},:-?&*!|>#=;<", "</", "/>", "<!--", "<![CDATA[", "&#0;", "&a", "*a", "<<:", "!!set", "---"]
SYNTAX += ['"\\ud800"', '"\\0"', '"\\U99999999"', "%YAML 1.3\n---\n", "? [a]\n: b\n", "&a [*a]", "sep=;\n"]
VALUES = [
    None,
    True,
    0,
    -1,
    2**70,
    1e308,
    [],
    {},
    [[]],
    [None],
    [{}],
    {"": None},
    {"a": {"b": []}},
    ["a", "a"],
]
ENCODINGS = ["utf-8"] * 12 + ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]


def fuzzed(cases):
    """For a test that takes `random`. A case has only a few edits, so there is nothing to shrink."""
    options = settings(max_examples=cases * (TIMES or 1), derandomize=not TIMES, phases=[Phase.generate])
    return lambda test: options(given(random=st.randoms(use_true_random=True))(test))


def damaged_text(random, text):
    parts = re.findall(r"[\w.-]+|\s+|.", text)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(parts))
        while random.random() < 0.7 and not parts[at][:1].isalnum():
            at = random.randrange(len(parts))
        new = random.choice(random.choice([WORDS, WORDS, SYNTAX, parts]))
        parts[at] = random.choice([new, new, new, "", parts[at] + new])
    data = "".join(parts).encode(random.choice(ENCODINGS), "replace")
    cut = random.randrange(len(data) + 1)
    data = random.choice([data] * 18 + [data[:cut], data[:cut] + random.randbytes(3) + data[cut:]])
    note(repr(data[:2000]))
    return data


def damaged_tree(random, tree, keys=(), words=WORDS):
    """Still well formed, so that it gets past the syntax. `keys` are settings to add."""
    tree = copy.deepcopy(tree)
    for _ in range(random.randint(1, 2)):
        slots = list(_slots(tree))
        if not slots:
            break
        holder, key = random.choice(slots)
        other, other_key = random.choice(slots)
        value = copy.deepcopy(random.choice(random.choice([words, words, VALUES, [other[other_key]]])))
        edit = random.choice(["set"] * 4 + ["delete", "add", "rename"])
        note(f"{edit} {key}: {value!r:.200}")
        if edit == "delete":
            del holder[key]
        elif edit == "set" or isinstance(holder, list):
            holder[key] = value
        elif edit == "add":
            holder[random.choice([*keys, str(other_key)])] = value
        else:
            holder[random.choice(WORDS)] = holder.pop(key)
    return tree


def _slots(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _slots(tree[key])


@contextmanager
def read_or_refused():
    """Any other error fails the test."""
    try:
        yield
    except headwater.HeadwaterError as error:
        _check_message(error)


def _check_message(error):
    assert str(error).encode()
    if isinstance(error, headwater.ConfigError):
        assert error.place.file
        assert error.remedy
