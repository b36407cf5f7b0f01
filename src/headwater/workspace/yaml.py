"""A YAML file of settings, whose mistakes are reported with their line.

Values stay as they were written until a setting's type says what they are, so the category 01 is not 1.
"""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from headwater.model import limits
from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import Profile
from headwater.read.text import encoding_of

S = TypeVar("S", bound=msgspec.Struct)
Value = Union[str, list["Value"], "Mapping", None]

_NULL = "tag:yaml.org,2002:null"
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
        values = {}
        for written, (value, place) in self.items.items():
            if (key := setting_name(written)) in others:
                continue
            if key not in settings:
                remedy = suggest(key, [*settings, *others])
                raise ConfigError(place, f"there is no setting '{written}'", remedy)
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
        if isinstance(value, str) and bool in kinds:
            value = _WORDS.get(value.lower(), value)
        elif isinstance(value, str) and choices:
            value = setting_name(value)
        elif isinstance(value, str) and tuple[str, ...] in kinds and "," not in value:
            value = [value]
        try:
            return msgspec.convert(plain(value), kind, strict=False)
        except msgspec.ValidationError as error:
            spelt = " or ".join(choice if choice[0].isalpha() else f'"{choice}"' for choice in choices)
            remedy = f"Use {spelt}." if choices else f"{self.page} has an example."
            shown = f" {value!r}" if isinstance(value, str) else " this"
            raise ConfigError(place, f"{key} cannot be{shown} ({error})", remedy) from None


def setting_name(written: str) -> str:
    return re.sub(r"[\s_]+", "-", written.lower())


def plain(value: Value) -> Any:
    """As dicts, lists and text."""
    if isinstance(value, Mapping):
        return {name: plain(own) for name, (own, _) in value.items.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value and str(value)


def load(path: Path, shown: str, page: str) -> Mapping:
    if path.stat().st_size > limits.SETTINGS_BYTES:
        problem = f"the file is larger than {limits.SETTINGS_BYTES // limits.MIB} MiB"
        raise ConfigError(Place(shown), problem, "Is it the right one?")
    data = path.read_bytes()
    return parse(data.decode(encoding_of(data, Profile().encodings), "replace"), shown, page)


def parse(text: str, shown: str, page: str) -> Mapping:
    left = limits.SETTINGS_VALUES

    def value_of(node: Node | None, where: Place) -> Value:
        nonlocal left
        # Aliases can make a small file hold billions.
        if (left := left - 1) < 0:
            raise ConfigError(
                where, f"there are over {limits.SETTINGS_VALUES:,} values", "Use fewer aliases."
            )
        if isinstance(node, SequenceNode):
            return [value_of(item, Place(shown, item.start_mark.line + 1)) for item in node.value]
        if not isinstance(node, MappingNode):
            if node is None or node.tag == _NULL:
                return None
            # ruamel marks where a folded text was folded.
            return str(node.value).replace("\a", "") if getattr(node, "style", "") == ">" else str(node.value)
        items: dict[str, tuple[Value, Place]] = {}
        for key, value in node.value:
            name, place = str(key.value), Place(shown, key.start_mark.line + 1)
            if name in items:
                raise ConfigError(place, f"'{name}' is a duplicate", "Delete one of them.")
            items[name] = value_of(value, place), place
        return Mapping(items, where, page)

    top = Place(shown, 1)
    try:
        value = value_of(YAML().compose(unicodedata.normalize("NFC", text)), top)
    except (YAMLError, RecursionError) as error:
        marked = isinstance(error, MarkedYAMLError) and error.problem_mark
        place = Place(shown, marked.line + 1 if marked else None)
        problem = f"this is not valid YAML ({getattr(error, 'problem', None) or error})"
        remedy = "Check the indentation, and quote text that holds a colon or a brace."
        raise ConfigError(place, problem, remedy) from None
    return Mapping({"": (value, top)}, top, page).below("")
