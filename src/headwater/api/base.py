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
        progress: Progress = silent,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC).astimezone(),
        policy: Policy | None = None,
    ) -> None:
        self._policy = policy or Policy()
        self.path = Path(path).resolve()
        self._executor, self._progress, self._clock = executor, progress, clock
        self._open()

    @contextmanager
    def _context(self) -> Iterator[Context]:
        with local_executor(self._executor) as executor:
            yield Context(*self._open(), executor, self._progress, self._clock)

    def _open(self) -> tuple[WorkspaceFolder, Store]:
        folder = WorkspaceFolder(self.path, self._clock().date())
        folder.policy = self._policy
        return folder, Store(folder)
