"""Divides numbered entries into ranges of entities, and brings each range's entries into a few files."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from headwater.datasets.manifest import Sorted
from headwater.datasets.tasks import Tasks
from headwater.model import limits
from headwater.model.columns import ENTITY
from headwater.model.settings import fingerprint
from headwater.stages.batch import footprint
from headwater.store.folder import Folder

S = TypeVar("S", bound=Sorted)

# A task of the second or third step holds about this much.
TASK_ROWS = 250_000
TASK_BYTES = 128 * limits.MIB
_MARKS = 256
# A file has about this many row groups, so a reader who wants less of it than that decodes more.
WAYS = 16


class Range(NamedTuple):
    least: int
    most: int

    def near(self, files: Sequence[S]) -> list[S]:
        return [f for f in files if f.marks and f.marks[0] <= self.most and f.marks[-1] >= self.least]

    def read(self, cache: Folder, files: Sequence[str]) -> pl.DataFrame:
        return cache.scan(files).filter(pl.col(ENTITY).is_between(*self)).collect()


def weight(rows: int, size: int) -> float:
    """As a share of one task."""
    return max(rows / TASK_ROWS, size / TASK_BYTES)


def write_sorted(cache: Folder, name: str, entries: pl.DataFrame) -> Sorted:
    cache.write_frame(name, entries := entries.sort(ENTITY, maintain_order=True))
    places = np.linspace(0, entries.height - 1, _MARKS * bool(entries.height), dtype=int)
    return Sorted(name, entries.height, footprint(entries), entries[ENTITY].gather(places).to_list())


def partitions(files: Sequence[Sorted]) -> list[Range]:
    """Ranges that each fit a task. They come from halving, so a small change moves few."""
    marks = sorted((mark, weight(file.rows, file.size) / _MARKS) for file in files for mark in file.marks)
    entities = [mark for mark, _ in marks]
    loads = [0.0, *accumulate(share for _, share in marks)]

    def load(least: int, most: int) -> float:
        return loads[bisect_left(entities, most + 1)] - loads[bisect_left(entities, least)]

    def halved(least: int, most: int) -> list[Range]:
        if load(least, most) <= 1 or least == most:
            return [Range(least, most)]
        middle = (least + most) // 2
        return halved(least, middle) + halved(middle + 1, most)

    ranges: list[Range] = []
    for least, most in halved(-(2**63), 2**63 - 1):
        # The marks are only a sample, so a range with none joins its neighbour and is not dropped.
        if ranges and not (load(least, most) and load(*ranges[-1])):
            least = ranges.pop().least
        ranges.append(Range(least, most))
    return ranges


def gathered(
    ranges: Sequence[Range], files: Sequence[Sorted], cache: Folder, tasks: Tasks
) -> dict[Range, list[str]]:
    """The files to read for each range.

    Where entities are not numbered in the order of their entries, every range would read every file. So the
    entries are dealt into ever narrower files, a pass for each `WAYS`-fold growth in size.
    """
    found: dict[Range, list[str]] = {}
    blocks: list[tuple[Sequence[Range], Sequence[Sorted]]] = [(ranges, files)]
    while blocks:
        narrower: list[tuple[Sequence[Range], Mapping[str, partial[Sorted]]]] = []
        for block, own in blocks:
            near = {one: [file.name for file in one.near(own)] for one in block}
            if len(block) <= WAYS or sum(map(len, near.values())) <= 4 * WAYS * len(own):
                found |= near
                continue
            for way in range(WAYS):
                part = block[way * len(block) // WAYS : (way + 1) * len(block) // WAYS]
                narrower.append((part, dict(_dealings(Range(part[0].least, part[-1].most), own, cache))))
        done = tasks.run(
            "Sorting entries", {name: task for _, work in narrower for name, task in work.items()}
        )
        blocks = [(part, [done[name] for name in work]) for part, work in narrower]
    return found


def _dealings(whole: Range, files: Sequence[Sorted], cache: Folder) -> Iterator[tuple[str, partial[Sorted]]]:
    """Tasks that each take the range's entries from as many files as fill one."""
    groups: dict[int, list[str]] = {}
    load = 0.0
    for file in whole.near(files):
        groups.setdefault(int(load), []).append(file.name)
        inside = bisect_left(file.marks, whole.most + 1) - bisect_left(file.marks, whole.least)
        load += weight(file.rows, file.size) * inside / _MARKS
    for group in groups.values():
        name = f"{fingerprint(whole, group)}.dealt"
        yield name, partial(_deal, whole, group, cache, name)


def _deal(whole: Range, files: Sequence[str], cache: Folder, name: str) -> Sorted:
    return write_sorted(cache, name, whole.read(cache, files))
