"""Limits on what one file may ask of the machine. docs/formats.md lists them for users."""

MIB = 2**20
GIB = 2**30

RECORD_BYTES = 64 * MIB
COLUMNS = 20_000
UNPACKED_BYTES = 64 * GIB
ARCHIVE_DEPTH = 3
# JSON documents and workbooks are parsed whole.
JSON_BYTES = 2 * GIB
WORKBOOK_BYTES = 2 * GIB
GEOMETRY_DEPTH = 50
# Longer raw cells and issue values are shortened in provenance; the original has them whole.
QUOTED_CHARACTERS = 1000
LOOKUP_ROWS = 10_000_000
STAGES = 2000
PAGES = 10_000
# Of one YAML file.
SETTINGS_BYTES = 4 * MIB
SETTINGS_VALUES = 200_000
