"""A scratch copy of a workspace's tables, so that several edits land together or not at all."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from headwater.files import replacing, together
from headwater.model.dataset import Dataset
from headwater.workspace.folder import SETTINGS_FILE, WorkspaceFolder

_ALWAYS = (
    SETTINGS_FILE,
    "organisation.csv",
    "datasets/*.y*ml",
    "profiles/*.toml",
    "specification/*.csv",
    "var/cache/dataset/*.csv",
)
# Landing in this order, nothing is listed before what it needs is there.
_LANDING = ("/resource/", "organisation.csv", "pipeline/", "endpoint.csv", "source.csv", "")


class Draft:
    def __init__(self, workspace: WorkspaceFolder, dataset: Dataset, root: Path) -> None:
        self._workspace, self._root = workspace, root
        # A dataset with no range of its own shares its numbers with others.
        collection = dataset.collection if dataset.entities else "*"
        self._patterns = (*_ALWAYS, f"collection/{collection}/*.csv", f"pipeline/{collection}/*.csv")
        self._originals = _stamps(workspace.root, self._patterns)
        for name in self._originals:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(workspace.root / name, root / name)
        self._copied = _stamps(root, ["**/*"])

    def is_current(self) -> bool:
        """Whether the workspace is still as it was when it was copied."""
        return _stamps(self._workspace.root, self._patterns) == self._originals

    def open(self) -> WorkspaceFolder:
        """As it stands, with the edits so far."""
        return WorkspaceFolder(self._root, self._workspace.today)

    def edited(self) -> list[str]:
        names = [
            name for name, stamp in _stamps(self._root, ["**/*"]).items() if self._copied.get(name) != stamp
        ]
        return sorted(
            names, key=lambda name: (next(n for n, part in enumerate(_LANDING) if part in name), name)
        )

    def land(self) -> None:
        """Every file is copied beside its place before any takes it."""
        with together():
            for name in self.edited():
                with replacing(self._workspace.root / name) as draft:
                    shutil.copyfile(self._root / name, draft)


def _stamps(root: Path, patterns: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    found = ((path, path.stat()) for pattern in patterns for path in root.glob(pattern) if path.is_file())
    return {path.relative_to(root).as_posix(): (s.st_ino, s.st_size, s.st_mtime_ns) for path, s in found}


@contextmanager
def drafting(workspace: WorkspaceFolder, dataset: Dataset) -> Iterator[Draft]:
    with TemporaryDirectory(prefix="headwater-") as folder:
        yield Draft(workspace, dataset, Path(folder))
