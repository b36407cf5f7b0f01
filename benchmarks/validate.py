"""Times `validate` against rdflib with pySHACL, on a stream from make_geoconnex.py, and compares verdicts."""

import argparse
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, median, report

SHARED = Path(__file__).parents[2] / "shared"
SAMPLE = 500


def peer(stream: Path, shapes: Path) -> float:
    """Documents a second, with the shapes parsed once and start-up left out."""
    import pyshacl
    import rdflib

    from headwater.api.validate import validate

    graph = rdflib.Graph().parse(shapes)
    with stream.open() as file:
        lines = list(islice(file, SAMPLE))
    started = time.perf_counter()
    verdicts = [
        pyshacl.validate(rdflib.Graph().parse(data=line, format="json-ld"), shacl_graph=graph)[0]
        for line in lines
    ]
    seconds = time.perf_counter() - started
    assert verdicts == [checked.valid for checked in islice(validate(stream, shapes=shapes), SAMPLE)]
    return len(lines) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", nargs="?", type=int, default=50_000)
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder with geoconnex/ and tools/")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    shapes, count = options.shared / "geoconnex/geoconnex.ttl", options.documents
    with TemporaryDirectory() as scratch:
        stream = Path(scratch, "stream.ndjson")
        with stream.open("wb") as file:
            maker = options.shared / "tools/make_geoconnex.py"
            subprocess.run([sys.executable, maker, str(count)], stdout=file, check=True)
        # Ours first: a child's peak memory counts what its parent held.
        command = ("validate", stream, "--shapes", shapes, "--format", "json")
        ours = {
            name: median([headwater(*command, *jobs) for _ in range(options.runs)])
            for name, jobs in {"one core": ("--jobs", 1), "all cores": ()}.items()
        }
        theirs = peer(stream, shapes)
    print(f"rdflib with pySHACL, one core: {theirs:,.0f} documents a second")
    for name, measured in ours.items():
        rate = count / measured.seconds
        report(f"{count:,} documents, {name}", measured, f"{rate:,.0f} a second, {rate / theirs:.0f}x")


if __name__ == "__main__":
    main()
