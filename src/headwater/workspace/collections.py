"""Which collections a workspace has."""

from collections.abc import Sequence

from headwater.model.errors import UsageError, suggest
from headwater.workspace.collection import Collection
from headwater.workspace.folder import WorkspaceFolder


def chosen_collections(folder: WorkspaceFolder, names: Sequence[str] = ()) -> list[Collection]:
    """Those named, or all. One that has only rules so far counts."""
    homes = (path for home in ("collection", "pipeline") for path in folder.root.glob(f"{home}/*/"))
    known = sorted({path.name for path in homes if path.is_dir()})
    for name in (name for name in names if name not in known):
        remedy = suggest(name, known, "" if known else "`headwater add` makes one.")
        raise UsageError(f"There is no collection '{name}'. {remedy}")
    return [folder.collection(name) for name in dict.fromkeys(names or known)]
