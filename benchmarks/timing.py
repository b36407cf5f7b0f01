"""Runs the real command, and measures it from outside."""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple


class Measured(NamedTuple):
    seconds: float
    # The peak resident memory of the largest process.
    megabytes: float


def headwater(*arguments: object) -> Measured:
    command = [str(Path(sys.executable).with_name("headwater")), *map(str, arguments)]
    # An installed program has its bytecode cached.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with TemporaryFile("w+") as messages:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=messages, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = status
        if status:
            messages.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{messages.read()}")
    return Measured(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def median(runs: list[Measured]) -> Measured:
    return Measured(sorted(run.seconds for run in runs)[len(runs) // 2], max(run.megabytes for run in runs))


def report(work: str, measured: Measured, note: str = "") -> None:
    print(f"{work:<48}{measured.seconds:8.2f} s{measured.megabytes:7.0f} MB  {note}", flush=True)
