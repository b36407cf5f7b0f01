"""A workspace: the folder that a team keeps in git."""

from datetime import date
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from headwater.model.dataset import RESERVED, Dataset, Field, sql_name
from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.model.policy import Policy
from headwater.model.profile import Profile
from headwater.model.resource import Organisation, Resource
from headwater.model.settings import Settings
from headwater.workspace.collection import Collection
from headwater.workspace.profile import BASE, ENGLAND, load_profile
from headwater.workspace.rulebook import RuleBook
from headwater.workspace.specification import Specification
from headwater.workspace.table import Table
from headwater.workspace.toml import TomlFile

SETTINGS_FILE = "headwater.toml"
_MARKS = (SETTINGS_FILE, "specification", "datasets")


class ConnectionSettings(Settings, frozen=True):
    # The database's address, without its password.
    url: str = ""
    # Or the environment variable that holds the whole address.
    url_env: str = ""
    # The environment variable that holds the password.
    password_env: str = ""
    # Where its tables go.
    schema: str = ""
    # Known only so that it can be refused with a remedy.
    password: str = ""


class ServerSettings(Settings, frozen=True):
    # The address to listen on; 0.0.0.0 is all of them.
    host: str = "127.0.0.1"
    # For both ports, 0 picks a free one.
    port: int = 8000
    # The address that people use, where it is not the one that the server listens on.
    url: str = ""
    # The addresses or networks whose X-Forwarded-For is believed, once `url` is set.
    proxies: tuple[str, ...] = ("127.0.0.1", "::1")
    # PEM files, for HTTPS and FTPS.
    tls_certificate: str = ""
    # The certificate's key.
    tls_key: str = ""
    # Whether to run the FTP drop.
    ftp: bool = True
    # By default 2121, or a free one if that is taken or `port` is 0.
    ftp_port: int | None = None
    # Such as 60000-60100.
    ftp_passive_ports: str = ""
    # Print a line for each request, without its query. Faults and failed sign-ins are always printed.
    log_requests: bool = False
    # From one address, for those who have not signed in; 0 is no limit.
    # By default 6,000, and none on loopback.
    requests_a_minute: int | None = None
    # The name on every page.
    title: str = "Headwater"
    # The URL of a MapLibre style, or of raster tiles with {z}/{x}/{y}.
    base_map: str = ""
    # The credit that the map shows.
    base_map_attribution: str = ""
    # Any others that the style loads from, such as https://fonts.example.org.
    base_map_hosts: tuple[str, ...] = ()

    @property
    def passive_ports(self) -> range | None:
        first, _, last = self.ftp_passive_ports.partition("-")
        return range(int(first), int(last or first) + 1) if first else None


class WorkspaceSettings(Settings, frozen=True):
    # The habits of datasets that name none: by default england for those in specification/, else base.
    profile: str | None = None
    # A path from the workspace, or a sqlite:/// or postgresql:// URL.
    catalogue: str = ".headwater/catalogue.sqlite3"
    # A path from the workspace, or a URL.
    tables: str = ".headwater/tables"
    # Likewise: the originals of flows, harvests and uploads.
    resources: str = ".headwater/resources"
    # Likewise. It can be deleted whenever no command is running.
    cache: str = ".headwater/cache"
    connections: dict[str, ConnectionSettings] = msgspec.field(default_factory=dict)
    server: ServerSettings = ServerSettings()


