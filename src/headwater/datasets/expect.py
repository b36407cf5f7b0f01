"""Runs the checks of expect.csv on a dataset's tables, whether or not they are published yet."""

import operator
from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
import shapely

from headwater.datasets.duplicates import matching_shapes
from headwater.datasets.plan import Plan
from headwater.datasets.verdict import Verdict
from headwater.model.columns import BOX, ENTITY, ORGANISATION_ENTITY, RESOURCE
from headwater.model.dataset import Dataset
from headwater.model.errors import ConfigError, Place, suggest
from headwater.store.store import Store
from headwater.workspace.expectations import Deleted, Duplicated, Expectation, InBoundary, RequiredAfterEvent

_COMPARISONS = {
    "equals_to": (operator.eq, ""),
    "not_equal_to": (operator.ne, "other than "),
    "greater_than": (operator.gt, "more than "),
    "greater_than_or_equal_to": (operator.ge, "at least "),
    "less_than": (operator.lt, "fewer than "),
    "less_than_or_equal_to": (operator.le, "at most "),
}
_RELATIONS = {
    "within": (shapely.contains, "within"),
    "intersects": (shapely.intersects, "touching"),
    "not_intersects": (shapely.disjoint, "outside"),
    "centroid_within": (shapely.contains, "centred within"),
}


class _NotRunError(Exception):
    """The workspace lacks an input."""


class _Found(NamedTuple):
    passed: bool
    message: str
    entities: pl.Series


def check_fields(check: Expectation, dataset: Dataset) -> None:
    """Refuses a check on a field that the dataset lacks."""
    given = check.parameters
    if isinstance(given, Duplicated):
        named, known, what = [given.spatial_field], dataset.shapes, "spatial field"
    elif isinstance(given, RequiredAfterEvent):
        named, known, what = list(given.fields), [field.name for field in dataset.published], "field"
    else:
        return
    for field in (field for field in named if field not in known):
        remedy = suggest(field, known, "" if known else "Delete the check, or name its datasets.")
        raise ConfigError(Place(check.file, check.line), f"{dataset.name} has no {what} '{field}'", remedy)


