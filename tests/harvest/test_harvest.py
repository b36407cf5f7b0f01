import json
import random
import shutil
import subprocess
import sys

import pytest

import headwater
from headwater import HeadwaterError, UsageError
from headwater.harvest import parts, update
from headwater.linked.documents import LINE_BYTES
from headwater.store.catalogue import Catalogue
from tests.harvest.streams import AGENCY, SITE, Harvesting, eventually, place, stream

# Enough beside a change that the store is edited, and not made afresh.
BALLAST = [place(f"b{number}") for number in range(60)]


def counts(source):
    return source.added, source.changed, source.unchanged, source.removed, source.invalid


def test_each_line_is_a_document_or_an_issue(graph):
    lines = [
        place(1),
        b"",
        b"Connecting...",
        place(2, 5),
        place(1, "Again"),
        b"[1]",
        b"\xff\xfe",
        place(3),
        place(3),
    ]
    done = graph.site.run("harvest", "sites", "--", "cat", graph.file(*lines))
    assert (done.returncode, done.stdout) == (0, "")
    assert "sites: 2 documents (2 added)" in done.stderr
    assert "6 lines were left out" in done.stderr
    assert graph.names() == ["Site 1", "Site 3"]
    assert graph.issues() == [
        (3, "invalid JSON"), (4, "invalid document"), (5, "repeated id"),
        (6, "invalid JSON"), (7, "invalid JSON"), (9, "repeated id"),
    ]  # fmt: skip
    [source] = graph.api.sources()
    assert graph.issues("dataset, resource, field, value")[1] == (
        "harvest:sites",
        source.resource,
        "schema:name",
        f"{SITE}2",
    )
    assert graph.issues("message")[2] == ("Line 1 has the same @id.",)
    assert (graph.site.root / ".headwater/resources" / source.resource).read_bytes() == stream(*lines)


def test_an_invalid_line_keeps_its_id_from_a_later_one(graph):
    graph.harvest(place(1))
    assert counts(graph.harvest(place(1, 5), place(1))) == (0, 0, 0, 1, 2)
    assert graph.triples() == []


def test_too_long_a_line_is_an_issue(graph):
    graph.harvest(place(1), place(2, "x" * LINE_BYTES), place(3), place(4, "y" * LINE_BYTES))
    assert graph.names() == ["Site 1", "Site 3"]
    assert graph.issues() == [(2, "document too large"), (4, "document too large")]


def test_blank_nodes_of_two_documents_stay_apart(graph):
    same = {"@id": "_:b0", "@type": "Organization", "name": "Survey"}
    graph.harvest(place(1, provider=same), place(2, provider=same))
    graph.harvest(place(1, "Renamed", provider=same), name="other")
    assert graph.api.sparql("select ?provider { ?provider a schema:Organization }").height == 3


def test_a_good_run_replaces_its_own_source_alone(graph):
    graph.harvest(place(7), name="other")
    graph.harvest(place(1), place(2), place(3), b"oops", *BALLAST)
    assert counts(graph.harvest(place(4), place(2, "Renamed"), place(1), *BALLAST)) == (1, 1, 61, 1, 0)
    assert [name for name in graph.names() if "b" not in name] == ["Renamed", "Site 1", "Site 4", "Site 7"]
    lines = graph.site.rows("select name, line_number from headwater.place where name !~ '.*b.*' order by 1")
    assert lines == [("Renamed", 2), ("Site 1", 3), ("Site 4", 1), ("Site 7", 1)]
    assert graph.issues() == []
    assert counts(graph.harvest()) == (0, 0, 0, 63, 0)
    assert graph.names() == ["Site 7"]
    assert len(graph.generations()) == 1


def test_only_changed_documents_are_checked_and_written(graph, monkeypatch):
    graph.harvest(place(1), *BALLAST)
    [generation] = graph.generations()
    assert counts(graph.harvest(place(1), *BALLAST)) == (0, 0, 61, 0, 0)
    assert graph.generations() == [generation]
    written, as_text = [], parts.as_text
    monkeypatch.setattr(parts, "as_text", lambda *given: written.append(as_text(*given)) or written[-1])
    graph.harvest(*BALLAST, place(1, "Renamed"))
    assert [(text.count(b"\n"), b"Renamed" in text) for text in written] == [(4, False), (4, True)]
    assert graph.site.rows("select count(*), count(distinct resource) from headwater.arrival") == [(3, 2)]


