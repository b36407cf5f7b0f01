"""What the stages of one import share: constants, parameters, and the places where secrets go."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from headwater.flows.streamsets import el
from headwater.flows.streamsets.el import Node
from headwater.flows.streamsets.export import Pipeline, UntranslatableError
from headwater.flows.streamsets.expressions import UNITS
from headwater.model.masking import masked

# No JSON that was read holds a lone surrogate. These stand around a parameter's name, and for a secret.
_MARK, SECRET = "\ud800", "\ud801"
PARAMETER = re.compile(f"{_MARK}(.*?){_MARK}")
SECRET_NAME = re.compile(
    r"key|token|secret|passw|pwd|credential|auth|cookie|signature|session", re.IGNORECASE
)
_SECRET_SETTING = re.compile(r"(?:password|secret|token|accesskey|keyid)\w*$", re.IGNORECASE)
_VAULTS = ("credential:get", "credential:getWithOptions", "vault:read", "vault:readWithDelay")


def slug(text: str, otherwise: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:60].strip("-") or otherwise


def unused(name: str, taken: Collection[str]) -> str:
    return next(
        own for n in range(1, len(taken) + 2) if (own := f"{name}-{n}" if n > 1 else name) not in taken
    )


def use_of(parameter: str) -> str:
    return f"{_MARK}{parameter}{_MARK}"


@dataclass
class Wants:
    """What the flow needs from whoever runs it."""

    parameters: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Environment variables, and what each is to hold.
    environment: dict[str, str] = field(default_factory=dict)
    # Data that the export held, by its path in the workspace.
    files: dict[str, str] = field(default_factory=dict)
    # The name of the connection for each JDBC address.
    connections: dict[str, str] = field(default_factory=dict)

    def copy(self) -> "Wants":
        return Wants(*map(dict, vars(self).values()))


class Context:
    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.name, self.wants = name, Wants()
        parts = [*pipeline.copies, pipeline]
        lists = (own for part in parts if isinstance(own := part.own.get("constants"), list))
        self._constants = {
            str(pair["key"]): _as_text(pair.get("value"))
            for pairs in lists
            for pair in pairs
            if isinstance(pair, dict) and pair.get("key")
        }
        logins = " ".join(
            str(value)
            for stage in (stage for part in parts for stage in part.stages)
            for setting, value in stage.own.items()
            if _SECRET_SETTING.search(setting)
        )
        in_logins = set(re.findall(r"\$\{\s*(\w+)\s*\}", logins))
        self._secrets = in_logins | {key for key in self._constants if SECRET_NAME.search(key)}

    def parameter(self, name: str, default: str | None, description: str = "", *, path: bool = False) -> str:
        """What stands for it in a setting. Two that are alike in every way are one."""
        given = {"default": default, "description": description or None, "path": path or None}
        declared = {key: value for key, value in given.items() if value is not None}
        held = self.wants.parameters
        name = unused(name, [own for own in held if held[own] != declared])
        held[name] = declared
        return use_of(name)

    def variable(self, name: str, holds: str) -> str:
        prefix = re.sub("[^A-Z0-9]+", "_", f"{self.name}_{name}".upper()).strip("_")
        prefix = prefix if prefix[:1].isalpha() else f"FLOW_{prefix}"
        held = self.wants.environment
        name = unused(prefix, [own.replace(f"{prefix}_", f"{prefix}-") for own in held]).replace("-", "_")
        held[name] = holds
        return name

    def constant(self, name: str) -> tuple[str, str | None]:
        """Its parameter and its value. One that may be a secret has no value, and must be given."""
        value = self._value(name)
        if name in self._secrets or masked(value) != value:
            return self.parameter(name, None, "Left out of this file, since it may be a secret."), None
        return self.parameter(name, value), value

    def resolved(self, template: str, special: Callable[[Node], str | None] = lambda _: None) -> str:
        """A setting with its constants put in, and SECRET for each secret. `special` sees each part first."""
        return "".join(
            self._settled(node) if (own := special(node)) is None else own for node in el.parse(template)
        )

    def fixed(self, template: str, special: Callable[[Node], str | None] = lambda _: None) -> str:
        if SECRET in (text := self.resolved(template, special)) or masked(text) != text:
            raise UntranslatableError("a setting holds what may be a secret, and cannot read the environment")
        return text

    def number(self, template: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", text := self.fixed(template).strip()):
            raise UntranslatableError("a setting is not a whole number")
        return int(text)

    def _settled(self, node: Node) -> str:
        if node.kind == "name":
            return SECRET if node.text in self._secrets else self._value(node.text)
        if node.kind not in ("call", "operator"):
            return node.text
        if node.text in _VAULTS:
            return SECRET
        if node.text == "str:concat":
            return "".join(map(self._settled, node.parts))
        if node.text in ("*", "+") and len(node.parts) == 2:
            left, right = (self.number(self._settled(part)) for part in node.parts)
            return str(left * right if node.text == "*" else left + right)
        raise UntranslatableError(f"a setting uses {node.text}, and settings cannot vary here")

    def _value(self, name: str) -> str:
        if name not in self._constants and name not in UNITS:
            raise UntranslatableError(f"the export does not define {name}")
        if "${" in (value := self._constants.get(name, str(UNITS.get(name)))) and name not in self._secrets:
            raise UntranslatableError(f"the constant {name} is itself an expression")
        return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()
