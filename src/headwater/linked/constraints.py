"""The constraints of SHACL Core that look at values only. `nesting.py` has those that name other shapes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import pyoxigraph

from headwater.linked.shape import Constraint, Result, Run, Shape
from headwater.linked.shapefile import Parameter, parameters
from headwater.linked.terms import LANG_STRING, NO_PROPERTIES, SH, STRING, Term, literal
from headwater.linked.xsd import canonical, compare, value_of
from headwater.model.patterns import matcher

Builder = Callable[[Shape, Parameter], Constraint | None]

_KINDS = {
    "IRI": ("<", 'an IRI, written {"@id": ...}'),
    "BlankNode": ("_", "a node with no @id"),
    "Literal": ('"', "a plain value"),
    "BlankNodeOrIRI": ("_<", "a node"),
    "BlankNodeOrLiteral": ('_"', "a plain value or a node with no @id"),
    "IRIOrLiteral": ('<"', "an IRI or a plain value"),
}
_ORDERS = {
    "minExclusive": ((1,), "more than"),
    "minInclusive": ((0, 1), "at least"),
    "maxExclusive": ((-1,), "less than"),
    "maxInclusive": ((-1, 0), "at most"),
    "lessThan": ((-1,), "less than"),
    "lessThanOrEquals": ((-1, 0), "at most"),
}
_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE, "q": re.NOFLAG}


def each_value(shape: Shape, given: Parameter, passes: Callable[[Term], object], words: str) -> Constraint:
    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result] | None:
        for value in values:
            if not passes(value):
                return [Result(shape, given.name, focus, each, words) for each in values if not passes(each)]
        return None

    return check


def _class(shape: Shape, given: Parameter) -> Constraint:
    kind, words = given.iri(), f"does not have the type {given.graph.show(given.term)}"

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        return [
            Result(shape, "class", focus, each, words) for each in values if not run.graph.is_a(each, kind)
        ]

    return check


def _datatype(shape: Shape, given: Parameter) -> Constraint:
    datatype = given.iri()
    if datatype == STRING:
        return each_value(shape, given, lambda value: value[-1] == '"' == value[0], "is not a plain string")

    def passes(value: Term) -> bool:
        return (found := literal(value)) is not None and found.datatype == datatype and bool(value_of(value))

    what = "text with a language" if datatype == LANG_STRING else f"a valid {given.graph.show(datatype)}"
    return each_value(shape, given, passes, f"is not {what}")


def _node_kind(shape: Shape, given: Parameter) -> Constraint:
    for name, (marks, what) in _KINDS.items():
        if given.term == f"<{SH}{name}>":
            return each_value(shape, given, lambda value: value[0] in marks, f"is not {what}")  # noqa: B023
    raise given.wrong(f"Use one of: {', '.join(f'sh:{name}' for name in _KINDS)}.")


def _min_count(shape: Shape, given: Parameter) -> Constraint:
    least = given.number()
    shape.minds_absence = True

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result] | None:
        if len(values) >= least:
            return None
        words = "a value is required" if least == 1 else f"{least} values are required, not {len(values)}"
        return [Result(shape, "minCount", focus, None, words)]

    return check


def _max_count(shape: Shape, given: Parameter) -> Constraint:
    most = given.number()
    allowed = {0: "no value is", 1: "only one value is"}.get(most, f"only {most} values are")

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result] | None:
        if len(values) <= most:
            return None
        found = given.graph.show(values[0]) if len(values) == 1 else f"{len(values)} values"
        return [Result(shape, "maxCount", focus, None, f"{allowed} allowed, but it has {found}")]

    return check


def _range(shape: Shape, given: Parameter) -> Constraint:
    if (bound := value_of(given.term)) is None:
        raise given.wrong("Give a number, a date or another well-formed literal.")
    orders, relation = _ORDERS[given.name]
    words = f"is not {relation} {given.graph.show(canonical(given.term))}"
    return each_value(shape, given, lambda value: compare(value_of(value), bound) in orders, words)


def _textual(shape: Shape, given: Parameter, passes: Callable[[str], object], words: str) -> Constraint:
    def check(value: Term) -> object:
        found = literal(canonical(value))
        return value[0] != "_" and passes(found.text if found else value[1:-1])

    return each_value(shape, given, check, words)


def _length(shape: Shape, given: Parameter) -> Constraint:
    limit = given.number()
    if given.name == "minLength":
        return _textual(shape, given, lambda text: len(text) >= limit, f"has fewer than {limit} characters")
    return _textual(shape, given, lambda text: len(text) <= limit, f"has more than {limit} characters")


def _pattern(shape: Shape, given: Parameter) -> Constraint:
    pattern, flags = given.text(), ""
    if (named := given.beside("flags")) and set(flags := named.text()) - _FLAGS.keys():
        raise named.wrong("Use the letters i, m, s, x and q.")
    matches: Callable[[str], object]
    try:
        options = sum({_FLAGS[flag] for flag in flags})
        matches = matcher(re.escape(pattern) if "q" in flags else pattern, options, "search")
    except re.error as error:
        # Python's patterns lack classes such as \p{Lu}.
        matches = partial(_sparql_regex, pyoxigraph.Store(), pattern, flags)
        if matches("") is None:
            raise given.wrong(f"Mend the regular expression: {error}.") from None
    shown = f"the pattern {pattern}" if len(pattern) <= 60 else "the pattern"
    return _textual(shape, given, matches, f"does not match {shown}")


def _sparql_regex(store: pyoxigraph.Store, pattern: str, flags: str, text: str) -> bool | None:
    arguments = ", ".join(str(pyoxigraph.Literal(each)) for each in (text, pattern, flags))
    solutions = store.query(f"SELECT (REGEX({arguments}) AS ?found) {{}}")
    assert isinstance(solutions, pyoxigraph.QuerySolutions)
    found = next(solutions)[0]
    return None if found is None else bool(found.value == "true")


def _language_in(shape: Shape, given: Parameter) -> Constraint:
    ranges = [each.text().lower() for each in given.items()]
    starts = tuple("" if each == "*" else f"{each}-" for each in ranges)

    def passes(value: Term) -> object:
        return (found := literal(value)) and found.language and f"{found.language}-".startswith(starts)

    return each_value(shape, given, passes, f"is not text in one of the languages {', '.join(ranges)}")


def _unique_lang(shape: Shape, given: Parameter) -> Constraint | None:
    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        counts = Counter(found.language for found in map(literal, values) if found and found.language)
        return [
            Result(shape, "uniqueLang", focus, None, f"{count} values have the language {language}")
            for language, count in counts.items()
            if count > 1
        ]

    return check if given.flag() else None


def _overlap(shape: Shape, given: Parameter) -> Constraint:
    """sh:equals and sh:disjoint."""
    other, name = given.iri(), given.graph.show(given.term)
    shape.minds_absence = True

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        ours = {canonical(value): value for value in values}
        theirs = {canonical(value): value for value in run.graph.values(focus, other)}
        if given.name == "disjoint":
            wrong = [(ours[key], f"is also a value of {name}") for key in ours if key in theirs]
        else:
            wrong = [(ours[key], f"is not also a value of {name}") for key in ours if key not in theirs]
            wrong += [(theirs[key], f"is a value of {name} only") for key in theirs if key not in ours]
        return [Result(shape, given.name, focus, value, words) for value, words in wrong]

    return check


def _less(shape: Shape, given: Parameter) -> Constraint:
    other, show = given.iri(), given.graph.show
    orders, relation = _ORDERS[given.name]

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        bounds = [(bound, value_of(bound)) for bound in run.graph.values(focus, other)]
        return [
            Result(shape, given.name, focus, value, f"is not {relation} {show(other)}, which is {show(term)}")
            for value, meaning in zip(values, map(value_of, values), strict=True)
            for term, bound in bounds
            if compare(meaning, bound) not in orders
        ]

    return check


def _closed(shape: Shape, given: Parameter) -> Constraint | None:
    shapes = given.graph
    ignored = given.beside("ignoredProperties")
    allowed = {each.iri() for each in ignored.items()} if ignored else set()
    for child in parameters(shapes, shape.term, "property"):
        allowed.update(shapes.values(child.term, f"<{SH}path>"))

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        return [
            Result(
                shape, "closed", focus, value, "is under a property that the shape does not allow", (), key
            )
            for node in values
            for key, found in run.graph.nodes.get(node, NO_PROPERTIES).items()
            if key not in allowed
            for value in found
        ]

    return check if given.flag() else None


def _has_value(shape: Shape, given: Parameter) -> Constraint:
    wanted = canonical(given.term)
    words = f"the value {given.graph.show(wanted)} is required"
    shape.minds_absence = True

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result] | None:
        return None if wanted in map(canonical, values) else [Result(shape, "hasValue", focus, None, words)]

    return check


def _in(shape: Shape, given: Parameter) -> Constraint:
    allowed = dict.fromkeys(canonical(each.term) for each in given.items())
    shown = ", ".join(map(given.graph.show, list(allowed)[:10])) + (", …" if len(allowed) > 10 else "")
    return each_value(shape, given, lambda value: canonical(value) in allowed, f"is not one of {shown}")


BUILDERS: dict[str, Builder] = {
    "minCount": _min_count,
    "maxCount": _max_count,
    "class": _class,
    "datatype": _datatype,
    "nodeKind": _node_kind,
    **dict.fromkeys(("minExclusive", "minInclusive", "maxExclusive", "maxInclusive"), _range),
    **dict.fromkeys(("minLength", "maxLength"), _length),
    "pattern": _pattern,
    "languageIn": _language_in,
    "uniqueLang": _unique_lang,
    **dict.fromkeys(("equals", "disjoint"), _overlap),
    **dict.fromkeys(("lessThan", "lessThanOrEquals"), _less),
    "closed": _closed,
    "hasValue": _has_value,
    "in": _in,
}
