"""A file to rows, by the readers that datasets use."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import polars as pl
from msgspec import Raw

from headwater.flows import json_cells
from headwater.flows.rows import Rows, field_names, fold, from_typed
from headwater.flows.stage import Needs
from headwater.model import limits
from headwater.model.columns import LINE
from headwater.model.errors import UnreadableError
from headwater.model.issues import describe
from headwater.model.rules import Format
from headwater.model.table import ColumnType
from headwater.read import delimited, detect, json, lines
from headwater.read.lines import Note, Reading
from headwater.read.spans import Span
from headwater.stages.header import SEARCHED_LINES, is_footer

# Smaller than a build's, since each cell of a block becomes a cell of a column at once.
_BLOCK_BYTES = 4 * limits.MIB
_JSON_RECORDS = 50_000
# Of a Parquet file that a flow's own query wrote: the types that Parquet has no word for.
TYPES_KEY = b"headwater.types"


class Layout(NamedTuple):
    header: bool = True
    needs: Needs = None
    # Folded names of the fields that the flow mentions, by which a header is told from a title.
    mentioned: frozenset[str] = frozenset()
    # Whether a last line that looks like one is a total.
    totals: bool = True
    # Where the file is a copy of one span of a larger one.
    span: Span | None = None


class Read(NamedTuple):
    rows: Rows
    # Why these lines cannot be taken for rows.
    fault: str = ""
    # Rows of one kind keep their order, and may pass those of another so as to make larger batches.
    kind: object = None


def read(path: Path, reading: Reading, layout: Layout) -> Iterator[Read]:
    """Rows with their lines. Blank lines are not rows, and in one JSON document each record is a line."""
    if not (span := layout.span):
        yield from _checked(path, reading, layout)
        return
    head, shift = span.head.lines, span.start.lines - span.head.lines
    reading.convert = msgspec.structs.replace(reading.convert, encoding=span.encoding)
    for found in _checked(path, reading, layout._replace(totals=layout.totals and span.is_last)):
        frame = found.rows.filter(found.rows.frame[LINE] > head).frame
        yield found._replace(rows=Rows(frame.with_columns(frame[LINE] + shift), found.rows.types))
    reading.notes = [
        note._replace(line=note.line and note.line + shift)
        for note in reading.notes
        if not head or (note.line or 0) > head
    ]


def _checked(path: Path, reading: Reading, layout: Layout) -> Iterator[Read]:
    with detect.unpacked(path, reading) as (form, plain):
        for found in _read(form, plain, reading, layout):
            for note in (
                note for note in reading.notes if note.issue_type == "unclosed quote" and not found.fault
            ):
                is_open = found.rows.frame[LINE] == note.line
                yield Read(found.rows.filter(is_open), describe(note.issue_type).meaning)
                found = found._replace(rows=found.rows.filter(~is_open))
            if reading.undecodable and not found.fault:
                damaged = (
                    found.rows.frame.select(
                        pl.any_horizontal(False, pl.col(pl.String).str.contains("\ufffd", literal=True))
                    )
                    .to_series()
                    .fill_null(False)
                )
                yield Read(
                    found.rows.filter(damaged),
                    "Some bytes are not text in the file's encoding; set encoding.",
                )
                found = found._replace(rows=found.rows.filter(~damaged))
            yield found


def whole_file(path: Path, mentioned: Iterable[str]) -> Iterator[Rows]:
    """For a file of the user's own, in which a bad line is a mistake."""
    layout = Layout(mentioned=frozenset(map(fold, mentioned)), totals=False)
    for rows, fault, _ in read(path, Reading(), layout):
        if fault and len(rows):
            raise UnreadableError(f"line {rows.frame[LINE][0]}: {fault.rstrip('.')}")
        if not fault:
            yield rows


def _read(form: Format, path: Path, reading: Reading, layout: Layout) -> Iterator[Read]:
    if form == "jsonl":
        numbered = ((number, line) for number, line in enumerate(json.lines_of(path, reading), 1) if line)
        for chunk in json.chunks(numbered, _JSON_RECORDS):
            yield from _objects([line for _, line in chunk], pl.Series([n for n, _ in chunk]), layout)
    elif form == "json":
        yield from _document(json.open_document(path, reading), reading, layout)
    elif form == "parquet" and (typed := _typed(path)) is not None:
        yield from typed
    elif form == "csv" and not layout.header:
        yield from _headerless(path, reading)
    else:
        yield from _tabulated(detect.reader_of(form)(path, reading), reading, layout)


def _numbers(first: int, length: int) -> pl.Series:
    return pl.int_range(first, first + length, eager=True).alias(LINE)


def _document(document: json.Document, reading: Reading, layout: Layout) -> Iterator[Read]:
    if document.has_arrays:
        batches = json.rows_of(document.items)
        if document.names is not None:
            batches, reading.first_line, layout = lines.with_header(document.names, batches), 0, Layout()
        yield from _tabulated(batches, reading, layout)
        return
    for start in range(0, len(document.items), _JSON_RECORDS):
        items = document.items[start : start + _JSON_RECORDS]
        yield from _objects(items, _numbers(start + 1, len(items)), layout)


