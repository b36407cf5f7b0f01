"""Adding connections to headwater.toml and removing them, with the rest of the file left as it was."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from headwater.files import replacing
from headwater.workspace import typed
from headwater.workspace.folder import SETTINGS_FILE


def write_connection(root: Path, name: str, settings: dict[str, str]) -> None:
    with _editing(root) as document:
        document.setdefault("connections", tomlkit.table(is_super_table=True))[name] = settings


def erase_connection(root: Path, name: str) -> None:
    with _editing(root) as document:
        del document["connections"][name]


@contextmanager
def _editing(root: Path) -> Iterator[Any]:
    path = (root / SETTINGS_FILE).resolve()
    text = typed.tidied(typed.text_of(path, SETTINGS_FILE)) if path.exists() else ""
    yield (document := tomlkit.parse(text))
    with replacing(path) as draft:
        draft.write_bytes(document.as_string().encode())
        if path.exists():
            shutil.copymode(path, draft)
