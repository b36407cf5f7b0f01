"""Naming sources, and finding them in the folders of Geoconnex's registry."""

import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from headwater.collect.container import check_image
from headwater.model.errors import ConfigError, Place, UsageError
from headwater.model.progress import Progress
from headwater.store.graph import Source
from headwater.store.originals import Originals
from headwater.store.store import Store

_NAME = re.compile(r"[A-Za-z0-9][\w.:-]{0,99}", re.ASCII)
_METADATA, _IMAGE_KEY = "metadata.json", "bulk_container_image"


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f"'{name}' cannot name a source. Use up to 100 letters, digits and - _ . or :.")
    return name


def owner_of(name: str) -> str:
    """As `issue` and `resource` show it. A source may well share its name with a flow or a dataset."""
    return f"harvest:{name}"


def record_arrival(store: Store, source: Source) -> None:
    file = f"{source.image.partition('@')[0]}@{source.digest}" if source.image else source.program
    Originals(store).record(owner_of(source.name), "output", [(source.resource, file, "")])


def waiting_for(progress: Progress) -> Callable[[], None]:
    return lambda: progress("Waiting for another harvest", 0, 1)


def images_in(folder: Path) -> dict[str, str]:
    """The image of each bulk source at or under `folder`, by name: `usgs:sites` for `bulk/usgs/sites`."""
    found: dict[str, str] = {}
    for path in sorted(folder.rglob(_METADATA)):
        if (image := _image_of(path)) is None:
            continue
        name = _name_of(path.parent.resolve(), folder.resolve())
        try:
            if check_name(name) in found:
                raise UsageError(f"Another folder also gives the name '{name}'.")
        except UsageError as error:
            raise ConfigError(Place(str(path)), "its folder's name cannot be used", str(error)) from None
        found[name] = image
    if not found:
        raise UsageError(f"No {_METADATA} in {folder} has a {_IMAGE_KEY}. Name a namespaces/bulk folder.")
    return found


def _name_of(leaf: Path, top: Path) -> str:
    """The same from whichever folder above it the search began."""
    steps = leaf.parts
    for index in range(len(steps) - 2, 0, -1):
        if steps[index - 1 : index + 1] == ("namespaces", "bulk"):
            return ":".join(steps[index + 1 :])
    return ":".join(leaf.relative_to(top).parts if leaf.is_relative_to(top) else ()) or leaf.name


def _image_of(path: Path) -> str | None:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        image = msgspec.json.decode(text, type=dict).get(_IMAGE_KEY)
    except msgspec.DecodeError as error:
        at = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode()[: int(at[1])].count(b"\n") + 1 if at else None
        raise ConfigError(Place(str(path), line), f"it is not a JSON object ({error})", "Mend it.") from None
    try:
        return None if image is None else check_image(image if isinstance(image, str) else "")
    except UsageError as error:
        line = text.partition(f'"{_IMAGE_KEY}"')[0].count("\n") + 1
        raise ConfigError(Place(str(path), line), f"{_IMAGE_KEY} is wrong", str(error)) from None
