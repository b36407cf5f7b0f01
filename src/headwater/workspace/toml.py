"""A TOML file of settings, whose mistakes are reported with their line."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from headwater.model.errors import ConfigError, Place

T = TypeVar("T")


class TomlFile:
    def __init__(self, path: Path, name: str) -> None:
        """A missing file is an empty one."""
        self._name = name
        self._text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""

    def place(self, key: str) -> Place:
        start = re.compile(rf"[\s\[]*{re.escape(key)}\b")
        lines = (number for number, line in enumerate(self._text.splitlines(), 1) if start.match(line))
        return Place(self._name, next(lines, None))

    def load(self, model: type[T]) -> T:
        try:
            return msgspec.convert(tomllib.loads(self._text), model)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"line (\d+)", str(error))
            place = Place(self._name, int(line[1]) if line else None)
            raise ConfigError(place, str(error), "Mend the TOML there.") from None
        except msgspec.ValidationError as error:
            key = re.search(r"unknown field `(.+?)`|\.([\w-]+)[^.]*`$", str(error))
            place = self.place(key[1] or key[2]) if key else Place(self._name)
            raise ConfigError(place, str(error), "docs/workspace.md lists the settings.") from None