def test_a_shared_triple_counts_once_and_goes_with_its_last_holder(graph):
    def agencies():
        return graph.api.sparql("select * { ?agency a schema:Organization; schema:name ?name }").height

    graph.harvest(*BALLAST, name="ballast")
    graph.harvest(place(1, provider=AGENCY), place(2, provider=AGENCY))
    before = graph.triples()
    graph.harvest(place(1, provider=AGENCY), name="mirror")
    assert graph.triples() == before
    graph.harvest(place(2))
    assert (agencies(), "Site 1" in graph.names()) == (1, True)
    graph.api.remove_source("mirror")
    assert (agencies(), "Site 1" in graph.names()) == (0, False)


def test_two_spellings_of_one_number_are_one_triple(graph):
    def with_height(number, spelling):
        height = {"@value": spelling, "@type": "http://www.w3.org/2001/XMLSchema#decimal"}
        return place(number, containedInPlace={"@id": "https://example.org/basin", "elevation": height})

    graph.harvest(with_height(1, "1.5"), with_height(2, "1.50"), *BALLAST)
    graph.harvest(with_height(2, "1.50"), *BALLAST)
    assert graph.api.sparql("select * { ?s schema:elevation ?height }").height == 1


@pytest.mark.parametrize("seed", range(2))
def test_any_history_gives_the_graph_that_its_last_runs_would(graph, tmp_path, monkeypatch, seed):
    for module in (parts, update):
        monkeypatch.setattr(module, "PART_BYTES", 8000)
    monkeypatch.setattr("headwater.linked.lines._CHUNK_LINES", 3)
    rng = random.Random(seed)

    def document():
        agency = AGENCY | {"@id": f"https://example.org/{rng.randrange(9)}", "name": rng.choice("AB")}
        return place(rng.randrange(40), rng.choice(["Up", "Down", "Left", 5]), provider=agency)

    runs = {name: [document() for _ in range(25)] for name in "ab"}
    for name in "ab" + "".join(rng.choices("ab", k=6)):
        for _ in range(rng.choice([1, 2, 6])):
            runs[name].pop(rng.randrange(len(runs[name])))
            runs[name].insert(rng.randrange(len(runs[name])), document())
        source = graph.harvest(*runs[name], name=name)
        assert source.documents + source.invalid == 25
    fresh = Harvesting(type(graph.site)(tmp_path / "fresh"))
    for name, lines in runs.items():
        fresh.harvest(*lines, name=name)
    assert graph.triples() == fresh.triples()
    assert graph.everything()[2][:2] == fresh.everything()[2][:2]


@pytest.mark.parametrize("script", ['cat "$0"; exit 1', 'cat "$0"; kill -9 $$', 'cat "$0"; sleep 600'])
def test_a_failed_run_changes_nothing(graph, script):
    graph.harvest(place(1), b"oops")
    before = graph.everything()
    done = graph.site.run(
        "harvest", "sites", "--timeout", 0.5, "--", "sh", "-c", script, graph.file(place(2))
    )
    assert (done.returncode, "sites was not changed" in done.stderr) == (1, True)
    assert graph.everything() == before


def test_strict_fails_on_any_bad_line_even_one_seen_before(graph):
    graph.harvest(place(1), place(1))
    before = graph.everything()
    for lines in ([place(1), place(1)], [place(2), b"oops"]):
        with pytest.raises(HeadwaterError, match=r"1 of 2 lines failed\.\n  line 2: "):
            graph.harvest(*lines, strict=True)
    assert graph.everything() == before


