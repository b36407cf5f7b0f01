"""A profile: one country's or team's habits, held as data. The defaults lose nothing."""

import re
import unicodedata
from typing import Literal

import msgspec

from headwater.model.settings import Settings

DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal[".", ","]
Range = tuple[float, float]

_NOT_ASCII_KEY = re.compile(r"[^a-z0-9-]")
_NOT_LETTER = re.compile(r"[\W_]")


class Texts(Settings, frozen=True):
    single_spaces: bool = False
    remove: tuple[str, ...] = ()
    space_in_url: str = "%20"


class Numbers(Settings, frozen=True):
    minimum: float | None = None
    places: int | None = None
    decimal_mark: DecimalMark | None = None
    currency_signs: tuple[str, ...] = ()


class Flags(Settings, frozen=True):
    yes: tuple[str, ...] = ("yes", "y", "true", "1")
    no: tuple[str, ...] = ("no", "n", "false", "0")


class Dates(Settings, frozen=True):
    order: DateOrder | None = None
    earliest_year: int | None = None
    years_ahead: int | None = None
    never_future: tuple[str, ...] = ()
    # Twelve names, January first. English ones are always understood.
    months: tuple[str, ...] = ()


class Grid(Settings, frozen=True):
    """A CRS to assume when a file declares none and its first vertex is in these ranges."""

    name: str
    crs: str
    x: Range
    y: Range


class Geometries(Settings, frozen=True):
    crs: str | None = None
    guesses: tuple[Grid, ...] = (Grid("WGS84", "EPSG:4326", (-180, 180), (-180, 180)),)
    bounds: str | None = None
    bounds_name: str | None = None
    places: int | None = None
    simplify: float | None = None
    flatten: bool = False


class Pair(Settings, frozen=True):
    """Two fields that together give a point."""

    x: str
    y: str
    point: str
    # Whether the two are themselves replaced by the longitude and latitude.
    in_place: bool = False
    template: str = "POINT ({} {})"


class Aliases(Settings, frozen=True):
    """Other spellings of an organisation: columns of organisation.csv, and rewrites to try."""

    columns: tuple[str, ...] = ("name",)
    last_segment_of: tuple[str, ...] = ()
    rewrites: tuple[tuple[str, str], ...] = ()


class Profile(Settings, frozen=True):
    encodings: tuple[str, ...] = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    null_pattern: str | None = None
    # "ascii" compares column names and references by their a-z, 0-9 and hyphens alone.
    folding: Literal["unicode", "ascii"] = "unicode"
    leading_zeros_optional: bool = False
    preferred_columns: tuple[str, ...] = ()
    datatypes: dict[str, str] = msgspec.field(default_factory=dict)
    mandatory: dict[str, tuple[str, ...]] = msgspec.field(default_factory=dict)
    pairs: tuple[Pair, ...] = ()
    text: Texts = Texts()
    numbers: Numbers = Numbers()
    flags: Flags = Flags()
    dates: Dates = Dates()
    geometry: Geometries = Geometries()
    organisations: Aliases = Aliases()

    def fold(self, name: str) -> str:
        """The form in which column names are compared."""
        if self.folding == "ascii":
            return _NOT_ASCII_KEY.sub("", name.lower().replace("_", "-"))
        return _NOT_LETTER.sub("", unicodedata.normalize("NFKD", name.casefold()))
