"""One StreamSets stage as it becomes one or more stages of a flow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from headwater.flows.streamsets import terms
from headwater.flows.streamsets.context import Context
from headwater.flows.streamsets.export import Stage, UntranslatableError
from headwater.flows.streamsets.expressions import translate
from headwater.flows.streamsets.java import FieldPath
from headwater.flows.streamsets.terms import Kind, Term

Step = dict[str, Any]


@dataclass
class Shape:
    """What the export shows of the rows in a lane."""

    # In a table's rows a field is never absent, and in those of delimited text it is never null.
    source: Literal["delimited", "table", "other"] = "other"
    from_files: bool = False
    usual: Kind = "any"
    kinds: dict[str, Kind] = field(default_factory=dict)

    def kind(self, name: str) -> Kind:
        return self.kinds.get(name.lower(), self.usual)

    def forget(self) -> None:
        self.source, self.usual, self.kinds = "other", "any", {}

    @classmethod
    def merged(cls, shapes: Sequence["Shape"]) -> "Shape":
        def agreed(values: Iterable[Any], otherwise: Any) -> Any:
            return distinct.pop() if len(distinct := set(values)) == 1 else otherwise

        return cls(
            agreed((shape.source for shape in shapes), "other"),
            agreed((shape.from_files for shape in shapes), False),
            agreed((shape.usual for shape in shapes), "any"),
            {name: agreed((s.kind(name) for s in shapes), "any") for own in shapes for name in own.kinds},
        )


class Draft:
    """`above` is the one step that feeds this stage, if it feeds no other and treats errors alike."""

    def __init__(self, stage: Stage, name: str, context: Context, shape: Shape, above: Step | None) -> None:
        self.stage, self.name, self.context, self.shape, self.above = stage, name, context, shape, above
        self.config = stage.settings
        self.steps: list[Step] = []
        self.notes: list[str] = []
        # The name of each of its output lanes, where it has several.
        self.lanes: dict[str, str] = {}
        # For an origin: whether the pipeline ends when it has no more data.
        self.finishes = False

    def add(self, kind: str, **settings: Any) -> None:
        given = {
            key.replace("_", "-"): value for key, value in settings.items() if value not in (None, [], {})
        }
        self.steps.append({"type": kind} | given)

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def term(self, template: str, current: Term | None = None) -> Term:
        found = translate(template, self, current)
        if found.whole_unless:
            self.note("Arithmetic on fields of no known type gives floats, so 6 is written 6.0.")
        return found

    def condition(self, template: str) -> str:
        return _bare(terms.flag(self.term(template.strip())))

    def check(self, *conditions: str) -> None:
        """Rejects the rows for which one is not true."""
        if not (wanted := [_bare(own) for own in conditions if own != "true"]):
            return
        if self.steps and self.steps[-1]["type"] == "validate":
            wanted = [*self.steps.pop()["conditions"], *wanted]
        self.add("validate", conditions=list(dict.fromkeys(wanted)))

    def assign(self, path: FieldPath, value: Term) -> None:
        name, kind = str(path[0]), value.kind
        if path[1:]:
            value, kind = terms.placed(path, value), "any"
        if not self.steps or self.steps[-1]["type"] != "compute" or name in self.steps[-1]["fields"]:
            self.steps.append({"type": "compute", "fields": {}})
        self.steps[-1]["fields"][name] = _bare(value.sql)
        if kind == "json":
            self.add("parse-json", fields=[name], unwrap=True)
        self.shape.kinds[name.lower()] = "any" if kind in ("json", "null") or value.whole_unless else kind

    def field(self, path: FieldPath) -> Term:
        return terms.field(path, self.shape.kind(str(path[0])))

    def exists(self, path: FieldPath) -> str:
        value = terms.field(path, "any")
        if self.shape.source == "table" and not path[1:]:
            self.note(f"The query's rows are taken to have the column {path[0]}.")
            return "true"
        if self.shape.source == "other" and not path[1:]:
            self.note(f"A null {path[0]} counts as missing, where StreamSets tells the two apart.")
        return f"({value.sql} IS NOT NULL)"

    def attribute(self, name: str) -> Term:
        if name != "filename" or not self.shape.from_files:
            raise UntranslatableError(f"it reads the header attribute {name}, and rows here have none")
        return Term("_file", "text")

    def constant(self, name: str) -> Term:
        parameter, value = self.context.constant(name)
        return Term(f"'{parameter}'", "text", default=value)


def _bare(sql: str) -> str:
    """Without brackets around the whole."""
    depth, quote = 0, ""
    for at, character in enumerate(sql):
        if quote or character in "'\"":
            quote = "" if character == quote else quote or character
        else:
            depth += (character == "(") - (character == ")")
        if not depth:
            return sql[1:-1] if at and at == len(sql) - 1 else sql
    return sql
