"""Times a cold build of one large file, or an AddressBase load, on one one-core worker and on two.

    python benchmarks/cluster.py [--rows N | --supply DIR]

SeaweedFS, PostgreSQL, the scheduler and the command run on this machine too. With `--confined` they get
only the workers' cores, so that one worker is not lent a second core for them.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from large_file import DECLARATION, write_trees
from timing import Measured, headwater, report

from headwater.store.folder import folder_at

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.clusters import Dask, SeaweedFS
from tests.servers import PostgreSQL


def make_workspace(root: Path, rows: int) -> None:
    (root / "datasets").mkdir()
    (root / "datasets/tree.yaml").write_text(DECLARATION)
    writer = multiprocessing.Process(target=write_trees, args=(root / "trees.csv", rows))
    writer.start()
    writer.join()
    headwater("-C", root, "add", root / "trees.csv", "--dataset", "tree", "--organisation", "council:A", "-y")


def processor_seconds(*processes: object) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)


def peak_megabytes(process: object) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def run_on(root: Path, cores: list[int], command: list[str]) -> Measured:
    shutil.rmtree(root / ".headwater", ignore_errors=True)
    with SeaweedFS() as s3, PostgreSQL() as database, Dask(s3.environment, root, len(cores), cores) as dask:
        os.environ.update(s3.environment, HEADWATER_CATALOGUE=database.database().url)
        place = s3.folder_url()
        settings = (f'{part} = "{place}/{part}"\n' for part in ("tables", "resources", "cache"))
        (root / "headwater.toml").write_text("".join(settings))
        # SeaweedFS stores nothing in its first seconds.
        folder_at(place).write("ready", bytes(2**20))
        # As `add` or `collect` would have.
        for resource in root.glob("collection/tree/resource/*"):
            folder_at(f"{place}/resources/collection/tree").put(resource.name, resource)
        parts = {"workers": dask.workers.values(), "S3": [s3.process], "scheduler": [dask.scheduler]}
        before = {name: processor_seconds(*own) for name, own in parts.items()}
        measured = headwater("-C", root, *command, "--cluster", dask.address)
        used = [f"{name} {processor_seconds(*own) - before[name]:.1f} s" for name, own in parts.items()]
        note = f"processor: command {measured.processor:.1f} s, {', '.join(used)}"
        largest = max(map(peak_megabytes, dask.workers.values()))
        report(f"{len(cores)} worker(s)", measured, f"{note}; a worker's peak {largest:.0f} MB")
    return measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--supply", type=Path)
    parser.add_argument("--confined", action="store_true")
    options, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    with TemporaryDirectory() as scratch:
        if not options.supply:
            make_workspace(Path(scratch), options.rows)
        command = ["run", "addressbase", f"--set=supply={options.supply}"] if options.supply else ["build"]
        times = []
        for count in (1, 2):
            os.sched_setaffinity(0, cores[:count] if options.confined else cores)
            times.append(run_on(Path(scratch), cores[:count], command).seconds)
    print(f"Two workers are {times[0] / times[1]:.2f}x one.")


if __name__ == "__main__":
    main()
