import json
import random
from datetime import datetime
from decimal import Decimal

import pytest

from headwater import HeadwaterError
from headwater.publish.database.commit import STAGED_ROWS
from tests.publish.targets import EVERY_TYPE, FULL_ROW, TRICKY, columns_of, tables_of

PAIR, ID = "id:integer note:text", ("id",)
MANY = [(n, f"n{n}") for n in range(STAGED_ROWS)]
servers = pytest.mark.parametrize("db", ["postgresql", "mariadb"], indirect=True)
postgresql_only = pytest.mark.parametrize("db", ["postgresql"], indirect=True)
mariadb_only = pytest.mark.parametrize("db", ["mariadb"], indirect=True)


@pytest.fixture
def commit(database, change):
    return lambda *args, views=None, **settings: database.commit(
        "f", [change(*args, **settings)], views or {}
    )


def rows(database, sql):
    return [row for frame, _ in database.query(sql, {}) for row in frame.rows()]


def test_every_type_comes_back_as_it_went(database, commit):
    assert (database.columns("t"), database.marks("f", "t")) == (None, {})
    blank = (1, *[None] * 10)
    # The second time, they pass through a temporary table.
    for _ in range(2):
        commit("t", EVERY_TYPE, [FULL_ROW, blank], key=ID)
        assert database.columns("t") == columns_of(EVERY_TYPE)
        nulls, full = rows(database, "SELECT * FROM t ORDER BY id")
        assert (nulls, full[:9], full[10]) == (blank, FULL_ROW[:9], FULL_ROW[10])
        assert json.loads(full[9]) == json.loads(FULL_ROW[9])


def test_text_and_keys_are_exact(db, commit):
    for _ in range(2):
        commit("t", "k:text v:text", [*((text, text) for text in TRICKY), ("null", None)], key=("k",))
    commit("t", "k:text v:text", [("a", "new")], key=("k",), deletes=[("A",), ("absent",)])
    wanted = {text: text for text in TRICKY if text != "A"} | {"a": "new", "null": None}
    assert dict(db.sql("SELECT k, v FROM t")) == wanted


def test_one_column_of_empty_text_and_nulls(db, commit):
    commit("t", "v:text", [("",), (None,), ("",)])
    assert sorted(db.sql("SELECT v FROM t"), key=str) == [("",), ("",), (None,)]


def test_awkward_names_stay_names(database, commit):
    table, spec = 'it\'s "a" `t`; %s {x}', 'order:integer a"b:text c`d%:text {e}:text'
    for note in "xy":
        commit(table, spec, [(1, note, "c", "e")], key=("order",), marks={"it's \\": "'"}, deletes=[(2,)])
    assert database.columns(table) == columns_of(spec)
    assert database.marks("f", table) == {"it's \\": "'"}


def test_any_run_of_commits_gives_what_a_dict_would(db, commit):
    chance, wanted = random.Random(4), {}
    keys = [(n, text) for n in range(4) for text in ("a", "A", "a ")]
    for step in range(25):
        chosen, clear = chance.sample(keys, chance.randint(0, 8)), chance.random() < 0.15
        deletes, given = chosen[::3], {key: step for key in chosen if key not in chosen[::3]}
        settings = {"key": ("n", "k"), "deletes": deletes, "clear": clear, "batch_size": 2}
        commit("t", "n:integer k:text v:integer", [(*key, v) for key, v in given.items()], **settings)
        wanted = {key: v for key, v in wanted.items() if not clear and key not in deletes} | given
        assert sorted(db.sql("SELECT * FROM t")) == sorted((*key, v) for key, v in wanted.items())


def test_columns_are_added_and_widened_under_a_view(db, commit):
    views = {"v": "SELECT id, n FROM t"}
    commit("t", "id:integer n:integer", [(1, 1)], views=views)
    commit("t", "n:float more:text", [(1.5, "x")], views=views)
    assert db.sql("SELECT id, n, more FROM t ORDER BY n") == [(1, 1, None), (None, 1.5, "x")]
    assert db.sql("SELECT count(*) FROM v") == [(2,)]


