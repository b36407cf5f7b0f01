"""A flow's rejected rows, a page at a time."""

from dataclasses import dataclass

import polars as pl

from headwater.flows.ledger import rejected_table
from headwater.model.columns import ARRIVAL, LINE
from headwater.store.originals import Originals
from headwater.store.store import Store

PAGE_ROWS = 25
_MOST_REASONS = 10
_SHOWN_CHARACTERS = 4000


@dataclass(frozen=True)
class Reject:
    stage: str
    reason: str
    file: str
    line: int
    arrived_at: str
    # As it entered the stage, in JSON, which is cut off if it is long.
    row: str


@dataclass(frozen=True)
class Reason:
    stage: str
    reason: str
    rows: int


@dataclass(frozen=True)
class Rejects:
    total: int
    # The commonest.
    reasons: list[Reason]
    # The latest to arrive first.
    rows: list[Reject]


def rejects_of(store: Store, flow: str, page: int = 1, search: str = "") -> Rejects:
    """`search` is text in a row's stage, its reason or its values."""
    if not (table := rejected_table(store, flow)).stored:
        return Rejects(0, [], [])
    rows = table.scan()
    if search:
        holds = pl.col("stage", "reason", "row").str.to_lowercase().str.contains(search.lower(), literal=True)
        rows = rows.filter(pl.any_horizontal(holds))
    reasons = rows.group_by("stage", "reason").len().collect()
    shown = (
        rows.select("stage", "reason", ARRIVAL, LINE, pl.col("row").str.head(_SHOWN_CHARACTERS))
        .sort(ARRIVAL, LINE, "stage", descending=[True, False, False])
        .slice((page - 1) * PAGE_ROWS, PAGE_ROWS)
        .collect()
    )
    arrivals = {own.id: own for own in Originals(store).arrivals(shown[ARRIVAL].unique())}
    commonest = reasons.sort("len", "stage", "reason", descending=[True, False, False]).head(_MOST_REASONS)
    return Rejects(
        int(reasons["len"].sum()),
        [Reason(*own) for own in commonest.rows()],
        [
            Reject(stage, reason, arrivals[arrival].name, line, arrivals[arrival].arrived_at, row)
            for stage, reason, arrival, line, row in shown.rows()
        ],
    )
