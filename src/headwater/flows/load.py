"""A flow's YAML to its graph."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from headwater.flows import kinds, library, parameters, sql
from headwater.flows.destinations import Destination
from headwater.flows.graph import Graph, Lane, Node, OnError, View
from headwater.flows.origins.origin import Origin
from headwater.model import limits
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.settings import Settings
from headwater.workspace import yaml
from headwater.workspace.checks import NAME

FRAGMENT, UNTRANSLATED, INPUT = "fragment", "untranslated", "input"
_COMMON = ("type", "from", "on-error", "description")
_SECTIONS = ("parameters", "stages", "layout")


class _About(Settings, frozen=True):
    description: str = ""


class _Common(Settings, frozen=True, rename={"inputs": "from", "on_error": "on-error"}):
    inputs: tuple[str, ...] = ()
    on_error: OnError | None = None


class _Ports(NamedTuple):
    """What a name in `from` may stand for: a stage or a fragment, and its lanes."""

    lanes: dict[str, list["_Reference | Lane"]]


class _Reference(NamedTuple):
    """A lane as it was written, to be found once every stage of its scope is known."""

    text: str
    scope: dict[str, _Ports]
    place: Place


def load(name: str, top: yaml.Mapping, root: Path, given: Mapping[str, str]) -> Graph:
    about = top.convert(_About, *_SECTIONS, "views", "fragments")
    _refuse_untranslated(top)
    values = parameters.of_flow(top, name, given, root)
    loader = _Loader(root, top)
    loader.add_stages(top, values, "", {}, "reject", ())
    graph = Graph(
        name,
        about.description,
        parameters.without_secrets({key: values[key] for key in given}),
        loader.joined(),
        _views(top, values),
        parameters.secrets_in(values),
    )
    _check(graph)
    return graph


def _refuse_untranslated(top: yaml.Mapping) -> None:
    """Names them all at once, in the flow and in its own fragments."""
    fragments = top.child("fragments") if top.get("fragments") else None
    tops = [top, *(map(fragments.below, fragments.items) if fragments else ())]
    found = [
        f"\n  {place}: {name}: {stage.get('reason') or ''}"
        for own in tops
        if own.get("stages")
        for name, (stage, place) in own.child("stages").items.items()
        if isinstance(stage, yaml.Mapping) and yaml.setting_name(str(stage.get("type"))) == UNTRANSLATED
    ]
    if found:
        problem = f"{len(found)} of its stages came from an import and could not be translated"
        raise ConfigError(
            Place(top.file), problem, f"Replace or remove each, and it can run:{''.join(found)}"
        )


class _Loader:
    def __init__(self, root: Path, flow: yaml.Mapping) -> None:
        self._root, self._flow = root, flow
        self._nodes: dict[str, tuple[Node, list[_Reference]]] = {}
        self._fragments: dict[str, yaml.Mapping] = {}

    def add_stages(
        self,
        top: yaml.Mapping,
        values: parameters.Values,
        prefix: str,
        scope: dict[str, _Ports],
        on_error: OnError,
        within: tuple[str, ...],
    ) -> None:
        """A stage with no `from` follows the one above it."""
        if not top.get("stages"):
            raise ConfigError(top.place("stages"), "there are no stages", f"{library.PAGE} has an example.")
        stages, above = top.child("stages"), next(iter(scope), None)
        for name, (_, place) in stages.items.items():
            if not NAME.fullmatch(name) or name in scope:
                raise ConfigError(place, f"'{name}' cannot name a stage", "Use letters, digits and hyphens.")
            if len(self._nodes) >= limits.STAGES:
                raise ConfigError(place, f"there are more than {limits.STAGES:,} stages", "Split the flow.")
            written = stages.below(name)
            kind = _kind_of(written)
            if kind == UNTRANSLATED:
                _refuse_untranslated(top)
            written = parameters.filled(written, values, () if kind == FRAGMENT else kinds.kind(kind).SQL)
            common = written.only("from", "on-error").convert(_Common)
            named = common.inputs or ([above] if above and kind not in kinds.ORIGINS else [])
            inputs = [_Reference(text, scope, written.place("from")) for text in named]
            if kind == FRAGMENT:
                scope[name] = self._use(
                    written, f"{prefix}{name}/", inputs, common.on_error or on_error, within
                )
            else:
                stage = written.convert(kinds.kind(kind), *_COMMON)
                node = Node(prefix + name, kind, stage, (), common.on_error or on_error, written)
                with node.blamed():
                    stage.check()
                self._nodes[node.name] = node, inputs
                scope[name] = _Ports({lane.name: [lane] for lane in node.outputs})
            above = name

    def _use(
        self,
        use: yaml.Mapping,
        prefix: str,
        inputs: list[_Reference],
        on_error: OnError,
        within: tuple[str, ...],
    ) -> _Ports:
        use.convert(_About, *_COMMON, "use", "with")
        name = str(use.get("use") or "")
        if name in within:
            raise ConfigError(use.place("use"), f"the fragment '{name}' uses itself", "Break the circle.")
        top = self._fragments[name] = self._fragments.get(name) or self._fragment(name, use.place("use"))
        top.convert(_About, *_SECTIONS, "outputs")
        scope = {INPUT: _Ports({"": [*inputs]})}
        self.add_stages(top, parameters.of_fragment(top, use), prefix, scope, on_error, (*within, name))
        if not top.get("outputs"):
            return scope[next(reversed(scope))]
        outputs = top.child("outputs").items.items()
        return _Ports(
            {
                lane: [
                    _Reference(str(text), scope, place) for text in (own if isinstance(own, list) else [own])
                ]
                for lane, (own, place) in outputs
            }
        )

    def _fragment(self, name: str, place: Place) -> yaml.Mapping:
        inline = self._flow.child("fragments") if self._flow.get("fragments") else None
        if inline and name in inline.items:
            return inline.below(name)
        paths = library.paths_of(self._root, "fragments")
        if name not in paths:
            remedy = suggest(
                name,
                [*paths, *(inline.items if inline else ())],
                f"Write it in fragments/{name or 'NAME'}.yaml, and name it in `use`.",
            )
            raise ConfigError(place, f"there is no fragment '{name}'", remedy)
        return library.read(self._root, paths[name])

    def joined(self) -> dict[str, Node]:
        """In the order written, except that each comes after those that feed it."""
        nodes = {
            name: node._replace(
                inputs=tuple(dict.fromkeys(lane for own in inputs for lane in _lanes(own, 0)))
            )
            for name, (node, inputs) in self._nodes.items()
        }
        sorter = TopologicalSorter(
            {name: [lane.stage for lane in node.inputs] for name, node in nodes.items()}
        )
        try:
            sorter.prepare()
        except CycleError as error:
            circle = error.args[1]
            problem = f"rows would go round in a circle ({' → '.join(circle)})"
            raise ConfigError(nodes[circle[0]].source.place("from"), problem, "Break it.") from None
        places, ordered = {name: place for place, name in enumerate(nodes)}, {}
        ready: list[str] = []
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()], key=places.__getitem__, reverse=True)
            ordered[ready[-1]] = nodes[ready[-1]]
            sorter.done(ready.pop())
        return ordered


def _kind_of(written: yaml.Mapping) -> str:
    name, known = yaml.setting_name(str(written.get("type") or "")), [*kinds.KINDS, FRAGMENT]
    if name not in (*known, UNTRANSLATED):
        problem = f"there is no type of stage '{name}'" if name else "the stage has no `type`"
        raise ConfigError(written.place("type"), problem, suggest(name, known))
    return name


def _lanes(reference: _Reference | Lane, depth: int) -> list[Lane]:
    """From `stage`, `stage.lane`, or the name of a lane that no other has."""
    if isinstance(reference, Lane):
        return [reference]
    text, scope, place = reference
    if depth > limits.STAGES // 10:
        raise ConfigError(place, "rows would go round in a circle", "Break it.")
    known = {
        str(Lane(stage, name)): own for stage, ports in scope.items() for name, own in ports.lanes.items()
    }
    fitting = [text] if text in known else [name for name in known if name.partition(".")[2] == text]
    if len(fitting) != 1 and text in scope and len(scope[text].lanes) == 1:
        fitting = [str(Lane(text, *scope[text].lanes))]
    if len(fitting) == 1:
        return [lane for own in known[fitting[0]] for lane in _lanes(own, depth + 1)]
    if choices := fitting or [name for name in known if name.partition(".")[0] == text]:
        raise ConfigError(place, f"'{text}' is several lanes", f"Say which in `from`: {', '.join(choices)}.")
    if text in scope:
        raise ConfigError(place, f"no rows leave '{text}'", "Name another stage or lane in `from`.")
    raise ConfigError(place, f"there is no stage or lane '{text}'", suggest(text, known))


def _views(top: yaml.Mapping, values: parameters.Values) -> dict[str, View]:
    views = {}
    for name, (_, place) in top.child("views").items.items() if top.get("views") else ():
        views[name] = view = parameters.filled(top.child("views").below(name), values, ["sql"]).convert(View)
        if not NAME.fullmatch(name):
            raise ConfigError(place, f"'{name}' cannot name a view", "Use letters, digits and hyphens.")
        # A database has its own dialect, and judges for itself.
        if not view.connection and (fault := sql.fault_in_view(view.sql)):
            raise ConfigError(place, f"the view is not one SELECT ({fault})", "Mend it.")
    return views


def _check(graph: Graph) -> None:
    for node in graph.nodes.values():
        if isinstance(node.stage, Origin) == bool(node.inputs):
            problem = (
                f"the origin '{node.name}' takes no rows" if node.inputs else f"no rows reach '{node.name}'"
            )
            remedy = "Remove `from`." if node.inputs else f"Start with an origin: {', '.join(kinds.ORIGINS)}."
            raise ConfigError(node.source.place("from"), problem, remedy)
        for lane in (lane for lane in node.outputs if not graph.takers[lane]):
            remedy = f"Add a table, a file or a trash with `from: {lane}`."
            raise ConfigError(node.source.where, f"the rows of '{lane}' go nowhere", remedy)
        feeders = [origin for origin in graph.origins if node.name in graph.below[origin]]
        if isinstance(node.stage, Destination) and node.stage.manner in ("replace", "mirror") and feeders[1:]:
            problem = f"{' and '.join(feeders)} would each undo what the other wrote to '{node.name}'"
            raise ConfigError(
                node.source.place("mode"), problem, "Use upsert, or give each a table of its own."
            )
