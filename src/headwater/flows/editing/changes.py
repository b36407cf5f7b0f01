"""Sample rows before and after a stage, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

import polars as pl

from headwater.flows.preview import Step, Trace
from headwater.flows.rows import Rows
from headwater.model.columns import ARRIVAL, ITEM, LINE
from headwater.read.lines import as_text

Fate = Literal["passed", "written", "deleted", "trashed", "rejected", "waiting"]
Cells = dict[str, str | None]

SHOWN_ROWS = 24
# Of each lane, and of the rejected and the trashed, so that rare ones are seen too.
_LEAST_OF_EACH = 2
_SHOWN_CHARACTERS = 500
_SHOWN_COLUMNS = 300


@dataclass(frozen=True)
class Record:
    """One line of one of an origin's files."""

    origin: str
    arrival: int
    line: int


@dataclass(frozen=True)
class Column:
    """Its name and its type before the stage and after. One that is added or removed lacks a pair."""

    before: str | None
    after: str | None
    was: str | None
    type: str | None


@dataclass(frozen=True)
class Row:
    record: Record
    file: str
    fate: Fate
    # The lane that it passed down, or why it was rejected.
    detail: str
    # A cell for each column. There are none before an origin, or after a row's end.
    before: list[str | None] | None
    after: list[str | None] | None


@dataclass(frozen=True)
class Changes:
    stage: str
    columns: list[Column]
    rows: list[Row]
    issues: list[str]


class _Held(NamedTuple):
    arrival: int
    line: int
    # Which element of an exploded array it is, as in `2.1.`.
    item: str
    cells: Cells

    def came_from(self, other: "_Held") -> bool:
        return self[:2] == other[:2] and self.item.startswith(other.item)


class _Outcome(NamedTuple):
    record: Record
    fate: Fate
    detail: str
    before: Cells | None
    after: Cells | None


def changes_at(trace: Trace, stage: str, record: Record | None = None) -> Changes:
    """For one record, or else for some rows of each fate."""
    node = trace.graph.nodes[stage]
    steps = [step for step in trace.steps[stage] if record is None or step.origin == record.origin]
    wanted = [{record}] * len(steps) if record else _chosen(steps)
    ending: Fate = "deleted" if stage in trace.graph.destinations else "trashed" if node.type else "waiting"
    outcomes: list[_Outcome] = []
    was: dict[str, str] = {}
    types: dict[str, str] = {}
    for step, records in zip(steps, wanted, strict=True):
        if own := list(_outcomes(step, records, ending, is_origin=not node.inputs)) if records else []:
            outcomes += own
            was |= _types(step.entering) if node.inputs else {}
            for rows in step.leaving.values():
                types |= _types(rows) if any(outcome.after for outcome in own) else {}
    outcomes = sorted(outcomes, key=lambda own: (own.record.arrival, own.record.line))[: 2 * SHOWN_ROWS]
    columns = _columns(outcomes, was, types)[:_SHOWN_COLUMNS]
    shown = [
        Row(
            own.record,
            file_of(trace, own.record),
            own.fate,
            own.detail,
            None if own.before is None else [own.before.get(column.before or "") for column in columns],
            None if own.after is None else [own.after.get(column.after or "") for column in columns],
        )
        for own in outcomes
    ]
    return Changes(stage, columns, shown, [] if record else trace.issues(stage))


def file_of(trace: Trace, record: Record) -> str:
    arrival = trace.samples[record.origin].arrivals[record.arrival]
    return arrival.name if "://" in arrival.file else PurePosixPath(arrival.name).name


