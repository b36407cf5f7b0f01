import json
from datetime import date, datetime, time
from decimal import Decimal

import polars as pl
import pytest

import headwater


def test_text_is_kept_as_it_is(site):
    rows = site.through('name,code,note\nNA,007,"a, ""b""\nc"\nnull,,-3.5312847\n')
    assert rows == [
        {"name": "NA", "code": "007", "note": 'a, "b"\nc'},
        {"name": "null", "code": None, "note": "-3.5312847"},
    ]


def test_fields_are_kept_renamed_and_removed_in_any_spelling(site):
    stages = [
        ("remove", {"fields": ["x_*"]}),
        ("rename", {"fields": {"bike_stands": "stands", "a": "b", "b": "a"}}),
        ("keep", {"fields": ["stands", "*"]}),
    ]
    [row] = site.through("A,B,Bike Stands,x_1,x_2\n1,2,3,4,5\n", *stages)
    assert list(row.items()) == [("stands", "3"), ("b", "1"), ("a", "2")]


def test_a_misspelt_field_is_an_issue_that_names_the_right_one(site):
    assert site.through("colour,size\nred,1\n", ("keep", {"fields": ["color"]})) == [{"color": None}]
    [(field, message)] = site.rows("select field, message from issue where issue_type = 'absent field'")
    assert field == "color"
    assert "Did you mean 'colour'?" in message


def test_headerless_lines_of_the_wrong_width_are_rejected(site):
    rows = site.through("1,a\n2\n3,c,extra\n4,d,,\n\n", ("name", {"fields": ["n", "letter"]}), header=False)
    assert sorted(row["n"] for row in rows) == ["1", "4"]
    assert [line for line, _ in site.rejected()] == [2, 3]


@pytest.mark.parametrize(
    ("kind", "cell", "value"),
    [
        ("integer", "200000000001", 200_000_000_001),
        ("integer", " 1,234 ", 1234),
        ("integer", "12.0", 12),
        ("float", "-3.5312847", -3.5312847),
        ("float", "1,5", 1.5),
        ("decimal(9,2)", "093301.00", Decimal("93301.00")),
        ("decimal", "0.123456789012345678", Decimal("0.123456789012345678")),
        ("flag", "Y", True),
        ("date", "31 March 2024", date(2024, 3, 31)),
        ("date", "0999-01-02", date(999, 1, 2)),
        ({"type": "date", "format": "%d.%m.%y"}, "01.02.24", date(2024, 2, 1)),
        ("time", "9:05 pm", time(21, 5)),
        ("time", "09:05:01.25", time(9, 5, 1, 250_000)),
        ("timestamp", "2024-03-31T01:30:00+02:00", datetime.fromisoformat("2024-03-30T23:30")),
        ("timestamp", "1463949003000", datetime.fromisoformat("2016-05-22T20:30:03")),
        (
            {"type": "timestamp", "format": "%Y%m%d %H%M%z"},
            "20240331 0130+0200",
            datetime.fromisoformat("2024-03-30T23:30"),
        ),
        ("url", "https://example.org/a b", "https://example.org/a%20b"),
        ("integer", " ", None),
    ],
)
def test_conversion(site, kind, cell, value):
    assert site.through([{"v": cell}], ("convert", {"fields": {"v": kind}})) == [{"v": value}]


