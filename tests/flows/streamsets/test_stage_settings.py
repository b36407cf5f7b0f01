"""Settings that imports brought to the stages, as a person would write them."""

import pytest

from headwater import ConfigError, Flow


def run(exports, lines, kind, **settings):
    exports.site.write("in.jsonl", lines)
    flow = Flow("own").add("in", "files", path="in.jsonl").add("it", kind, **settings)
    total = exports.site.api.run(flow.add("out", "file", path="out.jsonl")).total
    return exports.written("out.jsonl"), total.trashed, total.rejected


def test_a_pattern_masks_all_of_a_value_that_it_does_not_fit(exports):
    settings = {"fields": ["v"], "method": "pattern", "pattern": ".*(@.*)", "show_groups": [1]}
    rows, *_ = run(exports, '{"v": "ann@x"}\n{"v": "bob"}', "mask", **settings)
    assert rows == [{"v": "xxx@x"}, {"v": "xxx"}]


def test_explode_keeps_rows_with_no_elements_by_default(exports):
    lines = '{"a": {"b": [], "c": 1}}\n{"a": {"c": 2}}\n{"a": {"b": 3}}'
    assert run(exports, lines, "explode", field="a.b", in_place=True) == (
        [{"a": {"b": None, "c": 1}}, {"a": {"c": 2}}],
        0,
        1,
    )


def test_two_fields_that_a_pattern_gives_one_name_do_not_both_get_it(exports):
    settings = {"patterns": {"(.)_.": r"\1"}, "taken": "skip"}
    assert run(exports, '{"a_x": 1, "a_y": 2}', "rename", **settings)[0] == [{"a": 1, "a_y": 2}]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("rename", {"patterns": {"(": "a"}}),
        ("rename", {"patterns": {"a": r"\1"}}),
        ("rename", {}),
        ("remove", {}),
        ("name", {}),
        ("mask", {"fields": ["v"], "method": "pattern", "pattern": "a", "show_groups": [1]}),
        ("explode", {"field": "a.b", "into": "c", "in_place": True}),
    ],
)
def test_wrong_settings_are_refused(exports, kind, settings):
    with pytest.raises(ConfigError):
        run(exports, "{}", kind, **settings)
