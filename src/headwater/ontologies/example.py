"""Generates an instance of a schema, for a device's maker to start from."""

import math
import re
from contextlib import suppress
from decimal import Decimal
from random import Random
from typing import Any

from rstr.xeger import Xeger

from headwater.model.errors import UsageError
from headwater.ontologies.checking import Checker
from headwater.ontologies.schemas import Schema, is_geometry, resolved, types_of

_TRIES = 40
# So that a schema cannot ask for a huge instance.
_MOST_VALUES, _MOST_CHARACTERS, _MOST_DEPTH = 5000, 2000, 20
# Past this depth, what is optional is left out, which ends a schema that refers to itself.
_FULL_DEPTH = 4
_FORMATS = {
    "date": "2024-01-31", "date-time": "2024-01-31T12:00:00Z", "time": "12:00:00Z", "duration": "PT1H",
    "email": "someone@example.org", "hostname": "example.org", "uri": "https://example.org/",
    "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "uuid": "123e4567-e89b-42d3-a456-426614174000",
}  # fmt: skip
_RING = [[-5.99, 37.38], [-5.98, 37.38], [-5.98, 37.39], [-5.99, 37.38]]
_COORDINATES = {
    "Point": _RING[0], "MultiPoint": _RING[:2], "LineString": _RING[:2], "MultiLineString": [_RING[:2]],
    "Polygon": [_RING], "MultiPolygon": [[_RING]],
}  # fmt: skip


def example_of(checker: Checker) -> Any:
    faults = []
    for attempt in range(_TRIES):
        # Limits that no number can meet.
        with suppress(ArithmeticError):
            instance = _Maker(checker.schema, attempt).value(checker.schema, "", 0)
            if (fault := next(checker.faults([instance]), None)) is None:
                return instance
            faults.append(f" ({fault[1]})")
    raise UsageError(
        f"No valid instance could be generated{''.join(faults[:1])}. Put `examples` in the schema."
    )


class _Maker:
    """The first attempt is the plainest. Later ones make other choices."""

    def __init__(self, top: Schema, attempt: int) -> None:
        self._top, self._attempt, self._random, self._left = top, attempt, Random(attempt), _MOST_VALUES

    def value(self, node: Any, name: str, depth: int, position: int = 0) -> Any:
        """`position` is that in an array, whose items may have to differ."""
        self._left -= 1
        if self._left < 0 or depth > _MOST_DEPTH:
            return None
        own = resolved(node, self._top)
        if choices := own.get("oneOf") or own.get("anyOf"):
            own = resolved({"allOf": [self._one_of(choices), own | {"allOf": []}]}, self._top)
        suggested = [] if self._attempt % 2 else own.get("examples") or [own.get("default")]
        if "const" in own:
            return own["const"]
        if values := [value for value in suggested if value is not None] or own.get("enum"):
            return self._one_of(values, position)
        kinds = sorted(types_of(own) - {"null"}) or list(types_of(own))
        match self._one_of(kinds or ["object" if own["properties"] or not depth else "string"]):
            case "object":
                return self._object(own, depth)
            case "array":
                return self._array(own, name, depth)
            case "string":
                return self._string(own, name + str(position or ""))
            case "integer" | "number" as kind:
                return _number(own, position + (1 if kind == "integer" else 1.5), whole=kind == "integer")
            case kind:
                return not position if kind == "boolean" else None

    def _one_of(self, choices: list[Any], position: int = 0) -> Any:
        return self._random.choice(choices) if self._attempt else choices[position % len(choices)]

    def _object(self, own: Schema, depth: int) -> dict[str, Any]:
        everything = depth < _FULL_DEPTH and self._attempt < _TRIES // 2
        names = dict.fromkeys([*(own["properties"] if everything else ()), *own["required"]])
        made = {name: self.value(own["properties"].get(name), name, depth + 1) for name in names}
        if is_geometry(own) and self._attempt % 4 != 3 and str(made.get("type")) in _COORDINATES:
            made["coordinates"] = _COORDINATES[made["type"]]
        return made

    def _array(self, own: Schema, name: str, depth: int) -> list[Any]:
        items = own.get("prefixItems") or own.get("items") or own.get("contains")
        nodes = items if isinstance(items, list) else [items]
        wanted = max(int(own.get("minItems", 0)), len(nodes) if depth < _FULL_DEPTH else 0)
        count = min(wanted, int(own.get("maxItems", wanted)), max(self._left, 0))
        return [self.value(nodes[min(n, len(nodes) - 1)], name, depth + 1, n) for n in range(count)]

    def _string(self, own: Schema, name: str) -> str:
        if own.get("format") in _FORMATS:
            return _FORMATS[own["format"]]
        # Repeats within repeats multiply. An open one is made at most 100 times.
        counts = [max(int(n or 100), 1) for n in re.findall(r"(\d{1,9})\}|[+*]|,\}", own.get("pattern", ""))]
        nested = re.search(r"\)[+*{]", own.get("pattern", ""))
        if "pattern" in own and (math.prod if nested else sum)(counts) <= _MOST_CHARACTERS * 10:
            with suppress(re.error, KeyError, ValueError, IndexError, RecursionError):
                return str(Xeger(self._random).xeger(own["pattern"]))
        shortest = int(min(own.get("minLength", 0), _MOST_CHARACTERS))
        return (name or "text").ljust(shortest, "x")[: int(own.get("maxLength", _MOST_CHARACTERS))]


def _number(own: Schema, wanted: float, *, whole: bool) -> float:
    def limits(*keywords: str) -> list[Decimal]:
        # In draft 4 an exclusive limit is a flag.
        return [Decimal(str(own[k])) for k in keywords if type(own.get(k)) in (int, float)]

    lows, highs = limits("minimum", "exclusiveMinimum"), limits("maximum", "exclusiveMaximum")
    value = Decimal(str(wanted))
    step = next(iter(limits("multipleOf")), Decimal(1) if whole else None)
    if lows and highs and not max(lows) < value < min(highs):
        value = (max(lows) + min(highs)) / 2
    elif lows and value <= max(lows):
        value = max(lows) + (step or 1)
    elif highs and value >= min(highs):
        value = min(highs) - (step or 1)
    value = round(value / step) * step if step else value
    return int(value) if whole else float(value)
