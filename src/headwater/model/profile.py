"""A profile: one country's or team's habits, held as data. The defaults lose nothing."""

import re
import unicodedata
from typing import Literal

import msgspec

from headwater.model.settings import Settings

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal[".", ","]
Range = tuple[float, float]

_NOT_ASCII_KEY = re.compile(r"[^a-z0-9-]")
_NOT_LETTER = re.compile(r"[\W_]")


class Texts(Settings, frozen=True):
    # Make one space of each run of white space.
    single_spaces: bool = False
    # Characters to take out.
    remove: tuple[str, ...] = ()
    # What a space in a URL becomes.
    space_in_url: str = "%20"


class Numbers(Settings, frozen=True):
    # For fields that state none.
    minimum: float | None = None
    # Decimals are rounded to this many.
    places: int | None = None
    # For numbers such as 1,234, where their file does not settle it.
    decimal_mark: DecimalMark | None = None
    # Signs that may stand beside a decimal.
    currency_signs: tuple[str, ...] = ()


class Flags(Settings, frozen=True):
    # The words for yes, in any case.
    yes: tuple[str, ...] = ("yes", "y", "true", "1")
    # The words for no.
    no: tuple[str, ...] = ("no", "n", "false", "0")


class Dates(Settings, frozen=True):
    # For dates such as 01/02/2024, where their file does not settle it.
    order: DateOrder | None = None
    # The time zone, such as Europe/Paris.
    zone: str | None = None
    # With no zone, give a moment in UTC its day in UTC, as digital-land does, and never suspect it.
    utc_days: bool = False
    # A date before this year is an issue.
    earliest_year: int | None = None
    # So is one more than this many years from today.
    years_ahead: int | None = None
    # Fields whose dates cannot be after today.
    never_future: tuple[str, ...] = ()
    # Twelve names, January first. English ones are always understood.
    months: tuple[str, ...] = ()


class Grid(Settings, frozen=True):
    """A CRS to assume when a file declares none and its first vertex is in these ranges."""

    # For issues.
    name: str
    # Such as EPSG:27700.
    crs: str
    # The least and the most.
    x: Range
    # Likewise.
    y: Range


class Geometries(Settings, frozen=True):
    # That of coordinates in files that declare none.
    crs: str | None = None
    # Others to try, in order. By default, WGS84.
    guesses: tuple[Grid, ...] = (Grid("WGS84", "EPSG:4326", (-180, 180), (-180, 180)),)
    # A WKT polygon in degrees.
    bounds: str | None = None
    # What issues call it.
    bounds_name: str | None = None
    # Degrees are rounded to this many decimals.
    places: int | None = None
    # The tolerance in degrees by which polygons are simplified.
    simplify: float | None = None
    # Drop heights.
    flatten: bool = False
    # Where there are bounds, read "48.85, 2.35" as a point.
    bare_points: bool = True


class Pair(Settings, frozen=True):
    """Two fields that together give a point."""

    # The field of the easting or longitude.
    x: str
    # That of the northing or latitude.
    y: str
    # The field that takes the point.
    point: str
    # Whether the two are themselves replaced by the longitude and latitude.
    in_place: bool = False
    # How the point is written.
    template: str = "POINT ({} {})"


class Aliases(Settings, frozen=True):
    """Other spellings of an organisation: columns of organisation.csv, and rewrites to try."""

    # Those whose cells also name it.
    columns: tuple[str, ...] = ("name",)
    # Those that hold a URL, whose last segment does.
    last_segment_of: tuple[str, ...] = ()
    # Each a pattern and its replacement.
    rewrites: tuple[tuple[str, str], ...] = ()


class Profile(Settings, frozen=True):
    # Those to choose among. The last is the fallback.
    encodings: tuple[str, ...] = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    # Cells that match it whole are blank.
    null_pattern: str | None = None
    # "ascii" compares column names and references by their a-z, 0-9 and hyphens alone.
    folding: Literal["unicode", "ascii"] = "unicode"
    # Look a reference up without its leading zeros, last of all.
    leading_zeros_optional: bool = False
    # Columns that beat others for the same field.
    preferred_columns: tuple[str, ...] = ()
    # Other names for datatypes.
    datatypes: dict[str, str] = msgspec.field(default_factory=dict)
    # The required fields of each dataset in specification/.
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
