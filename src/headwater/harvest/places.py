"""The places in harvested documents, as rows with geometry in WGS84."""

import re
from functools import cache

import numpy as np
import polars as pl
import shapely

from headwater.harvest.parts import triples_of
from headwater.harvest.terms import value_of
from headwater.linked.terms import SCHEMA, TYPE
from headwater.model.dataset import Field
from headwater.model.profile import Geometries, Profile
from headwater.model.table import GEOMETRY, INTEGER, TEXT, StoredTable
from headwater.values import crs, geometry
from headwater.values.column import Cells, each_distinct, where

TABLE = "headwater.place"
COLUMNS = {
    "source": TEXT, "id": TEXT, "name": TEXT, "description": TEXT, "geometry": GEOMETRY,
    "document": TEXT, "resource": TEXT, "line_number": INTEGER,
}  # fmt: skip
STORED = StoredTable({name: str(kind) for name, kind in COLUMNS.items()})

_GSP = "http://www.opengis.net/ont/geosparql#"
_PLACE = f"<{SCHEMA}Place>"
_PROPERTIES = {
    "name": f"<{SCHEMA}name>",
    "description": f"<{SCHEMA}description>",
    "shape": f"<{_GSP}hasGeometry>",
    "wkt": f"<{_GSP}asWKT>",
}
# GeoSPARQL says which CRS a literal is in, so there is nothing to guess.
_PROFILE = Profile(geometry=Geometries(guesses=()))
_CRS_FIRST = r"^<([^>]*)>\s*"
_CRS_NAME = re.compile(r"(CRS84)h?$|(?i:EPSG)[/:](?:[0-9.]*[/:])?([0-9]{1,9})$")


def with_places(documents: pl.DataFrame) -> pl.DataFrame:
    """Adds `places`: for each document a list of id, name, description, geometry, issue_type and value."""
    places = _found(documents.with_row_index("row"))
    shapes, issue_types = _shapes(places["wkt"])
    places = places.with_columns(geometry=shapes, issue_type=issue_types).with_columns(
        value=pl.when(pl.col("issue_type").is_not_null()).then(pl.col("wkt").str.head(200))
    )
    place = pl.struct("id", "name", "description", "geometry", "issue_type", "value")
    lists = places.group_by("row").agg(places=place)
    return (
        documents.with_row_index("row").join(lists, on="row", how="left", maintain_order="left").drop("row")
    )


def _found(documents: pl.DataFrame) -> pl.DataFrame:
    """Of several names or geometries, a place has the first that its document gives."""
    terms = pl.col("triple").str.strip_suffix(" .").str.splitn(" ", 3).struct.rename_fields(["id", "p", "o"])
    wanted = pl.col("triple").str.contains_any([_PLACE, *_PROPERTIES.values()])
    triples = triples_of(documents, "row").filter(wanted).select("row", terms).unnest("triple")

    def said(name: str, of: str = "id") -> pl.DataFrame:
        stated = triples.filter(pl.col("p") == _PROPERTIES[name])
        return stated.select("row", pl.col("id").alias(of), pl.col("o").alias(name))

    places = triples.filter(pl.col("p") == TYPE, pl.col("o") == _PLACE).select("row", "id")
    shapes = said("shape").join(said("wkt", "shape"), on=["row", "shape"], maintain_order="left_right")
    for values in (said("name"), said("description"), shapes.drop("shape")):
        firsts = values.unique(["row", "id"], keep="first")
        places = places.join(firsts, on=["row", "id"], how="left", maintain_order="left")
    return places.with_columns(value_of(pl.col(name)) for name in ("id", "name", "description", "wkt"))


def _shapes(literals: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each geometry as clean WKT, and the type of any issue with it."""
    blank = pl.Series([None] * len(literals), dtype=pl.String)
    rows = literals.is_not_null().arg_true()
    if rows.is_empty():
        return blank, blank
    text = literals.gather(rows).str.strip_chars()
    named = text.str.extract(_CRS_FIRST).fill_null("CRS84")
    text = text.str.replace(_CRS_FIRST, "")
    text = where(text, named.is_in([name for name in named.unique() if _is_north_first(name)]), _swapped)
    cells = Cells(text, Field("geometry", "geometry"), _PROFILE, each_distinct(named, _code_of))
    with np.errstate(invalid="ignore"):
        shapes, problems = geometry.any_shape(cells)
    issue_types = blank.clone().scatter(rows.gather(problems["row"]), problems["issue_type"])
    return blank.scatter(rows, shapes), issue_types


def _code_of(iri: str) -> str | None:
    named = _CRS_NAME.search(iri)
    return named and (named[1] or named[2])


@cache
def _is_north_first(iri: str) -> bool:
    """GeoSPARQL writes axes in the order of their CRS, so EPSG:4326 has the latitude first."""
    code = _code_of(iri)
    if not (code and code.isdecimal() and crs.code_of(code)):
        return False
    from pyproj import CRS

    first, second, *_ = (axis.direction for axis in CRS.from_epsg(code).axis_info)
    return first == "north" and second in ("east", "west")


def _swapped(text: pl.Series) -> pl.Series:
    shapes = shapely.transform(
        geometry.parse(text), lambda vertices: vertices[:, [1, 0, 2][: vertices.shape[1]]], include_z=None
    )
    return geometry.to_wkt(shapes, _PROFILE.geometry).fill_null(text)
