"""Work on every core. Threads suffice: the libraries that do the work let go of the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[..., T], *arguments: Sequence[Any], most: int = CORES) -> list[T]:
    """As `map`. After a failure, nothing further is started."""
    if len(arguments[0]) <= 1:
        return list(map(work, *arguments))
    threads = ThreadPoolExecutor(most)
    try:
        return list(threads.map(work, *arguments))
    finally:
        threads.shutdown(cancel_futures=True)


def in_turn(executor: Executor, work: Callable[[Any], T], items: Iterable[Any], ahead: int) -> Iterator[T]:
    """As `Executor.map`, but takes only so many items `ahead` of its results."""
    running: deque[Future[T]] = deque()
    try:
        for item in items:
            running.append(executor.submit(work, item))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()
