"""Commands that stand still at a chosen moment, for a test to do them harm."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

# docs/faults.md tells how to use these for a longer run.
SEED = os.environ.get("FAULTS_SEED", "1")
TIMES = int(os.environ.get("FAULTS_TIMES", "1"))
_LONGEST_DELAY_SECONDS = 0.01


class Moment(NamedTuple):
    """So many seconds after a step begins. Until `of` is called, the step is a share of them all."""

    step: float | None = None
    seconds: float = 0

    def of(self, steps):
        return self._replace(step=int(self.step * steps))


def moments(count, purpose):
    """One in each equal part of the work, in no order. Half are at a step, and half a little after it."""
    chance, count = random.Random(f"{SEED} {purpose}"), count * TIMES
    delays = (chance.choice([0, chance.uniform(0, _LONGEST_DELAY_SECONDS)]) for _ in range(count))
    return chance.sample([Moment((n + chance.random()) / count, d) for n, d in enumerate(delays)], count)


def until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)


def _state(process):
    try:
        return process.status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE


class Victim:
    def __init__(self, nursery, arguments, moment):
        self._nursery, self._folder = nursery, Path(tempfile.mkdtemp(dir=nursery.folder))
        self.status, self.output, self._children = None, "", []
        # A pipe, since a limit on the size of files would silence a file.
        os.mkfifo(self._folder / "output")
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        request = {"arguments": arguments, "environment": dict(os.environ), "folder": str(self._folder)}
        request["directory"] = str(Path.cwd())
        self.process = psutil.Process(nursery.ask(request | moment._asdict()))

    def _listen(self):
        with (self._folder / "output").open(errors="replace") as lines:
            for line in lines:
                self.output += line

    @property
    def steps(self):
        return (self._folder / "steps").stat().st_size

    @property
    def ended(self):
        return _state(self.process) == psutil.STATUS_ZOMBIE

    def reaches_its_moment(self):
        until(lambda: _state(self.process) in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
        return not self.ended

    def send(self, number):
        """Ctrl-C goes to its whole group, as from a terminal."""
        self._children += self.process.children(recursive=True)
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)

    def go_on(self):
        self.send(signal.SIGCONT)

    def finish(self):
        """Its exit status, once it and all that it started have ended with no traceback."""
        until(lambda: self.ended)
        self.status = self._nursery.ask(self.process.pid)
        until(lambda: all(_state(child) == psutil.STATUS_ZOMBIE for child in self._children), 30)
        self._listener.join(30)
        assert not self._listener.is_alive(), "something that it started is still running"
        assert "Traceback" not in self.output, self.output
        assert "panicked" not in self.output, self.output
        return self.status

    def dispose(self):
        for process in (*self._children, self.process):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if self.status is None:
            self.status = self._nursery.ask(self.process.pid)


class Nursery:
    def __init__(self, folder):
        self.folder, self._victims = folder, []
        command = [sys.executable, "-P", Path(__file__).with_name("nursery.py")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def start(self, site, *arguments, at=Moment()):  # noqa: B008
        self._victims.append(Victim(self, list(map(str, ["-C", site.root, *arguments])), at))
        return self._victims[-1]

    def clear(self):
        while self._victims:
            self._victims.pop().dispose()
