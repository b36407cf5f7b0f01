"""A first look at a file that nothing is known of."""

from contextlib import closing
from pathlib import Path

from headwater.read.detect import open_file
from headwater.read.lines import Reading
from headwater.stages.header import SEARCHED_LINES

_LINES = 500


def sampled(path: Path) -> dict[str, list[str]]:
    """Each named column's first cells. The header is the first line with many different words."""
    with closing(open_file(path, Reading())) as batches:
        batch = next(filter(len, batches), None)
        lines = [] if batch is None else batch.head(_LINES).to_list()
    rows = [cells for line in lines if any(cells := [(cell or "").strip() for cell in line])]
    words = [len({cell for cell in row if any(map(str.isalpha, cell))}) for row in rows[:SEARCHED_LINES]]
    if not words:
        return {}
    top = next(at for at, count in enumerate(words) if count >= 0.7 * max(words))
    return {
        name: [row[at] if at < len(row) else "" for row in rows[top + 1 :]]
        for at, name in enumerate(rows[top])
        if name
    }
