"""A YAML file of settings, whose mistakes are reported with their line.

Values stay as they were written until a setting's type says what they are, so the category 01 is not 1.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from headwater.model import limits
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.settings import Settings
from headwater.workspace import typed

S = TypeVar("S", bound=msgspec.Struct)
Value = Union[str, list["Value"], "Mapping", None]

_TAGS = "tag:yaml.org,2002:"
_SYNTAX = "Check the indentation, and quote text that holds a colon or a brace."
_WORDS = {"yes": "true", "no": "false", "on": "true", "off": "false"}


class Mapping:
    """`page` is where the docs describe the file."""

    def __init__(self, items: dict[str, tuple[Value, Place]], where: Place, page: str) -> None:
        self.items, self.where, self.page = items, where, page
        self.file = where.file

    def __contains__(self, setting: str) -> bool:
        return setting in map(setting_name, self.items)

    def get(self, setting: str) -> Value:
        return self._item(setting)[0]

    def place(self, setting: str) -> Place:
        return self._item(setting)[1]

    def child(self, setting: str) -> "Mapping":
        return self._expected(*self._item(setting))

    def below(self, name: str) -> "Mapping":
        """As `child`, for a name that is the user's own, and so is taken to the letter."""
        return self._expected(*self.items[name])

    def convert(self, model: type[S], *others: str) -> S:
        """One setting at a time, so that a mistake is reported on its own line. `others` are left alone."""
        settings = {setting.encode_name: setting for setting in msgspec.structs.fields(model)}
        values, seen = {}, set()
        for written, (value, place) in self.items.items():
            if (key := setting_name(written)) in others:
                continue
            if key not in settings:
                remedy = suggest(key, [*settings, *others])
                raise ConfigError(place, f"there is no setting '{written}'", remedy)
            if key in seen:
                raise ConfigError(place, f"'{written}' is a duplicate", "Delete one of them.")
            seen.add(key)
            if value is not None:
                values[settings[key].name] = self._value(value, settings[key].type, key, place)
        for key in (key for key, field in settings.items() if field.required and field.name not in values):
            raise ConfigError(self.where, f"`{key}` is missing", f"{self.page} has an example.")
        return model(**values)

    def only(self, *settings: str) -> "Mapping":
        items = {name: item for name, item in self.items.items() if setting_name(name) in settings}
        return Mapping(items, self.where, self.page)

    def changed(self, change: Callable[[str, Value, Place], Value]) -> "Mapping":
        """With each value replaced by what `change` makes of its name, itself and its place."""
        items = {name: (change(name, value, place), place) for name, (value, place) in self.items.items()}
        return Mapping(items, self.where, self.page)

    def _item(self, setting: str) -> tuple[Value, Place]:
        found = (item for written, item in self.items.items() if setting_name(written) == setting)
        return next(found, (None, self.where))

    def _expected(self, value: Value, place: Place) -> "Mapping":
        if not isinstance(value, Mapping):
            remedy = f"Write one `name: value` a line, as in {self.page}."
            raise ConfigError(place, "settings were expected here", remedy)
        return value

    def _value(self, value: Value, kind: Any, key: str, place: Place) -> Any:
        kinds = [kind, *get_args(kind)] if get_origin(kind) not in (tuple, dict) else [kind]
        choices = [choice for own in kinds if get_origin(own) is Literal for choice in get_args(own)]
        models = [own for own in kinds if isinstance(own, type) and issubclass(own, Settings)]
        if isinstance(value, Mapping) and len(models) == 1:
            return value.convert(models[0])
        if isinstance(value, str) and bool in kinds:
            value = _WORDS.get(value.lower(), value)
        elif isinstance(value, str) and choices:
            value = setting_name(value)
        elif isinstance(value, str) and tuple[str, ...] in kinds and "," not in value:
            value = [value]
        try:
            converted = msgspec.convert(plain(value), kind, strict=False)
        except msgspec.ValidationError as error:
            spelt = " or ".join(choice if choice[0].isalpha() else f'"{choice}"' for choice in choices)
            remedy = f"Use {spelt}." if choices else f"{self.page} has an example."
            shown = f" {value[:80]!r}" if isinstance(value, str) else " this"
            raise ConfigError(place, f"{key} cannot be{shown} ({error})", remedy) from None
        if not typed.has_usable_numbers(converted):
            raise ConfigError(place, f"{key} is out of range", "Give an ordinary number.")
        return converted


