"""The public face of a workspace. Each method loads only the libraries that it needs."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.datasets.progress import Progress, silent
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    import polars as pl

    from headwater.api.add import Addition
    from headwater.datasets.assign import Assignment
    from headwater.datasets.check import Check
    from headwater.datasets.why import Explanation
    from headwater.model.built import Summary

_PREVIEW = 100

PathName = str | PathLike[str]


class Workspace:
    """A folder of datasets, collected files and rule tables. Its files are read afresh for each call.

    `executor` runs a build's tasks, by default on a thread for each core. `progress` is called with
    a step's name, how much of it is done and how much there is. `clock` gives the time.
    """

    def __init__(
        self,
        path: PathName = ".",
        *,
        executor: Executor | None = None,
        progress: Progress = silent,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC).astimezone(),
    ) -> None:
        self.path = Path(path).resolve()
        self._executor, self._progress, self._clock = executor, progress, clock
        self._open()

    def build(self, *datasets: str) -> list["Summary"]:
        """Builds and publishes these datasets, or all that have resources."""
        from headwater.datasets.build import Builder, local_executor

        with local_executor(self._executor) as executor:
            return list(Builder(*self._open(), executor, self._progress).build(datasets))

    def export(self, dataset: str, to: PathName, *, format: str | None = None) -> Path:
        """Writes a built dataset as sqlite3, csv, parquet, geojson, gpkg or xlsx, by default as `to` ends."""
        from headwater.publish.export import export

        export(self._open()[1], dataset, Path(to), format)
        return Path(to)

    def query(self, sql: str, *, timeout: float | None = None) -> "pl.DataFrame":
        """The result of one SELECT over the built datasets, `fact`, `issue` and `resource`."""
        import polars as pl

        return pl.concat(self.query_batches(sql, timeout=timeout))

    def query_batches(self, sql: str, *, timeout: float | None = None) -> Iterator["pl.DataFrame"]:
        """As `query`, for a result too large to hold."""
        from headwater.publish.query import run

        return run(self._open()[1], sql, timeout)

    def why(self, entity: int | str, field: str | None = None) -> list["Explanation"]:
        """Where one field, or every field, of an entity came from. `entity` may be `prefix:reference`."""
        from headwater.datasets.why import explain

        return explain(self._open()[1], entity, field)

    def check(
        self,
        file: PathName,
        dataset: str,
        *,
        organisation: str | None = None,
        endpoint: str | None = None,
        limit: int | None = None,
    ) -> "Check":
        """The entries and issues that a file would give, or the first `limit` of each. Nothing is stored."""
        from headwater.api.add import Arrival
        from headwater.datasets.build import local_executor

        arrival = Arrival(*self._open(), file, dataset, organisation, endpoint)
        with local_executor(self._executor) as executor:
            return arrival.check(limit, executor, self._progress)

    def add(
        self,
        file: PathName,
        dataset: str,
        organisation: str,
        *,
        licence: str = "",
        attribution: str = "",
        documentation_url: str = "",
        confirm: Callable[["Addition"], bool] = lambda addition: True,
    ) -> "Addition":
        """Takes a local file into the dataset's collection, if `confirm` agrees to what it is shown."""
        from headwater.api.add import Arrival, add
        from headwater.datasets.build import local_executor

        arrival = Arrival(*self._open(), file, dataset, organisation)
        with local_executor(self._executor) as executor:
            checked = arrival.check(_PREVIEW, executor, self._progress)
        return add(arrival, checked, (licence, attribution, documentation_url), confirm, self._clock())

    def assign(
        self, dataset: str, *, confirm: Callable[["Assignment"], bool] = lambda assignment: True
    ) -> "Assignment":
        """Numbers the references that have no entity, if `confirm` agrees to what it is shown."""
        from headwater.datasets.assign import assign
        from headwater.datasets.build import local_executor

        with local_executor(self._executor) as executor:
            return assign(*self._open(), dataset, executor, self._progress, confirm)

    def _open(self) -> tuple[WorkspaceFolder, Store]:
        folder = WorkspaceFolder(self.path, self._clock().date())
        return folder, Store(folder)
