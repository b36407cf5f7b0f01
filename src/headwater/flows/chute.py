"""Where a task puts one destination's rows, and what it must know to make them fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.spool import Spool
from headwater.model.columns import ARRIVAL, LINE
from headwater.model.table import Columns
from headwater.publish.target import Capacity

if TYPE_CHECKING:
    from headwater.flows.documents import Gate

PART = "@part"


@dataclass
class Chute:
    rows: Spool
    deleted: Spool
    # Of a mirror: each key, with the part that holds it.
    holdings: Spool
    key: tuple[str, ...]
    # Those that the rows must fit.
    columns: Columns | None
    capacity: Capacity
    # Of a mirror: each arrival's part, in order.
    parts: Mapping[int, str]
    # Where only some lines are to be written, and the others are there to outdo them.
    only: pl.DataFrame | None
    gate: "Gate | None"
    # Columns that have an integer which is not also a float.
    exact: frozenset[str]
    widened: set[str] = field(default_factory=set)

    def may_widen(self, column: str) -> bool:
        """A task cannot ask the table, so the answer is checked once it has ended."""
        if column not in self.exact:
            self.widened.add(column)
        return column not in self.exact

    def take(self, rows: Rows, *, deleting: bool) -> None:
        (self.deleted if deleting else self.rows).add(rows)
        if self.only is not None:
            rows = Rows(rows.frame.join(self.only, on=[ARRIVAL, LINE], how="semi"), rows.types)
        if self.parts and not deleting and len(rows):
            ids, parts = pl.Series(list(self.parts)), pl.Series(PART, list(self.parts.values()))
            part = parts.gather(ids.to_numpy().searchsorted(rows.frame[ARRIVAL].to_numpy()))
            self.holdings.add(rows.select(spelt(self.key, rows.fields)).with_fields([part]))

    def extend(self, other: "Chute") -> None:
        self.rows.extend(other.rows)
        self.deleted.extend(other.deleted)
        self.holdings.extend(other.holdings)


def spelt(names: Iterable[str], fields: Iterable[str]) -> tuple[str, ...]:
    """In the letter case that the table has."""
    spellings = {field.lower(): field for field in fields}
    return tuple(spellings.get(name.lower(), name) for name in names)
