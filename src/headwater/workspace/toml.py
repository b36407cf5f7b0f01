"""A TOML file of settings, whose mistakes are reported with their line."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from headwater.model.errors import ConfigError, Place
from headwater.workspace import typed

T = TypeVar("T")

_PAGE = "docs/workspace.md lists the settings."


class TomlFile:
    def __init__(self, path: Path, name: str) -> None:
        """A missing file is an empty one."""
        self._name = name
        self._text = typed.tidied(typed.text_of(path, name)) if path.exists() else ""

    def place(self, *keys: str) -> Place:
        """Of the last key that is found, each being looked for below the one before."""
        lines, found = self._text.split("\n"), None
        for key in keys:
            start = re.compile(rf"[\s\[]*{re.escape(key)}(?![\w-])")
            below = range((found or 1) - 1, len(lines))
            found = next((at + 1 for at in below if start.match(lines[at])), found)
        return Place(self._name, found)

    def load(self, model: type[T]) -> T:
        try:
            settings = msgspec.convert(tree := tomllib.loads(self._text), model, strict=False)
        except msgspec.ValidationError as error:
            path = re.search(r"`\$([^`]*)`$", str(error))
            unknown = re.search(r"unknown field `(.+?)`", str(error))
            keys = [*re.findall(r"[\w-]+", path[1] if path else ""), *([unknown[1]] if unknown else [])]
            raise ConfigError(self.place(*keys), str(error), _PAGE) from None
        except RecursionError:
            raise typed.too_deep(self._name) from None
        except ValueError as error:
            line = re.search(r"line (\d+)", str(error))
            last = self._text.rstrip().count("\n") + 1 if "end of document" in str(error) else None
            remedy = "Mend the TOML there. Text needs quotes, and single ones if it holds a backslash."
            raise ConfigError(Place(self._name, int(line[1]) if line else last), str(error), remedy) from None
        self._check_numbers(tree)
        return settings

    def _check_numbers(self, table: dict[str, Any], *above: str) -> None:
        for key, value in table.items():
            if isinstance(value, dict):
                self._check_numbers(value, *above, key)
            elif not typed.has_usable_numbers(value):
                raise ConfigError(self.place(*above, key), f"{key} is out of range", _PAGE)
