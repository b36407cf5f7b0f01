import gc
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import headwater
from headwater.store.graph import Graph
from headwater.store.runs import lock_of
from tests.conftest import Site
from tests.harvest.streams import Harvesting, place
from tests.upkeep.stock import age, everything, files_of

LITTER = [
    ".headwater/tables/_spool/meters/tmp1/rows.parquet",
    ".headwater/tables/_graph/generations/0123/parts/a.parquet",
    ".headwater/tables/places/entity/.draft-1",
    ".headwater/tables/unbuilt/issue/0123456789ab.parquet",
    ".headwater/cache/_harvest/sites/output",
    ".headwater/cache/collect/tmp1/reply",
    ".headwater/cache/_export-1/rows",
    ".headwater/resources/.arriving/1",
    ".headwater/resources/.draft-1",
    "collection/places/resource/.draft-1",
]


def collect(site, **options):
    # A store that only waits to be freed still counts as a reader.
    gc.collect()
    with ThreadPoolExecutor() as elsewhere:
        return elsewhere.submit(site.api.gc, **options).result()


def rebuild(site, name):
    site.rules("patch", {"field": "name", "pattern": "Green", "value": name})
    site.api.build("places")


def test_it_takes_all_that_is_left_over_and_nothing_else(stocked, model):
    collect(stocked)
    before = files_of(stocked.root)
    for name in LITTER:
        stocked.write(name, "1234567")
    planned = collect(stocked, dry_run=True)
    assert files_of(stocked.root) == before | set(LITTER)
    assert (sum(own.files for own in planned), sum(own.bytes for own in planned)) == (10, 70)
    assert collect(stocked) == planned
    assert files_of(stocked.root) == before
    assert everything(stocked) == model.everything
    assert stocked.api.verify().problems == []


def test_a_reader_keeps_its_files(stocked):
    store = stocked.api._open()[1]
    reading = store.scan(store.catalogue.publication("places"), "entity")
    rebuild(stocked, "Common")
    assert collect(stocked) == []
    assert "Green" in reading.collect()["name"]
    del store
    done = stocked.run("gc", "--format", "json")
    assert {json.loads(line)["kind"] for line in done.stdout.splitlines()} == {"replaced"}
    assert "Reclaimed" in done.stderr
    rebuild(stocked, "Green")
    assert stocked.api.verify().problems == []


def test_beside_a_server_it_goes_by_age_and_locks(stocked):
    store = stocked.api._open()[1]
    rebuild(stocked, "Common")
    with Graph(store).reading():
        Harvesting(stocked).harvest(place(3))
        for name in LITTER:
            stocked.write(name, "1")
        with store.locked(lock_of("meters")), store.locked("_harvest:sites"), store.locked("places"):
            collect(stocked)
            assert set(LITTER) - files_of(stocked.root) == {LITTER[1]}
            age(stocked, 3)
            collect(stocked)
            assert set(LITTER) & files_of(stocked.root) == {LITTER[0], LITTER[2], LITTER[4]}
        assert len(Harvesting(stocked).generations()) == 2
    assert {own.kind for own in collect(stocked)} == {"replaced", "left over", "graph"}
    assert len(Harvesting(stocked).generations()) == 1
    assert stocked.api.verify().problems == []


def test_an_undeclared_dataset_goes_only_on_request(stocked):
    (stocked.root / "datasets/places.yaml").unlink()
    collect(stocked)
    stocked.api.set_public("places")
    collect(stocked, undeclared=True)
    assert len(stocked.rows("from places")) == 2
    assert (stocked.root / ".headwater/cache/places").exists()
    stocked.api.set_public("places", False)
    assert {own.kind for own in collect(stocked, undeclared=True)} == {"undeclared"}
    assert not (stocked.root / ".headwater/tables/places").exists()
    assert stocked.api.verify().problems == []


def test_an_undeclared_dataset_outlasts_its_reader(stocked):
    store = stocked.api._open()[1]
    reading = store.scan(store.catalogue.publication("places"), "entity")
    (stocked.root / "datasets/places.yaml").unlink()
    age(stocked, 3)
    for _ in range(2):
        collect(stocked, undeclared=True)
    assert reading.collect().height == 2
    age(stocked, 3)
    collect(stocked)
    assert not (stocked.root / ".headwater/tables/places").exists()


def test_a_stale_catalogue_costs_nothing_that_came_later(stocked, monkeypatch):
    monkeypatch.setenv("HEADWATER_CATALOGUE", "true.sqlite3")
    shutil.copy(stocked.root / ".headwater/catalogue.sqlite3", stocked.root / "true.sqlite3")
    rebuild(stocked, "Common")
    stocked.api.insert("air", [{"n": 3}])
    stocked.api.add_ontology("water", {"n": "integer"})
    stocked.api.insert("water", [{"n": 4}])
    Harvesting(stocked).harvest(place(3))
    before = everything(stocked)
    with monkeypatch.context() as forgetting:
        forgetting.delenv("HEADWATER_CATALOGUE")
        collect(stocked)
    assert stocked.api.verify().problems == []
    assert everything(stocked) == before


def test_a_second_workspace_takes_nothing_from_a_shared_store(stocked, model, tmp_path):
    other = Site(tmp_path / "other")
    places = "".join(
        f'{own} = "{stocked.root}/.headwater/{own}"\n' for own in ("tables", "resources", "cache")
    )
    other.write("headwater.toml", places)
    other.api.add_ontology("water", {"n": "integer"})
    age(stocked, 3)
    spool = stocked.write(LITTER[0], "1")
    assert collect(other) == []
    assert spool.exists()
    assert everything(stocked) == model.everything


def test_the_users_own_files_stay(stocked):
    names = ("places/entity/notes.txt", "places/entity/2024.parquet", "mine/issue/a.parquet", "mine.csv")
    own = [stocked.write(f".headwater/tables/{name}", "1") for name in names]
    collect(stocked)
    assert all(path.exists() for path in own)


def test_originals_expire_unless_a_replay_needs_them(site):
    stages = """
      feed: {type: container, command: [cat, FEED], format: jsonl, every: 60, keep-days: 2}
      types: {type: convert, fields: {n: integer}}
      numbers: {type: table}"""
    site.write("flows/feed.yaml", "stages:" + stages.replace("FEED", str(site.root / "feed")))
    for value in ("1", "two", "3", "4"):
        site.write("feed", json.dumps({"n": value}))
        site.api.run("feed", once=True)
    assert "expired" not in {own.kind for own in collect(site)}
    age(site, 3)
    assert [own.files for own in collect(site) if own.kind == "expired"] == [2]
    assert site.api.verify().problems == []
    assert site.api.replay("feed").tried == 1


def test_a_lost_catalogue_costs_no_rows(stocked):
    (stocked.root / ".headwater/catalogue.sqlite3").unlink()
    with pytest.raises(headwater.HeadwaterError, match=r"catalogue .* is missing"):
        collect(stocked)
    age(stocked, 3)
    stocked.api.build("places")
    collect(stocked)
    assert list(stocked.root.glob(".headwater/tables/readings/rows/*.parquet"))
