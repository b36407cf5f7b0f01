"""The rule tables, as someone who is about to edit one needs them described."""

from typing import NamedTuple

OLD_ENTITY_HEADER = ("old-entity", "status", "entity", "notes", "end-date", "entry-date", "start-date")
SCOPE = ("dataset", "endpoint", "resource")
_RANGE = ("entity-minimum", "entity-maximum")


class RuleTable(NamedTuple):
    purpose: str
    # For a new file.
    header: tuple[str, ...]
    needs: tuple[str, ...]


def _scoped(purpose: str, needs: str, others: str = "") -> RuleTable:
    return RuleTable(purpose, (*SCOPE, *needs.split(), *others.split()), tuple(needs.split()))


# In the order in which they apply.
TABLES = {
    "convert": _scoped(
        "Says how to read a file, where that is not detected.",
        "",
        "format encoding separator sheet layer member crs",
    ),
    "skip": _scoped("Drops the lines that match a pattern.", "pattern"),
    "concat": _scoped("Joins several columns into one.", "field fields", "separator prepend append"),
    "column": _scoped("Maps a column to a field, or to IGNORE.", "column field"),
    "filter": _scoped("Keeps only the entries whose field matches a pattern.", "field pattern"),
    "patch": RuleTable(
        "Replaces a value that matches a pattern.",
        (*SCOPE, "field", "pattern", "value"),
        ("pattern", "value"),
    ),
    "default": _scoped("Fills a blank field from another.", "field default-field"),
    "default-value": _scoped("Fills a field that is still blank with a value.", "field value"),
    "transform": _scoped("Renames a field.", "field replacement-field"),
    "lookup": RuleTable(
        "Gives each reference its entity.",
        (
            "prefix",
            "resource",
            "endpoint",
            "entry-number",
            "organisation",
            "reference",
            "entity",
            "entry-date",
        ),
        ("entity",),
    ),
    "lookup-rule": _scoped(
        "Makes an entity from a reference that is a number.",
        "offset entity-minimum entity-maximum",
        "prefix organisation",
    ),
    "old-entity": RuleTable(
        "Moves an entity to another (301), or retires it (410).", OLD_ENTITY_HEADER, ("old-entity", "status")
    ),
    "distinct": RuleTable(
        "Says that two entities in one place are not duplicates.",
        ("entity", "other", "notes", "entry-date"),
        ("entity", "other"),
    ),
    "entity-organisation": RuleTable(
        "Names the authority for a range of entities.",
        ("dataset", *_RANGE, "organisation"),
        (*_RANGE, "organisation"),
    ),
    "combine": _scoped("Joins the different values that one file gives an entity.", "field", "separator"),
    "expect": RuleTable(
        "Checks a build, and can hold it back.",
        ("datasets", "organisations", "operation", "parameters", "name", "severity"),
        ("operation",),
    ),
}