@pytest.mark.parametrize(
    ("kind", "cell", "said"),
    [
        ("integer", "12.5", "not a whole number"),
        ("integer", "99999999999999999999", "above the most"),
        ("float", "nan", "not a number"),
        ("float", "1e999", "above the most"),
        ("decimal(9,2)", "1.239", "more digits"),
        ("decimal(3,2)", "10", "more digits"),
        ("latitude", "91", "above the most"),
        ("date", "01/02/2024", "set date-order"),
        ("date", "2024-02-30", "not a date"),
        ({"type": "date", "format": "%d.%m.%Y"}, "2024-02-01", "not a date"),
        ("json", "{", "not JSON"),
        ("geometry", "POINT (1)", "not a geometry"),
    ],
)
def test_a_bad_value_is_one_rejected_row_and_an_issue(site, kind, cell, said):
    rows = site.through([{"n": 1, "v": cell}, {"n": 2, "v": None}], ("convert", {"fields": {"v": kind}}))
    assert [row["n"] for row in rows] == [2]
    [(stage, file, line, row, reason)] = site.rejected('stage, file, line, "row", reason')
    assert (stage, file, line, json.loads(row)) == ("convert", "in.csv", 1, {"n": 1, "v": cell})
    assert said in reason
    assert site.rows("select dataset, field, value, line_number from issue") == [("test", "v", cell, 1)]


def test_a_file_settles_its_own_dates_and_decimals(site):
    site.write("in/a.csv", "d;n\n01/02/2024;1.234\n02/28/2024;0,5\n")
    rows = site.through(
        "d,n\n01/02/2024,1.234\n28/02/2024,0.5\n", ("convert", {"fields": {"d": "date", "n": "float"}})
    )
    assert [(row["d"].month, row["n"]) for row in rows] == [(1, 1234), (2, 0.5), (2, 1.234), (2, 0.5)]


def test_required_fields_and_null_words(site):
    stage = "convert", {"fields": {"n": "integer"}, "required": ["id"], "null_words": ["n/a"]}
    assert site.through("id,n\n1,N/A\n,2\n", stage) == [{"id": "1", "n": None}]
    assert site.rejected() == [(3, "id is required, and has no value.")]


def test_json_keeps_its_types(site):
    records = [
        {"i": 1, "f": 1, "b": True, "s": "1", "o": {"a": [1]}, "mixed": 1, "e": ""},
        {"f": 2.5, "mixed": "1A"},
    ]
    assert site.through(records) == [
        {"i": 1, "f": 1.0, "b": True, "s": "1", "o": '{"a": [1]}', "mixed": "1", "e": ""},
        {"i": None, "f": 2.5, "b": None, "s": None, "o": None, "mixed": "1A", "e": None},
    ]


def test_formulas_run_in_turn_and_a_failure_is_one_row(site):
    fields = {"twice": "n::integer * 2", "next": "twice + 1", "where": "_file || ':' || _line"}
    assert site.through("n\n2\nmany\n", ("compute", {"fields": fields})) == [
        {"n": "2", "twice": 4, "next": 5, "where": "in.csv:2"}
    ]
    [(line, reason)] = site.rejected()
    assert line == 3
    assert "many" in reason


def test_json_numbers_compare_as_numbers_and_an_odd_one_is_one_row(site):
    records = [{"a": 10, "b": 9}, {"a": 1, "b": 2}, {"a": "n/a", "b": 1}]
    assert [row["more"] for row in site.through(records, ("compute", {"fields": {"more": "a > b"}}))] == [
        True,
        False,
    ]
    assert [line for line, _ in site.rejected()] == [3]


def test_codes_that_look_like_numbers_still_compare_with_text(site):
    rows = site.through([{"c": 12}, {"c": 13}, {"c": "12A"}], ("compute", {"fields": {"is": "c = '12A'"}}))
    assert [row["is"] for row in rows] == [False, False, True]


def test_formulas_reach_into_json(site):
    rows = site.through(
        [{"p": {"lat": 1.5}}], ("compute", {"fields": {"lat": "(p->>'lat')::double", "l": "[1, 2]"}})
    )
    assert (rows[0]["lat"], rows[0]["l"]) == (1.5, "[1,2]")


@pytest.mark.parametrize(
    "formula",
    ["(select 1)", "1; drop table x", "1 from read_text('x')", "sum(1)", "n > 1", "unnest([1, 2])", "1, 2"],
)
def test_sql_that_is_not_about_one_row_is_a_mistake_in_the_flow(site, formula):
    with pytest.raises(headwater.ConfigError, match="in the stage 'compute'"):
        site.through("n\n1\n", ("compute", {"fields": {"x": formula}}))


