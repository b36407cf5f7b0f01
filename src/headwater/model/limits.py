"""Limits on what one file may ask of the machine. docs/limits.md lists these, and all the others."""

from headwater.model.errors import UnreadableError

MIB = 2**20
GIB = 2**30

FILE_BYTES = 256 * GIB
RECORD_BYTES = 64 * MIB
COLUMNS = 20_000
UNPACKED_BYTES = 64 * GIB
# Real data packs to about a tenth, so a file that passes both of these was made to fill a disk.
SWOLLEN_BYTES, SWOLLEN_TIMES = GIB, 200
ARCHIVE_DEPTH = 3
XML_DEPTH = 50
# A table is read with its blanks, and a small file can stand for billions of them.
SHEET_CELLS = 100_000_000
SPARSE_CELLS, SPARSE_TIMES = 100_000_000, 1000
# JSON documents and workbooks are parsed whole.
JSON_BYTES = 2 * GIB
WORKBOOK_BYTES = 2 * GIB
GEOMETRY_DEPTH = 50
VERTICES = 5_000_000
# Of a polygon with itself, if it is to be mended.
CROSSINGS = 10_000
# Of the processor, for one rule's pattern on one value.
PATTERN_SECONDS = 2
# Longer raw cells and issue values are shortened in provenance; the original has them whole.
QUOTED_CHARACTERS = 1000
LOOKUP_ROWS = 10_000_000
STAGES = 2000
FRAGMENT_DEPTH = 50
PAGES = 10_000
# Of one YAML file.
SETTINGS_BYTES = 4 * MIB
SETTINGS_VALUES = 200_000
# From one address, for those who have not signed in.
REQUESTS_A_MINUTE = 6000


def check_file_size(size: int) -> None:
    if size > FILE_BYTES:
        raise UnreadableError(f"the file is larger than the limit of {FILE_BYTES // GIB} GiB")
