"""Checking a stream of JSON-LD documents, one a line, each alone.

    rules = load_rules(workspace_root, shapes_path)        picklable; rules.fingerprint names them
    ids = UniqueIds()
    for line in read_lines(stream):                        or check_lines(rules, chunk) in a worker
        checked = ids.check(check_line(rules, line, triples=True))

The shapes are compiled once in each process.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import quote

import msgspec

from headwater.linked.contexts import Contexts, Json
from headwater.linked.explain import explain
from headwater.linked.failure import Failure, RefusedError
from headwater.linked.jsonld import Parser, not_absolute
from headwater.linked.lines import LINE_BYTES, Line, read_lines
from headwater.linked.rules import MAIN_TYPES, Rules, compiled, load_rules
from headwater.linked.terms import SCHEMA, TYPE, Graph, Term, is_absolute
from headwater.model.limits import MIB

__all__ = [
    "LINE_BYTES",
    "NODE_PREFIX",
    "Checked",
    "Failure",
    "Line",
    "Rules",
    "UniqueIds",
    "check_line",
    "check_lines",
    "load_rules",
    "read_lines",
]

# Blank nodes become IRIs that start so: Oxigraph's loaders rename real ones, which then cannot be found.
NODE_PREFIX = "urn:headwater:node:"


class Checked(msgspec.Struct, frozen=True, omit_defaults=True):
    line: int
    valid: bool
    # The string under the top-level key `@id`. A valid document lacks one only without the Geoconnex rules.
    id: str | None
    failures: tuple[Failure, ...]
    # N-Triples, each line ending in " .\n", with no repeats; only when asked for, and only if valid.
    triples: bytes = b""


def check_line(rules: Rules, line: Line, *, triples: bool = False, scope: str = "") -> Checked:
    """All but whether the `@id` is unique.

    Blank nodes are named by `scope` and the line's bytes, so the same line always gives the same triples.
    """
    return _checker(rules).check(line, triples, scope)


def check_lines(
    rules: Rules, lines: Iterable[Line], *, triples: bool = False, scope: str = ""
) -> list[Checked]:
    """A task for a worker process."""
    check = _checker(rules).check
    return [check(line, triples, scope) for line in lines]


class UniqueIds:
    """The first line to give an `@id` keeps it, valid or not."""

    def __init__(self, unit: str = "Line") -> None:
        self._unit = unit
        self._lines: dict[bytes, int] = {}

    def repeat(self, name: str | None, line: int) -> Failure | None:
        if name is None:
            return None
        first = self._lines.setdefault(blake2b(name.encode(), digest_size=15).digest(), line)
        return (
            None
            if first == line
            else Failure("unique", f"{self._unit} {first} has the same @id.", "@id", name)
        )

    def check(self, checked: Checked) -> Checked:
        if failure := self.repeat(checked.id, checked.line):
            return Checked(checked.line, False, checked.id, (*checked.failures, failure))
        return checked


class _Checker:
    def __init__(self, rules: Rules) -> None:
        self._geoconnex = rules.geoconnex
        self._parser = Parser(Contexts(dict(rules.contexts)))
        self._validator = compiled(rules.shapes)

    def check(self, line: Line, triples: bool, scope: str) -> Checked:
        name = None
        failures: list[Failure] = []
        try:
            if line.text is None:
                raise RefusedError("length", f"The line is longer than {LINE_BYTES // MIB} MiB.")
            document = self._decode(line.text)
            if isinstance(document, dict) and isinstance(document.get("@id"), str):
                name = document["@id"]
            if self._geoconnex:
                failures += _id_failures(name)
            graph, bad = self._parser.graph(document)
            if self._geoconnex:
                failures += _graph_failures(graph, None if failures else name)
            if results := self._validator.validate(graph):
                failures += explain(results, graph, f"<{name}>", self._validator.shapes)
            if triples and not failures:
                return Checked(line.number, True, name, (), _n_triples(graph, bad, scope, line.text))
        except RefusedError as refusal:
            failures += [refusal.failure] if refusal.failure not in failures else []
        except RecursionError:
            failures.append(Failure("length", "The document is nested too deeply."))
        return Checked(line.number, not failures, name, tuple(failures))

    def _decode(self, text: bytes) -> Json:
        document = self._parser.decode(text)
        if isinstance(document, dict):
            return document
        if self._geoconnex or not isinstance(document, list) or {*map(type, document)} - {dict}:
            raise RefusedError(
                "json", "The line is not a JSON object.", "", text[:200].decode(errors="replace")
            )
        return document


_checker = lru_cache(maxsize=8)(_Checker)


def _id_failures(name: str | None) -> list[Failure]:
    if name is None:
        return [Failure("id", "The document needs a string under the key @id, at the top.", "@id")]
    return [] if is_absolute(name) else [Failure("id", not_absolute(name), "@id", name[:200])]


def _graph_failures(graph: Graph, name: str | None) -> list[Failure]:
    failures = []
    if name and "://" not in name and graph.nodes and f"<{name}>" not in graph.nodes:
        failures.append(Failure("id", "Write the @id in full, with no prefix.", "@id", name[:200]))
    kinds = graph.inverse(TYPE)
    if kinds.keys().isdisjoint(MAIN_TYPES):
        message = "No node has the type schema:Place or schema:Dataset."
        if any(kind.startswith("<http://schema.org/") for kind in kinds):
            message += f" Use {SCHEMA}, not http://schema.org/."
        failures.append(Failure("type", message, "@type"))
    return failures


def _n_triples(graph: Graph, bad: Collection[Term], scope: str, text: bytes) -> bytes:
    stem = f"<{NODE_PREFIX}{blake2b(scope.encode() + b' ' + text, digest_size=12).hexdigest()}:"
    names: dict[Term, Term] = {}
    for subject, _, value in graph.triples:
        if subject[0] == "_" and subject not in names:
            names[subject] = f"{stem}{len(names)}>"
        if value[0] == "_" and value not in names:
            names[value] = f"{stem}{len(names)}>"
    triples = graph.triples
    if bad:
        # A type or a key such as "site name" is percent-encoded. A type that is still no IRI says nothing.
        mended = {term: quote(term[1:-1], safe=":/#") for term in bad}
        names |= {term: f"<{iri}>" for term, iri in mended.items() if is_absolute(iri)}
        lost = {term for term in bad if term not in names}
        triples = {(s, names.get(p, p), o): None for s, p, o in triples if p not in lost and o not in lost}
    name = names.get
    return "".join([f"{name(s, s)} {p} {name(o, o)} .\n" for s, p, o in triples]).encode()
