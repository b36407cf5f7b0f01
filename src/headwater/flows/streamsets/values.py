"""Processors that change values."""

import re

from headwater.flows.streamsets import java, terms
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.export import Config, UntranslatableError
from headwater.flows.streamsets.fields import lift, remove
from headwater.flows.streamsets.java import FieldPath
from headwater.flows.streamsets.terms import NULL, Term, literal

_HASHES = {"MD5": "md5", "SHA1": "sha1", "SHA256": "sha256", "SHA2": "sha256"}
# Attributes that steer later stages, though no expression reads them.
_STEERING = re.compile(r"sdc\..*|jdbc\..*|filename")


def evaluator(draft: Draft) -> None:
    config = draft.config
    for own in config.each("expressionProcessorConfigs"):
        target, expression = own.text("fieldToSet"), own.text("expression")
        whole = re.fullmatch(r"""\$\{\s*record:value\((['"])(/[^()]*)\1\)\s*\}""", expression)
        if not target or (whole and whole[2] == target):
            continue
        if target == "/" and whole:
            lift(draft, draft.field(java.field_path(whole[2])))
            continue
        if re.fullmatch("'[^$]*'", expression):
            draft.note(f"{target} keeps the quotes of {expression[:40]}, as it does in StreamSets.")
        draft.assign(java.field_path(target), draft.term(expression))
    for own in (*config.each("headerAttributeConfigs"), *config.each("fieldAttributeConfigs")):
        if _STEERING.fullmatch(name := own.text("attributeToSet")):
            raise UntranslatableError(f"it sets the attribute {name}, and rows here have none")
        if name:
            draft.note(f"The attribute {name} is not set. Any stage that reads it is untranslated.")


def replacer(draft: Draft) -> None:
    config = draft.config.below("conf.")
    required = config.choice("onStagePreConditionFailure", {"CONTINUE": False, "TO_ERROR": True})
    for rule in (rule for rule in config.each("rules") if rule.text("fields")):
        # As in /a[${f:value() == 'x'}].
        filtered = re.fullmatch(r"(.*?)\[(\$\{.*\})\]", rule.text("fields"), re.DOTALL)
        path = java.field_path(filtered[1] if filtered else rule.text("fields"))
        old = draft.field(path)
        new = NULL if rule.flag("setToNull") else draft.term(rule.text("replacement"), old)
        if filtered:
            fits = terms.flag(draft.term(filtered[2], old))
            draft.check(fits if required else "true")
            new = terms.choice([(fits, new)], old)
        elif required:
            draft.check(draft.exists(path))
        elif draft.shape.source == "other" and new != NULL:
            draft.note(
                f"A row that lacks {rule.text('fields')} is taken to have a null there, and gets a value."
            )
        draft.assign(path, new)


def value_replacer(draft: Draft) -> None:
    config = draft.config
    if any(own.texts("fieldNames") for own in config.each("fieldsToConditionallyReplace")):
        raise UntranslatableError("fieldsToConditionallyReplace has no equivalent")
    nulling = [own for own in config.each("nullReplacerConditionalConfigs") if own.texts("fieldsToNull")]
    targets = [(own.text("condition"), path) for own in nulling for path in own.texts("fieldsToNull")]
    if any(path in condition for at, (_, path) in enumerate(targets) for condition, _ in targets[at + 1 :]):
        raise UntranslatableError("a condition reads a field that it has already made null")
    for condition, name in targets:
        path = java.field_path(name)
        draft.assign(path, terms.choice([(draft.condition(condition or "true"), NULL)], draft.field(path)))
    for own in config.each("fieldsToReplaceIfNull"):
        for path in map(java.field_path, own.texts("fields")):
            old, new = draft.field(path), draft.context.fixed(own.text("newValue"))
            draft.assign(path, terms.choice([(terms.is_null(old), _like(old, new, draft))], old))
    draft.note("A row that lacks one of its fields is taken to have a null there, and is not rejected.")


def _like(old: Term, new: str, draft: Draft) -> Term:
    """A null from JSON is text to StreamSets. Any other has the type of its field."""
    if old.kind == "text" or (old.kind in terms.UNKNOWN and draft.shape.source != "table"):
        return terms.constant(new)
    if old.kind in terms.NUMBERS and re.fullmatch(r"-?[0-9]{1,18}", new):
        return Term(new, old.kind)
    raise UntranslatableError("the value for a null takes its field's type, which the export does not show")


def static_lookup(draft: Draft) -> None:
    config = draft.config.below("conf.")
    table = {own.text("key"): draft.context.fixed(own.text("value")) for own in config.each("values")}
    for own in config.each("lookups"):
        key, path = terms.text(draft.term(own.text("keyExpr"))), java.field_path(own.text("outputFieldPath"))
        cases = [(f"{key} = {literal(known)}", terms.constant(value)) for known, value in table.items()]
        if cases:
            draft.assign(path, terms.choice(cases, draft.field(path)))


