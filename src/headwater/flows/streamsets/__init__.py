"""Turns a StreamSets export into a flow."""

import os
import shlex
from pathlib import Path

import msgspec

from headwater.flows import library
from headwater.flows.streamsets.context import Context, slug
from headwater.flows.streamsets.export import Export, Pipeline, read_export
from headwater.flows.streamsets.wiring import Body, Remark, Wiring
from headwater.flows.streamsets.writing import flow_text
from headwater.model.errors import UsageError
from headwater.workspace.checks import NAME
from headwater.workspace.folder import WorkspaceFolder

_DISCARD = "ToErrorNullDTarget"


class Imported(msgspec.Struct, frozen=True):
    name: str
    # In the workspace.
    path: str
    # Each one's default, or None if it must be given.
    parameters: dict[str, str | None]
    # The variables to set, and what each is to hold.
    environment: dict[str, str]
    # The flow does not run while it has any.
    untranslated: list[Remark]
    notes: list[Remark]
    # None for a fragment, which does not run alone.
    command: str | None


def import_export(
    folder: WorkspaceFolder, export: str | os.PathLike[str], name: str | None, *, overwrite: bool
) -> Imported:
    source = Path(export)
    name = name or (source.stem if NAME.fullmatch(source.stem) else slug(source.stem, "imported"))
    library.check_name(name)
    found = read_export(source)
    pipeline, is_fragment = found.pipeline, found.pipeline_config is None
    wiring = Wiring(Context(name, pipeline), pipeline)
    body = wiring.body(pipeline.stages, leaving=_open_lanes(pipeline) if is_fragment else None)
    for stage in (*(pipeline.start_event_stages or ()), *(pipeline.stop_event_stages or ())):
        if stage.kind != _DISCARD:
            wiring.refuse(
                body, stage, "it runs when the pipeline starts or stops, and flows have no such step"
            )
    wants, general = wiring.context.wants, _general_notes(found)
    settings = [f"Set {variable} to {holds}." for variable, holds in wants.environment.items()]
    heading = [f"Imported from the StreamSets export {source.name}.", *general, *settings]
    text = flow_text(heading, pipeline.title or "", wants.parameters, wiring.fragments, body)
    if is_fragment and wiring.fragments:
        raise UsageError(f"{source} is a fragment that holds fragments. Import a pipeline that uses it.")
    kind = "fragments" if is_fragment else "flows"
    path = _path_for(folder.root, kind, name)
    _write(folder.root, {path: text} | wants.files, overwrite)
    defaults = {key: own.get("default") for key, own in wants.parameters.items()}
    return Imported(
        name,
        path,
        defaults,
        wants.environment,
        wiring.untranslated,
        [*(Remark("", "", "", note) for note in general), *wiring.notes],
        None if is_fragment else _command(name, defaults, body, wiring),
    )


def _open_lanes(pipeline: Pipeline) -> list[str]:
    taken = {lane for stage in pipeline.stages for lane in stage.input_lanes}
    return [lane for stage in pipeline.stages for lane in stage.output_lanes if lane not in taken]


def _general_notes(export: Export) -> list[str]:
    pipeline, notes = export.pipeline, []
    if errors := pipeline.error_stage:
        theirs = "discarded" if errors.kind == _DISCARD else f"sent to {errors.label}"
        notes.append(f"Error records are kept in headwater.rejected, not {theirs}.")
    if export.alerts:
        notes.append(f"Its rules and alerts ({export.alerts}) are not carried over.")
    if pipeline.own.get("rateLimit") not in (None, 0, "0", ""):
        notes.append("Its limit on records a second is not carried over.")
    return notes


def _path_for(root: Path, kind: str, name: str) -> str:
    held = library.paths_of(root, kind).get(name)
    return f"{kind}/{held.name if held and not library.is_built_in(held) else name + '.yaml'}"


def _write(root: Path, files: dict[str, str], overwrite: bool) -> None:
    for name in (name for name in files if (root / name).exists() and not overwrite):
        raise UsageError(f"{name} is there already. Give another --name, or --overwrite it.")
    for name, text in reversed(files.items()):
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.part")
        draft.write_bytes(text.encode())
        draft.replace(path)


def _command(name: str, defaults: dict[str, str | None], body: Body, wiring: Wiring) -> str:
    steps = [step for own in (body, *wiring.fragments.values()) for step in own.stages.values()]
    endless = any("every" in step or "watch" in step for step in steps)
    settings = [f"--set {key}={key.upper()}" for key, default in defaults.items() if default is None]
    return " ".join(["headwater run", shlex.quote(name), *settings, *["--once"] * endless])
