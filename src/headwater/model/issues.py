"""What each type of issue means, in words that can be sent to a publisher."""

from typing import Literal, NamedTuple

from headwater.model.limits import VERTICES

Severity = Literal["error", "warning", "notice", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "notice", "info")


class IssueType(NamedTuple):
    severity: Severity
    meaning: str


_TYPES: dict[Severity, dict[str, str]] = {
    "error": {
        "unreadable file": "The file could not be read.",
        "no known columns": "No column of the file names a field of the dataset.",
        "unclosed quote": "A quotation mark is never closed, so the rest of the file is one cell.",
        "incomplete layer": "The server sent only its first page of features.",
        "unreadable feature": "A feature is too damaged to read, and was left out.",
        "missing value": "This field is required, but the cell is empty.",
        "invalid integer": "This is not a whole number.",
        "invalid decimal": "This is not a number.",
        "too small": "The number is below the least that is allowed.",
        "too large": "The number is above the most that is allowed.",
        "too many digits": "The number has more digits than its column holds; widen the type.",
        "ambiguous number": "The comma may mark decimals or thousands; set decimal-mark.",
        "invalid flag": "This is neither yes nor no.",
        "invalid URI": "This is not a web address such as https://example.org/page.",
        "invalid date": "This is not a date; write it like 2024-03-31.",
        "invalid time": "This is not a time of day; write it like 14:30.",
        "invalid timestamp": "This is not a date and time; write it like 2024-03-31T14:30:00Z.",
        "ambiguous date": "The day or the month may come first; set date-order.",
        "ambiguous day": "This may be midnight east of Greenwich, and so the next day; set time-zone.",
        "far-past-date": "The date is too long ago to be right.",
        "far-future-date": "The date is too far ahead to be right.",
        "future entry-date": "The date of an entry cannot be in the future.",
        "invalid CURIE": "This is not a prefix and a reference, such as council:ABC.",
        "invalid hash": "This is not a hexadecimal hash.",
        "invalid JSON": "This is not JSON.",
        "invalid pattern": "This is not a regular expression.",
        "invalid WKT": "This is not a geometry, or a coordinate is missing.",
        "Unexpected geom type": "This kind of geometry does not suit the field.",
        "invalid coordinates": "The coordinates fit no known CRS; set crs.",
        "invalid geometry - not fixable": "The shape is too tangled to mend, or has no area once mended.",
        "geometry too large": f"The shape has more than the limit of {VERTICES:,} vertices.",
        "invalid category value": "This is not one of the values allowed for the field.",
        "invalid organisation": "No organisation in organisation.csv is known by this name.",
        "reference values are not unique": "Another entry has this reference and entry date.",
        "missing associated entity": "This refers to something that has no entity.",
    },
    "warning": {
        "check not run": "A check that could have held the dataset back lacks its input.",
        "missing column": "This field is required, but the file has no column for it.",
        "absent field": "The flow names this field, but the rows have none of that name.",
        "unexpected cells": "The line has more cells than the header, so its values may be shifted.",
        "undecodable text": "Some bytes are not text in the file's encoding; set encoding.",
        "spreadsheet error": "The cell holds a spreadsheet error in place of a value.",
        "footer line": "This last line is not data, and was left out.",
        "day and month swapped": "This is a date only with its day and month exchanged.",
        "doubtful date order": "Other dates in this file have the day and month the other way round.",
        "doubtful day": "East of Greenwich, this moment may be the start of the next day; set time-zone.",
        "doubtful decimal mark": "Other numbers in this file use the other decimal mark.",
        "invalid geometry": "The shape is not valid; it was kept as given.",
        "invalid geometry - fixed": "The shape was not valid, and was mended.",
        "unknown entity - missing reference": "With no reference, the entry cannot be published.",
    },
    "notice": {
        "unknown entity": "The reference has no entity yet; `headwater assign` gives it one.",
        "entity number out of range": "The entity is outside the dataset's range.",
        "title line": "This line is above the header, and was left out.",
        "part not read": "The file holds more than the one table that was read.",
    },
    "info": {
        "patch": "A rule in patch.csv changed this value.",
        "default-field": "The empty value was filled from this other field.",
        "default-value": "The empty value was filled by a rule in default-value.csv.",
        "combined-value": "The values of several entries were combined.",
    },
}

ISSUE_TYPES = {
    name: IssueType(severity, meaning)
    for severity, meanings in _TYPES.items()
    for name, meaning in meanings.items()
}


def describe(issue_type: str) -> IssueType:
    """Also knows the types that are named after a profile's grids, such as `OSGB flipped`."""
    if known := ISSUE_TYPES.get(issue_type):
        return known
    if "out of bounds" in issue_type:
        return IssueType("error", "The place lies outside the dataset's bounds.")
    if issue_type.endswith(" flipped"):
        return IssueType("warning", "The two coordinates were the wrong way round.")
    return IssueType("warning", f"The coordinates were converted from {issue_type}.")
