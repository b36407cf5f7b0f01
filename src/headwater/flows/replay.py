"""Runs rejected rows again, from their originals, into the destinations that missed them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from headwater.flows.chute import Chute
from headwater.flows.commit import LAST_UNIT, LATEST, Commit, Running
from headwater.flows.graph import Lane, Node
from headwater.flows.haul import Haul, Terms
from headwater.flows.intake import Intake, Piece, Unit
from headwater.flows.ledger import Entries, Fate, rejected_table
from headwater.flows.rows import Rows
from headwater.flows.runner import Runner
from headwater.flows.targets import StoppedError
from headwater.flows.work import Work
from headwater.model.columns import ARRIVAL, ITEM, LINE
from headwater.model.settings import fingerprint
from headwater.store.folder import Folder
from headwater.store.originals import Originals
from headwater.store.runs import Run


class Replayed(NamedTuple):
    run: Run
    # Rejected rows that were run again, and those that were left since later data may have replaced them.
    tried: int
    overtaken: int
    # Those of origins or destinations that the flow, with these parameters, does not have.
    foreign: int


class _Mending(Commit):
    mending = True

    def __init__(
        self, running: Running, intake: Intake, unit: Unit, folder: Folder, rows: pl.DataFrame
    ) -> None:
        super().__init__(running, intake, unit, folder)
        self._rows = rows
        self.ledger.units = dict(rows[[ARRIVAL, "unit"]].iter_rows())
        for delivery in (own for own in self.deliveries.values() if own.outlet.settings.key):
            delivery.only = self.mended()

    def haul(self, pieces: Sequence[Piece], chutes: Mapping[str, Chute], entries: Entries) -> Haul:
        return _MendingHaul(self.terms, pieces, chutes, entries, self._rows)

    def mended(self) -> pl.DataFrame:
        return self._rows[[ARRIVAL, LINE]].unique()

    def stale_rejects(self) -> pl.Expr:
        own = self._rows.row(0, named=True)
        same = [pl.col(name) == own[name] for name in ("stage", "fate")]
        return pl.all_horizontal(*same, pl.col(ARRIVAL).is_in(list(self.ledger.units)))

    def stale_issues(self) -> None:
        return None


class _MendingHaul(Haul):
    def __init__(
        self,
        terms: Terms,
        pieces: Sequence[Piece],
        chutes: Mapping[str, Chute],
        entries: Entries,
        rows: pl.DataFrame,
    ) -> None:
        super().__init__(terms, pieces, chutes, entries)
        self._rows = rows.select(ARRIVAL, LINE, "item").filter(pl.col(ARRIVAL).is_in(list(self.arrivals)))
        self._stage, self._sole = rows["stage"][0], Fate.of(rows["fate"][0]).sole
        self._unkeyed = {name for name, chute in chutes.items() if not chute.key}

    def log(self, node: Node, work: Work) -> None:
        """The issues of these files are on record already."""

    def admit(self, node: Node, lane: Lane, rows: Rows, work: Work) -> Rows:
        below = self.graph.below.get(self._stage, ())
        # A row that also went round the stage that rejected it arrived by that way the first time.
        if not self._sole and node.name in below and node.name != self._stage and lane.stage not in below:
            return work.keep(rows, pl.repeat(False, len(rows), eager=True))
        if node.name in self._unkeyed:
            wanted = pl.repeat(False, len(rows), eager=True).scatter(self._among(rows)["index"], True)
            return work.keep(rows, wanted)
        return super().admit(node, lane, rows, work)

    def rejected(self, node: Node, rows: Rows, reasons: pl.Series, sole: bool) -> int:
        found = self._among(rows)
        again = Rows(rows.frame[found["index"]].with_columns(found[ITEM]), rows.types)
        return (
            found["index"].n_unique()
            if len(again) and super().rejected(node, again, reasons[found["index"]], sole and self._sole)
            else 0
        )

    def _among(self, rows: Rows) -> pl.DataFrame:
        """The rejected ones, and not other elements of their lines, each with the fuller of its items."""
        own, old = pl.col(ITEM), pl.col("item")
        places = rows.frame.select(
            ARRIVAL, LINE, (own.fill_null("") if ITEM in rows.frame else pl.lit("")).alias(ITEM)
        )
        both = places.with_row_index().join(self._rows, on=[ARRIVAL, LINE], maintain_order="left")
        both = both.filter(own.str.starts_with(old) | old.str.starts_with(own))
        return both.select("index", pl.max_horizontal(own, old).alias(ITEM))


def replay(runner: Runner, *, anyway: bool) -> Replayed:
    tried = overtaken = foreign = 0
    with suppress(StoppedError), runner.session() as (running, intakes):
        table = rejected_table(running.store, running.graph.name)
        rejected = table.scan().drop("row", "reason").collect() if table.stored else pl.DataFrame()
        for rows in _groups(rejected, running):
            intake = intakes.get(rows["origin"][0])
            if intake is None or not (owed := _owed(rows["fate"][0], intake, running)):
                foreign += rows.height
                continue
            missed = Fate.of(rows["fate"][0]).missed or {running.outlets[name].subject for name in owed}
            keyed = any(own.mode != "append" for own in running.outlets.values() if own.subject in missed)
            if keyed and not anyway:
                late = rows["unit"] < int(intake.state.get(LATEST, 0))
                overtaken, rows = overtaken + int(late.sum()), rows.filter(~late)
            if rows.height:
                tried += rows.height
                _mend(runner, running, intake, rows, owed)
    return Replayed(runner.result(), tried, overtaken, foreign)


def _groups(rejected: pl.DataFrame, running: Running) -> list[pl.DataFrame]:
    if rejected.is_empty():
        return []
    origins = {a.id: a.origin for a in Originals(running.store).arrivals(rejected[ARRIVAL].unique())}
    rejected = rejected.with_columns(origin=pl.col(ARRIVAL).replace_strict(origins)).sort(ARRIVAL, LINE)
    return rejected.partition_by("origin", "stage", "fate")


def _owed(text: str, intake: Intake, running: Running) -> frozenset[str]:
    """A destination that is newer than the row gets it here only if a run would not bring it."""
    fate, subjects = Fate.of(text), {outlet.subject for outlet in running.outlets.values()}
    owed = fate.missed | fate.others
    if not running.graph.origins[intake.origin].backfills() and subjects & (owed | fate.spared):
        owed |= subjects - fate.spared
    return frozenset(name for name, outlet in intake.outlets.items() if outlet.subject in owed)


def _mend(runner: Runner, running: Running, intake: Intake, rows: pl.DataFrame, owed: frozenset[str]) -> None:
    """Its mark stays the same until the workspace has committed, so a database never gets the rows twice."""
    slot = intake.slot(f"@replay {fingerprint(rows['stage'][0], rows['fate'][0])}")
    turn, _, upto = intake.state.get(slot, "0").partition(" ")
    if upto:
        first, rest = rows.filter(pl.col(ARRIVAL) <= int(upto)), rows.filter(pl.col(ARRIVAL) > int(upto))
    else:
        first, rest = rows, rows.clear()
        intake.save({slot: f"{turn} {rows[ARRIVAL][-1]}"})
    lines = first.group_by(ARRIVAL, maintain_order=True).agg(LINE, pl.col("part").first())
    pieces = [
        Piece(arrival, part=part, lines=pl.col(LINE).is_in(own))
        for arrival, (_, own, part) in zip(
            intake.originals.arrivals(lines[ARRIVAL]), lines.iter_rows(), strict=True
        )
    ]
    # A later row of the same unit may have taken a rejected one's key, so that unit is read whole.
    last = [int(id_) for id_ in intake.state.get(LAST_UNIT, "").split()]
    if any(running.outlets[name].settings.key for name in owed) and set(last) & set(lines[ARRIVAL]):
        parts = {piece.arrival.id: piece.part for piece in pieces}
        pieces = [piece for piece in pieces if piece.arrival.id not in last]
        pieces += [Piece(own, part=parts.get(own.id, "")) for own in intake.originals.arrivals(last)]
    unit = Unit(pieces, owed, {slot: turn}, state={slot: str(int(turn) + 1)})
    if pieces:
        with runner.spool() as folder:
            mending = _Mending(running, intake, unit, folder, first)
            mending.read()
            mending.write()
    else:
        intake.save(unit.state)
    if rest.height:
        _mend(runner, running, intake, rest, owed)