def test_a_failure_while_publishing_changes_nothing(graph, monkeypatch):
    graph.harvest(place(1), b"oops", *BALLAST)
    before = graph.everything()
    with monkeypatch.context() as patched:
        patched.setattr(Catalogue, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            graph.harvest(place(2), *BALLAST)
    assert graph.everything() == before
    assert counts(graph.harvest(place(3), *BALLAST)) == (1, 0, 60, 1, 0)
    assert graph.site.rows("select count(*) from headwater.place") == [(61,)]


def test_queries_see_the_old_graph_while_another_process_loads_and_after_it_is_killed(graph, tmp_path):
    graph.harvest(place(1), *BALLAST)
    before = graph.everything()
    script = """if True:
        import headwater, pathlib, sys, time
        def stall(step, done, total):
            if step == "Loading":
                pathlib.Path(sys.argv[3]).touch()
                time.sleep(600)
        headwater.Workspace(sys.argv[1], progress=stall).harvest("sites", command=["cat", sys.argv[2]])"""
    file, loading = graph.file(place(2), *BALLAST), tmp_path / "loading"
    with subprocess.Popen([sys.executable, "-c", script, graph.site.root, file, loading]) as harvest:
        try:
            eventually(loading.exists)
            assert graph.everything() == before
        finally:
            harvest.kill()
    assert graph.everything() == before
    assert counts(graph.harvest(place(2), *BALLAST)) == (1, 0, 60, 1, 0)
    assert len(graph.generations()) == 1


def test_two_sources_may_be_harvested_at_once(graph):
    command = [sys.executable, "-m", "headwater", "-C", graph.site.root, "harvest"]
    runs = [subprocess.Popen([*command, name, "--", "echo", json.dumps(place(name))]) for name in "abc"]
    assert [run.wait() for run in runs] == [0, 0, 0]
    assert graph.names() == ["Site a", "Site b", "Site c"]
    assert graph.site.rows("select source from headwater.place order by 1") == [("a",), ("b",), ("c",)]


def test_workers_give_what_one_process_does(graph):
    lines = [place(number % 900, description="x" * 4000) for number in range(1000)]
    done = graph.site.run("harvest", "sites", "--jobs", 2, "--", "cat", graph.file(*lines))
    assert "900 documents" in done.stderr
    assert graph.issues() == [(line, "repeated id") for line in range(901, 1001)]
    assert graph.site.rows(
        f"select count(*) from headwater.place where id = '{SITE}' || (line_number - 1)"
    ) == [(900,)]


def test_new_shapes_apply_to_unchanged_output(graph):
    lines = [place(1), place(2, description="Deep")]
    graph.harvest(*lines)
    shape = "[] sh:targetClass s:Place; sh:property [ sh:path s:description; sh:minCount 1 ] ."
    graph.site.write(
        "shapes/own.ttl",
        f"@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix s: <https://schema.org/> . {shape}",
    )
    graph.harvest(*lines)
    assert (graph.names(), graph.issues()) == (["Site 2"], [(1, "invalid document")])
    nameless = {key: value for key, value in lines[1].items() if key != "@id"}
    assert counts(graph.harvest(nameless, nameless, nameless | {"name": "Other"})) == (2, 0, 0, 1, 1)


def test_a_lost_graph_is_an_error_until_it_is_harvested_again(graph):
    graph.harvest(place(1))
    shutil.rmtree(graph.site.root / ".headwater/tables")
    with pytest.raises(HeadwaterError, match="Harvest its sources again"):
        graph.names()
    graph.harvest(place(1))
    assert graph.names() == ["Site 1"]


def test_sources_are_listed_and_removed(graph):
    graph.harvest(place(1), b"oops")
    listed = graph.site.run("graph", "list", "--format", "csv").stdout
    assert listed.splitlines()[1].startswith("sites,1,1,1,2025-06-01")
    assert "Did you mean 'sites'?" in graph.site.run("graph", "remove", "site").stderr
    assert graph.site.run("graph", "remove", "sites").returncode == 0
    triples, sources, (places, issues, _) = graph.everything()
    assert triples == sources == places == issues == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("../up", {"command": ["true"]}),
        ("new", {}),
        ("both", {"command": ["true"], "image": "localhost/a"}),
        ("text", {"command": "cat file"}),
        ("tiny", {"command": ["true"], "memory": 512}),
    ],
)
def test_wrong_requests_are_refused(site, name, options):
    with pytest.raises(UsageError):
        headwater.Workspace(site.root).harvest(name, **options)


def test_geoconnexs_own_examples_are_harvested_as_they_validate(graph, shared):
    examples = [
        json.loads(path.read_bytes()) for path in sorted(shared.glob("geoconnex/examples/*/*.jsonld"))
    ]
    source = graph.harvest(*examples)
    verdicts = list(graph.api.validate(graph.file(*examples)))
    assert source.documents == sum(verdict.valid for verdict in verdicts) > 5
    errors = graph.site.rows("select line_number from issue where severity = 'error' order by 1")
    assert errors == [(verdict.line,) for verdict in verdicts if not verdict.valid]
    assert source.places == graph.api.sparql("select * { ?place a schema:Place }").height
