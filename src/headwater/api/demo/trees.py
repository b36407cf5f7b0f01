"""Five invented councils list their street trees, each in its own way."""

import cmath
import json
import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from xlsxwriter import Workbook

from headwater.api.init import write_missing
from headwater.model.resource import Endpoint, Source
from headwater.workspace.collection import Collection, hash_of_file, hash_of_url

DATASET = "street-tree"
MENDED = "mended/elmsworth-survey.csv"

_DECLARATION = """\
# Invented data, made by `headwater demo`.
name: Street trees
description: The trees of five invented councils, each of which lists them in its own way.
reference: id
entities: [1001, 9999]
crs: EPSG:27700
bounds: [-8.7, 49.8, 1.8, 60.9]
date-order: day-first
licence: CC0-1.0
attribution: Invented data from the Headwater demo

fields:
  id: text
  species: {type: text, required: true, categories: [Ash, Birch, Lime, London plane, Oak, Rowan]}
  street: text
  height: {type: decimal, minimum: 0, maximum: 60}
  planted: date
  protected: flag
  point: {type: point, x: easting, y: northing}
"""
_FILES = {
    f"datasets/{DATASET}.yaml": _DECLARATION,
    "organisation.csv": """\
organisation,name,entity
council:ALD,Aldermere Borough Council,1
council:BRK,Brackenfold District Council,2
council:COR,Corvale City Council,3
council:DUN,Dunmarsh Town Council,4
council:ELM,Elmsworth County Council,5
""",
    f"pipeline/{DATASET}/column.csv": """\
dataset,endpoint,resource,column,field
street-tree,,,Tree No,id
street-tree,,,asset_ref,id
street-tree,,,Common name,species
street-tree,,,Height (m),height
street-tree,,,Date planted,planted
street-tree,,,TPO,protected
""",
    f"pipeline/{DATASET}/patch.csv": """\
dataset,endpoint,resource,field,pattern,value
street-tree,,,species,Quercus,Oak
street-tree,,,species,Mountain ash,Rowan
street-tree,,,height,([0-9.]+) ?m$,\\1
""",
}
_SPECIES = ("Ash", "Birch", "Lime", "London plane", "Oak", "Rowan")
_STREETS = ("Mill Lane", "Abbey Road", "Café Row", "Quarry Hill", "Weaver’s Walk", "Station Approach")
# Eastings and northings, as one number. The towns are neighbours, so that one map shows their streets.
_MIDDLES = {
    "ALD": 412_000 + 284_000j,
    "BRK": 410_900 + 284_350j,
    "COR": 413_100 + 284_300j,
    "DUN": 411_300 + 283_350j,
    "ELM": 412_750 + 283_300j,
}


class _Tree(NamedTuple):
    number: int
    species: str
    street: str
    height: float
    planted: date
    protected: bool
    east: int
    north: int


def plant(root: Path) -> None:
    """Writes the dataset, its rules and its files into a workspace."""
    write_missing(root, _FILES)
    for curie, file, days_ago in _publish(root / "incoming"):
        url, name = f"file:incoming/{file.name}", hash_of_file(file)
        collection = Collection(root, DATASET)
        collection.keep(file, name)
        collection.record(
            name,
            Endpoint(hash_of_url(url), url),
            Source(hash_of_url(url), curie, (DATASET,)),
            datetime.now(UTC).replace(microsecond=0) - timedelta(days_ago),
        )


def write_later_files(folder: Path) -> tuple[Path, Path, Path]:
    """Dunmarsh's new trees, and Elmsworth's survey with two mistakes and without."""
    saplings = [
        tree._replace(number=900 + tree.number, height=2.5, planted=date(2025, 11, 24), north=tree.north + 9)
        for tree in _trees("DUN", 12)
    ]
    (folder / MENDED).parent.mkdir(exist_ok=True)
    survey = _trees("ELM", 150)
    faulty = [survey[0], survey[1]._replace(height=140), survey[2]._replace(species=""), *survey[3:]]
    return (
        _tidy_csv(folder / "dunmarsh-planting.csv", saplings),
        _tidy_csv(folder / "elmsworth-survey.csv", faulty),
        _tidy_csv(folder / MENDED, survey),
    )


