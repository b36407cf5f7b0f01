"""The same verdicts as pySHACL, and from the built-in shape as from Geoconnex's own."""

import copy
import csv
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib import RDF, URIRef

from headwater.linked.documents import load_rules

XSD = "http://www.w3.org/2001/XMLSchema#"
AGENT = {"@type": "Organization", "name": "Survey", "url": "https://example.org", "email": "a@example.org"}
DATASET = {
    "@type": "Dataset",
    "name": "Flow",
    "provider": AGENT,
    "publisher": AGENT | {"@type": "Person"},
    "temporalCoverage": "2020-01-01/..",
    "about": {"@id": "https://example.org/other"},
    "variableMeasured": {"name": "Flow", "measurementMethod": {"name": "Weir"}},
    "distribution": [[{"@type": "DataDownload", "contentUrl": "https://example.org/flow.csv"}]],
}
PLACE = {
    "@context": {
        "@vocab": "https://schema.org/",
        "gsp": "http://www.opengis.net/ont/geosparql#",
        "hyf": "https://www.opengis.net/def/schema/hy_features/hyf/",
        "ignored": None,
    },
    "@id": "https://geoconnex.us/test/1",
    "@type": "Place",
    "name": "Weir",
    "gsp:hasGeometry": {"gsp:asWKT": {"@type": "gsp:wktLiteral", "@value": "POINT (1 2)"}},
    "subjectOf": DATASET,
}
KEYS = """name description url email identifier keywords license isAccessibleForFree provider publisher about
    subjectOf sameAs distribution contentUrl encodingFormat variableMeasured measurementMethod propertyID
    unitText unitCode measurementTechnique temporalCoverage gsp:hasGeometry gsp:asWKT hyf:HydroLocationType
    creator hyf:containingCatchment http://purl.org/dc/terms/accrualPeriodicity
    http://purl.org/dc/terms/conformsTo http://qudt.org/schema/qudt/hasQuantityKind
    ignored""".split()  # noqa: SIM905
TYPES = """Place Dataset Person Organization GovernmentOrganization ResearchOrganization DataDownload
    publisher Thing""".split()  # noqa: SIM905
VALUES = [
    *("text", "", "../2020-01-01", 5, 25.0, 2.5, True, None, [], {}, ["a", 1], [["a"], "b"], AGENT, DATASET),
    {"@value": "text", "@language": "en"},
    {"@value": "https://example.org", "@type": f"{XSD}anyURI"},
    {"@value": "true", "@type": f"{XSD}boolean"},
    {"@value": "text", "@type": f"{XSD}string"},
    {"@value": None},
    {"@list": ["a"]},
    {"@set": ["a"]},
    {"@id": "https://example.org/other"},
    {"@id": "https://example.org/other", "@type": "Thing"},
    {"@id": "https://geoconnex.us/test/1"},
    {"@id": "_:shared", "name": "Shared"},
    {"@id": "_:shared"},
    {"@context": None, "name": "lost", "inner": {"@type": "https://schema.org/Place"}},
    {"@reverse": {"subjectOf": {"@type": "Place"}}},
]
# A document with one of these may be refused where pySHACL passes it, but never the other way about.
TRAPS = [
    *(
        ("@id", name)
        for name in ("relative", "https://example.org/a b", "https://example.org/a|b", "", "@odd", 5)
    ),
    *(("@type", kind) for kind in ("two words", "a|b", 5)),
    ("@graph", [{"@type": "Place"}]),
    ("@context", None),
    ("@context", {"@vocab": None}),
    ("@context", {"name": None}),
    ("@context", {"@language": "en"}),
    ("@context", {"@base": "https://example.org/", "sameAs": {"@type": "@id"}}),
    ("@included", [{"@type": "Dataset"}]),
    ("two words", {"@type": "Person"}),
    ("_:key", {"@type": "Place"}),
    ("name", {"@value": "text", "@language": "not a tag"}),
    ("name", {"@value": "text", "@type": "relative"}),
]
SETTINGS = st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)) | st.tuples(
    st.just("@type"), st.lists(st.sampled_from(TYPES), max_size=2)
)


def nodes(value):
    if isinstance(value, list):
        for item in value:
            yield from nodes(item)
    elif isinstance(value, dict) and not value.keys() & {"@value", "@list", "@set"}:
        yield value
        yield from nodes([child for key, child in value.items() if key[0] != "@"])


@st.composite
def mutated(draw, changes):
    document = json.loads(json.dumps(PLACE))
    for _ in range(draw(st.integers(1, 3))):
        choices = list(nodes(document))
        node = choices[draw(st.integers(0, len(choices) - 1))]
        if node and draw(st.integers(0, 3)) == 0:
            del node[draw(st.sampled_from(sorted(node)))]
        else:
            key, value = draw(changes)
            node[key] = json.loads(json.dumps(value))
    return document


@pytest.fixture
def theirs(shared):
    return load_rules(shapes=shared / "geoconnex/geoconnex.ttl")


def passes_geoconnex(document, oracle, rules):
    conforms, graph = oracle(document, rules)
    typed = any((None, RDF.type, URIRef(f"https://schema.org/{kind}")) in graph for kind in TYPES[:2])
    return conforms and typed and "@id" in document


