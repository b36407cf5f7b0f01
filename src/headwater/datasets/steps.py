"""Divides each step of a build into tasks, skips those that the cache has, and runs the rest."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from datetime import date
from functools import cached_property, partial
from itertools import accumulate
from math import ceil
from typing import TypeVar

import polars as pl
from msgspec.structs import replace

from headwater.datasets import ranges
from headwater.datasets.intake import HELD_BYTES, Intake, Split, SplitResult
from headwater.datasets.lookups import Lookups, index_lookups
from headwater.datasets.manifest import Manifest, Numbered, Outcome, Piece, Resolved
from headwater.datasets.number import Numbering, Share
from headwater.datasets.plan import Job, Plan, code_version
from headwater.datasets.resolve import Resolving, Standing
from headwater.datasets.tasks import Tasks
from headwater.model import limits
from headwater.model.columns import RESOURCE
from headwater.model.progress import Progress
from headwater.model.settings import fingerprint
from headwater.read import lines
from headwater.store.folder import Folder

T = TypeVar("T")

# Every build that reads something leaves a piece. More than this in one task are merged.
MAX_PIECES = 24
# With no more files of lookups than this, each task searches them all.
FEW_LOOKUP_FILES = 8
_SHORTLISTED_TOGETHER = 8
# Opening any file costs about as much as reading this many bytes.
_FILE_COST = 20_000


class Steps:
    def __init__(self, plan: Plan, cache: Folder, executor: Executor, progress: Progress) -> None:
        self.plan, self.cache, self._tasks = plan, cache, Tasks(executor, progress)
        self.manifest = Manifest.load(cache, code_version())
        self.redone = 0

    def harmonise(self) -> None:
        cached = self.cache.names()
        known = self.manifest.outcomes
        stale = [
            job
            for job in self.plan.jobs
            if not _is_current(known.get(job.resource.hash), job, self.plan.today, cached)
        ]
        intake = Intake(self.plan.dataset, self.plan.today, self.cache)
        with self._tasks:
            self._take_in(intake, stale)
        self.redone = len(stale)
        self.manifest.outcomes = {job.resource.hash: known[job.resource.hash] for job in self.plan.jobs}
        for shares in self.shares():
            self._merge_pieces(shares)
        self.manifest.save(self.cache)

    def _take_in(self, intake: Intake, stale: list[Job]) -> None:
        tasks, outcomes = self._tasks, self.manifest.outcomes
        reading = {tasks.start(intake.take, group): len(group) for group in _balanced(stale, tasks.width)}
        # A large file on this disk is cut sooner than the tables are read, so its parts start first.
        if all(job.size <= lines.BATCH_BYTES or job.kept_in for job in stale):
            self._read_tables()
        large: list[list[Split]] = []
        parts: dict[str, Future[SplitResult]] = {}
        for taken in tasks.gather("Reading files", reading):
            for name, (outcome, splits) in taken.items():
                outcomes[name] = outcome
                large += [splits] * bool(splits)
                parts |= {split.name: tasks.start(intake.take_split, split) for split in splits}
        self._read_tables()
        results = tasks.results("Harmonising large files", parts)
        again = (split for splits in large for split in intake.misread(splits, results))
        results |= tasks.results(
            "Harmonising again", {s.name: tasks.start(intake.take_split, s) for s in again}
        )
        for splits in large:
            job = splits[0].part.job
            intake.conclude_split(job, outcomes[job.resource.hash], [results[split.name] for split in splits])
        self.cache.delete(split.name for splits in large for split in splits if not split.span)

    def _read_tables(self) -> None:
        """Those of the later steps, while this thread would only be waiting for tasks."""
        self.plan.key, self.numbering  # noqa: B018

    @cached_property
    def numbering(self) -> Numbering:
        plan = self.plan
        index = index_lookups(
            plan.lookup_table, plan.dataset.prefix, plan.dataset.profile, self.cache, plan.lookup_key
        )
        lookups = Lookups(self.cache, index, plan.entity_rules.lookup_rules, plan.dataset.profile)
        return Numbering(plan.dataset, lookups, plan.entity_rules, plan.directory)

    def shares(self) -> Iterator[list[Share]]:
        """The work of each numbering task. Small resources never share one with a split resource."""
        whole: dict[str, list[Share]] = {}
        for job in self.plan.jobs:
            pieces = self.manifest.outcomes[job.resource.hash].pieces
            if len(pieces) > 1:
                yield from _packed([[Share(job.resource, piece)] for piece in pieces])
            elif pieces:
                whole.setdefault(pieces[0].name, []).append(Share(job.resource, pieces[0]))
        yield from _packed(list(whole.values()))

    def _merge_pieces(self, shares: list[Share]) -> None:
        names = sorted({share.piece.name for share in shares})
        if len(names) <= MAX_PIECES or len({share.resource.hash for share in shares}) < len(shares):
            return
        merged = Piece(fingerprint(names, [share.resource.hash for share in shares]), 0, 0)
        for kind in ("entries", "issues"):
            live: dict[str, list[str]] = {}
            for share in shares:
                live.setdefault(getattr(share.piece, kind), []).append(share.resource.hash)
            scans = [
                self.cache.scan([file]).filter(pl.col(RESOURCE).is_in(own)) for file, own in live.items()
            ]
            self.cache.write_frame(
                getattr(merged, kind), pl.concat(scans, how="diagonal").collect(), searched=False
            )
        for share in shares:
            self.manifest.outcomes[share.resource.hash].pieces = [replace(share.piece, name=merged.name)]

    def number(self, issue_folder: Folder) -> list[Numbered]:
        plan, numbering = self.plan, self.numbering
        settings = fingerprint(plan.schema_key, plan.lookup_key, plan.entity_rules, plan.directory)
        work = {}
        for shares in self.shares():
            given = [
                (s.piece, s.resource.hash, s.resource.organisations, s.resource.endpoints) for s in shares
            ]
            work[f"{fingerprint(settings, given)}.parquet"] = shares
        kept = _kept(self.manifest.numbered, [self.cache, issue_folder])
        narrowed = self._shortlists({name: shares for name, shares in work.items() if name not in kept})
        tasks = {
            name: partial(narrowed.get(name, numbering).run, shares, name, issue_folder)
            for name, shares in work.items()
        }
        self.manifest.numbered = self._unless_kept("Numbering entries", tasks, kept)
        return list(self.manifest.numbered.values())

    def _shortlists(self, work: Mapping[str, list[Share]]) -> dict[str, Numbering]:
        """Where lookup.csv is large, each task gets the rows that concern it."""
        if len(work) < 2 or len(self.numbering.lookups.indexed.files) <= FEW_LOOKUP_FILES:
            return {}
        lists, cores = {name: f"{name}.lookups" for name in work}, self._tasks.width
        count, names = min(len(work), cores * ceil(len(work) / cores / _SHORTLISTED_TOGETHER)), list(work)
        groups = (names[n * len(names) // count : (n + 1) * len(names) // count] for n in range(count))
        tasks = {
            own[0]: partial(self.numbering.shortlist, {lists[n]: work[n] for n in own}) for own in groups
        }
        self._tasks.run("Searching lookup.csv", tasks)
        return {name: self.numbering.among(lists[name]) for name in work}

    @cached_property
    def standings(self) -> list[Standing]:
        return [
            Standing(
                job.resource.hash,
                ";".join(sorted(job.resource.organisations)),
                self.plan.combines.get(job.resource.hash, ()),
            )
            for job in self.plan.jobs
        ]

    def resolve(self, numbered: Sequence[Numbered], folders: tuple[Folder, Folder, Folder]) -> list[Resolved]:
        resolving = Resolving(self.plan.dataset, self.plan.directory.entities, self.cache, folders)
        work = {}
        for within in ranges.partitions(numbered):
            near = within.near(numbered)
            resources = {resource for file in near for resource in file.resources}
            standings = [standing for standing in self.standings if standing.resource in resources]
            key = fingerprint(self.plan.schema_key, [file.digest for file in near], within.most, standings)
            # The range leads the name, so that files in name order are in entity order.
            work[f"{within.least + 2**63:020}-{key}.parquet"] = within, standings
        kept = _kept(self.manifest.resolved, folders)
        stale = [within for name, (within, _) in work.items() if name not in kept]
        files = ranges.gathered(stale, numbered, self.cache, self._tasks)
        tasks = {
            name: partial(resolving.run, files.get(within, []), within, standings, name)
            for name, (within, standings) in work.items()
        }
        self.manifest.resolved = self._unless_kept("Resolving entities", tasks, kept)
        return list(self.manifest.resolved.values())

    def _unless_kept(
        self, label: str, tasks: Mapping[str, Callable[[], T]], kept: dict[str, T]
    ) -> dict[str, T]:
        done = kept | self._tasks.run(label, {name: task for name, task in tasks.items() if name not in kept})
        return {name: done[name] for name in tasks}


def _kept(done: Mapping[str, T], homes: Sequence[Folder]) -> dict[str, T]:
    """The results whose file is still in all of `homes`."""
    return {name: done[name] for name in set(done).intersection(*(home.names() for home in homes))}


def _is_current(outcome: Outcome | None, job: Job, today: date, cached: set[str]) -> bool:
    return (
        outcome is not None
        and outcome.key == job.key
        and outcome.built_on <= today < outcome.valid_until
        and all(piece.entries in cached and piece.issues in cached for piece in outcome.pieces)
    )


def _balanced(jobs: Sequence[Job], cores: int) -> list[list[Job]]:
    """Tasks of about equal size, in a number that keeps every core busy to the end."""
    large = [[job] for job in jobs if job.size > lines.BATCH_BYTES]
    # One publisher's files stay together, since they share most of their values.
    small = sorted(
        (job for job in jobs if job.size <= lines.BATCH_BYTES), key=lambda job: job.resource.organisations
    )
    costs = [job.size + _FILE_COST for job in small]
    total = sum(costs)
    count = min(cores * (total // (cores * HELD_BYTES) + 1), total // limits.MIB + 1)
    groups: dict[int, list[Job]] = {}
    for job, cost, end in zip(small, costs, accumulate(costs), strict=True):
        groups.setdefault((end - cost // 2) * count // total, []).append(job)
    return [*large, *groups.values()]


def _packed(pieces: Sequence[list[Share]]) -> Iterator[list[Share]]:
    task: list[Share] = []
    load = 0.0
    for shares in pieces:
        weight = sum(ranges.weight(share.piece.rows, share.piece.size) for share in shares)
        if task and load + weight > 1:
            yield task
            task, load = [], 0
        task, load = task + shares, load + weight
    if task:
        yield task
