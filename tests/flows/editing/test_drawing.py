import pytest

from headwater.flows import kinds, library
from headwater.flows.editing.drawing import drawn, fragment_uses
from headwater.flows.editing.palette import palette
from headwater.model.policy import Policy

FAULTY = """\
stages:
  feed: {type: http}
  files:
    type: files
    watch: sometimes
    patern: "*.csv"
  size:
    type: select
    from: [feed, fils]
    lanes: {big: litres >}
    default: small
  shared:
    type: fragment
    from: big
    use: broken
  script:
    type: untranslated
    from: small
    reason: it is Groovy
  a: {type: flatten, from: [b, script.lane-2]}
  b: {type: flatten}
  loose: {type: flatten, from: []}
views: {v: {sql: delete from t}}
"""


def test_every_mistake_is_found_on_its_stage_and_setting(site, draft):
    site.write("fragments/broken.yaml", "stages:\n  types:\n    type: convert\n    fields: {a: integr}\n")
    drawing = drawn(draft(FAULTY))
    found = {(own.stage, own.setting, own.line): own.message for own in drawing.mistakes if not own.is_loose}
    expected = {
        ("", "", 23): "SELECT",
        ("feed", "url", 2): "is missing",
        ("files", "watch", 5): "`watch` cannot be 'sometimes'",
        ("files", "patern", 6): "Did you mean 'pattern'",
        ("files", "path", 3): "is missing",
        ("size", "lanes", 10): "not valid SQL",
        ("size", "from", 9): "Did you mean 'files'",
        ("shared/types", "fields", 4): "integer",
        ("script", "", 16): "it is Groovy",
        ("a", "", 20): "circle",
    }
    assert found.keys() == expected.keys()
    assert all(said in found[place] for place, said in expected.items()), found
    assert [own.is_loose for own in drawing.mistakes if own.stage == "loose"] == [True, True]
    assert ("size", "small", "script") in {(own.source, own.lane, own.target) for own in drawing.links}


@pytest.mark.parametrize("kind", ["flows", "fragments"])
def test_what_is_built_in_has_no_mistakes_though_its_parameters_are_not_given(site, draft, kind):
    for name, path in library.paths_of(site.root, kind).items():
        own = draft(path.read_text(), kind, name)
        own.folder.policy = Policy(restricted="${url}" not in own.text)
        assert drawn(own).mistakes == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a: [",
        "- a",
        "stages: 3",
        "stages: {a: }",
        "stages: {a b: {type: trash}}",
        "stages: {a: {type: [x], from: {y: z}}}",
        "stages: {a: {type: select, lanes: [x], default: [y]}}\nlayout: {a: [nan, x]}",
        "stages: {a: {type: fragment, use: f}}\nfragments: {f: {stages: {b: {type: fragment, use: f}}}}",
        "stages: {a: {type: fragment, use: f, from: a}}\n"
        "fragments: {f: {stages: {b: {type: trash}}, outputs: {o: input}}}",
        "stages: {a: {type: flatten, from: a}}\nparameters: 4\nfragments: 5\nviews: 6",
    ],
)
def test_any_text_is_drawn_with_its_mistakes(draft, text):
    assert drawn(draft(text)).mistakes
    assert drawn(draft(text, "fragments")).mistakes


def test_a_fragment_knows_where_it_is_used(site, draft):
    site.write("fragments/outer.yaml", "stages:\n  inner: {type: fragment, use: addressbase-table}\n")
    site.write("flows/own.yaml", "fragments: {outer: {}}\nstages:\n  a: {type: fragment, use: outer}\n")
    uses = fragment_uses(draft("").folder)
    assert "outer" not in uses
    assert [(use.name, use.stage) for use in uses["addressbase-table"]][-2:] == [
        ("addressbase", "trailer"),
        ("outer", "inner"),
    ]


def test_the_palette_has_every_type_with_help_for_its_settings():
    types = {own.type: own for own in palette()}
    assert types.keys() == {*kinds.KINDS, "fragment"}
    unexplained = {(own.type, s.name) for own in types.values() for s in own.settings if not s.help}
    assert {(kind, name) for kind, name in unexplained if kind != name} == set()
    http = {setting.name: setting for setting in types["http"].settings}
    assert (http["url"].required, http["retries"].default, http["header"].shape.control) == (
        True,
        "2",
        "flag",
    )
    assert [setting.name for setting in http["auth"].shape.variants["bearer"]] == ["env"]
    assert "key" not in {setting.name for setting in types["ontology"].settings}
