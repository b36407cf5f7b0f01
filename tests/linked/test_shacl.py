"""What the W3C's tests leave out: recursion, refusals, and the words of a failure."""

import pytest

from headwater import ConfigError, UsageError
from headwater.linked.explain import FAILURES
from headwater.linked.terms import XSD
from headwater.linked.xsd import compare, value_of

IT = {"@context": {"@vocab": "http://example.org/"}, "@id": "http://example.org/it"}


def test_a_failure_gives_the_innermost_cause_once(place, check):
    dataset = {
        "@type": "schema:Dataset",
        "schema:name": "Flow",
        "schema:provider": {"@type": "schema:Person"},
    }
    (failure,) = check(place | {"schema:subjectOf": dataset}).failures
    assert str(failure) == "schema:subjectOf/schema:provider/schema:name: A value is required."
    assert (failure.constraint, failure.property) == ("minCount", "https://schema.org/name")


def test_choices_are_spelt_out(place, check):
    dataset = {"schema:name": "Flow", "schema:provider": {"schema:name": "Survey", "schema:url": 5}}
    types, url = check(place | {"schema:subjectOf": dataset}).failures
    assert types.message.startswith("The node has none of the types schema:GovernmentOrganization, ")
    assert (
        url.message == "5 fits none of the choices: it is not a plain string; it is not a valid xsd:anyURI."
    )


def test_the_failures_of_one_document_are_limited(place, check):
    failures = check(place | {"schema:name": list(range(500))}).failures
    assert (len(failures), failures[-1].constraint) == (FAILURES + 1, "more")


def test_recursive_shapes(shapes, check):
    rules = shapes("""
        ex:S sh:targetNode ex:it ; sh:or (ex:Named [ sh:path ex:spare ; sh:minCount 1 ]) ;
            sh:property [ sh:path ex:friend ; sh:node ex:Named ] .
        ex:Named sh:property [ sh:path ex:knows ; sh:node ex:Named ; sh:minCount 1 ],
            [ sh:path ex:name ; sh:minCount 1 ] .""")
    friend = {"@id": "_:friend", "name": "B", "knows": {"@id": IT["@id"]}}
    document = IT | {"spare": 1, "knows": friend, "friend": {"@id": "_:friend"}}
    assert check(document | {"name": "A"}, rules).valid
    assert [failure.path for failure in check(document, rules).failures] == ["ex:name"]


def test_a_pattern_has_a_time_limit(shapes, check, monkeypatch):
    monkeypatch.setattr("headwater.model.limits.PATTERN_SECONDS", 0.05)
    rules = shapes('[] sh:targetNode ex:it ; sh:path ex:name ; sh:pattern "^(a|a)+$" ; sh:flags "i" .')
    assert check(IT | {"name": "Aa"}, rules).valid
    with pytest.raises(UsageError, match="took longer"):
        check(IT | {"name": "a" * 50 + "!"}, rules)


def test_patterns_with_unicode_classes(shapes, check):
    rules = shapes(r'[] sh:targetNode ex:it ; sh:path ex:name ; sh:pattern "^\\p{Lu}" .')
    assert [check(IT | {"name": name}, rules).valid for name in ("Élan", "élan")] == [True, False]


@pytest.mark.parametrize(
    ("turtle", "said"),
    [
        ('sh:sparql [ sh:select "SELECT $this {}" ]', "sh:s.* belongs to SHACL-SPARQL"),
        ("sh:rule []", "sh:rule belongs to SHACL's advanced features"),
        ("sh:target []", "sh:target belongs to"),
        ("sh:js []", "sh:js belongs to SHACL-JS"),
        ("sh:entailment ex:rdfs", "sh:entailment belongs to inference"),
        ("sh:singleLine true", "sh:singleLine is not in SHACL Core"),
        ("sh:mincount 1", "Did you mean 'sh:minCount'"),
        ("<http://www.w3.org/2002/07/owl#imports> ex:other", "owl:imports"),
        ("sh:minCount 1", "has no sh:path"),
        ("sh:property [ sh:minLength 1 ]", "has no sh:path"),
        ('sh:path ex:p ; sh:minCount "1"', "whole number"),
        ("sh:path ex:p, ex:q", "sh:path twice"),
        ("sh:path []", "Give a property"),
        ("sh:path _:p . _:p sh:inversePath _:p", "contain itself"),
        ('sh:pattern "("', "regular expression"),
        ("sh:in ex:list", "Give a list"),
        ("sh:nodeKind sh:Iri", "Use one of"),
        ("sh:class nothing:here", "Turtle"),
    ],
)
def test_shapes_that_are_refused(shapes, turtle, said):
    with pytest.raises(ConfigError, match=said) as refused:
        shapes(f"ex:S sh:targetClass ex:C ;\n{turtle} .")
    assert refused.value.place.line == 5


@pytest.mark.parametrize(
    ("datatype", "first", "second", "order"),
    [
        ("integer", "9", "10", -1),
        ("byte", "1", "128", None),
        ("double", "2.5E1", "25", 0),
        ("double", "NaN", "1", None),
        ("date", "-0044-03-15", "12000-01-01", -1),
        ("date", "2023-02-29", "2024-01-01", None),
        ("dateTime", "2024-01-01T12:00:00+02:00", "2024-01-01T10:00:00Z", 0),
        ("dateTime", "2024-01-01T12:00:00", "2024-01-01T10:00:00Z", None),
        ("dateTime", "2024-01-03T12:00:00", "2024-01-01T10:00:00Z", 1),
        ("time", "09:00:00", "10:00:00.5", -1),
        ("duration", "PT36H", "P1D", 1),
        ("duration", "P1M", "P30D", None),
        ("duration", "P12M", "P1Y", 0),
        ("duration", "P1M1D", "P1M", 1),
        ("duration", "P1M", "P32D", -1),
        ("duration", "P", "P1D", None),
    ],
)
def test_literals_compare_by_value(datatype, first, second, order):
    assert compare(*(value_of(f'"{text}"^^<{XSD}{datatype}>') for text in (first, second))) == order
