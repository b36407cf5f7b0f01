"""A StreamSets export: the file, and the settings of its stages."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from headwater.model.errors import UsageError
from headwater.model.limits import MIB, STAGES

T = TypeVar("T")
_Pixels = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]

EXPORT_BYTES = 64 * MIB
_REMEDY = "Export the pipeline from Data Collector or Control Hub as JSON, or as a zip."


class UntranslatableError(Exception):
    """A stage has no faithful translation. The message says why, and never repeats a secret."""


class _Part(msgspec.Struct, rename="camel"):
    pass


class _Setting(_Part):
    name: str = ""
    value: Any = None


class _Configured(_Part, kw_only=True):
    configuration: list[_Setting] | None = None

    @property
    def own(self) -> dict[str, Any]:
        return {setting.name: setting.value for setting in self.configuration or ()}


class _Drawing(_Part):
    label: str | None = None
    description: str | None = None
    x_pos: _Pixels | None = None
    y_pos: _Pixels | None = None


class Stage(_Configured):
    instance_name: str
    stage_name: str
    input_lanes: list[str] = []
    output_lanes: list[str] = []
    event_lanes: list[str] | None = None
    services: list[_Configured] | None = None
    ui_info: _Drawing | None = None

    @property
    def kind(self) -> str:
        """Its Java class, such as SelectorDProcessor. One that is not StreamSets' own keeps its package."""
        own = self.stage_name.startswith("com_streamsets_")
        return self.stage_name.rpartition("_")[2] if own else self.stage_name

    @property
    def label(self) -> str:
        return (self.ui_info and self.ui_info.label) or self.instance_name

    @property
    def settings(self) -> "Config":
        return Config({k: v for part in (*(self.services or ()), self) for k, v in part.own.items()})


class Pipeline(_Configured):
    """Also one use of a fragment."""

    stages: list[Stage]
    title: str | None = None
    fragments: list["Pipeline"] | None = None
    fragment_id: str | None = None
    fragment_instance_id: str | None = None
    error_stage: Stage | None = None
    start_event_stages: list[Stage] | None = None
    stop_event_stages: list[Stage] | None = None

    @property
    def copies(self) -> list["Pipeline"]:
        return [inner for copy in self.fragments or () for inner in (copy, *copy.copies)]


class _Rules(_Part):
    metrics_rule_definitions: list[dict[str, Any]] | None = None
    data_rule_definitions: list[dict[str, Any]] | None = None
    drift_rule_definitions: list[dict[str, Any]] | None = None


class Export(_Part):
    pipeline_config: Pipeline | None = None
    pipeline_fragment_config: Pipeline | None = None
    pipeline_rules: _Rules | None = None

    @property
    def pipeline(self) -> Pipeline:
        found = self.pipeline_config or self.pipeline_fragment_config
        assert found
        return found

    @property
    def alerts(self) -> int:
        lists = msgspec.structs.astuple(self.pipeline_rules or _Rules())
        return sum(bool(rule.get("enabled")) for rules in lists for rule in rules or ())


class Config:
    """Settings by name. Any may be absent, and an empty list may also be null or [{}]."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def below(self, prefix: str) -> "Config":
        return Config({k.removeprefix(prefix): v for k, v in self.values.items() if k.startswith(prefix)})

    def text(self, name: str, default: str = "") -> str:
        if isinstance(value := self.values.get(name), list | dict):
            raise UntranslatableError(f"{name} is not text")
        return (
            default if value in (None, "") else str(value).lower() if isinstance(value, bool) else str(value)
        )

    def flag(self, name: str, default: bool = False) -> bool:
        return self.choice(name, {"true": True, "false": False}, str(default).lower())

    def texts(self, name: str) -> list[str]:
        return [Config({name: item}).text(name) for item in self._list(name)]

    def each(self, name: str) -> list["Config"]:
        if not all(isinstance(item, dict) for item in self._list(name)):
            raise UntranslatableError(f"{name} is not a list of settings")
        return list(map(Config, self._list(name)))

    def choice(self, name: str, known: Mapping[str, T], default: str = "") -> T:
        """What its value stands for. The default is otherwise the first that is known."""
        if (value := self.text(name, default or next(iter(known)))) not in known:
            raise UntranslatableError(f"{name} is {value[:60]}, which has no equivalent")
        return known[value]

    def expect(self, name: str, *allowed: str) -> str:
        return self.choice(name, {value: value for value in allowed})

    def _list(self, name: str) -> list[Any]:
        if not isinstance(value := self.values.get(name) or [], list):
            raise UntranslatableError(f"{name} is not a list")
        return [item for item in value if item]


def read_export(path: Path) -> Export:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    try:
        found = [export for data in _documents(path) if (export := _parsed(data))]
    except (ValueError, RecursionError, RuntimeError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UsageError(f"{path} is not a StreamSets export ({error}). {_REMEDY}") from None
    # Control Hub packs a pipeline's fragments beside it, though the pipeline holds copies of them.
    found = [export for export in found if export.pipeline_config] or found
    if len(found) > 1:
        raise UsageError(f"{path} holds {len(found)} exports. Unpack it, and import them one at a time.")
    if not found or not found[0].pipeline.stages:
        raise UsageError(f"{path} holds no StreamSets pipeline with stages. {_REMEDY}")
    if sum(len(part.stages) for part in (found[0].pipeline, *found[0].pipeline.copies)) > STAGES:
        raise UsageError(f"{path} has more than {STAGES:,} stages. Split the pipeline.")
    return found[0]


def _documents(path: Path) -> list[bytes]:
    too_large = UsageError(f"{path} holds more than {EXPORT_BYTES // MIB} MiB. Is it the right file?")
    if not zipfile.is_zipfile(path):
        if path.stat().st_size > EXPORT_BYTES:
            raise too_large
        return [path.read_bytes()]
    with zipfile.ZipFile(path) as packed:
        members = [
            member
            for member in packed.infolist()
            if member.filename.lower().endswith(".json") and not Path(member.filename).name.startswith(".")
        ]
        if sum(member.file_size for member in members) > EXPORT_BYTES:
            raise too_large
        return list(map(packed.read, members))


def _parsed(data: bytes) -> Export | None:
    top = msgspec.json.decode(data.decode(json.detect_encoding(data)))
    if not isinstance(top, dict):
        return None
    if "stages" in top:
        top = {"pipelineFragmentConfig" if top.get("fragmentId") else "pipelineConfig": top}
    export = msgspec.convert(top, Export, strict=False)
    return export if export.pipeline_config or export.pipeline_fragment_config else None
