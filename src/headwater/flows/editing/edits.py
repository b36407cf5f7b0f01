"""What can be done to a drawing, as changes to its file."""

from dataclasses import dataclass, field
from typing import Literal

from headwater.flows import kinds, library
from headwater.flows.editing.drawing import Draft
from headwater.flows.editing.outline import Feeds, Outline
from headwater.flows.editing.patching import patched
from headwater.flows.editing.spelling import Tree
from headwater.flows.editing.versions import tidied
from headwater.flows.graph import Lane
from headwater.flows.load import INPUT
from headwater.model.errors import Place, UsageError
from headwater.workspace import yaml
from headwater.workspace.checks import NAME

_DEEPEST = 20
_SECTIONS = ["description", "parameters", "fragments", "stages", "outputs", "views", "layout"]


@dataclass(frozen=True)
class Add:
    """Adds a stage, perhaps on a `source`'s lane, and perhaps in the way to that lane's `targets`."""

    do: Literal["add"]
    stage: str
    type: str
    settings: dict[str, Tree] = field(default_factory=dict)
    source: str | None = None
    lane: str = ""
    targets: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Remove:
    """Removes a stage. If it had one lane, the stages on either side are joined."""

    do: Literal["remove"]
    stage: str


@dataclass(frozen=True)
class Rename:
    do: Literal["rename"]
    stage: str
    to: str


@dataclass(frozen=True)
class Connect:
    do: Literal["connect", "disconnect"]
    source: str
    lane: str
    target: str


@dataclass(frozen=True)
class Set:
    """Sets one of a stage's settings, or with no stage one of the file's sections. Null removes it."""

    do: Literal["set"]
    stage: str
    setting: str
    value: Tree = None


@dataclass(frozen=True)
class Move:
    """Places stages. With no positions, all are laid out automatically again."""

    do: Literal["move"]
    positions: dict[str, tuple[int, int]]


Edit = Add | Remove | Rename | Connect | Set | Move


def edited(draft: Draft, edits: list[Edit]) -> Draft:
    for edit in edits:
        editing = _Editing(draft)
        editing.do(edit)
        draft = draft._replace(text=tidied(patched(draft.text, draft.file.shown, editing.tree)))
    return draft


