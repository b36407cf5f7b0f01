"""The processes in which GDAL runs. Light, so that they can start while the column libraries load."""

import atexit
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from queue import LifoQueue
from typing import Any

from headwater.model.errors import UnreadableError

# GDAL is the smaller part of reading, so a process for every other core keeps up.
_WORKERS = min((os.cpu_count() or 1) // 2, 8) or 1
# pyogrio would load these if it could, and the worker has no use for them.
_START = """
import sys
sys.modules.update(dict.fromkeys(["shapely", "pyproj", "geopandas"]))
sys.path.append(sys.argv[1])
from headwater.read.gdal_worker import main
main()
"""


class _Worker:
    """A process that starts when it is first wanted, and again if it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None
        self._ready = False

    def start(self) -> "subprocess.Popen[str]":
        if self._process is None or self._process.poll() is not None:
            self.stop()
            own = {
                k: v for k, v in os.environ.items() if not k.startswith(("GDAL_", "OGR_", "GML_", "LIBKML_"))
            }
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=own | {"OPENBLAS_NUM_THREADS": "1"},
                text=True,
            )
        return self._process

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        process = self.start()
        assert process.stdin is not None
        assert process.stdout is not None
        if not (self._ready or process.stdout.readline()):
            # Not the file's fault, so this must fail the run and not be remembered as the file's outcome.
            said = process.communicate()[1].strip().splitlines()
            raise OSError(f"GDAL did not start: {said[-1] if said else 'it was killed'}")
        self._ready = True
        print(json.dumps(request), file=process.stdin, flush=True)
        if not (answer := process.stdout.readline()):
            if -process.wait() in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
                raise OSError("GDAL was killed as it read a file, perhaps for want of memory.")
            raise UnreadableError("GDAL crashed on it, so it is probably damaged")
        reply: dict[str, Any] = json.loads(answer)
        if code := reply.get("errno"):
            raise OSError(code, os.strerror(code))
        return reply

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            with process:
                self._process, self._ready = None, False


_idle: LifoQueue[_Worker] = LifoQueue()
for _ in range(_WORKERS):
    _idle.put(_new := _Worker())
    atexit.register(_new.stop)


def warm_up() -> None:
    with _idle.mutex:
        for worker in _idle.queue[-1:]:
            worker.start()


def ask(request: dict[str, Any]) -> dict[str, Any]:
    worker = _idle.get()
    try:
        return worker.ask(request)
    except BaseException:
        worker.stop()
        raise
    finally:
        _idle.put(worker)
