"""Stages that read and write files, and the data formats that other origins share."""

import re
from typing import Any

from headwater.flows.streamsets import el
from headwater.flows.streamsets.context import slug, unused
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.el import Node
from headwater.flows.streamsets.export import Config, UntranslatableError

_SEPARATORS = {"CSV": ",", "RFC4180": ",", "EXCEL": ",", "POSTGRES_CSV": ",", "TDF": "tab", "CUSTOM": ""}
_CLOCK = ("YYYY", "YY", "MM", "DD", "hh", "mm", "ss", "every", "time:now")
# Where a name has a part that changes from file to file.
_VARIES = "\ud802"


def add_origin(draft: Draft, config: Config, kind: str, **settings: Any) -> None:
    """With the steps that make its rows as StreamSets' are. `config` has dataFormat and dataFormatConfig."""
    form, detail = config.expect("dataFormat", "JSON", "DELIMITED"), config.below("dataFormatConfig.")
    detail.expect("removeCtrlChars", "false")
    if detail.text("compression", "NONE") != "NONE":
        draft.note("Of compressed files, only zip and gzip can be read.")
        detail.expect("filePatternInArchive", "*")
    charset = detail.text("charset", "UTF-8")
    settings["encoding"] = None if charset.upper() == "UTF-8" else charset
    if form == "JSON":
        records = detail.choice("jsonContent", {"MULTIPLE_OBJECTS": ".", "ARRAY_OBJECTS": None})
        draft.add(kind, **({"format": "json", "records": records} | settings))
    else:
        _add_delimited(draft, detail, kind, settings)


def _add_delimited(draft: Draft, detail: Config, kind: str, settings: dict[str, Any]) -> None:
    detail.expect("csvRecordType", "LIST_MAP")
    detail.expect("csvParser", "LEGACY_PARSER")
    detail.expect("csvSkipStartLines", "0")
    detail.expect("csvAllowExtraColumns", "false")
    if not (separator := detail.choice("csvFileFormat", _SEPARATORS)):
        detail.expect("csvCustomQuote", '"')
        detail.expect("csvEnableComments", "false")
        separator = detail.text("csvCustomDelimiter", "|").replace("\\t", "tab").replace("\t", "tab")
        draft.note("A quote within a cell must be doubled: an escape character is ordinary text.")
    if (nulls := detail.flag("parseNull")) and detail.text("nullConstant"):
        raise UntranslatableError("nullConstant makes a word null in every field, which has no equivalent")
    header = detail.expect("csvHeader", "NO_HEADER", "WITH_HEADER", "IGNORE_HEADER")
    draft.add(
        kind, **settings, format="csv", separator=separator, header=None if header != "NO_HEADER" else False
    )
    if header != "WITH_HEADER":
        draft.add("name", number_from=0)
    if header != "NO_HEADER":
        draft.note("Spaces around cells are trimmed, and the cells that a short line lacks are empty.")
    if not nulls:
        draft.add("keep", fields=["*"], fill="", description="Empty cells are empty text, as in StreamSets.")
    draft.shape.source, draft.shape.usual = "table" if nulls else "delimited", "text"


def directory(draft: Draft) -> None:
    config = draft.config.below("conf.")
    config.expect("initialFileToProcess", "")
    pattern = draft.context.fixed(config.text("filePattern", "*"))
    patterns = config.choice("pathMatcherMode", {"GLOB": _globs, "REGEX": _globs_of_regex})(pattern)
    folder = draft.context.fixed(config.text("spoolDir"))
    if "*" in folder:
        raise UntranslatableError("spoolDir is a pattern, and a flow reads one folder")
    settings: dict[str, Any] = {
        "path": draft.context.parameter("folder", folder or None, f"What {draft.name} reads.", path=True),
        "pattern": patterns if patterns[1:] else patterns[0],
        "subfolders": config.flag("processSubdirectories") or None,
        # One file is read once, and StreamSets then only waits.
        "watch": (bool(re.search(r"[*?\[]", "".join(patterns))) and not draft.finishes) or None,
    }
    lines = all(own.lower().endswith((".jsonl", ".ndjson")) for own in patterns)
    if lines and config.text("dataFormat") == "JSON":
        settings |= {"format": "jsonl", "records": None}
    add_origin(draft, config, "files", **settings)
    draft.shape.from_files = True
    if config.text("postProcessing", "NONE") != "NONE":
        draft.note("Files are left where they are, not archived or deleted. None is read twice.")
    if config.text("useLastModified") == "TIMESTAMP" and settings["watch"]:
        draft.note("Files that arrive together are read in the order of their names, not of their times.")


