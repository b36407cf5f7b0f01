"""The constraints of SHACL Core that name other shapes."""

from collections.abc import Callable, Sequence

from headwater.linked.shape import Constraint, Result, Run, Shape
from headwater.linked.shapefile import Parameter, parameters
from headwater.linked.terms import SH, Term

# Gives the shape that a parameter names.
Find = Callable[[Parameter], Shape]


def _all(shape: Shape, given: Parameter, find: Find) -> Constraint:
    """sh:node and sh:and."""
    inner = [find(given)] if given.name == "node" else [find(each) for each in given.items()]

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        results = []
        for value in values:
            causes: list[Result] = []
            for each in inner:
                causes += run.results(each, value)
            if causes:
                results.append(Result(shape, given.name, focus, value, "does not fit its shape", causes))
        return results

    return check


def _choice(shape: Shape, given: Parameter, find: Find) -> Constraint:
    """sh:or and sh:xone."""
    choices, one_is_enough = [find(each) for each in given.items()], given.name == "or"

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        results = []
        for value in values:
            fits, causes = 0, []
            for choice in choices:
                if found := run.results(choice, value):
                    causes.append(found[0])
                else:
                    fits += 1
                    if one_is_enough:
                        break
            if not fits:
                results.append(Result(shape, given.name, focus, value, "fits none of the choices", causes))
            elif fits > 1:
                results.append(
                    Result(shape, "xone", focus, value, f"fits {fits} of the choices, not just one")
                )
        return results

    return check


def _not(shape: Shape, given: Parameter, find: Find) -> Constraint:
    banned = find(given)
    words = f"fits {_named(given)}, and must not"

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        return [
            Result(shape, "not", focus, value, words) for value in values if not run.results(banned, value)
        ]

    return check


def _property(shape: Shape, given: Parameter, find: Find) -> Constraint | None:
    child = find(given)
    if child.path is None:
        raise given.graph.wrong(shape.term, f"<{SH}property>", "a property shape has no sh:path", "Add one.")
    if shape.path is None and child.path.predicate:
        shape.children.append((child.path.predicate, child))
        return None

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result]:
        return [result for value in values for result in run.results(child, value)]

    return check


def _qualified(shape: Shape, given: Parameter, find: Find) -> Constraint | None:
    if (named := given.beside("qualifiedValueShape")) is None:
        return None
    wanted, limit, shapes = find(named), given.number(), given.graph
    rivals = []
    if (disjoint := given.beside("qualifiedValueShapesDisjoint")) and disjoint.flag():
        rivals = [
            find(rival)
            for parent in shapes.inverse(f"<{SH}property>").get(shape.term, ())
            for sibling in parameters(shapes, parent, "property")
            for rival in parameters(shapes, sibling.term, "qualifiedValueShape")
            if rival.term != named.term
        ]
    at_least = given.name == "qualifiedMinCount"
    words = f"at {'least' if at_least else 'most'} {limit} of the values must fit {_named(named)}"
    shape.minds_absence = True

    def check(run: Run, focus: Term, values: Sequence[Term]) -> list[Result] | None:
        count = sum(
            not run.results(wanted, value) and all(run.results(rival, value) for rival in rivals)
            for value in values
        )
        if count >= limit if at_least else count <= limit:
            return None
        return [Result(shape, given.name, focus, None, f"{words}, not {count}")]

    return check


def _named(given: Parameter) -> str:
    return (
        f"the shape {given.graph.show(given.term)}"
        if given.term[0] == "<"
        else f"the shape under sh:{given.name}"
    )


BUILDERS: dict[str, Callable[[Shape, Parameter, Find], Constraint | None]] = {
    **dict.fromkeys(("node", "and"), _all),
    **dict.fromkeys(("or", "xone"), _choice),
    "not": _not,
    "property": _property,
    **dict.fromkeys(("qualifiedMinCount", "qualifiedMaxCount"), _qualified),
}
