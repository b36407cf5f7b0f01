"""A GeoJSON feature collection, with the terms of use as members of its own."""

import json
from pathlib import Path

import duckdb
import polars as pl
import shapely

from headwater.publish.rows import entities, shapes_of
from headwater.publish.sql import DatasetSql
from headwater.publish.text import json_objects


def write(db: duckdb.DuckDBPyConnection, dataset: DatasetSql, path: Path) -> None:
    head = {"type": "FeatureCollection", "name": dataset.name, **dataset.terms()}
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(json.dumps(head, ensure_ascii=False)[:-1] + ', "features": [')
        separator = "\n"
        for frame in (frame for frame in entities(db, dataset, typed=True) if frame.height):
            shapes = pl.Series(
                shapely.to_geojson(shapes_of(frame, dataset)).tolist(), dtype=pl.String
            ).fill_null("null")
            properties = json_objects(frame.drop(dataset.built.shapes[:1]))
            features = '{"type":"Feature","id":' + frame["entity"].cast(pl.String) + ',"geometry":' + shapes
            file.write(separator + (features + ',"properties":' + properties + "}").str.join(",\n").item())
            separator = ",\n"
        file.write("\n]}\n")
