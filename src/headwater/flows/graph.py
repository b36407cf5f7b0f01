"""A flow once it has been read: stages joined by lanes, with fragments opened and parameters filled in."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from headwater.flows.destinations import Destination
from headwater.flows.origins.origin import Origin
from headwater.flows.reading import Layout
from headwater.flows.rows import fold
from headwater.flows.stage import Needs, SettingError, Stage
from headwater.model.errors import ConfigError
from headwater.model.settings import Settings, fingerprint
from headwater.workspace import yaml
from headwater.workspace.folder import WorkspaceFolder

OnError = Literal["reject", "trash", "stop"]


class Lane(NamedTuple):
    stage: str
    # Blank for a stage's only lane.
    name: str = ""

    def __str__(self) -> str:
        return f"{self.stage}.{self.name}" if self.name else self.stage


class Node(NamedTuple):
    # Within a fragment, as in `streets/types`.
    name: str
    type: str
    stage: Stage
    inputs: tuple[Lane, ...]
    on_error: OnError
    source: yaml.Mapping

    @property
    def outputs(self) -> list[Lane]:
        return [Lane(self.name, name) for name in self.stage.lanes_out()]

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except SettingError as error:
            problem = f"in the stage '{self.name}', {error.problem}"
            raise ConfigError(self.source.place(error.setting), problem, error.remedy) from None


class View(Settings, frozen=True):
    sql: str
    connection: str | None = None


@dataclass(frozen=True)
class Graph:
    name: str
    description: str
    # Those that were given, without secrets.
    parameters: dict[str, str]
    # Each comes after those that feed it.
    nodes: dict[str, Node]
    views: dict[str, View]
    # The parameters' values that must not be shown.
    secrets: tuple[str, ...] = field(default=(), repr=False)

    @cached_property
    def origins(self) -> dict[str, Origin]:
        return {name: node.stage for name, node in self.nodes.items() if isinstance(node.stage, Origin)}

    @cached_property
    def destinations(self) -> dict[str, Destination]:
        return {name: node.stage for name, node in self.nodes.items() if isinstance(node.stage, Destination)}

    @cached_property
    def takers(self) -> dict[Lane, list[str]]:
        found: dict[Lane, list[str]] = {lane: [] for node in self.nodes.values() for lane in node.outputs}
        for node in self.nodes.values():
            for lane in node.inputs:
                found[lane].append(node.name)
        return found

    @cached_property
    def below(self) -> dict[str, frozenset[str]]:
        """Each stage, with all that its rows may reach."""
        found: dict[str, frozenset[str]] = {}
        for name, node in reversed(self.nodes.items()):
            found[name] = frozenset([name]).union(
                *(found[t] for lane in node.outputs for t in self.takers[lane])
            )
        return found

    @cached_property
    def fingerprint(self) -> str:
        """Of what is done to the rows."""
        return fingerprint([(n.name, n.type, n.stage, n.inputs) for n in self.nodes.values() if n.inputs])

    @cached_property
    def identity(self) -> str:
        """Of all that it does."""
        return fingerprint(self.fingerprint, self.origins, self.views)

    def permit(self, folder: WorkspaceFolder, *, reading: bool = True) -> None:
        """Unless it is `reading`, its origins are not asked for anything."""
        for node in (node for node in self.nodes.values() if reading or node.inputs):
            with node.blamed():
                node.stage.permit(folder)

    def layout(self, origin: str) -> Layout:
        needs: dict[str, Needs] = {}
        for name, node in reversed(self.nodes.items()):
            later = [needs[taker] for lane in node.outputs for taker in self.takers[lane]]
            needs[name] = node.stage.needs(None if None in later else frozenset().union(*filter(None, later)))
        mentioned = (own for name in self.below[origin] for own in self.nodes[name].stage.reads() or ())
        return Layout(needs=needs[origin], mentioned=frozenset(map(fold, mentioned)))
