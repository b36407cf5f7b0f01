"""The columns that Headwater keeps beside a dataset's fields, in batches and in stored tables."""

# Which of a task's resources, and so which settings, an entry belongs to.
SCOPE = "@scope"
RESOURCE = "@resource"
LINE = "@line"
ENTRY = "@entry"
ENTITY = "@entity"
PRIORITY = "@priority"
# What gave the entity: a line of lookup.csv, or the id of a lookup rule.
LOOKUP_LINE = "@lookup-line"
LOOKUP_RULE = "@lookup-rule"
# The entity that the lookup named, where old-entity.csv moved the entry to another.
MOVED_FROM = "@moved-from"

QUALITY = "@quality"
ORGANISATION_ENTITY = "@organisation-entity"
BOX = ("@min-x", "@min-y", "@max-x", "@max-y")

# In a flow: the arrival that a row came in, and which element of an exploded list it is, as in `2.1`.
ARRIVAL = "@arrival"
ITEM = "@item"
# A flow's fields may have any name but these.
OWN = (ARRIVAL, LINE, ITEM, *BOX)
# How users name where a row came from.
PROVENANCE = ("_resource", "_file", "_line", "_arrived")


def raw(field: str) -> str:
    """The cell as it stood in the file. Stored only where it differs from the value."""
    return f"@raw:{field}"


def failed(field: str) -> str:
    """Whether the value is blank because its cell could not be harmonised."""
    return f"@failed:{field}"


def referent(field: str) -> str:
    """The entity that the value names."""
    return f"@entity:{field}"


def unmapped(column: str) -> str:
    """A column of the file that is kept for a filter alone."""
    return f"@column:{column}"
