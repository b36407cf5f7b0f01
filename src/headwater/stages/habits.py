"""Settles how a file writes dates and decimals, from its cells that can be read only one way."""

from typing import NamedTuple

import polars as pl

from headwater.model.columns import SCOPE
from headwater.model.dataset import Dataset
from headwater.stages.batch import Batch
from headwater.values.datatypes import AMBIGUITIES, DATE_ORDER
from headwater.values.number import EITHER_MARK

# A field, and a reading that one of its cells proves.
Clues = frozenset[tuple[str, str]]


class Habit(NamedTuple):
    reading: str | None
    # Whether other cells of the file speak against the reading.
    doubtful: bool = False


def find_clues(batch: Batch, dataset: Dataset, scopes: int) -> list[Clues]:
    found: list[set[tuple[str, str]]] = [set() for _ in range(scopes)]
    for ambiguity in set(AMBIGUITIES.values()):
        cells = [
            batch.entries.select(SCOPE, field=pl.lit(field.name), text=pl.col(field.name))
            for field in dataset.fields.values()
            # A mark in a whole number is more likely a slip than a custom.
            if AMBIGUITIES.get(field.datatype) is ambiguity
            and field.datatype != "integer"
            and field.name in batch.entries
        ]
        if cells:
            filled = pl.concat(cells).filter(pl.col("text") != "")
            clues = filled.with_columns(text=ambiguity.clues(filled["text"])).drop_nulls().unique()
            for scope, field, clue in clues.iter_rows():
                found[scope].add((field, clue))
    return [frozenset(clues) for clues in found]


def settle(clues: Clues, dataset: Dataset, separator: str) -> dict[str, Habit]:
    """A column's own clues come first, then the profile, then the file's other columns."""
    habits = {}
    for field in dataset.fields.values():
        if not (ambiguity := AMBIGUITIES.get(field.datatype)):
            continue
        own = {clue for name, clue in clues if name == field.name}
        everywhere = {clue for name, clue in clues if AMBIGUITIES[dataset.fields[name].datatype] is ambiguity}
        declared = (
            dataset.profile.dates.order if ambiguity is DATE_ORDER else dataset.profile.numbers.decimal_mark
        )
        # Such a file's short dates look like day-first ones, so they prove nothing about its others.
        if declared == "year-first":
            own, everywhere, declared = set(), set(), None
        proved, hinted = (next(iter(found)) if len(found) == 1 else None for found in (own, everywhere))
        reading = proved or declared or hinted
        if ambiguity is not DATE_ORDER and declared == ".":
            # A lone 0,5 among comma-separated cells is a slip, but elsewhere it is the custom.
            reading = declared if separator == "," else proved or hinted or declared
        doubtful = (proved or hinted or reading) != reading
        # Outside delimited text, a true number is written with a point whatever the custom.
        if reading == "," and not separator and not proved and field.datatype != "integer":
            reading, doubtful = EITHER_MARK, False
        habits[field.name] = Habit(reading, doubtful)
    return habits
