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
    # Seconds of processor time, on all cores.
    processor: float = 0


def headwater(*arguments: object) -> Measured:
    return measure([Path(sys.executable).with_name("headwater"), *arguments])


def measure(words: list[object]) -> Measured:
    command = list(map(str, words))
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
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def median(runs: list[Measured]) -> Measured:
    seconds, megabytes, processor = map(sorted, zip(*runs, strict=True))
    return Measured(seconds[len(runs) // 2], megabytes[-1], processor[len(runs) // 2])


def report(work: str, measured: Measured, note: str = "") -> None:
    print(f"{work:<48}{measured.seconds:8.2f} s{measured.megabytes:7.0f} MB  {note}", flush=True)