def test_select_copies_a_row_to_every_lane_that_matches(site):
    site.write("in.csv", "n,m\n1,\n6,\n20,\n,x\n")
    site.flow("""
stages:
  origin: {type: files, path: in.csv}
  types: {type: convert, fields: {n: integer}}
  size: {type: select, lanes: {big: n > 5, even: n % 2 = 0 and n < 10}, default: rest}
  big: {type: table, from: size.big}
  evens: {type: table, from: even}
  bin: {type: trash, from: rest}
""")
    total = site.api.run("test").total
    assert (total.rows_in, total.added, total.written, total.trashed) == (4, 1, 3, 2)
    assert site.rows("select n from big") == [(6,), (20,)]
    assert site.rows("select n from evens") == [(6,)]


def test_with_no_default_an_unmatched_row_is_rejected(site):
    assert site.through("n\n1\n2\n", ("select", {"lanes": {"one": "n = '1'"}})) == [{"n": "1"}]
    assert site.rejected() == [(3, "No lane's condition holds.")]


def test_on_error(site):
    assert site.through("n\n1\nx\n", ("convert", {"fields": {"n": "integer"}, "on_error": "trash"})) == [
        {"n": 1}
    ]
    assert (site.ran.total.trashed, site.rejected()) == (1, [])
    with pytest.raises(headwater.HeadwaterError, match=r"more\.csv, line 3, stopped the stage 'convert'"):
        site.through(
            "n\n2\nx\n", ("convert", {"fields": {"n": "integer"}, "on_error": "stop"}), file="more.csv"
        )
    assert site.rows("from out") == [(1,)]


def test_nested_values_are_parsed_exploded_and_flattened(site):
    document = json.dumps({"stations": [{"id": 1, "at": {"x": 1.5}}, {"id": 2, "at": None}]}).replace(
        '"', '""'
    )
    stages = [
        ("parse-json", {"fields": ["doc"]}),
        ("explode", {"field": "doc.stations", "into": "s"}),
        ("flatten", {}),
    ]
    rows = site.through(f'city,doc\nLund,"{document}"\nLyon,{{}}\nNice,oops\n', *stages)
    assert [(row["city"], row["s_id"], row["s_at_x"]) for row in rows] == [
        ("Lund", 1, 1.5), ("Lund", 2, None), ("Lyon", None, None),
    ]  # fmt: skip
    assert (site.ran.total.added, site.ran.total.rejected) == (1, 1)


def test_masks(site, monkeypatch):
    monkeypatch.setenv("PEPPER", "key")
    stages = [
        ("mask", {"fields": ["a"]}),
        ("mask", {"fields": ["b"], "method": "characters", "show_last": 2}),
        ("mask", {"fields": ["c"], "method": "hash", "key_env": "PEPPER"}),
    ]
    rows = site.through("a,b,c\nsecret,123456,The quick brown fox jumps over the lazy dog\n,12,\n", *stages)
    assert [tuple(row.values()) for row in rows] == [
        ("***", "xxxx56", "f7bc83f430538424b13298e6aa6fb143ef4d59a14946175997479dbc2d1a3cd8"),
        (None, "xx", None),
    ]


def test_a_misspelt_mask_lets_nothing_through(site):
    with pytest.raises(headwater.ConfigError, match="Did you mean 'email'"):
        site.through("email\na@example.org\n", ("mask", {"fields": ["emial"]}))


@pytest.mark.parametrize(
    ("missing", "names"), [("keep", ["Oak", None]), ("trash", ["Oak"]), ("reject", ["Oak"])]
)
def test_lookup_in_a_file(site, missing, names):
    site.write("codes.csv", "Code;Name\n1;Oak\n1;Oak\n2;Ash\n")
    rows = site.through(
        [{"kind": 1}, {"kind": 9}],
        ("lookup", {"file": "codes.csv", "match": {"kind": "code"}, "missing": missing}),
    )
    assert [row["Name"] for row in rows] == names
    assert len(site.rejected()) == (missing == "reject")


