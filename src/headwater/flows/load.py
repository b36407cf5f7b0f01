"""A flow's YAML to its graph."""

from collections.abc import Iterator, Mapping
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
COMMON = ("type", "from", "on-error", "description")
_SECTIONS = ("parameters", "stages", "layout")


class _About(Settings, frozen=True):
    description: str = ""


class _Common(Settings, frozen=True, rename={"inputs": "from", "on_error": "on-error"}):
    inputs: tuple[str, ...] = ()
    on_error: OnError | None = None


class Ports(NamedTuple):
    """What a name in `from` may stand for: a stage or a fragment, and its lanes."""

    lanes: dict[str, list["Reference | Lane"]]


class Reference(NamedTuple):
    """A lane as it was written, to be found once every stage of its scope is known."""

    text: str
    scope: dict[str, Ports]
    place: Place


class Scope(NamedTuple):
    """A flow, or one use of a fragment."""

    values: parameters.Values
    ports: dict[str, Ports]
    prefix: str = ""
    on_error: OnError = "reject"
    # The fragments that it is in.
    within: tuple[str, ...] = ()


def load(name: str, top: yaml.Mapping, root: Path, given: Mapping[str, str]) -> Graph:
    description = description_of(top, is_fragment=False)
    _refuse_untranslated(top)
    values = parameters.of_flow(top, name, given, root)
    loader = Loader(root, top)
    loader.add_stages(top, Scope(values, {}))
    graph = Graph(
        name,
        description,
        parameters.without_secrets({key: values[key] for key in given}),
        loader.joined(),
        views_of(top, values),
        parameters.secrets_in(values),
    )
    for _, error in faults_in(graph):
        raise error
    return graph


def description_of(top: yaml.Mapping, *, is_fragment: bool) -> str:
    """Checks the names of the file's sections too."""
    own = ["outputs"] if is_fragment else ["views", "fragments"]
    return top.convert(_About, *_SECTIONS, *own).description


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


class Loader:
    def __init__(self, root: Path, flow: yaml.Mapping) -> None:
        self._root, self._flow = root, flow
        self.nodes: dict[str, tuple[Node, list[Reference]]] = {}
        self.fragments: dict[str, yaml.Mapping] = {}

    def add_stages(self, top: yaml.Mapping, scope: Scope) -> None:
        if not top.get("stages"):
            raise ConfigError(top.place("stages"), "there are no stages", f"{library.PAGE} has an example.")
        stages = top.child("stages")
        for name, (_, place) in stages.items.items():
            if not NAME.fullmatch(name) or name in scope.ports:
                raise ConfigError(place, f"'{name}' cannot name a stage", "Use letters, digits and hyphens.")
            if len(self.nodes) >= limits.STAGES:
                raise ConfigError(place, f"there are more than {limits.STAGES:,} stages", "Split the flow.")
            scope.ports[name] = self.add_stage(stages, name, scope)

    def add_stage(self, stages: yaml.Mapping, name: str, scope: Scope) -> Ports:
        written, name = stages.below(name), scope.prefix + name
        kind = kind_of(written)
        if kind == UNTRANSLATED:
            _refuse_untranslated(yaml.Mapping({"stages": (stages, stages.where)}, stages.where, stages.page))
        written = parameters.filled(written, scope.values, () if kind == FRAGMENT else kinds.kind(kind).SQL)
        parameters.check_size(written)
        inputs = inputs_of(written, kind, scope)
        on_error = written.only("on-error").convert(_Common).on_error or scope.on_error
        if kind == FRAGMENT:
            ports = {INPUT: Ports({"": [*inputs]})}
            return self._use(written, Scope({}, ports, f"{name}/", on_error, scope.within))
        node = Node(name, kind, written.convert(kinds.kind(kind), *COMMON), (), on_error, written)
        with node.blamed():
            node.stage.check()
        return self.add(node, inputs)

    def add(self, node: Node, inputs: list[Reference]) -> Ports:
        self.nodes[node.name] = node, inputs
        return Ports({lane.name: [lane] for lane in node.outputs})

    def _use(self, use: yaml.Mapping, scope: Scope) -> Ports:
        use.convert(_About, *COMMON, "use", "with")
        name = str(use.get("use") or "")
        if name in scope.within:
            raise ConfigError(use.place("use"), f"the fragment '{name}' uses itself", "Break the circle.")
        if len(scope.within) >= limits.FRAGMENT_DEPTH:
            problem = f"fragments are nested more than {limits.FRAGMENT_DEPTH} deep"
            raise ConfigError(use.place("use"), problem, "Put some of them side by side.")
        top = self.fragments[name] = self.fragments.get(name) or self._fragment(name, use.place("use"))
        description_of(top, is_fragment=True)
        scope = scope._replace(values=parameters.of_fragment(top, use), within=(*scope.within, name))
        self.add_stages(top, scope)
        return outputs_of(top, scope)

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
            name: node._replace(inputs=tuple(dict.fromkeys(lane for own in inputs for lane in lanes_of(own))))
            for name, (node, inputs) in self.nodes.items()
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


