"""Damaged flows, bulk mappings and StreamSets exports are loaded or refused. None is ever run."""

import json
from datetime import date

import pytest

import headwater
from headwater.flows import kinds, library
from headwater.flows.load import COMMON, load
from headwater.flows.streamsets import import_export
from headwater.publish.bulk.mapping import load_mapping
from headwater.workspace.folder import WorkspaceFolder
from tests.fuzz.damage import WORDS, damaged_text, damaged_tree, fuzzed, read_or_refused

STAGES = {
    "http": {
        "url": "http://localhost/a",
        "headers": {"a": "b"},
        "auth": {"type": "bearer", "env": "TOKEN"},
        "paging": {"type": "cursor", "next": "meta.next"},
    },
    "files": {"path": "in", "pattern": "*.csv", "encoding": "cp1250", "separator": ";", "crs": "EPSG:27700"},
    "sql": {"query": "select :after", "cursor": "id", "values": {"a": "b"}},
    "dataset": {"dataset": "places"},
    "supply": {"path": "in"},
    "container": {"image": "example/a:1"},
    "select": {"lanes": {"big": "a > ${most}"}},
    "trash": {},
    "keep": {"fields": ["a"], "members": ["a.b"]},
    "remove": {"fields": ["a*"]},
    "rename": {"fields": {"a": "b"}, "patterns": {"x(.*)": "\\1"}},
    "name": {"fields": ["a", "b"]},
    "convert": {"fields": {"a": "decimal(9,2)", "b": {"type": "date", "format": "%d.%m.%y"}}},
    "compute": {"fields": {"a": "b || '${most}'"}},
    "parse-json": {"fields": ["a"]},
    "flatten": {"depth": 2},
    "explode": {"field": "a.b"},
    "mask": {"fields": ["a"], "method": "pattern", "pattern": "(.).*", "show-groups": [1]},
    "lookup": {"table": "t", "match": {"a": "b"}},
    "deduplicate": {"key": ["a"]},
    "reproject": {"crs": "EPSG:27700"},
    "validate": {"conditions": ["a > 1"]},
    "python": {"function": "f"},
    "table": {"table": "t", "key": ["a"], "delete-when": "a = 1"},
    "file": {"path": "out.csv"},
    "ontology": {"ontology": "o", "device": "d"},
}
FLOW = {
    "description": "Sorts",
    "parameters": {"most": 5, "where": {"default": "in", "path": True}, "names": ["a"]},
    "fragments": {
        "part": {
            "parameters": {"kept": None},
            "stages": {"few": {"type": "keep", "fields": "${kept}"}},
            "outputs": {"good": "few"},
        }
    },
    "stages": {
        "in": {"type": "files", "path": "${where}"},
        "used": {"type": "fragment", "use": "part", "with": {"kept": "${names}"}},
        "out": {"type": "table", "from": ["used.good"], "on-error": "stop"},
    },
    "views": {"seen": {"sql": "select ${most} from out"}},
    "layout": {"in": [1, 2]},
}
MAPPING = {
    "id": "https://geoconnex.us/a/b/{reference}",
    "landing-page": "https://example.org/{reference}",
    "prefixes": {"ex": "https://example.org/terms/"},
    "provider": {"type": "GovernmentOrganization", "name": "A"},
    "places": {"table": "gauge", "type": ["ex:Gauge"], "name": "{name}", "geometry": "{point}"},
    "datasets": {
        "sql": "from series",
        "link": {"gauge": "reference"},
        "name": "{place.name}",
        "temporalCoverage": "{began}/{ended}",
        "isAccessibleForFree": True,
        "about": {"id": "{url}"},
        "distribution": [{"contentUrl": "https://example.org/{reference}.csv"}],
    },
}
EXPRESSIONS = [
    "${" + text + "}"
    for word in WORDS
    for text in (word, f"str:substring(record:value('/a'), {word}, 2)", f"str:matches('a', '{word}')")
] + [f"/a{word}" for word in WORDS]


def loaded(root, content):
    (path := root / "flow.yaml").write_bytes(content)
    return load("flow", library.read(root, path), root, {})


def damaged(random, tree, keys=()):
    if random.random() < 0.25:
        return damaged_text(random, json.dumps(tree, indent=1))
    return json.dumps(damaged_tree(random, tree, keys), ensure_ascii=random.random() < 0.5).encode()