def test_marks_are_by_flow_and_table_and_go_with_the_table(db, database, commit, change):
    many = {f"{'long' * 300}{n}": str(n) for n in range(600)}
    commit("t", PAIR, [(1, "a")], marks={"a": "1", "A": "1"} | many)
    commit("t", PAIR, [], marks={"a": "2"})
    database.commit("other", [change("t", PAIR, [], marks={"z": "9"})], {})
    assert database.marks("f", "t") == {"a": "2", "A": "1"} | many
    db.sql("DROP TABLE t")
    assert database.marks("f", "t") == {}
    commit("t", PAIR, [(1, "a")], marks={"b": "1"})
    assert (database.marks("f", "t"), database.marks("other", "t")) == ({"b": "1"}, {})


def test_views_wait_for_their_tables_and_follow_their_text(db, commit):
    views = {"v": "SELECT a.note || '-' || b.note AS \"both\" FROM a JOIN b ON a.id = b.id"}
    commit("a", PAIR, [(1, "x")], views=views)
    commit("b", PAIR, [(1, "y")], views=views)
    assert db.sql("SELECT * FROM v") == [("x-y",)]
    commit("b", PAIR, [], views={"v": "SELECT id FROM a"})
    assert db.sql("SELECT * FROM v") == [(1,)]


@pytest.mark.parametrize("writers", [1, 3])
def test_large_tables_are_loaded_and_replaced(db, database, change, writers):
    for step in (1, 2):
        settings = {"clear": True, "writers": writers, "marks": {f"supply {step}": "done"}}
        big = change("big", PAIR, MANY[2 - step :], key=ID, parts=5, **settings)
        small = change("small", PAIR, MANY if step == 1 else MANY[:1], parts=2, **settings)
        log = change("log", PAIR, [(0, str(step)), (step, "x")], key=ID, marks={"last": str(step)})
        four = [big, small, log, change("none", PAIR, [], **settings)]
        database.commit("f", four, {"v": "SELECT id FROM big"})
        assert db.sql("SELECT count(*) FROM v") == [(big.rows,)]
        assert db.sql("SELECT count(*) FROM small") == [(small.rows,)]
    assert database.marks("f", "none") == {"supply 1": "done", "supply 2": "done"}
    assert db.sql("SELECT * FROM log ORDER BY id") == [(0, "2"), (1, "x"), (2, "x")]
    assert database.marks("f", "log") == {"last": "2"}
    assert tables_of(db) - {"v"} == {"big", "log", "small", "none", "headwater_progress"}
    with pytest.raises(Exception, match=r"(?i)duplicate|unique"):
        db.sql("INSERT INTO big VALUES (1, 'again')")


def test_a_table_of_the_users_own_keeps_working(db, database, commit):
    db.sql(
        "CREATE TABLE Bikes (ID smallint PRIMARY KEY, Note varchar(9), Mine varchar(9) DEFAULT 'usual')",
        "CREATE TABLE child (bike smallint, FOREIGN KEY (bike) REFERENCES Bikes (ID) ON DELETE CASCADE)",
        "CREATE VIEW shown AS SELECT * FROM Bikes",
        "INSERT INTO Bikes VALUES (1, 'old', 'kept')",
        "INSERT INTO child VALUES (1)",
    )
    assert [str(kind) for kind in database.columns("BIKES").values()] == ["integer", "text", "text"]
    commit("BIKES", PAIR, [(1, "new"), (2, "added")], key=ID, marks={"a": "1"})
    assert db.sql("SELECT * FROM shown ORDER BY 1") == [(1, "new", "kept"), (2, "added", "usual")]
    assert (db.sql("SELECT * FROM child"), database.marks("f", "BIKES")) == ([(1,)], {"a": "1"})
    commit("BIKES", PAIR, MANY, key=ID, clear=True, writers=2)
    assert db.sql("SELECT count(*), min(Mine) FROM shown") == [(len(MANY), "usual")]


