import gzip
import zipfile

import pytest

from headwater.flows.editing.changes import Record
from headwater.flows.editing.previews import Previews


@pytest.fixture
def preview(site, draft):
    previews = Previews(site.api._open()[1])

    def previewed(
        *stages, stage="a", record=None, asking="new", origin="type: files, path: in", viewer="ann"
    ):
        text = "".join(
            f"\n  {name}: {{{own}}}" for name, own in zip("oabcd", (origin, *stages), strict=False)
        )
        own = draft(f"stages:{text}")
        return previews.preview(own, viewer, host=None, asking=asking, stage=stage, record=record)

    return previewed


def test_rows_are_paired_across_a_stage_with_their_fates(site, preview):
    site.write("in/a.csv", "n,note\n01,x\nlots,y\n3,z\n")
    changes = preview("type: convert, fields: {n: integer}").changes
    assert [(own.after, own.was, own.type) for own in changes.columns] == [
        ("n", "text", "integer"),
        ("note", "text", "text"),
    ]
    assert [(own.record.line, own.fate, own.before, own.after) for own in changes.rows] == [
        (2, "passed", ["01", "x"], ["1", "x"]),
        (3, "rejected", ["lots", "y"], None),
        (4, "passed", ["3", "z"], ["3", "z"]),
    ]
    assert 'n is "lots"' in changes.rows[1].detail


@pytest.mark.parametrize(
    ("stage", "columns"),
    [
        ("type: rename, fields: {a: z}", [("a", "z"), ("b", "b")]),
        ("type: keep, fields: [b]", [("b", "b"), ("a", None)]),
        ("type: compute, fields: {c: a}", [("a", "a"), ("b", "b"), (None, "c")]),
    ],
)
def test_fields_are_marked_as_renamed_removed_or_added(site, preview, stage, columns):
    site.write("in/a.csv", "a,b\n1,2\n")
    assert [(own.before, own.after) for own in preview(stage).changes.columns] == columns


def test_rare_fates_are_among_the_rows_shown(site, preview):
    site.write("in/a.csv", "n\n" + "".join(f"{n}\n" for n in [*range(1500), 7]))
    rows = preview("type: select, lanes: {rare: n = '1400'}, default: usual").changes.rows
    assert [own.record.line for own in rows if own.detail == "rare"] == [1402]
    rows = preview("type: deduplicate").changes.rows
    assert [own.record.line for own in rows if own.fate == "trashed"] == [1502]


def test_the_elements_of_a_record_are_followed_apart(site, preview):
    site.write("in/a.json", '[{"id": 1, "n": ["4"]},\n {"id": 2,  "n": ["5", "x"]}]')
    stages = ("type: explode, field: n", "type: convert, fields: {n: integer}", "type: table")
    journey = preview(*stages, record=Record("o", 1, 2)).journey
    assert journey.original == '{"id": 2,  "n": ["5", "x"]}'
    assert [[own.fate for own in step.rows] for step in journey.steps] == [
        ["passed"],
        ["passed", "passed"],
        ["passed", "rejected"],
        ["written"],
    ]
    assert preview(*stages, record=Record("o", 1, 3)).journey is None


CSV = 'A title\r\n\r\nid;name\r\n1;"two\r\nlines"\r\n\r\n2;Café\r\n'


@pytest.mark.parametrize(
    ("name", "content", "original"),
    [
        ("a.csv", CSV.encode(), "2;Café"),
        ("a.csv", CSV.encode("utf-16"), "2;Café"),
        ("a.csv", ("sep=;\n" + CSV).encode("utf-8-sig"), "2;Café"),
        ("a.csv.gz", gzip.compress(CSV.encode()), "2;Café"),
        ("a.zip", None, "2;Café"),
        ("a.jsonl", b'{"id": 1}\n\n{"id": 2}\n', '{"id": 2}'),
        ("a.json", b'{"data": [{"id": 1}, {"id": 2}]}', '{"id": 2}'),
        ("a.json", b'[["id", "name"], [1, "x"], [2, "y"]]', '[2, "y"]'),
        ("a.json", b'{"columns": ["id", "name"], "data": [[1, "x"], [2, "y"]]}', '[2, "y"]'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_is_shown_as_its_file_has_it(site, preview, name, content, original):
    path = site.write(f"in/{name}", content or b"")
    if content is None:
        with zipfile.ZipFile(path, "w") as packed:
            packed.writestr("inner.csv", CSV)
    last = preview(stage="o").changes.rows[-1]
    assert last.after[0] == "2"
    assert preview(record=last.record).journey.original == original


def test_a_stage_that_fails_is_marked_and_the_other_lanes_go_on(site, preview):
    site.write("in/a.csv", "n\n1\n")
    stages = (
        "type: compute, fields: {m: sqrt(n)}",
        "type: table",
        "type: keep, from: o",
        "type: trash, from: o",
    )
    result = preview(*stages, stage="c")
    assert [(own.stage, "convert stage" in own.message) for own in result.mistakes] == [("a", True)]
    assert [result.counts[name]["rows_in"] for name in "abcd"] == [1, 0, 1, 1]
    # Its form offers the fields that reach it.
    assert ([own.before for own in result.changes.columns], result.changes.rows[0].fate) == (["n"], "waiting")


def test_an_origin_is_asked_only_when_that_is_wanted(preview, web):
    url = web.at("/feed", b'[{"n": 1}]')
    origin = f"type: http, url: '{url}'"
    assert preview(origin=origin, asking="none").unsampled == ["o"]
    for stage in ("type: flatten", "type: keep, fields: [n]"):
        assert preview(stage, origin=origin).counts["a"]["rows_in"] == 1
    assert len(web.asked) == 1
    assert preview(origin=origin, asking="none", viewer="bob").unsampled == ["o"]
    preview(origin=origin, asking="all")
    assert len(web.asked) == 2


def test_an_origin_that_fails_is_marked_and_not_asked_again_at_each_click(preview, web):
    origin = f"type: http, url: '{web.url}/gone?token=hunter2'"
    for _ in range(2):
        [mistake] = preview(origin=origin).mistakes
        assert (mistake.stage, "404" in mistake.message, "hunter2" in mistake.message) == ("o", True, False)
    assert len(web.asked) == 1


def test_rows_must_fit_what_the_workspace_has_and_nothing_is_written(site, preview):
    site.through("n\n1\n", ("convert", {"fields": {"n": "integer"}}))
    site.api.add_ontology("counts", {"n": "integer"})
    site.api.add_device("poller", write=["counts"])
    site.write("in/in.csv", "n\n2\nlots\n")
    for destination in ("type: table, table: out", "type: ontology, ontology: counts, device: poller"):
        rows = preview(destination).changes.rows
        assert [(own.fate, own.after) for own in rows] == [("written", ["2"]), ("rejected", None)]
    assert site.rows("select (select count(*) from out), (select count(*) from counts)") == [(1, 0)]
