"""Every endpoint with its health and history, and what else the workspace's tables list."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from headwater.api import status
from headwater.api.context import Context
from headwater.model.errors import ConfigError
from headwater.model.masking import masked
from headwater.model.resource import Resource
from headwater.store.store import Store
from headwater.workspace.collection import Collection
from headwater.workspace.collections import chosen_collections
from headwater.workspace.folder import WorkspaceFolder

STATES = (*status.STATES, "healthy", "retired")
_STALE_DAYS = 365
_READ = ("organisation.csv", "datasets/*", "specification/*.csv", "collection/*/*.csv")


class Trouble(Struct):
    state: str
    since: str | None
    cause: str


class Fetch(Struct):
    time: str
    # Blank if it failed.
    resource: str
    cause: str
    seconds: str


class Edition(Struct):
    resource: str
    datasets: tuple[str, ...]
    first_seen: str
    # Blank while it is current.
    last_seen: str
    retired: bool


class Listed(Struct):
    collection: str
    endpoint: str
    # With any password or key hidden.
    url: str
    plugin: str
    organisations: list[str]
    datasets: list[str]
    # The most pressing of STATES.
    state: str
    troubles: list[Trouble]
    last_good: str | None
    end_date: str
    # These two have the latest first.
    fetches: list[Fetch]
    resources: list[Edition]

    @property
    def is_remote(self) -> bool:
        return bool(self.url) and not self.url.startswith(("file:", "upload:"))


class Overview(NamedTuple):
    endpoints: list[Listed]
    # By CURIE, the organisations that organisation.csv lists.
    names: dict[str, str]
    # By organisation and then dataset.
    current: dict[str, dict[str, list[Resource]]]


def version_of(folder: WorkspaceFolder, store: Store, *patterns: str) -> tuple[Hashable, ...]:
    """Changes with the day, with any build, and with the files that the patterns name."""
    stamps = []
    for path in sorted(path for pattern in patterns or _READ for path in folder.root.glob(pattern)):
        with suppress(FileNotFoundError):
            found = path.stat()
            stamps.append((path, found.st_ino, found.st_size, found.st_mtime_ns))
    built = ((own.name, own.fingerprint, own.published_at) for own in store.catalogue.publications().values())
    return folder.today, tuple(built), tuple(stamps)


def overview(context: Context) -> Overview:
    folder, today = context.folder, context.folder.today.isoformat()
    troubles: dict[tuple[str, str], list[Trouble]] = {}
    for row in status.status(context, (), _STALE_DAYS).endpoints.iter_rows(named=True):
        trouble = Trouble(row["state"], row["since"], row["cause"])
        troubles.setdefault((row["collection"], row["endpoint"]), []).append(trouble)
    endpoints: list[Listed] = []
    current: dict[str, dict[str, list[Resource]]] = {}
    for collection in chosen_collections(folder):
        endpoints += _listed(collection, troubles, today)
        for resource in status.current_resources(collection, today):
            for curie, dataset in ((c, d) for c in resource.organisations for d in resource.datasets):
                current.setdefault(curie, {}).setdefault(dataset, []).append(resource)
    names = {own.curie: own.name or own.curie for own in folder.organisations}
    endpoints.sort(key=lambda e: (STATES.index(e.state), [names.get(c, c).lower() for c in e.organisations]))
    return Overview(endpoints, names, current)


def _listed(
    collection: Collection, troubles: dict[tuple[str, str], list[Trouble]], today: str
) -> Iterator[Listed]:
    for name, history in status.histories(collection).items():
        endpoint, sources = collection.endpoints[name], collection.sources.get(name, [])
        own = troubles.get((collection.name, name), [])
        untroubled = "healthy" if history.resources else "never collected"
        ended = collection.has_ended(name, today)
        yield Listed(
            collection.name,
            name,
            masked(endpoint.url),
            endpoint.plugin,
            sorted({source.organisation for source in sources} - {""}),
            sorted({dataset for source in sources for dataset in source.datasets}),
            "retired" if ended else own[0].state if own else untroubled,
            own,
            history.last_good,
            endpoint.end_date,
            [
                Fetch(
                    row["entry-date"],
                    row["resource"],
                    "" if row["resource"] else masked(status.cause_of(row)),
                    row["elapsed"],
                )
                for row in reversed(history.fetches)
            ],
            [
                Edition(r.hash, r.datasets, r.start_date, r.end_date, r.retired)
                for r in history.resources[::-1]
            ],
        )


def datasets_by_collection(folder: WorkspaceFolder) -> dict[str, list[str]]:
    """Those that are declared, and those of a specification whose collections the workspace keeps."""
    kept = {collection.name for collection in chosen_collections(folder)}
    found: dict[str, list[str]] = {}
    for name in folder.dataset_names:
        if name in folder.declared:
            try:
                found.setdefault(folder.dataset(name).collection, []).append(name)
            except ConfigError:
                # It must be listed if it is to be mended.
                found.setdefault(name, []).append(name)
        elif (collection := folder.specification.datasets[name]["collection"] or name) in kept:
            found.setdefault(collection, []).append(name)
    return dict(sorted(found.items()))
