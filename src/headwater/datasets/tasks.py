"""The tasks that one step of a build has started."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, as_completed, wait
from typing import Any, ParamSpec, Self, TypeVar

from headwater.cluster import width
from headwater.model.progress import Progress

T = TypeVar("T")
P = ParamSpec("P")


class Tasks:
    """None outlives the block, since the caller may delete their files or give up its lock next."""

    def __init__(self, executor: Executor, progress: Progress) -> None:
        self._executor, self._progress = executor, progress
        self._started: list[Future[Any]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        started, self._started = self._started, []
        wait([task for task in started if not task.cancel()])

    @property
    def width(self) -> int:
        return width(self._executor)

    def start(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        self._started.append(task := self._executor.submit(work, *args, **kwargs))
        return task

    def gather(self, label: str, tasks: Mapping[Future[T], int]) -> Iterator[T]:
        """Their results as they come. Each task has its share of the progress bar."""
        done, total = 0, sum(tasks.values())
        if tasks:
            self._progress(label, done, total)
        for task in as_completed(tasks):
            yield task.result()
            self._progress(label, done := done + tasks[task], total)

    def results(self, label: str, tasks: Mapping[str, Future[T]]) -> dict[str, T]:
        list(self.gather(label, dict.fromkeys(tasks.values(), 1)))
        return {name: task.result() for name, task in tasks.items()}

    def run(self, label: str, work: Mapping[str, Callable[[], T]]) -> dict[str, T]:
        with self:
            return self.results(label, {name: self.start(task) for name, task in work.items()})
