import csv
import json
import os
import random
import shutil
from decimal import Decimal
from itertools import count
from pathlib import Path

import polars as pl
import pyogrio
import pytest
import shapely

from headwater import HeadwaterError, UsageError
from headwater.publish.files import open_file_target
from tests.publish.targets import EVERY_TYPE, FULL_ROW, TRICKY, columns_of

PAIR = "id:integer note:text"


@pytest.fixture(params=["csv", "jsonl", "geojson", "parquet"])
def path(request, tmp_path):
    return tmp_path / "new [folder]" / f"out.{request.param}"


@pytest.fixture
def commit(path, change):
    return lambda *args, **settings: open_file_target(path).commit("f", [change("t", *args, **settings)], {})


def only(*formats):
    return pytest.mark.parametrize("path", formats, indirect=True)


def held(path, *names):
    """As text, read by another program."""
    if path.suffix == ".parquet":
        rows = pl.read_parquet(path, glob=False).to_dicts()
    elif path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
    elif path.suffix == ".jsonl":
        rows = list(map(json.loads, path.read_bytes().splitlines()))
    else:
        rows = [feature["properties"] for feature in json.loads(path.read_bytes())["features"]]
    return [tuple("" if row.get(name) is None else str(row[name]) for name in names) for row in rows]


def test_types_and_marks_are_remembered(path, commit):
    target = open_file_target(path)
    assert (target.columns("t"), target.marks("f", "t"), path.parent.exists()) == (None, {}, False)
    commit(EVERY_TYPE, [FULL_ROW], key=("id",), marks={"a": "1"})
    commit(EVERY_TYPE, [(1, *[None] * 10)], key=("id",), marks={"b": "2"})
    assert (target.columns("t"), target.marks("f", "t")) == (columns_of(EVERY_TYPE), {"a": "1", "b": "2"})
    assert held(path, "id", "note", "day") == [(str(2**63 - 1), "Tŷ 🌳", "1850-02-01"), ("1", "", "")]
    path.unlink()
    assert (target.columns("t"), target.marks("f", "t")) == (None, {})
    commit(PAIR, [], marks={"c": "3"})
    assert (held(path), target.marks("f", "t")) == ([], {"c": "3"})


def test_any_run_of_commits_gives_what_a_dict_would(path, commit):
    chance, wanted = random.Random(4), {}
    keys = [(n, text) for n in (1, 2**62 + 1, 2**62 + 2) for text in TRICKY]
    for step in range(30):
        chosen, clear = chance.sample(keys, chance.randint(0, 30)), chance.random() < 0.1
        deletes, given = chosen[::3], {key: step for key in chosen if key not in chosen[::3]}
        settings = {"key": ("n's", 'k".'), "deletes": deletes, "clear": clear, "batch_size": 7}
        commit("n's:integer k\".:text v:integer", [(*key, v) for key, v in given.items()], **settings)
        wanted = {key: v for key, v in wanted.items() if not clear and key not in deletes} | given
        assert sorted(held(path, "n's", 'k".', "v")) == sorted(
            (str(n), k, str(v)) for (n, k), v in wanted.items()
        )


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [("decimal(38,2)", Decimal(10**20 + 1), Decimal(10**20 + 2)), ("float", 0.1, 1.0), ("flag", True, False)],
)
def test_keys_of_other_types(path, commit, kind, one, other):
    commit(f"k:{kind} v:text", [(one, "old"), (other, "kept")], key=("k",))
    commit(f"k:{kind} v:text", [(one, "new")], key=("k",))
    assert held(path, "v") == [("kept",), ("new",)]


def test_columns_are_added_and_widened(path, commit):
    commit("id:integer n:integer", [(1, 1)])
    commit("more:text n:float g:geometry", [("x", 1.5, "POINT (1 2)")])
    commit("id:integer", [(3,)])
    assert held(path, "id", "more") == [("1", ""), ("", "x"), ("3", "")]
    assert open_file_target(path).columns("t") == columns_of("id:integer n:float more:text g:geometry")


@only("csv", "jsonl")
def test_an_append_leaves_the_file_where_it_is(path, commit):
    commit(PAIR, [(1, "a")])
    with path.open() as reader:
        reader.read()
        commit(PAIR, [(2, "b")])
        assert reader.read() in ("2,b\n", '{"id":2,"note":"b"}\n')


@only("csv")
def test_a_users_own_csv_is_carried_on(path, commit):
    path.parent.mkdir()
    path.write_bytes("\ufeffnote,id,sum\r\n007,1,=A1".encode())
    commit(PAIR, [(2, "=1+2")])
    commit(PAIR, [(3, "")], key=("id",))
    assert held(path, "note", "id", "sum") == [("007", "1", "=A1"), ("'=1+2", "2", ""), ("", "3", "")]


@only("parquet")
def test_a_users_own_parquet_keeps_its_types(path, commit):
    path.parent.mkdir()
    pl.DataFrame({"id": [1], "tags": [["a"]]}, {"id": pl.Int8, "tags": pl.List(pl.String)}).write_parquet(
        path
    )
    commit(PAIR, [(2, "b")], key=("id",))
    with pytest.raises(HeadwaterError, match="cannot hold"):
        commit(PAIR, [(300, "c")])
    assert held(path, "id", "tags") == [("1", "['a']"), ("2", "")]


@only("geojson")
def test_another_programs_geojson_is_only_replaced(path, commit):
    path.parent.mkdir()
    path.write_text('{"type": "FeatureCollection", "features": []}')
    with pytest.raises(HeadwaterError, match="Move it away"):
        commit(PAIR, [(1, "a")])
    commit(PAIR, [(1, "a")], clear=True)
    assert held(path, "id") == [("1",)]


@only("geojson")
def test_geojson_is_in_wgs84_with_json_nested(path, commit):
    commit("g:geometry(27700) j:json", [("POINT (530000 180000)", '{"a":\n[1]}')])
    meta, _, [shape], _ = pyogrio.raw.read(path, columns=[])
    assert shapely.from_wkb(shape).coords[0] == pytest.approx((-0.1283, 51.504), abs=1e-3)
    assert (meta["crs"], held(path, "j")) == ("EPSG:4326", [("{'a': [1]}",)])


@pytest.mark.parametrize("key", [(), ("id",)])
def test_a_kill_at_any_step_leaves_rows_and_marks_together(path, commit, tmp_path, monkeypatch, key):
    """A copy of the folder at that moment is what a kill would leave."""
    commit(PAIR, [(1, "a")], marks={"rows": "1"})
    copies, numbers = [], count()

    def copying(call):
        def copied(*arguments):
            copies.append(Path(shutil.copytree(path.parent, tmp_path / str(next(numbers))), path.name))
            return call(*arguments)

        return copied

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace"):
            patch.setattr(os, name, copying(getattr(os, name)))
        commit(PAIR, [(2, "b"), (3, "c")], key=key, marks={"rows": "3"}, batch_size=1)
    assert len(copies) > 3
    for copy in [*copies, path]:
        assert open_file_target(copy).marks("f", "t") == {"rows": str(len(held(copy)))}
        assert not list(copy.parent.rglob("*draft*"))


def test_the_format_is_named_or_guessed(tmp_path):
    assert open_file_target(tmp_path / "a.txt", "NDJSON").columns("t") is None
    with pytest.raises(UsageError, match="csv, geojson, jsonl, parquet"):
        open_file_target(tmp_path / "a.xlsx")
