"""Work that holds the GIL, on several cores, in order and in bounded memory."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from itertools import islice
from typing import TypeVar

from headwater.linked.stream import _CHUNKS_ALONE, _start_worker
from headwater.model.errors import HeadwaterError

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(task: Callable[[Item], Result], items: Iterator[Item], jobs: int) -> Iterator[Result]:
    yield from map(task, islice(items, _CHUNKS_ALONE if jobs > 1 else None))
    pool = None
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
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