def _trees(town: str, count: int) -> list[_Tree]:
    """They line streets that wind out from the middle of the town."""
    chance = random.Random(town)
    trees: list[_Tree] = []
    for turn, street in enumerate(_STREETS):
        place, heading = _MIDDLES[town], cmath.tau * (turn + chance.random() / 2) / len(_STREETS)
        bend = chance.uniform(-0.03, 0.03)
        for step in range(count // len(_STREETS)):
            heading += bend + chance.uniform(-0.05, 0.05)
            place += cmath.rect(chance.uniform(8, 20), heading)
            kerb = place + cmath.rect((-1) ** step * 7, heading + cmath.pi / 2)
            trees.append(
                _Tree(
                    len(trees) + 1,
                    chance.choice(_SPECIES),
                    street,
                    round(chance.uniform(3, 24), 1),
                    date(1960, 1, 1) + timedelta(chance.randrange(22_000)),
                    chance.random() < 0.2,
                    round(kerb.real),
                    round(kerb.imag),
                )
            )
    return trees


def _publish(folder: Path) -> Iterator[tuple[str, Path, int]]:
    """Writes each council's file, and says whose it is and how many days ago it came."""
    folder.mkdir()
    trees = _trees("ALD", 240)
    trees[0] = trees[0]._replace(species="Birch")
    yield "council:ALD", _tidy_csv(folder / "aldermere.csv", trees), 385
    trees[0] = trees[0]._replace(species="Quercus robur", height=round(trees[0].height + 0.6, 1))
    yield "council:ALD", _tidy_csv(folder / "aldermere.csv", trees), 20
    yield "council:BRK", _spreadsheet_csv(folder / "brackenfold.csv", _trees("BRK", 180)), 12
    # Corvale claims three trees on its boundary with Aldermere.
    own = _trees("COR", 198)
    own += [tree._replace(number=len(own) + at) for at, tree in enumerate(trees[37:40], 1)]
    yield "council:COR", _workbook(folder / "corvale.xlsx", own), 6
    yield "council:DUN", _geojson(folder / "dunmarsh.geojson", _trees("DUN", 132)), 3
    page = folder / "elmsworth.csv"
    page.write_text("<!DOCTYPE html><html><head><title>Page not found</title></head></html>")
    yield "council:ELM", page, 1


def _tidy_csv(path: Path, trees: list[_Tree]) -> Path:
    rows = [
        f"T{t.number:03},{t.species},{t.street},{t.height},{t.planted},"
        f"{'yes' if t.protected else 'no'},{t.east},{t.north}\n"
        for t in trees
    ]
    path.write_text(
        "id,species,street,height,planted,protected,easting,northing\n" + "".join(rows), encoding="utf-8"
    )
    return path


def _spreadsheet_csv(path: Path, trees: list[_Tree]) -> Path:
    """Windows-1252, with a title, semicolons, decimal commas and three mistakes."""
    rows = [
        [
            str(t.number),
            t.species.upper(),
            t.street,
            str(t.height).replace(".", ","),
            f"{t.planted:%d/%m/%Y}",
            str(t.east),
            str(t.north),
        ]
        for t in trees
    ]
    rows[3][3], rows[8][4], rows[14][1] = "tall", "31/02/1998", "Triffid"
    lines = [
        "Brackenfold tree survey",
        "",
        "Tree No;Common name;Street;Height (m);Date planted;Easting;Northing",
    ]
    path.write_bytes("\r\n".join([*lines, *map(";".join, rows), ""]).encode("cp1252"))
    return path


def _workbook(path: Path, trees: list[_Tree]) -> Path:
    with Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet("Trees")
        sheet.write_row(
            0, 0, ["Tree No", "Species", "Street", "Height", "Planted", "TPO", "Easting", "Northing"]
        )
        for t in trees:
            species = t.species.replace("Rowan", "Mountain ash")
            cells = [
                f"{t.number:04}",
                species,
                t.street,
                f"{t.height} m",
                t.planted,
                "NY"[t.protected],
                t.east,
                t.north,
            ]
            sheet.write_row(t.number, 0, cells)
    return path


def _geojson(path: Path, trees: list[_Tree]) -> Path:
    """The last tree has its latitude and longitude the wrong way round."""
    places = [
        [round(-1.8248 + (t.east - 412_000) / 67_950, 6), round(52.4538 + (t.north - 284_000) / 111_230, 6)]
        for t in trees
    ]
    places[-1].reverse()
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": place},
            "properties": {
                "asset_ref": f"DM-{t.number}",
                "species": t.species,
                "height": t.height,
                "protected": t.protected,
            },
        }
        for t, place in zip(trees, places, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}, indent=1))
    return path
