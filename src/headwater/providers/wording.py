"""Issues as a provider needs them: by row and column, and with no remedy that takes a rule table."""

from headwater.model.dataset import Dataset
from headwater.model.issues import describe
from headwater.providers.records import Problem
from headwater.providers.trial import OTHER_ORGANISATION, Trial

_QUOTED = 200
_LISTED_CATEGORIES = 20
_WORDS = {
    OTHER_ORGANISATION: "This row is about another organisation's data, which only an admin can accept.",
    "missing value": "This cell is empty, and it must be filled in.",
    "missing column": "The file has no column of this name, and it must have one.",
    "ambiguous date": "The day or the month may come first; write it like 2024-03-31.",
    "ambiguous number": "The comma may mark decimals or thousands; write it like 1234.5.",
    "too many digits": "The number has too many digits.",
    "invalid decimal": "This is not a number; write it like 12.5, with no unit.",
    "invalid coordinates": "These coordinates are not a place on any grid that the dataset knows.",
    "invalid organisation": "No organisation is known by this name.",
    "undecodable text": "Some characters could not be read; save the file as UTF-8.",
    "reference values are not unique": "Another row has this reference too; each must have its own.",
    "unknown entity - missing reference": "This row has no reference, so it cannot be published.",
}
# These lose whole rows or fields, or pass over part of the file, which a sender can still prevent.
_SEVERITIES = {
    OTHER_ORGANISATION: "error",
    "missing column": "error",
    "unknown entity - missing reference": "error",
    "part not read": "warning",
}
_NO_REFERENCE = "unknown entity - missing reference"


def severity_of(issue_type: str) -> str:
    meaning = describe(issue_type)
    # Coordinates on a national grid are as they should be.
    return _SEVERITIES.get(issue_type) or (
        "info" if "were converted" in meaning.meaning else meaning.severity
    )


def problem(
    issue_type: str, row: int | None, column: str, value: str | None, advice: str = ""
) -> Problem | None:
    """None for what a sender need not hear of."""
    if (severity := severity_of(issue_type)) not in ("error", "warning"):
        return None
    message = f"{_WORDS.get(issue_type) or describe(issue_type).meaning} {advice}".strip()
    return Problem(
        "error" if severity == "error" else "warning", message, row, column, (value or "")[:_QUOTED]
    )


def problems_of(trial: Trial, dataset: Dataset) -> tuple[list[Problem], int, int]:
    """Those listed, and how many errors and warnings there are in all."""
    columns = {field: column for column, field in trial.outcome.columns}
    for origin in trial.outcome.origins:
        if origin.column:
            columns |= {origin.field: origin.column, origin.read_as: origin.column}
    columns["entity"] = columns.get("reference", dataset.key_field)
    # A blank reference is said once, and a missing column is not said again for every row.
    blanks = {columns.get(field) or field for kind, field in trial.counts if kind.startswith("missing ")}
    said = columns["entity"] in blanks
    absent = {field for kind, field in trial.counts if kind == "missing column"}
    counts = {
        (kind, field): count
        for (kind, field), count in trial.counts.items()
        if not (said and kind == _NO_REFERENCE) and not (kind == "missing value" and field in absent)
    }
    found = (
        problem(
            kind,
            row,
            columns.get(field) or field or "",
            "" if kind == _NO_REFERENCE else value,
            _advice(kind, field, dataset),
        )
        for kind, field, row, value in trial.issues
        if (kind, field) in counts
    )
    errors, warnings = (
        sum(count for (kind, _), count in counts.items() if severity_of(kind) == severity)
        for severity in ("error", "warning")
    )
    return sorted(filter(None, found), key=lambda one: (one.severity, one.row or 0)), errors, warnings


def _advice(issue_type: str, name: str | None, dataset: Dataset) -> str:
    if (field := dataset.fields.get(name or "")) is None:
        return ""
    if issue_type == "invalid category value" and field.categories:
        more = ", …" * (len(field.categories) > _LISTED_CATEGORIES)
        return f"Use one of: {', '.join(field.categories[:_LISTED_CATEGORIES])}{more}."
    limit = {"too small": field.minimum, "too large": field.maximum}.get(issue_type)
    return "" if limit is None else f"The limit is {limit:,.15g}."
