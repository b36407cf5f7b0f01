"""The Field Type Converter."""

from typing import Any

from headwater.flows.streamsets import java, terms
from headwater.flows.streamsets.draft import Draft
from headwater.flows.streamsets.export import Config, UntranslatableError
from headwater.flows.streamsets.java import FieldPath
from headwater.flows.streamsets.terms import Term, literal

_DATE_FORMATS = {
    "YYYY_MM_DD": "yyyy-MM-dd",
    "DD_MM_YYYY": "dd-MMM-yyyy",
    "YYYY_MM_DD_HH_MM_SS": "yyyy-MM-dd HH:mm:ss",
    "YYYY_MM_DD_HH_MM_SS_SSS": "yyyy-MM-dd HH:mm:ss.SSS",
    "YYYY_MM_DD_HH_MM_SS_SSS_Z": "yyyy-MM-dd HH:mm:ss.SSS Z",
    "YYYY_MM_DD_T_HH_MM_Z": "yyyy-MM-dd'T'HH:mm'Z'",
    "YYYY_MM_DD_T_HH_MM_SS_SSS_Z": "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'",
    "OTHER": "",
}
_NUMBERS = {"INTEGER": "integer", "LONG": "integer", "SHORT": "integer", "DOUBLE": "float", "FLOAT": "float"}
_NUMBERS |= {"DECIMAL": "decimal"}
_MOMENTS = {"DATETIME": "TIMESTAMP", "DATE": "DATE", "TIME": "TIME"}
_POINT_LANGUAGES = ("en", "ja", "zh", "ko", "th", "he", "iw", "hi")
# Those that also group by points. Spanish differs by country.
_COMMA_LOCALES = ("de,DE", "es,ES", "it,IT", "nl,NL", "pt,BR", "da,DK", "tr,TR", "el,GR", "ro,RO")


def converter(draft: Draft) -> None:
    draft.config.expect("convertBy", "BY_FIELD")
    for own in draft.config.each("fieldTypeConverterConfigs"):
        target = own.expect("targetType", *_NUMBERS, *_MOMENTS, "STRING", "BOOLEAN")
        paths = list(map(java.field_path, own.texts("fields")))
        if target in _NUMBERS:
            _to_numbers(draft, own, paths, _NUMBERS[target])
            continue
        change = _to_moment if target in _MOMENTS else _to_text if target == "STRING" else _to_flag
        for path in paths:
            draft.assign(path, change(draft, own, draft.field(path)))


def _to_numbers(draft: Draft, own: Config, paths: list[FieldPath], kind: str) -> None:
    locale = own.text("dataLocale", "en,US")
    if not (commas := locale in _COMMA_LOCALES) and locale.partition(",")[0] not in _POINT_LANGUAGES:
        raise UntranslatableError(f"the way that the locale {locale[:20]} writes numbers is not known")
    values = {path: draft.field(path) for path in paths}
    readable = [terms.as_text(value) for value in values.values() if value.kind in ("text", *terms.UNKNOWN)]
    # Convert would take a blank for null.
    if readable:
        blanks = f"'' IN ({', '.join(readable)})" if readable[1:] else f"{readable[0]} = ''"
        draft.check(f"({blanks}) IS NOT TRUE")
        draft.note("Text that only starts with a number, such as 12kg, is rejected. StreamSets reads 12.")
    spelling = f"decimal(38,{scale})" if kind == "decimal" and (scale := _scale(draft, own)) >= 0 else kind
    for path, value in values.items():
        plain = _plain_number(value, commas, whole=kind == "integer")
        if path[1:]:
            typed = "BIGINT" if kind == "integer" else "DOUBLE"
            draft.assign(path, Term(f"CAST({plain or terms.as_text(value)} AS {typed})", "float"))
        elif plain:
            draft.assign(path, Term(plain, "text"))
    names = [str(path[0]) for path in paths if not path[1:]]
    if names:
        settings: dict[str, Any] = {"fields": dict.fromkeys(names, spelling), "where_present": True}
        draft.add("convert", **settings, decimal_mark=".")
    draft.shape.kinds |= {name.lower(): "integer" if kind == "integer" else "float" for name in names}


