"""`select` and `trash`: which way each row goes."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import polars as pl

from headwater.flows.rows import Rows
from headwater.flows.sql import names_in
from headwater.flows.stage import Needs, SettingError, Stage
from headwater.flows.work import Work


class Select(Stage, frozen=True):
    """Sends a row down every lane whose condition holds, or else down the default."""

    SQL: ClassVar = ("lanes",)
    # A row goes down each lane whose SQL condition holds, such as `lower(city) = 'lund'`.
    lanes: dict[str, str]
    # The lane for a row that matches no other. With none, it is rejected.
    default: str | None = None

    def check(self) -> None:
        if not self.lanes or self.default in self.lanes:
            problem = "the default has a lane's name" if self.lanes else "there are no lanes"
            raise SettingError("lanes", problem, "Give each lane a name of its own, and a condition.")
        for condition in self.lanes.values():
            names_in(condition, "lanes")

    def lanes_out(self) -> tuple[str, ...]:
        return (*self.lanes, *filter(None, [self.default]))

    def reads(self) -> Iterable[str]:
        return [name for condition in self.lanes.values() for name in names_in(condition)]

    def apply(self, rows: Rows, work: Work) -> Mapping[str, Rows]:
        rows, verdicts = work.evaluate(rows, self.lanes, "lanes", conditions=True)
        taken = {mask.name: mask.fill_null(False) for mask in verdicts.frame if mask.any()}
        unmatched = pl.repeat(True, len(rows), eager=True)
        for mask in taken.values():
            unmatched &= ~mask
        lanes = {name: rows.filter(mask) for name, mask in taken.items()}
        work.add(sum(map(len, lanes.values())) + int(unmatched.sum()) - len(rows))
        if self.default:
            return lanes | {self.default: rows.filter(unmatched)}
        work.reject(rows, "No lane's condition holds.", unmatched)
        return lanes


class Trash(Stage, frozen=True):
    """Counts rows, and lets them go."""

    def lanes_out(self) -> tuple[str, ...]:
        return ()

    def needs(self, later: Needs) -> Needs:
        return frozenset()

    def apply(self, rows: Rows, work: Work) -> Mapping[str, Rows]:
        work.counts.trashed += len(rows)
        return {}
