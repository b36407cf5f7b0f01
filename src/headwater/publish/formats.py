"""The file formats, and what their writers are told. Exports and flows share them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from headwater.model.built import Credit
from headwater.model.errors import UsageError, suggest
from headwater.model.table import Columns

if TYPE_CHECKING:
    from polars import DataFrame

# Each format's module, and its usual extension first.
FORMATS = {
    "sqlite": ("sqlite3", "sqlite", "db"),
    "csv": ("csv",),
    "parquet": ("parquet", "geoparquet"),
    "geojson": ("geojson", "json"),
    "jsonl": ("jsonl", "ndjson"),
    "geopackage": ("gpkg", "geopackage"),
    "xlsx": ("xlsx",),
}


class Layout(NamedTuple):
    """All that a file holds besides its rows."""

    name: str
    columns: Columns
    key: tuple[str, ...] = ()
    rows: int = 0
    # The columns of geometry. Where a format has room for one shape, it is the first that a row has.
    shapes: Sequence[str] = ()
    shape_type: str = "Unknown"
    credits: Sequence[Credit] = ()
    terms: Mapping[str, str] = {}

    def named(self, base: str) -> list[str]:
        return [name for name, kind in self.columns.items() if kind.base == base]


class Changeable(Protocol):
    """The module of a format whose files a flow can change. Rows that stay are copied, as `records`."""

    def write(
        self, path: Path, layout: Layout, frames: Iterable["DataFrame"], kept: Iterable["DataFrame"] = ()
    ) -> None:
        """There is always a first frame, for the sake of its columns."""

    def columns(self, path: Path, known: Columns) -> Columns:
        """Those of the file, given the ones that Headwater last wrote to it."""

    def records(self, path: Path, layout: Layout) -> Iterator["DataFrame"]:
        """The file's rows, in the form that `write` keeps."""

    def encode(self, frame: "DataFrame", layout: Layout) -> "DataFrame":
        """Rows as records."""

    def keys(self, records: "DataFrame", layout: Layout) -> "DataFrame": ...


def format_of(path: Path, form: str | None, among: Collection[str], option: str) -> str:
    """The module for the format named, or else for the extension. `option` is how a user names one."""
    wanted = (form or path.suffix).lower().lstrip(".")
    module = next((module for module in among if wanted in FORMATS[module]), None)
    if module is None:
        problem = (
            f"There is no format '{wanted}'." if wanted else f"{path} has no extension, so give {option}."
        )
        raise UsageError(f"{problem} {suggest(wanted, [FORMATS[module][0] for module in among])}")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Give the name of a file.")
    return module
