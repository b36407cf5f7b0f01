"""The tasks of the first step. Small resources share a task; a large one is split among many."""

from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import astuple, replace

from headwater.datasets.harmonise import Harmonised, Part, harmonise_parts, origins
from headwater.datasets.manifest import Outcome, Tally
from headwater.datasets.plan import Job
from headwater.model import limits
from headwater.model.dataset import GEOMETRIC, Dataset
from headwater.model.errors import UnreadableError
from headwater.model.rules import IGNORE
from headwater.model.settings import fingerprint
from headwater.read import lines as line_batches
from headwater.read.detect import open_file, reader_of, unpacked
from headwater.read.lines import Note, Reading
from headwater.read.spans import Span, spans
from headwater.stages.clean import Lines, clean
from headwater.stages.habits import settle
from headwater.stages.header import Header, Mapper, winners
from headwater.stages.tabulate import Sheet, find_header
from headwater.store.folder import Folder

# How much of small resources one task harmonises at a time.
HELD_BYTES = 24 * limits.MIB
_HEADER_SEARCH = 5000


class Split(NamedTuple):
    """A part of a large resource, for a task of its own. Without a span, its lines wait in the cache."""

    part: Part
    name: str
    span: Span | None = None


class SplitResult(NamedTuple):
    harmonised: Harmonised | None = None
    notes: Sequence[Note] = ()
    unreadable: str = ""


# By resource.
Taken = dict[str, tuple[Outcome, list[Split]]]


