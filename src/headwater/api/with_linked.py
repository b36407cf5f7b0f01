"""The part of `Workspace` for validating and publishing linked data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING

from headwater.api.base import PathName, WorkspaceBase
from headwater.files import replacing

if TYPE_CHECKING:
    from headwater.linked.documents import Checked
    from headwater.publish.bulk.documents import LeftOut, Published
    from headwater.publish.bulk.package import Package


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

    def bulk_run(
        self,
        name: str,
        to: PathName | IO[bytes],
        *,
        skip_invalid: bool = False,
        validate: bool = True,
        jobs: int = 1,
        on_left_out: Callable[["LeftOut"], None] = lambda row: None,
    ) -> "Published":
        """Writes the valid documents of bulk/NAME.yaml, one a line, to a path or a binary file.

        If a row is left out, it raises at the end unless `skip_invalid`, and a path is left as it was.
        """
        from headwater.publish.bulk.documents import Choices, write_documents
        from headwater.publish.bulk.mapping import load_mapping

        store, mapping = self._open()[1], load_mapping(self.path, name)
        choices = Choices(skip_invalid, validate, jobs, on_left_out)
        if not isinstance(to, str | PathLike):
            return write_documents(self.path, store, mapping, to, choices)
        with replacing(Path(to)) as draft, draft.open("wb") as out:
            return write_documents(self.path, store, mapping, out, choices)

    def bulk_package(
        self,
        name: str,
        to: PathName | None = None,
        *,
        skip_invalid: bool = False,
        jobs: int = 1,
        on_left_out: Callable[["LeftOut"], None] = lambda row: None,
    ) -> "Package":
        """Writes a Containerfile, its documents and the registry's entry, by default in packages/NAME."""
        from headwater.publish.bulk.documents import Choices
        from headwater.publish.bulk.mapping import load_mapping
        from headwater.publish.bulk.package import write_package

        mapping, choices = load_mapping(self.path, name), Choices(skip_invalid, True, jobs, on_left_out)
        return write_package(
            self.path, self._open()[1], mapping, Path(to or self.path / "packages" / name), choices
        )
