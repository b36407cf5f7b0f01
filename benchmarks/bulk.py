"""Times `bulk run` on places of which half have datasets, as in make_geoconnex.py."""

import argparse
import hashlib
import random
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, median, report

DECLARATIONS = {
    "site": "fields: {reference: text, name: text, point: {type: point, x: longitude, y: latitude}}\n",
    "series": "fields: {reference: text, site: text, variable: text, unit: text, began: date}\n",
}
PLACES = """\
id: https://geoconnex.us/example/site/{reference}
landing-page: https://example.org/sites/{reference}
provider: {type: GovernmentOrganization, name: Example Water Survey}
places:
  table: site
  type: [hyf:HY_HydrometricFeature, hyf:HY_HydroLocation]
  name: "{name}"
  identifier: {type: PropertyValue, propertyID: site number, value: "{reference}"}
  geometry: "{point}"
"""
DATASETS = """\
datasets:
  table: series
  link: {site: reference}
  name: "{variable} at {place.name}"
  url: https://example.org/series/{reference}
  temporalCoverage: "{began}/.."
  variableMeasured: {name: "{variable}", unitText: "{unit}", measurementMethod: "{variable} measurements"}
  distribution:
    - {name: "{variable} as csv", contentUrl: "https://example.org/series/{reference}?f=csv"}
    - {name: "{variable} as json", contentUrl: "https://example.org/series/{reference}?f=json"}
"""
WORDS = ["Ash", "Brook", "Ford", "Mere", "Pont", "Río", "Sluice", "Weir"]


def sites(count: int, chance: random.Random) -> Iterator[str]:
    yield "reference,name,longitude,latitude\n"
    for number in range(1, count + 1):
        name = " ".join(chance.choices(WORDS, k=4))
        yield f"{number},{name},{chance.uniform(-124, -67)},{chance.uniform(25, 49)}\n"


def series(count: int, chance: random.Random) -> Iterator[str]:
    yield "reference,site,variable,unit,began\n"
    for number in range(1, count * 6 // 5 + 1):
        site = 2 * chance.randint(1, count // 2)
        variable = chance.choice(["Level,m", "Flow,m3/s"])
        yield f"{number},{site},{variable},{chance.randint(1950, 2020)}-01-01\n"


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def prepare(root: Path, count: int) -> None:
    write(root / "bulk/places.yaml", PLACES)
    write(root / "bulk/nested.yaml", PLACES + DATASETS)
    for name, rows in {"site": sites, "series": series}.items():
        content = "".join(rows(count, random.Random(1)))
        resource = hashlib.sha256(content.encode()).hexdigest()
        write(root / f"datasets/{name}.yaml", DECLARATIONS[name])
        write(root / f"collection/{name}/resource/{resource}", content)
        listing = f"resource,organisations,datasets,start-date\n{resource},survey:A,{name},2024-01-01\n"
        write(root / f"collection/{name}/resource.csv", listing)
        headwater("-C", root, "assign", name, "--no-match", "--yes")
    headwater("-C", root, "build")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="?", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as root:
        prepare(Path(root), options.places)
        for work, arguments, runs in (
            ("places, not validated", "run places --no-validate", options.runs),
            ("with datasets, not validated", "run nested --no-validate", options.runs),
            ("with datasets, validated", "run nested", 1),
        ):
            measured = median([headwater("-C", root, "bulk", *arguments.split()) for _ in range(runs)])
            report(
                f"{options.places:,} {work}", measured, f"{options.places / measured.seconds:,.0f} a second"
            )


if __name__ == "__main__":
    main()