class Intake(NamedTuple):
    dataset: Dataset
    today: date
    cache: Folder

    def take(self, jobs: Sequence[Job]) -> Taken:
        """Reads the resources, and harmonises together those that were not split."""
        results: Taken = {}
        held: list[tuple[Part, pl.Series]] = []
        size = 0.0
        for job in jobs:
            outcome = Outcome(job.key, self.today)
            try:
                with job.opened() as path:
                    whole, splits = self._read(job, path, outcome)
            except UnreadableError as error:
                whole, splits, outcome.unreadable = None, [], str(error)
            results[job.resource.hash] = outcome, splits
            if whole:
                held.append(whole)
                size += whole[1].estimated_size()
            # Archives and workbooks hold more than their size suggests.
            if held and (job is jobs[-1] or size > HELD_BYTES):
                parts, lines = zip(*held, strict=True)
                held, size = [], 0
                name = fingerprint([part.job.key for part in parts], self.today)
                for part, result in zip(parts, harmonise_parts(parts, lines, *self, name), strict=True):
                    self._conclude(part.job, results[part.job.resource.hash][0], [result])
        return results

    def take_split(self, split: Split) -> SplitResult:
        try:
            lines, notes = (
                _read_span(split.part.job, split.span)
                if split.span
                else (self.cache.scan([split.name]).collect().to_series(), [])
            )
        except UnreadableError as error:
            return SplitResult(unreadable=str(error))
        name = fingerprint(split.name, self.today, sorted(split.part.clues))
        return SplitResult(harmonise_parts([split.part], [lines], *self, name)[0], notes)

    def misread(self, splits: Sequence[Split], results: Mapping[str, SplitResult]) -> list[Split]:
        """The parts of one resource to do again, since the others prove their dates or decimals misread."""
        own = {split.name: done.clues for split in splits if (done := results[split.name].harmonised)}
        clues = frozenset().union(*own.values())
        habits = partial(settle, dataset=self.dataset, separator=splits[0].part.separator)
        wrong = (split for split in splits if habits(own.get(split.name, clues)) != habits(clues))
        return [split._replace(part=split.part._replace(clues=clues)) for split in wrong]

    def conclude_split(self, job: Job, outcome: Outcome, results: Sequence[SplitResult]) -> None:
        outcome.unreadable = next((result.unreadable for result in results if result.unreadable), None)
        if not outcome.unreadable:
            outcome.note(note for result in results for note in result.notes)
            self._conclude(job, outcome, [result.harmonised for result in results if result.harmonised])

    def _conclude(self, job: Job, outcome: Outcome, results: Sequence[Harmonised]) -> None:
        """Adds up what came of a resource's parts."""
        before = 0
        for result in results:
            outcome.pieces.append(replace(result.piece, entries_before=before))
            before += result.tally.entries + result.tally.filtered
        outcome.tally = Tally(*map(sum, zip(*(astuple(result.tally) for result in results), strict=True)))
        outcome.valid_until = min(result.valid_until for result in results)
        header, mapping = results[0].header, results[0].mapping
        if header is None:
            return
        used = {mapped.column: field for field, mapped in winners(mapping).items()}
        used |= {mapped.column: IGNORE for mapped in mapping if mapped.field == IGNORE}
        names = dict.fromkeys([*header.names, *used])
        outcome.columns = [(name, used.get(name)) for name in names if name]
        outcome.origins = origins(mapping, job.rules, self.dataset)
        # A column that concat.csv makes is mapped whatever the file holds.
        if len(used) <= len(job.rules.concat) and not Mapper(self.dataset, job.rules).names_fields(
            header.names
        ):
            outcome.notes.append(("no known columns", None, ", ".join(header.names), header.line))
            return
        given = {*used.values(), *(origin.field for origin in outcome.origins)}
        if given.intersection(self.dataset.shapes):
            given.update(field.name for field in self.dataset.fields.values() if field.datatype in GEOMETRIC)
        given.update(job.rules.defaulted)
        lacking = [
            field.name for field in self.dataset.fields.values() if field.required and field.name not in given
        ]
        outcome.notes += [("missing column", field, "", header.line) for field in lacking]

    def _read(
        self, job: Job, path: Path, outcome: Outcome
    ) -> tuple[tuple[Part, pl.Series] | None, list[Split]]:
        mapper = Mapper(self.dataset, job.rules)
        reading = Reading(job.rules.convert, self.dataset.profile.encodings, mapper.names_fields)
        splits: list[Split] = []
        last: tuple[Part, pl.Series] | None = None
        try:
            with unpacked(path, reading) as (form, plain):
                cuts = _spans(path, reading) if (form, plain) == ("csv", path) else []
                for lines in reader_of(form)(plain, reading):
                    if last is None:
                        last = (
                            Part(job, reading.first_line, reading.named, reading.separator, reading.crs),
                            lines,
                        )
                        continue
                    part, earlier = last
                    part = part._replace(header=part.header or self._header(part, earlier, mapper))
                    if cuts:
                        return None, [_split_at(part, span) for span in cuts]
                    splits.append(self._spill(part._replace(ends_file=False), earlier))
                    last = part._replace(first_line=part.first_line + len(earlier)), lines
        finally:
            outcome.mime_type, outcome.member = reading.mime_type, reading.member
            outcome.member_mime_type = reading.member_mime_type
        outcome.note(reading.notes)
        if last and splits:
            return None, [*splits, self._spill(*last)]
        return last, []

    def _header(self, part: Part, lines: pl.Series, mapper: Mapper) -> Header:
        top = Lines(lines.head(_HEADER_SEARCH), part.first_line)
        grid = clean([top], [part.job.rules.skip], self.dataset.profile.null_pattern)
        left = np.flatnonzero(~(grid.blank | grid.skipped))
        if header := find_header(grid, left, Sheet(part.job.rules, mapper, part.named)):
            return header
        raise UnreadableError(f"its first {_HEADER_SEARCH:,} lines are all blank or skipped")

    def _spill(self, part: Part, lines: pl.Series) -> Split:
        self.cache.write_frame(_name(part), lines.to_frame("cells"), searched=False)
        return Split(part, _name(part))


def _name(part: Part) -> str:
    return f"{part.job.key}-{part.first_line}.lines"


def _spans(path: Path, reading: Reading) -> list[Span]:
    """None unless the whole file can be cut into parts that fit a task."""
    size = line_batches.BATCH_BYTES
    found = spans(path, "csv", reading, size) if path.stat().st_size > size else []
    return found if all(span.size <= 3 * size for span in found) else []


def _split_at(first: Part, span: Span) -> Split:
    part = first._replace(first_line=span.start.lines + 1, ends_file=span.is_last)
    return Split(part, _name(part), span)


def _read_span(job: Job, span: Span) -> tuple[pl.Series, list[Note]]:
    reading = Reading(replace(job.rules.convert, format="csv", encoding=span.encoding))
    with TemporaryDirectory(prefix="headwater-") as folder, job.stream() as source:
        span.copy(source, path := Path(folder, "span"))
        lines = pl.concat(open_file(path, reading), rechunk=True)
    shift = span.start.lines - span.head.lines
    return lines[span.head.lines :], [n._replace(line=n.line and n.line + shift) for n in reading.notes]
