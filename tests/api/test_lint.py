import json

import pytest

from tests.api.reviewing import endpoint, hashed, listed, publishing, source
from tests.stages.planning import A, B, C


@pytest.fixture(autouse=True)
def _declared(site):
    site.declare("profile: england\nentities: [1, 99]\nfields: {reference: text, name: text}")
    publishing(site, "x")


def found(site):
    return [(f.kind, f.file.rpartition("/")[2], f.line) for f in site.api.lint()]


def test_a_sound_workspace_has_no_findings(site):
    resource = site.resource("reference\na\n")
    site.rules("patch", {"resource": resource, "pattern": "a+", "value": "b"}, {"endpoint": hashed("x")})
    assert found(site) == []
    assert site.run("lint").returncode == 0


def test_every_bad_rule_is_found_at_once(site):
    site.write(
        "pipeline/places/patch.csv",
        "dataset,field,pattern,value\n,name,(,x\n,nmae,a,b\nplace,name,a,b\n,name,a,b,c\n,name,[,x\n,name,a,b\n",
    )
    site.rules("convert", {"format": "pdf"})
    site.write("pipeline/places/column.csv", "colum,field\n")
    assert found(site) == [
        ("bad rule", "column.csv", 1),
        ("bad rule", "convert.csv", 2),
        *(("bad rule", "patch.csv", line) for line in range(2, 7)),
    ]
    done = site.run("lint")
    assert done.returncode == 1
    assert "pipeline/places/patch.csv:3: places has no field 'nmae'. Did you mean 'name'?" in done.stdout


def test_each_redirect_loop_is_found_once(site):
    moves = [(9, 1), (1, 2), (2, 3), (3, 1), (4, 4), (5, 6)]
    site.rules("old-entity", *({"old_entity": a, "status": 301, "entity": b} for a, b in moves))
    assert [(f.line, "loop" in f.problem) for f in site.api.lint()] == [(3, True), (6, True)]


def test_hashes_must_be_whole_and_known(site):
    scopes = [{"endpoint": "abc"}, {"endpoint": "a" * 64}, {"resource": "b" * 64}]
    site.rules("skip", *({"pattern": "x"} | scope for scope in scopes))
    site.rules("lookup", *({"resource": "c" * 64, "entry_number": n, "entity": n} for n in (1, 2)))
    assert found(site) == [
        ("malformed hash", "skip.csv", 2),
        ("unknown endpoint", "skip.csv", 3),
        ("unknown resource", "lookup.csv", 2),
        ("unknown resource", "skip.csv", 4),
    ]


def test_endpoints_and_sources_are_checked_against_each_other(site):
    site.table("specification/licence.csv", [{"licence": "ogl3"}])
    listed(
        site, "endpoint",
        endpoint("x", parameters="{size: 1}"), endpoint("y", parameters="[]"), endpoint("z", end_date="May"),
        endpoint("moved", endpoint_url="https://example.org/?token=hunter2"), endpoint("alone"),
    )  # fmt: skip
    listed(
        site, "source",
        source("x", licence="ogl"), source("y", "local-authority:Z"), source("z", pipelines="plaices"),
        source("moved", licence="ogl3"), source("lost"), source("lost", B, end_date="2020-01-01"),
    )  # fmt: skip
    assert found(site) == [
        *(("bad table", "endpoint.csv", line) for line in (2, 3, 4)),
        ("unknown dataset", "source.csv", 4),
        ("endpoint is not its URL's hash", "endpoint.csv", 5),
        ("endpoint with no source", "endpoint.csv", 6),
        ("source with no endpoint", "source.csv", 6),
        ("unknown licence", "source.csv", 2),
        ("unknown organisation", "source.csv", 3),
    ]
    assert "hunter2" not in site.run("lint", "--all").stdout


def test_plugins_and_their_parameters_are_checked(site):
    wrong = endpoint("x", plugin="arcgs"), endpoint("x", parameters='{"retries": -1}')
    listed(site, "endpoint", *wrong, endpoint("x", plugin="gone", end_date="2020-01-01"))
    assert found(site) == [("bad endpoint", "endpoint.csv", 2), ("bad endpoint", "endpoint.csv", 3)]


def test_ranges_must_not_overlap_or_stray(site):
    site.write("datasets/trees.yaml", "fields: {reference: text}\nentities: [99, 200]")
    ranges = [(1, 50, A), (5, 6, A), (50, 50, B), (51, 60, C), (90, 100, C)]
    site.rules(
        "entity-organisation",
        *({"entity_minimum": a, "entity_maximum": b, "organisation": o} for a, b, o in ranges),
    )
    site.rules("lookup", {"reference": "a", "entity": 99}, {"reference": "b", "entity": 100})
    assert found(site) == [
        ("overlapping dataset ranges", "trees.yaml", 2),
        ("overlapping ranges", "entity-organisation.csv", 4),
        ("entity out of range", "entity-organisation.csv", 6),
        ("entity out of range", "lookup.csv", 3),
    ]


def test_lookups_collide_unless_their_entities_are_one(site):
    rows = [("a", A, 1), ("a", B, 2), ("a", A, 3), ("II", A, 4), ("II*", A, 5), ("m", A, 6), ("m", A, 7)]
    rows += [("r", A, 8), ("r", A, 9), ("s", A, 10), ("s", A, 10)]
    site.rules("lookup", *({"reference": r, "organisation": o, "entity": n} for r, o, n in rows))
    site.rules("old-entity", {"old_entity": 6, "status": 301, "entity": 7}, {"old_entity": 8, "status": 410})
    assert found(site) == [("colliding lookups", "lookup.csv", 2), ("similar lookups", "lookup.csv", 5)]
    assert site.api.lint()[0].problem == "'a' is 1 here, but 3 on line 4, which wins"


def test_every_bad_lookup_check_and_declaration_is_found(site):
    site.write("datasets/trees.yaml", "fields: {reference: txet}")
    site.rules("lookup", {"reference": "a", "entity": "x"}, {"reference": "b", "entity": "y"})
    duplicates = {"operation": "duplicate_geometry_check", "parameters": '{"spatial_field": "point"}'}
    site.rules("expect", {"operation": "count"}, duplicates, {"datasets": "plaices", "operation": "x"})
    assert found(site) == [
        ("bad declaration", "trees.yaml", 1),
        *(("bad table", "lookup.csv", line) for line in (2, 3)),
        *(("bad check", "expect.csv", line) for line in (2, 3)),
        ("unknown dataset", "expect.csv", 4),
    ]


def test_warnings_are_capped_and_do_not_fail(site):
    listed(site, "endpoint", *map(endpoint, "xabcdefgh"))
    few, every = site.run("lint"), site.run("lint", "--all")
    assert (few.returncode, few.stdout.count("endpoint.csv:"), every.stdout.count("endpoint.csv:")) == (
        0,
        5,
        8,
    )
    assert "3 more" in few.stdout
    lines = site.run("lint", "--format", "json").stdout.splitlines()
    assert [json.loads(line)["line"] for line in lines] == list(range(3, 11))