def kind_of(written: yaml.Mapping) -> str:
    name, known = yaml.setting_name(str(written.get("type") or "")), [*kinds.KINDS, FRAGMENT]
    if name not in (*known, UNTRANSLATED):
        problem = f"there is no type of stage '{name}'" if name else "the stage has no `type`"
        raise ConfigError(written.place("type"), problem, suggest(name, known))
    return name


def inputs_of(written: yaml.Mapping, kind: str, scope: Scope) -> list[Reference]:
    """Of the next stage to be added. With no `from`, it follows the one above it, and with `[]` none."""
    named = written.only("from").convert(_Common).inputs
    if not named and written.get("from") != []:
        named = () if kind in kinds.ORIGINS else tuple(scope.ports)[-1:]
    return [Reference(text, scope.ports, written.place("from")) for text in named]


def outputs_of(fragment: yaml.Mapping, scope: Scope) -> Ports:
    if not fragment.get("outputs"):
        return scope.ports[next(reversed(scope.ports))]
    return Ports(
        {
            lane: [
                Reference(str(text), scope.ports, place) for text in (own if isinstance(own, list) else [own])
            ]
            for lane, (own, place) in fragment.child("outputs").items.items()
        }
    )


def lanes_of(reference: Reference | Lane) -> list[Lane]:
    """With fragments opened."""
    # Many ways may lead to one reference, so each is followed once.
    followed: dict[int, list[Lane]] = {}

    def follow(own: Reference | Lane, depth: int) -> list[Lane]:
        if isinstance(own, Lane):
            return [own]
        if depth > limits.STAGES // 10:
            raise ConfigError(own.place, "rows would go round in a circle", "Break it.")
        if id(own) not in followed:
            stage, name = named_by(own)
            found = (lane for inner in own.scope[stage].lanes[name] for lane in follow(inner, depth + 1))
            followed[id(own)] = list(dict.fromkeys(found))
        return followed[id(own)]

    return follow(reference, 0)


def named_by(reference: Reference) -> Lane:
    """From `stage`, `stage.lane`, or the name of a lane that no other has."""
    text, scope, place = reference
    if text in scope and "" in scope[text].lanes:
        return Lane(text)
    known = {str(lane := Lane(stage, name)): lane for stage, ports in scope.items() for name in ports.lanes}
    fitting = [text] if text in known else [name for name in known if name.partition(".")[2] == text]
    if len(fitting) != 1 and text in scope and len(scope[text].lanes) == 1:
        fitting = [str(Lane(text, *scope[text].lanes))]
    if len(fitting) == 1:
        return known[fitting[0]]
    if choices := fitting or [name for name in known if name.partition(".")[0] == text]:
        raise ConfigError(place, f"'{text}' is several lanes", f"Say which in `from`: {', '.join(choices)}.")
    if text in scope:
        raise ConfigError(place, f"no rows leave '{text}'", "Name another stage or lane in `from`.")
    raise ConfigError(place, f"there is no stage or lane '{text}'", suggest(text, known))


def views_of(top: yaml.Mapping, values: parameters.Values) -> dict[str, View]:
    views = {}
    for name, (_, place) in top.child("views").items.items() if top.get("views") else ():
        views[name] = view = parameters.filled(top.child("views").below(name), values, ["sql"]).convert(View)
        if not NAME.fullmatch(name):
            raise ConfigError(place, f"'{name}' cannot name a view", "Use letters, digits and hyphens.")
        # A database has its own dialect, and judges for itself.
        if not view.connection and (fault := sql.fault_in_view(view.sql)):
            raise ConfigError(place, f"the view is not one SELECT ({fault})", "Mend it.")
    return views


def faults_in(graph: Graph) -> Iterator[tuple[str, ConfigError]]:
    """In how its stages are joined, each with the stage to blame."""
    for node in graph.nodes.values():
        if isinstance(node.stage, Origin) == bool(node.inputs):
            problem = (
                f"the origin '{node.name}' takes no rows" if node.inputs else f"no rows reach '{node.name}'"
            )
            remedy = "Remove `from`." if node.inputs else f"Start with an origin: {', '.join(kinds.ORIGINS)}."
            yield node.name, ConfigError(node.source.place("from"), problem, remedy)
        for lane in (lane for lane in node.outputs if not graph.takers[lane]):
            remedy = f"Add a table, a file or a trash with `from: {lane}`."
            yield node.name, ConfigError(node.source.where, f"the rows of '{lane}' go nowhere", remedy)
        feeders = [origin for origin in graph.origins if node.name in graph.below[origin]]
        if isinstance(node.stage, Destination) and node.stage.manner in ("replace", "mirror") and feeders[1:]:
            problem = f"{' and '.join(feeders)} would each undo what the other wrote to '{node.name}'"
            yield (
                node.name,
                ConfigError(
                    node.source.place("mode"), problem, "Use upsert, or give each a table of its own."
                ),
            )