def setting_name(written: str) -> str:
    return re.sub(r"[\s_]+", "-", written.lower())


def plain(value: Value) -> Any:
    """As dicts, lists and text."""
    if isinstance(value, Mapping):
        return {name: plain(own) for name, (own, _) in value.items.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value and str(value)


def load(path: Path, shown: str, page: str) -> Mapping:
    return parse(typed.text_of(path, shown), shown, page)


def parse(text: str, shown: str, page: str) -> Mapping:
    top, composer = Place(shown, 1), YAML()
    # YAML lets a name be given to a second value.
    composer.composer.warn_double_anchors = False
    try:
        value = _Reader(shown, page).value(composer.compose(typed.tidied(text)), top)
    except RecursionError:
        raise typed.too_deep(shown) from None
    except (YAMLError, OverflowError, ValueError, AssertionError) as error:
        marked = isinstance(error, MarkedYAMLError) and error.problem_mark
        line = marked.line + 1 if marked else text.count("\n", 0, getattr(error, "position", 0)) + 1
        said = getattr(error, "problem", None) or str(error).partition("\n")[0]
        remedy = "Indent with spaces, not tabs." if "'\\t'" in said else _SYNTAX
        raise ConfigError(Place(shown, line), f"this is not valid YAML ({said})", remedy) from None
    return Mapping({"": (value, top)}, top, page).below("")


class _Reader:
    def __init__(self, shown: str, page: str) -> None:
        self._shown, self._page, self._left = shown, page, limits.SETTINGS_VALUES

    def value(self, node: Node | None, where: Place) -> Value:
        # Aliases can make a small file hold billions.
        self._left -= 1
        if self._left < 0:
            problem = f"there are over {limits.SETTINGS_VALUES:,} values"
            raise ConfigError(where, problem, "Use fewer aliases.")
        if node is None or node.tag == f"{_TAGS}null":
            return None
        if not str(node.tag).startswith(_TAGS):
            raise ConfigError(where, f"YAML takes {node.tag} for a tag", "Put the whole text in quotes.")
        if isinstance(node, SequenceNode):
            return [self.value(item, self._place(item)) for item in node.value]
        return self._mapping(node, where) if isinstance(node, MappingNode) else _text(node, where)

    def _mapping(self, node: MappingNode, where: Place) -> Mapping:
        items: dict[str, tuple[Value, Place]] = {}
        merged: dict[str, tuple[Value, Place]] = {}
        for key, written in node.value:
            place = self._place(key)
            if isinstance(key, MappingNode | SequenceNode):
                raise ConfigError(place, "a name was expected here", _SYNTAX)
            name, value = _text(key, place), self.value(written, place)
            if key.tag == f"{_TAGS}merge":
                for other in reversed(value) if isinstance(value, list) else [value]:
                    merged |= Mapping({name: (other, place)}, place, self._page).below(name).items
            elif items.setdefault(name, item := (value, place)) is not item:
                raise ConfigError(place, f"'{name}' is a duplicate", "Delete one of them.")
        return Mapping(merged | items, where, self._page)

    def _place(self, node: Node) -> Place:
        return Place(self._shown, node.start_mark.line + 1)


def _text(node: Node, place: Place) -> str:
    # ruamel marks where a folded text was folded.
    text = str(node.value).replace("\a", "") if getattr(node, "style", "") == ">" else str(node.value)
    if "\0" in text:
        raise ConfigError(place, "the text holds a zero byte", "Use single quotes around a backslash.")
    # JSON spells an emoji as two halves.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
