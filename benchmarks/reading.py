"""Times the server's answers on one large dataset: entities, searches, tiles and pages."""

import argparse
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl

from headwater import Workspace
from headwater.access.public import mark
from headwater.server.reading.spatial import mercator

DECLARATION = (
    "fields: {reference: text, name: text, use: text, area: decimal, sold: date, geometry: multipolygon}"
)
WEST, SOUTH, SIDE = -2.5, 51.5, 1.0


def build(root: Path, rows: int) -> None:
    """Invented plots of land, each a quadrilateral some 30 m across."""
    chance, number = np.random.default_rng(1), pl.int_range(rows, eager=True).cast(pl.String)
    x, y = (start + SIDE * chance.random(rows) for start in (WEST, SOUTH))
    corners = [
        pl.format("{} {}", pl.lit(pl.Series(x + right)).round(6), pl.lit(pl.Series(y + up)).round(6))
        for right, up in ((0, 0), (4e-4, 0), (5e-4, 3e-4), (0, 2e-4), (0, 0))
    ]
    (root / "datasets").mkdir(parents=True)
    (root / "datasets/plot.yaml").write_text(DECLARATION)
    pl.select(
        reference="P" + number,
        name="Plot " + number + ", High Street",
        use=pl.Series(chance.choice(["house", "shop", "field"], rows)),
        area=pl.Series(chance.uniform(1, 900, rows).round(2)),
        sold=pl.Series(chance.integers(0, 19_000, rows)).cast(pl.Date),
        geometry="POLYGON ((" + pl.concat_str(corners, separator=", ") + "))",
    ).write_csv(root / "plots.csv")
    workspace = Workspace(root)
    workspace.add(root / "plots.csv", "plot", "council:A", assign=False)
    workspace.assign("plot", match=False)
    workspace.build()
    mark(workspace._open()[1].catalogue, "dataset", "plot")


@contextmanager
def served(root: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "headwater", "-C", root, "serve", "--port", "0"]
    with (log := root / "serve.log").open("w") as file, subprocess.Popen(command, stderr=file) as server:
        try:
            while not (url := re.search(r"http://[\d.:]+", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            with httpx.Client(base_url=url[0], timeout=120, trust_env=False) as client:
                yield client
        finally:
            server.terminate()


def report(client: httpx.Client, work: str, paths: Iterable[str], clients: int = 1) -> None:
    def timed(path: str) -> tuple[float, int]:
        started = time.perf_counter()
        size = len(client.get(path).raise_for_status().content)
        return 1000 * (time.perf_counter() - started), size

    with ThreadPoolExecutor(clients) as threads:
        times, sizes = zip(*threads.map(timed, paths), strict=True)
    median, slow = np.percentile(times, [50, 95])
    print(f"{work:<44}median {median:7.1f} ms   95% {slow:7.1f} ms   {max(sizes) / 1000:6.0f} kB", flush=True)


def measure(client: httpx.Client, rows: int) -> None:
    chance = random.Random(1)

    def some(pattern: str, count: int) -> list[str]:
        return [pattern.format(chance.randrange(1, rows)) for _ in range(count)]

    def places(count: int) -> list[tuple[float, float]]:
        return [(WEST + SIDE * chance.random(), SOUTH + SIDE * chance.random()) for _ in range(count)]

    report(client, "the first request after a build", ["/entity/1"])
    report(client, "an entity by number", some("/entity/{}.json", 500))
    report(client, "an entity by prefix:reference", some("/entity/plot:P{}.json", 200))
    report(client, "an entity as GeoJSON", some("/entity/{}.geojson", 200))
    report(client, "an entity as JSON-LD", some("/entity/{}.jsonld", 200))
    report(client, "an entity by number, 4 clients", some("/entity/{}.json", 400), 4)
    report(client, "an entity's page", some("/entity/{}.html", 20))
    report(client, "search by field", some("/api/datasets/plot/rows?reference=P{}", 20))
    report(client, "search by word", some("/datasets/plot?q=P{}", 10))
    boxes = (f"{x},{y},{x + 0.01},{y + 0.01}" for x, y in places(20))
    report(client, "search by area", [f"/ogc/collections/plot/items?limit=100&bbox={box}" for box in boxes])
    report(
        client, "SQL, counting by a field", ["/api/sql?sql=select use, count(*) from plot group by all"] * 21
    )
    for zoom in (0, 7, 9, 11, 13, 15):
        tiles = {"{}/{}".format(*(int(axis * 2**zoom) for axis in mercator(*place))) for place in places(10)}
        report(
            client,
            f"a new tile at zoom {zoom}",
            [f"/api/datasets/plot/tiles/{zoom}/{at}.mvt" for at in tiles],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--workspace", type=Path, help="keep the workspace here, and use it again")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if not ((root := given.workspace or Path(scratch)) / "datasets").exists():
            build(root, given.rows)
        with served(root) as client:
            measure(client, given.rows)


if __name__ == "__main__":
    main()