def test_upsert_needs_no_index(db, commit):
    db.sql("CREATE TABLE t (id bigint, note text)")
    commit("t", PAIR, MANY)
    commit("t", "note:text id:integer", [(note, -1) for _, note in MANY[1:]], key=("note",))
    assert db.sql("SELECT count(*), sum(id) FROM t") == [(len(MANY), 1 - len(MANY))]


@servers
@pytest.mark.parametrize("key", [(), ID])
@pytest.mark.parametrize(
    ("column", "kind", "value"),
    [
        ("varchar(3)", "text", "four"),
        ("smallint", "integer", 40_000),
        ("int NOT NULL", "integer", None),
        ("int CHECK (v > 0)", "integer", -1),
        ("int UNIQUE", "integer", 1),
        ("int", "text", "12abc"),
        ("decimal(5,1)", "decimal(5,2)", Decimal("1.25")),
        ("timestamp(0) NULL", "timestamp", datetime.fromisoformat("2020-01-01T00:00:00.5")),
    ],
)
def test_a_value_that_does_not_fit_undoes_the_commit(db, database, change, column, kind, value, key):
    first = "NULL" if "timestamp" in column else "'1'"
    db.sql(f"CREATE TABLE t (id int, v {column})", f"INSERT INTO t VALUES (0, {first})")
    database.commit("f", [change("other", PAIR, [(1, "a")], marks={"m": "1"})], {})
    both = [
        change("other", PAIR, [(2, "b")], clear=True, marks={"m": "2"}),
        change("t", f"id:integer v:{kind}", [(1, value)], key=key),
    ]
    with pytest.raises(HeadwaterError, match=r"Change the table|Give the column more") as raised:
        database.commit("f", both, {})
    assert type(raised.value) is HeadwaterError
    assert (db.sql("SELECT id FROM t"), db.sql("SELECT id FROM other")) == ([(0,)], [(1,)])
    assert database.marks("f", "other") == {"m": "1"}


@servers
def test_a_failed_first_load_leaves_nothing(db, database, change):
    good = change("good", PAIR, MANY, parts=3, writers=2)
    with pytest.raises(HeadwaterError):
        database.commit("f", [good, change("bad", "j:json", [("{",)], writers=2)], {})
    assert tables_of(db) == set()


@mariadb_only
def test_insert_stands_in_for_load_data(db, database, commit):
    db.sql("SET GLOBAL local_infile = 0", "CREATE TABLE short (v varchar(3), b bit(1))")
    try:
        commit("t", EVERY_TYPE, [FULL_ROW])
        commit("texts", "v:text", [(text,) for text in [*TRICKY, "nul\0", *["x" * 400_000] * 6]])
        commit("short", "v:text b:flag", [(None, True), (None, False)])
        with pytest.raises(HeadwaterError, match="too long"):
            commit("short", "v:text", [("four",)])
    finally:
        db.sql("SET GLOBAL local_infile = 1")
    assert rows(database, "SELECT * FROM t")[0][:9] == FULL_ROW[:9]
    assert [v for (v,) in db.sql("SELECT v FROM texts")] == [*TRICKY, "nul\0", *["x" * 400_000] * 6]
    assert rows(database, "SELECT * FROM short") == [(None, True), (None, False)]


@mariadb_only
def test_mysql_tables_that_would_lose_rows_are_refused(db, commit):
    db.sql("CREATE TABLE old (id int) ENGINE=MyISAM", "CREATE TABLE loose (k varchar(9) PRIMARY KEY)")
    with pytest.raises(HeadwaterError, match="ENGINE=InnoDB"):
        commit("old", "id:integer", [(1,)])
    commit("loose", "k:text", [("a",)], key=("k",))
    with pytest.raises(HeadwaterError, match="Duplicate"):
        commit("loose", "k:text", [("A",)], key=("k",))
    with pytest.raises(HeadwaterError, match="two dimensions"):
        commit("shapes", "g:geometry", [("POINT Z (1 2 3)",)])


