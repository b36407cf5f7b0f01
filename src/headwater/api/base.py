"""What every part of `Workspace` stands on."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from headwater.api.context import Context, local_executor
from headwater.model.policy import Policy
from headwater.model.progress import Progress, silent
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

PathName = str | PathLike[str]


class WorkspaceBase:
    def __init__(
        self,
        path: PathName = ".",
        *,
        executor: Executor | None = None,
        cluster: str | None = None,
        progress: Progress = silent,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC).astimezone(),
        policy: Policy | None = None,
    ) -> None:
        self._policy = policy or Policy()
        self.path = Path(path).resolve()
        self._executor, self._progress, self._clock = executor, progress, clock
        self._cluster = cluster
        self._open()

    @contextmanager
    def _context(self) -> Iterator[Context]:
        with local_executor(self._executor) as executor:
            yield Context(*self._open(), executor, self._progress, self._clock)

    @contextmanager
    def _cluster_context(self) -> Iterator[Context]:
        """For the work whose tasks read nothing of this machine's."""
        from headwater.cluster import connected

        with self._context() as context:
            if self._cluster is None:
                yield context
                return
            store = context.store
            with connected(self._cluster, [store.tables, store.resources, store.cache]) as cluster:
                yield context._replace(executor=cluster)

    def _open(self) -> tuple[WorkspaceFolder, Store]:
        folder = WorkspaceFolder(self.path, self._clock().date())
        folder.policy = self._policy
        return folder, Store(folder)