class _Editing:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._before = draft, draft.outline()
        self.tree = yaml.plain(draft.top)
        self._body = _section(self.tree, "fragments")[draft.within] if draft.within else self.tree
        # What is to feed each stage, however `from` comes to spell it.
        self._feeds = {name: Feeds([*own.lanes], [*own.unknown]) for name, own in self._before.feeds.items()}

    def do(self, edit: Edit) -> None:
        match edit:
            case Move():
                return self._move(edit.positions)
            case Set():
                return self._set(edit)
            case Add():
                self._add(edit)
            case Remove():
                self._remove(edit.stage)
            case Rename():
                self._rename(edit.stage, _tree(edit.to))
            case Connect():
                self._connect(edit)
        self._write_feeds(self._outline())
        return None

    def _move(self, positions: dict[str, tuple[int, int]]) -> None:
        placed = {
            name: list(map(str, at)) for name, at in positions.items() if name in self._before.scope.ports
        }
        _put(self._body, "layout", (self._layout() | placed) if placed else None, _SECTIONS)

    def _set(self, edit: Set) -> None:
        holder = self._stage(edit.stage) if edit.stage else self._body
        value = _in_order(_tree(edit.value), holder.get(edit.setting))
        _put(holder, _tree(edit.setting), value, [] if edit.stage else _SECTIONS)
        if not edit.stage or edit.setting not in ("lanes", "default", "type"):
            return
        now = self._outline()
        old, new = (list(own.scope.ports[edit.stage].lanes) for own in (self._before, now))
        gone, come = [name for name in old if name not in new], [name for name in new if name not in old]
        # A lane that takes another's place is that one renamed.
        heirs = {name: [Lane(edit.stage, come[at])] if at < len(come) else [] for at, name in enumerate(gone)}
        self._reroute({Lane(edit.stage, name): lanes for name, lanes in heirs.items()})
        if yaml.setting_name(str(holder.get("type"))) in kinds.ORIGINS:
            self._feeds[edit.stage] = Feeds([], [])
        self._write_feeds(now)

    def _add(self, edit: Add) -> None:
        name, stages = self._free(_tree(edit.stage)), _section(self._body, "stages")
        source = None if edit.source is None else self._lane(edit.source, edit.lane)
        # Below the stage that feeds it, `from` can often go unsaid.
        names = list(stages)
        at = len(names) if source is None else names.index(source.stage) + 1 if source.stage in names else 0
        items = list(stages.items())
        items.insert(at, (name, {"type": _tree(edit.type)} | _tree(edit.settings)))
        _put(self._body, "stages", dict(items), _SECTIONS)
        self._feeds[name] = Feeds([source] if source else [], [])
        if source and edit.targets and (ports := self._outline().scope.ports.get(name)) and ports.lanes:
            self._reroute({source: [Lane(name, next(iter(ports.lanes)))]}, only=edit.targets)

    def _remove(self, name: str) -> None:
        self._stage(name)
        lanes, feeding = self._before.scope.ports[name].lanes, self._feeds.pop(name).lanes
        self._reroute({Lane(name, lane): feeding if len(lanes) == 1 else [] for lane in lanes})
        del _section(self._body, "stages")[name]
        if name in (layout := self._layout()):
            _put(self._body, "layout", {key: at for key, at in layout.items() if key != name} or None)

    def _rename(self, old: str, new: str) -> None:
        self._stage(old)
        self._free(new)
        for section in (_section(self._body, "stages"), self._layout(), self._feeds):
            items = [(new if key == old else key, value) for key, value in section.items()]
            section.clear()
            section.update(items)
        self._reroute({Lane(old, lane): [Lane(new, lane)] for lane in self._before.scope.ports[old].lanes})

    def _connect(self, edit: Connect) -> None:
        lane, kind = self._lane(edit.source, edit.lane), self._stage(edit.target).get("type")
        lanes = self._feeds[edit.target].lanes
        lanes[:] = [own for own in lanes if own != lane]
        if edit.do == "disconnect":
            return
        if yaml.setting_name(str(kind)) in kinds.ORIGINS:
            raise UsageError(f"{edit.target} is an origin, which takes no rows.")
        above = [edit.source]
        for name in above:
            feeding = self._feeds[name].lanes if name in self._feeds else []
            above += {own.stage for own in feeding} - set(above)
        if edit.target in above:
            raise UsageError("Rows would go round in a circle.")
        lanes.append(lane)
        self._feeds[edit.target].unknown.clear()

    def _reroute(self, heirs: dict[Lane, list[Lane]], only: list[str] | None = None) -> None:
        for name, feeds in self._feeds.items():
            if only is None or name in only:
                feeds.lanes[:] = dict.fromkeys(own for lane in feeds.lanes for own in heirs.get(lane, [lane]))
        outputs = self._body.get("outputs")
        if only is None and isinstance(outputs, dict):
            spelt = {str(lane): list(map(str, own)) for lane, own in heirs.items()}
            for name, given in outputs.items():
                texts = given if isinstance(given, list) else [given]
                if (new := [own for text in texts for own in spelt.get(str(text), [text])]) != texts:
                    outputs[name] = new[0] if len(new) == 1 else new

    def _write_feeds(self, now: Outline) -> None:
        """Only where `from` no longer says what is meant."""
        names = list(now.scope.ports)
        for name, feeds in self._feeds.items():
            if now.feeds.get(name, feeds) == feeds:
                continue
            texts = [*map(str, feeds.lanes), *feeds.unknown]
            stage, above = self._stage(name), names[: names.index(name)][-1:]
            is_origin = yaml.setting_name(str(stage.get("type"))) in kinds.ORIGINS
            unsaid = texts == ([] if is_origin else above) and not (texts and stage.get("from"))
            spelt = texts[0] if len(texts) == 1 and "," not in texts[0] else texts
            _put(stage, "from", None if unsaid else spelt, ["from", *(key for key in stage if key != "type")])

    def _outline(self) -> Outline:
        top = _as_read(self.tree, Place(self._draft.file.shown))
        assert isinstance(top, yaml.Mapping)
        return self._draft.outline(top)

    def _layout(self) -> dict[str, Tree]:
        return own if isinstance(own := self._body.get("layout"), dict) else {}

    def _stage(self, name: str) -> dict[str, Tree]:
        stages = _section(self._body, "stages")
        if name not in self._before.feeds and name not in self._feeds:
            raise UsageError(f"There is no stage '{name}'.")
        if not isinstance(stages[name], dict):
            stages[name] = {}
        stage: dict[str, Tree] = stages[name]
        return stage

    def _lane(self, stage: str, name: str) -> Lane:
        if name not in getattr(self._before.scope.ports.get(stage), "lanes", ()):
            raise UsageError(f"There is no lane '{Lane(stage, name)}'.")
        return Lane(stage, name)

    def _free(self, name: str) -> str:
        if not NAME.fullmatch(name):
            raise UsageError("A stage's name has only letters, digits and hyphens, with no spaces.")
        if name in _section(self._body, "stages") or (name == INPUT and self._before.is_fragment):
            raise UsageError(f"There is already a stage called {name}.")
        return name


def _section(holder: dict[str, Tree], name: str) -> dict[str, Tree]:
    found = next((own for key, own in holder.items() if yaml.setting_name(key) == name), None) or {}
    if not isinstance(found, dict):
        raise UsageError(f"`{name}` must hold names and their settings. Mend it in the YAML.")
    return found


def _put(holder: dict[str, Tree], setting: str, value: Tree, order: list[str] | None = None) -> None:
    """Under the spelling that it has. A new one goes before those that are later in `order`, or else last."""
    key = next((key for key in holder if yaml.setting_name(key) == setting), setting)
    if value is None:
        holder.pop(key, None)
        return
    later = [] if key in holder or not order or key not in order else order[order.index(key) + 1 :]
    names = list(holder)
    at = next((at for at, name in enumerate(names) if name in later), len(names))
    holder[key] = value
    for name in names[at:]:
        holder[name] = holder.pop(name)


def _in_order(new: Tree, old: Tree) -> Tree:
    """JavaScript moves the keys that are numbers to the front. A new key takes the place of one that went."""
    if not (isinstance(new, dict) and isinstance(old, dict) and any(key.isdigit() for key in new)):
        return new
    come = (key for key in new if key not in old)
    names = [*(key if key in new else next(come, None) for key in old), *come]
    return {key: new[key] for key in names if key is not None}


def _tree(value: object, depth: int = 0) -> Tree:
    """As the loader would read JSON, with text for numbers and flags."""
    if depth > _DEEPEST:
        raise UsageError("The setting is nested too deeply.")
    if isinstance(value, dict):
        return {_tree(key): _tree(own, depth + 1) for key, own in value.items()}
    if isinstance(value, list):
        return [_tree(own, depth + 1) for own in value]
    return None if value is None else tidied(value) if isinstance(value, str) else str(value).lower()


def _as_read(tree: Tree, place: Place) -> yaml.Value:
    if isinstance(tree, dict):
        return yaml.Mapping(
            {key: (_as_read(own, place), place) for key, own in tree.items()}, place, library.PAGE
        )
    return [_as_read(own, place) for own in tree] if isinstance(tree, list) else tree
