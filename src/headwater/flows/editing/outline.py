"""A flow as far as it can be loaded, with every mistake in it and not only the first."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from headwater.flows import kinds, library, load, parameters
from headwater.flows.destinations import Destination
from headwater.flows.graph import Graph, Lane, Node
from headwater.flows.load import INPUT, UNTRANSLATED, Ports, Reference, Scope
from headwater.flows.preview import Unfinished
from headwater.model.errors import ConfigError, UsageError
from headwater.workspace import yaml
from headwater.workspace.folder import WorkspaceFolder

# The loader's own remedies for these are for someone who types.
_LOOSE = {
    "the rows of .* go nowhere": "Connect them to a stage, a destination or a trash.",
    "no rows reach .*": "Connect a lane to it.",
    "there are no stages": "Add one from the palette.",
}


@dataclass(frozen=True)
class Mistake:
    # Within a fragment, as in `streets/types`. Blank for the file as a whole.
    stage: str
    # The setting to mend, if there is one.
    setting: str
    message: str
    file: str
    line: int | None
    # Whether it is only that something has yet to be added or connected.
    is_loose: bool = False


class Feeds(NamedTuple):
    """Of one stage, as its `from` has them."""

    lanes: list[Lane]
    # Those that name no lane.
    unknown: list[str]


class Outline(load.Loader):
    """Of a flow, or of a fragment by itself, whose `flow` is then the file that holds it.

    `drafts` are fragments that take the place of the saved ones.
    """

    def __init__(
        self,
        folder: WorkspaceFolder,
        name: str,
        flow: yaml.Mapping,
        given: Mapping[str, str],
        *,
        fragment: yaml.Mapping | None = None,
        drafts: Mapping[str, yaml.Mapping] | None = None,
    ) -> None:
        super().__init__(folder.root, flow)
        self.fragments |= drafts or {}
        self.top, self.is_fragment = fragment or flow, fragment is not None
        self.mistakes: list[Mistake] = []
        # The parameters that must be given, and have not been.
        self.wanting: list[str] = []
        self.feeds: dict[str, Feeds] = {}
        # Those by which a fragment's rows leave it.
        self.outputs: list[Lane] = []
        self._folder, self._inputs = folder, dict[str, list[Reference]]()
        self.scope = Scope(self._values(name, given), {})
        self._load()
        self.graph = Graph(name, "", {}, self._ordered(), {}, parameters.secrets_in(self.scope.values))
        self._check()

    def add_stage(self, stages: yaml.Mapping, name: str, scope: Scope) -> Ports:
        value, place = stages.items[name]
        written = value if isinstance(value, yaml.Mapping) else yaml.Mapping({}, place, library.PAGE)
        kind, inputs = type_of(written), []
        with suppress(ConfigError):
            inputs = load.inputs_of(parameters.filled(written.only("from"), scope.values), kind, scope)
        if not scope.prefix:
            self._inputs[name] = inputs
        try:
            if kind == UNTRANSLATED:
                problem = f"it could not be imported, as {written.get('reason') or 'it has no equivalent'}"
                raise ConfigError(place, problem, "Change its type, or remove it.")
            return super().add_stage(stages, name, scope)
        except ConfigError as error:
            for own in list(_faulty_settings(written, kind, scope)) or [error]:
                self.note(scope.prefix + name, own, written)
        stage = Unfinished(_likely_lanes(name, written, stages))
        return self.add(Node(scope.prefix + name, "", stage, (), "reject", written), inputs)

    def note(self, stage: str, error: ConfigError, written: yaml.Mapping | None = None) -> None:
        if not any(f"${{{name}}}" in error.problem for name in self.wanting):
            self.mistakes.append(mistake_of(stage, error, written))

    def _values(self, name: str, given: Mapping[str, str]) -> parameters.Values:
        """One that is not given stands for itself."""
        with self._noting(""):
            declared = parameters.declared_in(self.top)
            given = {key: value for key, value in given.items() if value and key in declared}
            self.wanting = [
                key
                for key, own in declared.items()
                if isinstance(own, parameters.Parameter) and own.default is None and key not in given
            ]
            unknown = {key: f"${{{key}}}" for key in self.wanting}
            return {**parameters.of_flow(self.top, name, given | unknown, self._folder.root), **unknown}
        return {}

    def _load(self) -> None:
        if self.is_fragment:
            self.scope.ports[INPUT] = self.add(Node(INPUT, "", Unfinished(("",)), (), "reject", self.top), [])
        with self._noting(""):
            load.description_of(self.top, is_fragment=self.is_fragment)
            load.views_of(self.top, self.scope.values)
        with self._noting(""):
            self.add_stages(self.top, self.scope)
            if self.is_fragment:
                ports = load.outputs_of(self.top, self.scope).lanes.values()
                self.outputs = [lane for port in ports for own in port for lane in load.lanes_of(own)]
        for name, inputs in self._inputs.items():
            self.feeds[name] = feeds = Feeds([], [])
            for reference in inputs:
                try:
                    feeds.lanes.append(load.named_by(reference))
                except ConfigError:
                    feeds.unknown.append(reference.text)

    def _ordered(self) -> dict[str, Node]:
        """Without the lanes that do not exist, or that go round in a circle."""
        for name, (node, inputs) in self.nodes.items():
            self.nodes[name] = node, (found := [])
            for reference in inputs:
                with self._noting(name, node.source):
                    load.lanes_of(reference)
                    found.append(reference)
        while True:
            try:
                return self.joined()
            except ConfigError as error:
                name, (node, inputs) = next(
                    (name, own)
                    for name, own in self.nodes.items()
                    if own[1] and own[0].source.place("from") == error.place
                )
                self.note(name, error, node.source)
                inputs.clear()

    def _check(self) -> None:
        nodes, faulty = dict(self.graph.nodes), {own.stage for own in self.mistakes}
        leaving = {f"the rows of '{lane}' go nowhere" for lane in self.outputs}
        for name, error in load.faults_in(self.graph):
            if nodes[name].type and name not in faulty and error.problem not in leaving:
                self.note(name, error, nodes[name].source)
        for name, node in self.graph.nodes.items():
            said = len(self.mistakes)
            if not any(f"${{{key}}}" in repr(node.stage) for key in self.wanting):
                with self._noting(name, node.source), node.blamed():
                    node.stage.permit(self._folder)
            if len(self.mistakes) > said or (name in self.graph.origins and node.inputs):
                nodes[name] = Unfinished.instead_of(node)
        self.graph = Graph(self.graph.name, "", {}, nodes, {}, self.graph.secrets)

    @contextmanager
    def _noting(self, stage: str, written: yaml.Mapping | None = None) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.note(stage, error, written)
        except UsageError as error:
            self.mistakes.append(Mistake(stage, "", str(error), self.top.file, None))


def type_of(written: yaml.Mapping) -> str:
    return yaml.setting_name(str(written.get("type") or ""))


def mistake_of(stage: str, error: ConfigError, written: yaml.Mapping | None = None) -> Mistake:
    problem = error.problem.removeprefix(f"in the stage '{stage}', ")
    on_its_line = [
        name for name, (_, place) in (written.items if written else {}).items() if place == error.place
    ]
    setting = yaml.setting_name(on_its_line[0]) if len(on_its_line) == 1 else ""
    if problem.endswith("` is missing"):
        setting = problem.split("`")[1]
    loose = next((remedy for pattern, remedy in _LOOSE.items() if re.fullmatch(pattern, problem)), "")
    remedy = loose or ("" if error.remedy.endswith(" has an example.") else error.remedy)
    # A setting's name keeps its spelling.
    problem = f"`{setting}`{problem[len(setting) :]}" if problem.startswith(f"{setting} cannot") else problem
    message = f"{problem[:1].upper()}{problem[1:]}. {remedy}".strip()
    return Mistake(stage, "" if loose else setting, message, *error.place, bool(loose))


def _faulty_settings(written: yaml.Mapping, kind: str, scope: Scope) -> Iterator[ConfigError]:
    """Each that is missing, or is wrong whatever the others are."""
    if kind not in kinds.KINDS:
        return
    model = kinds.kind(kind)
    required = [own.encode_name for own in msgspec.structs.fields(model) if own.required]
    for name in written.items:
        try:
            alone = parameters.filled(written.only(yaml.setting_name(name)), scope.values, model.SQL)
            alone.convert(model, *load.COMMON)
        except ConfigError as error:
            if not error.problem.endswith("` is missing"):
                yield error
    for name in required:
        if written.get(name) is None:
            yield ConfigError(written.where, f"`{name}` is missing", "")


def _likely_lanes(name: str, written: yaml.Mapping, stages: yaml.Mapping) -> tuple[str, ...]:
    """Of a stage that cannot be asked."""
    kind, lanes, default = type_of(written), written.get("lanes"), written.get("default")
    if kind == "select" and (lanes is None or isinstance(lanes, yaml.Mapping)):
        return tuple(dict.fromkeys([*(lanes.items if lanes else ()), *([str(default)] if default else ())]))
    if kind in kinds.KINDS and kind != "select":
        return () if kind == "trash" or issubclass(kinds.kind(kind), Destination) else ("",)
    froms = (own.get("from") for own, _ in stages.items.values() if isinstance(own, yaml.Mapping))
    named = (str(text) for own in froms for text in (own if isinstance(own, list) else [own]))
    taken = dict.fromkeys(text.partition(".")[2] for text in named if text.startswith(f"{name}."))
    return tuple(taken) or ("",)
