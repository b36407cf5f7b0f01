"""Work on many hosts at once, and on few endpoints of each."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

ENDPOINTS_PER_HOST = 2
THREADS = 64


def across_hosts(
    work: Callable[[Item], Result], items: Sequence[Item], host_of: Callable[[Item], str]
) -> Iterator[Result]:
    """Results as they come. The threads are daemons, so that Ctrl-C never waits for a slow server."""
    queues: dict[str, deque[Item]] = {}
    for item in items:
        queues.setdefault(host_of(item), deque()).append(item)
    # A thread keeps to one host until that has nothing left, so none waits behind another's slow host.
    longest_first = sorted(queues.values(), key=len, reverse=True)
    lanes = deque(queue for queue in longest_first for _ in range(min(len(queue), ENDPOINTS_PER_HOST)))
    results: SimpleQueue[Result | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            for lane in _drained(lanes):
                for item in _drained(lane):
                    results.put(work(item))
        except BaseException as error:  # noqa: BLE001 - raised again in the caller's thread
            results.put(error)

    try:
        for _ in range(min(len(lanes), THREADS)):
            threading.Thread(target=run, daemon=True).start()
        for _ in items:
            if isinstance(result := _next(results), BaseException):
                raise result
            yield result
    finally:
        for queue in longest_first:
            queue.clear()


def _next(results: SimpleQueue[Result]) -> Result:
    """Once Polars has loaded, Ctrl-C is noticed only between waits."""
    while True:
        with suppress(Empty):
            return results.get(timeout=0.1)


def _drained(queue: deque[Item]) -> Iterator[Item]:
    while True:
        try:
            yield queue.popleft()
        except IndexError:
            return
