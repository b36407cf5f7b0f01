"""Each processor, imported and run."""

import hashlib

import pytest

FILTER, PIVOT, RENAME = "FieldFilterDProcessor", "ListPivotDProcessor", "FieldRenamerDProcessor"
CONVERT, EVALUATE = "FieldTypeConverterDProcessor", "ExpressionDProcessor"
NESTED = [{"id": 1, "a": {"b": [{"x": 1}, {"x": 2}], "c": "k"}}]


def renames(*pairs, **errors):
    mapping = [{"fromFieldExpression": old, "toFieldExpression": new} for old, new in pairs]
    return {"renameMapping": mapping} | {f"errorHandler.{key}": value for key, value in errors.items()}


def converts(field, target, **others):
    return {"fieldTypeConverterConfigs": [{"fields": [field], "targetType": target, **others}]}


def sets(*pairs):
    return {"expressionProcessorConfigs": [{"fieldToSet": path, "expression": own} for path, own in pairs]}


def masks(kind, **others):
    return {"fieldMaskConfigs": [{"fields": ["/v"], "maskType": kind, **others}]}


def values(*cells):
    return [{"v": cell} for cell in cells]


CASES = {
    "remove nested": (NESTED, FILTER, {"fields": ["/id", "/a/b", "/no"]}, [{"a": {"c": "k"}}]),
    "keep nested": (
        NESTED,
        FILTER,
        {"filterOperation": "KEEP", "fields": ["/a/c", "/no"]},
        [{"a": {"c": "k"}}],
    ),
    "remove empty": (
        "v,w\n,1\nx,2",
        FILTER,
        {"filterOperation": "REMOVE_EMPTY", "fields": ["/v"]},
        [{"w": "1"}, {"v": "x", "w": "2"}],
    ),
    "pivot in place": (
        NESTED,
        PIVOT,
        {"listPath": "/a/b"},
        [{"id": 1, "a": {"b": {"x": n}, "c": "k"}} for n in (1, 2)],
    ),
    "pivot elsewhere": (
        NESTED,
        PIVOT,
        {"listPath": "/a/b", "newPath": "/e"},
        [{"id": 1, "a": {"c": "k"}, "e": {"x": n}} for n in (1, 2)],
    ),
    "pivot a map": (values({"p": 1, "q": 2}, [], 5), PIVOT, {"listPath": "/v"}, values(1, 2)),
    "pivot the document": ([values(1, 2)], PIVOT, {"listPath": "/"}, values(1, 2)),
    "flatten": (NESTED, "FieldFlattenerDProcessor", {}, [{"id": 1, "a.b.0.x": 1, "a.b.1.x": 2, "a.c": "k"}]),
    "flatten to the top": (
        NESTED,
        "FieldFlattenerDProcessor",
        {
            "config.flattenType": "SPECIFIC_FIELDS",
            "config.fields": ["/a"],
            "config.flattenInPlace": False,
            "config.flattenTargetField": "/",
        },
        [{"id": 1, "b.0.x": 1, "b.1.x": 2, "c": "k"}],
    ),
    "rename odd names": ("a b,c\n1,2", RENAME, renames(("/'(.*)'", "/odd")), [{"odd": "1", "c": "2"}]),
    "rename what is absent": ("a\n1", RENAME, renames(("/b", "/c")), []),
    "rename onto a field": ("a,b\n1,2", RENAME, renames(("/a", "/b")), []),
    "rename over a field": (
        "a,b\n1,2",
        RENAME,
        renames(("/a", "/b"), existingToFieldHandling="REPLACE"),
        [{"b": "1"}],
    ),
    "rename unless taken": (
        "a,b\n1,2",
        RENAME,
        renames(("/a", "/b"), existingToFieldHandling="CONTINUE"),
        [{"a": "1", "b": "2"}],
    ),
    "rename out of a map": (
        [{"a": {"c": "k", "d": 1}}],
        RENAME,
        renames(("/a/c", "/c")),
        [{"a": {"d": 1}, "c": "k"}],
    ),
    "order": (
        [{"a": 1, "b": 2, "c": 3}, {"a": 1, "b": 2, "d": 4}],
        "FieldOrderDProcessor",
        {"config.fields": ["/b", "/a"], "config.discardFields": ["/c"]},
        [{"b": 2, "a": 1}],
    ),
    "parse into a field": (
        values('{"k": 1}', "{", None),
        "JsonParserDProcessor",
        {"fieldPathToParse": "/v", "parsedFieldPath": "/v"},
        values({"k": 1}),
    ),
    "parse the record": (
        values('{"k": 1}'),
        "JsonParserDProcessor",
        {"fieldPathToParse": "/v", "parsedFieldPath": "/"},
        [{"k": 1}],
    ),
    "evaluate in turn": (
        values({"k": "z"}),
        EVALUATE,
        sets(("/k", "${record:value('/v/k')}"), ("/k", "${record:value('/k')}!"), ("/v/n", "${1}")),
        [{"v": {"k": "z", "n": 1}, "k": "z!"}],
    ),
    "text like a parameter": (
        values(1),
        EVALUATE,
        sets(("/v", "${'$${url} \\'#: '}")),
        values("$${url} '#: "),
    ),
    "to integer": (
        'v,w\n12.7,\n"1,234",\nx,\n,1',
        CONVERT,
        converts("/v", "INTEGER"),
        [{"v": 12, "w": ""}, {"v": 1234, "w": ""}],
    ),
    "to double in Germany": (
        values("1.234,5"),
        CONVERT,
        converts("/v", "DOUBLE", dataLocale="de,DE"),
        values(1234.5),
    ),
    "to double within": (values({"k": "1.5"}), CONVERT, converts("/v/k", "DOUBLE"), values({"k": 1.5})),
    "to flag": ("v\nTRUE\nyes", CONVERT, converts("/v", "BOOLEAN"), values(True, False)),
    "to text": (values(5), CONVERT, converts("/v", "STRING"), values("5")),
    "to date": (
        values("03-Feb-2001", "soon"),
        CONVERT,
        converts("/v", "DATE", dateFormat="DD_MM_YYYY"),
        values("2001-02-03"),
    ),
    "milliseconds to date": (values(86_400_000), CONVERT, converts("/v", "DATE"), values("1970-01-02")),
    "mask fixed": (values("ab"), "FieldMaskDProcessor", masks("FIXED_LENGTH"), values("x" * 10)),
    "mask variable": (values("ab"), "FieldMaskDProcessor", masks("VARIABLE_LENGTH"), values("xx")),
    "mask custom": (values("12345"), "FieldMaskDProcessor", masks("CUSTOM", mask="#x-#"), values("1x-4")),
    "hash": (
        values("é", None),
        "FieldHasherDProcessor",
        {"hasherConfig.inPlaceFieldHasherConfigs": [{"sourceFieldsToHash": ["/v"], "hashType": "SHA256"}]},
        values(hashlib.sha256("é".encode()).hexdigest()),
    ),
    "replace some": (
        values("NA", "b"),
        "FieldReplacerDProcessor",
        {"conf.rules": [{"fields": "/v[${f:value() == 'NA'}]", "replacement": "?"}]},
        values("?", "b"),
    ),
    "replace nulls": (
        [{"v": None, "w": 1}, {"v": "a", "w": 2}],
        "FieldValueReplacerDProcessor",
        {
            "nullReplacerConditionalConfigs": [
                {"fieldsToNull": ["/w"], "condition": "${record:value('/w') > 1}"}
            ],
            "fieldsToReplaceIfNull": [{"fields": ["/v"], "newValue": "-"}],
        },
        [{"v": "-", "w": 1}, {"v": "a"}],
    ),
    "look up": (
        values("a", "z"),
        "LocalLookupDProcessor",
        {
            "conf.values": [{"key": "a", "value": "Awl"}],
            "conf.lookups": [{"keyExpr": "${record:value('/v')}", "outputFieldPath": "/n"}],
        },
        [{"v": "a", "n": "Awl"}, {"v": "z"}],
    ),
    "generate": (
        values({"k": [1]}),
        "JsonGeneratorDProcessor",
        {"fieldPathToSerialize": "/v", "outputFieldPath": "/v"},
        values('{"k":[1]}'),
    ),
    "split": (
        values("a, b,c", "a"),
        "SplitterDProcessor",
        {"fieldPath": "/v", "separator": ", ?", "fieldPathsForSplits": ["/x", "/y"]},
        [{"x": "a", "y": "b,c"}],
    ),
    "required and preconditions": (
        [{"v": 1}, {"w": 2}, {"v": 3}],
        "IdentityProcessor",
        {"stageRequiredFields": ["/v"], "stageRecordPreconditions": ["${record:value('/v') < 2}"]},
        values(1),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_rows(exports, case):
    data, kind, settings, expected = CASES[case]
    assert exports.through(data, kind, settings) == expected


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        ("GroovyDProcessor", {}, "GroovyDProcessor"),
        (FILTER, {"fields": ["/a[*]/b"]}, "/a[*]/b"),
        (FILTER, {"fields": "oops"}, "not a list"),
        (RENAME, renames(("/a", "/b"), existingToFieldHandling="APPEND_NUMBERS"), "APPEND_NUMBERS"),
        (CONVERT, {"convertBy": "BY_TYPE"}, "BY_TYPE"),
        (CONVERT, converts("/v", "DATE", dateFormat="OTHER", otherDateFormat="yyyy ww"), "ww"),
        (EVALUATE, sets(("/v", "${record:attribute('topic')}")), "topic"),
        (EVALUATE, sets(("/v", "${UNKNOWN}")), "UNKNOWN"),
        ("DeDupDProcessor", {"timeWindowSecs": 60}, "forgets"),
    ],
)
def test_what_would_differ_is_untranslated(exports, kind, settings, said):
    assert said in exports.refusal(kind, settings)


def test_errors_are_handled_as_the_stage_says(exports):
    exports.through("v\n1\nx", CONVERT, converts("/v", "LONG") | {"stageOnRecordError": "DISCARD"})
    total = exports.last.total
    assert (total.written, total.trashed, total.rejected) == (1, 1, 0)


def test_constants_are_parameters_and_stay_text(exports):
    settings, hostile = sets(("/v", "${GREETING}")), "'); --"
    given = {"constants": {"GREETING": "hello"}, "parameters": {"GREETING": hostile}}
    assert exports.through(values(1), EVALUATE, settings, **given) == values(hostile)


def test_headerless_cells_are_numbered_from_zero(exports):
    origin = exports.raw("a,b", {"dataFormatConfig.csvHeader": "NO_HEADER"})
    swap = exports.stage(EVALUATE, sets(("/0", "${record:value('/1')}")))
    assert exports.run(origin, swap, exports.sink()) == [{"0": "b", "1": "b"}]