def json_generator(draft: Draft) -> None:
    value = terms.as_json(draft.field(java.field_path(draft.config.text("fieldPathToSerialize"))))
    draft.check(f"json_type({value}) IN ('OBJECT', 'ARRAY')")
    draft.assign(
        java.field_path(draft.config.text("outputFieldPath")), Term(f"json({value})::VARCHAR", "text")
    )


def masker(draft: Draft) -> None:
    for own in (own for own in draft.config.each("fieldMaskConfigs") if own.texts("fields")):
        fields = [name[1:] if name == "/*" else java.field_name(name) for name in own.texts("fields")]
        match own.expect("maskType", "VARIABLE_LENGTH", "FIXED_LENGTH", "CUSTOM", "REGEX"):
            case "VARIABLE_LENGTH":
                draft.add("mask", fields=fields, method="characters")
            case "FIXED_LENGTH":
                draft.add("mask", fields=fields, text="x" * 10)
            case "CUSTOM":
                draft.add("mask", fields=fields, method="template", text=own.text("mask"))
            case _:
                groups = [draft.context.number(group) for group in own.text("groupsToShow").split(",")]
                pattern = java.regex(own.text("regex"))
                draft.add(
                    "mask",
                    fields=fields,
                    method="pattern",
                    pattern=pattern,
                    show_groups=groups,
                    unmatched="keep",
                )
                draft.note("A value that the pattern does not fit is left in the clear, as in StreamSets.")
        if any(draft.shape.kind(name) != "text" for name in fields):
            draft.note("A value that is not text is masked, where StreamSets rejects its row.")
        draft.shape.kinds |= {name.lower(): "text" for name in fields}


def hasher(draft: Draft) -> None:
    config = draft.config.below("hasherConfig.")
    config.expect("recordHasherConfig.hashEntireRecord", "false")
    required = draft.config.choice("onStagePreConditionFailure", {"TO_ERROR": True, "CONTINUE": False})
    for own in config.each("inPlaceFieldHasherConfigs"):
        for path in map(java.field_path, own.texts("sourceFieldsToHash")):
            draft.assign(path, _hash(draft, own, path, required))
    for own in (own for own in config.each("targetFieldHasherConfigs") if own.texts("sourceFieldsToHash")):
        [source, *others] = own.texts("sourceFieldsToHash")
        if others or not own.text("targetField"):
            raise UntranslatableError("it hashes several fields as one, or into an attribute")
        draft.assign(
            java.field_path(own.text("targetField")), _hash(draft, own, java.field_path(source), required)
        )


def _hash(draft: Draft, own: Config, path: FieldPath, required: bool) -> Term:
    value, config = draft.field(path), draft.config.below("hasherConfig.")
    if value.kind in terms.UNKNOWN:
        draft.check(f"coalesce(json_type({terms.as_json(value)}), 'NULL') IN ('VARCHAR', 'NULL')")
        draft.note(
            "A value that is not text is rejected, since StreamSets hashes the bytes of its Java type."
        )
    elif value.kind != "text":
        raise UntranslatableError("it hashes the bytes of a Java number or date")
    if required:
        draft.check(f"{terms.as_text(value)} IS NOT NULL")
    hashed = terms.as_text(value)
    if config.flag("useSeparator"):
        hashed += f" || chr({ord(config.text('separatorCharacter', chr(0))[0])})"
    return Term(f"{own.choice('hashType', _HASHES)}({hashed})", "text", nullable=True)


def splitter(draft: Draft) -> None:
    config = draft.config
    config.expect("tooManySplitsAction", "TO_LAST_FIELD")
    source = java.field_path(config.text("fieldPath"))
    targets = list(map(java.field_path, config.texts("fieldPathsForSplits")))
    separator, whole = java.regex(config.text("separator", " ")), terms.as_text(draft.field(source))
    if re.fullmatch(separator, "") or not targets:
        raise UntranslatableError("its separator may be nothing at all, or it has no fields to fill")
    pieces = f"string_split_regex({whole}, {literal(separator)})"
    enough = f"len({pieces}) >= {len(targets)}"
    lead = literal(f"^(?:(?s:.*?)(?:{separator})){{{len(targets) - 1}}}")
    rest = f"regexp_replace({whole}, {lead}, '')"
    if config.choice("onStagePreConditionFailure", {"TO_ERROR": True, "CONTINUE": False}):
        draft.check(enough)
    else:
        rest = f"if({enough}, {rest}, NULL)"
    parts = zip(targets, [*(f"{pieces}[{n}]" for n in range(1, len(targets))), rest], strict=True)
    # The others are cut from the source, so it is set last.
    for path, sql in sorted(parts, key=lambda part: part[0] == source):
        draft.assign(path, Term(sql, "text", nullable=True))
    if config.choice("originalFieldAction", {"REMOVE": True, "KEEP": False}):
        remove(draft, [source])
