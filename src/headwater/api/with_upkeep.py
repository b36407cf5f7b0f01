"""The part of `Workspace` that looks after its store."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.api.base import PathName, WorkspaceBase
from headwater.model.errors import HeadwaterError
from headwater.model.progress import Progress, silent
from headwater.store.presence import is_deserted
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.upkeep.archive import Report
    from headwater.upkeep.gc import Reclaimed


class WithUpkeep(WorkspaceBase):
    def verify(self, *, mend_from: PathName | None = None) -> "Report":
        """Reads every original and table. Its `problems` are the files that are damaged or missing.

        With `mend_from`, a backup, those that the backup has are first put back.
        """
        from headwater.upkeep.verify import verify

        return verify(*self._open(), self._progress, None if mend_from is None else Path(mend_from))

    def backup(self, to: PathName) -> "Report":
        """Copies the workspace as it stands at one moment into a new file, while other work goes on."""
        from headwater.providers.desk import Desk
        from headwater.upkeep.backup import backup

        return backup(Desk(*self._open(), self._clock), Path(to).absolute(), self._progress)

    def gc(self, *, dry_run: bool = False, undeclared: bool = False) -> list["Reclaimed"]:
        """Deletes what nothing needs any more, and says how much that was in each folder.

        With `undeclared`, that includes what was built of datasets that are no longer declared.
        """
        from headwater.upkeep.gc import Collector

        now = time.time()
        # Before this call opens the workspace itself.
        deserted_at = now if is_deserted(self.path) else None
        folder, store = self._open()
        collector = Collector(folder, store, deserted_at, dry_run=dry_run, undeclared=undeclared)
        return collector.run(_keep_days(folder, store))


def restore(
    backup: PathName,
    to: PathName,
    *,
    catalogue: str | None = None,
    tables: str | None = None,
    resources: str | None = None,
    cache: str | None = None,
    progress: Progress = silent,
) -> "Report":
    """Makes a workspace from a backup in the new folder `to`. Its store is there unless placed elsewhere."""
    from headwater.upkeep import restore

    places = {"catalogue": catalogue, "tables": tables, "resources": resources, "cache": cache}
    return restore.restore(Path(backup), Path(to), {k: str(v) for k, v in places.items() if v}, progress)


def _keep_days(folder: WorkspaceFolder, store: Store) -> dict[tuple[str, str], float]:
    """Of each origin that polls. A flow that cannot be loaded as it last ran keeps all its originals."""
    from headwater.api.flows import opened
    from headwater.flows.origins.asking import Asking
    from headwater.store.runs import Runs

    found: dict[tuple[str, str], float] = {}
    for flow in Runs(store.catalogue).latest():
        with suppress(HeadwaterError):
            origins = opened(folder, store, flow, None, as_last=True)[0].origins
            found |= {(flow, name): own.keep_days for name, own in origins.items() if isinstance(own, Asking)}
    return found
