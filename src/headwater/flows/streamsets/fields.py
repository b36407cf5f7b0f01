"""Processors that change which fields a record has, and where."""

import re

from headwater.flows.streamsets import java, terms
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.export import UntranslatableError
from headwater.flows.streamsets.java import FieldPath
from headwater.flows.streamsets.terms import NULL, Term

_PLAIN_PATH = re.compile(r"(?:/[\w -]+|/'[^'\\*+?()\[\]]+'|\[[0-9]+\])+")
_TAKEN = {"TO_ERROR": "reject", "REPLACE": None, "CONTINUE": "skip"}
_LIFTED = "lifted"


def remover(draft: Draft) -> None:
    config = draft.config
    operation = config.expect(
        "filterOperation",
        "REMOVE",
        "KEEP",
        "REMOVE_NULL",
        "REMOVE_EMPTY",
        "REMOVE_NULL_EMPTY",
        "REMOVE_CONSTANT",
    )
    given = [draft.context.fixed(own) for own in config.texts("fields")]
    if operation in ("KEEP", "REMOVE"):
        # StreamSets' * is a whole step, or the end of a name.
        patterns = [own[1:] for own in given if re.fullmatch(r"/\w*\*", own)]
        paths = [java.field_path(own) for own in given if own[1:] not in patterns]
        (_keep if operation == "KEEP" else remove)(draft, paths, patterns)
        return
    draft.note("A field that is removed from only some rows is null in those.")
    for name in map(java.field_name, given if operation != "REMOVE_NULL" else ()):
        unwanted = terms.constant(config.text("constant") if operation == "REMOVE_CONSTANT" else "")
        value = draft.field((name,))
        draft.assign((name,), terms.choice([(f"{terms.as_text(value)} = {unwanted.sql}", NULL)], value))


def _keep(draft: Draft, paths: list[FieldPath], patterns: list[str]) -> None:
    if not (paths or patterns):
        raise UntranslatableError("it keeps no fields")
    members = [java.dotted(path) for path in paths if path[1:] and path[:1] not in paths]
    fields = list(dict.fromkeys([*(str(path[0]) for path in paths), *patterns]))
    draft.add("keep", fields=fields, members=members, missing="skip")


def remove(draft: Draft, paths: list[FieldPath], patterns: list[str] | None = None) -> None:
    fields = [*(path[0] for path in paths if not path[1:]), *(patterns or ())]
    if paths or fields:
        draft.add("remove", fields=fields, members=[java.dotted(path) for path in paths if path[1:]])


def renamer(draft: Draft) -> None:
    errors = draft.config.below("errorHandler.")
    missing = errors.choice("nonExistingFromFieldHandling", {"TO_ERROR": "reject", "CONTINUE": "skip"})
    taken = errors.choice("existingToFieldHandling", _TAKEN)
    names: dict[str, str] = {}
    patterns: dict[str, str] = {}
    for mapping in draft.config.each("renameMapping"):
        old, new = (draft.context.fixed(mapping.text(f"{end}FieldExpression")) for end in ("from", "to"))
        if not (old or new):
            continue
        if not _PLAIN_PATH.fullmatch(old):
            patterns[_name_pattern(old)] = java.replacement(_name_part(new))
        elif (paths := (java.field_path(old), java.field_path(new)))[0][1:] or paths[1][1:]:
            _move(draft, *paths, missing == "reject", taken)
        elif paths[0][0] in (*names, *names.values()) or paths[1][0] in names.values():
            raise UntranslatableError(f"more than one of its renamings involves {old} or {new}")
        else:
            names[str(paths[0][0])] = str(paths[1][0])
    if len(patterns) > 1 or any(re.fullmatch(p, n) for p in patterns for n in names):
        raise UntranslatableError("a field may fit more than one of its expressions")
    if missing == "reject" and names:
        _require(draft, list(names))
    if names or patterns:
        draft.add("rename", fields=names, patterns=patterns, missing=missing, taken=taken)
    kinds = draft.shape.kinds
    kinds |= {new.lower(): draft.shape.kind(old) for old, new in names.items()}
    if patterns and kinds:
        draft.shape.usual, draft.shape.kinds = "any", {}


def _require(draft: Draft, names: list[str]) -> None:
    """Only a flatten just above can still tell a member that is absent from one that is null."""
    above = draft.above
    if above and above["type"] == "flatten" and not draft.steps:
        above["required"] = names
    elif draft.shape.source == "other":
        draft.note("A row that lacks a field that others have is renamed with a null, not rejected.")


def _name_part(path: str) -> str:
    name = path[2:-1] if path[1:2] == path[-1:] == "'" else path[1:]
    if not path.startswith("/") or re.search("[/']", name) or not name:
        raise UntranslatableError(f"the expression {path[:80]} is not about top-level fields alone")
    return name


