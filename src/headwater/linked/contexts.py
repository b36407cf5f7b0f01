"""Putting local copies in the place of remote contexts. Nothing is ever fetched."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

import msgspec

from headwater.linked.failure import RefusedError

Json = Any
# A context with more terms than this is cut down to those that a document could use.
_MANY_TERMS = 50
_KEYWORDS = {"@base", "@direction", "@language", "@propagate", "@protected", "@type", "@version", "@vocab"}


def objects(value: Json) -> Iterator[dict[str, Json]]:
    """Every JSON object of a document, but for those in contexts and literals."""
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), list):
            waiting += value
        elif isinstance(value, dict):
            yield value
            waiting += (child for key, child in value.items() if key not in ("@context", "@value"))


def _words(value: Json) -> set[str]:
    """Every key and string, and every prefix of one."""
    words: set[str] = set()
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            words.update((value, value.partition(":")[0]))
        elif isinstance(value, dict):
            waiting += (*value, *value.values())
        elif isinstance(value, list):
            waiting += value
    return words


def _needed(context: dict[str, Json], words: set[str]) -> dict[str, Json]:
    """The parser reads a context afresh for each document, and schema.org's has thousands of terms."""
    kept: dict[str, Json] = {}
    wanted = words | _KEYWORDS
    while fresh := {term: context[term] for term in wanted if term in context and term not in kept}:
        kept |= fresh
        wanted = _words(fresh)
    return kept


class Contexts:
    def __init__(self, copies: Mapping[str, str]) -> None:
        """`copies` has the JSON text of each URL."""
        self._copies = {url: msgspec.json.decode(text)["@context"] for url, text in copies.items()}
        self._resolved: dict[str, list[Json]] = {}
        self.has_json_terms = any('"@json"' in text for text in copies.values())

    def inline(self, document: Json) -> None:
        words = _words(document)
        for node in objects(document):
            if "@context" in node:
                node["@context"] = self._resolve(node["@context"], ())
        holders = [node["@context"] for node in objects(document) if "@context" in node]
        large = [
            (parts, index)
            for parts in holders
            for index, part in enumerate(parts)
            if isinstance(part, dict) and len(part) > _MANY_TERMS
        ]
        # One context's terms may stand on another's, so only a lone large one is cut.
        if len(large) == 1:
            parts, index = large[0]
            whole, parts[index] = parts[index], {}
            parts[index] = _needed(whole, words | _words(holders))

    def _resolve(self, context: Json, within: tuple[str, ...]) -> list[Json]:
        """The same context as a list with no URL in it."""
        if isinstance(context, list):
            return [each for part in context for each in self._resolve(part, within)]
        if isinstance(context, str):
            return list(self._copy(urljoin(within[-1], context) if within else context, within))
        if not isinstance(context, dict):
            return [context]
        terms = {}
        if isinstance(context.get("@import"), str):
            for imported in self._resolve(context["@import"], within):
                terms.update(imported if isinstance(imported, dict) else {})
        for term, meaning in context.items():
            if isinstance(meaning, dict) and "@context" in meaning:
                meaning = meaning | {"@context": self._resolve(meaning["@context"], within)}
            if term != "@import" or not isinstance(meaning, str):
                terms[term] = meaning
        return [terms]

    def _copy(self, url: str, within: tuple[str, ...]) -> list[Json]:
        if url not in self._resolved:
            if url in within:
                raise RefusedError("context", f"The context {url} includes itself.", "@context", url)
            if url not in self._copies:
                remedy = "Write it inline, or name a copy in shapes/contexts.csv or with --context."
                problem = f"The context {url[:200]} is remote, and is not fetched."
                raise RefusedError("context", f"{problem} {remedy}", "@context", url)
            self._resolved[url] = self._resolve(self._copies[url], (*within, url))
        return self._resolved[url]