class Checker:
    def __init__(
        self, plan: Plan, store: Store, entities: pl.LazyFrame, entries: pl.LazyFrame, resources: pl.DataFrame
    ) -> None:
        self._plan, self._store = plan, store
        self._entities, self._entries, self._resources = entities, entries, resources
        self._others: dict[str, pl.DataFrame] = {}

    def run(self, checks: Iterable[Expectation]) -> list[Verdict]:
        return [self._verdict(check) for check in checks]

    def _verdict(self, check: Expectation) -> Verdict:
        check_fields(check, self._plan.dataset)
        result: Literal["passed", "failed", "not run"]
        try:
            found = self._operate(check)
            result, message = "passed" if found.passed else "failed", found.message
            entities = tuple(found.entities.unique().sort())
        except _NotRunError as lack:
            result, message, entities = "not run", str(lack), ()
        return Verdict(
            self._plan.dataset.name, check.organisation, check.name, check.operation, check.severity,
            result, message, entities, check.file, check.line,
        )  # fmt: skip

    def _operate(self, check: Expectation) -> _Found:
        if check.lacking:
            raise _NotRunError(f"organisation.csv lacks {check.lacking}")
        match check.parameters:
            case InBoundary() as given:
                return self._in_boundary(given)
            case Deleted() as given:
                return self._deleted(given)
            case Duplicated() as given:
                return self._duplicated(given)
            case given:
                assert isinstance(given, RequiredAfterEvent)
                return self._required(given)

    def _in_boundary(self, given: InBoundary) -> _Found:
        outlines = self._other(given.reads, "reference", "geometry").filter(reference=given.lpa).drop_nulls()
        if outlines.is_empty():
            raise _NotRunError(f"{given.reads} has no boundary for {given.lpa}")
        boundary = shapely.union_all(shapely.from_wkt(outlines["geometry"].to_numpy()))
        shapely.prepare(boundary)
        located, relation = self._located, given.geometric_relation
        if given.organisation_entity is not None:
            located = located.filter(pl.col(ORGANISATION_ENTITY) == given.organisation_entity)
        if relation in ("within", "intersects"):
            west, south, east, north = boundary.bounds
            min_x, min_y, max_x, max_y = map(pl.col, BOX)
            located = located.filter(max_x >= west, min_x <= east, max_y >= south, min_y <= north)
        if relation == "centroid_within":
            shapes = self._centres[located["index"].to_numpy()]
        else:
            shapes = shapely.from_wkt(located["shape"].to_numpy())
        relates, words = _RELATIONS[relation]
        entities = located[ENTITY].filter(pl.Series(relates(boundary, shapes), dtype=pl.Boolean))
        return _counted(entities, f"{words} {given.lpa}", given.expected, given.comparison_rule)

    @cached_property
    def _located(self) -> pl.DataFrame:
        """The entities that have a place. A `point` stands for the centre, as in digital-land."""
        if not (names := self._plan.dataset.shapes):
            raise _NotRunError(f"{self._plan.dataset.name} has no geometry")
        self._require(self._plan.dataset.name, self._entities, *names)
        centre = pl.coalesce(sorted(names, key=lambda name: name != "point"))
        columns = self._entities.select(
            ENTITY, ORGANISATION_ENTITY, *BOX, shape=pl.coalesce(names), centre=centre
        )
        return columns.drop_nulls("shape").with_row_index().collect()

    @cached_property
    def _centres(self) -> np.ndarray:
        return np.asarray(shapely.centroid(shapely.from_wkt(self._located["centre"].to_numpy())))

    def _deleted(self, given: Deleted) -> _Found:
        entities = self._dropped.filter(pl.col(ORGANISATION_ENTITY) == given.organisation_entity)[ENTITY]
        return _counted(entities, "in none of the organisation's current resources", given.expected)

    @cached_property
    def _dropped(self) -> pl.DataFrame:
        """Of every organisation at once, since real tables check hundreds."""
        directory = self._plan.directory
        current = self._resources.filter(pl.col("end_date").is_null(), pl.col("status") != "retired")
        owners = [
            (resource, directory.entities.get(directory.resolve(name) or ""))
            for resource, names in current.select("resource", "organisations").iter_rows()
            for name in names.split(";")
        ]
        owned = pl.LazyFrame(owners, {RESOURCE: pl.String, ORGANISATION_ENTITY: pl.Int64}, orient="row")
        listed, keys = (
            self._entries.select(ENTITY, RESOURCE).join(owned, on=RESOURCE),
            [ENTITY, ORGANISATION_ENTITY],
        )
        return self._entities.select(keys).join(listed, on=keys, how="anti").collect()

    def _duplicated(self, given: Duplicated) -> _Found:
        self._require(self._plan.dataset.name, self._entities, given.spatial_field)
        shapes = self._entities.select(ENTITY, given.spatial_field).drop_nulls().collect()
        pairs = matching_shapes(shapes[ENTITY], shapes[given.spatial_field])
        complete = pairs.filter(match="complete").height
        message = (
            f"matches in {given.spatial_field}: {complete:,} complete, {pairs.height - complete:,} single"
        )
        return _Found(pairs.is_empty(), message, pl.concat([pairs["entity"], pairs["other"]]))

    def _required(self, given: RequiredAfterEvent) -> _Found:
        events = self._other(given.reads, "plan", "plan-event", "actual-date")
        reached = events.filter(
            pl.col("plan-event") == given.plan_event, pl.col("actual-date") < self._plan.today.isoformat()
        )
        self._require(self._plan.dataset.name, self._entities, *given.fields)
        due = self._entities.filter(pl.col("reference").is_in(reached["plan"].implode()))
        plans = due.select(ENTITY, *dict.fromkeys(given.fields)).collect()
        blank = [field for field in given.fields if plans[field].has_nulls()]
        entities = plans.filter(pl.any_horizontal(pl.col(given.fields).is_null()))[ENTITY]
        lacked = " or ".join(blank or given.fields)
        message = f"{len(entities):,} of {plans.height:,} plans past {given.plan_event} lack {lacked}"
        return _Found(not blank, message, entities)

    def _other(self, name: str, *fields: str) -> pl.DataFrame:
        """Another dataset's entities, as published."""
        if name not in self._others:
            if name == self._plan.dataset.name:
                entities = self._entities
            elif publication := self._store.catalogue.publications().get(name):
                entities = self._store.scan(publication, "entity")
            else:
                raise _NotRunError(f"{name} has not been built")
            self._require(name, entities, *fields)
            self._others[name] = entities.select(fields).collect()
        return self._others[name]

    @staticmethod
    def _require(name: str, entities: pl.LazyFrame, *fields: str) -> None:
        for field in (field for field in fields if field not in entities.collect_schema()):
            raise _NotRunError(f"{name} was built without the field {field}")


def _counted(entities: pl.Series, what: str, expected: int, comparison: str = "equals_to") -> _Found:
    compare, words = _COMPARISONS[comparison]
    counted = "1 entity is" if len(entities) == 1 else f"{len(entities):,} entities are"
    return _Found(
        compare(len(entities), expected), f"{counted} {what}; expected {words}{expected:,}", entities
    )
