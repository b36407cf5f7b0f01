"""What one call of the API works with."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from headwater.model.progress import Progress
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder


class Context(NamedTuple):
    folder: WorkspaceFolder
    store: Store
    executor: Executor
    progress: Progress
    clock: Callable[[], datetime]


@contextmanager
def local_executor(given: Executor | None = None) -> Iterator[Executor]:
    """Threads suffice, and start at once: the libraries that do the work let go of the GIL."""
    executor = given or ThreadPoolExecutor(os.cpu_count())
    try:
        yield executor
    finally:
        if executor is not given:
            executor.shutdown(cancel_futures=True)
