"""What every stage of a flow is, and what it is given."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from headwater.flows.rows import Rows, fold, is_pattern
from headwater.model.policy import ASK_ADMIN
from headwater.model.settings import Settings
from headwater.store.store import Store
from headwater.workspace.folder import WorkspaceFolder

if TYPE_CHECKING:
    from headwater.flows.targets import Targets
    from headwater.flows.work import Work

# Folded names of fields, or None for all of them.
Needs = frozenset[str] | None


class SettingError(Exception):
    """A stage's setting is wrong. Whoever knows the file and line makes a ConfigError of it."""

    def __init__(self, setting: str, problem: str, remedy: str) -> None:
        super().__init__(setting, problem, remedy)
        self.setting, self.problem, self.remedy = setting, problem, remedy

    def __str__(self) -> str:
        return self.problem


class Surroundings(NamedTuple):
    folder: WorkspaceFolder
    store: Store
    targets: "Targets"
    # Those that a flow built in Python brings with it.
    functions: Mapping[str, Any]


class Stage(Settings, frozen=True, kw_only=True):
    """The settings of one type of stage, and what it does. It does no I/O but in `prepare`."""

    # The settings that hold SQL, where a parameter is a value and never code.
    SQL: ClassVar[tuple[str, ...]] = ()

    def check(self) -> None:
        """Raises SettingError for what the types alone do not catch."""

    def permit(self, folder: WorkspaceFolder) -> None:
        """Raises SettingError if it would reach what the folder's policy forbids."""

    def prepare(self, surroundings: Surroundings) -> Any:
        """The result is `work.prepared`. It goes with each task, so it must be picklable."""

    def is_stale(self, prepared: Any) -> bool:
        """Whether to prepare it again, before the next look at an origin."""
        return False

    def version(self, prepared: Any) -> str:
        """Changes with whatever it has read that decides what it does to rows."""
        return ""

    def lanes_out(self) -> tuple[str, ...]:
        """The names of its lanes. That of a stage's only lane is blank."""
        return ("",)

    def reads(self) -> Iterable[str] | None:
        """The fields that it looks at, or None if that may be any."""
        return None

    def needs(self, later: Needs) -> Needs:
        """The fields that must reach it, given those that the stages after it need."""
        own = needs_of(self.reads())
        return None if own is None or later is None else own | later

    def apply(self, rows: Rows, work: "Work") -> Rows | Mapping[str, Rows]:
        """The rows for each lane. `work` must be told of every row that is added or left out."""
        raise NotImplementedError


def permit_path(folder: WorkspaceFolder, setting: str, path: str) -> None:
    if folder.policy.restricted and (
        "\0" in path or path.startswith("~") or not folder.policy.may_open(folder.root / path)
    ):
        raise SettingError(
            setting, f"only an admin may use the path {path}", ASK_ADMIN.replace(" it ", " its folder ")
        )


def needs_of(names: Iterable[str] | None) -> Needs:
    names = None if names is None else list(names)
    return None if names is None or any(map(is_pattern, names)) else frozenset(map(fold, names))
