"""A dataset's rule tables in `pipeline/<collection>/`, and which rows apply to each resource."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from headwater.model import rules
from headwater.model.dataset import Dataset
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.resource import Resource
from headwater.model.rules import IGNORE, EntityRules, Rule, Rules
from headwater.model.settings import fingerprint
from headwater.workspace.checks import checked_pattern, conversion
from headwater.workspace.collection import DATES, is_gone
from headwater.workspace.rule_tables import TABLES
from headwater.workspace.table import OnMistake, Row, Table, stop

R = TypeVar("R", bound=Rule)
T = TypeVar("T")
ByScope = dict[str, list[R]]

SCOPED_TABLES = (
    "convert", "skip", "concat", "column", "filter", "patch", "default", "default-value", "transform",
    "combine", "lookup-rule",
)  # fmt: skip
_RANGED = ("entity-minimum", "entity-maximum")
_NOTES = {"dataset", "pipeline", "entry-date", "start-date", "end-date", "resource", "endpoint"}


class Citation(NamedTuple):
    """Where a rule stands today, and what it says."""

    place: Place
    text: str


class RuleBook:
    def __init__(
        self,
        root: Path,
        dataset: Dataset,
        fields: Collection[str],
        datasets: Collection[str],
        on_mistake: OnMistake = stop,
    ) -> None:
        """`fields` and `datasets` are all the names that a rule may use."""
        self._root, self._dataset, self._fields, self._datasets = root, dataset, fields, datasets
        self._on_mistake = on_mistake
        self._applicable: dict[tuple[str, ...], Rules] = {}
        self._scopes: set[str] = set()
        self.citations: dict[str, Citation] = {}
        # The fields that rules give a value to, which need a datatype even outside the dataset.
        self.targets: set[str] = set()

        self._skip = self._load(
            "skip", rules.Skip, ["pattern"], lambda row: [self._pattern(row, required=True)]
        )
        self._concat = self._load("concat", rules.Concat, ["field", "fields"], self._concat_values)
        self._column = self._load("column", rules.Column, ["column", "field"], self._column_values)
        self._filter = self._load(
            "filter",
            rules.Filter,
            ["field", "pattern"],
            lambda row: [self._spelt(row.required("field")), self._pattern(row)],
        )
        self._patch = self._load("patch", rules.Patch, ["pattern", "value"], self._patch_values)
        self._default = self._load(
            "default",
            rules.DefaultField,
            ["field", "default-field"],
            lambda row: [self._field(row), self._field(row, "default-field")],
        )
        self._default_value = self._load(
            "default-value",
            rules.DefaultValue,
            ["field", "value"],
            lambda row: [self._field(row), row["value"]],
        )
        self._transform = self._load(
            "transform", rules.Transform, ["field", "replacement-field"], self._transform_values
        )
        self._combine = self._load(
            "combine", rules.Combine, ["field"], lambda row: [self._field(row), row.verbatim("separator")]
        )
        self._convert: dict[str, dict[str, Any]] = {}
        for row, settings in self._read("convert", [], _convert_settings):
            self._convert.setdefault(self._scope(row), {}).update(settings)

    def table(self, name: str, *needs: str) -> Table:
        takes = (*TABLES[name].header, "dataset") if name == "expect" else TABLES[name].header
        dates = DATES if name == "old-entity" else ()
        path = f"pipeline/{self._dataset.collection}/{name}.csv"
        return Table(self._root, path, needs, takes=takes, dates=dates)

    def for_resource(self, resource: Resource) -> Rules:
        scopes = self._scopes_of(resource)
        if scopes not in self._applicable:
            convert = {k: v for scope in scopes for k, v in self._convert.get(scope, {}).items()}
            self._applicable[scopes] = Rules(
                convert=rules.Convert(**convert),
                skip=tuple(rule for scope in scopes for rule in self._skip.get(scope, [])),
                concat=_last_wins(self._concat, scopes, lambda rule: rule.field),
                column=self._columns(scopes),
                filter=_narrowest_wins(self._filter, scopes, lambda rule: rule.field),
                patch=_last_wins(self._patch, scopes, lambda rule: (rule.field, rule.pattern)),
                default=_narrowest_wins(self._default, scopes, lambda rule: rule.field),
                default_value=_last_wins(self._default_value, scopes, lambda rule: rule.field),
                transform=_narrowest_wins(self._transform, scopes, lambda rule: rule.field),
            )
        return self._applicable[scopes]

    def combines(self, resource: Resource) -> tuple[rules.Combine, ...]:
        return _last_wins(self._combine, self._scopes_of(resource), lambda rule: rule.field)

    def entity_rules(self) -> EntityRules:
        lookup_rules = self._load(
            "lookup-rule", rules.LookupRule, ["offset", *_RANGED], self._lookup_rule_values
        )
        return EntityRules(
            tuple(rule for scoped in lookup_rules.values() for rule in scoped),
            _redirects(self.old_entities, self._on_mistake),
            tuple(authority for _, authority in self.authorities()),
        )

    def authorities(self) -> Iterator[tuple[Row, tuple[int, int, str]]]:
        """Each row of entity-organisation.csv, with its range and organisation."""
        needs = [*_RANGED, "organisation"]
        return self._read(
            "entity-organisation", needs, lambda row: (*_range(row), row.required("organisation"))
        )

    def old_names(self, field: str) -> set[str]:
        """The fields that transform.csv renames to this one."""
        return {
            rule.field
            for scoped in self._transform.values()
            for rule in scoped
            if rule.replacement_field == field
        }

    @cached_property
    def old_entities(self) -> dict[int, Row]:
        table = self.table("old-entity", "old-entity", "status")
        return dict(table.each(lambda row: (row.integer("old-entity"), row), self._on_mistake))

    def _scopes_of(self, resource: Resource) -> tuple[str, ...]:
        """From the widest to the narrowest."""
        return "", *(scope for scope in (*resource.endpoints, resource.hash.lower()) if scope in self._scopes)

    def _columns(self, scopes: tuple[str, ...]) -> tuple[rules.Column, ...]:
        fold = self._dataset.profile.fold
        general = _last_wins(self._column, scopes[:1], lambda rule: fold(rule.column))
        scoped = _last_wins(self._column, scopes[1:], lambda rule: fold(rule.column))
        columns, fields = {fold(rule.column) for rule in scoped}, {rule.field for rule in scoped}
        return *(r for r in general if r.field not in fields and fold(r.column) not in columns), *scoped

    def _read(
        self, name: str, needs: Sequence[str], read: Callable[[Row], T | None]
    ) -> Iterator[tuple[Row, T]]:
        """The dataset's rows of a table, each with what `read` makes of it, unless that is nothing."""
        table = self.table(name, *needs)
        found = table.each(lambda row: (row, read(row) if self._applies(row) else None), self._on_mistake)
        return ((row, values) for row, values in found if values is not None)

    def _applies(self, row: Row) -> bool:
        dataset = row["dataset"] or row["pipeline"]
        if dataset.lower() in ("", self._dataset.name.lower()):
            return True
        if dataset not in self._datasets and dataset.lower() not in map(str.lower, self._datasets):
            remedy = suggest(dataset, self._datasets, "Declare it, or leave the cell blank for all.")
            raise ConfigError(row.place, f"there is no dataset '{dataset}'", remedy)
        return False

    def _scope(self, row: Row) -> str:
        self._scopes.add(scope := (row["resource"] or row["endpoint"]).lower())
        return scope

    def _load(
        self, name: str, model: type[R], needs: Sequence[str], values_of: Callable[[Row], list[Any] | None]
    ) -> ByScope[R]:
        scoped: ByScope[R] = {}
        for row, values in self._read(name, needs, values_of):
            scope = self._scope(row)
            rule = model(fingerprint(name, scope, values)[:12], *values)
            scoped.setdefault(scope, []).append(rule)
            said = (
                f"{column}={row.verbatim(column)}"
                for column in row.columns
                if column not in _NOTES and row[column]
            )
            self.citations[rule.id] = Citation(row.place, ", ".join(said))
        return scoped

    def _field(self, row: Row, column: str = "field") -> str:
        if (field := self._spelt(row.required(column))) not in self._fields:
            remedy = suggest(field, self._dataset.fields)
            raise ConfigError(row.place, f"{self._dataset.name} has no field '{field}'", remedy)
        self.targets.add(field)
        return field

    def _spelt(self, name: str) -> str:
        """In the dataset's own letter case."""
        if name in self._fields:
            return name
        twins = [field for field in self._dataset.fields if field.lower() == name.lower()]
        return twins[0] if len(twins) == 1 else name

    def _pattern(self, row: Row, required: bool = False) -> str:
        if required:
            row.required("pattern")
        return checked_pattern(row.verbatim("pattern"), row.place, row.verbatim("value"))

    def _concat_values(self, row: Row) -> list[Any]:
        return [
            row.required("field"),
            row.several("fields"),
            *map(row.verbatim, ("separator", "prepend", "append")),
        ]

    def _column_values(self, row: Row) -> list[Any]:
        return [row.required("column"), IGNORE if row["field"].upper() == IGNORE else self._field(row)]

    def _patch_values(self, row: Row) -> list[Any]:
        return [row["field"] and self._field(row), self._pattern(row), row.verbatim("value")]

    def _transform_values(self, row: Row) -> list[Any] | None:
        """A row with no replacement only notes that a field has ended."""
        return [self._field(row), self._field(row, "replacement-field")] if row["replacement-field"] else None

    def _lookup_rule_values(self, row: Row) -> list[Any]:
        prefix = row["prefix"] or self._dataset.prefix
        return [prefix, row["organisation"], self._scope(row), row.integer("offset"), *_range(row)]


