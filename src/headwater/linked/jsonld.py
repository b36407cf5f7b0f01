"""A JSON-LD document to its graph.

Oxigraph parses it leniently, because its strict parser silently drops a node with a bad identifier, and the
rest could then pass. What a strict parser would drop is judged here. Where the parsers differ, the graph is
the one that rdflib, and so Geoconnex, would check, or the document is refused.
"""

import math
import re
from collections.abc import Collection, Iterable
from itertools import chain, islice

import msgspec
import pyoxigraph

from headwater.linked.contexts import Contexts, Json, objects
from headwater.linked.failure import RefusedError
from headwater.linked.terms import TYPE, XSD, Graph, Term, Triple, is_absolute, literal, short, spelt

TRIPLES = 1_000_000
# Oxigraph's JSON reader holds no string over 16 MiB, and a character can take six bytes.
_LONG_TEXT = 2**21
_STAND_IN = "urn:headwater:stand-in:"
_WHOLE_DOUBLE = re.compile(r'"1\.([01])(\d+)1E-999"\^\^(.*)')
_LANGUAGE = re.compile(r"([a-zA-Z]{1,8}(?:-[a-zA-Z0-9]{1,8})*)(?:--ltr|--rtl)?")


def _number(text: str) -> float | msgspec.Raw:
    """Oxigraph makes an integer of 25.0, so it is handed a stand-in, too small for any real double."""
    number = float(text)
    if number.is_integer() and abs(number) < 1e21:
        return msgspec.Raw(b"1.%d%d1E-999" % (number < 0, abs(number)))
    return number if math.isfinite(number) else msgspec.Raw(text)


_MARKING, _PLAIN = msgspec.json.Decoder(float_hook=_number), msgspec.json.Decoder()
_SORTING = msgspec.json.Encoder(order="sorted")


class Parser:
    def __init__(self, contexts: Contexts) -> None:
        self._contexts = contexts
        self._good_iris: set[Term] = set()

    def decode(self, text: bytes) -> Json:
        # A stand-in could not be taken back out of a JSON literal.
        decoder = _PLAIN if self._contexts.has_json_terms or b'"@json"' in text else _MARKING
        try:
            return decoder.decode(text)
        except UnicodeDecodeError:
            raise RefusedError("json", "The line is not UTF-8.") from None
        except msgspec.DecodeError as error:
            cause = str(error).removeprefix("JSON is malformed: ")
            start = text[:200].decode(errors="replace")
            raise RefusedError(
                "json", f"The line is not JSON: {cause[0].lower()}{cause[1:]}.", "", start
            ) from None

    def graph(self, document: Json) -> tuple[Graph, Collection[Term]]:
        """The graph, and those of its types and predicates that are not IRIs. `document` may be changed."""
        triples = self._triples(document)
        respelt, bad = self._judge(triples)
        if undefined := bad and {key for _, key, _ in triples if key in bad and _is_undefined(key)}:
            triples = self._without(undefined, document, triples)
            respelt, bad = self._judge(triples)
        if bad:
            triples = dict.fromkeys(_sound(triples, bad))
        if respelt:
            triples = {(subject, key, respelt.get(value, value)): None for subject, key, value in triples}
        return Graph(triples), bad

    def _triples(self, document: Json) -> Collection[Triple]:
        try:
            try:
                return _parse(document)
            except SyntaxError as error:
                if "remote context" not in error.msg:
                    raise
                self._contexts.inline(document)
                return _parse(document)
        except SyntaxError as error:
            if error.msg.startswith("Named graphs"):
                problem = "What is under @graph is in a named graph, where no shape sees it."
                raise RefusedError(
                    "graph", f"{problem} Use @included, or nest the nodes.", "@graph"
                ) from None
            raise RefusedError("json-ld", f"The JSON-LD is wrong: {error.msg[:300]}.") from None

    def _judge(self, triples: Collection[Triple]) -> tuple[dict[Term, Term], set[Term]]:
        """The literals that need another spelling, and the terms that are not well formed."""
        if len(self._good_iris) > 20_000:
            self._good_iris.clear()
        respelt, bad = {}, set()
        for term in set(chain.from_iterable(triples)) - self._good_iris:
            if term[-1] == '"' or term[0] == "_":
                continue
            if term[0] == "<":
                if not is_absolute(term[1:-1]):
                    bad.add(term)
                elif len(term) < 500:
                    self._good_iris.add(term)
            elif (spelling := self._spelling(term)) is None:
                bad.add(term)
            elif spelling != term:
                respelt[term] = spelling
        return respelt, bad

    def _spelling(self, term: Term) -> Term | None:
        """Of a literal with a datatype or a language."""
        quoted, _, tail = term.rpartition('"')
        if '"' in quoted[1:].replace("\\\\", "").replace('\\"', ""):
            return None
        if tail.startswith("@"):
            return (tag := _LANGUAGE.fullmatch(tail, 1)) and f'{quoted}"@{tag[1].lower()}'
        if tail[2:] not in self._good_iris:
            if not is_absolute(tail[3:-1]):
                return None
            self._good_iris.add(tail[2:])
        return term

    def _without(
        self, undefined: set[Term], document: Json, triples: Collection[Triple]
    ) -> Collection[Triple]:
        """A key that the context does not define is ignored, with all that is under it."""
        if all(value[0] == '"' and subject[0] != '"' for subject, key, value in triples if key in undefined):
            return dict.fromkeys(triple for triple in triples if triple[1] not in undefined)
        keys = {key[1:-1] for key in undefined}
        places = [(node, key, node[key]) for node in objects(document) for key in keys & node.keys()]
        dropped: Iterable[int] = range(len(places))
        if msgspec.json.encode(document).count(b'"@context"') > 1:
            # With more than one context, a key can be defined in one place and not in another.
            for number, (node, key, value) in enumerate(places):
                node[key] = [value, {"@id": f"{_STAND_IN}{number}"}]
            ends = {end for triple in self._triples(document) if triple[1] in undefined for end in triple}
            dropped = [number for number in dropped if f"<{_STAND_IN}{number}>" in ends]
            for node, key, value in places:
                node[key] = value
        for number in dropped:
            node, key, _ = places[number]
            del node[key]
        triples = self._triples(document)
        if left := next((key for _, key, _ in triples if key in undefined), None):
            raise RefusedError("json-ld", f"The context gives {left[1:-1][:200]} no absolute IRI.")
        return triples