def test_the_recorded_verdicts(shared, theirs, check):
    folder = shared / "geoconnex"
    plain = load_rules(shapes=folder / "geoconnex.ttl", geoconnex=False)
    rows = list(csv.DictReader((folder / "verdicts.csv").read_text().splitlines()))
    assert len(rows) == 25
    for row in rows:
        text = (folder / row["file"]).read_bytes()
        assert check(text, plain).valid == (row["pyshacl_conforms"] == "true"), row
        assert check(text, theirs).valid == check(text).valid == (row["geoconnex_verdict"] == "valid"), row
        if row["geoconnex_verdict"] == "valid":
            assert check(text).triples.count(b"\n") == int(row["rdflib_triples"]), row


def test_mutated_documents(theirs, check, oracle):
    @settings(max_examples=400)
    @given(mutated(SETTINGS))
    def agree(document):
        assert (
            check(document).valid
            == check(document, theirs).valid
            == passes_geoconnex(document, oracle, theirs)
        )

    agree()


def test_no_trap_lets_a_bad_document_pass(check, oracle):
    rules = load_rules()

    @settings(max_examples=400)
    @given(mutated(st.sampled_from(TRAPS) | SETTINGS))
    def refuse(document):
        assert not check(document).valid or passes_geoconnex(document, oracle, rules)

    refuse()


def test_the_built_in_shape_agrees_on_every_single_change(theirs, check):
    verdicts = set()
    changes = [*itertools.product(KEYS, VALUES), *(("@type", kind) for kind in TYPES)]
    for index, (key, value) in itertools.product(range(len(list(nodes(PLACE)))), changes):
        document = json.loads(json.dumps(PLACE))
        list(nodes(document))[index][key] = value
        verdicts.add(valid := check(document).valid)
        assert valid == check(document, theirs).valid, (index, key, value)
    assert verdicts == {True, False}


def test_the_built_in_shape_agrees_on_periods(theirs, check):
    ends = ["", "..", ".", "2020", "2020-01-31", "2020-01-31T01:02", " 2020-01-31", "..\n", "\n", "../.."]
    ends += [f"2020-01-31T01:02:03{rest}" for rest in ("", "Z", "-05:00", "+0500", ".5Z")]
    document = copy.deepcopy(PLACE)
    for period in [*ends, *map("/".join, itertools.product(ends, ends))]:
        document["subjectOf"]["temporalCoverage"] = period
        assert check(document).valid == check(document, theirs).valid, period


CONSTRAINTS = [
    *(f"sh:datatype xsd:{name}" for name in ("integer", "double", "boolean", "date", "dateTime", "decimal")),
    *("sh:in (25 2.5e0 'a' ex:a)", "sh:hasValue 25.0e0", "sh:hasValue 25", "sh:pattern '^2.*5(.0)?$'"),
    *("sh:pattern 'A' ; sh:flags 'i'", "sh:minLength 2", "sh:maxLength 3", "sh:languageIn ('en')"),
    *("sh:uniqueLang true", "sh:equals ex:q", "sh:disjoint ex:q", "sh:minCount 2", "sh:maxCount 1"),
    *("sh:class ex:T", "sh:nodeKind sh:BlankNodeOrIRI", "sh:not [ sh:nodeKind sh:Literal ]"),
    "sh:or ([ sh:datatype xsd:string ] [ sh:class ex:T ])",
    "sh:xone ([ sh:nodeKind sh:Literal ] [ sh:minLength 2 ])",
    "sh:qualifiedValueShape [ sh:nodeKind sh:Literal ] ; sh:qualifiedMinCount 1 ; sh:qualifiedMaxCount 2",
    "sh:node [ sh:closed true ; sh:ignoredProperties (rdf:type) ]",
]
TERMS = [
    *(25, 25.0, 2.5, -3, True, "a", "abcd", {"@id": "ex:a"}, {"@type": "ex:T"}, {"ex:p": "a"}),
    *({"@value": "a", "@language": tag} for tag in ("en", "EN-gb", "cy")),
    *({"@value": day, "@type": f"{XSD}date"} for day in ("2024-02-29", "2023-02-29")),
    {"@value": "2024-02-29T10:00:00Z", "@type": f"{XSD}dateTime"},
    {"@value": "2.50", "@type": f"{XSD}decimal"},
    {"@value": "x", "@type": f"{XSD}integer"},
]


def test_other_shapes(shapes, check, oracle):
    values = st.lists(st.sampled_from(TERMS), max_size=3)
    paths = ["ex:p", "(ex:p ex:p)", "[ sh:alternativePath (ex:p ex:q) ]", "[ sh:oneOrMorePath ex:p ]"]

    @settings(max_examples=400)
    @given(st.sampled_from(CONSTRAINTS), st.just("ex:p") | st.sampled_from(paths), values, values)
    def agree(constraint, path, first, second):
        rules = shapes(f"ex:S sh:targetNode ex:it ; sh:property [ sh:path {path} ; {constraint} ] .")
        document = {"@context": {"ex": "http://example.org/"}, "@id": "ex:it", "ex:p": first, "ex:q": second}
        assert check(document, rules).valid == oracle(document, rules)[0]

    agree()
