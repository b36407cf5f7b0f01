"""What literals mean: whether one is well formed, and how two compare."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from headwater.linked.terms import LANG_STRING, STRING, XSD, Term, literal

_INTEGERS: dict[str, tuple[int | None, int | None]] = {
    "integer": (None, None),
    "nonNegativeInteger": (0, None),
    "positiveInteger": (1, None),
    "nonPositiveInteger": (None, 0),
    "negativeInteger": (None, -1),
}
for _name, _bits in {"byte": 8, "short": 16, "int": 32, "long": 64}.items():
    _INTEGERS[_name] = (-(2 ** (_bits - 1)), 2 ** (_bits - 1) - 1)
    _INTEGERS[f"unsigned{_name.title()}"] = (0, 2**_bits - 1)

_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)"
_FLOAT = rf"{_DECIMAL}(?:[eE][+-]?\d+)?|[+-]?INF|NaN"
_YEAR, _MONTH, _DAY = r"(?P<year>-?(?:\d{4}|[1-9]\d{4,11}))", r"(?P<month>\d\d)", r"(?P<day>\d\d)"
_DATE = f"{_YEAR}-{_MONTH}-{_DAY}"
_TIME = r"(?P<time>(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?|24:00:00(?:\.0+)?)"
_ZONE = r"(?P<zone>Z|[+-](?:(?:0\d|1[0-3]):[0-5]\d|14:00))"
_MONTHS = r"(?:(?P<Y>\d+)Y)?(?:(?P<M>\d+)M)?"
_SECONDS = r"(?:(?P<D>\d+)D)?(?:T(?=\d)(?:(?P<h>\d+)H)?(?:(?P<m>\d+)M)?(?:(?P<s>\d+(?:\.\d+)?)S)?)?"
_WIDEST_ZONE = 14 * 3600
_RESPELT = tuple(f'"^^<{XSD}{name}>' for name in ("double", "float", "integer"))


class Value(NamedTuple):
    """Values of one kind can be compared."""

    kind: str
    least: Any
    # Later than `least` for a time with no zone, or a number of months.
    most: Any = None


def _integer(least: int | None, most: int | None, found: re.Match[str]) -> Value | None:
    number = Decimal(found[0])
    too_far = (least is not None and number < least) or (most is not None and number > most)
    return None if too_far else Value("number", number)


def _moment(kind: str, found: re.Match[str]) -> Value | None:
    parts = found.groupdict()
    # The calendar repeats every 400 years, and Python's has only the years 1 to 9999.
    cycles, year = divmod(int(parts.get("year", 2000)), 400)
    try:
        day = date(year + 400, int(parts.get("month", 1)), int(parts.get("day", 1))).toordinal()
    except ValueError:
        return None
    hour, minute, second = map(Decimal, parts.get("time", "0:0:0").split(":"))
    seconds = (cycles * 146_097 + day) * 86_400 + hour * 3600 + minute * 60 + second
    if (zone := parts["zone"]) is None:
        return Value(kind, seconds - _WIDEST_ZONE, seconds + _WIDEST_ZONE)
    offset = 0 if zone == "Z" else int(zone[:3]) * 3600 + int(zone[0] + zone[4:]) * 60
    return Value(kind, seconds - offset)


def _duration(found: re.Match[str]) -> Value:
    years, months, days, hours, minutes, seconds = (
        Decimal(found.groupdict().get(part) or 0) for part in "YMDhms"
    )
    months += 12 * years
    seconds += ((days * 24 + hours) * 60 + minutes) * 60
    sign = -1 if found[0][0] == "-" else 1
    if not months:
        return Value("duration", sign * seconds)
    whole, rest = divmod(months, 12)
    ends = (sign * (seconds + 86_400 * (whole * a + rest * b)) for a, b in ((365, 28), (366, 31)))
    return Value("duration", *sorted(ends))


_Reader = Callable[[re.Match[str]], Value | None]
_FORMS: dict[str, tuple[str, _Reader]] = {
    **{name: (r"[+-]?\d+", partial(_integer, *bounds)) for name, bounds in _INTEGERS.items()},
    "decimal": (_DECIMAL, lambda found: Value("number", Decimal(found[0]))),
    "double": (_FLOAT, lambda found: Value("number", float(found[0]))),
    "float": (_FLOAT, lambda found: Value("number", float(found[0]))),
    "boolean": ("true|false|1|0", lambda found: Value("boolean", found[0] in ("true", "1"))),
    "dateTime": (f"{_DATE}T{_TIME}{_ZONE}?", partial(_moment, "dateTime")),
    "dateTimeStamp": (f"{_DATE}T{_TIME}{_ZONE}", partial(_moment, "dateTime")),
    "date": (f"{_DATE}{_ZONE}?", partial(_moment, "date")),
    "time": (f"{_TIME}{_ZONE}?", partial(_moment, "time")),
    "gYear": (f"{_YEAR}{_ZONE}?", partial(_moment, "gYear")),
    "gYearMonth": (f"{_YEAR}-{_MONTH}{_ZONE}?", partial(_moment, "gYearMonth")),
    "gMonth": (f"--{_MONTH}{_ZONE}?", partial(_moment, "gMonth")),
    "gMonthDay": (f"--{_MONTH}-{_DAY}{_ZONE}?", partial(_moment, "gMonthDay")),
    "gDay": (f"---{_DAY}{_ZONE}?", partial(_moment, "gDay")),
    "duration": (f"-?P(?=.{{2,60}}$){_MONTHS}{_SECONDS}", _duration),
    "yearMonthDuration": (f"-?P(?=.{{2,60}}$){_MONTHS}", _duration),
    "dayTimeDuration": (f"-?P(?=.{{2,60}}$){_SECONDS}", _duration),
    **{
        name: (pattern, lambda found: Value("text", found[0]))
        for name, pattern in {
            "hexBinary": "(?:[0-9a-fA-F]{2})*",
            "base64Binary": r"(?:(?:[A-Za-z0-9+/] ?){4})*(?:(?:[A-Za-z0-9+/] ?){2}[A-Za-z0-9+/=] ?=)?",
            "language": "[a-zA-Z]{1,8}(?:-[a-zA-Z0-9]{1,8})*",
            "normalizedString": r"[^\t\r\n]*",
            "token": r"(?:[^\t\r\n ]+(?: [^\t\r\n ]+)*)?",
        }.items()
    },
}
_DATATYPES = {f"<{XSD}{name}>": form for name, form in _FORMS.items()}


def value_of(term: Term) -> Value | None:
    """None for a node, or for a literal that its datatype does not allow."""
    if (found := literal(term)) is None:
        return None
    if found.datatype == STRING:
        return Value("text", found.text)
    if found.datatype == LANG_STRING:
        return Value(f"@{found.language}", found.text) if found.language else None
    if found.datatype not in _DATATYPES:
        return Value(found.datatype, found.text)
    pattern, read = _DATATYPES[found.datatype]
    matched = re.fullmatch(pattern, found.text, re.ASCII)
    return read(matched) if matched else None


def compare(left: Value | None, right: Value | None) -> int | None:
    """-1, 0 or 1, or None if neither is known to come first."""
    if left is None or right is None or left.kind != right.kind:
        return None
    first, second = left.least, right.least
    if (left.most is None) != (right.most is None):
        if (first if left.most is None else left.most) < second:
            return -1
        return 1 if first > (second if right.most is None else right.most) else None
    if isinstance(first, float) or isinstance(second, float):
        first, second = float(first), float(second)
    return -1 if first < second else 1 if first > second else 0 if first == second else None


def canonical(term: Term) -> Term:
    """One spelling for each double and integer: parsers write 25.0 as 2.5E1, too."""
    if term.endswith(_RESPELT) and (value := value_of(term)):
        return f'"{value.least or abs(value.least)}"^^{term.rpartition("^^")[2]}'
    return term