def _parse(document: Json) -> Collection[Triple]:
    """It is encoded afresh, so that of a repeated key only the last counts."""
    text = _SORTING.encode(document)
    long_texts: list[str] = []
    if len(text) > _LONG_TEXT:
        text = _SORTING.encode(_set_aside(document, long_texts))
    try:
        # This is a quarter quicker. It wants keywords first, as sorting puts them unless they have aliases.
        triples = _read(text, pyoxigraph.RdfFormat.STREAMING_JSON_LD)
    except SyntaxError:
        triples = _read(text, pyoxigraph.RdfFormat.JSON_LD)
    if not long_texts and b"1E-999" not in text:
        return triples
    return {(_restored(s, long_texts), p, _restored(o, long_texts)): None for s, p, o in triples}


def _read(text: bytes, profile: pyoxigraph.RdfFormat) -> Collection[Triple]:
    quads = pyoxigraph.parse(text, profile, lenient=True, without_named_graphs=True)
    triples = spelt(islice(quads, TRIPLES))
    if next(quads, None) is not None:
        raise RefusedError("length", f"The document has more than {TRIPLES:,} triples.")
    return triples


def _set_aside(value: Json, long_texts: list[str]) -> Json:
    if isinstance(value, dict):
        if any(len(key) > _LONG_TEXT for key in value):
            raise RefusedError("length", f"A key is longer than {_LONG_TEXT:,} characters.")
        return {key: _set_aside(child, long_texts) for key, child in value.items()}
    if isinstance(value, list):
        return [_set_aside(child, long_texts) for child in value]
    if isinstance(value, str) and len(value) > _LONG_TEXT:
        long_texts.append(value)
        return f"{_STAND_IN}text:{len(long_texts) - 1}"
    return value


def _restored(term: Term, long_texts: list[str]) -> Term:
    if whole := _WHOLE_DOUBLE.fullmatch(term):
        fraction = ".0" if whole[3] == f"<{XSD}double>" else ""
        return f'"{"-" * int(whole[1])}{whole[2]}{fraction}"^^{whole[3]}'
    if long_texts and _STAND_IN in term:
        quoted, _, tail = term.rpartition('"')
        for number, text in enumerate(long_texts):
            if quoted == f'"{_STAND_IN}text:{number}':
                return f"{pyoxigraph.Literal(text)}{tail}"
        raise RefusedError("length", f"Only a text value can be longer than {_LONG_TEXT:,} characters.")
    return term


def _is_undefined(key: Term) -> bool:
    return ":" not in key or key.startswith("<_:")


def _sound(triples: Iterable[Triple], bad: set[Term]) -> Iterable[Triple]:
    """Bad types and predicates are common and harmless. A bad identifier or literal would be lost."""
    for subject, key, value in triples:
        if value in bad and (found := literal(value)):
            what = "language tag" if found.language else "datatype"
            raise RefusedError("json-ld", f"The {what} of {short(value)} is not well formed.", short(key))
        for node in (subject, value if key != TYPE else subject):
            if node in bad:
                path = short(key) if node == value else "@id"
                raise RefusedError("id", not_absolute(node[1:-1]), path, node[1:-1])
        # rdflib drops a type with a space in it, and keeps other bad ones.
        if value not in bad or " " not in value:
            yield subject, key, value


def not_absolute(name: str) -> str:
    if not re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:", name):
        cause = "it needs a start such as https://"
    elif found := re.search(r'[\x00-\x20<>"{}|\\^`]|%(?![0-9a-fA-F]{2})', name):
        cause = f"write {found[0]!r} as %{ord(found[0]):02X}"
    else:
        cause = "percent-encode its special characters"
    return f'The identifier "{name[:200]}" is not an absolute IRI: {cause}.'
