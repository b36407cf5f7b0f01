"""Builds a flow in Python. It is the same YAML underneath, so it can be saved and run by name."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headwater.model.errors import UsageError


class Flow:
    """Also serves as a fragment. Settings are spelt with `_` for `-`, and `after` is the YAML's `from`."""

    def __init__(
        self, name: str, *, description: str = "", parameters: Mapping[str, Any] | None = None
    ) -> None:
        self.name = name
        self.functions: dict[str, Callable[..., Any]] = {}
        self._top: dict[str, Any] = {"description": description, "parameters": dict(parameters or {})}
        self._top |= {"fragments": {}, "stages": {}, "views": {}}

    def add(self, name: str, type: str, /, *, after: str | Sequence[str] = (), **settings: Any) -> "Flow":  # noqa: A002
        """Adds a stage, which by default follows the last. `function` may be a function itself."""
        if name in self._top["stages"]:
            raise UsageError(f"The flow {self.name} already has a stage '{name}'.")
        if callable(function := settings.get("function")):
            settings["function"] = f"{self.name}.{name}"
            self.functions[settings["function"]] = function
        spelt = {key.rstrip("_").replace("_", "-"): value for key, value in settings.items()}
        self._top["stages"][name] = {"type": type} | ({"from": after} if after else {}) | spelt
        return self

    def use(
        self, name: str, fragment: "Flow | str", /, *, after: str | Sequence[str] = (), **values: Any
    ) -> "Flow":
        """Adds a fragment: another `Flow`, or the name of one in the workspace."""
        if isinstance(fragment, Flow):
            inner = {key: value for key, value in fragment._top.items() if value}
            self._top["fragments"] |= inner.pop("fragments", {}) | {fragment.name: inner}
            self.functions |= fragment.functions
        used = fragment if isinstance(fragment, str) else fragment.name
        return self.add(name, "fragment", after=after, use=used, **({"with_": values} if values else {}))

    def view(self, name: str, sql: str, *, connection: str | None = None) -> "Flow":
        self._top["views"][name] = {"sql": sql} | ({"connection": connection} if connection else {})
        return self

    def yaml(self) -> str:
        import msgspec
        from ruamel.yaml import YAML

        text, writer = io.StringIO(), YAML()
        writer.width = 110
        top = msgspec.json.decode(msgspec.json.encode(self._top, enc_hook=str))
        writer.dump({key: value for key, value in top.items() if value}, text)
        return text.getvalue()
