"""Readers see the last good result, whatever happens to a build."""

import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest
from deltalake import DeltaTable

import headwater

KILLED_BEFORE = """
import os, sys, headwater
from headwater.store.catalogue import Catalogue
Catalogue.publish = lambda *_: os._exit(9)
headwater.Workspace(sys.argv[1]).build()
"""


@pytest.fixture
def built(site):
    site.declare("fields: {reference: text, name: text}")
    site.resource("reference,name\na,Mill\n")
    site.api.assign("places")
    site.api.build()
    return site


def rename(site, name):
    site.rules("patch", {"field": "name", "pattern": "Mill", "value": name})


def names(site):
    return site.rows("select name from places union all select value from fact where field = 'name'")


def test_a_run_killed_after_its_tables_were_committed_is_never_seen(built):
    rename(built, "Barn")
    assert subprocess.run([sys.executable, "-c", KILLED_BEFORE, built.root]).returncode == 9
    assert DeltaTable(built.root / ".headwater/tables/places/entity").version() == 1
    assert names(built) == [("Mill",), ("Mill",)]
    rename(built, "Forge")
    built.api.build()
    assert names(built) == [("Forge",), ("Forge",)]


def test_a_mistake_in_the_rules_leaves_the_last_result(built):
    rename(built, "Barn")
    built.rules("lookup", {"reference": "a", "entity": "one"})
    with pytest.raises(headwater.ConfigError, match=r"lookup\.csv:2"):
        built.api.build()
    assert names(built) == [("Mill",), ("Mill",)]


def test_a_reader_finishes_with_the_version_that_it_began_with(built):
    table = DeltaTable(built.root / ".headwater/tables/places/entity")
    for name in ("Barn", "Forge"):
        rename(built, name)
        built.api.build()
    assert pl.DataFrame(table.scan())["name"].to_list() == ["Mill"]


def test_old_files_go_once_no_reader_can_want_them(built, monkeypatch):
    monkeypatch.setattr("headwater.store.table.GRACE_SECONDS", 0)
    folder = built.root / ".headwater/tables/places/entity"
    (stray := folder / "left-by-a-killed-run.parquet").write_bytes(b"half")
    os.utime(stray, (0, 0))
    for name in ("Barn", "Forge", "Barn"):
        rename(built, name)
        built.api.build()
    assert not stray.exists()
    assert len(list(folder.glob("*.parquet"))) <= 2
    assert names(built) == [("Barn",), ("Barn",)]


def test_the_schema_can_change(built):
    built.declare("fields: {reference: text, title: {columns: [name]}}")
    built.api.build()
    assert built.rows("select title from places") == [("Mill",)]
    table = DeltaTable(built.root / ".headwater/tables/places/entity")
    assert pl.DataFrame(table.scan())["title"].to_list() == ["Mill"]


def test_two_builds_at_once_take_turns(built):
    rename(built, "Barn")
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(lambda _: built.api.build()[0].changed, range(2)))
    assert sorted(runs) == [False, True]
    assert names(built) == [("Barn",), ("Barn",)]


@pytest.mark.parametrize("lost", ["cache", "tables", "tables/places/entry", "catalogue.sqlite3"])
def test_a_build_makes_good_whatever_was_deleted(built, lost):
    path = built.root / ".headwater" / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    built.api.build()
    assert names(built) == [("Mill",), ("Mill",)]


def test_a_workspace_can_be_moved(built, tmp_path):
    built.root = built.root.rename(tmp_path / "a folder [of 100%] é")
    assert names(built) == [("Mill",), ("Mill",)]
    rename(built, "Barn")
    built.api.build()
    assert "Barn" in built.api.export("places", tmp_path / "out.csv").read_text()


def test_the_store_can_be_elsewhere(built, tmp_path):
    elsewhere = tmp_path / "elsewhere"
    built.write(
        "headwater.toml",
        f'tables = "{elsewhere.as_uri()}"\ncatalogue = "sqlite:///{elsewhere.as_posix()}/c.db"',
    )
    built.api.build()
    shutil.rmtree(built.root / ".headwater")
    assert names(built) == [("Mill",), ("Mill",)]


def test_a_store_from_a_later_release_is_refused_untouched(built):
    with closing(sqlite3.connect(built.root / ".headwater/catalogue.sqlite3")) as db:
        assert db.execute("pragma user_version").fetchone() == (1,)
        db.execute("pragma user_version = 99")
    with pytest.raises(headwater.HeadwaterError, match=r"format 99.*Upgrade"):
        built.api.build()
