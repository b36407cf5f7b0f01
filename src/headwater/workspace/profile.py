"""Profiles: the built-in ones, and a workspace's own in `profiles/<name>.toml`."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from headwater.model.errors import ConfigError, Place, suggest
from headwater.model.profile import Profile

T = TypeVar("T")

BASE = "base"
ENGLAND = "england"
_BUILT_IN = Path(__file__).with_name("profiles")


def load_profile(root: Path, name: str, named_at: Place) -> Profile:
    paths = {path.stem: path for folder in (_BUILT_IN, root / "profiles") for path in folder.glob("*.toml")}
    if path := paths.get(name.lower()):
        return load_toml(path, f"profiles/{path.name}", Profile)
    if name.lower() == BASE:
        return Profile()
    raise ConfigError(named_at, f"there is no profile '{name}'", suggest(name, [BASE, *paths]))


def load_toml(path: Path, shown: str, model: type[T]) -> T:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        return msgspec.convert(tomllib.loads(text), model)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"line (\d+)", str(error))
        raise ConfigError(
            Place(shown, int(line[1]) if line else None), str(error), "Mend the TOML there."
        ) from None
    except msgspec.ValidationError as error:
        key = re.search(r"unknown field `(.+?)`|\.([\w-]+)[^.]*`$", str(error))
        name = re.escape(key[1] or key[2]) if key else "$"
        lines = (n for n, line in enumerate(text.splitlines(), 1) if re.match(rf"[\s\[]*{name}\b", line))
        remedy = "docs/workspace.md lists the settings."
        raise ConfigError(Place(shown, next(lines, None)), str(error), remedy) from None
