"""A shapes graph compiled into functions, once, to check many small graphs."""

from collections.abc import Iterable, Sequence

from headwater.linked import constraints, nesting
from headwater.linked.paths import compile_path
from headwater.linked.shape import Result, Run, Shape
from headwater.linked.shapefile import Parameter, ShapeFile, ShapeGraph, only, parameters
from headwater.linked.terms import RDFS, SH, Graph, Term

_TARGETS = ("targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf")
_CLASSES = (f"<{RDFS}Class>", "<http://www.w3.org/2002/07/owl#Class>")
_NEED_A_PATH = ("minCount", "maxCount", "uniqueLang", "lessThan", "lessThanOrEquals")


class Validator:
    def __init__(self, files: Sequence[ShapeFile]) -> None:
        self.shapes = ShapeGraph(files)
        self._compiled: dict[Term, Shape] = {}
        # Each is a shape, a kind of target, and its term.
        self.targets: list[tuple[Shape, str, Term]] = []
        for term in self.shapes.nodes:
            targets = [
                (kind, given.term if kind == "targetNode" else given.iri())
                for kind in _TARGETS
                for given in parameters(self.shapes, term, kind)
            ]
            declared = any(self.shapes.is_a(term, f"<{SH}{kind}Shape>") for kind in ("Node", "Property"))
            if declared and any(self.shapes.is_a(term, kind) for kind in _CLASSES):
                targets.append(("targetClass", term))
            if targets or declared:
                shape = self._shape(term)
                self.targets += ((shape, kind, target) for kind, target in targets)
        for shape in self._compiled.values():
            shape.absorb_children()

    def validate(self, graph: Graph) -> list[Result]:
        """The results of SHACL's validation report. The graph conforms if there are none."""
        run, instances = Run(graph), graph.instances()
        failed: dict[tuple[Shape, Term], Sequence[Result]] = {}
        for shape, kind, target in self.targets:
            for focus in instances.get(target, ()) if kind == "targetClass" else _focus(graph, kind, target):
                if results := run.results(shape, focus):
                    failed[shape, focus] = results
        return [result for results in failed.values() for result in results]

    def _find(self, given: Parameter) -> Shape:
        return self._shape(given.node())

    def _shape(self, term: Term) -> Shape:
        if term in self._compiled:
            return self._compiled[term]
        shapes = self.shapes
        path, severity, off = (only(shapes, term, name) for name in ("path", "severity", "deactivated"))
        notes = sorted(
            parameters(shapes, term, "message"), key=lambda note: not note.term.endswith(('"', "@en"))
        )
        shape = self._compiled[term] = Shape(
            term,
            compile_path(path) if path else None,
            severity.iri() if severity else f"<{SH}Violation>",
            notes[0].text() if notes else None,
        )
        if not (off and off.flag()):
            self._constrain(shape)
        return shape

    def _constrain(self, shape: Shape) -> None:
        for name in (*constraints.BUILDERS, *nesting.BUILDERS):
            for given in parameters(self.shapes, shape.term, name):
                if name in _NEED_A_PATH and not shape.path:
                    problem = f"sh:{name} is in a shape that has no sh:path"
                    raise self.shapes.wrong(
                        shape.term, f"<{SH}{name}>", problem, "Put it in a property shape."
                    )
                if name in constraints.BUILDERS:
                    built = constraints.BUILDERS[name](shape, given)
                else:
                    built = nesting.BUILDERS[name](shape, given, self._find)
                if built:
                    shape.constraints.append(built)


def _focus(graph: Graph, kind: str, target: Term) -> Iterable[Term]:
    if kind == "targetNode":
        return (target,)
    if kind == "targetObjectsOf":
        return graph.inverse(target)
    return [node for node, properties in graph.nodes.items() if target in properties]
