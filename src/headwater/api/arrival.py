"""A file or URL on its way into a workspace, as `check` and `add` both see it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from headwater.access.policy import policy_for
from headwater.api.context import Context
from headwater.api.files import is_url, local_file
from headwater.datasets.build import with_categories
from headwater.datasets.check import Check, Taker, check
from headwater.datasets.plan import Plan
from headwater.model.errors import HeadwaterError, UnreadableError, UsageError, suggest
from headwater.model.masking import masked
from headwater.model.resource import Endpoint, Resource
from headwater.store.folder import Folder, folder_at
from headwater.workspace.collection import Collection, hash_of_file, hash_of_url
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.organisations import CURIE


@dataclass(frozen=True)
class Arrival:
    # What to call it in a message.
    name: str
    path: Path
    hash: str
    endpoint: Endpoint
    organisation: str | None
    content_type: str
    # For the steps' results, which are thrown away.
    cache: Folder
    # Whether it is being added, and so joins any publishers that these bytes have already.
    joins: bool = False

    def resource(self, folder: WorkspaceFolder, collection: Collection) -> Resource:
        """A file that the collection has already keeps the rules and dates that it has there."""
        new = Resource(self.hash, "", start_date=folder.today.isoformat())
        known = next((resource for resource in collection.resources if resource.hash == self.hash), new)
        sourced = {source.organisation: None for source in collection.sources.get(self.endpoint.hash, [])}
        named = (
            (self.organisation,) if self.organisation else known.organisations or tuple(filter(None, sourced))
        )
        return Resource(
            self.hash,
            str(self.path),
            tuple(dict.fromkeys([*known.endpoints, self.endpoint.hash])),
            tuple(dict.fromkeys([*known.organisations, *named])) if self.joins else named,
            start_date=known.start_date,
        )

    def plan(self, context: Context, dataset: str) -> Plan:
        """For this file alone."""
        plan = with_categories(Plan.of(context.folder, dataset), context.store)
        resource = self.resource(context.folder, context.folder.collection(plan.dataset.collection))
        return Plan(plan.workspace, plan.dataset, plan.book, [resource])


@contextmanager
def arriving(
    context: Context,
    where: str | PathLike[str],
    dataset: str,
    organisation: str | None,
    *,
    like: str | None = None,
    plugin: str | None = None,
    parameters: Mapping[str, Any] | None = None,
) -> Iterator[Arrival]:
    """Fetches a URL to a scratch file. `like` names an endpoint whose rules are to apply."""
    plan = Plan.of(context.folder, dataset)
    collection = context.folder.collection(plan.dataset.collection)
    curie = organisation and _curie(organisation, plan)
    with TemporaryDirectory(prefix="headwater-") as scratch:
        if is_url(where):
            name, path = masked(url := str(where).strip()), Path(scratch, "download")
            endpoint = _endpoint_at(url, collection)
            endpoint = replace(
                endpoint, plugin=plugin or endpoint.plugin, parameters=dict(parameters or endpoint.parameters)
            )
            endpoint, content_type = _fetch(context, endpoint, path)
        elif plugin or parameters:
            raise UsageError("A plugin and its parameters are for a URL, not a file.")
        else:
            path = local_file(where).resolve()
            name, content_type = path.name, ""
            endpoint = _endpoint_at(_url_of(path, context.folder, dataset, curie), collection)
        endpoint = _endpoint_named(like, collection) if like else endpoint
        try:
            cache = folder_at(Path(scratch, "cache"))
            yield Arrival(name, path, hash_of_file(path), endpoint, curie, content_type, cache)
        except UnreadableError as error:
            raise UnreadableError(f"{name} cannot be read: {error}") from None


def checked(
    context: Context, arrival: Arrival, plan: Plan, limit: int | None, each: Taker | None = None
) -> Check:
    return check(plan, arrival.cache / plan.dataset.name, limit, context.executor, context.progress, each)


def _fetch(context: Context, endpoint: Endpoint, path: Path) -> tuple[Endpoint, str]:
    """The endpoint comes back with the plugin that was recognised for it."""
    from headwater.collect.fetch import fetch_one
    from headwater.collect.plugin import CollectError

    if context.folder.policy.restricted:
        endpoint = replace(endpoint, parameters=endpoint.parameters | {"restricted": True})
    policy = policy_for(context.store, "admin")
    context.progress("Fetching", 0, 1)
    try:
        fetched = fetch_one(endpoint, path, context.folder.root, policy)
    except CollectError as error:
        raise HeadwaterError(f"{masked(endpoint.url)} could not be fetched: {error}") from None
    return replace(endpoint, plugin=endpoint.plugin or fetched.plugin), fetched.content_type


def _curie(name: str, plan: Plan) -> str:
    if curie := plan.directory.resolve(name):
        return curie
    # digital-land's register of organisations is kept elsewhere, so there a new name is a slip.
    if plan.dataset.name not in plan.workspace.declared or not CURIE.fullmatch(name):
        remedy = "Add it to organisation.csv, with a CURIE such as council:ABC."
        listed = [organisation.curie for organisation in plan.workspace.organisations]
        raise UsageError(f"There is no organisation '{name}'. {suggest(name, listed, remedy)}")
    return name


def _url_of(path: Path, folder: WorkspaceFolder, dataset: str, curie: str | None) -> str:
    root = folder.root
    url = "file:" + quote(path.relative_to(root).as_posix()) if path.is_relative_to(root) else path.as_uri()
    # A scratch name such as new.csv may serve several publishers or datasets, whose files must stay apart.
    sources = (s for collection in folder.collections() for s in collection.sources.get(hash_of_url(url), []))
    reused = curie and any(s.organisation != curie or dataset not in s.datasets for s in sources)
    return f"{url}#{curie}/{dataset}" if reused else url


def _endpoint_at(url: str, collection: Collection) -> Endpoint:
    known = (endpoint for endpoint in collection.endpoints.values() if endpoint.url == url)
    return next(known, Endpoint(hash_of_url(url), url))


def _endpoint_named(given: str, collection: Collection) -> Endpoint:
    found = [e for e in collection.endpoints.values() if e.hash.startswith(given) or e.url == given]
    if len(found) != 1:
        raise UsageError(
            f"'{masked(given)}' names {len(found)} endpoints of {collection.name}. Give one's hash or URL."
        )
    return found[0]
