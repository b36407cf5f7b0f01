"""From rows to valid documents."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np
import polars as pl
import shapely

from headwater.linked.failure import Failure
from headwater.linked.lines import LINE_BYTES, Line, chunks
from headwater.linked.rules import Rules, geoconnex_shapes, load_rules
from headwater.linked.stream import check_stream
from headwater.model.errors import HeadwaterError
from headwater.publish.bulk.mapping import BulkMapping
from headwater.publish.bulk.source import NUMBER, PARENT, Source
from headwater.publish.bulk.template import Node, json_object
from headwater.publish.text import as_json
from headwater.store.store import Store
from headwater.values.geometry import parse

# By Shapely's type ids.
_SHAPES = "Point LineString LinearRing Polygon MultiPoint MultiLineString MultiPolygon GeometryCollection"


class LeftOut(NamedTuple):
    """A row that gave no document."""

    table: str
    # Counted from 1. None for a nested row that has no place.
    row: int | None
    id: str | None
    failures: tuple[Failure, ...]


class Published(NamedTuple):
    documents: int
    left_out: int


class Choices(NamedTuple):
    skip_invalid: bool = False
    validate: bool = True
    jobs: int = 1
    on_left_out: Callable[[LeftOut], None] = lambda row: None


def write_documents(
    root: Path, store: Store, mapping: BulkMapping, out: IO[bytes], choices: Choices
) -> Published:
    """Writes every valid document, and only then raises if the run must count as failed."""
    written = left_out = 0

    def leave_out(row: LeftOut) -> None:
        nonlocal left_out
        left_out += 1
        choices.on_left_out(row)

    lines = _lines(Source(store, mapping), mapping, leave_out)
    good = (
        _valid(_rules(root), lines, mapping, choices.jobs, leave_out) if choices.validate else chunks(lines)
    )
    for chunk in good:
        out.write(b"\n".join([*(line.text for line in chunk if line.text), b""]))
        written += len(chunk)
    if left_out and not (choices.skip_invalid or mapping.skip_invalid):
        remedy = "Mend them, or publish the rest with --skip-invalid."
        raise HeadwaterError(f"Rows left out: {left_out:,}. Valid documents: {written:,}. {remedy}")
    if not written:
        raise HeadwaterError(f"{mapping.top.name} gave no documents, and a harvester would take all as gone.")
    return Published(written, left_out)


def _rules(root: Path) -> Rules:
    own = load_rules(root)
    return Rules(tuple(dict.fromkeys((*geoconnex_shapes(), *own.shapes))))


def _valid(
    rules: Rules, lines: Iterator[Line], mapping: BulkMapping, jobs: int, leave_out: Callable[[LeftOut], None]
) -> Iterator[list[Line]]:
    for chunk in check_stream(rules, lines, jobs, "Row"):
        for line, checked in chunk:
            if not checked.valid:
                leave_out(LeftOut(mapping.top.name, line.number, checked.id, checked.failures))
        yield [line for line, checked in chunk if checked.valid]


def _lines(source: Source, mapping: BulkMapping, leave_out: Callable[[LeftOut], None]) -> Iterator[Line]:
    for rows in source.batches():
        documents, ids, failures = _documents(source, mapping, rows)
        for index, line in enumerate(map(Line, rows[NUMBER].to_list(), documents.to_list())):
            if index in failures:
                leave_out(LeftOut(mapping.top.name, line.number, ids[index], (failures[index],)))
            else:
                yield line
    if mapping.nested:
        missing = f"No row of {mapping.top.name} has the {', '.join(link.theirs for link in mapping.links)}"
        for link in source.strays():
            problem = "Its link is blank." if link is None else f"{missing} '{link}'."
            leave_out(LeftOut(mapping.nested.name, None, None, (Failure("link", problem),)))


def _documents(
    source: Source, mapping: BulkMapping, rows: pl.DataFrame
) -> tuple[pl.Series, pl.Series, dict[int, Failure]]:
    """With their ids, and by index the faults that no shape would find."""
    ids = mapping.id.text(rows)
    context = pl.repeat(msgspec.json.encode(mapping.context).decode(), rows.height, eager=True)
    members = {"@context": context, "@id": as_json(ids)} | mapping.top.node.fill(rows)
    # A browser takes these for steps in a path.
    lost = ids.is_null() | ids.str.contains(r"/\.\.?$").fill_null(False)
    failures = {
        index: Failure("id", f"{mapping.id.columns[0]} is blank, or just dots.", "@id")
        for index in lost.arg_true()
    }
    if mapping.geometry:
        shapes, faults = _geometry(mapping.geometry.text(rows))
        members |= shapes
        failures = faults | failures
    if mapping.nested:
        members["subjectOf"] = _nested(mapping.nested.node, source.nested(rows), rows.height)
    documents = json_object(members).cast(pl.Binary)
    for index in (documents.bin.size() > LINE_BYTES).arg_true():
        failures.setdefault(index, Failure("length", f"The document is longer than {LINE_BYTES >> 20} MiB."))
    return documents, ids, failures


def _nested(node: Node, rows: pl.DataFrame, places: int) -> pl.Series:
    """In a fixed order, so that a place that has not changed gives the same line."""
    lists = pl.repeat(None, places, dtype=pl.String, eager=True)
    if rows.is_empty():
        return lists
    grouped = (
        rows.select(PARENT, json=json_object(node.fill(rows))).group_by(PARENT).agg(pl.col("json").sort())
    )
    return lists.scatter(grouped[PARENT], "[" + grouped["json"].list.join(",") + "]")


def _geometry(wkt: pl.Series) -> tuple[dict[str, pl.Series], dict[int, Failure]]:
    """A place's members, and what is wrong with each row that has no good geometry."""
    shapes = parse(wkt.set(~wkt.str.contains(r"^[A-Za-z]+[ (]").fill_null(False), None))
    west, south, east, north = shapely.bounds(shapes).T
    on_earth = (west >= -180) & (east <= 180) & (south >= -90) & (north <= 90)
    faults = {}
    for index in map(int, np.flatnonzero(~on_earth)):
        cause = "is not WKT, or is empty" if shapes[index] is None else "is not in degrees, longitude first"
        message = "A value is required." if wkt[index] is None else f'"{wkt[index][:60]}" {cause}.'
        faults[index] = Failure("geometry", message, "gsp:hasGeometry")
    kinds = pl.Series(shapely.get_type_id(shapes))
    names = kinds.replace_strict(dict(enumerate(_SHAPES.split())), default="")
    point = (
        '{"@type":"GeoCoordinates","latitude":'
        + as_json(pl.Series(south))
        + ',"longitude":'
        + as_json(pl.Series(west))
        + "}"
    )
    literal = '{"@type":"gsp:wktLiteral","@value":' + as_json(wkt) + "}"
    geometry = json_object({"@type": '"http://www.opengis.net/ont/sf#' + names + '"', "gsp:asWKT": literal})
    return {"geo": point.set(kinds != 0, None), "gsp:hasGeometry": geometry}, faults
