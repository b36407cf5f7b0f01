"""Headwater: clean, traceable datasets from many publishers' files. docs/python.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater.api.demo import demo
    from headwater.api.files import read_file
    from headwater.api.init import init
    from headwater.api.validate import validate
    from headwater.api.with_upkeep import restore
    from headwater.api.workspace import Workspace
    from headwater.datasets.verdict import HeldBackError
    from headwater.flows.builder import Flow
    from headwater.model.errors import ConfigError, HeadwaterError, UnreadableError, UsageError

__all__ = [
    "ConfigError",
    "Flow",
    "HeadwaterError",
    "HeldBackError",
    "UnreadableError",
    "UsageError",
    "Workspace",
    "demo",
    "init",
    "read_file",
    "restore",
    "validate",
]

_HOMES = {
    "Flow": "flows.builder",
    "HeldBackError": "datasets.verdict",
    "Workspace": "api.workspace",
    "demo": "api.demo",
    "init": "api.init",
    "read_file": "api.files",
    "restore": "api.with_upkeep",
    "validate": "api.validate",
}


def __getattr__(name: str) -> object:
    """Loads on first use, so that `headwater --help` loads next to nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'headwater' has no attribute '{name}'")
    return getattr(import_module(f"headwater.{_HOMES.get(name, 'model.errors')}"), name)
