"""Bytes to text, and how that text is separated. Light enough for rule tables to use."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from headwater.model import limits

SEPARATORS = ",;\t|"
_SAMPLE_RECORDS = 20
_ASCII_SAMPLE = 128
# What looks like ASCII, and has these, may be UTF-16 or ISO 2022.
_CONTROL = re.compile(rb"[\x00-\x08\x1b]")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t ]*(\r\n|\r|\n)', re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))


def telling_sample(path: Path) -> bytes:
    """ASCII says nothing about an encoding, so a file is judged by its first lines that are not that."""
    with path.open("rb") as file:
        block = file.read(limits.MIB)
        start = block[:_ASCII_SAMPLE]
        # UTF-16 shows in its zero bytes, and its lines cannot be told apart yet.
        if start.count(0) > len(start) // 4:
            return block
        while block and block.isascii():
            block = file.read(limits.MIB)
        lines = (block + file.readline(limits.MIB)).splitlines(keepends=True)
    return b"".join(line for line in lines if not line.isascii()) or start * bool(_CONTROL.search(start))


def encoding_of(sample: bytes, encodings: Sequence[str]) -> str:
    import chardet

    found = chardet.detect(
        sample,
        include_encodings=encodings,
        no_match_encoding=encodings[-1],
        empty_input_encoding="utf-8",
        max_bytes=len(sample) + 1,
    )
    return found["encoding"] or encodings[-1]


class Dialect(NamedTuple):
    separator: str
    # The usual number of cells in a record.
    width: int
    # Whether a space follows each separator, and so comes before an opening quote.
    spaced: bool
    # The length of a first line such as `sep=;`, which Excel writes and obeys.
    hint: int
    # Whether the first records differ in width.
    ragged: bool


def dialect_of(text: str, separator: str | None = None) -> Dialect:
    """The separator that splits the first records most, and most evenly."""
    hint = _EXCEL_HINT.match(text)
    start = hint.end() if hint else 0
    lines = list(islice(io.StringIO(text[start : start + limits.MIB], newline=""), 4 * _SAMPLE_RECORDS))
    top = "".join(lines[:_SAMPLE_RECORDS])
    choices = separator or (hint[1] if hint else [s for s in SEPARATORS if s in top or s == ","])

    def score(choice: str) -> tuple[int, int, int]:
        records = csv.reader(lines, delimiter=choice, skipinitialspace=True)
        found = [len(record) for record in islice(filter(None, records), _SAMPLE_RECORDS)]
        widths = Counter(width for width in found if width > 1)
        # A mark in the odd value of a single column separates nothing.
        if found[:1] == [1] and widths.total() < max(2, len(found) / 4):
            return 0, 1, 1
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
        return widths.total() + count, width, len(widths)

    scores = {choice: score(choice) for choice in choices}
    best = max(scores, key=scores.__getitem__)
    _, width, kinds = scores[best]
    first = next((line for line in lines if line.count(best) >= width - 1), "")
    return Dialect(best, width, width > 1 and first.count(best + " ") == first.count(best), start, kinds > 1)
