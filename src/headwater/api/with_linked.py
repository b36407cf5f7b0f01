"""The part of `Workspace` for validating and publishing linked data."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from headwater.api.base import PathName, WorkspaceBase

if TYPE_CHECKING:
    from headwater.linked.documents import Checked


class WithLinkedData(WorkspaceBase):
    def validate(
        self,
        file: PathName,
        *,
        shapes: PathName | Sequence[PathName] = (),
        contexts: Mapping[str, PathName] | None = None,
        geoconnex: bool | None = None,
        jobs: int = 1,
    ) -> Iterator["Checked"]:
        """A verdict for each JSON-LD line of `file`, by default on the workspace's shapes, or Geoconnex's."""
        from headwater.api.validate import validate

        return validate(
            file, shapes=shapes, contexts=contexts, geoconnex=geoconnex, folder=self.path, jobs=jobs
        )
