import json
import os

import polars as pl
import pytest
from deltalake import DeltaTable
from hypothesis import given, settings
from hypothesis import strategies as st

import headwater
from headwater import Flow
from tests.flows.conftest import FlowSite, eventually


def load(site, name, records, **table):
    site.write(f"in/{name}.json", json.dumps(records))
    return site.api.run(Flow("test").add("o", "files", path="in").add("taken", "table", **table))


def test_upsert_and_delete_in_order(site, place):
    connection, sql = place
    table = {"connection": connection, "key": ["id"], "order": ["at"], "delete_when": "v = 'gone'"}
    load(site, "a", [{"id": n, "at": 1, "v": "old"} for n in range(4)], **table)
    changes = [
        (0, 10, "new"),
        (0, 9, "gone"),
        (1, 2, "new"),
        (1, 3, "gone"),
        (2, 1, "first"),
        (2, 1, "last"),
        (None, 1, "x"),
    ]
    total = load(
        site, "b", [dict(zip(("id", "at", "v"), row, strict=True)) for row in changes], **table
    ).total
    assert sql("select id, v from taken order by id") == [(0, "new"), (2, "last"), (3, "old")]
    assert (total.written, total.trashed, total.rejected) == (3, 3, 1)


def test_columns_are_added_and_widened_and_misfits_rejected(site, place):
    connection, sql = place
    load(site, "a", [{"n": 1, "ok": True}], connection=connection)
    load(site, "b", [{"N": 2.5, "ok": "yes", "more": "x"}, {"N": 3, "ok": "perhaps"}], connection=connection)
    assert sql("select n, ok, more from taken order by n") == [(1, True, None), (2.5, True, "x")]
    assert site.rejected("stage, file, line") == [("taken", "b.json", 2)]


def test_new_columns_can_be_refused(site):
    load(site, "a", [{"n": 1}], new_columns="refuse")
    load(site, "b", [{"n": 2, "more": "x"}, {"n": 3}], new_columns="refuse")
    load(site, "c", [{"n": 4, "more": "x"}], new_columns="ignore")
    assert site.rows("from taken") == [(1,), (3,), (4,)]
    assert "no column more" in site.rejected()[0][1]


def test_replace_holds_what_the_folder_holds(site, place):
    connection, sql = place
    load(site, "a", [{"n": 1}], mode="replace", connection=connection)
    load(site, "b", [{"n": 2}], mode="replace", connection=connection)
    load(site, "a", [{"n": 3}], mode="replace", connection=connection)
    with pytest.raises(headwater.HeadwaterError, match=r"c\.json"):
        load(site, "c", {"error": "down"}, mode="replace", connection=connection)
    assert sql("select n from taken order by n") == [(2,), (3,)]


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.integers(0, 5))), min_size=1, max_size=5))
def test_a_mirror_has_each_key_that_any_file_still_holds(tmp_path_factory, versions):
    site, files = FlowSite(tmp_path_factory.mktemp("mirror")), {"z": {99}}
    for name, keys in [*files.items(), *versions]:
        files[name] = keys
        load(site, name, [{"id": key} for key in keys], mode="mirror", key=["id"])
        assert sorted(site.rows("from taken")) == [(key,) for key in sorted(set().union(*files.values()))]


def test_a_dropped_table_or_a_new_destination_gets_everything_and_the_others_nothing(site):
    site.write("in/a.csv", "n\n1\n1\nx\n")

    def flow(*tables):
        flow = (
            Flow("test")
            .add("o", "files", path="in")
            .add("d", "deduplicate")
            .add("c", "convert", fields={"n": "integer"})
        )
        for table in tables:
            flow.add(table, "table", after="c")
        return flow

    site.api.run(flow("one"))
    site.api.run(flow("one", "two"))
    site.api.drop("one")
    site.api.run(flow("one", "two"))
    assert (site.rows("from one"), site.rows("from two")) == ([(1,)], [(1,)])


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_files_are_appended_to(site, ending):
    flow = Flow("test").add("o", "files", path="in").add("out", "file", path=f"out/all.{ending}")
    for number in (1, 2, 2):
        site.write(f"in/{number}.json", json.dumps([{"n": number, "s": "é"}]))
        site.api.run(flow)
    read = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}[ending]
    assert read(site.root / f"out/all.{ending}").rows() == [(1, "é"), (2, "é")]


