"""Everything that a dataset's build depends on. Loads no column library, so that it is quick."""

import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from headwater.model import limits
from headwater.model.built import Credit
from headwater.model.dataset import Dataset
from headwater.model.directory import Directory
from headwater.model.resource import Resource
from headwater.model.rules import Combine, EntityRules, Rules
from headwater.model.settings import Settings, fingerprint
from headwater.store.folder import folder_at
from headwater.store.store import bucket_of
from headwater.workspace.expectations import Expectation, Expectations, may_block
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.rulebook import RuleBook
from headwater.workspace.table import Table

_OWN_CODE = ("model", "values", "read", "stages", "datasets")
_LIBRARIES = ("polars", "pyarrow", "shapely", "pyproj", "pyogrio", "convertbng", "fastexcel", "chardet")
_PRIVATE = re.compile(r"(?<=://)[^/@]*@|[?#].*")
_HASHED_BYTES = 32 * limits.MIB


class Job(Settings, frozen=True):
    """One resource to harmonise, under a key that changes when its result could."""

    resource: Resource
    rules: Rules
    size: int
    key: str
    # The URL of the folder that has it, if it is to be read from S3.
    kept_in: str = ""

    def opened(self) -> AbstractContextManager[Path]:
        path = Path(self.resource.path)
        return folder_at(self.kept_in).opened(path.name) if self.kept_in else nullcontext(path)

    def stream(self) -> BinaryIO:
        path = Path(self.resource.path)
        return folder_at(self.kept_in or path.parent).stream(path.name)


