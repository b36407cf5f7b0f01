"""Times the commands on workspaces of unusual shapes, at one size and at ten times that.

A command whose time grows much more than tenfold grows faster than its job.
"""

import argparse
import hashlib
import math
import shlex
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater

FIELDS = "  reference: text\n  name: text\n  height: decimal\n  day: date\n  geometry: geometry\n"
HEADER = "reference,name,height,day,geometry\n"
COMMANDS = {
    "assign": "assign d0 --yes",
    "build": "build",
    "build again": "build",
    "diff": "diff d0",
    "status": "status",
    "lint": "lint",
    "why": "why 1000001",
    "query": "query 'select field, count(*) from fact group by all'",
    "duplicates": "duplicates d0",
    **{
        f"export {to}": f"export d0 --to {{}}/out.{to}"
        for to in ("sqlite3", "csv", "geojson", "gpkg", "xlsx")
    },
    "read": "read {}/new.csv",
    "check": "check {}/new.csv --dataset d0 --format csv",
    "add": "add {}/new.csv --dataset d0 --organisation council:new --yes",
    "retire": "retire entity 1000001 --yes",
}
FLOW_COMMANDS = {"flows": "flows", "preview": "preview deep", "run": "run deep"}


def write(path: Path, *lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(line for own in lines for line in own), "utf-8")


