"""What the editor draws of a flow's text: its stages, the lanes between them, and its mistakes."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from headwater.flows import library, load, parameters
from headwater.flows.editing.outline import Mistake, Outline, mistake_of, type_of
from headwater.flows.editing.patching import parsed
from headwater.flows.editing.spelling import Tree
from headwater.flows.editing.versions import FlowFile
from headwater.model.errors import ConfigError
from headwater.workspace import yaml
from headwater.workspace.folder import WorkspaceFolder

_FURTHEST = 1e6


class Draft(NamedTuple):
    """A file as it is being edited."""

    folder: WorkspaceFolder
    file: FlowFile
    text: str
    # The fragment that is open, of those that a flow defines in its own file.
    within: str = ""
    parameters: Mapping[str, str] = {}

    @property
    def top(self) -> yaml.Mapping:
        return parsed(self.text, self.file.shown)

    def outline(self, top: yaml.Mapping | None = None) -> Outline:
        top = top or self.top
        if not self.within and self.file.kind == "flows":
            return Outline(self.folder, self.file.name, top, self.parameters)
        if self.within and self.within not in inline_fragments(top):
            raise ConfigError(top.where, f"it defines no fragment '{self.within}'", "Go back to the flow.")
        fragment = top.child("fragments").below(self.within) if self.within else top
        return Outline(self.folder, self.file.name, top, {}, fragment=fragment)


@dataclass(frozen=True)
class Parameter:
    name: str
    # None if it must be given.
    default: Tree
    description: str = ""


@dataclass(frozen=True)
class Port:
    """One of a stage's lanes."""

    name: str
    # With fragments opened, as a run counts them.
    lanes: list[str]
    # Whether rows leave the fragment by it.
    is_output: bool


@dataclass(frozen=True)
class Box:
    """A stage, or a fragment's `input`."""

    name: str
    type: str
    settings: dict[str, Tree]
    ports: list[Port]
    position: tuple[float, float] | None
    # Of the fragment that it uses.
    parameters: list[Parameter]


@dataclass(frozen=True)
class Link:
    source: str
    lane: str
    target: str


@dataclass(frozen=True)
class Use:
    """Of a fragment, by a stage of a flow or of another fragment."""

    kind: str
    name: str
    # The flow's own fragment that has the stage, if one does.
    within: str
    stage: str


@dataclass(frozen=True)
class Drawing:
    text: str
    mistakes: list[Mistake]
    # Unless it is, there is only the text and its mistake.
    is_yaml: bool = True
    # The file's other sections.
    settings: dict[str, Tree] = field(default_factory=dict)
    parameters: list[Parameter] = field(default_factory=list)
    stages: list[Box] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    # The lanes that feed each stage, with fragments opened.
    wiring: dict[str, list[str]] = field(default_factory=dict)
    # Those that the file defines.
    fragments: list[str] = field(default_factory=list)
    # Of the one that is open.
    uses: list[Use] = field(default_factory=list)


def drawn(draft: Draft) -> Drawing:
    try:
        outline = draft.outline()
    except ConfigError as error:
        return Drawing(draft.text, [mistake_of("", error)], is_yaml=False)
    feeds = outline.feeds.items()
    return Drawing(
        draft.text,
        outline.mistakes,
        settings=_settings(outline.top, "stages", "layout", "fragments"),
        parameters=parameters_of(outline.top),
        stages=[_box(outline, name) for name in outline.scope.ports],
        links=[Link(*lane, name) for name, own in feeds for lane in dict.fromkeys(own.lanes)],
        wiring={name: list(map(str, node.inputs)) for name, node in outline.graph.nodes.items()},
        fragments=list(inline_fragments(draft.top)),
        uses=[
            use for name, use in uses_in(draft.top, draft.file.kind, draft.file.name) if name == draft.within
        ],
    )


def parameters_of(top: yaml.Mapping) -> list[Parameter]:
    try:
        declared = parameters.declared_in(top).items()
    except ConfigError:
        return []
    return [
        Parameter(name, own.default, own.description)
        if isinstance(own, parameters.Parameter)
        else Parameter(name, yaml.plain(own))
        for name, own in declared
    ]


def inline_fragments(top: yaml.Mapping) -> dict[str, yaml.Mapping]:
    return _mappings(top.get("fragments"))


def uses_in(top: yaml.Mapping, kind: str, name: str) -> list[tuple[str, Use]]:
    """Each with the name of the fragment."""
    return [
        (str(stage.get("use")), Use(kind, name, within, own))
        for within, body in {"": top, **inline_fragments(top)}.items()
        for own, stage in _mappings(body.get("stages")).items()
        if type_of(stage) == load.FRAGMENT
    ]


def fragment_uses(folder: WorkspaceFolder) -> dict[str, list[Use]]:
    """Of the fragments that have files of their own."""
    found: dict[str, list[Use]] = {}
    for kind in ("flows", "fragments"):
        for name, path in library.paths_of(folder.root, kind).items():
            with suppress(ConfigError):
                top = library.read(folder.root, path)
                for fragment, use in uses_in(top, kind, name):
                    if fragment not in inline_fragments(top):
                        found.setdefault(fragment, []).append(use)
    return found


def _box(outline: Outline, name: str) -> Box:
    ports = []
    for lane, references in outline.scope.ports[name].lanes.items():
        lanes = []
        with suppress(ConfigError):
            lanes = [own for reference in references for own in load.lanes_of(reference)]
        ports.append(Port(lane, list(map(str, lanes)), any(own in outline.outputs for own in lanes)))
    position = _position(outline.top.get("layout"), name)
    written = _mappings(outline.top.get("stages")).get(name)
    if written is None or name not in outline.feeds:
        return Box(name, "" if name in outline.feeds else load.INPUT, {}, ports, position, [])
    used = outline.fragments.get(str(written.get("use")))
    settings = _settings(written, "type", "from")
    return Box(name, type_of(written), settings, ports, position, parameters_of(used) if used else [])


def _settings(written: yaml.Mapping, *but: str) -> dict[str, Tree]:
    named = {yaml.setting_name(name): value for name, (value, _) in written.items.items()}
    return {name: yaml.plain(value) for name, value in named.items() if name not in but}


def _mappings(value: yaml.Value) -> dict[str, yaml.Mapping]:
    items = value.items if isinstance(value, yaml.Mapping) else {}
    return {name: own for name, (own, _) in items.items() if isinstance(own, yaml.Mapping)}


def _position(layout: yaml.Value, name: str) -> tuple[float, float] | None:
    if not isinstance(layout, yaml.Mapping) or name not in layout.items:
        return None
    try:
        x, y = map(float, yaml.plain(layout.items[name][0]))
    except (TypeError, ValueError):
        return None
    return (x, y) if math.hypot(x, y) < _FURTHEST else None
