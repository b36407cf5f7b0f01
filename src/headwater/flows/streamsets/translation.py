"""Each type of StreamSets stage, and what becomes of it."""

import json
from collections.abc import Callable

from headwater.flows import kinds
from headwater.flows.stage import SettingError
from headwater.flows.streamsets import converter, fields, files, http, java, jdbc, onesait, routing, values
from headwater.flows.streamsets.context import PARAMETER
from headwater.flows.streamsets.draft import Draft, Step
from headwater.flows.streamsets.export import Stage, UntranslatableError
from headwater.model.errors import ConfigError
from headwater.workspace import yaml

TRASH, DEDUPLICATOR = "NullDTarget", "DeDupDProcessor"
TRANSLATORS: dict[str, Callable[[Draft], None]] = {
    "HttpClientDSource": http.http_client,
    "SpoolDirDSource": files.directory,
    "RawDataDSource": files.raw_data,
    "JdbcDSource": jdbc.query_consumer,
    "SelectorDProcessor": routing.selector,
    DEDUPLICATOR: routing.deduplicator,
    "IdentityProcessor": routing.identity,
    "DelayProcessor": routing.delay,
    "FieldFilterDProcessor": fields.remover,
    "FieldRenamerDProcessor": fields.renamer,
    "FieldOrderDProcessor": fields.order,
    "ListPivotDProcessor": fields.pivoter,
    "FieldFlattenerDProcessor": fields.flattener,
    "JsonParserDProcessor": fields.json_parser,
    "ExpressionDProcessor": values.evaluator,
    "FieldReplacerDProcessor": values.replacer,
    "FieldValueReplacerDProcessor": values.value_replacer,
    "LocalLookupDProcessor": values.static_lookup,
    "JsonGeneratorDProcessor": values.json_generator,
    "FieldMaskDProcessor": values.masker,
    "FieldHasherDProcessor": values.hasher,
    "SplitterDProcessor": values.splitter,
    "FieldTypeConverterDProcessor": converter.converter,
    "JdbcLookupDProcessor": jdbc.lookup,
    "JdbcDTarget": jdbc.producer,
    "LocalFileSystemDTarget": files.local_files,
    onesait.DESTINATION: onesait.destination,
    TRASH: routing.trash,
    "ToErrorDTarget": routing.to_error,
}
_ON_ERROR = {"TO_ERROR": None, "DISCARD": "trash", "STOP_PIPELINE": "stop"}


def on_error(stage: Stage) -> str:
    return str(stage.own.get("stageOnRecordError") or "TO_ERROR")


def translate(draft: Draft) -> None:
    """Fills the draft with steps that the flow's loader will take, or raises UntranslatableError."""
    config = draft.config
    if draft.stage.kind not in TRANSLATORS:
        raise UntranslatableError(f"the stage {draft.stage.kind} has no equivalent")
    draft.check(*(draft.exists(java.field_path(own)) for own in config.texts("stageRequiredFields")))
    draft.check(*map(draft.condition, config.texts("stageRecordPreconditions")))
    TRANSLATORS[draft.stage.kind](draft)
    if not draft.steps:
        draft.add("keep", fields=["*"])
    manner = config.choice("stageOnRecordError", _ON_ERROR)
    for step in draft.steps:
        _check(step)
        if manner and step["type"] != "trash":
            step["on-error"] = manner


def _check(step: Step) -> None:
    # An address will do for any parameter.
    text = PARAMETER.sub("http://host", json.dumps(step, ensure_ascii=False))
    try:
        yaml.parse(text, "", "").convert(kinds.kind(step["type"]), "type", "description").check()
    except (ConfigError, SettingError) as error:
        raise UntranslatableError(f"as a {step['type']} stage, {error.problem[:200]}") from None
