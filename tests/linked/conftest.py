import json
import logging
import warnings
from functools import cache

import pytest

from headwater.linked.documents import Line, check_line, load_rules

PREFIXES = """
@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix ex: <http://example.org/> . @prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
"""


@pytest.fixture
def place():
    """A valid document, to be spoilt."""
    return {
        "@context": {"schema": "https://schema.org/", "gsp": "http://www.opengis.net/ont/geosparql#"},
        "@id": "https://geoconnex.us/test/1",
        "@type": "schema:Place",
        "schema:name": "Weir",
        "gsp:hasGeometry": {"gsp:asWKT": {"@type": "gsp:wktLiteral", "@value": "POINT (1 2)"}},
    }


@pytest.fixture
def check():
    built_in = load_rules()

    def run(document, rules=built_in):
        text = document if isinstance(document, bytes) else json.dumps(document).encode()
        return check_line(rules, Line(1, text), triples=True)

    return run


@pytest.fixture
def shapes(tmp_path):
    """Rules from Turtle, which starts on line 4 of its file."""

    def load(turtle):
        path = tmp_path / "shapes.ttl"
        path.write_text(PREFIXES + turtle)
        return load_rules(shapes=path)

    return load


@pytest.fixture
def oracle(caplog):
    """Whether pySHACL finds that a document conforms, and the graph that rdflib made of it."""
    import pyshacl
    import rdflib

    caplog.set_level(logging.CRITICAL, "rdflib")
    parsed = cache(lambda turtle: rdflib.Graph().parse(data=turtle, format="turtle"))

    def judge(document, rules):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            graph = rdflib.Graph().parse(data=json.dumps(document), format="json-ld")
            return pyshacl.validate(graph, shacl_graph=parsed(rules.shapes[0].turtle))[0], graph

    return judge
