"""A new workspace."""

from os import PathLike
from pathlib import Path

from headwater.api.workspace import Workspace
from headwater.workspace.folder import SETTINGS_FILE

_SETTINGS = """\
# A Headwater workspace. Keep this folder in git; .headwater/ holds what is built, and stays out.

# The habits that datasets follow unless they name their own: "base", "england", or profiles/<name>.toml.
# profile = "base"
"""
_EXAMPLE = """\
# A dataset is one file here, and takes the file's name. Rename this one and make it yours.

reference: id            # the field that identifies a row among its publisher's
# crs: EPSG:25832        # for coordinates in files that declare no CRS
# bounds: [5.8, 47.2, 15.1, 55.1]    # west, south, east, north; anything outside is an issue
# date-order: day-first  # or month-first or year-first, for dates such as 01/02/2024
# decimal-mark: ","      # for numbers such as 1,234
# time-zone: Europe/Berlin
# encoding: cp1250       # for text that is neither Unicode nor Western European

fields:
  # Types: text, integer, decimal, flag, url, date, time, timestamp, point, multipolygon, geometry.
  id: text
  name: {type: text, required: true}
  kind: {type: text, categories: [library, park, school]}
  opened: {type: date, columns: [opening date]}    # other names that its column goes by
  point: {type: point, x: longitude, y: latitude}
"""


def init(path: str | PathLike[str] = ".") -> Workspace:
    """Makes a workspace with an example dataset. Files that are already there are left alone."""
    root = Path(path)
    files = {SETTINGS_FILE: _SETTINGS, "organisation.csv": "organisation,name,entity\n"}
    if not (root / "specification").exists() and not any(root.glob("datasets/*.y*ml")):
        files["datasets/example.yaml"] = _EXAMPLE
    write_missing(root, files)
    return Workspace(root)


def write_missing(root: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        if not (path := root / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