def test_lookup_in_a_query_and_one_with_two_answers(site):
    query = "from (values (1, date '2024-01-02'), (2, null), (2, date '2024-01-03')) t (id, day)"
    with pytest.raises(headwater.ConfigError, match="different rows for 2"):
        site.through("n\n1\n", ("lookup", {"query": query, "match": {"n": "id"}}))
    rows = site.through("n\n1\n", ("lookup", {"query": query + " where id = 1", "match": {"n": "id"}}))
    assert rows == [{"n": "1", "day": date(2024, 1, 2)}]


def test_deduplicate_remembers_across_runs(site):
    stage = "deduplicate", {"key": ["a", "b"]}
    site.through("a,b,n\n1,23,first\n12,3,other\n1,23,again\n", stage)
    rows = site.through("b,a,n\n23,1,later\n,1,new\n", stage, file="more.csv")
    assert [row["n"] for row in rows] == ["first", "other", "new"]
    assert site.ran.total.trashed == 1


def test_reproject(site):
    stages = [
        ("reproject", {"x": "e", "y": "n", "crs": "EPSG:27700", "field": "point"}),
        ("compute", {"fields": {"degrees": "point"}}),
        ("reproject", {"field": "point", "to": "EPSG:27700"}),
    ]
    placed, nowhere = site.through("e,n,id\n651409.804,313177.450,1\n,,2\n651409,,3\nx,1,4\n", *stages)
    numbers = [float(n) for name in ("degrees", "point") for n in placed[name].strip("POINT ()").split()]
    assert numbers[:2] == pytest.approx([1.716074, 52.658008], abs=2e-6)
    assert numbers[2:] == pytest.approx([651409.804, 313177.450], abs=0.01)
    assert nowhere["point"] is None
    assert [line for line, _ in site.rejected()] == [4, 5]


def test_validate(site):
    schema = {"required": ["id"], "properties": {"id": {"type": "integer"}, "tags": {"maxItems": 1}}}
    site.write("schema.json", json.dumps(schema))
    records = [{"id": 1, "tags": []}, {"id": 2, "tags": [1, 2]}, {"tags": []}, {"id": 400}]
    stage = "validate", {"schema": "schema.json", "conditions": ["coalesce(id, 0) < 100"]}
    assert [row["id"] for row in site.through(records, stage)] == [1]
    reasons = [reason for _, reason in site.rejected()]
    assert ["tags" in reasons[0], '"id"' in reasons[1], "< 100" in reasons[2]] == [True] * 3


def test_a_schema_is_never_fetched(site, web):
    with pytest.raises(headwater.ConfigError, match="schema cannot be used"):
        site.through("n\n1\n", ("validate", {"schema": json.dumps({"$ref": web.at("/s", b"{}")})}))
    assert web.asked == []


def test_a_python_function_can_change_drop_and_fail_rows(site):
    def halve(frame, by):
        return frame.with_columns(half=pl.col("n").cast(pl.Int64) / int(by)).filter(pl.col("half") > 1)

    assert site.through("n\n2\nx\n8\n", ("python", {"function": halve, "options": {"by": 2}})) == [
        {"n": "8", "half": 4}
    ]
    assert (site.ran.total.trashed, [line for line, _ in site.rejected()]) == (1, [3])


def test_a_python_function_is_found_by_its_entry_point(site, tmp_path, monkeypatch):
    (info := tmp_path / "lib/shouting-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: shouting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[headwater.stages]\nshout = shouting:shout\n")
    (info.parent / "shouting.py").write_text(
        "def shout(f):\n return f.with_columns(f['a'].str.to_uppercase())"
    )
    monkeypatch.syspath_prepend(info.parent)
    assert site.through("a\nhi\n", ("python", {"function": "shout"})) == [{"a": "HI"}]