def test_many_commits_leave_few_files_and_a_short_log_that_delta_reads(site, web, monkeypatch):
    monkeypatch.setattr("headwater.store.table._VERSIONS_KEPT", 20)
    monkeypatch.setattr("headwater.store.table.GRACE_SECONDS", 0)
    monkeypatch.setattr("headwater.store.table._SWEEP_SECONDS", 0)
    polls = iter(range(10**6))
    url = web.at("/", lambda _: json.dumps([{"n": next(polls)}]).encode())
    with site.running(Flow("test").add("o", "http", url=url, every=0).add("taken", "table")) as reports:
        eventually(lambda: reports and reports[-1].commits > 100)
    count, folder = reports[-1].commits, site.root / ".headwater/tables/taken/rows"
    assert site.rows("from taken") == [(n,) for n in range(count)]
    assert len(list(folder.glob("*.parquet"))) < 60
    assert len(list(folder.glob("_delta_log/*"))) < 70
    assert pl.read_parquet(DeltaTable(folder).file_uris()).height == count


def test_a_value_that_a_database_cannot_hold_is_one_rejected_row(site, server, monkeypatch):
    database = server.database()
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", database.url)
    database.sql("create table taken (n smallint, code varchar(2))")
    records = [{"n": 32767, "code": "ab"}, {"n": 32768}, {"n": 1, "code": "abc"}, {"n": 2, "code": "\0"}]
    load(site, "a", records, connection="db")
    takes_nul = server.scheme != "postgresql"
    assert database.sql("select n from taken order by n") == [(2,)] * takes_nul + [(32767,)]
    assert [line for line, _ in site.rejected()] == [2, 3] + [4] * (not takes_nul)


def test_a_column_is_not_widened_where_that_would_change_a_value(site, place):
    (connection, sql), large = place, 2**53 + 1
    load(site, "a", [{"n": large, "f": 0.5}], connection=connection)
    load(site, "b", [{"n": 1.5, "f": 1}, {"n": 1.0, "f": large}], connection=connection)
    assert (sql("select n, f from taken"), len(site.rejected())) == ([(large, 0.5)], 2)


def test_large_integers_and_fractions_in_one_commit_stay_as_written(site):
    site.write("in/a.json", json.dumps([{"n": 2**53 + 1}]))
    load(site, "b", [{"n": 1.5}])
    assert site.rows("from taken") == [(str(2**53 + 1),), ("1.5",)]


def test_numbers_in_text_are_ordered_by_size(site):
    assert site.through("id,v\n1,10\n1,9\n", table={"key": ["id"], "order": ["v"]}) == [
        {"id": "1", "v": "10"}
    ]


def test_a_key_too_long_for_an_index_is_one_rejected_row(site, server, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", server.database().url)
    total = load(site, "a", [{"k": "a"}, {"k": os.urandom(2000).hex()}], key=["k"], connection="db").total
    assert (total.written, total.rejected) == (1, 1)


def test_a_file_that_changes_back_is_not_appended_again(site):
    for number in (1, 2, 1):
        load(site, "a", [{"n": number}])
    assert site.rows("from taken") == [(1,), (2,)]


def test_each_table_gets_each_key_once_whatever_becomes_of_files_and_tables(site):
    flow = Flow("test").add("o", "files", path="in").add("d", "deduplicate", key=["id"])
    flow.add("c", "convert", fields={"n": "integer"}).add("taken", "table")
    for text in ("1,1\n2,bad\n", "1,9\n2,2\n", "1,9\n2,2\n3,3\n"):
        site.write("in/a.csv", "id,n\n" + text)
        site.api.run(flow)
    site.api.run(flow, again=True)
    assert site.rows("select n from taken") == [(1,), (2,), (3,)]
    site.api.drop("taken")
    site.api.run(flow.add("later", "table", after="c"))
    assert site.rows("select n from taken") == site.rows("select n from later") == [(9,), (2,), (3,)]


def test_a_replaced_table_follows_its_lookup(site):
    lookup = ("lookup", {"file": "names.csv", "match": {"id": "id"}})
    for name, commits in (("old", 1), ("old", 0), ("new", 1)):
        site.write("names.csv", f"id,name\n1,{name}\n")
        assert site.through("id\n1\n", lookup, table={"mode": "replace"}) == [{"id": "1", "name": name}]
        assert site.ran.commits == commits


@pytest.mark.parametrize("asking", [False, True])
def test_flows_that_mirror_one_table_drop_only_their_own_rows(site, asking):
    def send(name, *ids):
        site.write(f"{name}/data.csv", "\n".join(["id", *ids, ""]))
        origin = {"command": ["cat", f"{name}/data.csv"], "format": "csv"} if asking else {"path": name}
        flow = Flow(name).add("o", "container" if asking else "files", **origin)
        site.api.run(flow.add("out", "table", mode="mirror", key=["id"]))
        return "".join(id_ for (id_,) in site.rows("from out order by id"))

    assert send("north", "1", "2", "3") == "123"
    assert send("south", "3", "4") == "1234"
    assert send("north", "1") == "134"
    assert send("south", "5") == "15"
