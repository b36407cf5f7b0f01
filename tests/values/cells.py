"""Puts a column of cells through `check`, for the tables in the datatypes' tests."""

import csv
import io
import re

import pytest

BASE, ENGLAND = "", "profile: england"
both_profiles = pytest.mark.parametrize("profile", [BASE, ENGLAND], ids=["base", "england"])


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def harmonised(site, datatype, cells, settings=BASE, separator=","):
    """Maps each cell to its value, or to (value, issue type, ...) if it has issues."""
    cells = list(cells)
    site.declare(f"{settings}\nfields:\n  reference: text\n  tested: {datatype}\n")
    rows = [("reference", "tested"), *((f"r{n}", cell) for n, cell in enumerate(cells))]
    checked = site.check(as_csv(rows, separator))
    issues = {}
    for entry, kind in checked.issues.filter(field="tested").select("entry_number", "issue_type").rows():
        issues.setdefault(entry, []).append(kind)
    return {
        cell: (value, *sorted(issues[entry])) if entry in issues else value
        for entry, (cell, value) in enumerate(zip(cells, checked.entries["tested"], strict=True), 1)
    }


def shapes(site, datatype, cells, settings):
    """As `harmonised`, without the zeros that pad England's coordinates to six places."""

    def short(text):
        return text and re.sub(r"\.?0+(?<=\.\d{6})\b", "", text)

    return {
        cell: (short(found[0]), *found[1:]) if isinstance(found, tuple) else short(found)
        for cell, found in harmonised(site, datatype, cells, settings).items()
    }


def kept(*cells):
    return {cell: cell for cell in cells}


def refused(issue_type, *cells):
    return dict.fromkeys(cells, (None, issue_type))
