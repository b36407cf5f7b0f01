"""SHACL property paths, compiled."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from headwater.linked.shapefile import Parameter
from headwater.linked.terms import FIRST, SH, Graph, Term, reachable

Step = Callable[[Graph, Term], Sequence[Term]]
_REPEATS = {"zeroOrMorePath": "*", "oneOrMorePath": "+", "zeroOrOnePath": "?"}


class Path(NamedTuple):
    # In SPARQL's notation.
    text: str
    # The distinct nodes that it leads to.
    follow: Step
    # Set if the path is just that.
    predicate: Term | None = None


def compile_path(given: Parameter, backwards: bool = False, within: tuple[Term, ...] = ()) -> Path:
    shapes, term = given.graph, given.term
    if term[0] == "<":
        if backwards:
            return Path(f"^{shapes.show(term)}", lambda graph, node: graph.inverse(term).get(node, ()))
        return Path(shapes.show(term), lambda graph, node: graph.values(node, term), term)
    if term in within:
        raise given.wrong("A path cannot contain itself.")

    def inner(each: Parameter, backwards: bool = backwards) -> Path:
        return compile_path(each, backwards, (*within, term))

    if shapes.values(term, FIRST):
        steps = [inner(each) for each in given.items()]
        return _sequence(steps[::-1] if backwards else steps)
    for kind in ("inversePath", "alternativePath", *_REPEATS):
        for value in shapes.values(term, f"<{SH}{kind}>"):
            part = given._replace(term=value)
            if kind == "inversePath":
                return inner(part, not backwards)
            if kind == "alternativePath":
                return _alternative([inner(each) for each in part.items()])
            return _repeated(inner(part), _REPEATS[kind])
    raise given.wrong("Give a property, a list of paths, or a path such as [ sh:inversePath ex:parent ].")


def _sequence(steps: list[Path]) -> Path:
    def follow(graph: Graph, node: Term) -> list[Term]:
        nodes = [node]
        for step in steps:
            nodes = list({value: None for each in nodes for value in step.follow(graph, each)})
        return nodes

    return Path("/".join(step.text for step in steps), follow)


def _alternative(choices: list[Path]) -> Path:
    def follow(graph: Graph, node: Term) -> list[Term]:
        return list({value: None for choice in choices for value in choice.follow(graph, node)})

    return Path(f"({'|'.join(choice.text for choice in choices)})", follow)


def _repeated(step: Path, mark: str) -> Path:
    def follow(graph: Graph, node: Term) -> list[Term]:
        if mark == "?":
            return list(dict.fromkeys([node, *step.follow(graph, node)]))
        starts = [node] if mark == "*" else step.follow(graph, node)
        return reachable(starts, lambda each: step.follow(graph, each))

    return Path(f"{step.text}{mark}" if step.predicate else f"({step.text}){mark}", follow)
