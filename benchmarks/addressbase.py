"""Loads an AddressBase supply into workspace tables, beside a hand-made loader.

    python benchmarks/addressbase.py FOLDER [--peer 'COMMAND'] [--runs 5]

FOLDER has a full supply in full/, and may have its update in update/ and update-tiles/.
COMMAND is given the path of full/.
"""

import argparse
import shlex
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, measure, median, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    ours, theirs = [], []
    with TemporaryDirectory() as scratch:
        workspace = Path(scratch, "workspace")

        def load(name: str, root: Path = workspace):
            return headwater("-C", root, "run", "addressbase", "--set", f"supply={arguments.folder / name}")

        for _ in range(arguments.runs):
            shutil.rmtree(workspace, ignore_errors=True)
            headwater("init", workspace)
            ours.append(load("full"))
            if arguments.peer:
                theirs.append(measure([*shlex.split(arguments.peer), arguments.folder / "full"]))
        ratio = f"{median(ours).seconds / median(theirs).seconds:.2f} times the peer's time" if theirs else ""
        report("A full supply", median(ours), ratio)
        if theirs:
            report("The peer", median(theirs))
        report("The same again", load("full"))
        for name in (name for name in ("update", "update-tiles") if (arguments.folder / name).is_dir()):
            copy = shutil.copytree(workspace, Path(scratch, name), ignore=shutil.ignore_patterns("resources"))
            report(f"Its update, from {name}/", load(name, copy))
        report(
            "Every one-line address", headwater("-C", workspace, "query", "select max(address) from address")
        )


if __name__ == "__main__":
    main()
