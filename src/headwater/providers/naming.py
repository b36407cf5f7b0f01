"""File names, and series' conventions for them. Case never counts."""

import re
import unicodedata
from fnmatch import fnmatchcase

from headwater.model.errors import UsageError
from headwater.providers.records import SeriesDetails

_LONGEST_BYTES = 255
_STEM = re.compile(r"(\D{3,})\d")


def plain_name(given: str) -> str:
    """Without the folders that some browsers send."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", given)[-1].strip())
    if not name.strip("."):
        raise UsageError("Choose a file, or give its name.")
    if not "".join(name.split()).isprintable() or re.search(r"[\x00-\x1f]", name):
        raise UsageError("Take the control characters out of the file's name.")
    if len(name.encode()) > _LONGEST_BYTES:
        raise UsageError(f"Shorten the file's name to {_LONGEST_BYTES} characters.")
    return name


def follows(name: str, series: SeriesDetails) -> bool:
    """Every name follows a blank convention."""
    name, pattern = name.casefold(), series.naming_convention.casefold()
    match series.naming_kind if pattern else "contains":
        case "starts with":
            return name.startswith(pattern)
        case "ends with":
            return name.endswith(pattern) or name.rpartition(".")[0].endswith(pattern)
        case "wildcards":
            return fnmatchcase(name, pattern)
        case "regular expression":
            return _matches(name, series.naming_convention)
        case _:
            return pattern in name


def convention_of(series: SeriesDetails) -> str:
    """In words, to follow "the name"."""
    verb = "matches" if series.naming_kind in ("wildcards", "regular expression") else series.naming_kind
    return series.naming_convention and f"{verb} “{series.naming_convention}”"


def stem_of(name: str) -> str:
    """What comes before a date or a number, such as `trees_` of `trees_2024.csv`."""
    return found[1].strip() if (found := _STEM.match(name.rpartition(".")[0] or name)) else ""


def _matches(name: str, pattern: str) -> bool:
    # Providers write these, and Polars' engine cannot be made to backtrack for ever.
    import polars as pl

    try:
        return bool(pl.Series([name]).str.contains(f"(?i)^(?:{pattern})")[0])
    except pl.exceptions.PolarsError:
        raise UsageError("That is not a regular expression, or it looks ahead or back.") from None
