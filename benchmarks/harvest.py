"""Times `harvest` on a stream from make_geoconnex.py, against rdflib with pySHACL's validation alone."""

import argparse
import os
import subprocess
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from timing import Measured, headwater, report
from validate import SHARED, peer

from headwater.collect.process import resident_bytes

PLACES = "select (count(*) as ?n) { ?place a schema:Place }"


def with_all_processes(*arguments: object) -> Measured:
    """Memory is the most that the command and its workers held together."""
    done, peaks = threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.1):
            peaks.append(resident_bytes(os.getpid()) - psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    measured = headwater(*arguments)
    done.set()
    return Measured(measured.seconds, max(measured.megabytes, max(peaks) / 2**20))


def edit(stream: Path, every: int, to: Path) -> None:
    with stream.open("rb") as lines, to.open("wb") as file:
        for number, line in enumerate(lines):
            file.write(line if number % every else line.replace(b"Water Survey", b"Survey %d" % every))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", nargs="?", type=int, default=50_000)
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder with geoconnex/ and tools/")
    options = parser.parse_args()
    shapes, count = options.shared / "geoconnex/geoconnex.ttl", options.documents
    with TemporaryDirectory() as scratch:
        stream, edited, workspace = (Path(scratch, name) for name in ("stream", "edited", "workspace"))
        with stream.open("wb") as file:
            maker = options.shared / "tools/make_geoconnex.py"
            subprocess.run([sys.executable, maker, str(count)], stdout=file, check=True)
        headwater("init", workspace)
        harvest = ("-C", workspace, "harvest", "sites", "--shapes", shapes, "--")
        ours = {
            "first harvest": with_all_processes(*harvest, "cat", stream),
            "unchanged": with_all_processes(*harvest, "cat", stream),
            "unchanged, in another order": with_all_processes(*harvest, "tac", stream),
        }
        for name, every in {"one in 100 changed": 100, "one in 5 changed": 5, "all changed": 1}.items():
            edit(stream, every, edited)
            ours[name] = with_all_processes(*harvest, "cat", edited)
        query = with_all_processes("-C", workspace, "sparql", PLACES)
        export = with_all_processes("-C", workspace, "graph", "export")
        theirs = peer(stream, shapes)
    print(f"rdflib with pySHACL, one core: {theirs:,.0f} documents a second")
    for name, measured in ours.items():
        rate = count / measured.seconds
        report(f"{count:,} documents, {name}", measured, f"{rate:,.0f} a second, {rate / theirs:.0f}x")
    report("counting the places with SPARQL", query)
    report("export as N-Quads", export)


if __name__ == "__main__":
    main()
