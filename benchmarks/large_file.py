"""Times one large CSV file of invented points, from `add` to the built dataset and beyond."""

import argparse
import multiprocessing
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, report

DECLARATION = """\
reference: id
crs: EPSG:27700
date-order: day-first
fields:
  id: text
  name: text
  species: {type: text, categories: [oak, ash, lime]}
  height: decimal
  girth: integer
  planted: date
  url: url
  point: {type: point, x: easting, y: northing}
"""
CHUNK = 500_000


def write_trees(path: Path, rows: int) -> None:
    import numpy as np
    import polars as pl

    chance = np.random.default_rng(1)
    with path.open("wb") as file:
        for start in range(0, rows, CHUNK):
            count = min(CHUNK, rows - start)
            number = pl.Series(np.arange(start, start + count)).cast(pl.String)
            columns = {
                "id": "T/" + number,
                "name": "Tree " + number + ", High Street",
                "species": chance.choice(["Oak", "ash", "LIME"], count),
                "height": chance.uniform(1, 30, count).round(2),
                "girth": chance.integers(10, 400, count),
                "planted": pl.Series(chance.integers(0, 19_000, count))
                .cast(pl.Date)
                .dt.to_string("%d/%m/%Y"),
                "url": "https://example.org/tree/" + number,
                "easting": chance.uniform(3e5, 5e5, count).round(1),
                "northing": chance.uniform(2e5, 4e5, count).round(1),
            }
            pl.DataFrame(columns).write_csv(file, include_header=not start)


def measure(root: Path, rows: int) -> None:
    (root / "datasets").mkdir()
    (root / "datasets/tree.yaml").write_text(DECLARATION)
    # In a process of its own, since a command's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_trees, args=(root / "trees.csv", rows))
    writer.start()
    writer.join()

    def step(name: str, *arguments: object) -> None:
        measured = headwater("-C", root, *arguments)
        report(f"{rows:,} rows: {name}", measured, f"{rows / measured.seconds:,.0f} rows a second")

    step(
        "add",
        "add",
        root / "trees.csv",
        "--dataset",
        "tree",
        "--organisation",
        "council:A",
        "--no-assign",
        "--yes",
    )
    step("assign", "assign", "tree", "--yes")
    shutil.rmtree(root / ".headwater")
    step("cold build", "build")
    step("nothing changed", "build")
    step("why", "why", rows // 2, "height")
    step("query", "query", "select species, avg(height) from tree group by all")
    step("export to Parquet", "export", "tree", "--to", root / "out.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[1_000_000, 10_000_000])
    for rows in parser.parse_args().rows:
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), rows)


if __name__ == "__main__":
    main()
