"""From a mapping's properties to the form of a node."""

import re
from collections.abc import Collection

from headwater.linked.terms import DCTERMS, GSP, HYF, SCHEMA, is_absolute
from headwater.model.errors import ConfigError, Place, suggest
from headwater.publish.bulk.template import Kind, Node, Part, Several, Template
from headwater.workspace.yaml import Mapping, Value

PREFIXES = {"gsp": GSP, "hyf": HYF}
# These are in a document's context only if its mapping uses them.
SPARE_PREFIXES = {"schema": SCHEMA, "dcterms": DCTERMS, "qudt": "http://qudt.org/schema/qudt/"}

_WORDS: dict[Kind, str] = {
    "text": """name alternateName description identifier keywords license citation email telephone propertyID
        unitText unitCode measurementTechnique encodingFormat dateCreated dateModified datePublished version
        hyf:HydroLocationType dcterms:accrualPeriodicity dcterms:conformsTo qudt:hasQuantityKind""",
    "typed": "value minValue maxValue elevation latitude longitude",
    "flag": "isAccessibleForFree",
    "url": "url contentUrl",
    "link": "sameAs about containedInPlace hyf:containingCatchment",
    "period": "temporalCoverage",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
# The properties whose values are nodes: the node's type, and the property that text alone stands for.
_NODES = {
    "provider": ("Organization", "name"),
    "publisher": ("Organization", "name"),
    "creator": ("Organization", "name"),
    "variableMeasured": ("PropertyValue", "name"),
    "additionalProperty": ("PropertyValue", "name"),
    "measurementMethod": ("", "name"),
    "distribution": ("DataDownload", "contentUrl"),
}


def _folded(word: str) -> str:
    return re.sub(r"[-_\s]", "", word.lower())


_SPELLINGS = {_folded(word): word for word in (*_KINDS, *_NODES)} | {"licence": "license"}


def template(value: Value, kind: Kind, place: Place) -> Template:
    # YAML takes an unquoted {column} for a mapping.
    if isinstance(value, Mapping) and [own for own, _ in value.items.values()] == [None]:
        value = f"{{{next(iter(value.items))}}}"
    if not isinstance(value, str):
        raise ConfigError(place, "text was expected here", 'Write it as in "Flow at {name}".')
    return Template.parse(value, kind, place)


class Properties:
    def __init__(self, prefixes: dict[str, str]) -> None:
        self._known = SPARE_PREFIXES | PREFIXES | prefixes
        self.context = {"@vocab": SCHEMA} | PREFIXES

    def node(
        self, settings: Mapping, kind: str, others: Collection[str] = (), *, keeps: bool = False
    ) -> Node:
        """`type` replaces `kind`, or with `keeps` adds to it. `others` are left alone."""
        given, place = settings.get("type"), settings.place("type")
        written = given if isinstance(given, list) else [given] if given else []
        kinds = [kind] if kind and (keeps or not written) else []
        types = tuple(
            self._type(each, place) for each in (*kinds, *(each for each in written if each not in kinds))
        )
        members: dict[str, Part] = {"@type": types[0] if len(types) == 1 else Several(types)} if types else {}
        for key, (value, place) in settings.items.items():
            if key.lower() not in ("type", *others) and value is not None:
                if (name := self._property(key, place, others)) in members:
                    raise ConfigError(place, f"'{key}' is a duplicate", "Delete one of them.")
                members[name] = self.value(name, value, place)
        if not members:
            raise ConfigError(settings.where, "there are no properties here", "Add a name, or delete it.")
        return Node(members)

    def value(self, name: str, value: Value, place: Place) -> Part:
        if isinstance(value, list) and value:
            return Several(tuple(self.value(name, each, place) for each in value))
        kind, main = _NODES.get(name, ("", ""))
        if isinstance(value, Mapping) and any(own is not None for own, _ in value.items.values()):
            if list(value.items) == ["id"]:
                return template(value.get("id"), "link", place)
            return self.node(value, kind)
        if main:
            return self.node(Mapping({main: (value, place)}, place, ""), kind)
        return template(value, _KINDS.get(name, "typed"), place)

    def _type(self, value: Value, place: Place) -> Template:
        found = template(value, "url", place)
        self._use_prefix(found.texts[0], place)
        return found

    def _property(self, key: str, place: Place, others: Collection[str]) -> str:
        name = _SPELLINGS.get(_folded(key.removeprefix("schema:")), key)
        if name not in _KINDS and name not in _NODES and ":" not in name:
            remedy = suggest(key, [*_SPELLINGS.values(), *others], "docs/bulk.md lists them.")
            raise ConfigError(
                place, f"there is no property '{key}'", f"{remedy} For any other, write schema:{key}."
            )
        self._use_prefix(name, place)
        return name

    def _use_prefix(self, name: str, place: Place) -> None:
        prefix, colon, rest = name.partition(":")
        if not is_absolute(name if colon else SCHEMA + name):
            raise ConfigError(place, f"'{name}' cannot be part of an IRI", "Leave out spaces and marks.")
        if colon and not rest.startswith("//"):
            if prefix not in self._known:
                raise ConfigError(place, f"the prefix '{prefix}' is unknown", "Add it under `prefixes`.")
            self.context[prefix] = self._known[prefix]
