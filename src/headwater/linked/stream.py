"""Checking a long stream on several cores, in order and in bounded memory."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from headwater.cluster import width
from headwater.linked.documents import Checked, UniqueIds, check_lines
from headwater.linked.lines import Line, chunks
from headwater.linked.rules import Rules
from headwater.model.errors import HeadwaterError
from headwater.threads import in_turn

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


def in_order(task: Callable[[Item], Result], items: Iterator[Item], jobs: int | Executor) -> Iterator[Result]:
    """As `map`, for work that holds the GIL: on a cluster, or in processes unless the run is short."""
    if isinstance(jobs, Executor):
        yield from in_turn(jobs, task, items, 4 * width(jobs))
        return
    yield from map(task, islice(items, _CHUNKS_ALONE if jobs > 1 else None))
    for first in items:
        # Forking is unsafe once Polars or DuckDB has threads.
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start_worker) as pool:
            try:
                yield from in_turn(pool, task, chain([first], items), 4 * jobs)
            except BrokenExecutor:
                problem = "A worker process was stopped. If memory is short, use --jobs 1."
                raise HeadwaterError(problem) from None


def _start_worker() -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    # Documents make many small objects and no cycles.
    gc.set_threshold(200_000)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
