"""A translated flow as YAML that a person might have typed."""

import io
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from headwater.flows.streamsets.context import PARAMETER
from headwater.flows.streamsets.wiring import Body

_WIDTH = 110
_WORD = re.compile(r"[\w*. -]+")


def flow_text(
    heading: Iterable[str],
    description: str,
    parameters: Mapping[str, dict[str, Any]],
    fragments: Mapping[str, Body],
    body: Body,
) -> str:
    declared = {name: own["default"] if [*own] == ["default"] else own for name, own in parameters.items()}
    top = {"description": description, "parameters": declared}
    blocks = [_comment(heading) + _dumped({key: value for key, value in top.items() if value}, escape=False)]
    if fragments:
        inner = (f"{_dumped({name: None})}{_indented(_fragment(own))}" for name, own in fragments.items())
        blocks.append("fragments:\n" + _indented("\n".join(inner)))
    return "\n".join([*blocks, *_sections(body)])


def _fragment(body: Body) -> str:
    declared = [_dumped({"parameters": dict.fromkeys(body.parameters)})] if body.parameters else []
    return "".join([*declared, *_sections(body)])


def _sections(body: Body) -> list[str]:
    stages = (
        _comment(body.comments.get(name, ())) + _dumped({name: own}) for name, own in body.stages.items()
    )
    others = {"outputs": body.outputs, "layout": body.layout}
    return ["stages:\n" + _indented("".join(stages)), *(_dumped({k: v}) for k, v in others.items() if v)]


def _comment(texts: Iterable[str]) -> str:
    printable = ("".join(own if own.isprintable() else " " for own in text) for text in texts)
    return "".join(f"# {line}\n" for text in printable for line in textwrap.wrap(text, _WIDTH - 6))


def _indented(text: str) -> str:
    return re.sub(r"(?m)^(?=.)", "  ", text)


def _dumped(top: dict[str, Any], *, escape: bool = True) -> str:
    text, writer = io.StringIO(), YAML()
    # Folding would break lines of SQL at odd places.
    writer.width = 2**30
    writer.indent(mapping=2, sequence=4, offset=2)
    if top:
        writer.dump(_styled(top, escape), text)
    return text.getvalue()


def _styled(value: Any, escape: bool) -> Any:
    if isinstance(value, dict):
        return CommentedMap({_text(key, escape=False): _styled(own, escape) for key, own in value.items()})
    if isinstance(value, list):
        items = CommentedSeq(_styled(own, escape) for own in value)
        if len(str(value)) < _WIDTH - 10 and all(_WORD.fullmatch(str(own)) for own in value):
            items.fa.set_flow_style()
        return items
    return _text(value, escape=escape) if isinstance(value, str) else value


def _text(text: str, *, escape: bool) -> Any:
    """The user's own ${name} must not be taken for a parameter."""
    text = PARAMETER.sub(r"${\1}", re.sub(r"\$\{[\w-]+\}", r"$\g<0>", text) if escape else text)
    odd = not text.replace("\n", "").isprintable() or text != text.strip() or not text
    style = DoubleQuotedScalarString if odd else LiteralScalarString if "\n" in text else str
    return style(text)
