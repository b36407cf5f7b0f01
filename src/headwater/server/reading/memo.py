"""Results that are dear to make, shared between requests."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Keeps the `size` that were last used. Threads that want the same one wait for the first to make it."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, Lock()
        self._kept: OrderedDict[Hashable, tuple[Hashable, Future[Any]]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T], version: Hashable = None) -> T:
        """A result of another `version` is replaced. A failure is not kept."""
        future: Future[T]
        with self._lock:
            is_new = key not in self._kept or self._kept[key][0] != version
            if is_new:
                self._kept[key] = version, Future()
            self._kept.move_to_end(key)
            future = self._kept[key][1]
            if len(self._kept) > self._size:
                self._kept.popitem(last=False)
        if is_new:
            try:
                future.set_result(make())
            except BaseException as error:
                future.set_exception(error)
                with self._lock:
                    self._kept.pop(key, None)
                raise
        return future.result()