def _convert_settings(row: Row) -> dict[str, Any]:
    given = {
        name: cell for name in rules.Convert.__struct_fields__ if (cell := row.verbatim(name).strip(" "))
    }
    checked = conversion(given, row.place)
    return {name: getattr(checked, name) for name in given}


def _last_wins(scoped: ByScope[R], scopes: Sequence[str], key: Callable[[R], Hashable]) -> tuple[R, ...]:
    """One rule for each key, in the position of the first rule that had it."""
    return tuple({key(rule): rule for scope in scopes for rule in scoped.get(scope, [])}.values())


def _narrowest_wins(scoped: ByScope[R], scopes: Sequence[str], key: Callable[[R], Hashable]) -> tuple[R, ...]:
    """For each key, every rule of the narrowest scope that has it."""
    kept: list[R] = []
    for scope in scopes:
        keys = {key(rule) for rule in scoped.get(scope, [])}
        kept = [rule for rule in kept if key(rule) not in keys] + scoped.get(scope, [])
    return tuple(kept)


def _range(row: Row) -> tuple[int, int]:
    least, most = row.integer("entity-minimum"), row.integer("entity-maximum")
    if least > most:
        raise ConfigError(
            row.place, "entity-minimum is above entity-maximum", "Put the smaller number first."
        )
    return least, most


def _redirects(rows: dict[int, Row], on_mistake: OnMistake) -> dict[int, int | None]:
    steps: dict[int, int | None] = {}
    for old, row in rows.items():
        try:
            steps[old] = None if is_gone(row) else row.integer("entity")
        except ConfigError as mistake:
            on_mistake(mistake)
    ends: dict[int, int | None] = {}
    for old, step in steps.items():
        path = {old: None}
        while step in steps and step is not None:
            if step in path:
                loop = " → ".join(map(str, [*path, step]))
                problem = f"the redirects go round in a loop ({loop})"
                on_mistake(ConfigError(rows[step].place, problem, "Delete one of them."))
                # The loop is cut, so that its other rows do not report it again.
                ends |= dict.fromkeys(path)
                step = None
                break
            path[step] = None
            step = ends.get(step, steps[step])
        ends[old] = step
    return ends