@mariadb_only
def test_stale_statistics_do_not_make_an_upsert_read_every_pair(db, commit):
    def reads():
        return sum(int(value) for _, value in db.sql("SHOW GLOBAL STATUS LIKE 'Handler_read%'"))

    db.sql("CREATE TABLE t (id bigint, note varchar(9) PRIMARY KEY) STATS_AUTO_RECALC = 0")
    commit("t", PAIR, MANY[:2000], key=("note",))
    db.sql("UPDATE mysql.innodb_table_stats SET n_rows = 2 WHERE database_name = DATABASE()", "FLUSH TABLES")
    before = reads()
    commit("t", PAIR, MANY[:1000], key=("note",), deletes=[(note,) for _, note in MANY[1000:1500]])
    assert (reads() - before < 50_000, db.sql("SELECT count(*) FROM t")) == (True, [(1500,)])


@mariadb_only
@pytest.mark.parametrize("more", ["", ", TRIGGER"])
def test_a_trigger_outlives_a_replacement_by_a_user_with_few_rights(db, connect, change, more):
    rights = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, CREATE VIEW, SHOW VIEW"
    db.sql(
        f"CREATE USER {db.name}@'127.0.0.1' IDENTIFIED BY 'open-sesame'",
        f"GRANT {rights}, CREATE TEMPORARY TABLES{more} ON {db.name}.* TO {db.name}@'127.0.0.1'",
    )
    database, views = connect(db.url.replace("loader", db.name)), {"v": "SELECT note FROM t"}
    for key in ((), ID):
        database.commit("f", [change("t", PAIR, MANY[:1], key=key)], views)
    db.sql("CREATE TRIGGER mine BEFORE INSERT ON t FOR EACH ROW SET NEW.note = 'seen'")
    database.commit("f", [change("t", PAIR, MANY, clear=True, writers=2)], views)
    assert db.sql("SELECT DISTINCT note FROM v") == [("seen",)]


@servers
def test_geometry_has_its_srid(db, commit):
    commit("t", "g:geometry(27700)", [("POINT (530000 180000)",)])
    assert db.sql("SELECT ST_SRID(g), ST_X(g) FROM t") == [(27700, 530000)]


@postgresql_only
def test_a_schema_is_made_and_kept_apart(db, connect, change):
    db.sql("CREATE TABLE t (mine int)")
    database = connect(db.url + "?schema=My Data&sslmode=disable")
    assert database.columns("t") is None
    rows = [(n, "POINT (1 2)") for n in range(STAGED_ROWS)]
    given = change("t", "id:integer g:geometry", rows, key=ID, parts=2, writers=2, marks={"a": "1"})
    database.commit("f", [given], {"v": "SELECT id FROM t"})
    assert db.sql('SELECT count(*) FROM "My Data".v') == [(STAGED_ROWS,)]
    assert db.sql("SELECT indexname FROM pg_indexes WHERE tablename = 't'") == [("t_pkey",)]
    assert (db.sql("SELECT * FROM public.t"), database.marks("f", "t")) == ([], {"a": "1"})


@postgresql_only
def test_a_user_with_few_rights(db, connect, change):
    user = f"{db.name}_user"
    db.sql(f"CREATE ROLE {user} LOGIN PASSWORD 'open-sesame'", f"GRANT CREATE ON SCHEMA public TO {user}")
    db.sql("CREATE TABLE private (id bigint)")
    database = connect(db.url.replace("loader", user))
    with pytest.raises(HeadwaterError, match="CREATE EXTENSION postgis"):
        database.commit("f", [change("t", "g:geometry", [("POINT (1 2)",)])], {})
    with pytest.raises(HeadwaterError, match="Grant"):
        database.commit("f", [change("private", "id:integer", [(1,)])], {})
    with pytest.raises(HeadwaterError, match="63 bytes"):
        database.commit("f", [change("t", f"{'n' * 64}:integer", [(1,)])], {})


def test_reading_does_not_make_a_sqlite_file(tmp_path, connect):
    database = connect("sqlite:///new/data.db")
    assert (database.columns("t"), database.marks("f", "t")) == (None, {})
    assert not (tmp_path / "new").exists()
