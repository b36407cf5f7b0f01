"""Changes to a draft's files, each refused if it would bring in a mistake or undo another's work."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from headwater.access.errors import FieldError
from headwater.api.managing.drafts import ConflictError, Draft, version_of
from headwater.files import replacing
from headwater.model.dataset import RESERVED, sql_name
from headwater.model.errors import ConfigError, Place, UsageError
from headwater.store.store import EDITS, Store
from headwater.workspace.checks import NAME
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.pattern_cost import check_cost
from headwater.workspace.rule_tables import TABLES
from headwater.workspace.rulebook import RuleBook
from headwater.workspace.sheet import Sheet
from headwater.workspace.table import OnMistake, Table, caught


class MistakesError(UsageError):
    def __init__(self, mistakes: Sequence[ConfigError]) -> None:
        super().__init__(" ".join(map(str, mistakes[:20])))
        self.mistakes = mistakes


class Editor(NamedTuple):
    """Of one rule table, or of one dataset's YAML."""

    draft: Draft
    datasets: Sequence[str]
    file: str

    @property
    def table(self) -> str:
        """Blank for a declaration."""
        return self.file.rpartition("/")[2].removesuffix(".csv") if self.file.endswith(".csv") else ""

    def sheet(self, content: bytes) -> Sheet:
        return Sheet(self.file, content, TABLES.get(self.table))

    def set_row(self, author: str, cells: Mapping[str, str] | None, line: int | None, version: str) -> None:
        """Adds a row if there is no `line`, and deletes that line's if there are no `cells`."""

        def change(content: bytes) -> bytes:
            sheet = self.sheet(content)
            if line is not None and ((record := sheet.at(line)) is None or record.version != version):
                raise ConflictError(f"Someone else has changed or moved line {line:,}. Nothing was saved.")
            return sheet.with_row(line, cells)

        self._change(author, change)

    def set_text(self, author: str, text: str, version: str) -> None:
        def change(content: bytes) -> bytes:
            if version_of(content) != version:
                raise ConflictError(
                    "Someone else has changed this file since you opened it. Nothing was saved."
                )
            return self.sheet(content).with_text(text)

        self._change(author, change)

    def _change(self, author: str, change: Callable[[bytes], bytes]) -> None:
        def checked(content: bytes) -> bytes:
            if found := self.mistakes(changed := change(content)):
                # Those that were there already must not stop others from being mended.
                old = Counter(mistake.problem for mistake in self.mistakes(content))
                grown = Counter(mistake.problem for mistake in found) - old
                if new := [mistake for mistake in found if mistake.problem in grown]:
                    raise MistakesError(new)
            return changed

        self.draft.change(self.file, author, checked)

    def mistakes(self, content: bytes) -> list[ConfigError]:
        """Those that show in this file alone. No pattern is run."""
        found: dict[Place, ConfigError] = {}

        def note(mistake: ConfigError) -> None:
            if mistake.place.file == self.file:
                found.setdefault(mistake.place, mistake)

        with self.draft.applied({self.file: content}) as folder, caught(note):
            if self.table:
                self._check_table(folder, note)
            else:
                _check_declaration(folder, self.file)
        return sorted(found.values(), key=lambda mistake: mistake.place.line or 0)

    def _check_table(self, folder: WorkspaceFolder, note: OnMistake) -> None:
        about = TABLES[self.table]
        for row in Table(folder.root, self.file, about.needs).rows(note):
            try:
                check_cost(row.verbatim("pattern"), row.place)
                if self.table == "lookup" and row["entity"]:
                    row.integer("entity")
                for column in about.needs if self.table == "distinct" else ():
                    row.integer(column)
            except ConfigError as mistake:
                note(mistake)
        datasets = []
        for name in self.datasets if self.table not in ("lookup", "expect") else ():
            with caught(note):
                datasets.append(folder.dataset(name))
        fields = {*folder.specification.fields, *(field for own in datasets for field in own.fields)}
        for dataset in datasets:
            book = RuleBook(folder.root, dataset, fields, set(folder.dataset_names), note)
            if self.table in ("lookup-rule", "old-entity", "entity-organisation"):
                book.entity_rules()


def _check_declaration(folder: WorkspaceFolder, file: str) -> None:
    dataset = folder.dataset(file.removeprefix("datasets/").rpartition(".")[0])
    for field in dataset.fields.values():
        # Its references may be read from a file of that name.
        if field.category_dataset is not None and not NAME.fullmatch(field.category_dataset):
            problem = f"the dataset of '{field.name}' is not a name"
            raise ConfigError(Place(file), problem, "Use letters, digits and hyphens.")


def declare(folder: WorkspaceFolder, store: Store, name: str, text: str) -> None:
    """A new dataset has no files, so there is nothing to review first."""
    if not NAME.fullmatch(name) or len(name) > 80:
        raise FieldError(
            "name", "Give the dataset a name of letters, digits and hyphens, such as street-tree."
        )
    file = f"datasets/{name}.yaml"
    with store.locked(EDITS):
        folder = WorkspaceFolder(folder.root, folder.today)
        taken = [*RESERVED, *folder.dataset_names, *store.catalogue.publications(None)]
        if twin := next((own for own in taken if sql_name(own).lower() == sql_name(name).lower()), None):
            raise FieldError("name", f"The name '{twin}' is taken. Choose another.")
        if mistakes := Editor(Draft(folder, store, name), [name], file).mistakes(text.encode()):
            raise MistakesError(mistakes)
        with replacing(folder.root / file) as path:
            path.write_bytes(text.encode())
