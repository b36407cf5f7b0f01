"""Proposes a field for a new file's unmapped columns, from names, values and other publishers' rules."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np
import polars as pl

from headwater.datasets.plan import Plan
from headwater.model.dataset import GEOMETRIC, Field
from headwater.model.resource import Resource
from headwater.model.rules import IGNORE, Rules
from headwater.read.detect import open_file
from headwater.read.lines import Reading
from headwater.stages.clean import Lines, clean
from headwater.stages.header import Mapper
from headwater.stages.tabulate import Sheet, find_header
from headwater.values import category, datatypes
from headwater.values.column import Cells

_SAMPLED_LINES = 500
# The share of a column's values that must suit a field, and the least score worth proposing.
_SUITED = 0.7
_CONVINCING = 0.6
_ALIKE = 0.82
# Types that few columns fit by chance.
_TELLING = (*GEOMETRIC, "url", "date", "timestamp", "flag")
_SYNONYMS = {
    "reference": ("ref", "refno", "code", "id", "uid", "identifier", "number", "no"),
    "name": ("title", "label"),
    "notes": ("note", "comment", "comments", "remarks"),
    "longitude": ("lon", "lng", "long", "x", "east", "easting", "eastings"),
    "latitude": ("lat", "y", "north", "northing", "northings"),
}
# A program's own row numbers, which change when the data is next exported.
_ROW_NUMBERS = re.compile(r"(ogc|ogr|gml|kml|mi)?(f|o|object)?id\d*|miprinx")
# These come from the source and the lookups, unless a rule or their very name says otherwise.
_IMPLIED = ("organisation", "prefix", "entry-date")


@dataclass(frozen=True)
class ColumnMapping:
    """A row for column.csv, and why."""

    column: str
    field: str
    reason: str


def propose(plan: Plan, resource: Resource) -> list[ColumnMapping]:
    """Each column and each field at most once, the surest first. Nothing that maps already is touched."""
    rules = plan.book.for_resource(resource)
    mapper = Mapper(plan.dataset, rules)
    sample = _sample(plan, resource, rules, mapper)
    mapped = mapper.map(sample)
    spoken_for = {m.column for m in mapped} | {name for rule in rules.concat for name in rule.fields}
    columns = {name: values for name, values in sample.items() if name not in spoken_for and len(values)}
    fields = _unfilled(plan, rules, {m.field for m in mapped})

    height = max(map(len, sample.values()), default=0)
    scored = sorted(_Evidence(plan, mapper, columns, fields, height).candidates(), key=lambda pair: -pair[0])
    proposed: list[ColumnMapping] = []
    for score, mapping in scored:
        if score >= _CONVINCING and not any(
            mapping.column == p.column or mapping.field == p.field for p in proposed
        ):
            proposed.append(mapping)
    return proposed


def _sample(plan: Plan, resource: Resource, rules: Rules, mapper: Mapper) -> dict[str, pl.Series]:
    """The first non-blank values of each column."""
    reading = Reading(rules.convert, plan.dataset.profile.encodings, mapper.names_fields)
    with closing(open_file(Path(resource.path), reading)) as batches:
        lines = next(batches, None)
    if lines is None:
        return {}
    grid = clean([Lines(lines.head(_SAMPLED_LINES), 1)], [rules.skip], plan.dataset.profile.null_pattern)
    left = np.flatnonzero(~(grid.blank | grid.skipped))
    if not (header := find_header(grid, left, Sheet(rules, mapper, reading.named))):
        return {}
    rows = [grid.texts(row) for row in left.tolist() if grid.line[row] > header.line]
    return {
        name: pl.Series([row[at] for row in rows if at < len(row) and row[at]], dtype=pl.String)
        for at, name in enumerate(header.names)
        if name
    }


def _unfilled(plan: Plan, rules: Rules, filled: set[str]) -> list[Field]:
    dataset = plan.dataset
    taken = filled | {rule.replacement_field for rule in rules.transform}
    for pair in dataset.pairs:
        # A point comes from a shape or from two numbers, never both.
        if pair.point in filled:
            taken |= {pair.x, pair.y}
        if {pair.x, pair.y} & filled:
            taken.add(pair.point)
    if dataset.name in dataset.fields:
        taken.add(dataset.name)
    return [field for field in dataset.fields.values() if field.matched and field.name not in taken]


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_A-Z]+|[A-Z][^\W\d_A-Z]*", name)]


def _is_row_number(column: str) -> bool:
    return column.lower() != "id" and bool(_ROW_NUMBERS.fullmatch("".join(_words(column))))


class _Evidence:
    def __init__(
        self, plan: Plan, mapper: Mapper, columns: Mapping[str, pl.Series], fields: list[Field], height: int
    ) -> None:
        self._plan, self._mapper, self._columns, self._fields, self._height = (
            plan,
            mapper,
            columns,
            fields,
            height,
        )
        self._precedents: dict[str, Counter[str]] = {}
        for row in plan.book.table("column", "column", "field"):
            if (row["dataset"] or row["pipeline"]) in ("", plan.dataset.name) and row["field"] != IGNORE:
                self._precedents.setdefault(mapper.fold(row["column"]), Counter())[row["field"]] += 1
        self._keys = {plan.dataset.key_field, "reference", *plan.book.old_names("reference")}

    def candidates(self) -> Iterator[tuple[float, ColumnMapping]]:
        fitting: list[tuple[str, Field]] = []
        for field in self._fields:
            telling = field.datatype in _TELLING or bool(field.categories)
            for column, values in self._columns.items():
                score, reason = max(self._by_precedent(column, field), self._by_name(column, field))
                if field.name in self._keys and _is_row_number(column):
                    score = _CONVINCING
                if not (score or telling) or not self._suits(values, field):
                    continue
                if telling:
                    fitting.append((column, field))
                    reason += ", and its values fit"
                if field.name in self._keys:
                    score, reason = self._as_key(column, score, reason)
                yield score, ColumnMapping(column, field.name, reason)
        for column, field in fitting:
            alone = sum(column == other or field is theirs for other, theirs in fitting) == 1
            # Which event a date is of, or what a yes is about, only a name can say.
            if alone and (field.categories or field.datatype in (*GEOMETRIC, "url")):
                yield _CONVINCING, ColumnMapping(column, field.name, "only its values fit the field")

    def _by_precedent(self, column: str, field: Field) -> tuple[float, str]:
        uses = self._precedents.get(self._mapper.fold(column), Counter())
        if not (count := uses[field.name]):
            return 0, ""
        score = 0.45 + 0.4 * count / uses.total() + 0.01 * min(count, 10)
        return score, f"{count} other rule{'s map' if count > 1 else ' maps'} it so"

    def _by_name(self, column: str, field: Field) -> tuple[float, str]:
        if field.name in _IMPLIED:
            return 0, ""
        words, own = _words(column), _words(field.name)
        joined, wanted = "".join(words), "".join(own)
        kinds = [field.name, field.datatype, *(["reference"] if field.name in self._keys else [])]
        synonyms = {word for kind in kinds if kind in _SYNONYMS for word in (kind, *_SYNONYMS[kind])}
        shortened = len(words) == len(own) and all(
            len(a) >= 3 and b.startswith(a) for a, b in zip(words, own, strict=True)
        )
        # A shapefile cuts names to ten characters.
        cut_short = len(column) == 10 and wanted.startswith(joined)
        if (
            joined == wanted
            or shortened
            or cut_short
            or SequenceMatcher(None, joined, wanted).ratio() >= _ALIKE
        ):
            return 0.9, "the names are alike"
        if joined in synonyms:
            return 0.8, "it is a usual name for the field"
        if words[-len(own) :] == own:
            return 0.88, "its name ends in the field's"
        if field.datatype == "text" and (own == words[: len(own)] or synonyms.intersection(words[-1:])):
            return 0.7, "its name is like the field's"
        if field.datatype in _TELLING and any(
            len(a) >= 4 and a not in ("date", "time") and b[:4] == a[:4] for a in words for b in own
        ):
            return 0.65, "its name is like the field's"
        return 0, ""

    def _as_key(self, column: str, score: float, reason: str) -> tuple[float, str]:
        """A reference must tell the rows apart, and should outlast the file."""
        if self._columns[column].n_unique() < 0.9 * self._height:
            return 0, reason
        if _is_row_number(column):
            return (
                _CONVINCING,
                "nothing better tells the rows apart; check that it is the same in each edition",
            )
        return score, f"{reason}, and its values are unique"

    def _suits(self, values: pl.Series, field: Field) -> bool:
        profile, values = self._plan.dataset.profile, values.head(50)
        # One value all the way down names the layer, and not its rows.
        if field.name == "name" and len(values) > 2 and values.n_unique() == 1:
            return False
        if field.categories:
            return category.match(values, field.categories).problems["row"].n_unique() <= (1 - _SUITED) * len(
                values
            )
        ambiguity = datatypes.AMBIGUITIES.get(field.datatype)
        reading = ambiguity and ("day-first" if ambiguity is datatypes.DATE_ORDER else ".")
        habit = pl.repeat(reading, len(values), dtype=pl.String, eager=True)
        if field.datatype in GEOMETRIC:
            # Whatever their CRS turns out to be.
            return bool(values.str.contains(r'^(SRID=\d+;)?[A-Za-z ]+\(|^\{.*"coordinates"').all())
        cleaned = datatypes.clean(Cells(values, field, profile, habit), self._plan.today)
        return cleaned.values.null_count() <= (1 - _SUITED) * len(values)
