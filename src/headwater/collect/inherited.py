"""Compatibility: knowing a resource that digital-land's collector stored, which is not the reply it got."""

import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.collect.gist import GENERATED_ID
from headwater.collect.vetting import Ends
from headwater.model import limits
from headwater.model.errors import UnreadableError

if TYPE_CHECKING:
    import polars as pl

# The edits need the whole file in memory, as they did when they were first made.
_EDITED_BYTES = limits.GIB
_EDITS = (
    (rb'"timeStamp"\s*:\s*"[^"]*"\s*,?', b""),
    (rb'timeStamp="[^"]*" ', b""),
    (rb",\s*}", b"}"),
)
_WFS_EDITS = ((rb' ?timeStamp="[^"]*"', b""), (rb' ?fid="[^"]*"', b""), (rb'(gml:id="[^."]+)[^"]*', rb"\1"))
# Columns that one way of fetching a layer gives and another does not.
_IDS = {"id", "fid", "gml_id"}
# What it asks of ArcGIS.
_DECIMALS = 7


def as_edited(path: Path, resource: str, *, wfs: bool) -> bytes | None:
    """The bytes of `resource`, if they are this reply's with digital-land's edits."""
    if path.stat().st_size > _EDITED_BYTES:
        return None
    return next((body for body in _editions(path, wfs) if sha256(body).hexdigest() == resource), None)


def _editions(path: Path, wfs: bool) -> Iterator[bytes]:
    """Which edits were made depended on the content type of the day, so each choice is tried."""
    ends = Ends(path)
    choices = [_EDITS] if ends.is_json or ends.root else []
    for edits in [*choices, _WFS_EDITS, _EDITS + _WFS_EDITS] if wfs else choices:
        body = path.read_bytes()
        for pattern, replacement in edits:
            body = re.sub(pattern, replacement, body)
        yield body


def same_features(fresh: Path, held: Path) -> bool:
    """Whether two files, of any formats, read as the same rows in the same CRS."""
    try:
        (new, new_crs), (old, old_crs) = _table(fresh), _table(held)
    except UnreadableError:
        return False
    if new.height != old.height or not _same_crs(new_crs, old_crs):
        return False
    spare = _IDS & (set(new.columns) ^ set(old.columns))
    spare |= {name for name in _IDS.intersection(new.columns, old.columns) if _is_made_up(new, old, name)}
    new, old = _filled(new.drop(spare, strict=False)), _filled(old.drop(spare, strict=False))
    if set(new.columns) != set(old.columns):
        return False
    return _digests(new).equals(_digests(old))


def _table(path: Path) -> tuple["pl.DataFrame", str | None]:
    import polars as pl

    from headwater.read.detect import open_file
    from headwater.read.lines import Reading

    reading = Reading()
    names: list[str] = []
    parts = []
    for lines in (lines for lines in open_file(path, reading) if len(lines)):
        names, rows = (names, lines) if names else (lines[0].to_list(), lines[1:])
        if len(set(names)) != len(names) or (lines.list.len() > len(names)).any():
            raise UnreadableError("its columns cannot be told apart")
        cells = {name: rows.list.get(at, null_on_oob=True).fill_null("") for at, name in enumerate(names)}
        if "WKT" in cells:
            cells["WKT"] = _shapes(cells["WKT"])
        parts.append(pl.DataFrame(cells))
    if not parts:
        raise UnreadableError("it has no lines")
    return pl.concat(parts), reading.crs


def _shapes(texts: "pl.Series") -> "pl.Series":
    """A short name for each shape, whichever way its rings turn and wherever they start."""
    import polars as pl
    import shapely

    shapes = shapely.normalize(shapely.from_wkt(texts.to_numpy(), on_invalid="ignore"))
    spelt = pl.Series(shapely.to_wkt(shapes, rounding_precision=_DECIMALS).tolist(), dtype=pl.String)
    return spelt.fill_null(texts).hash().cast(pl.String)


def _same_crs(one: str | None, other: str | None) -> bool:
    if one == other or not (one and other):
        return one == other
    import pyproj

    try:
        return pyproj.CRS(one).equals(other, ignore_axis_order=True)
    except pyproj.exceptions.CRSError:
        return False


def _is_made_up(new: "pl.DataFrame", old: "pl.DataFrame", name: str) -> bool:
    """Whether the ids are generated, or the held ones are all that is left of these before the dot."""
    cut = new[name].str.replace(r"\..*", "")
    return bool(new[name].str.contains(GENERATED_ID).all()) or cut.sort().equals(old[name].sort())


def _filled(table: "pl.DataFrame") -> "pl.DataFrame":
    """GML leaves out a column that is blank throughout."""
    return table.select(column for column in table if (column != "").any())


def _digests(table: "pl.DataFrame") -> "pl.Series":
    import polars as pl

    if not table.width:
        return pl.Series(dtype=pl.UInt64)
    # A typed format writes 3.0 where another has 3.
    cells = table.select(sorted(table.columns)).select(pl.all().str.replace(r"^(-?\d+)\.0$", "$1"))
    return cells.hash_rows().sort()
