"""An example workspace, all of it invented: street trees, an AddressBase supply and a bike feed."""

from datetime import date
from os import PathLike
from pathlib import Path

from headwater.api.demo.feed import serving_feed
from headwater.api.demo.supply import Gazetteer
from headwater.api.demo.trees import DATASET, plant
from headwater.api.init import init
from headwater.api.workspace import Workspace
from headwater.model.errors import UsageError

SUPPLY = "incoming/addressbase"


def demo(path: str | PathLike[str] = "headwater-demo") -> Workspace:
    """Makes the example workspace, unless it is already there, builds it, and runs its flows once."""
    root = Path(path)
    if not (root / f"datasets/{DATASET}.yaml").exists():
        if root.exists() and (root.is_file() or any(root.iterdir())):
            raise UsageError(f"{root} is not empty. Name a new folder for the demo.")
        plant(root)
        init(root)
        gazetteer = Gazetteer()
        gazetteer.write_tiles(root / SUPPLY / "full", date(2025, 3, 1))
        gazetteer.write_volumes(root / SUPPLY / "update", date(2025, 4, 12), gazetteer.change())
    workspace = Workspace(root)
    workspace.assign(DATASET)
    workspace.build()
    if (root / SUPPLY).exists():
        workspace.run("addressbase", {"supply": workspace.path / SUPPLY})
    with serving_feed() as url:
        workspace.run("bikes", {"url": url}, once=True)
    return workspace