def sha(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def day(number: int) -> date:
    return date(2015, 1, 1) + timedelta(number % 3000)


def places(numbers: range, edition: int = 0) -> str:
    return HEADER + "".join(
        f"R{n},Place {n},{(n + edition) % 97}.5,{day(n)},POINT ({n % 1000 / 500} {50 + n // 1000 / 500})\n"
        for n in numbers
    )


def dataset(
    root: Path, files: list[tuple[int, str]], number: int = 0, fields: str = FIELDS, days: int = 1
) -> None:
    """Each file is a publisher's number and a text. Each is logged on that many `days`."""
    name, least = f"d{number}", (number + 1) * 1_000_000
    write(root / f"datasets/{name}.yaml", f"entities: [{least}, {least + 999_999}]\nfields:\n{fields}")
    folder, urls = root / "collection" / name, {n: f"file:{name}/{n}.csv" for n, _ in files}
    write(
        folder / "endpoint.csv", "endpoint,endpoint-url\n", (f"{sha(url)},{url}\n" for url in urls.values())
    )
    sources = (f"{sha(url)},council:{n},{name}\n" for n, url in urls.items())
    write(folder / "source.csv", "endpoint,organisation,pipelines\n", sources)
    logged = (
        f"{both},200,{day(at % 300 + later)}T09:00:00\n"
        for at, (n, text) in enumerate(files)
        for both in [f"{sha(urls[n])},{sha(text)}"]
        for later in range(days)
    )
    write(folder / "log.csv", "endpoint,resource,status,entry-date\n", logged)
    for _, text in files:
        write(folder / "resource" / sha(text), [text])
    write(
        root / "organisation.csv", "organisation,name,entity\n", (f"council:{n},C{n},{n + 1}\n" for n in urls)
    )
    write(root / "new.csv", [files[0][1].replace("\nR", "\nN")])


def rows(root: Path, scale: int) -> None:
    """10,000 rows in one file"""
    dataset(root, [(0, places(range(10_000 * scale)))])


def endpoints(root: Path, scale: int) -> None:
    """300 publishers, each with a file of 10 rows and a rule"""
    dataset(root, [(n, places(range(10 * n, 10 * n + 10))) for n in range(300 * scale)])
    patches = (f"{sha(f'file:d0/{n}.csv')},name,Place {10 * n}$,First\n" for n in range(300 * scale))
    write(root / "pipeline/d0/patch.csv", "endpoint,field,pattern,value\n", patches)


def rules(root: Path, scale: int) -> None:
    """300 rows in each of patch.csv, column.csv, skip.csv and old-entity.csv"""
    dataset(root, [(0, places(range(10_000)))])
    folder, numbers = root / "pipeline/d0", range(300 * scale)
    write(folder / "patch.csv", "field,pattern,value\n", (f"name,Place ({n})$,Site \\1\n" for n in numbers))
    write(folder / "column.csv", "column,field\n", (f"Title {n},name\n" for n in numbers))
    write(folder / "skip.csv", "pattern\n", (f"Note {n}\n" for n in numbers))
    write(folder / "old-entity.csv", "old-entity,status\n", (f"{500_000 + n},410\n" for n in numbers))


def columns(root: Path, scale: int) -> None:
    """60 fields of 500 rows"""
    kinds = {f"f{n}": ("text", "integer", "date")[n % 3] for n in range(60 * scale)}
    lines = (
        ",".join([f"R{n}", *(str(day(n) if kind == "date" else n) for kind in kinds.values())])
        for n in range(500)
    )
    text = "\n".join([",".join(["reference", *kinds]), *lines, ""])
    dataset(root, [(0, text)], fields=FIELDS + "".join(f"  {name}: {kind}\n" for name, kind in kinds.items()))


def log(root: Path, scale: int) -> None:
    """200 endpoints fetched on 200 days"""
    dataset(root, [(n, places(range(n, n + 1))) for n in range(200)], days=200 * scale)


def editions(root: Path, scale: int) -> None:
    """30 editions of 500 rows"""
    dataset(root, [(0, places(range(500 + n), n)) for n in range(30 * scale)])


def polygons(root: Path, scale: int) -> None:
    """10 overlapping polygons of 5,000 corners"""
    turns = [2 * math.pi * at / (5000 * scale) for at in (*range(5000 * scale), 0)]
    ring = [(math.cos(t) * (r := 0.1 + 0.01 * math.sin(300 * t)), math.sin(t) * r) for t in turns]
    shapes = (",".join(f"{x + n / 20:.7f} {y + 52:.7f}" for x, y in ring) for n in range(10))
    dataset(root, [(0, HEADER + "".join(f'R{n},Area,1,,"POLYGON (({s}))"\n' for n, s in enumerate(shapes)))])


def datasets(root: Path, scale: int) -> None:
    """10 datasets of 100 rows"""
    for number in range(10 * scale):
        dataset(root, [(0, places(range(100), number))], number)


def stages(root: Path, scale: int) -> None:
    """A flow of 50 stages over 1,000 rows"""
    write(root / "datasets/.keep", "")
    write(root / "in.csv", [places(range(1000))])
    kinds = (
        "compute, fields: {name: upper(name)}",
        "validate, conditions: [name <> 'x']",
        "keep, fields: '*'",
    )
    steps = (f"  s{n}: {{type: {kinds[n % 3]}}}\n" for n in range(50 * scale))
    write(
        root / "flows/deep.yaml",
        "stages:\n  in: {type: files, path: in.csv}\n",
        steps,
        "  out: {type: table}\n",
    )


SHAPES = {
    shape.__name__: shape
    for shape in (rows, endpoints, rules, columns, log, editions, polygons, datasets, stages)
}


def timed(shape: Callable[[Path, int], None], scale: int) -> dict[str, float]:
    with TemporaryDirectory(prefix="headwater-") as scratch:
        shape(Path(scratch), scale)
        return {
            name: headwater("-C", scratch, *shlex.split(words.format(scratch))).processor
            for name, words in (FLOW_COMMANDS if shape is stages else COMMANDS).items()
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "shapes", nargs="*", metavar="SHAPE", help=f"Of {', '.join(SHAPES)}; by default, all."
    )
    for chosen in parser.parse_args().shapes or SHAPES:
        print(f"{chosen}: {SHAPES[chosen].__doc__}, and ten times that. Seconds of processor time.")
        small, large = (timed(SHAPES[chosen], scale) for scale in (1, 10))
        for command, seconds in small.items():
            print(f"  {command:<16}{seconds:8.2f}{large[command]:8.2f}", flush=True)
