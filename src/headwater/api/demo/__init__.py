"""An example workspace, all of it invented: street trees, an AddressBase supply and a bike feed."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from os import PathLike
from pathlib import Path
from urllib.parse import urlsplit

from headwater.api.demo.feed import serving_feed
from headwater.api.demo.furniture import furnish
from headwater.api.demo.supply import Gazetteer
from headwater.api.demo.trees import DATASET, plant
from headwater.api.init import init
from headwater.api.workspace import Workspace
from headwater.model.errors import UsageError

__all__ = ["DATASET", "SUPPLY", "demo", "live"]

SUPPLY = "incoming/addressbase"


def demo(path: str | PathLike[str] = "headwater-demo") -> Workspace:
    """Makes the example workspace, unless it is already there, builds it, and runs its flows once."""
    root = Path(path)
    # Somebody's own street trees must not be taken for these.
    if not (root / "incoming/aldermere.csv").exists():
        if root.exists() and (root.is_file() or any(root.iterdir())):
            raise UsageError(f"{root} is not empty. Name a new folder for the demo.")
        plant(root)
        init(root)
        gazetteer = Gazetteer()
        gazetteer.write_tiles(root / SUPPLY / "full", date(2025, 3, 1))
        gazetteer.write_volumes(root / SUPPLY / "update", date(2025, 4, 12), gazetteer.change())
    workspace = Workspace(root)
    # Later references are left for their owner to review.
    if not (root / f"pipeline/{DATASET}/lookup.csv").exists():
        workspace.assign(DATASET)
    workspace.build()
    if (root / SUPPLY).exists():
        workspace.run("addressbase", {"supply": workspace.path / SUPPLY})
    with serving_feed() as url:
        workspace.run("bikes", {"url": url}, once=True)
    return workspace


@contextmanager
def live(workspace: Workspace) -> Iterator[None]:
    """Serves the feed, and has a server poll it. Analysts may use the demo's feed and files."""
    furnish(workspace)
    with serving_feed() as url:
        workspace.allow(host=url, folder=workspace.path / "incoming")
        workspace.schedule("flow", "bikes", parameters={"url": url})
        try:
            yield
        finally:
            workspace.unschedule("flow", "bikes")
            workspace.allow(remove=urlsplit(url).netloc)
