"""Times `assign`, `diff`, `duplicates` and `merge` on a second publisher's polygons, half of them copies."""

import argparse
import hashlib
import math
import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, report

DECLARATION = "fields: {reference: text, name: text, geometry: multipolygon}\n"
CORNERS = 12
SPACING = 0.001


def areas(count: int, second: bool) -> Iterator[str]:
    """The second publisher draws every other area again, a little askew, and puts the rest in the gaps."""
    chance, side = random.Random(second), math.isqrt(count) + 1
    yield "reference,name,geometry\n"
    for number in range(count):
        own = second and number % 2
        x, y = ((step + own / 2) * SPACING for step in divmod(number, side))
        ring = []
        for corner in range(CORNERS):
            radius, angle = SPACING * chance.uniform(0.396, 0.404), math.tau * corner / CORNERS
            ring.append(f"{x - 2 + radius * math.cos(angle):.6f} {y + 52 + radius * math.sin(angle):.6f}")
        name = f"{'Field' if own else 'Area'} {number}"
        yield f'{"B" if second else "A"}{number},{name},"POLYGON (({",".join([*ring, ring[0]])}))"\n'


def collect(root: Path, count: int, second: bool) -> None:
    content = "".join(areas(count, second)).encode()
    name = hashlib.sha256(content).hexdigest()
    (root / "collection/area/resource" / name).write_bytes(content)
    with (root / "collection/area/resource.csv").open("a") as table:
        table.write("" if second else "resource,organisations,datasets,start-date\n")
        table.write(f"{name},council:{'B' if second else 'A'},area,2024-0{1 + second}-01\n")


def measure(root: Path, count: int) -> None:
    def step(name: str, *arguments: object, table: str = "", expected: int = 0) -> None:
        """`expected` is how many different values the column `entity` of `table` must then have."""
        measured = headwater("-C", root, *arguments)
        if table:
            header, *rows = (line.split(",") for line in (pipeline / table).read_text().splitlines())
            assert len({row[header.index("entity")] for row in rows}) == expected
        report(f"{count:,} new polygons: {name}", measured)

    pipeline, copies = root / "pipeline/area", (count + 1) // 2
    (root / "collection/area/resource").mkdir(parents=True)
    (root / "datasets").mkdir()
    (root / "datasets/area.yaml").write_text(DECLARATION)
    collect(root, count, second=False)
    headwater("-C", root, "assign", "area", "--yes")
    headwater("-C", root, "build")
    before = {path: path.read_bytes() for path in pipeline.iterdir()}

    collect(root, count, second=True)
    step("assign", "assign", "area", "--yes", table="lookup.csv", expected=2 * count - copies)
    for path, content in before.items():
        path.write_bytes(content)
    headwater("-C", root, "assign", "area", "--no-match", "--yes")
    step("diff", "diff", "area", "--format", "csv")
    step("build after diff", "build")
    step("duplicates", "duplicates", "area", "--format", "csv")
    step("merge", "merge", "area", "--yes", table="old-entity.csv", expected=copies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("polygons", nargs="?", type=int, default=100_000)
    with TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().polygons)


if __name__ == "__main__":
    main()