def _plain_number(value: Term, commas: bool, *, whole: bool) -> str | None:
    """With a point for its decimal mark, and no fraction if it is to be whole. None if it is so already."""
    if value.kind == "moment":
        return f"epoch_ms({terms.moment(value)})"
    sql = written = terms.as_text(value)
    if commas and value.kind not in (*terms.NUMBERS, "flag"):
        sql = f"replace(replace({written}, '.', ''), ',', '.')"
        sql = sql if value.kind == "text" else f"if({terms.is_number(value)}, {written}, {sql})"
    if value.kind == "flag":
        return f"{value.sql}::INTEGER"
    if whole and value.kind != "integer":
        sql = rf"regexp_replace({sql}, '(\d)\.\d*\s*$', '\1')"
    return None if sql == written else sql


def _scale(draft: Draft, own: Config) -> int:
    if (scale := draft.context.number(own.text("scale", "-1"))) >= 0:
        own.expect("decimalScaleRoundingStrategy", "ROUND_UNNECESSARY")
    return scale


def _format(own: Config, *, reading: bool) -> str:
    form = own.choice("dateFormat", _DATE_FORMATS) or own.text("otherDateFormat")
    return literal(java.date_format(form, reading=reading))


def _to_moment(draft: Draft, own: Config, value: Term) -> Term:
    if value.kind == "moment":
        sql = terms.moment(value)
    elif value.kind in terms.NUMBERS:
        sql = f"epoch_ms(CAST({value.sql} AS BIGINT))"
    else:
        sql = f"strptime(trim({terms.as_text(value)}), {_format(own, reading=True)})"
        draft.note("Dates must fit their format whole, and be real: StreamSets takes 30 February for March.")
    if value.kind in terms.UNKNOWN:
        since_1970 = f"epoch_ms(CAST({terms.as_text(value)} AS BIGINT))"
        sql = f"if({terms.is_number(value)}, {since_1970}, {sql}::TIMESTAMP)"
    if value.kind == "any" and draft.shape.source == "table":
        sql = f"if({_is_moment(value)}, {terms.moment(value)}, {sql})"
    target = _MOMENTS[own.text("targetType")]
    plain = target == "TIMESTAMP" and "%z" not in sql
    return Term(sql if plain else f"{sql}::TIMESTAMP::{target}", "moment", nullable=True)


def _to_text(draft: Draft, own: Config, value: Term) -> Term:
    if own.flag("treatInputFieldAsDate") and value.kind in ("integer", *terms.UNKNOWN):
        value = Term(f"epoch_ms(CAST({terms.as_text(value)} AS BIGINT))", "moment")
    if value.kind != "moment" and (value.kind, draft.shape.source) != ("any", "table"):
        return Term(terms.as_text(value), "text", nullable=True)
    sql = f"strftime({terms.moment(value)}, {_format(own, reading=False)})"
    sql = sql if value.kind == "moment" else f"if({_is_moment(value)}, {sql}, {terms.as_text(value)})"
    return Term(sql, "text", nullable=True)


def _to_flag(draft: Draft, own: Config, value: Term) -> Term:
    written = terms.as_text(value)
    from_text, from_number = f"lower(trim({written})) = 'true'", f"trunc(CAST({written} AS DOUBLE)) != 0"
    if value.kind in terms.UNKNOWN:
        return Term(f"if({terms.is_number(value)}, {from_number}, {from_text})", "flag", nullable=True)
    return Term(f"({from_number if value.kind in terms.NUMBERS else from_text})", "flag", nullable=True)


def _is_moment(value: Term) -> str:
    return f"typeof({value.sql}) IN ('DATE', 'TIMESTAMP')"
