"""A compiled shape, and one run of shapes over one graph."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from headwater.linked.paths import Path
from headwater.linked.terms import NO_PROPERTIES, Graph, Term


class Result(NamedTuple):
    """A SHACL validation result."""

    shape: "Shape"
    constraint: str
    focus: Term
    value: Term | None
    # What is wrong. It is said of the value if there is one.
    words: str
    # The results inside, for constraints that name other shapes.
    causes: Sequence["Result"] = ()
    # For sh:closed, which blames a property other than the shape's path.
    predicate: Term | None = None


# From a focus node and its values to what is wrong with them, or to anything false.
Constraint = Callable[["Run", Term, Sequence[Term]], Sequence[Result] | None]
_UNDER_WAY: Sequence[Result] = []


class Shape:
    def __init__(self, term: Term, path: Path | None, severity: Term, note: str | None) -> None:
        self.term, self.path, self.severity, self.note = term, path, severity, note
        self.constraints: list[Constraint] = []
        # Whether it can fail on a node that has no value for its path.
        self.minds_absence = False
        # The property shapes of a node shape whose paths are one predicate.
        self.children: list[tuple[Term, Shape]] = []
        # Most are optional and most nodes lack them, so those are found from the node's side.
        self._optional: dict[Term, list[Constraint]] = {}
        self._required: list[tuple[Term, Constraint]] = []

    def absorb_children(self) -> None:
        """To be called once all shapes are compiled, since a child may lead back to its parent."""
        for predicate, child in self.children:
            if child.minds_absence:
                self._required += ((predicate, constraint) for constraint in child.constraints)
            else:
                self._optional.setdefault(predicate, []).extend(child.constraints)

    def check(self, run: "Run", focus: Term) -> list[Result]:
        results: list[Result] = []
        if self.constraints:
            own = self.path.follow(run.graph, focus) if self.path else (focus,)
            for constraint in self.constraints:
                if found := constraint(run, focus, own):
                    results += found
        properties = run.graph.nodes.get(focus, NO_PROPERTIES)
        for predicate, constraint in self._required:
            if found := constraint(run, focus, properties.get(predicate, ())):
                results += found
        if optional := self._optional:
            for predicate in properties:
                if predicate in optional:
                    for constraint in optional[predicate]:
                        if found := constraint(run, focus, properties[predicate]):
                            results += found
        return results


class Run:
    """Checks each node against each shape once.

    SHACL leaves recursion open. Here a node that is met again while it is being checked is taken to conform.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._known: dict[tuple[Shape, Term], Sequence[Result]] = {}
        self._assumed: set[tuple[Shape, Term]] = set()

    def results(self, shape: Shape, node: Term) -> Sequence[Result]:
        key, known = (shape, node), self._known
        found = known.get(key)
        if found is not None:
            if found is _UNDER_WAY:
                self._assumed.add(key)
            return found
        known[key] = _UNDER_WAY
        found = known[key] = shape.check(self, node)
        if found and key in self._assumed:
            # What passed since then may have leant on it.
            later = list(known)
            for other in later[later.index(key) :]:
                if not known[other]:
                    del known[other]
        return found
