"""Loads the libraries once, and forks the real command for each request, which saves a second each time.

A command can stop itself at a chosen step. A step is anything that Python does to a file, socket or process.
"""

import gc
import importlib
import itertools
import json
import os
import pkgutil
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress

import headwater

_STEPS = {
    "os.rename", "os.remove", "os.mkdir", "os.truncate", "os.utime", "shutil.copyfile",
    "sqlite3.connect", "socket.connect", "subprocess.Popen", "fcntl.flock",
}  # fmt: skip


def _count_steps(tally, step, seconds):
    """Stops `seconds` after that step begins, which reaches what native libraries do between steps."""
    numbers = itertools.count()

    def stop():
        signal.raise_signal(signal.SIGSTOP)

    timer = threading.Timer(seconds, stop)
    timer.daemon = True

    def hear(event, details):
        if event in _STEPS or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            if step is None:
                os.write(tally, b".")
            elif next(numbers) == step:
                timer.start() if seconds else stop()

    sys.addaudithook(hear)


def _be_the_command(arguments, environment, directory, folder, step, seconds):
    from headwater.cli import main

    os.setsid()
    os.chdir(directory)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number in (1, 2):
        os.dup2(os.open(f"{folder}/output", os.O_WRONLY), number)
    # The old streams remember what kind of file they had.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, closefd=False) for number in (1, 2))
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:], tempfile.tempdir = arguments, None
    _count_steps(os.open(f"{folder}/steps", os.O_WRONLY | os.O_CREAT), step, seconds)
    try:
        main()
    except SystemExit as end:
        status = end.code
    except BaseException:  # noqa: BLE001 - as the interpreter would
        traceback.print_exc()
        status = 1
    # As the interpreter would, and then without its slow tidying.
    threading._shutdown()
    sys.stdout.flush()
    os._exit(status)


def _serve():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for module in pkgutil.walk_packages(headwater.__path__, "headwater."):
        if not module.name.endswith("__main__") and "cluster" not in module.name:
            # A command that needs it will say what is missing.
            with suppress(ImportError):
                importlib.import_module(module.name)
    gc.freeze()
    for line in sys.stdin:
        request = json.loads(line)
        if isinstance(request, int):
            answer = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
        elif not (answer := os.fork()):
            _be_the_command(**request)
        os.write(1, b"%d\n" % answer)


if __name__ == "__main__":
    _serve()
