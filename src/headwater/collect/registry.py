"""The plugins by name: the built-in ones, and those of the entry-point group `headwater.plugins`."""

import threading
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import cast

from headwater.collect.plugin import CollectError, Plugin
from headwater.model.errors import suggest
from headwater.model.resource import Endpoint

GROUP = "headwater.plugins"
BUILT_IN = ("arcgis", "wfs", "ogcapi", "sparql", "container")
# As an endpoint's plugin, this fetches the URL as it stands, even if some plugin recognises it.
PLAIN = "http"
OWN = ("", PLAIN, *BUILT_IN)
_RECOGNISING = threading.Lock()


@cache
def _entries() -> dict[str, EntryPoint]:
    built_in = {name: EntryPoint(name, f"headwater.collect.{name}:plugin", GROUP) for name in BUILT_IN}
    return built_in | {entry.name: entry for entry in entry_points(group=GROUP) if entry.name not in built_in}


def names() -> list[str]:
    """What the `plugin` column may hold."""
    return [*_entries(), PLAIN]


@cache
def load(name: str) -> Plugin:
    if name not in _entries():
        raise CollectError(f"there is no plugin '{name}'. {suggest(name, names())}")
    try:
        plugin = _entries()[name].load()
        return cast(Plugin, plugin() if isinstance(plugin, type) else plugin)
    except Exception as error:
        raise CollectError(
            f"the plugin '{name}' cannot be loaded: {type(error).__name__}: {error}"
        ) from error


def plugin_for(endpoint: Endpoint) -> str:
    """The name of the plugin that is set or that recognises the URL; blank for a plain fetch."""
    if endpoint.plugin:
        return "" if endpoint.plugin == PLAIN else endpoint.plugin
    if not endpoint.url.lower().startswith(("http://", "https://")):
        return ""
    # Otherwise every thread of a run would begin by searching for the entry points.
    with _RECOGNISING:
        return next((name for name in _entries() if _recognises(name, endpoint.url)), "")


def _recognises(name: str, url: str) -> bool:
    try:
        return load(name).recognises(url)
    except Exception:  # noqa: BLE001 - a plugin's fault must not stop endpoints that never asked for it
        return False
