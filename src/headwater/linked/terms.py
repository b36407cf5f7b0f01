"""RDF terms and small graphs. A term is its N-Triples spelling, which is quick to hash, compare and write."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import pyoxigraph

Term = str
Triple = tuple[Term, Term, Term]

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
XSD = "http://www.w3.org/2001/XMLSchema#"
SH = "http://www.w3.org/ns/shacl#"
SCHEMA = "https://schema.org/"
GSP = "http://www.opengis.net/ont/geosparql#"
HYF = "https://www.opengis.net/def/schema/hy_features/hyf/"
DCTERMS = "http://purl.org/dc/terms/"
PREFIXES = {"rdf": RDF, "rdfs": RDFS, "xsd": XSD, "sh": SH, "schema": SCHEMA, "gsp": GSP, "hyf": HYF}

TYPE = f"<{RDF}type>"
FIRST, REST, NIL = f"<{RDF}first>", f"<{RDF}rest>", f"<{RDF}nil>"
STRING, LANG_STRING = f"<{XSD}string>", f"<{RDF}langString>"
_SUBCLASS_OF = f"<{RDFS}subClassOf>"
_LOCAL_NAME = re.compile(r"[\w.-]+")
NO_PROPERTIES: Mapping[Term, Sequence[Term]] = {}


class Literal(NamedTuple):
    text: str
    datatype: Term
    language: str = ""


def literal(term: Term) -> Literal | None:
    if term[0] != '"':
        return None
    quoted, _, tail = term.rpartition('"')
    # The escapes that Oxigraph writes are all JSON's too.
    text = msgspec.json.decode(quoted + '"') if "\\" in quoted else quoted[1:]
    if tail.startswith("@"):
        return Literal(text, LANG_STRING, tail[1:])
    return Literal(text, tail[2:] or STRING)


def is_absolute(iri: str) -> bool:
    try:
        pyoxigraph.NamedNode(iri)
    except ValueError:
        return False
    return True


def spelt(quads: Iterable[pyoxigraph.Quad]) -> dict[Triple, None]:
    """The distinct triples, in order."""
    return {(str(quad.subject), str(quad.predicate), str(quad.object)): None for quad in quads}


def short(term: Term, prefixes: Mapping[str, str] = PREFIXES) -> str:
    """A term as a person would write it."""
    if term[0] == "_":
        return "a node with no @id"
    if value := literal(term):
        text = value.text if len(value.text) <= 60 else value.text[:59] + "…"
        if value.datatype in (f"<{XSD}integer>", f"<{XSD}decimal>", f"<{XSD}boolean>"):
            return text
        if value.language or value.datatype == STRING:
            return f'"{text}"' + (value.language and f"@{value.language}")
        return f'"{text}"^^{short(value.datatype, prefixes)}'
    for prefix, namespace in prefixes.items():
        if term.startswith(namespace, 1) and _LOCAL_NAME.fullmatch(name := term[len(namespace) + 1 : -1]):
            return f"{prefix}:{name}"
    return term if len(term) <= 200 else term[:199] + "…"


class Graph:
    """Distinct triples, indexed by subject, and by predicate when that is first asked for."""

    def __init__(self, triples: Collection[Triple]) -> None:
        self.triples = triples
        self.nodes: dict[Term, dict[Term, list[Term]]] = {}
        self._inverses: dict[Term, dict[Term, list[Term]]] = {}
        self._instances: Mapping[Term, Collection[Term]] | None = None
        nodes = self.nodes
        for subject, predicate, value in triples:
            if (properties := nodes.get(subject)) is None:
                nodes[subject] = {predicate: [value]}
            elif predicate in properties:
                properties[predicate].append(value)
            else:
                properties[predicate] = [value]

    def values(self, subject: Term, predicate: Term) -> Sequence[Term]:
        return self.nodes.get(subject, NO_PROPERTIES).get(predicate, ())

    def inverse(self, predicate: Term) -> Mapping[Term, Sequence[Term]]:
        """Each value of the predicate, with the subjects that have it."""
        found = self._inverses.get(predicate)
        if found is None:
            found = self._inverses[predicate] = {}
            for subject, properties in self.nodes.items():
                if predicate in properties:
                    for value in properties[predicate]:
                        found.setdefault(value, []).append(subject)
        return found

    def instances(self) -> Mapping[Term, Collection[Term]]:
        """The nodes of each class, with those of the classes that this graph puts under it."""
        if self._instances is None:
            self._instances = typed = self.inverse(TYPE)
            if self.inverse(_SUBCLASS_OF):
                inherited: dict[Term, dict[Term, None]] = {}
                for kind, nodes in typed.items():
                    for above in self._above([kind]):
                        inherited.setdefault(above, {}).update(dict.fromkeys(nodes))
                self._instances = inherited
        return self._instances

    def is_a(self, node: Term, kind: Term) -> bool:
        kinds = self.values(node, TYPE)
        return kind in kinds or (bool(self.inverse(_SUBCLASS_OF)) and kind in self._above(kinds))

    def _above(self, kinds: Iterable[Term]) -> list[Term]:
        return reachable(kinds, lambda each: self.values(each, _SUBCLASS_OF))


def reachable(starts: Iterable[Term], step: Callable[[Term], Iterable[Term]]) -> list[Term]:
    """The starts, and all that any number of steps lead to."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:
        for neighbour in step(node):
            if neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found