def test_json_text_among_numbers_stays_text(site):
    records = [{"z": 1, "f": True}, {"z": 2, "f": False}, {"Z": "007", "f": "no"}]
    rows = site.through(records, ("select", {"lanes": {"all": "z is not null"}}))
    assert [(row["z"], row["f"]) for row in rows] == [("1", "true"), ("2", "false"), ("007", "no")]


def test_a_json_number_has_a_point_whatever_the_custom(site):
    stage = "convert", {"fields": {"z": "float", "y": "float"}, "decimal_mark": ","}
    rows = site.through([{"z": 1.234, "y": 1.234}, {"z": "1,5"}, {"z": 2}], stage)
    assert [(row["z"], row["y"]) for row in rows] == [(1.234, 1.234), (1.5, None), (2, None)]


def test_a_mask_of_a_nested_value_lets_nothing_through(site):
    with pytest.raises(headwater.ConfigError, match="Flatten"):
        site.through([{"u": {"email": "a@example.org"}}], ("mask", {"fields": ["u.email"]}))


def test_rows_with_no_key_are_not_duplicates(site):
    assert len(site.through("id\n1\n2\n", ("deduplicate", {"key": ["idd"]}))) == 2


def test_an_unclosed_quote_is_a_rejected_row(site):
    assert site.through('a,b\n0,1\n1,"2\n3,4\n') == [{"a": "0", "b": "1"}]
    assert "never closed" in site.rejected()[0][1]


@pytest.mark.parametrize(("kind", "passed"), [("integer", [1, 2, 4]), ("string", [3, 5])])
@pytest.mark.parametrize("others", [[], ["x"] * 6])
def test_a_schema_tells_a_number_from_a_string_that_looks_like_one(site, kind, passed, others):
    records = [{"id": id_, "in": {"n": n}} for id_, n in enumerate([3, 4, "3", 5, "true", *others], 1)]
    schema = json.dumps({"properties": {"count": {"type": kind}}})
    stages = [("flatten", {}), ("rename", {"fields": {"in_n": "count"}}), ("validate", {"schema": schema})]
    rows = site.through(records, *stages, ("compute", {"fields": {"twice": "2 * id"}}), file="in.json")
    assert [row["id"] for row in rows if row["id"] <= 5] == passed
    assert list(rows[0]) == ["id", "count", "twice"]


def test_each_lane_is_counted(site):
    site.write("in/a.csv", "n\n1\n2\n3\n")
    site.flow("""
        stages:
          o: {type: files, path: in}
          s: {type: select, lanes: {one: n = '1', none: "false"}, default: rest}
          out: {type: table, from: [one, none, rest]}
    """)
    assert site.api.run("test").lanes == {"o": 3, "s.one": 1, "s.none": 0, "s.rest": 2}


@pytest.mark.parametrize("terms", [900, 5000])
def test_an_expression_that_is_nested_too_deeply_is_a_mistake(site, terms):
    with pytest.raises(headwater.ConfigError, match=r"nested|depth"):
        site.through("n\n1\n", ("validate", {"conditions": ["1" + "+1" * terms]}))


@pytest.mark.parametrize("kinds", [1, 3, 500])
def test_a_formula_of_one_word_gives_each_row_its_own_value_however_few_the_words(site, kinds):
    words = [*(str(n % kinds) for n in range(600)), "", "x", "0", ""]
    text = "n,word\n" + "".join(f"{n},{word}\n" for n, word in enumerate(words))
    rows = site.through(text, ("compute", {"fields": {"next": "coalesce(word::INTEGER + 1, -1)"}}))
    assert {int(row["n"]): row["next"] for row in rows} == {
        n: int(word) + 1 if word else -1 for n, word in enumerate(words) if word != "x"
    }
    [(line, reason)] = site.rejected()
    assert (line, "'x'" in reason) == (603, True)
