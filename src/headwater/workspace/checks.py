"""Checks on the values that a user types into more than one kind of file."""

import codecs
import re
import warnings
from collections.abc import Mapping
from typing import Any, get_args

from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.rules import FORMAT_ALIASES, Convert, Format

# Safe as a file name, as a column name and in a URL.
NAME = re.compile(r"[^\W_][\w-]*")

_OPTIONS = Place("Options")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
# Files said to be in one of these are nearly always in its superset, as the WHATWG Encoding Standard has it.
_AS_WRITTEN = {"shift_jis": "cp932", "euc_kr": "cp949", "gb2312": "gb18030", "iso8859-1": "cp1252"}
_MAY_BE_WRONG = re.compile(r"[\\()\[{*+]|^\?|[?|^$]\?")


def checked_crs(name: str, place: Place) -> str:
    from headwater.values.crs import code_of

    if code := code_of(name):
        return code
    raise ConfigError(place, f"there is no CRS '{name}'", "Give an EPSG code, such as EPSG:25832.")


def checked_bounds(bounds: tuple[float, float, float, float] | str, place: Place) -> str:
    remedy = "Give [west, south, east, north] in degrees, or a WKT polygon."
    if isinstance(bounds, str):
        import shapely

        with warnings.catch_warnings(action="ignore"):
            shape = shapely.from_wkt(bounds, on_invalid="ignore")
        if shapely.get_dimensions(shape) != 2 or not (abs(shapely.get_coordinates(shape)) <= 360).all():
            raise ConfigError(place, "these bounds are not a polygon in degrees", remedy)
        return bounds
    west, south, east, north = bounds
    if not (max(abs(west), abs(east)) <= 180 and -90 <= south < north <= 90 and west != east):
        raise ConfigError(place, "these bounds are not a box on the Earth", remedy)
    # A box with west above east crosses the antimeridian.
    spans = [(west, east)] if west < east else [(west, 180), (-180, east)]
    rings = (f"(({w} {south},{e} {south},{e} {north},{w} {north},{w} {south}))" for w, e in spans)
    return f"MULTIPOLYGON ({','.join(rings)})"


def checked_encoding(name: str, place: Place) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ConfigError(
            place, f"there is no encoding '{name}'", "Give one such as utf-8 or windows-1250."
        ) from None
    name = codecs.lookup(name).name
    return _AS_WRITTEN.get(name, name)


def checked_pattern(pattern: str, place: Place, replacement: str = "") -> str:
    """Most patterns are plain words, and compiling hundreds of those would slow every build."""
    if _MAY_BE_WRONG.search(pattern) or "\\" in replacement:
        part = f"the pattern '{pattern}'"
        try:
            with warnings.catch_warnings(action="ignore"):
                compiled = re.compile(pattern)
            part = f"the value '{replacement}'"
            compiled.sub(replacement, "")
        except (re.error, ValueError, IndexError, OverflowError, RecursionError) as error:
            remedy = "Mend the regular expression; a backslash before ( ) [ * + ? or \\ makes it plain text."
            raise ConfigError(place, f"{part} is not valid ({error})", remedy) from None
    return pattern


def conversion(given: Mapping[str, str], place: Place = _OPTIONS) -> Convert:
    """From a row of convert.csv, or the same settings given as options."""
    settings: dict[str, Any] = dict(given)
    for name in given.keys() - Convert.__struct_fields__:
        raise ConfigError(place, f"there is no setting '{name}'", suggest(name, Convert.__struct_fields__))
    if form := given.get("format", "").lower():
        settings["format"] = FORMAT_ALIASES.get(form, form)
        if settings["format"] not in get_args(Format):
            raise ConfigError(place, f"there is no format '{form}'", suggest(form, get_args(Format)))
    if separator := given.get("separator"):
        settings["separator"] = separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise ConfigError(place, f"'{separator}' cannot separate cells", "Give one character, or tab.")
    if "encoding" in given:
        settings["encoding"] = checked_encoding(given["encoding"], place)
    if "crs" in given:
        settings["crs"] = checked_crs(given["crs"], place)
    return Convert(**settings)
