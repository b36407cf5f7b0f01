"""Every mistake in the workspace's tables, found by the checks that a build makes and by others."""

from collections.abc import Sequence

from headwater.api.context import Context
from headwater.collect import registry
from headwater.collect.options import options_of
from headwater.collect.plugin import CollectError
from headwater.datasets.expect import check_fields
from headwater.datasets.lint_lookups import lint_lookups
from headwater.model.dataset import Dataset
from headwater.model.directory import Directory
from headwater.model.errors import Place, suggest
from headwater.model.profile import Profile
from headwater.model.resource import Organisation
from headwater.workspace.collection import Collection
from headwater.workspace.collections import chosen_collections
from headwater.workspace.expectations import Expectations, datasets_of
from headwater.workspace.findings import Finding, Findings, overlapping
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.lint_collection import Hashes, Known, endpoints_of, lint_collection
from headwater.workspace.rulebook import SCOPED_TABLES, RuleBook
from headwater.workspace.table import caught

__all__ = ["Finding", "lint"]


def lint(context: Context, collections: Sequence[str]) -> list[Finding]:
    findings = Findings()
    chosen = chosen_collections(context.folder, collections)
    # Nothing else can be judged without the list of datasets.
    with caught(findings.of("bad table")):
        linter = _Linter(context.folder, findings)
        linter.dataset_ranges(collections)
        for done, collection in enumerate(chosen):
            context.progress(f"Checking {collection.name}", done, len(chosen))
            linter.collection(collection)
    return findings.in_order()


class _Linter:
    def __init__(self, folder: WorkspaceFolder, findings: Findings) -> None:
        self._folder, self._findings = folder, findings
        self._organisations: list[Organisation] = []
        self._licences: list[str] = []
        self._datasets: list[Dataset] = []
        with caught(findings.of("bad table")):
            self._organisations = folder.organisations
        with caught(findings.of("bad table")):
            self._licences = list(folder.specification.wording("licence"))
        collections = {collection.name for collection in chosen_collections(folder)}
        for name in folder.dataset_names:
            # A specification lists hundreds of datasets, of which a workspace may keep a few.
            if (
                name in folder.declared
                or (folder.specification.datasets[name]["collection"] or name) in collections
            ):
                with caught(findings.of("bad declaration")):
                    self._datasets.append(folder.dataset(name))

    def dataset_ranges(self, collections: Sequence[str]) -> None:
        """The overlaps that touch these collections, or all."""
        ranges = [
            (*dataset.entities, dataset.name, dataset) for dataset in self._datasets if dataset.entities
        ]
        for one, other in overlapping(ranges):
            if not collections or one.collection in collections or other.collection in collections:
                problem = f"the entities of {one.name} overlap those of {other.name}"
                remedy = "Give each dataset a range of its own."
                self._findings.add("overlapping dataset ranges", self._place_of(one), problem, remedy)

    def _place_of(self, dataset: Dataset) -> Place:
        if not (path := self._folder.declared.get(dataset.name)):
            return self._folder.specification.datasets[dataset.name].place
        lines = enumerate(path.read_bytes().lower().splitlines(), 1)
        line = next((number for number, text in lines if text.startswith(b"entities")), None)
        return Place(f"datasets/{path.name}", line)

    def collection(self, collection: Collection) -> None:
        datasets = [dataset for dataset in self._datasets if dataset.collection == collection.name]
        profile = datasets[0].profile if datasets else Profile()
        directory = Directory.of(self._organisations, profile.organisations)
        known = Known(self._folder.dataset_names, self._licences, directory)
        hashes = lint_collection(collection, known, self._findings)
        self._plugins(collection)
        if not datasets:
            return
        redirects: dict[int, int | None] = {}
        for dataset in datasets:
            book = self._book(dataset, datasets)
            redirects = book.entity_rules().redirects
            self._authorities(book, dataset, known, shared=len(datasets) > 1)
            self._checks(book, dataset, known)
        self._shared_tables(book, hashes, known)
        lint_lookups(book.table("lookup", "entity"), datasets, redirects, hashes, known, self._findings)

    def _plugins(self, collection: Collection) -> None:
        today, names = self._folder.today.isoformat(), registry.names()
        for place, endpoint in endpoints_of(collection, self._findings):
            if "" < endpoint.end_date <= today:
                continue
            if endpoint.plugin and endpoint.plugin not in names:
                problem = f"there is no plugin '{endpoint.plugin}'"
                self._findings.add("bad endpoint", place, problem, suggest(endpoint.plugin, names))
            try:
                options_of(endpoint)
            except CollectError as error:
                self._findings.add("bad endpoint", place, str(error), "docs/collecting.md lists them.")

    def _book(self, dataset: Dataset, sharing: Sequence[Dataset]) -> RuleBook:
        folder = self._folder
        if dataset.name in folder.declared:
            fields = {field for other in sharing if other.name in folder.declared for field in other.fields}
        else:
            fields = {*folder.specification.fields, *dataset.fields}
        return RuleBook(
            folder.root, dataset, fields, set(folder.dataset_names), self._findings.of("bad rule")
        )

    def _authorities(self, book: RuleBook, dataset: Dataset, known: Known, *, shared: bool) -> None:
        ranges = []
        for row, (least, most, name) in book.authorities():
            known.check_organisation(name, row.place, self._findings)
            ranges.append((least, most, known.directory.resolve(name) or name, row))
            own = row["dataset"] or row["pipeline"] or not shared
            if own and dataset.entities and not dataset.entities[0] <= least <= most <= dataset.entities[1]:
                problem = f"{least} to {most} is not within the range of {dataset.name}"
                self._findings.add("entity out of range", row.place, problem, "Mend it, or widen that range.")
        for pair in overlapping(ranges):
            first, later = sorted(pair, key=lambda row: row.line)
            problem = (
                f"the range of {later['organisation']} overlaps that of {first['organisation']} "
                f"on line {first.line}, which wins"
            )
            self._findings.add("overlapping ranges", later.place, problem, "Narrow one of them.")

    def _checks(self, book: RuleBook, dataset: Dataset, known: Known) -> None:
        on_mistake = self._findings.of("bad check")
        expectations = Expectations(book.table("expect", "operation"), self._organisations, known.directory)
        for check in expectations.of(dataset.name, on_mistake=on_mistake):
            known.check_organisation(check.organisation, Place(check.file, check.line), self._findings)
            with caught(on_mistake):
                check_fields(check, dataset)

    def _shared_tables(self, book: RuleBook, hashes: Hashes, known: Known) -> None:
        for name in SCOPED_TABLES:
            for row in book.table(name).rows(self._findings.of("bad rule")):
                hashes.check_scope(row, self._findings)
        for row in book.table("expect", "operation").rows(self._findings.of("bad check")):
            known.check_datasets(datasets_of(row), row.place, self._findings)
