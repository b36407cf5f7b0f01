"""Writes the pages in this folder from the code. tests/test_docs.py fails if they are out of date."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
from msgspec import inspect

from headwater.cli.app import _SECTIONS, app
from headwater.flows.editing.palette import Setting, Shape, _shape, palette
from headwater.flows.kinds import KINDS
from headwater.model.issues import ISSUE_TYPES, SEVERITIES
from headwater.model.profile import Profile
from headwater.workspace.declaration import Declaration, FieldDeclaration
from headwater.workspace.folder import WorkspaceSettings

COMMAND = "uv run python docs/reference/generate.py"
_COMMANDS = """\
`-C DIR` before a command names the workspace, and `--help` after it prints what is here. Data goes to stdout,
and progress and messages to stderr. The exit status is 0 for done (issues in the data included), 1 for
failed, and 2 for wrong usage or configuration. A command that has `--yes` shows a preview and asks before it
writes; off a terminal it only previews, unless it is given that."""
_STAGES = """\
The parts of a [flow](../flows.md). Each also takes `from`, `on-error` and `description`.
That page also says how [origins](../flows.md#origins), [stages](../flows.md#stages) and
[destinations](../flows.md#destinations) behave."""
_ISSUES = """\
The values of `issue_type` in the table [`issue`](../querying.md#sql) for datasets and flows. A place outside
the bounds gives `… out of bounds`, swapped coordinates `… flipped`, and a profile's guess at a CRS that
grid's name. [Harvests](../harvesting.md#what-a-harvest-changes) have a few of their own."""
_MODELS = {
    "A dataset": ("In [`datasets/NAME.yaml`](../datasets.md), beside `fields`.", Declaration),
    "A field": ("Under `fields`, where a type alone may stand for them all.", FieldDeclaration),
    "The workspace": ("In [`headwater.toml`](../workspace.md).", WorkspaceSettings),
    "A profile": ("In [`profiles/NAME.toml`](../workspace.md#profiles).", Profile),
}
# Each is known only so that it can be refused with a remedy, or is told of once at the top.
_UNLISTED = ("connections.NAME.password", "on-error")


def pages() -> dict[str, str]:
    made = {"commands": _commands(), "stages": _stages(), "settings": _settings(), "issues": _issues()}
    return {
        f"{name}.md": "\n\n".join([f"<!-- Made by `{COMMAND}`. -->", f"# {name.title()}", *parts]) + "\n"
        for name, parts in made.items()
    }


def _commands() -> Iterator[str]:
    yield _COMMANDS
    yield from _contents({title: names.split() for title, names in _SECTIONS.items()})
    root = click.Context(app, info_name="headwater")
    for title, names in _SECTIONS.items():
        yield f"## {title}"
        for name in names.split():
            yield from _command(click.Context(app.commands[name], root, name))


def _command(context: click.Context) -> Iterator[str]:
    command, path = context.command, context.command_path
    pieces = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### {path.removeprefix('headwater ')}"
    yield f"`{' '.join([path, *pieces])}`"
    yield from _paragraphs(command.help or "")
    rows = [
        (f"`{record[0]}`", record[1].replace("  [", " [") + " [repeatable]" * own.multiple)
        for own in command.params
        if (record := own.get_help_record(context))
    ]
    yield from _table(("Option", "Meaning"), rows)
    for name, below in getattr(command, "commands", {}).items():
        yield from _command(click.Context(below, context, name))


def _stages() -> Iterator[str]:
    groups = {
        f"{group.title()}s": [stage for stage in palette() if stage.group == group and stage.type in KINDS]
        for group in ("origin", "stage", "destination")
    }
    yield _STAGES
    yield from _contents({title: [stage.type for stage in stages] for title, stages in groups.items()})
    for title, stages in groups.items():
        yield f"## {title}"
        for stage in stages:
            yield f"### {stage.type}"
            yield stage.about
            yield from _settings_table(own for own in stage.settings if own.name != "description")


def _settings() -> Iterator[str]:
    yield "An endpoint's parameters are in [Collecting](../collecting.md#parameters)."
    for title, (place, model) in _MODELS.items():
        yield from (f"## {title}", place, *_settings_table(_shape(inspect.type_info(model)).settings))


def _issues() -> Iterator[str]:
    yield _ISSUES
    for severity in SEVERITIES:
        rows = [(f"`{name}`", own.meaning) for name, own in ISSUE_TYPES.items() if own.severity == severity]
        yield from (f"## {severity.title()}", *_table(("Type", "Meaning"), rows))


def _settings_table(settings: Iterable[Setting]) -> Iterator[str]:
    rows = (row for setting in settings for row in _rows(setting, setting.name))
    return _table(("Setting", "Takes", "Default", "Meaning"), list(dict.fromkeys(rows)))


def _rows(setting: Setting, name: str) -> Iterator[tuple[str, ...]]:
    shape = setting.shape
    inner = shape.item or shape
    if name not in _UNLISTED and (setting.help or not inner.settings):
        yield f"`{name}`", _takes(shape), "required" if setting.required else _default(setting), setting.help
    for own in inner.settings:
        yield from _rows(own, f"{name}{'.NAME' if shape.control == 'map' else ''}.{own.name}")


def _takes(shape: Shape) -> str:
    if shape.control == "choice":
        return ", ".join(f"`{choice}`" for choice in shape.choices)
    plain = {"code": "text", "short": "text or map", "variants": "map", "group": "map", "any": "list"}
    return plain.get(shape.control, shape.control)


def _default(setting: Setting) -> str:
    default = setting.default
    if not default or (setting.shape.item or setting.shape).settings:
        return ""
    return ", ".join(f"`{item}`" for item in (default if isinstance(default, list) else [default]))


def _contents(groups: dict[str, list[str]]) -> Iterator[str]:
    rows = [(title, ", ".join(f"[{name}](#{name})" for name in names)) for title, names in groups.items()]
    return _table(("Group", "Names"), rows)


def _paragraphs(text: str) -> Iterator[str]:
    """Click keeps the lines of a paragraph that starts with \\b."""
    for paragraph in re.split(r"\n\s*\n", text.strip()):
        first, *rest = map(str.strip, paragraph.splitlines())
        yield "\n".join(f"    {line}" for line in rest) if first == "\b" else _plain(" ".join([first, *rest]))


def _table(heading: tuple[str, ...], rows: list[tuple[str, ...]] | list[tuple[str, str]]) -> Iterator[str]:
    if rows:
        lines = (" | ".join(_plain(cell).replace("|", "\\|") for cell in row) for row in [heading, *rows])
        top, *body = (f"| {line} |" for line in lines)
        yield "\n".join([top, "|---" * len(heading) + "|", *body])


def _plain(text: str) -> str:
    """Outside backticks, nothing in the code's help is Markdown."""
    return re.sub(r"(`[^`]*`)|([*<\\])", lambda found: found[1] or f"\\{found[2]}", text)


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
