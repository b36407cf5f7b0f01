from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from headwater import HeadwaterError, UsageError
from headwater.publish.database import session
from headwater.publish.database.session import QUERY_ROWS
from tests.publish.targets import TRICKY


def one(database, sql, **values):
    [(frame, columns)] = database.query(sql, values)
    return frame.rows(), {name: str(kind) for name, kind in columns.items()}


@pytest.fixture(autouse=True)
def filled(database, change):
    rows = [(n, text, date(2020, 1, 1 + n)) for n, text in enumerate(TRICKY)]
    database.commit("f", [change("t", "id:integer note:text day:date", rows)], {})


def test_values_are_bound(database):
    for number, text in enumerate([*TRICKY, "' OR ''='", "\\' OR 1=1 -- "]):
        found, _ = one(database, "SELECT id FROM t WHERE note = :note", note=text)
        assert found == ([(number,)] if text in TRICKY else [])
    sql = "SELECT id FROM t WHERE day > :day AND id < :n + :n AND :none IS NULL"
    assert one(database, sql, day=date(2020, 1, 3), n=2, none=None, unused=1)[0] == [(3,)]


def test_colons_and_signs_in_text_and_comments_are_left(database):
    sql = "/* :a; */ SELECT ':b; 100% ?' AS x, id FROM t -- :c\nWHERE id = :id; -- done"
    assert one(database, sql, id=1)[0] == [(":b; 100% ?", 1)]


def test_no_rows_still_have_types_and_twin_names_differ(database):
    rows, columns = one(database, "SELECT id, note, day, id FROM t WHERE id < 0")
    assert (rows, list(columns.values())) == ([], ["integer", "text", "date", "integer"])


def test_sums_are_numbers(database):
    assert one(database, "SELECT count(*), sum(id), avg(id) FROM t WHERE id < 4")[0] == [(4, 6, 1.5)]


def test_rows_come_in_batches_in_order(database):
    sql = "SELECT a.id FROM t a, t b, t c, t d ORDER BY a.id DESC"
    frames = [frame for frame, _ in database.query(sql, {})]
    assert (frames[0].height, sum(map(len, frames))) == (QUERY_ROWS, len(TRICKY) ** 4)
    assert (frames[0]["id"][0], frames[-1]["id"][-1]) == (len(TRICKY) - 1, 0)
    assert [frame.height for frame, _ in database.query(sql, {}, sample=True)] == [QUERY_ROWS]


def test_types_are_those_that_hold_every_batch(database, monkeypatch):
    monkeypatch.setattr(session, "QUERY_ROWS", 2)
    sql = "SELECT CASE WHEN id < 2 THEN NULL WHEN id < 4 THEN 7 WHEN id < 6 THEN 0.5 ELSE 0.125 END FROM t"
    frames = [frame for frame, _ in database.query(sql + " ORDER BY id", {})]
    assert pl.concat(frames).to_series()[:7].to_list() == [None, None, 7, 7, 0.5, 0.5, 0.125]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "SELECT 1; DROP TABLE t",
        "WITH gone AS (DELETE FROM t RETURNING id) SELECT * FROM gone",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "SELECT * FROM missing",
    ],
)
def test_a_query_changes_nothing(db, database, sql):
    with pytest.raises(HeadwaterError):
        one(database, sql)
    assert db.sql("SELECT count(*) FROM t") == [(len(TRICKY),)]


def test_a_placeholder_needs_a_value(database):
    with pytest.raises(UsageError, match="Did you mean 'since'"):
        one(database, "SELECT :sinse", since=1)


@pytest.mark.parametrize("db", ["postgresql"], indirect=True)
def test_postgresql_types(database):
    sql = """
        SELECT '2020-01-01 12:00+02'::timestamptz a, ARRAY[1, 2] b, 1.50::numeric c, '\\x00ff'::bytea d,
            'infinity'::date e, $$:it's$$ f, (ARRAY[7, 8])[1:1] g, 'NaN'::numeric h, true i"""
    [row], columns = one(database, sql)
    noon = datetime.fromisoformat("2020-01-01T10:00")
    assert row == (noon, "[1,2]", Decimal("1.5"), "00ff", "infinity", ":it's", "[7]", "NaN", True)
    assert " ".join(columns.values()) == "timestamp json decimal(38,1) text text text json text flag"


@pytest.mark.parametrize("db", ["mariadb"], indirect=True)
def test_mysql_types(db, database):
    db.sql(
        "SET sql_mode = ''",
        "CREATE TABLE odd (a bigint unsigned, b date, c time, d blob, e enum('x'), f bit(9), g tinyint(1))",
        "INSERT INTO odd VALUES (18446744073709551615, '0000-00-00', '30:00:00', x'00ff', 'x', 257, 7)",
    )
    [row], _ = one(database, 'SELECT *, "it\\"s :text" FROM odd # :comment')
    assert row == ("18446744073709551615", "0000-00-00", "30:00:00", "00ff", "x", 257, "7", 'it"s :text')


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_sqlite_cells_of_any_type(db, database):
    db.sql(
        "CREATE TABLE odd (a INTEGER, b INTEGER, c, d DECIMAL(5,1))",
        "INSERT INTO odd VALUES (1, 1, x'00ff', 1.25), ('many', 0.1 + 0.2, 'it''s', 2)",
    )
    assert one(database, "SELECT * FROM odd")[0] == [("1", 1, "00FF", 1.25), ("many", 0.1 + 0.2, "it's", 2)]