def _name_pattern(path: str) -> str:
    pattern = _name_part(path)
    if path[1] == "'":
        # StreamSets puts quotes around just those names that hold more than letters and digits.
        return r"(?=.*\W)" + java.regex(pattern.replace("|", r"\|"))
    return java.regex("[^/]+" if pattern == "*" else pattern)


def _move(draft: Draft, old: FieldPath, new: FieldPath, required: bool, taken: str | None) -> None:
    if taken == "skip" or old[: len(new)] == new or new[: len(old)] == old:
        raise UntranslatableError("it moves a field into or out of itself, or only if the new name is free")
    if required:
        draft.check(draft.exists(old))
    if taken:
        draft.check(f"{draft.field(new).sql} IS NULL")
    draft.assign(new, draft.field(old))
    remove(draft, [old])


def order(draft: Draft) -> None:
    config = draft.config.below("config.")
    config.expect("outputType", "LIST_MAP")
    names = list(map(java.field_name, config.texts("fields")))
    if defaults := config.choice("missingFieldAction", {"TO_ERROR": False, "USE_DEFAULT": True}):
        config.expect("dataType", "STRING")
        default = terms.constant(config.text("defaultValue"))
        for name in names:
            draft.assign((name,), terms.choice([(draft.exists((name,)), draft.field((name,)))], default))
    elif draft.shape.source == "other":
        draft.note("A row that lacks a field that others have gets a null, and is not rejected.")
    if others := config.choice("extraFieldAction", {"TO_ERROR": "reject", "DISCARD": None}):
        remove(draft, list(map(java.field_path, config.texts("discardFields"))))
    draft.add("keep", fields=names, missing=None if defaults else "reject", others=others)


def pivoter(draft: Draft) -> None:
    config, above = draft.config, draft.above
    draft.shape.forget()
    copies, new = config.flag("copyFields", default=True), config.text("newPath")
    config.expect("saveOriginalFieldName", "false")
    if config.text("listPath", "/") == "/" and above and above.get("records") == "." and new in ("", "/"):
        del above["records"]
        draft.note("The origin gives a row for each element of the array.")
        return
    path = java.field_path(config.text("listPath"))
    missing = config.choice("onStagePreConditionFailure", {"TO_ERROR": "reject", "CONTINUE": "trash"})
    manner = {"objects": True, "empty": "trash", "missing": missing}
    field = java.dotted(path) if path[1:] else path[0]
    if not copies or new == "/":
        draft.add("explode", field=field, into=_LIFTED, **manner)
        lift(draft)
    elif not new or java.field_path(new) == path:
        draft.add("explode", field=field, in_place=bool(path[1:]) or None, **manner)
    else:
        name = java.field_name(new)
        draft.assign((name,), draft.field(path))
        if config.flag("replaceListField", default=True) and name != path[0]:
            remove(draft, [path])
        draft.add("explode", field=name, **manner)


def flattener(draft: Draft) -> None:
    config = draft.config.below("config.")
    separator = config.values.get("nameSeparator", ".") and config.text("nameSeparator", ".")
    if not separator:
        raise UntranslatableError("nameSeparator is blank")
    if config.expect("flattenType", "ENTIRE_RECORD", "SPECIFIC_FIELDS") == "ENTIRE_RECORD":
        draft.add("flatten", separator=separator, arrays=True)
    else:
        _flatten_to_top(draft, separator)
    draft.shape.forget()


def _flatten_to_top(draft: Draft, separator: str) -> None:
    config = draft.config.below("config.")
    if config.flag("flattenInPlace", default=True) or config.text("flattenTargetField", "/") != "/":
        raise UntranslatableError("it flattens into a nested field; only the top level has an equivalent")
    taken = config.choice("collisionFieldAction", {"TO_ERROR": "reject", "OVERRIDE": None, "DISCARD": "skip"})
    for path in map(java.field_path, config.texts("fields")):
        draft.check(draft.exists(path))
        draft.assign((_LIFTED,), draft.field(path))
        if config.flag("removeFlattenedField", default=True):
            remove(draft, [path])
        draft.add("flatten", fields=[_LIFTED], separator=separator, arrays=True)
        draft.add("rename", patterns={re.escape(_LIFTED + separator) + "(.+)": r"\1"}, taken=taken)


def json_parser(draft: Draft) -> None:
    config = draft.config
    config.expect("removeCtrlChars", "false")
    source = draft.field(java.field_path(config.text("fieldPathToParse")))
    draft.check(f"{terms.as_text(source)} IS NOT NULL")
    parsed = Term(f"CAST({terms.as_text(source)} AS JSON)", "json")
    if (target := config.text("parsedFieldPath", "/")) != "/":
        draft.assign(java.field_path(target), parsed)
        return
    lift(draft, parsed)


def lift(draft: Draft, value: Term | None = None) -> None:
    """Makes an object the whole record: this one, or the one that the last step set aside."""
    if value:
        draft.assign((_LIFTED,), value)
    draft.add("keep", fields=[_LIFTED])
    draft.add("flatten", fields=[_LIFTED], depth=1, prefix=False)
    draft.shape.forget()
