from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from headwater import HeadwaterError, UsageError
from headwater.model.limits import MIB
from headwater.publish.pool import QueryLimitError, QueryPool, SqlLimits
from headwater.publish.scope import EVERYTHING, Scope
from tests.publish.mixed import make

PUBLIC = Scope(frozenset({"places", "depots", "depot_names"}))
NOBODY = Scope(frozenset())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return make(tmp_path_factory.mktemp("mixed") / "workspace")


@pytest.fixture(scope="module")
def pool(mixed):
    with closing(QueryPool(mixed.root)) as pool:
        yield pool


def everything_in(pool, scope):
    listed = "select table_schema, table_name from information_schema.tables where table_catalog != 'temp'"
    tables = [f'{schema}."{name}"' for schema, name in pool.query(listed, scope).rows()]
    catalogue = ["show all tables", "from information_schema.columns", "from information_schema.views"]
    return {sql: pool.query(sql, scope).rows() for sql in [*(f"from {name}" for name in tables), *catalogue]}


def test_values_are_bound_and_types_kept(pool):
    found = pool.query("select entity, opened from places where name = $n", PUBLIC, values={"n": "Mill"})
    assert [tuple(map(str, row)) for row in found.rows()] == [("1", "2020-02-01")]


def test_public_learns_nothing_of_the_rest(pool, mixed):
    assert "secret" in str(everything_in(pool, EVERYTHING))
    seen = everything_in(pool, PUBLIC)
    assert [len(seen[f'from main."{name}"']) for name in ("places", "depots", "depot_names")] == [3, 2, 2]
    assert seen['from main."fact"']
    for private in ("secret", str(mixed.root), "collection/", "rejected", "arrived"):
        assert private not in str(seen)


@pytest.mark.parametrize(
    "name", ["secret_sites", "secret_staff", "headwater.run", "headwater.rule", "secret"]
)
@pytest.mark.parametrize("scope", [PUBLIC, NOBODY])
def test_hidden_table_is_like_one_that_never_was(pool, name, scope):
    with pytest.raises(UsageError) as hidden:
        pool.query(f"select * from {name}", scope)
    assert "does not exist" in str(hidden.value)
    assert "secret" not in str(hidden.value).replace(name, "", 1)


def test_provider_sees_the_rows_of_its_own_files(pool, mixed):
    scope = Scope(frozenset(), frozenset(mixed.own), ("staff-b",))
    assert pool.query("select reference, name from secret_sites", scope).rows() == [
        ("s1", "secret of B"),
        ("s3", "secret too"),
    ]
    assert pool.query("select name from secret_staff", scope).rows() == [("secret Bea",)]
    assert "of A" not in str(everything_in(pool, scope))


@pytest.mark.parametrize(
    "sql",
    [
        "select current_setting('secret_directory')",
        "select ('secret_directory').current_setting()",
        "from duckdb_settings()",
        "from pg_catalog.pg_settings",
        "summarize pg_settings",
        "show secret_directory",
        "from (with pg_settings as (select 1) select 1), pg_settings",
        "from query('from duckdb_' || 'settings()')",
        'from "@places/entry", fact',
        "from read_text('headwater.toml')",
        "from 'organisation.csv'",
        "pragma version",
        "select 1; select 2",
        "create table t as select 1",
        "select '\0'",
        "select " + "(" * 5000 + "1" + ")" * 5000 + " +",
    ],
    ids=lambda sql: sql[:40].replace("\0", ""),
)
def test_refused(pool, mixed, sql):
    with pytest.raises(HeadwaterError) as refusal:
        pool.query(sql, PUBLIC)
    assert str(mixed.root) not in str(refusal.value)


@pytest.mark.parametrize("sql", ["describe places", "show tables", "from range(2), unnest([1])"])
def test_allowed(pool, sql):
    assert pool.query(sql, PUBLIC).height


@pytest.mark.parametrize(
    ("sql", "limits", "said"),
    [
        ("select sum(hash(range)) from range(100000000000)", SqlLimits(seconds=0.2), "after 0.2 s"),
        ("select levenshtein(repeat('a', 900000), repeat('b', 900000))", SqlLimits(seconds=0.2), "after"),
        ("select list(range) from range(1000000000)", SqlLimits(memory_bytes=64 * MIB), "memory"),
        ("select len(repeat('ab', 900000000))", SqlLimits(memory_bytes=64 * MIB), "memory"),
        ("from range(11)", SqlLimits(rows=10), "more than 10 rows"),
        ("select repeat('a', 9000) from range(900)", SqlLimits(result_bytes=MIB), "over 1 MiB"),
    ],
)
def test_limit_stops_one_query_and_not_the_next(pool, sql, limits, said):
    with pytest.raises(QueryLimitError, match=said):
        pool.query(sql, PUBLIC, limits)
    assert pool.query("from range(10)", PUBLIC, SqlLimits(rows=10)).height == 10


def test_result_may_be_cut_short(pool):
    assert pool.query("from range(100000000000)", PUBLIC, SqlLimits(rows=5, cut=True)).height == 5


def test_processes_are_few_and_end_with_the_pool(mixed):
    before = set(psutil.Process().children())
    with closing(QueryPool(mixed.root, 2)) as pool, ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda n: pool.query(f"select {n}", NOBODY).item(), range(16))
        assert list(answers) == list(range(16))
        assert len(set(psutil.Process().children()) - before) == 2
    assert not set(psutil.Process().children()) - before


def test_damaged_table_gives_away_no_path(site):
    site.declare("fields: {reference: text}")
    site.resource("reference\nr\n")
    site.api.build()
    for path in site.root.glob(".headwater/tables/places/*/*.parquet"):
        path.unlink()
    with closing(QueryPool(site.root)) as pool:
        for table in ("places", "issue"):
            with pytest.raises(HeadwaterError, match="could not be read"):
                pool.query(f"from {table}", PUBLIC)
