import json
from datetime import date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.model.errors import UsageError
from headwater.ontologies.checking import Checker
from headwater.ontologies.example import example_of
from headwater.ontologies.schemas import FIELD_TYPES
from tests.ontologies.samples import SCHEMA, station, stations

POINT = {"type": "Point", "coordinates": [-3.5312847, 50.72]}


def flat(**properties):
    return {"type": "object", "properties": properties}


def documents(site, name):
    return [text for (text,) in site.rows(f"select _document from headwater.trace_{name}")]


@pytest.mark.parametrize("root", [None, True, "reading"])
def test_each_type_of_field_is_a_typed_column(site, root):
    site.api.add_ontology("all-kinds", {f"a {kind}": kind for kind in FIELD_TYPES}, root_node=root)
    values = ["NA", 2**63 - 1, 2, False, "2024-02-29", "2024-01-31T12:00:00.5+01:00", POINT, {"a": 1}, [1]]
    record = {f"a {kind}": value for kind, value in zip(FIELD_TYPES, values, strict=True)}
    key = "all-kinds" if root is True else root
    site.api.insert("all-kinds", [{key: own} if key else own for own in (record, {})])
    full, empty = site.rows("select * exclude (min_x, min_y, max_x, max_y) from all_kinds")
    assert full == (
        *("NA", 2**63 - 1, 2.0, False, date(2024, 2, 29), datetime.fromisoformat("2024-01-31T11:00:00.5")),
        *("POINT (-3.5312847 50.72)", '{"a":1}', "[1]"),
    )
    assert set(empty) == {None}
    assert [field.type for field in site.api.ontology("all-kinds").fields] == list(FIELD_TYPES)


@pytest.mark.parametrize("draft", ["04", "07", None])
def test_the_type_beside_a_reference_is_ignored(site, draft):
    declared = {"$schema": f"http://json-schema.org/draft-{draft}/schema#"} if draft else {}
    site.api.add_ontology("stations", schema={k: v for k, v in SCHEMA.items() if k != "$schema"} | declared)
    site.api.insert("stations", station(1))
    assert site.api.query("from stations").to_dicts() == [
        {"city": "Seville", "id": 1, "bike_stands": None, "available_bikes": None}
    ]


def test_nothing_of_a_document_is_lost_and_a_new_field_is_filled_from_it(site):
    stations(site)
    text = '{"station":{"city":"É\\u0000","id":1,"slope":0.12345678901234567890123,"x":null},"by":[1e2]}'
    site.api.insert("stations", text.encode())
    assert documents(site, "stations") == [text]
    wider = json.loads(json.dumps(SCHEMA))
    wider["datos"]["properties"]["slope"] = {"type": "number"}
    site.api.change_ontology("stations", schema=wider)
    assert site.rows("select id, round(slope, 3) from stations") == [(1, 0.123)]
    wider["datos"]["properties"]["slope"] = {"type": "string"}
    with pytest.raises(UsageError, match=r"does not fit it: station/slope"):
        site.api.change_ontology("stations", schema=wider)
    assert (site.rows("select typeof(slope) from stations"), documents(site, "stations")) == (
        [("DOUBLE",)],
        [text],
    )


def test_defaults_are_filled_in_before_validation(site):
    inner = {"type": "array", "items": flat(unit={"default": "m"})}
    site.api.add_ontology(
        "o", schema=flat(a={"type": "integer", "default": 7}, b=inner) | {"required": ["a"]}
    )
    site.api.insert("o", b'[{"b": [{"v": 1.10}, {"unit": "ft"}]}, {"a": 1}]')
    assert documents(site, "o") == ['{"b":[{"v":1.10,"unit":"m"},{"unit":"ft"}],"a":7}', '{"a":1}']


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (station("1"), "document 2: station/id"),
        ({"station": {"id": 1}}, '"city" is a required'),
        (station(1, bike_stands=-1), "minimum"),
        (station(2**63), "maximum of 9223372036854775807"),
        (7, "not of type"),
        (station(1, deep=json.loads("[" * 70 + "]" * 70)), "nested more than 64"),
    ],
)
def test_one_bad_document_refuses_them_all(site, bad, said):
    stations(site)
    with pytest.raises(UsageError, match=said):
        site.api.insert("stations", [station(1), bad])
    assert site.rows("from stations") == []


def test_members_that_no_column_could_be_named_after(site):
    names = ["a", "A", "_id", "_document", "", "*", "^x$", "@line", 'q"']
    site.api.add_ontology("odd", schema=flat(**dict.fromkeys(names, {"type": "integer"})))  # noqa: RUF024
    site.api.insert("odd", {name: number for number, name in enumerate(names)})
    assert site.rows("from odd") == [tuple(range(len(names)))]
    site.api.add_ontology("any", schema={})
    site.api.insert("any", {"a": [1]})
    assert site.rows('select document from "any"') == [('{"a":[1]}',)]


