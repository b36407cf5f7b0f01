"""Gives accepted files to a dataset: records them in its collection, numbers them, and builds it once."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby

import polars as pl

from headwater.datasets.assign import Assigner
from headwater.datasets.build import Builder, with_categories
from headwater.datasets.plan import Plan
from headwater.datasets.verdict import HeldBackError
from headwater.model.dataset import Dataset
from headwater.model.progress import silent
from headwater.model.resource import Endpoint, Source, Visit
from headwater.providers.checking import borrow_lookups, scratch_cache
from headwater.providers.desk import Desk
from headwater.providers.maps import endpoint_of
from headwater.providers.records import File, Series
from headwater.providers.register import all_providers
from headwater.store.store import EDITS
from headwater.workspace.collection import Collection, log_time
from headwater.workspace.renewal import renew

_RESOURCE_HEADER = ("resource", "bytes", "organisations", "datasets", "endpoints", "start-date", "end-date")


def feed_dataset(
    desk: Desk, name: str, files: Sequence[File], series: Mapping[str, Series], executor: Executor
) -> None:
    """Every step can be done again after a crash, to no further effect."""
    dataset = desk.folder.dataset(name)
    if dataset.shapes and desk.folder.resources(dataset):
        # New references are matched with the published entities, which must be up to date for that.
        with suppress(HeldBackError):
            _build(desk, name, executor)
    for file in files:
        with desk.store.resources.opened(file.hash) as path:
            desk.folder.collection(dataset.collection).keep(path, file.hash)
    with desk.store.locked(EDITS):
        _record(desk, dataset, sorted(files, key=lambda file: (file.as_of, file.id)), series)
        _number(desk, name, {file.hash for file in files}, executor)
    _build(desk, name, executor)


def _build(desk: Desk, name: str, executor: Executor) -> None:
    list(Builder(desk.afresh().folder, desk.store, executor, silent).build([name]))


def _number(desk: Desk, name: str, hashes: set[str], executor: Executor) -> None:
    """These files' references alone: other publishers' new ones are for a person to agree to.

    So is joining another publisher's entity, whose values a provider could then add to. A copy gets its own.
    """
    is_copy = pl.col("reason").str.starts_with("copy of").any().over("entity", "organisation")
    with scratch_cache(desk) as cache:
        for match in (True, False):
            plan = with_categories(Plan.of(desk.afresh().folder, name), desk.store)
            plan = replace(plan, resources=[own for own in plan.resources if own.hash in hashes])
            borrow_lookups(desk, plan, cache / name)
            assigner = Assigner(plan, desk.store, cache, executor, silent, match)
            assignment = assigner.propose()
            if (lookups := assignment.lookups.filter(~is_copy)).height:
                assigner.write(replace(assignment, lookups=lookups))
            if lookups.height == assignment.lookups.height:
                return


def _record(desk: Desk, dataset: Dataset, files: Sequence[File], series: Mapping[str, Series]) -> None:
    curies = {provider.id: provider.organisation for provider in all_providers(desk)}
    sources = {
        key: Source(endpoint_of(own), curies[own.provider], (dataset.name,), own.licence, own.attribution)
        for key in {file.series for file in files}
        if (own := series[key])
    }
    endpoints = {key: Endpoint(source.endpoint, series[key].url) for key, source in sources.items()}
    for key, source in sources.items():
        renew(Collection(desk.folder.root, dataset.collection), endpoints[key], source)
    collection = Collection(desk.folder.root, dataset.collection)
    zone, today = desk.clock().tzinfo, desk.folder.today.isoformat()
    # The microseconds tell apart, and keep in order, the files of one second.
    times = {
        file.id: datetime.fromisoformat(file.loaded_on).astimezone(zone).replace(microsecond=file.id % 10**6)
        for file in files
    }
    visits = {
        f.id: Visit(sources[f.series].endpoint, log_time(times[f.id]), "200", f.hash, f.format) for f in files
    }
    logged = {(row["endpoint"], row["entry-date"], row["resource"]) for row in collection.table("log")}
    fed = {(e, r.hash) for r in collection.resources if dataset.name in r.datasets for e in r.endpoints}
    new = [
        file
        for file in files
        if ((v := visits[file.id]).endpoint, v.time, v.resource) not in logged
        or (v.endpoint, v.resource) not in fed
    ]
    alone = _list_resources(collection, new, sources) | _firsts(collection, new, sources)
    # The tables are rewritten for each call, so files go together wherever they can.
    for is_alone, group in groupby(new, lambda file: file.id in alone):
        if is_alone:
            for file in group:
                collection.record(
                    file.hash, endpoints[file.series], sources[file.series], times[file.id], file.format
                )
        else:
            collection.log(
                [visits[file.id] for file in group], {s.endpoint: [s] for s in sources.values()}, today
            )


def _list_resources(collection: Collection, files: Sequence[File], sources: Mapping[str, Source]) -> set[int]:
    """Adds the new ones to resource.csv, each from its own day. Returns the ids of the others' files."""
    known, rows, others = {resource.hash for resource in collection.resources}, [], set()
    for file in files:
        source = sources[file.series]
        if file.hash in known:
            others.add(file.id)
        else:
            known.add(file.hash)
            cells = (
                file.hash,
                str(file.size),
                source.organisation,
                source.datasets[0],
                source.endpoint,
                file.as_of,
                "",
            )
            rows.append(dict(zip(_RESOURCE_HEADER, cells, strict=True)))
    # A series that goes back to an earlier file of its own means that file to count as the latest.
    days = {(file.hash, sources[file.series].endpoint): file.as_of for file in files if file.id in others}
    collection.table("resource").update({
        row.line: {"start-date": day}
        for row in collection.table("resource")
        if (day := days.get((row["resource"], row["endpoints"]), "")) > row["start-date"]
    })  # fmt: skip
    if rows:
        collection.table("resource").append(_RESOURCE_HEADER, rows)
    return others


def _firsts(collection: Collection, files: Sequence[File], sources: Mapping[str, Source]) -> set[int]:
    """The first file of each series that is not yet a source of this dataset."""
    return {
        id_
        for key, id_ in {file.series: file.id for file in reversed(files)}.items()
        if all(s.datasets != sources[key].datasets for s in collection.sources.get(sources[key].endpoint, []))
    }