@dataclass(frozen=True)
class Plan:
    workspace: WorkspaceFolder
    dataset: Dataset
    book: RuleBook
    # Oldest first, retired ones too.
    resources: Sequence[Resource]
    # The fingerprints of the published datasets that its blocking checks read.
    check_inputs: Sequence[str] = ()

    @classmethod
    def of(cls, workspace: WorkspaceFolder, name: str) -> "Plan":
        dataset, book = workspace.with_rules(name)
        return cls(workspace, dataset, book, workspace.resources(dataset))

    def with_categories(self, categories: Mapping[str, Sequence[str]]) -> "Plan":
        """From each category dataset's references. A field that is renamed to a category has them too."""
        fields = dict(self.dataset.fields)
        for field in self.dataset.fields.values():
            if listed := categories.get(field.category_dataset or ""):
                for name in (field.name, *self.book.old_names(field.name)):
                    fields[name] = replace(fields[name], categories=(*field.categories, *listed))
        return Plan(self.workspace, replace(self.dataset, fields=fields), self.book, self.resources)

    @property
    def category_datasets(self) -> list[str]:
        return sorted(
            {field.category_dataset or "" for field in self.dataset.fields.values()} - {"", self.dataset.name}
        )

    @property
    def today(self) -> date:
        return self.workspace.today

    @cached_property
    def schema_key(self) -> str:
        # The terms of use change no value.
        return fingerprint(code_version(), replace(self.dataset, licence="", attribution=""))

    @cached_property
    def jobs(self) -> list[Job]:
        rule_keys: dict[int, str] = {}
        jobs = []
        bucket = bucket_of(self.workspace, self.dataset.collection)
        kept = bucket.files() if bucket else {}
        for resource in (resource for resource in self.resources if not resource.retired):
            rules = self.book.for_resource(resource)
            if id(rules) not in rule_keys:
                rule_keys[id(rules)] = fingerprint(rules)
            size, modified = _stat(path := Path(resource.path))
            copy = kept.get(path.name)
            if bucket and copy and (not modified or copy.size == size):
                # So that every machine that has the workspace finds the same work done.
                size, modified, kept_in = copy.size, 0, bucket.url
            else:
                kept_in = ""
            bytes_ = (path.name, size, modified)
            key = fingerprint(
                self.schema_key,
                rule_keys[id(rules)],
                resource.hash,
                bytes_,
                resource.organisations,
                resource.start_date,
            )
            jobs.append(Job(resource, rules, size, key, kept_in))
        return jobs

    @cached_property
    def entity_rules(self) -> EntityRules:
        return self.book.entity_rules()

    @cached_property
    def combines(self) -> dict[str, tuple[Combine, ...]]:
        return {r.hash: rules for r in self.resources if (rules := self.book.combines(r))}

    @cached_property
    def directory(self) -> Directory:
        publishers = (curie for resource in self.resources for curie in resource.organisations)
        return Directory.of(self.workspace.organisations, self.dataset.profile.organisations, publishers)

    @property
    def lookup_table(self) -> Table:
        return self.book.table("lookup", "entity")

    @property
    def expect_table(self) -> Table:
        return self.book.table("expect", "operation")

    @property
    def expectations(self) -> Expectations:
        return Expectations(self.expect_table, self.workspace.organisations, self.directory)

    @cached_property
    def blocking_checks(self) -> list[Expectation]:
        return self.expectations.of(self.dataset.name, blocking=True) if may_block(self.expect_table) else []

    @property
    def checked_against(self) -> list[str]:
        """The other datasets that its blocking checks read."""
        return sorted({check.parameters.reads for check in self.blocking_checks} - {"", self.dataset.name})

    @cached_property
    def lookup_key(self) -> str:
        path = self.lookup_table.path
        stamp: object = None
        if path.is_file():
            found = path.stat()
            huge = found.st_size > _HASHED_BYTES
            stamp = (
                (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
                if huge
                else sha256(path.read_bytes()).digest()
            )
        return fingerprint(code_version(), stamp, self.dataset.profile, self.dataset.prefix)

    @cached_property
    def old_entities(self) -> list[tuple[int, int | None, int, str, str, str, str, int]]:
        """The rows of old-entity.csv in the dataset's range."""
        least, most = self.dataset.entities or (0, sys.maxsize)
        return [
            (old, row.integer("entity") if row["entity"] else None, row.integer("status"),
             row["notes"], row["entry-date"], row["start-date"], row["end-date"], row.line)
            for old, row in self.book.old_entities.items()
            if least <= old <= most
        ]  # fmt: skip

    @cached_property
    def credits(self) -> tuple[Credit, ...]:
        sources = self.workspace.collection(self.dataset.collection).sources
        names = {organisation.curie: organisation.name for organisation in self.workspace.organisations}
        licences, attributions = map(self.workspace.specification.wording, ("licence", "attribution"))
        credits = set()
        for job in self.jobs:
            for source in (
                source for endpoint in job.resource.endpoints for source in sources.get(endpoint, [])
            ):
                licence, attribution = (
                    source.licence or self.dataset.licence,
                    source.attribution or self.dataset.attribution,
                )
                credits.add((
                    source.organisation,
                    names.get(source.organisation, ""),
                    licences.get(licence) or licence,
                    (attributions.get(attribution) or attribution).replace("[year]", str(self.today.year)),
                    source.documentation_url,
                ))  # fmt: skip
        return tuple(Credit(*credit) for credit in sorted(credits))

    @cached_property
    def addresses(self) -> dict[str, str]:
        """Where each resource came from, less any password or query, which may hold a key."""
        urls = self.workspace.collection(self.dataset.collection).urls
        shown = {
            endpoint: _PRIVATE.sub("", urls.get(endpoint, ""))
            for r in self.resources
            for endpoint in r.endpoints
        }
        return {
            r.hash: " ".join(dict.fromkeys(shown[endpoint] for endpoint in r.endpoints))
            for r in self.resources
        }

    @cached_property
    def key(self) -> str:
        return fingerprint(
            self.schema_key,
            [job.key for job in self.jobs],
            [replace(resource, path="") for resource in self.resources],
            self.lookup_key,
            self.entity_rules,
            self.combines,
            self.directory,
            self.old_entities,
            self.credits,
            self.addresses,
            self.book.citations,
            self.blocking_checks,
            self.check_inputs,
        )


def _stat(path: Path) -> tuple[int, int]:
    try:
        found = path.stat()
    except OSError:
        return 0, 0
    return found.st_size, found.st_mtime_ns


@cache
def code_version() -> str:
    """Changes with Headwater's own source, and with the libraries that shape its results."""
    package = Path(__file__).parent.parent
    sources = [path.read_bytes() for name in _OWN_CODE for path in sorted((package / name).glob("*.py"))]
    # Folder names carry the versions, and are far quicker to list than importlib.metadata is to load.
    folders = (Path(folder) for folder in sys.path if folder.endswith("-packages"))
    installed = sorted(path.name for folder in folders for path in folder.glob("*.dist-info"))
    return fingerprint(sources, [name for name in installed if name.startswith(_LIBRARIES)])
