"""A local file on its way into a workspace: checked, and then perhaps added."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from os import PathLike
from urllib.parse import quote

from headwater.api.files import local_file
from headwater.datasets.build import with_categories
from headwater.datasets.check import Check, check
from headwater.datasets.plan import Plan
from headwater.datasets.progress import Progress
from headwater.model.errors import HeadwaterError, UnreadableError, UsageError, suggest
from headwater.model.resource import Resource, Source
from headwater.store.store import EDITS, Store
from headwater.workspace.collection import Collection, hash_of_file, hash_of_url
from headwater.workspace.folder import WorkspaceFolder

_CURIE = re.compile(r"[\w.:/-]+")


@dataclass(frozen=True)
class Addition:
    """What `add` does with a file."""

    check: Check
    resource: str
    endpoint: str
    organisation: str
    new_organisation: bool
    # Whether the collection already has these bytes, as this organisation's current file.
    already_there: bool
    written: bool = False


class Arrival:
    def __init__(
        self,
        workspace: WorkspaceFolder,
        store: Store,
        file: str | PathLike[str],
        dataset: str,
        organisation: str | None,
        endpoint: str | None = None,
    ) -> None:
        self.workspace, self.store, self.path = workspace, store, local_file(file).resolve()
        self.plan = with_categories(Plan.of(workspace, dataset), store)
        self.hash = hash_of_file(self.path)
        self.organisation = organisation and self._curie(organisation)
        inside = self.path.is_relative_to(workspace.root)
        self.url = (
            "file:" + quote(self.path.relative_to(workspace.root).as_posix())
            if inside
            else self.path.as_uri()
        )
        # A scratch name such as new.csv may serve several publishers, whose files must stay apart.
        if (
            any(
                s.organisation != self.organisation
                for s in self.collection.sources.get(hash_of_url(self.url), [])
            )
            and organisation
        ):
            self.url += f"#{self.organisation}"
        self.endpoint = self._endpoint(endpoint) if endpoint else hash_of_url(self.url)

    @property
    def collection(self) -> Collection:
        return self.workspace.collection(self.plan.dataset.collection)

    @cached_property
    def known(self) -> Resource | None:
        return next((resource for resource in self.collection.resources if resource.hash == self.hash), None)

    def _curie(self, name: str) -> str:
        if curie := self.plan.directory.resolve(name):
            return curie
        # digital-land's register of organisations is kept elsewhere, so there a new name is a slip.
        if self.plan.dataset.name not in self.workspace.declared or not _CURIE.fullmatch(name):
            remedy = "Add it to organisation.csv, with a CURIE such as council:ABC."
            listed = [organisation.curie for organisation in self.workspace.organisations]
            raise UsageError(f"There is no organisation '{name}'. {suggest(name, listed, remedy)}")
        return name

    def _endpoint(self, given: str) -> str:
        found = [
            endpoint
            for endpoint, url in self.collection.urls.items()
            if endpoint.startswith(given) or url == given
        ]
        if len(found) != 1:
            raise UsageError(
                f"'{given}' names {len(found)} endpoints of {self.collection.name}. Give one's hash or URL."
            )
        return found[0]

    def check(self, limit: int | None, executor: Executor, progress: Progress) -> Check:
        """A file that the collection has already is checked under the rules and dates that it has there."""
        known = self.known or Resource(self.hash, "", start_date=self.workspace.today.isoformat())
        sourced = {source.organisation: None for source in self.collection.sources.get(self.endpoint, [])}
        resource = Resource(
            self.hash,
            str(self.path),
            (*known.endpoints, self.endpoint),
            (self.organisation,)
            if self.organisation
            else known.organisations or tuple(filter(None, sourced)),
            start_date=known.start_date,
        )
        try:
            return check(self.plan, resource, limit, executor, progress)
        except UnreadableError as error:
            raise UnreadableError(f"{self.path.name} cannot be read: {error}") from None


def add(
    arrival: Arrival,
    checked: Check,
    terms: tuple[str, str, str],
    confirm: Callable[[Addition], bool],
    now: datetime,
) -> Addition:
    workspace, dataset, known = arrival.workspace, arrival.plan.dataset, arrival.known
    if not (curie := arrival.organisation):
        raise UsageError("Name the organisation that published the file.")
    if checked.problem:
        raise HeadwaterError(f"{arrival.path.name} was not added: {checked.problem}")
    is_new = all(organisation.curie != curie for organisation in workspace.organisations)
    there = (
        known is not None
        and not known.end_date
        and curie in known.organisations
        and dataset.name in known.datasets
    )
    addition = Addition(checked, arrival.hash, arrival.endpoint, curie, is_new, there)
    if not confirm(addition) or there:
        return addition
    with arrival.store.locked(EDITS):
        # Read again, since another command may have written while this one was waiting.
        workspace = WorkspaceFolder(workspace.root, workspace.today)
        collection = workspace.collection(dataset.collection)
        collection.keep(arrival.path, arrival.hash)
        if all(organisation.curie != curie for organisation in workspace.organisations):
            workspace.organisation_table.append(("organisation", "name", "entity"), [{"organisation": curie}])
        collection.record(
            arrival.hash, arrival.url, Source(arrival.endpoint, curie, (dataset.name,), *terms), now
        )
    return replace(addition, written=True)
