import pytest

import headwater
from tests.api.reviewing import endpoint, hashed, listed, publishing, source, url
from tests.stages.planning import B, built, declare, lookups


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site)
    lookups(site, a=1, b=2, c=3)
    listed(site, "endpoint", endpoint("x"), endpoint("y"))
    listed(site, "source", source("x"), source("x", B), source("y"))


def ended(site, table):
    lines = (site.root / f"collection/places/{table}.csv").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if line.endswith("2025-06-01")]


def tables(site):
    return {path: path.read_bytes() for path in site.root.rglob("*.csv")}


@pytest.mark.parametrize("name", [hashed("x"), hashed("x")[:6].upper(), url("x")])
def test_an_endpoint_ends_with_its_sources_once(site, name):
    assert site.api.retire("endpoint", name).written
    assert (ended(site, "endpoint"), ended(site, "source")) == ([2], [2, 3])
    before, site.today = tables(site), "2025-07-01"
    assert site.api.retire("endpoint", name).edits == ()
    assert tables(site) == before


def test_an_endpoint_ends_with_its_last_source(site):
    site.api.retire("source", source("x")["source"])
    assert (ended(site, "endpoint"), ended(site, "source")) == ([], [2])
    site.api.retire("source", source("x", B)["source"][:8])
    assert (ended(site, "endpoint"), ended(site, "source")) == ([2], [2, 3])


def test_other_lines_keep_their_bytes(site):
    text = f'endpoint,endpoint-url,end-date\r\n"{hashed("y")}", {url("y")},\r\n{hashed("x")},{url("x")},'
    path = site.write("collection/places/endpoint.csv", text + "\r\n")
    site.api.retire("endpoint", url("x"))
    assert path.read_bytes().decode() == text + "2025-06-01\r\n"


def test_a_retired_resource_gives_no_facts(site):
    site.resource("reference\na\n")
    wrong = site.resource("reference\nb\n")
    assert site.api.retire("resource", wrong[:8], wrong, note="Test data, not real").written
    assert not site.api.retire("resource", wrong).written
    lines = (site.root / "collection/places/old-resource.csv").read_text().splitlines()
    assert lines[1:] == [f'{wrong},410,,"Test data, not real"']
    assert built(site, "SELECT entity FROM places") == [(1,)]


def test_entities_are_retired_whether_built_unbuilt_or_moved(site):
    site.resource("reference\na\nb\nc\n")
    site.rules("old-entity", {"old_entity": 3, "status": 301, "entity": 1})
    site.api.retire("entity", 3)
    site.api.build()
    site.api.retire("entity", "2")
    assert not site.api.retire("entity", 2, 3).written
    path = site.root / "pipeline/places/old-entity.csv"
    assert path.read_text() == "old-entity,status,entity\n3,410,\n2,410,\n"
    assert built(site, "SELECT entity FROM places") == [(1,)]


def test_a_number_that_two_collections_use_needs_the_collection(site):
    site.table("pipeline/trees/lookup.csv", [{"reference": "oak", "entity": 1}])
    with pytest.raises(headwater.UsageError, match="places/1 or trees/1"):
        site.api.retire("entity", 1)
    assert [e.file for e in site.api.retire("entity", "trees/1").edits] == ["pipeline/trees/old-entity.csv"]


@pytest.mark.parametrize(
    ("kind", "names", "said"),
    [
        ("endpoint", ["abcd1", "abcd"], "starts 2 endpoints"),
        ("endpoint", ["abcd1", ""], "no endpoint"),
        ("resource", [url("z?key=hunter2")], r"key=\*\*\*"),
        ("entity", [1, 99], "no entity 99"),
        ("entity", ["one"], "not an entity"),
    ],
)
def test_one_wrong_name_writes_nothing(site, kind, names, said):
    listed(site, "endpoint", endpoint("x", endpoint="abcd1" + "0" * 59), endpoint("y", endpoint="abcd" * 16))
    before = tables(site)
    with pytest.raises(headwater.UsageError, match=said):
        site.api.retire(kind, *names)
    assert tables(site) == before


def test_rows_that_move_while_the_question_waits_are_found_again(site):
    def confirm(_):
        publishing(site, "y", "z", "x")
        return True

    site.api.retire("endpoint", url("x"), confirm=confirm)
    assert (ended(site, "endpoint"), ended(site, "source")) == ([4], [4])


def test_the_command_previews_and_needs_yes(site):
    before = tables(site)
    asked = site.run("retire", "endpoint", url("y"), "--note", "Gone")
    assert "collection/places/endpoint.csv:3: set end-date=" in asked.stderr
    assert "the note will not be kept" in asked.stderr
    assert tables(site) == before
    assert site.run("retire", "endpoint", url("y"), "--yes").returncode == 0
    assert "Already retired" in site.run("retire", "endpoint", url("y"), "--yes").stderr