def _globs(pattern: str) -> list[str]:
    if pattern.count("{") > 1 or "\\" in pattern:
        raise UntranslatableError("filePattern has a backslash, or more than one {…}")
    if not (match := re.fullmatch(r"(.*)\{(.*)\}(.*)", pattern)):
        return [pattern]
    return [match[1] + own + match[3] for own in match[2].split(",")]


def _globs_of_regex(pattern: str) -> list[str]:
    parts = re.findall(r"\.[*+]|\\.|.", pattern.removeprefix("^").removesuffix("$"))
    same = {".*": "*", ".+": "?*", ".": "?", "\\.": ".", "\\-": "-", "\\d": "[0-9]"}
    if not all(part in same or re.fullmatch(r"[\w -]", part) for part in parts):
        raise UntranslatableError("filePattern is a regular expression that no pattern with * and ? equals")
    return ["".join(same.get(part, part) for part in parts)]


def raw_data(draft: Draft) -> None:
    config, wants, default = draft.config, draft.context.wants, None
    if data := config.text("rawData"):
        folder = f"flows/{draft.context.name}-data"
        taken = [name.rpartition(".")[0] for name in wants.files]
        ending = "json" if config.text("dataFormat") == "JSON" else "csv"
        default = f"{unused(f'{folder}/{draft.name}', taken)}.{ending}"
        wants.files[default] = data
        draft.note(f"Its data is now the file {default}.")
    about = f"The file, or folder of files, that {draft.name} reads."
    add_origin(draft, config, "files", path=draft.context.parameter("folder", default, about, path=True))
    draft.steps[0].pop("encoding", None)
    if not config.flag("stopAfterFirstBatch"):
        draft.note("The data is read once, where StreamSets sends it over and over.")


def local_files(draft: Draft) -> None:
    config = draft.config.below("configs.")
    detail = config.below("dataGeneratorFormatConfig.")
    ending = config.choice("dataFormat", {"JSON": "jsonl", "DELIMITED": "csv"})
    config.expect("fileType", "TEXT")
    config.expect("dirPathTemplateInHeader", "false")
    if "record:" in config.text("timeDriver"):
        raise UntranslatableError("timeDriver files rows by a time of their own, and turns late ones away")
    folder, dated, _ = draft.context.fixed(config.text("dirPathTemplate"), _varying).partition(_VARIES)
    folder = folder.rpartition("/")[0] if dated else folder
    prefix = slug(draft.context.fixed(config.text("uniquePrefix"), _varying).replace(_VARIES, ""), "sdc")
    name = f"{draft.context.name if prefix == 'sdc' else prefix}.{ending}"
    others = sum(key.startswith("output") for key in draft.context.wants.parameters)
    name = name.replace(".", f"-{others + 1}.") if others else name
    about = f"The folder that {draft.name} writes {name} in."
    output = draft.context.parameter("output", folder.rstrip("/") or ".", about, path=True)
    draft.add("file", path=f"{output}/{name}")
    draft.note(
        "Rows are appended to one file, not to a series of files" + " in dated folders" * bool(dated) + "."
    )
    _note_spelling(draft, config, detail, ending)


def _note_spelling(draft: Draft, config: Config, detail: Config, ending: str) -> None:
    if config.text("compression", "NONE") != "NONE" or detail.text("charset", "UTF-8").upper() != "UTF-8":
        draft.note("The file is in UTF-8, and is not compressed.")
    if "moment" in draft.shape.kinds.values() or draft.shape.source == "table":
        theirs = "as milliseconds since 1970" if ending == "jsonl" else "in Java's way"
        draft.note(f"Dates and times are written as ISO 8601 text, not {theirs}.")
    if ending == "jsonl" and detail.text("jsonMode") == "ARRAY_OBJECTS":
        draft.note("The file has one object a line, not an array.")
    if ending == "csv":
        if (detail.text("csvFileFormat", "CSV"), detail.text("csvHeader")) != ("CSV", "WITH_HEADER"):
            draft.note("The file has commas and a header line.")
        if detail.flag("csvReplaceNewLines") and detail.values.get("csvReplaceNewLinesString") is not None:
            draft.note("Line breaks within values are kept, in quotes.")


def _varying(node: Node) -> str | None:
    calls = {part.text for part in el.walk(node) if part.kind == "call"}
    if any(call.startswith("record:") for call in calls):
        raise UntranslatableError("the folder or the file's name depends on the row")
    return (
        _VARIES if any(call in _CLOCK or call.startswith(("sdc:", "pipeline:")) for call in calls) else None
    )
