import gc
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import headwater
from headwater.store.graph import Graph
from headwater.store.runs import lock_of
from tests.harvest.streams import Harvesting, place
from tests.upkeep.stock import age, everything, files_of

LITTER = [
    ".headwater/tables/_spool/meters/tmp1/rows.parquet",
    ".headwater/tables/_graph/generations/0123/parts/a.parquet",
    ".headwater/tables/places/entity/.draft-1",
    ".headwater/tables/unbuilt/issue/a.parquet",
    ".headwater/cache/_harvest/sites/output",
    ".headwater/cache/collect/tmp1/reply",
    ".headwater/cache/gone/manifest.msgpack",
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
            assert set(LITTER) - files_of(stocked.root) == {LITTER[1], LITTER[6]}
            age(stocked, 3)
            collect(stocked)
            assert set(LITTER) & files_of(stocked.root) == {LITTER[0], LITTER[2], LITTER[4]}
        assert len(Harvesting(stocked).generations()) == 2
    assert {own.kind for own in collect(stocked)} == {"replaced", "left over", "graph"}
    assert len(Harvesting(stocked).generations()) == 1
    assert stocked.api.verify().problems == []


def test_a_dataset_that_is_no_longer_declared(stocked):
    stocked.api.set_public("places")
    (stocked.root / "datasets/places.yaml").unlink()
    collect(stocked)
    assert len(stocked.rows("from places")) == 2
    stocked.api.set_public("places", False)
    assert {own.kind for own in collect(stocked)} == {"removed"}
    assert not (stocked.root / ".headwater/tables/places").exists()
    assert stocked.api.verify().problems == []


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
