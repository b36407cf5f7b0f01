"""`${name}` in a flow or a fragment. In SQL a parameter is a value, so that it can hold any text."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from headwater.model import limits
from headwater.model.errors import ConfigError, Place, UsageError, suggest
from headwater.model.masking import MASK, masked
from headwater.model.settings import Settings
from headwater.workspace import yaml

_USE = re.compile(r"\$(\$?)\{([\w-]+)\}")
_SQL_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|--[^\n]*|/\*.*?\*/|\$\$?\{[\w-]+\}""", re.DOTALL)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_SECRET_NAME = re.compile(r"api.?key|token|secret|passw|pwd|credential", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*[0-9])\S{12,}")

Values = Mapping[str, yaml.Value]


class Parameter(Settings, frozen=True):
    # With none, it must be given.
    default: str | None = None
    description: str = ""
    # Whether a value that is given is a path from the current folder.
    path: bool = False


class _Filled(str):
    """Text that parameters have gone into, and what it would be as SQL."""

    sql: str

    @classmethod
    def of(cls, text: str, sql: str) -> "_Filled":
        filled = cls(text)
        filled.sql = sql
        return filled


def declared_in(top: yaml.Mapping) -> dict[str, Parameter | yaml.Value]:
    """A list or a mapping is itself the default, unless it has a parameter's settings."""
    found: dict[str, Parameter | yaml.Value] = {}
    for name, (value, _) in top.child("parameters").items.items() if top.get("parameters") else ():
        if isinstance(value, yaml.Mapping) and set() < value.items.keys() <= set(Parameter.__struct_fields__):
            found[name] = value.convert(Parameter)
        else:
            found[name] = value if isinstance(value, list | yaml.Mapping) else Parameter(value)
    return found


def of_flow(top: yaml.Mapping, flow: str, given: Mapping[str, str], root: Path) -> Values:
    declared = declared_in(top)
    for name in sorted(given.keys() - declared.keys()):
        remedy = suggest(name, declared) if declared else "It takes none."
        raise UsageError(f"The flow {flow} has no parameter '{masked(name)}'. {remedy}")
    values: dict[str, yaml.Value] = {}
    for name, own in declared.items():
        value = given.get(name, own.default if isinstance(own, Parameter) else own)
        if value is None:
            about = (
                f" ({own.description.rstrip('.')})" if isinstance(own, Parameter) and own.description else ""
            )
            raise UsageError(f"The flow {flow} needs {name}{about}. Give it with --set {name}=VALUE.")
        if isinstance(own, Parameter) and own.path and given.get(name):
            here = Path(given[name]).expanduser().absolute()
            value = str(root / given[name] if (root / given[name]).exists() and not here.exists() else here)
        values[name] = _Filled.of(value, _literal(value)) if isinstance(value, str) else value
    return values


def of_fragment(top: yaml.Mapping, use: yaml.Mapping) -> Values:
    declared, given = declared_in(top), use.child("with").items if use.get("with") else {}
    for name in sorted(given.keys() - declared.keys()):
        problem = f"the fragment has no parameter '{name}'"
        raise ConfigError(given[name][1], problem, suggest(name, declared) if declared else "It takes none.")
    values: dict[str, yaml.Value] = {}
    for name, own in declared.items():
        values[name] = (
            given[name][0] or "" if name in given else own.default if isinstance(own, Parameter) else own
        )
        if values[name] is None:
            raise ConfigError(use.place("with"), f"the fragment needs '{name}'", "Give it under `with`.")
    return values


def secrets_in(values: Values) -> tuple[str, ...]:
    """By their names. A `key` may as well be a column's name, so that must also look like a secret."""
    return tuple(
        str(value)
        for name, value in values.items()
        if value and isinstance(value, str)
        if _SECRET_NAME.search(name) or ("key" in name.lower() and _RANDOM.fullmatch(value))
    )


def without_secrets(values: Values) -> dict[str, str]:
    secrets = secrets_in(values)
    return {k: MASK if v in secrets else masked(str(v)) for k, v in values.items() if isinstance(v, str)}


def filled(settings: yaml.Mapping, values: Values, sql: Collection[str] = ()) -> yaml.Mapping:
    """`sql` names the settings that hold SQL."""

    def fill(name: str, value: yaml.Value, place: Place) -> yaml.Value:
        value = _filled(value, values, place)
        return _as_sql(value) if yaml.setting_name(name) in sql else value

    return settings.changed(fill)


def _filled(value: yaml.Value, values: Values, place: Place) -> yaml.Value:
    if isinstance(value, yaml.Mapping):
        return filled(value, values)
    if isinstance(value, list):
        return [_filled(item, values, place) for item in value]
    if value is None or "${" not in value:
        return value

    def value_of(match: re.Match[str]) -> yaml.Value:
        if match[1]:
            return match[0][1:]
        if match[2] not in values:
            remedy = suggest(
                match[2], values, "Declare it under `parameters`, or write $${ for the text itself."
            )
            raise ConfigError(place, f"there is no parameter '{match[2]}'", remedy)
        return values[match[2]]

    def text_of(match: re.Match[str]) -> str:
        if not isinstance(text := value_of(match), str):
            raise ConfigError(place, f"'{match[2]}' is not one value", "Use it as a whole setting.")
        return text

    def sql_of(token: re.Match[str]) -> str:
        mark = token[0][0]
        if mark == "$":
            return _USE.sub(lambda match: _literal(text_of(match)), token[0])
        return _USE.sub(lambda m: text_of(m).replace(mark, mark * 2), token[0]) if mark in "'\"" else token[0]

    if whole := _USE.fullmatch(value):
        # A blank leaves the setting at its default.
        return None if (found := value_of(whole)) == "" else found
    if sum(len(text_of(match)) for match in _USE.finditer(value)) > limits.SETTINGS_BYTES:
        raise _too_large(place)
    return _Filled.of(_USE.sub(text_of, value), _SQL_TOKEN.sub(sql_of, value))


def check_size(settings: yaml.Mapping) -> None:
    """Each fragment can double what it hands to the next."""
    waiting: list[yaml.Value] = [settings]
    for _ in range(limits.SETTINGS_VALUES):
        if isinstance(value := waiting.pop(), yaml.Mapping):
            waiting += [own for own, _ in value.items.values()]
        elif isinstance(value, list):
            waiting += value
        if not waiting:
            return
    raise _too_large(settings.where)


def _too_large(place: Place) -> ConfigError:
    return ConfigError(place, "its parameters make it larger than a flow may be", "Repeat them less.")


def _as_sql(value: yaml.Value) -> yaml.Value:
    if isinstance(value, yaml.Mapping):
        return value.changed(lambda _, own, __: _as_sql(own))
    if isinstance(value, list):
        return list(map(_as_sql, value))
    return value.sql if isinstance(value, _Filled) else value


def _literal(text: str) -> str:
    return f"({text})" if _NUMBER.fullmatch(text) else "'" + text.replace("'", "''") + "'"
