import hashlib

import pytest

import headwater
from tests.publish.values import AWKWARD, TYPED


def test_dataset_has_one_typed_column_a_field(built):
    columns = ", ".join(name.replace("-", "_") for name in TYPED)
    assert built.rows(f"select {columns} from places where entity = 1") == [tuple(TYPED.values())]


def test_blank_is_null(built):
    assert built.rows("select name, seats, opened, geometry from places where entity = 3") == [(None,) * 4]


def test_text_is_unchanged(built):
    assert built.api.query("select note from plain order by entity")["note"].to_list() == AWKWARD


def test_no_rows_still_has_its_columns(built):
    assert built.api.query("select entity, seats from empty").shape == (0, 2)


def test_fact_spans_the_workspace(built):
    assert built.rows("select distinct dataset from fact order by 1") == [("places",), ("plain",)]
    fact = hashlib.sha256("1:name:Café".encode()).hexdigest()
    assert built.rows("select fact, entity, value from fact where field = 'name'") == [(fact, 1, "Café")]


def test_issue_has_the_columns_of_the_sqlite_file(built):
    issues = built.api.query("select * from issue where field = 'seats'")
    assert issues.select(
        "dataset", "entity", "line_number", "entry_number", "issue_type", "value"
    ).rows() == [("places", 3, 4, 3, "invalid integer", "many")]
    assert {"end_date", "entry_date", "start_date", "resource", "message"} <= set(issues.columns)


def test_fact_leads_to_its_file_and_line(built):
    name = hashlib.sha256((built.root / "incoming/places.csv").read_bytes()).hexdigest()
    joined = "fact join headwater.fact_resource using (fact) join resource using (resource)"
    assert built.rows(f"select resource, line_number from {joined} where value = 'Café'") == [(name, 2)]


def test_every_listed_table_can_be_read(built):
    tables = built.rows(
        "select table_schema, table_name from information_schema.tables where table_catalog != 'temp'"
    )
    assert {name for schema, name in tables if schema == "main"} == {
        "places",
        "plain",
        "empty",
        "fact",
        "issue",
        "resource",
    }
    for schema, name in tables:
        assert built.api.query(f'select * from {schema}."{name}"').width


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM PLACES;",
        '-- a note\nwith p as (from "places") select count(*) from p',
        "select count(*) from places a join places b using (entity)",
    ],
)
def test_ways_to_write_a_select(built, sql):
    assert built.rows(sql) == [(3,)]


def test_repeated_column_names(built):
    assert built.rows("select 1 as a, 2 as a") == [(1, 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "select 1; select 2",
        "delete from places",
        "drop view places",
        "create table t as select 1",
        "set threads = 1",
    ],
)
def test_only_one_select_is_run(built, sql):
    with pytest.raises(headwater.UsageError, match="one SELECT"):
        built.api.query(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from '{}/own.csv'",
        "select * from read_text('{}/own.csv')",
        "select * from glob('{}/*')",
        "copy (select 1) to '{}/own.csv'",
        "attach '{}/new.db'",
        "export database '{}/dump'",
    ],
)
def test_query_reaches_no_file(built, tmp_path, sql):
    (own := tmp_path / "own.csv").write_text("a\n1\n")
    with pytest.raises(headwater.UsageError):
        built.api.query(sql.format(tmp_path))
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {own: "a\n1\n"}


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("selec 1", "syntax"),
        ("select * from plaices", "places"),
        ("select nme from places", "name"),
        ("select name::int from places", "Café"),
    ],
)
def test_mistake_is_explained(built, sql, said):
    with pytest.raises(headwater.UsageError, match=said):
        built.api.query(sql)


def test_before_any_build_the_remedy_is_to_build(site):
    with pytest.raises(headwater.UsageError, match="headwater build"):
        site.api.query("select * from fact")


def test_long_query_is_stopped(built):
    with pytest.raises(headwater.HeadwaterError, match=r"stopped after 0\.2 s"):
        built.api.query("select sum(hash(range)) from range(10000000000)", timeout=0.2)


@pytest.mark.parametrize(
    "value",
    [
        "timestamptz '2020-02-01 00:00+00'",
        "uuid()",
        "sum(seats)",
        "histogram(seats)",
    ],
)
def test_results_of_other_types(built, value):
    assert built.api.query(f"select {value} from places limit 1").shape == (1, 1)


@pytest.mark.parametrize("value", ["interval 1 day", "seen - seen", "age(opened, opened)"])
def test_result_may_be_an_interval(built, value):
    assert built.api.query(f"select {value} from places limit 1").shape == (1, 1)
