from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater import UsageError
from headwater.flows import library
from headwater.flows.editing.drawing import drawn
from headwater.flows.editing.edits import Add, Connect, Move, Remove, Rename, Set, edited

TEXT = """\
stages:
  inbox:
    type: files
    path: in
  # Leaks are looked into.
  size:
    type: select
    lanes:
      leak: litres > 100  # a day
    default: usual
  tidy:
    type: remove
    from: usual
    fields: [note]
  readings:
    type: table
  bin:
    type: trash
    from: leak
"""


def links(draft):
    return {(link.source, link.lane, link.target) for link in drawn(draft).links}


@pytest.mark.parametrize(
    ("edit", "changes"),
    [
        (Rename("rename", "size", "split"), {"size:": "split:"}),
        (
            Set("set", "size", "lanes", {"burst": "litres > 100"}),
            {"leak:": "burst:", "from: leak": "from: size.burst"},
        ),
        (Set("set", "size", "default", None), {"    default: usual\n": "", "from: usual": "from: []"}),
        (Set("set", "inbox", "watch", True), {"path: in\n": "path: in\n    watch: true\n"}),
        (Set("set", "", "description", "Meters"), {"stages:": "description: Meters\n\nstages:"}),
        (Connect("disconnect", "tidy", "", "readings"), {"table\n": "table\n    from: []\n"}),
        (Connect("connect", "inbox", "", "bin"), {"from: leak": "from: [size.leak, inbox]"}),
        (Move("move", {"bin": (8, -16)}), {"from: leak\n": "from: leak\n\nlayout:\n  bin: [8, -16]\n"}),
        (
            Remove("remove", "tidy"),
            {
                TEXT[TEXT.index("  tidy") : TEXT.index("  readings")]: "",
                "table\n": "table\n    from: size.usual\n",
            },
        ),
        (
            Add("add", "once", "deduplicate", source="tidy", targets=["readings"]),
            {"  readings:": "  once:\n    type: deduplicate\n  readings:"},
        ),
        (
            Add("add", "copy", "table", source="tidy"),
            {"table\n": "table\n    from: tidy\n", "  readings:": "  copy:\n    type: table\n  readings:"},
        ),
    ],
)
def test_an_edit_writes_what_a_person_would(draft, edit, changes):
    expected = TEXT
    for old, new in changes.items():
        expected = expected.replace(old, new)
    assert edited(draft(TEXT), [edit]).text == expected


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (Connect("connect", "tidy", "", "size"), "circle"),
        (Connect("connect", "tidy", "", "inbox"), "origin"),
        (Connect("connect", "bin", "", "tidy"), "no lane 'bin'"),
        (Rename("rename", "bin", "tidy"), "already"),
        (Rename("rename", "bin", "a.b"), "letters"),
        (Remove("remove", "nothing"), "no stage"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(draft, edit, said):
    with pytest.raises(UsageError, match=said):
        edited(draft(TEXT), [edit])


def test_keys_that_are_numbers_keep_their_order(draft):
    text = "stages:\n  a:\n    type: rename\n    fields:\n      b: x\n      9: y  # nine\n      1: z\n"
    as_javascript_has_them = {"2": "z", "9": "y", "b": "x"}
    assert edited(draft(text), [Set("set", "a", "fields", as_javascript_has_them)]).text == text.replace(
        "1", "2"
    )


def test_a_flows_own_fragment_is_edited_in_place(draft):
    text = "fragments:\n  f:\n    stages:\n      a: {type: flatten}\n    outputs: {good: a}\n"
    result = edited(draft(text, within="f"), [Rename("rename", "a", "flat")])
    assert result.text == text.replace(" a:", " flat:").replace(": a}", ": flat}")
    assert links(result) == {("input", "", "flat")}
    assert drawn(result).mistakes == []


@settings(max_examples=40)
@given(data=st.data())
def test_each_edit_changes_only_the_links_that_it_should(draft, data):
    current = draft(data.draw(st.sampled_from([TEXT, "stages:\n", library.built_in("bikes").read_text()])))
    for number in range(5):
        stages, before, new = drawn(current).stages, links(current), f"new-{number}"
        lanes = [(box.name, port.name) for box in stages for port in box.ports]
        action = data.draw(
            st.sampled_from(["add", "connect", "disconnect", "rename", "remove"] if lanes else ["add"])
        )
        if action == "add":
            kind = data.draw(st.sampled_from(["flatten", "keep", "files", "trash"]))
            lane = data.draw(st.sampled_from([None, *lanes])) if kind != "files" else None
            edit, expected = (
                Add("add", new, kind, {}, *lane or ()),
                before | ({(*lane, new)} if lane else set()),
            )
        else:
            box, lane = data.draw(st.sampled_from(stages)), data.draw(st.sampled_from(lanes))
            name = box.name
            joined = {
                (*a[:2], b[2]) for a in before for b in before if a[2] == name == b[0] and len(box.ports) == 1
            }
            edit, expected = {
                "connect": (Connect("connect", *lane, name), before | {(*lane, name)}),
                "disconnect": (Connect("disconnect", *lane, name), before - {(*lane, name)}),
                "rename": (
                    Rename("rename", name, new),
                    {(new if a == name else a, own, new if b == name else b) for a, own, b in before},
                ),
                "remove": (Remove("remove", name), {own for own in before if name not in own[::2]} | joined),
            }[action]
        with suppress(*[UsageError] * (action == "connect")):
            current = edited(current, [edit])
            assert links(current) == expected