def _objects(items: Sequence[Raw | bytes], numbers: pl.Series, layout: Layout) -> Iterator[Read]:
    rows, bad = json_cells.objects(items, layout.needs)
    rows = Rows(rows.frame.with_columns(numbers.alias(LINE)), rows.types)
    if bad:
        texts = [bytes(items[number]).decode()[: limits.QUOTED_CHARACTERS] for number in bad]
        yield Read(Rows(pl.DataFrame({"text": texts, LINE: numbers[bad]})), "This is not a JSON object.")
        rows = rows.filter(~numbers.is_in(numbers[bad].implode()))
    yield Read(rows)


def _typed(path: Path) -> Iterator[Read] | None:
    """None for GeoParquet, whose geometry the lines reader knows."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(path).metadata or {}
    if b"geo" in metadata:
        return None
    types = {k: ColumnType.parse(v) for k, v in msgspec.json.decode(metadata.get(TYPES_KEY, b"{}")).items()}

    def batches() -> Iterator[Read]:
        with parquet.ParquetFile(path) as file:
            first, empty = 1, [file.schema_arrow.empty_table()] * (not file.metadata.num_rows)
            for batch in chain(file.iter_batches(lines.BATCH_ROWS), empty):
                rows = from_typed(pl.DataFrame(batch.rename_columns(field_names(batch.schema.names))), types)
                yield Read(Rows(rows.frame.with_columns(_numbers(first, len(batch))), rows.types))
                first += len(batch)

    return batches()


def _headerless(path: Path, reading: Reading) -> Iterator[Read]:
    for groups in delimited.records(path, reading, _BLOCK_BYTES):
        for numbers, cells in groups:
            names = [f"column{position}" for position in range(1, cells.num_columns + 1)]
            frame = pl.DataFrame(cells.rename_columns(names).to_reader()).hstack([pl.Series(LINE, numbers)])
            yield Read(Rows(_filled(frame, names) if cells.column(0).null_count else frame), kind=len(names))


def _filled(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return frame.filter(pl.any_horizontal(pl.nth(range(len(names))).is_not_null()))


def _tabulated(batches: Iterator[pl.Series], reading: Reading, layout: Layout) -> Iterator[Read]:
    names: list[str] | None = None
    held: pl.DataFrame | None = None
    first = None
    for batch in batches:
        first = reading.first_line if first is None else first
        width = max(len(names or ()), batch.list.len().cast(pl.Int64).to_numpy().max(initial=1))
        cells = (pl.first().list.get(at, null_on_oob=True).alias(str(at)) for at in range(width))
        frame = batch.to_frame().select(cells)
        if not reading.named:
            frame = frame.select(pl.all().str.strip_chars())
        frame = _filled(
            frame.select(pl.all().replace("", None)).with_columns(_numbers(first, len(batch))), frame.columns
        )
        first += len(batch)
        if names is None and frame.height:
            names, frame = _header(frame, reading, layout)
        if names is not None and frame.height:
            if held is not None:
                yield from _named(held, names, reading, layout)
            held = frame
    if held is not None and layout.header and layout.totals and not reading.named:
        *last, line = held.row(-1)
        if is_footer([cell or "" for cell in last]):
            total = Rows(pl.DataFrame({"text": [",".join(filter(None, last))], LINE: [line]}))
            yield Read(total, "This last line seems to be a total. If it is data, set `totals: false`.")
            held = held.head(-1)
    if names is not None:
        schema = {str(at): pl.String for at in range(len(names))} | {LINE: pl.Int64}
        yield from _named(pl.DataFrame(schema=schema) if held is None else held, names, reading, layout)


def _header(frame: pl.DataFrame, reading: Reading, layout: Layout) -> tuple[list[str], pl.DataFrame]:
    """The first line that has the flow's names, or else the first that is nearly as full as any."""
    if not layout.header:
        return [], frame
    top = frame.head(1 if reading.named else SEARCHED_LINES).rows()
    filled = [[cell for cell in row[:-1] if cell] for row in top]
    widest = max(map(len, filled))

    def fitness(at: int) -> tuple[bool, bool]:
        return len(layout.mentioned.intersection(map(fold, filled[at]))) > 1, 2 * len(filled[at]) > widest

    at = max(range(len(top)), key=fitness)
    reading.notes += [Note("title line", ",".join(filled[n]), top[n][-1]) for n in range(at)]
    cells = list(top[at][:-1])
    while cells[-1] is None:
        cells.pop()
    return field_names(cell or "" for cell in cells), frame[at + 1 :]


def _named(frame: pl.DataFrame, names: list[str], reading: Reading, layout: Layout) -> Iterator[Read]:
    width = frame.width - 1
    frame.columns = [*field_names([*names, *[""] * (width - len(names))]), LINE]
    rows = Rows(frame)
    if reading.named and names[:1] == ["WKT"]:
        names = field_names([json_cells.GEOMETRY, *names[1:]])
        frame.columns = [*names, *frame.columns[len(names) :]]
        rows = Rows(frame, {json_cells.GEOMETRY: json_cells.UNPLACED})
    if layout.header and (surplus := rows.fields[len(names) :]):
        over = frame[surplus].select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        yield Read(
            rows.filter(over), "The line has more cells than the header, so its values may be shifted."
        )
        rows = rows.filter(~over).select(names)
    yield Read(rows)
