"""Reading a shapes graph, and refusing what is not well-formed SHACL Core."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pyoxigraph

from headwater.linked.terms import (
    FIRST,
    NIL,
    PREFIXES,
    REST,
    SH,
    TYPE,
    XSD,
    Graph,
    Term,
    Triple,
    literal,
    short,
    spelt,
)
from headwater.model.errors import ConfigError, Place, suggest

_CORE = """
    targetClass targetNode targetSubjectsOf targetObjectsOf path alternativePath inversePath zeroOrMorePath
    oneOrMorePath zeroOrOnePath class datatype nodeKind minCount maxCount minExclusive minInclusive
    maxExclusive maxInclusive minLength maxLength pattern flags languageIn uniqueLang equals disjoint lessThan
    lessThanOrEquals not and or xone node property qualifiedValueShape qualifiedMinCount qualifiedMaxCount
    qualifiedValueShapesDisjoint closed ignoredProperties hasValue in deactivated message severity name
    description order group defaultValue"""
# These say nothing about the data: reports, prefixes, and a draft's word that a W3C test still has.
_INERT = """
    conforms result focusNode resultPath resultMessage resultSeverity sourceConstraintComponent sourceShape
    sourceConstraint value detail declare prefix namespace shapesGraph suggestedShapesGraph nodeShape
    shapesGraphWellFormed"""
_ALLOWED = {f"<{SH}{name}>" for name in (_CORE + _INERT).split()}
_BEYOND = {
    "SHACL-SPARQL": """sparql select ask prefixes parameter optional validator nodeValidator propertyValidator
        labelTemplate ConstraintComponent SPARQLConstraint""",
    "SHACL's advanced features": """rule target expression values condition construct returnType filterShape
        SPARQLFunction SPARQLRule SPARQLTarget SPARQLTargetType TripleRule""",
    "SHACL-JS": "js jsFunctionName jsLibrary jsLibraryURL",
    "inference": "entailment",
}
_FEATURES = {f"<{SH}{name}>": feature for feature, names in _BEYOND.items() for name in names.split()}
_IMPORTS = "<http://www.w3.org/2002/07/owl#imports>"


class ShapeFile(NamedTuple):
    name: str
    turtle: str
    # What its relative IRIs are relative to.
    base: str


class ShapeGraph(Graph):
    def __init__(self, files: Sequence[ShapeFile]) -> None:
        self.prefixes = dict(PREFIXES)
        self._files = {file: self._read(file) for file in files}
        super().__init__({triple: None for triples in self._files.values() for triple in triples})
        self._refuse_extensions()

    def _read(self, file: ShapeFile) -> dict[Triple, None]:
        turtle = pyoxigraph.RdfFormat.TURTLE
        parser = pyoxigraph.parse(file.turtle, turtle, base_iri=file.base, rename_blank_nodes=True)
        try:
            triples = spelt(parser)
        except SyntaxError as error:
            cause = re.sub(r"^Parser error [^:]*: ", "", error.msg).rstrip(".")
            raise ConfigError(
                Place(file.name, error.lineno), cause, "Shapes are written in Turtle."
            ) from None
        self.prefixes |= parser.prefixes
        return triples

    def _refuse_extensions(self) -> None:
        for subject, key, value in self.triples:
            if feature := _FEATURES.get(word := value if key == TYPE else key):
                remedy = "Only SHACL Core is supported: say it in Core, or check it with pySHACL."
                raise self.wrong(subject, key, f"{short(word)} belongs to {feature}", remedy)
        for subject, key, value in self.triples:
            if key.startswith(SH, 1) and key not in _ALLOWED:
                remedy = suggest(short(key), (f"sh:{name}" for name in _CORE.split()), "Remove it.")
                raise self.wrong(subject, key, f"{short(key)} is not in SHACL Core", remedy)
            if key == _IMPORTS and value not in self.nodes and value != f"<{SH}>":
                remedy = "Put a copy of it among the shapes, or remove the import."
                raise self.wrong(subject, key, f"owl:imports of {value} is not followed", remedy)

    def show(self, term: Term) -> str:
        return short(term, self.prefixes)

    def wrong(self, subject: Term, key: Term, problem: str, remedy: str) -> ConfigError:
        """Oxigraph keeps no positions, so the line is found by counting the uses of `key`."""
        for file, triples in self._files.items():
            users = [each for each, predicate, _ in triples if predicate == key]
            if subject in users:
                word = re.compile(rf"^[^#]*?(?:{re.escape(self.show(key))}(?![\w-])|{re.escape(key)})")
                lines = [n for n, text in enumerate(file.turtle.split("\n"), 1) if word.match(text)]
                exact = len(lines) == len(users)
                line = lines[users.index(subject)] if exact else lines[0] if len(lines) == 1 else None
                return ConfigError(Place(file.name, line), problem, remedy)
        return ConfigError(Place(next(iter(self._files)).name), problem, remedy)

    def members(self, head: Term) -> list[Term] | None:
        """None if it is not a list."""
        found, seen = [], set()
        while head != NIL:
            first, rest = self.values(head, FIRST), self.values(head, REST)
            if head in seen or len(first) != 1 or len(rest) != 1:
                return None
            seen.add(head)
            found.append(first[0])
            head = rest[0]
        return found


class Parameter(NamedTuple):
    """One value of one of a shape's properties, read as what it must be."""

    graph: ShapeGraph
    shape: Term
    name: str
    term: Term

    def wrong(self, remedy: str) -> ConfigError:
        problem = f"sh:{self.name} cannot be {self.graph.show(self.term)}"
        return self.graph.wrong(self.shape, f"<{SH}{self.name}>", problem, remedy)

    def iri(self) -> Term:
        if self.term[0] != "<":
            raise self.wrong("Give an IRI.")
        return self.term

    def node(self) -> Term:
        if self.term[0] == '"':
            raise self.wrong("Give a shape.")
        return self.term

    def text(self) -> str:
        if (found := literal(self.term)) is None:
            raise self.wrong("Give text in quotes.")
        return found.text

    def number(self) -> int:
        found = literal(self.term)
        if (
            not found
            or found.datatype != f"<{XSD}integer>"
            or not re.fullmatch(r"\+?[0-9]{1,18}", found.text)
        ):
            raise self.wrong("Give a whole number, 0 or more, with no quotes.")
        return int(found.text)

    def flag(self) -> bool:
        found = literal(self.term)
        if not found or found.datatype != f"<{XSD}boolean>":
            raise self.wrong("Give true or false, with no quotes.")
        return found.text == "true"

    def items(self) -> list["Parameter"]:
        if (members := self.graph.members(self.term)) is None:
            raise self.wrong("Give a list, in round brackets.")
        return [self._replace(term=member) for member in members]

    def beside(self, name: str) -> "Parameter | None":
        return only(self.graph, self.shape, name)


def parameters(graph: ShapeGraph, shape: Term, name: str) -> Iterable[Parameter]:
    return [Parameter(graph, shape, name, term) for term in graph.values(shape, f"<{SH}{name}>")]


def only(graph: ShapeGraph, shape: Term, name: str) -> Parameter | None:
    first, *others = *parameters(graph, shape, name), None
    if len(others) > 1:
        raise graph.wrong(shape, f"<{SH}{name}>", f"a shape has sh:{name} twice", "Keep one.")
    return first