@pytest.mark.parametrize(
    "schema",
    [
        "",
        "[]",
        "{",
        '{"type": "thing"}',
        '{"properties": {"a": {"$ref": "#/none"}}}',
        "[" * 100_000,
        '{"properties": {"a": {"$ref": "#/datos"}}, "datos": {"properties": 3}}',
    ],
    ids=range(7),
)
def test_a_schema_that_cannot_be_used(site, schema):
    with pytest.raises(UsageError, match="Schema cannot be used"):
        site.api.add_ontology("o", schema=schema)
    assert site.api.ontologies() == []


def test_a_schema_reads_no_other_file(site):
    other = site.write("other.json", '{"type": "integer"}')
    with pytest.raises(UsageError, match="whole in itself"):
        site.api.add_ontology("o", schema=flat(a={"$ref": other.as_uri()}))


@pytest.mark.parametrize("name", ["stations", "STATIONS", "issue", "../x", "_x", "", "new", "a" * 65])
def test_names_that_are_taken_or_unfit(site, name):
    stations(site)
    with pytest.raises(UsageError, match="name"):
        site.api.add_ontology(name, {"a": "string"})
    assert len(site.api.ontologies()) == 1


def test_one_made_again_has_nothing_of_the_old(site):
    stations(site)
    site.api.insert("stations", station(1))
    site.api.remove_ontology("stations")
    assert site.api.add_ontology("stations", {"a": "string"}).documents == 0
    assert (site.rows("from stations"), site.api.devices()[0].write) == ([], [])


@pytest.mark.parametrize(
    "member",
    [
        *FIELD_TYPES.values(),
        {"type": "string", "pattern": r"^[A-Z]{2}\d{1,2} \d[A-Z]{2}$"},
        {"type": "string", "minLength": 12, "maxLength": 14},
        {"type": "string", "format": "email"},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.01},
        {"type": "integer", "minimum": 100, "multipleOf": 7},
        {"type": "integer", "maximum": -5},
        {"type": ["null", "boolean"]},
        {"enum": ["on", "off"]},
        {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True},
        {"oneOf": [{"type": "integer"}, {"type": "string"}]},
        {"allOf": [flat(a={"const": 1}), {"required": ["a", "b"]}]},
        flat(child={"$ref": "#/properties/m"}),
        flat(**{"$date": {"type": "string", "format": "date-time"}}),
    ],
)
def test_a_generated_instance_is_valid(member):
    checker = Checker(json.dumps(flat(m=member, n={}) | {"required": ["m"]}))
    instance = example_of(checker)
    assert (list(checker.faults([instance])), list(instance)) == ([], ["m", "n"])


def test_no_instance_fits_some_schemas():
    with pytest.raises(UsageError, match="No valid instance"):
        example_of(Checker(json.dumps(flat(m={"type": "array", "minItems": 10**9}) | {"required": ["m"]})))


def test_any_valid_document_comes_back(site):
    numbers = st.integers(-(2**63), 2**63 - 1)
    anything = st.recursive(st.none() | st.text() | numbers, lambda own: st.lists(own, max_size=3))
    members = {
        "i": numbers,
        "f": st.floats(allow_nan=False, allow_infinity=False),
        "s": st.text(),
        "x": anything,
    }
    site.api.add_ontology("o", {"i": "integer", "f": "number", "s": "string"})
    sent = []

    @settings(max_examples=15)
    @given(st.lists(st.fixed_dictionaries({}, optional=members), max_size=20))
    def insert(batch):
        sent.extend(batch)
        site.api.insert("o", batch)

    insert()
    assert list(map(json.loads, documents(site, "o"))) == sent
    assert site.rows("from o") == [(own.get("i"), own.get("f"), own.get("s")) for own in sent]


def test_the_commands(site):
    made = site.run("ontology", "add", "air", "site:string", "no2:number", "--required", "site")
    assert made.stdout == "air: 0 documents\n  site: string, required\n  no2: number\n"
    instance = site.run("ontology", "instance", "air").stdout
    lines = site.write("lines.json", '{"site": "é"}\r\n{"site": "b"}\r\n'.encode("utf-16"))
    for file in (site.write("one.json", instance), lines):
        assert site.run("ontology", "insert", "air", file).returncode == 0
    assert "Line 3 is not JSON" in site.run("ontology", "insert", "air", site.write("bad", "{}\n\n{")).stderr
    assert site.run("export", "air", "--to", site.root / "air.csv").returncode == 0
    assert (site.root / "air.csv").read_text().split() == ["site,no2", "site,1.5", "é,", "b,"]
    token = site.run("device", "add", "probe", "--write", "air").stdout.strip()
    assert len(token) == 32
    assert not any(token.encode() in path.read_bytes() for path in site.root.rglob("*") if path.is_file())
    [device] = map(json.loads, site.run("device", "list", "--format", "json").stdout.splitlines())
    assert site.run("device", "revoke", "probe", device["tokens"][0]["id"]).returncode == 0
    assert site.api.devices()[0].tokens[0].revoked_at
    refused = site.run("device", "change", "probe", "--read", "airr")
    assert (refused.returncode, refused.stderr) == (
        2,
        "Error: There is no ontology 'airr'. Did you mean 'air'?\n",
    )
