"""The places where JSON-LD parsers differ, or lose data without a word."""

import json

import pyoxigraph
import pytest

from headwater.linked import jsonld
from headwater.linked.documents import Line, check_line, load_rules

XSD = "http://www.w3.org/2001/XMLSchema#"


def causes(checked):
    return [(failure.constraint, failure.path) for failure in checked.failures]


def values(checked, name):
    quads = pyoxigraph.parse(checked.triples, pyoxigraph.RdfFormat.N_TRIPLES)
    return [quad.object for quad in quads if quad.predicate.value.endswith(name)]


@pytest.mark.parametrize(
    "name", ["site/1", "", "https://geoconnex.us/a b", "https://geoconnex.us/a|b", "a:b> <c"]
)
def test_a_bad_identifier_is_refused_at_any_depth(place, check, name):
    assert causes(check(place | {"@id": name})) == [("id", "@id")]
    checked = check(place | {"schema:subjectOf": {"@id": name, "@type": "schema:Dataset"}})
    assert (causes(checked), checked.failures[0].value) == ([("id", "schema:subjectOf")], name)


def test_the_id_is_under_its_own_key_and_in_full(place, check):
    place["@context"] |= {"id": "@id", "here": "https://geoconnex.us/test/", "@base": "https://geoconnex.us/"}
    for name in ("here:1", "test/1", "_:blank"):
        assert causes(check(place | {"@id": name})) == [("id", "@id")]
    place["id"] = place.pop("@id")
    assert causes(check(place)) == [("id", "@id")]


def test_what_is_under_an_undefined_key_is_ignored(place, check):
    name = place.pop("schema:name")
    assert causes(check(place | {"extra": {"@id": place["@id"], "schema:name": name}})) == [
        ("minCount", "schema:name")
    ]
    place["schema:name"] = name
    assert check(place | {"extra": [{"@id": "a b", "@type": "schema:Dataset"}], "more": 1}).valid
    hidden = {"@context": place["@context"], "@id": place["@id"], "extra": place}
    assert causes(check(hidden)) == [("type", "@type")]


def test_a_key_can_be_defined_in_one_place_only(place, check):
    inner = {"@context": {"@vocab": "https://schema.org/"}, "provider": {"@type": "Person"}}
    checked = check(place | {"provider": {"@type": "schema:Dataset"}, "schema:hasPart": inner})
    assert causes(checked) == [("minCount", "schema:hasPart/schema:provider/schema:name")]


def test_a_named_graph_is_refused(place, check):
    assert causes(check(place | {"@graph": [{"@type": "schema:Dataset"}]})) == [("graph", "@graph")]
    assert check({"@graph": [place]}, load_rules(geoconnex=False)).valid


def test_of_a_repeated_key_only_the_last_counts(place, check):
    text = json.dumps(place)[:-1] + ', "schema:name": null}'
    assert causes(check(text.encode())) == [("minCount", "schema:name")]


@pytest.mark.parametrize("number", [25.0, -25.0, 0.0, 1e20, 1e21, 2.5, -3.5312847, 1e-300])
def test_a_double_stays_one(place, check, number):
    (value,) = values(check(place | {"schema:latitude": number}), "latitude")
    assert (float(value.value), value.datatype.value) == (number, f"{XSD}double")


def test_whole_doubles_keep_their_value_under_other_types(place, check):
    place["@context"] |= {"depth": {"@id": "schema:depth", "@type": f"{XSD}decimal"}}
    assert [value.value for value in values(check(place | {"depth": 25.0}), "depth")] == ["25"]
    place["schema:text"] = {"@type": "@json", "@value": {"a": 25.0}}
    assert [value.value for value in values(check(place), "text")] == ['{"a":25}']


def test_keys_and_types_that_are_not_iris_can_be_loaded(place, check):
    checked = check(place | {"schema:site name": "x", "@type": ["schema:Place", "schema:a b", "Relative"]})
    assert [value.value for value in values(checked, "site%20name")] == ["x"]
    assert [value.value for value in values(checked, "#type")] == ["https://schema.org/Place"]


@pytest.mark.parametrize(
    "value", [{"@language": "e n"}, {"@language": 'a" .'}, {"@type": "a b"}, {"@type": 'a:b"'}]
)
def test_a_bad_literal_is_refused(place, check, value):
    assert causes(check(place | {"schema:text": {"@value": "x", **value}}))[0][0] == "json-ld"


def test_text_comes_through_whole(place, check):
    for text in ('a "b" \\ _:c .\n\t\x00\x7f\u2028é😀', "POINT " + "1" * 2**24):
        place["gsp:hasGeometry"]["gsp:asWKT"]["@value"] = text
        spelt = f"{pyoxigraph.Literal(text)}^^<http://www.opengis.net/ont/geosparql#wktLiteral> .\n"
        assert spelt.encode() in check(place).triples


def test_blank_nodes_are_named_by_their_document(place, check):
    place["gsp:hasGeometry"]["@id"] = "_:shape"
    rules, line = load_rules(), Line(1, json.dumps(place).encode())
    runs = [check(place), check(place), check(place | {"@id": "https://geoconnex.us/test/2"})]
    runs.append(check_line(rules, line, triples=True, scope="other"))
    first, again, *others = (values(checked, "hasGeometry")[0] for checked in runs)
    assert isinstance(first, pyoxigraph.NamedNode)
    assert first == again
    assert first not in others


@pytest.mark.parametrize(
    ("text", "constraint"),
    [
        (b"Starting up", "json"),
        (b'{"a": NaN}', "json"),
        (b'{"a": "\xe9"}', "json"),
        (b"[{}]", "json"),
        (b"{} {}", "json"),
        (b'{"@id": "a:b", "@type": 5}', "json-ld"),
        (b'{"@id": "a:b", "a:c": 1e999}', "type"),
        (b'{"a:b":' * 100_000, "length"),
    ],
    ids=range(8),
)
def test_what_is_not_a_document(check, text, constraint):
    assert [failure.constraint for failure in check(text).failures] == [constraint]


def test_the_limit_on_triples(place, check, monkeypatch):
    monkeypatch.setattr(jsonld, "TRIPLES", 10)
    assert causes(check(place | {"schema:value": list(range(10))})) == [("length", "")]


def test_remote_contexts_come_from_copies(place, check, tmp_path):
    url = "https://example.org/contexts/main"
    filler = {f"term{number}": f"schema:term{number}" for number in range(100)}
    copies = {
        url: ["prefixes", {"@import": "terms", "shape": {"@id": "gsp:hasGeometry", "@context": "inner"}}],
        "https://example.org/contexts/prefixes": {"gsp": place["@context"]["gsp"]},
        "https://example.org/contexts/terms": filler
        | {"schema": "https://schema.org/", "title": "schema:name"},
        "https://example.org/contexts/inner": {"wkt": "gsp:asWKT"},
        "https://example.org/loop": "loop",
    }
    files = {name: tmp_path / f"{number}.json" for number, name in enumerate(copies)}
    for name, context in copies.items():
        files[name].write_text(json.dumps({"@context": context}))
    rules = load_rules(contexts=files)
    document = {
        "@context": url,
        "@id": place["@id"],
        "@type": "schema:Place",
        "shape": {"wkt": "POINT (1 2)"},
    }
    assert causes(check(document, rules)) == [("minCount", "schema:name")]
    assert values(check(document | {"title": "Weir", "term7": "x"}, rules), "term7")
    assert causes(check(document)) == [("context", "@context")]
    assert "itself" in check(place | {"@context": "https://example.org/loop"}, rules).failures[0].message
    assert rules.fingerprint != load_rules().fingerprint
