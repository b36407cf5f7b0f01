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
