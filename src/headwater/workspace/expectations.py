"""expect.csv: the checks on a built dataset, one for each row and organisation."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, ClassVar, Literal

import msgspec

from headwater.model.directory import Directory
from headwater.model.errors import ConfigError, suggest
from headwater.model.resource import Organisation
from headwater.workspace.table import OnMistake, Row, Table, caught, stop

# A failure of these holds a publication back.
BLOCKING = ("critical", "error")
_SEVERITIES = (*BLOCKING, "warning", "notice", "info", "debug")
_PLACEHOLDER = re.compile(r"\{\{\s*organisation\.([\w-]+)\s*\}\}")
_STRING_OR_PLACEHOLDER = re.compile(rf'"(?:[^"\\]|\\.)*"|{_PLACEHOLDER.pattern}')

Count = Annotated[int, msgspec.Meta(ge=0)]
Relation = Literal["within", "intersects", "not_intersects", "centroid_within"]
Comparison = Literal[
    "equals_to", "not_equal_to",
    "greater_than", "greater_than_or_equal_to", "less_than", "less_than_or_equal_to",
]  # fmt: skip


class Parameters(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    # The other dataset that the operation reads.
    reads: ClassVar[str] = ""


class InBoundary(Parameters, frozen=True):
    reads: ClassVar[str] = "local-planning-authority"
    lpa: str
    expected: Count
    organisation_entity: int | None = None
    comparison_rule: Comparison = "equals_to"
    geometric_relation: Relation = "within"


class Deleted(Parameters, frozen=True):
    expected: Count
    organisation_entity: int


class Duplicated(Parameters, frozen=True):
    spatial_field: str


class RequiredAfterEvent(Parameters, frozen=True):
    reads: ClassVar[str] = "plan-timetable"
    fields: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    plan_event: str = "proposed-plan-consultation-start"
    # Accepted for compatibility. The timetable is the workspace's own dataset.
    plan_timetable_path: str = ""


OPERATIONS: dict[str, type[Parameters]] = {
    "count_lpa_boundary": InBoundary,
    "count_deleted_entities": Deleted,
    "duplicate_geometry_check": Duplicated,
    "check_fields_required_after_plan_event": RequiredAfterEvent,
}


class Expectation(msgspec.Struct, frozen=True):
    file: str
    line: int
    name: str
    severity: str
    operation: str
    organisation: str
    parameters: Parameters
    # What organisation.csv lacks for it to run. Its parameters then hold stand-ins.
    lacking: str = ""


def may_block(table: Table) -> bool:
    """A glance at the bytes, so that a build need not parse a table of notices."""
    text = table.path.read_bytes().replace(b"\x00", b"").lower() if table.path.is_file() else b""
    return any(severity.encode() in text for severity in BLOCKING)


class Expectations:
    def __init__(self, table: Table, organisations: Sequence[Organisation], directory: Directory) -> None:
        self._table, self._directory = table, directory
        self._organisations = {organisation.curie: organisation for organisation in organisations}

    def of(self, dataset: str, *, blocking: bool = False, on_mistake: OnMistake = stop) -> list[Expectation]:
        found: list[Expectation] = []
        for row in self._table.rows(on_mistake):
            named = [name.lower() for name in datasets_of(row)] or [dataset.lower()]
            if dataset.lower() in named and (not blocking or row["severity"].lower() in BLOCKING):
                with caught(on_mistake):
                    found += [_expectation(row, *given) for given in self._subjects(row).items()]
        return found

    def _subjects(self, row: Row) -> dict[str, Mapping[str, str] | None]:
        """The cells of each organisation that the row is for; None for an unknown one."""
        if not (names := row.several("organisations")):
            if _PLACEHOLDER.search(row["parameters"]):
                problem = "parameters has a placeholder, but organisations is blank"
                raise ConfigError(row.place, problem, "Name the organisations, or write the value itself.")
            return {"": {}}
        return dict(subject for name in names for subject in self._named(name))

    def _named(self, name: str) -> Iterator[tuple[str, Mapping[str, str] | None]]:
        """One organisation, or all of a kind, such as `local-authority`."""
        if one := self._organisations.get(self._directory.resolve(name) or ""):
            yield one.curie, one.cells
            return
        every = self._organisations.values()
        kind = [o for o in every if name in (o.cells.get("dataset"), o.curie.partition(":")[0])]
        yield from ((o.curie, o.cells) for o in kind)
        if not kind:
            yield name, None


def datasets_of(row: Row) -> tuple[str, ...]:
    return row.several("datasets") or row.several("dataset")


def _expectation(row: Row, organisation: str, cells: Mapping[str, str] | None) -> Expectation:
    operation, severity = row.required("operation"), row["severity"].lower() or "notice"
    if operation not in OPERATIONS:
        raise ConfigError(row.place, f"there is no operation '{operation}'", suggest(operation, OPERATIONS))
    if severity not in _SEVERITIES:
        raise ConfigError(row.place, f"there is no severity '{severity}'", suggest(severity, _SEVERITIES))

    def cell(column: str) -> str:
        return (cells or {}).get(column.lower().replace("_", "-"), "")

    def as_json(found: re.Match[str]) -> str:
        if found[1] is None:
            return _PLACEHOLDER.sub(lambda inner: json.dumps(cell(inner[1]) or "0")[1:-1], found[0])
        # Always text, which becomes a number where the operation wants one.
        return json.dumps(cell(found[1]) or "0")

    text = _STRING_OR_PLACEHOLDER.sub(as_json, row["parameters"] or "{}")
    if "{{" in text:
        problem = "parameters has a placeholder that cannot be filled"
        raise ConfigError(row.place, problem, "Write it like {{ organisation.entity }}.")
    try:
        parameters = msgspec.json.decode(text, type=OPERATIONS[operation], strict=False)
    except msgspec.DecodeError as error:
        remedy = f"Give a JSON object of {', '.join(OPERATIONS[operation].__struct_fields__)}."
        raise ConfigError(row.place, f"the parameters are wrong ({error})", remedy) from None

    blank = [column for column in _PLACEHOLDER.findall(row["parameters"]) if not cell(column)]
    lacking = "this organisation" if cells is None else "".join(blank[:1]).replace("_", "-")
    name = _PLACEHOLDER.sub(lambda found: cell(found[1]), row["name"]) or operation
    return Expectation(row.file, row.line, name, severity, operation, organisation, parameters, lacking)