def _chosen(steps: list[Step]) -> list[set[Record]]:
    """Of each step."""
    places: dict[object, list[tuple[int, Record]]] = {}
    for number, step in enumerate(steps):
        groups: list[tuple[object, pl.DataFrame]] = [(lane, own.frame) for lane, own in step.leaving.items()]
        groups += [(("rejected", why[0][:12]), own.frame) for own, why in step.work.rejected if len(own)]
        if step.work.counts.trashed or step.work.counts.written:
            others = pl.concat([own[[ARRIVAL, LINE]] for _, own in groups] or [Rows.empty().frame])
            groups += [
                (
                    None,
                    step.entering.frame[[ARRIVAL, LINE]].join(
                        others, [ARRIVAL, LINE], "anti", maintain_order="left"
                    ),
                )
            ]
        for fate, frame in groups:
            found = frame[[ARRIVAL, LINE]].head(SHOWN_ROWS).rows()
            places.setdefault(fate, []).extend((number, Record(step.origin, *own)) for own in found)
    each = max(_LEAST_OF_EACH, SHOWN_ROWS // (sum(map(bool, places.values())) or 1))
    chosen: list[set[Record]] = [set() for _ in steps]
    for number, record in (own for group in places.values() for own in group[:each]):
        chosen[number].add(record)
    return chosen


def _outcomes(step: Step, records: set[Record], ending: Fate, *, is_origin: bool) -> Iterator[_Outcome]:
    def record_of(held: _Held) -> Record:
        return Record(step.origin, held.arrival, held.line)

    passed: Fate = "written" if ending == "deleted" else "passed"
    left = [(lane, held) for lane, rows in step.leaving.items() for held in _held(rows, records)]
    rejected = [
        (str(held.cells.pop("@reason")), held)
        for rows, why in step.work.rejected
        for held in _held(rows.with_fields([why.alias("@reason")]), records)
    ]
    if is_origin:
        yield from (_Outcome(record_of(own), passed, "", None, own.cells) for _, own in left)
        yield from (_Outcome(record_of(own), "rejected", why, None, own.cells) for why, own in rejected)
        return
    for held in _held(step.entering, records):
        record, before = record_of(held), held.cells
        found = [
            _Outcome(record, passed, lane, before, own.cells) for lane, own in left if own.came_from(held)
        ]
        found += [
            _Outcome(record, "rejected", why, before, None) for why, own in rejected if own.came_from(held)
        ]
        yield from found or [_Outcome(record, ending, "", before, None)]


def _held(rows: Rows, records: set[Record]) -> list[_Held]:
    frame, places = rows.frame, {(own.arrival, own.line) for own in records}
    near = frame[LINE].is_in([line for _, line in places]).arg_true()
    pairs = zip(near, frame[ARRIVAL][near], frame[LINE][near], strict=True)
    found = [own for own in pairs if own[1:] in places][: 2 * SHOWN_ROWS]
    if not found:
        return []
    frame = frame[[number for number, *_ in found]]
    texts = {name: as_text(frame[name]).to_list() for name in rows.fields}
    items = frame[ITEM].to_list() if ITEM in frame else [""] * len(found)
    return [
        _Held(arrival, line, items[at] or "", {name: _cut(own[at]) for name, own in texts.items()})
        for at, (_, arrival, line) in enumerate(found)
    ]


def _cut(text: str | None) -> str | None:
    return text if text is None or len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"


def _types(rows: Rows) -> dict[str, str]:
    return {name: str(kind) for name in rows.fields if (kind := rows.type(name))}


def _columns(outcomes: list[_Outcome], was: dict[str, str], types: dict[str, str]) -> list[Column]:
    """A field that goes, with one that comes and has the same values, has been renamed."""
    before = list(dict.fromkeys(name for own in outcomes for name in own.before or ()))
    after = list(dict.fromkeys(name for own in outcomes for name in own.after or ()))
    pairs = [(own.before, own.after) for own in outcomes if own.before is not None and own.after is not None]
    if not pairs and not after:
        return [Column(name, name, was.get(name), was.get(name)) for name in before]
    gone: dict[tuple[str | None, ...], list[str]] = {}
    for name in (name for name in before if name not in after):
        gone.setdefault(tuple(old.get(name) for old, _ in pairs), []).append(name)
    columns = []
    for name in after:
        alike = gone.get(tuple(new.get(name) for _, new in pairs))
        old = name if name in before else alike.pop(0) if alike else None
        columns.append(Column(old, name, was.get(old or ""), types.get(name)))
    kept = {column.before for column in columns}
    return columns + [Column(name, None, was.get(name), None) for name in before if name not in kept]
