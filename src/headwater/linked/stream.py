"""Checking a long stream on several cores, in order and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice

from headwater.linked.documents import Checked, UniqueIds, check_lines
from headwater.linked.lines import Line, chunks
from headwater.linked.rules import Rules
from headwater.model.errors import HeadwaterError

# These take about as long as it does to start the workers.
_CHUNKS_ALONE = 2


def check_stream(rules: Rules, lines: Iterable[Line], jobs: int = 1) -> Iterator[list[tuple[Line, Checked]]]:
    """Each line with its verdict, a chunk at a time."""
    ids = UniqueIds()
    for chunk, verdicts in _checked(rules, chunks(lines), jobs):
        yield list(zip(chunk, map(ids.check, verdicts) if rules.geoconnex else verdicts, strict=True))


def _checked(
    rules: Rules, waiting: Iterator[list[Line]], jobs: int
) -> Iterator[tuple[list[Line], list[Checked]]]:
    for chunk in islice(waiting, _CHUNKS_ALONE if jobs > 1 else None):
        yield chunk, check_lines(rules, chunk)
    pool = None
    running: deque[tuple[list[Line], Future[list[Checked]]]] = deque()
    try:
        for chunk in waiting:
            # Forking is unsafe once Polars or DuckDB has threads.
            pool = pool or ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
            running.append((chunk, pool.submit(check_lines, rules, chunk)))
            if len(running) > 2 * jobs:
                chunk, task = running.popleft()
                yield chunk, task.result()
        for chunk, task in running:
            yield chunk, task.result()
    except BrokenExecutor:
        raise HeadwaterError("A worker process was stopped. If memory is short, use --jobs 1.") from None
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
