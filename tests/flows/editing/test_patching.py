import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.flows import library
from headwater.flows.editing.patching import parsed, patched
from headwater.workspace import yaml

TEXT = """\
# Kept by the water team.
description:   'Meters'   # as the council calls them

stages:
    # Where they arrive.
    inbox:
        type: files
        path: incoming  # a share
        pattern:
        - "*.csv"
        # From the old system.
        - "*.txt"
    types: {type: convert, fields: {day: date,
        litres: integer}}
    sums:
        type: sql
        query: |
            select 1
            # not a comment
        connection:

views: {}
"""


def change(text, edit):
    tree = yaml.plain(parsed(text, "f"))
    edit(tree)
    return patched(text, "f", tree)


def renamed(mapping, old, new):
    items = [(new if key == old else key, value) for key, value in mapping.items()]
    mapping.clear()
    mapping.update(items)


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        (lambda t: None, "", ""),
        (lambda t: t["stages"]["inbox"].update(path="a: b"), "incoming", '"a: b"'),
        (lambda t: renamed(t["stages"], "inbox", "post"), "inbox:", "post:"),
        (
            lambda t: t["stages"]["inbox"]["pattern"].pop(),
            '        # From the old system.\n        - "*.txt"\n',
            "",
        ),
        (lambda t: t["stages"]["inbox"].update(watch="true"), '.txt"\n', '.txt"\n        watch: true\n'),
        (lambda t: t["stages"]["types"]["fields"].update(id="text"), "integer}", "integer, id: text}"),
        (lambda t: t["stages"]["types"]["fields"].pop("day"), "day: date,\n        ", ""),
        (lambda t: t["stages"]["sums"].update(connection="gis"), "connection:", "connection: gis"),
        (
            lambda t: t["stages"]["sums"].update(query="a\nb\n"),
            "  select 1\n            # not a comment",
            "a\n          b",
        ),
        (lambda t: t["stages"].pop("inbox"), TEXT[TEXT.index("    # Where") : TEXT.index("    types")], ""),
        (
            lambda t: t.update(layout={"inbox": ["0", "-8"]}),
            "views: {}\n",
            "views: {}\n\nlayout:\n  inbox: [0, -8]\n",
        ),
        (lambda t: t.pop("views"), "\nviews: {}\n", ""),
    ],
)
def test_only_what_changes_is_written(edit, old, new):
    assert change(TEXT, edit) == TEXT.replace(old, new)


def test_an_alias_keeps_its_value_when_its_anchor_changes():
    text = "a: &same [x, y]  # shared\nb: *same\nc: 1\n"
    assert change(text, lambda t: t.update(c="2")) == text.replace("1", "2")
    assert change(text, lambda t: t["a"].append("z")) == "a: &same [x, y, z]  # shared\nb: [x, y]\nc: 1\n"
    assert change(text, lambda t: t.pop("a")) == "b: [x, y]\nc: 1\n"


words = st.sampled_from(
    ["null", "a: b", "- x", "#", "${x}", "x\ny", "x\n y\n", "1.0", "", "*", "a, b", "it's"]
)
texts = (words | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=6)).map(
    lambda text: unicodedata.normalize("NFC", text)
)
trees = st.recursive(
    texts | st.none(),
    lambda own: st.lists(own, max_size=3) | st.dictionaries(texts, own, max_size=3),
    max_leaves=5,
)


@settings(max_examples=150)
@given(st.data())
def test_any_changes_to_any_file_are_read_back(data):
    bikes = library.built_in("bikes").read_text()
    text = data.draw(
        st.sampled_from([TEXT, bikes, "{}", "{a: [b, c: d], e}", "a:\n- b: c\n  d: e\n-\n- - f"])
    )
    for _ in range(3):
        tree = holder = yaml.plain(parsed(text, "f"))
        while True:
            members = holder.values() if isinstance(holder, dict) else holder
            inner = data.draw(st.sampled_from([*(m for m in members if isinstance(m, dict | list)), None]))
            if inner is None:
                break
            holder = inner
        keys = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
        action = data.draw(st.sampled_from(["add", "set", "remove"] if keys else ["add"]))
        if action == "remove":
            del holder[data.draw(st.sampled_from(keys))]
        elif action == "set":
            holder[data.draw(st.sampled_from(keys))] = data.draw(trees)
        elif isinstance(holder, dict):
            holder[data.draw(texts)] = data.draw(trees)
        else:
            holder.insert(data.draw(st.integers(0, len(holder))), data.draw(trees))
        text = patched(text, "f", tree)
        assert yaml.plain(yaml.parse(text, "f", "")) == tree