class WorkspaceFolder:
    """Each file is read once, so one of these serves one command."""

    def __init__(self, root: Path, today: date) -> None:
        self.root, self.today = root.resolve(), today
        if not any((self.root / mark).exists() for mark in _MARKS):
            raise UsageError(
                f"{self.root} is not a workspace. Name one with -C, or make one with `headwater init`."
            )
        self.settings_file = TomlFile(self.root / SETTINGS_FILE, SETTINGS_FILE)
        self.settings = self.settings_file.load(WorkspaceSettings)
        # What the work that is done with this may reach.
        self.policy = Policy()
        self.specification = Specification(self.root, today)
        self._collections: dict[str, Collection] = {}

    @cached_property
    def declared(self) -> dict[str, Path]:
        paths = sorted((self.root / "datasets").glob("*.y*ml"))
        declared: dict[str, Path] = {}
        for path in (path for path in paths if not path.name.startswith(".")):
            if (twin := declared.setdefault(path.stem, path)) != path:
                raise ConfigError(
                    Place(f"datasets/{path.name}"), f"{twin.name} is there too", "Delete one of them."
                )
        return declared

    @cached_property
    def dataset_names(self) -> list[str]:
        return sorted({*self.declared, *self.specification.datasets})

    def collection(self, name: str) -> Collection:
        return self._collections.setdefault(name, Collection(self.root, name))

    def collections(self) -> list[Collection]:
        return [
            self.collection(path.name) for path in sorted(self.root.glob("collection/*/")) if path.is_dir()
        ]

    def resources(self, dataset: Dataset) -> list[Resource]:
        return [r for r in self.collection(dataset.collection).resources if dataset.name in r.datasets]

    def dataset(self, name: str) -> Dataset:
        if name in self.declared:
            from headwater.workspace.declaration import load_dataset

            self._check_sql_name(name)
            return load_dataset(self.root, self.declared[name], lambda: self._profile(BASE))
        if name not in self.specification.datasets:
            remedy = suggest(name, self.dataset_names, f"Declare it in datasets/{name}.yaml.")
            raise UsageError(f"There is no dataset '{name}'. {remedy}")
        return self.specification.dataset(name, self._profile(ENGLAND))

    def _profile(self, usual: str) -> Profile:
        return load_profile(self.root, self.settings.profile or usual, self.settings_file.place("profile"))

    def with_rules(self, name: str) -> tuple[Dataset, RuleBook]:
        """The dataset, with the fields that only its rules mention, and those rules."""
        dataset = self.dataset(name)
        specified = {} if name in self.declared else self.specification.fields
        siblings = [self.dataset(other) for other in self._siblings(dataset)]
        fields = {*specified, *(field for other in (dataset, *siblings) for field in other.fields)}
        book = RuleBook(self.root, dataset, fields, set(self.dataset_names))
        helpers = {
            field: replace(
                self.specification.field(field, dataset.profile) if field in specified else Field(field),
                published=False,
                matched=False,
            )
            for field in sorted(book.targets - dataset.fields.keys())
        }
        return replace(dataset, fields=dataset.fields | helpers), book

    def _siblings(self, dataset: Dataset) -> list[str]:
        """The other declared datasets that share its rule tables."""
        if dataset.name not in self.declared:
            return []
        fed = {
            name for resource in self.collection(dataset.collection).resources for name in resource.datasets
        }
        return sorted((fed & self.declared.keys()) - {dataset.name})

    def _check_sql_name(self, name: str) -> None:
        others = [*RESERVED, *(other for other in self.declared if other != name)]
        if twin := next((o for o in others if sql_name(o).lower() == sql_name(name).lower()), None):
            place = Place(self.declared[name].relative_to(self.root).as_posix())
            raise ConfigError(place, f"in SQL this name would clash with '{twin}'", "Rename the file.")

    @property
    def organisation_table(self) -> Table:
        return Table(self.root, "organisation.csv", ["organisation"])

    @cached_property
    def organisations(self) -> list[Organisation]:
        return [
            Organisation(
                row.required("organisation"),
                row["name"],
                row.integer("entity") if row["entity"] else None,
                {column: row[column] for column in row.columns},
            )
            for row in self.organisation_table
        ]

    def listed_categories(self, dataset: str) -> tuple[str, ...]:
        """A category dataset that was not built here, where digital-land keeps its copy."""
        return tuple(
            row["reference"] for row in Table(self.root, f"var/cache/dataset/{dataset}.csv", ["reference"])
        )
