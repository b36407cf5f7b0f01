"""From SHACL's nested results to failures that a publisher can act on."""

from collections.abc import Iterator, Sequence

from headwater.linked.failure import Failure
from headwater.linked.shape import Result
from headwater.linked.shapefile import ShapeGraph
from headwater.linked.terms import Graph, Term, literal
from headwater.linked.xsd import canonical

FAILURES = 100
_DEEPEST_PATH = 30


def explain(results: Sequence[Result], graph: Graph, top: Term | None, shapes: ShapeGraph) -> list[Failure]:
    """Each innermost cause once, however many shapes led to it."""
    parents = _parents(graph, top)
    failures: dict[tuple[object, ...], Failure] = {}
    for result, note in _innermost(results, None, set()):
        if len(failures) == FAILURES:
            return [*failures.values(), Failure("more", f"Only the first {FAILURES} failures are listed.")]
        failure = _failure(result, note, _trail(result.focus, parents, shapes), shapes)
        failures.setdefault((result.focus, result.value, failure.path, failure.message), failure)
    return list(failures.values())


def _innermost(
    results: Sequence[Result], note: str | None, seen: set[int]
) -> Iterator[tuple[Result, str | None]]:
    """With the nearest sh:message."""
    for result in results:
        if id(result) not in seen:
            seen.add(id(result))
            if result.constraint in ("node", "and"):
                yield from _innermost(result.causes, result.shape.note or note, seen)
            else:
                yield result, result.shape.note or note


def _failure(result: Result, note: str | None, trail: list[str], shapes: ShapeGraph) -> Failure:
    path = result.shape.path
    if path:
        trail.append(path.text)
    if result.predicate:
        trail.append(shapes.show(result.predicate))
    predicate = result.predicate or (path.predicate if path else None)
    value = result.value and canonical(result.value)
    if value is None:
        sentence = result.words[0].upper() + result.words[1:]
    else:
        subject = "The node" if value[0] == "_" else shapes.show(value)
        sentence = f"{subject} {_words(result, shapes)}"
    return Failure(
        result.constraint,
        f"{sentence}.",
        "/".join(trail),
        _plain(value) if value else None,
        predicate[1:-1] if predicate else None,
        result.focus[1:-1] if result.focus[0] == "<" else None,
        note,
        result.shape.severity[1:-1].rpartition("#")[2],
    )


def _words(result: Result, shapes: ShapeGraph) -> str:
    if not result.causes:
        return result.words
    causes = [next(_innermost([cause], None, set()))[0] for cause in result.causes]
    if all(cause.constraint == "class" and not cause.shape.path for cause in causes):
        return f"has none of the types {', '.join(cause.words.rpartition(' ')[2] for cause in causes)}"
    reasons = []
    for cause in causes:
        subject = "" if cause.value is None else shapes.show(cause.value) + " " if cause.shape.path else "it "
        reasons.append(
            f"{f'for {cause.shape.path.text}, ' if cause.shape.path else ''}{subject}{cause.words}"
        )
    return f"{result.words}: {'; '.join(reasons)}"


def _plain(term: Term) -> str | None:
    found = literal(term)
    return None if term[0] == "_" else (found.text if found else term[1:-1])[:200]


def _parents(graph: Graph, top: Term | None) -> dict[Term, tuple[Term, Term] | None]:
    """The node and property by which each node is first reached from the top."""
    found: dict[Term, tuple[Term, Term] | None] = {}
    values = {value for _, _, value in graph.triples}
    for root in ([top] if top else []) + [node for node in graph.nodes if node not in values]:
        found.setdefault(root, None)
        waiting = [root]
        for node in waiting:
            for key, children in graph.nodes.get(node, {}).items():
                for child in children:
                    if child not in found:
                        found[child] = node, key
                        waiting.append(child)
    return found


def _trail(node: Term, parents: dict[Term, tuple[Term, Term] | None], shapes: ShapeGraph) -> list[str]:
    keys: list[str] = []
    while step := parents.get(node):
        if len(keys) == _DEEPEST_PATH:
            return ["…", *keys]
        node, key = step
        keys.insert(0, shapes.show(key))
    return keys