def around(kind, stage):
    stages = {} if kind in kinds.ORIGINS else {"in": {"type": "files", "path": "in"}}
    stages["it"] = stage
    if kind not in (*kinds.DESTINATIONS, "trash"):
        stages["out"] = {"type": "trash"}
    return json.dumps({"parameters": {"most": 5}, "stages": stages}).encode()


def test_the_undamaged_files_are_good(site):
    assert STAGES.keys() == kinds.KINDS.keys()
    for kind, settings in STAGES.items():
        assert loaded(site.root, around(kind, {"type": kind, **settings})).nodes["it"].type == kind
    assert list(loaded(site.root, json.dumps(FLOW).encode()).nodes) == ["in", "used/few", "out"]
    site.write("bulk/a.yaml", json.dumps(MAPPING))
    assert load_mapping(site.root, "a").nested


@fuzzed(200)
def test_a_stage(site, random):
    kind = random.choice(list(STAGES))
    keys = [*kinds.kind(kind).__struct_fields__, *COMMON]
    stage = damaged_tree(random, STAGES[kind], keys) | {"type": kind}
    stage |= {random.choice(keys): random.choice(WORDS) for _ in range(random.randrange(2))}
    with read_or_refused():
        assert loaded(site.root, around(kind, stage)).identity


@fuzzed(100)
def test_a_flow_and_its_fragments(site, random):
    with read_or_refused():
        assert loaded(site.root, damaged(random, FLOW, [*COMMON, *FLOW, "outputs"])).identity


@fuzzed(100)
def test_a_bulk_mapping(site, random):
    site.write("bulk/a.yaml", damaged(random, MAPPING, ["value", "sameAs", "url", "ex:a", "@id", "type"]))
    with read_or_refused():
        assert load_mapping(site.root, "a").top


@pytest.fixture
def exports(shared):
    found = [json.loads(path.read_bytes()) for path in sorted(shared.glob("flows/streamsets/*.json"))]
    return [own if "pipelineConfig" in own else {"pipelineConfig": own} for own in found]


@fuzzed(25)
def test_a_streamsets_export(site, exports, random):
    pipeline = dict(random.choice(exports)["pipelineConfig"])
    stages = pipeline["stages"] = list(pipeline["stages"])
    at = random.randrange(len(stages))
    if random.random() < 0.2:
        pipeline = damaged_tree(random, pipeline)
    else:
        settings = {own["name"]: own.get("value") for own in stages[at]["configuration"]}
        settings = damaged_tree(random, settings, words=WORDS + EXPRESSIONS)
        stages[at] = stages[at] | {"configuration": [{"name": k, "value": v} for k, v in settings.items()]}
    export = site.write("export.json", json.dumps({"pipelineConfig": pipeline}))
    with read_or_refused():
        imported = import_export(WorkspaceFolder(site.root, date(2025, 6, 1)), export, "a", overwrite=True)
        assert (site.root / imported.path).is_file()
        library.read(site.root, site.root / imported.path)


def nested(depth, handed, outputs="inner"):
    """Each fragment uses the next."""
    fragments = {
        f"f{n}": {
            "parameters": {"a": None},
            "stages": {"inner": {"type": "fragment", "use": f"f{n + 1}", "with": {"a": handed}}},
            "outputs": {"out": outputs},
        }
        for n in range(depth)
    }
    last = {"parameters": {"a": None}, "stages": {"few": {"type": "keep", "fields": "${a}"}}}
    used = {"type": "fragment", "use": "f0", "with": {"a": "x"}}
    flow = json.loads(around("fragment", used)) | {"fragments": fragments | {f"f{depth}": last}}
    return json.dumps(flow).encode()


@pytest.mark.parametrize(
    ("depth", "handed", "said"),
    [(400, "${a}", "nested"), (45, "${a}${a}", "larger"), (45, ["${a}", "${a}"], "larger")],
)
def test_fragments_that_multiply_are_refused(site, depth, handed, said):
    with pytest.raises(headwater.ConfigError, match=said):
        loaded(site.root, nested(depth, handed))


def test_lanes_that_part_and_meet_in_every_fragment(site):
    [lane] = loaded(site.root, nested(45, "${a}", ["inner", "inner"])).nodes["out"].inputs
    assert lane.stage == "it/" + "inner/" * 45 + "few"
