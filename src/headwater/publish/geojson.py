"""A GeoJSON feature collection, a feature to a line, with the terms of use as members of its own."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl
import shapely

from headwater.model.errors import HeadwaterError
from headwater.model.table import WGS84_SRID, Columns
from headwater.publish import jsonl
from headwater.publish.formats import Layout
from headwater.publish.shapes import shapes_of
from headwater.publish.text import as_json, json_objects

_START, _FEATURE, _END = ', "features": [', '{"type":"Feature",', "]}"


def write(
    path: Path, layout: Layout, frames: Iterable[pl.DataFrame], kept: Iterable[pl.DataFrame] = ()
) -> None:
    head = {"type": "FeatureCollection", "name": layout.name, **layout.terms}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(json.dumps(head, ensure_ascii=False)[:-1] + _START)
        separator = "\n"
        for features in chain(kept, (encode(frame, layout) for frame in frames)):
            if features.height:
                file.write(separator + features["line"].str.join(",\n").item())
                separator = ",\n"
        file.write(f"\n{_END}\n")


def encode(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    shapes = pl.Series(shapely.to_geojson(shapes_of(frame, layout, WGS84_SRID)).tolist(), dtype=pl.String)
    others = frame.drop(layout.shapes[:1])
    properties = json_objects(others, layout.named("json")) if others.width else "{}"
    start = _FEATURE + '"id":' + as_json(frame[layout.key[0]]) + "," if len(layout.key) == 1 else _FEATURE
    features = start + ('"geometry":' + shapes.fill_null("null")) + ',"properties":' + properties + "}"
    return features.to_frame("line")


def columns(path: Path, known: Columns) -> Columns:
    return known


def records(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    for number, lines in enumerate(jsonl.records(path, layout)):
        line = lines["line"].str.strip_suffix(",")
        headed = number > 0 or line.head(1).str.ends_with(_START).all()
        features = line.filter(line != _END).slice(0 if number else 1)
        if not headed or not (features.str.starts_with(_FEATURE) & features.str.ends_with("}")).all():
            raise HeadwaterError(f"{path} is not as Headwater writes GeoJSON. Move it away, or replace it.")
        yield features.to_frame()


def keys(records: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    return jsonl.keys(records, layout, "properties")
