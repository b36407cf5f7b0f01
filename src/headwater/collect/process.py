"""Running a program under limits, so that neither it nor anything it starts outlives the run."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import psutil

from headwater.collect.plugin import CollectError
from headwater.model.limits import GIB, MIB

LOG_BYTES = 16 * MIB
_TAIL_BYTES = 64 * 1024
_LOOK_SECONDS = 0.1
# Its input closes however this process ends, even by SIGKILL. It then tidies up and kills its own group.
_WATCHDOG = 'trap "" HUP INT TERM; read _; "$@"; kill -KILL 0'
_WARNING = ("/bin/sh", "-c", "kill -TERM 0; sleep 3")


class LimitError(CollectError):
    """A program was stopped for taking too much time, memory or disk."""


class Limits(NamedTuple):
    seconds: float = 3600
    memory_bytes: int = 2 * GIB
    output_bytes: int = 64 * GIB


class Log:
    """Keeps the start and the end of what a program says, however much that is."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size, self._tail = file, 0, b""

    def write(self, piece: bytes) -> None:
        self._file.write(piece[: max(0, LOG_BYTES - self._size)])
        self._size += len(piece)
        self._tail = (self._tail + piece)[-_TAIL_BYTES:]

    def end(self) -> None:
        if (unwritten := self._size - LOG_BYTES) > 0:
            gap = f"\n[{unwritten - _TAIL_BYTES:,} bytes left out]\n" if unwritten > _TAIL_BYTES else ""
            self._file.write(gap.encode() + self._tail[-unwritten:])

    @property
    def last_line(self) -> str:
        return self._tail.decode(errors="replace").strip().rpartition("\n")[2][:200]


def run_process(
    command: Sequence[str],
    output: IO[bytes],
    log: Log,
    limits: Limits,
    *,
    cwd: Path | None = None,
    afterwards: Sequence[str] = (),
    pid_file: Path | None = None,
) -> int:
    """The exit status, or minus the signal. A `memory_bytes` of 0 leaves memory to the program.

    `afterwards` is a command that is run at the end, whatever the end is. `pid_file` is where the program
    will name the process whose memory counts, if that is not its own.
    """
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with _group(afterwards) as group:
        try:
            process = subprocess.Popen(
                command, stdin=nothing, stdout=pipe, stderr=pipe, cwd=cwd, process_group=group
            )
        except OSError as error:
            raise CollectError(f"{command[0]} could not be started: {error.strerror}") from None
        with process:
            try:
                _follow(process, output, log, limits, pid_file)
            finally:
                process.kill()
        return process.returncode


@contextmanager
def tied(
    command: Sequence[str], *, warned: bool = False, **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that Ctrl-C does not reach, which is killed with all that it started when the block ends.

    The same happens if this process is killed. One that is `warned` then has SIGTERM and a moment first.
    """
    with (
        _group(_WARNING if warned else ()) as group,
        subprocess.Popen(command, process_group=group, **options) as process,
    ):
        try:
            yield process
        finally:
            os.killpg(group, signal.SIGKILL)


@contextmanager
def _group(afterwards: Sequence[str]) -> Iterator[int]:
    nothing = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "sh", *afterwards],
        stdin=subprocess.PIPE,
        stdout=nothing,
        stderr=nothing,
        process_group=0,
    ) as watchdog:
        try:
            yield watchdog.pid
        finally:
            if not afterwards:
                with suppress(ProcessLookupError):
                    os.killpg(watchdog.pid, signal.SIGKILL)


def _follow(
    process: "subprocess.Popen[bytes]", output: IO[bytes], log: Log, limits: Limits, pid_file: Path | None
) -> None:
    """Until it has exited and its output has ended, which a child of its own may hold open."""
    assert process.stdout is not None
    assert process.stderr is not None
    deadline, next_look = time.monotonic() + limits.seconds, 0.0
    with selectors.DefaultSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, output)
        pipes.register(process.stderr, selectors.EVENT_READ, log)
        while True:
            ended = process.stdout.fileno() not in pipes.get_map()
            exited = ended and process.poll() is not None
            ready = pipes.select(0 if exited else _LOOK_SECONDS / 20)
            if exited and not ready:
                return
            for key, _ in ready:
                if piece := os.read(key.fd, MIB):
                    key.data.write(piece)
                else:
                    pipes.unregister(key.fileobj)
            if output.tell() > limits.output_bytes:
                raise LimitError(f"it wrote more than the limit of {limits.output_bytes:,} bytes")
            if (now := time.monotonic()) > deadline:
                raise LimitError(f"it timed out after {limits.seconds:g} s")
            if limits.memory_bytes and now > next_look:
                next_look = now + _LOOK_SECONDS
                pid = _pid_in(pid_file) if pid_file else process.pid
                if pid and resident_bytes(pid) > limits.memory_bytes:
                    raise LimitError(f"it passed the memory limit of {limits.memory_bytes / MIB:,.0f} MiB")


def _pid_in(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except (FileNotFoundError, ValueError):
        return None


def resident_bytes(pid: int) -> int:
    """Of a process and its descendants. An address-space limit would stop Go and Java from starting."""
    total = 0
    with suppress(psutil.Error):
        for process in (first := psutil.Process(pid), *first.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_info().rss
    return total
