"""Field paths, and Java's regular expressions and date formats."""

import re
import warnings

from headwater.flows.streamsets.export import UntranslatableError

FieldPath = tuple[str | int, ...]

_STEP = re.compile(r"""/(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^/\[\]*?$]+))|\[([0-9]{1,9})\]""")
_REGEX_PART = re.compile(
    r"\\Q.*?(?:\\E|$)|\\u[0-9a-fA-F]{4}|\\.|\(\?<\w+>|\(\?[is]+[:)]|\(\?.|[*+?}]\+|&&|\[\^?\]?|.", re.DOTALL
)
_DATE_PART = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m", "dd": "%d"}
_DATE_CODES |= {"d": "%-d", "HH": "%H", "H": "%-H", "hh": "%I", "h": "%-I", "mm": "%M", "m": "%-M"}
_DATE_CODES |= {"ss": "%S", "s": "%-S", "SSS": "%g", "a": "%p", "EEE": "%a", "E": "%a", "EEEE": "%A"}
_OFFSETS = ("Z", "ZZ", "ZZZ", "ZZZZ", "ZZZZZ", "X", "XX", "XXX")


def field_path(text: str) -> FieldPath:
    """From `/a/'b c'[0]`. The first step is a field's name."""
    steps: list[str | int] = []
    at = 0
    while match := _STEP.match(text, at):
        name = match[3] or re.sub(r"\\(.)", r"\1", match[1] or match[2] or "")
        steps.append(int(match[4]) if match[4] else name)
        at = match.end()
    if at < len(text) or not steps or not isinstance(steps[0], str) or "" in steps or "*" in steps[0]:
        raise UntranslatableError(f"the path {text[:80] or '/'} is not that of one field")
    return tuple(steps)


def field_name(text: str) -> str:
    if len(path := field_path(text)) > 1:
        raise UntranslatableError(f"it works here only on top-level fields, and {text} is nested")
    return str(path[0])


def dotted(path: FieldPath) -> str:
    if any(isinstance(step, int) or "." in step for step in path):
        raise UntranslatableError("a path leads through a list, or through a name with a dot")
    return ".".join(map(str, path))


def regex(java: str) -> str:
    """One that means the same to Java, RE2 and Python."""
    parts, in_class = [], False
    for part in _REGEX_PART.findall(java):
        if part.startswith("\\Q"):
            part = re.escape(part[2:].removesuffix("\\E"))
        elif part.startswith("\\u") and len(part) > 2:
            part = re.escape(chr(int(part[2:], 16))) if part[2:4].lower() < "d8" else "\\u"
        elif part.startswith("(?<") and part.endswith(">") and not in_class:
            part = f"(?P{part[2:]}"
        elif _is_foreign(part, in_class):
            raise UntranslatableError(f"a regular expression uses {part}, which has no equivalent")
        in_class = part[:1] == "[" or (in_class and part != "]")
        parts.append(part)
    try:
        with warnings.catch_warnings(action="error"):
            re.compile("".join(parts), re.ASCII)
    except (re.error, FutureWarning, RecursionError, OverflowError) as error:
        raise UntranslatableError(f"a regular expression cannot be read ({error})") from None
    return "".join(parts)


def _is_foreign(part: str, in_class: bool) -> bool:
    if part[0] == "\\":
        return part[1:].isalnum() and part[1] not in "dDwWsSbBAtnrfx"
    if in_class:
        return part == "&&" or part[0] == "["
    return (len(part) == 2 and part[1] == "+") or (part.startswith("(?") and part[-1] not in ":)")


def replacement(java: str) -> str:
    """With \\1 for $1."""

    def part(match: re.Match[str]) -> str:
        if match[0] == "$":
            raise UntranslatableError("a replacement names a group, or has a stray $")
        return f"\\{match[1]}" if match[1] else match[0][-1].replace("\\", "\\\\")

    return re.sub(r"\$([0-9])|\\.?|\$", part, java, flags=re.DOTALL)


def date_format(java: str, *, reading: bool) -> str:
    """As DuckDB's strftime has it. Offsets are read alike, but written differently."""
    codes = _DATE_CODES | (dict.fromkeys(_OFFSETS, "%z") if reading else {})

    def code(match: re.Match[str]) -> str:
        if not match[1]:
            text = match[0][1:-1].replace("''", "'") or "'" if match[0][0] == "'" else match[0]
            return text.replace("%", "%%")
        if match[0] not in codes:
            raise UntranslatableError(f"a date format uses {match[0]}, which has no equivalent")
        return codes[match[0]]

    if not java:
        raise UntranslatableError("a date format is blank")
    return _DATE_PART.sub(code, java)
