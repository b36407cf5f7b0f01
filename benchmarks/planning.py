"""Times a digital-land workspace's datasets, beside digital-land's own pipeline if that is given."""

import argparse
import csv
import json
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import Measured, headwater, median, report

RUNS = 5


def cold(workspace: Path, dataset: str) -> Measured:
    shutil.rmtree(workspace / ".headwater", ignore_errors=True)
    (target := workspace / f"{dataset}.sqlite3").unlink(missing_ok=True)
    build = headwater("-C", workspace, "build", dataset)
    export = headwater("-C", workspace, "export", dataset, "--to", target)
    return Measured(build.seconds + export.seconds, max(build.megabytes, export.megabytes))


def after_a_rule_change(workspace: Path, dataset: str, run: int) -> Measured:
    with (workspace / "collection" / dataset / "resource.csv").open(newline="") as file:
        endpoint = list(csv.DictReader(file))[run]["endpoints"].split(";")[0]
    with (workspace / "pipeline" / dataset / "column.csv").open("a", newline="") as file:
        csv.writer(file).writerow([dataset, endpoint, "", "Notes", "IGNORE"])
    return headwater("-C", workspace, "build", dataset)


def peer_seconds(command: str, workspace: Path, dataset: str) -> float:
    arguments = [*shlex.split(command), str(workspace), dataset, str(workspace.with_name(f"peer-{dataset}"))]
    output = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
    times = json.loads(output.splitlines()[-1])
    return times["transform_s"] + times["assemble_s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, help="it is copied, and left as it is")
    parser.add_argument("datasets", nargs="*", default=["brownfield-land", "conservation-area"])
    parser.add_argument(
        "--peer",
        metavar="COMMAND",
        help="takes WORKSPACE DATASET OUT, and ends by printing JSON with transform_s and assemble_s",
    )
    arguments = parser.parse_args()
    report("headwater --help", median([headwater("--help") for _ in range(RUNS)]))
    with TemporaryDirectory() as scratch:
        workspace = Path(
            shutil.copytree(arguments.workspace, Path(scratch, "copy"), copy_function=shutil.copyfile)
        )
        for folder in workspace.glob("**/"):
            folder.chmod(0o755)
        for dataset in arguments.datasets:
            # Ours run on both sides of the peer's, in case the machine's speed drifts.
            before = [cold(workspace, dataset) for _ in range(RUNS // 2 + 1)]
            peer = arguments.peer and peer_seconds(arguments.peer, workspace, dataset)
            ours = median(before + [cold(workspace, dataset) for _ in range(RUNS // 2)])
            ratio = f"digital-land {peer:.1f} s, {peer / ours.seconds:.1f}x" if peer else ""
            report(f"{dataset}: cold build and export", ours, ratio)
            unchanged = [headwater("-C", workspace, "build", dataset) for _ in range(RUNS)]
            report(f"{dataset}: nothing changed", median(unchanged))
            changed = [after_a_rule_change(workspace, dataset, run) for run in range(RUNS)]
            report(f"{dataset}: one endpoint's rule changed", median(changed))


if __name__ == "__main__":
    main()
