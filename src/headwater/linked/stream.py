"""Checking a long stream on several cores, in order and in bounded memory."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import partial
from itertools import islice
from typing import TypeVar

from headwater.linked.documents import Checked, UniqueIds, check_lines
from headwater.linked.lines import Line, chunks
from headwater.linked.rules import Rules
from headwater.model.errors import HeadwaterError

Item = TypeVar("Item")
Result = TypeVar("Result")

# These take about as long as it does to start the workers.
_CHUNKS_ALONE = 2


def check_stream(
    rules: Rules, lines: Iterable[Line], jobs: int, unit: str = "Line"
) -> Iterator[list[tuple[Line, Checked]]]:
    """Each line with its verdict, a chunk at a time. `unit` is what the lines' numbers count."""
    ids = UniqueIds(unit)
    # Not itertools.tee, which frees what it holds only 57 items at a time.
    sent: deque[list[Line]] = deque()

    def sending() -> Iterator[list[Line]]:
        for chunk in chunks(lines):
            sent.append(chunk)
            yield chunk

    for verdicts in in_order(partial(check_lines, rules), sending(), jobs):
        yield list(
            zip(sent.popleft(), map(ids.check, verdicts) if rules.geoconnex else verdicts, strict=True)
        )


def in_order(task: Callable[[Item], Result], items: Iterator[Item], jobs: int) -> Iterator[Result]:
    """As `map`, for work that holds the GIL. A short run starts no process."""
    yield from map(task, islice(items, _CHUNKS_ALONE if jobs > 1 else None))
    pool = None
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            # Forking is unsafe once Polars or DuckDB has threads.
            pool = pool or ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker)
            running.append(pool.submit(task, item))
            if len(running) > 4 * jobs:
                yield running.popleft().result()
        yield from map(Future.result, running)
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

    # Documents make many small objects and no cycles.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
