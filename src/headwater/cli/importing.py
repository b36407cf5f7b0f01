"""`import`: flows from other tools."""

from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, option, pass_obj

import headwater
from headwater.cli.app import PATH, app, print_json, word_format
from headwater.cli.terminal import counted, say

if TYPE_CHECKING:
    from headwater.flows.streamsets import Imported


@app.group("import")
def importing() -> None:
    """Turn another tool's pipeline into a flow."""


@importing.command(short_help="Import a StreamSets export, as JSON or a zip.")
@argument("export", type=PATH)
@option("--name", metavar="NAME", help="The flow's name, if not that of the export's file.")
@option("--overwrite", is_flag=True, help="Replace a flow that has the name.")
@word_format
@pass_obj
def streamsets(root: Path, export: Path, name: str | None, overwrite: bool, form: str) -> None:
    """Write a StreamSets export, as JSON or a zip, to flows/NAME.yaml.

    Stages that cannot be translated are named, and the flow will not run until they are dealt with.
    """
    imported = headwater.Workspace(root).import_streamsets(export, name=name, overwrite=overwrite)
    print_json([imported]) if form == "json" else _report(imported)


def _report(imported: "Imported") -> None:
    what = "flow" if imported.command else "fragment"
    say(f"Wrote the {what} {imported.name} to {imported.path}.", bold=True, out=True)
    parameters = imported.parameters.items()
    _list("Parameters", [f"{k} (must be set)" if v is None else f"{k} = {v}" for k, v in parameters])
    _list("Environment variables to set", [f"{k}: {holds}" for k, holds in imported.environment.items()])
    _list("Notes", [f"{note.stage}: {note.text}" if note.stage else note.text for note in imported.notes])
    _list(
        f"{counted(len(imported.untranslated), 'stage')} could not be translated",
        [f'{own.stage} ("{own.label}", {own.instance}): {own.text}' for own in imported.untranslated],
        "yellow",
    )
    mend = f"replace each `type: untranslated` in {imported.path}, and then " * bool(imported.untranslated)
    use = f"add a stage with `type: fragment` and `use: {imported.name}` to a flow"
    say(f"\nNext: {mend}{imported.command or use}", out=True)


def _list(heading: str, lines: list[str], colour: str | None = None) -> None:
    if lines:
        say(f"\n{heading}:", colour, bold=True, out=True)
        say("\n".join(f"  {line}" for line in lines), colour, out=True)
