import io
import json
import shutil

import polars as pl
import pytest

from headwater import HeadwaterError
from headwater.store import checksums
from tests.harvest.streams import Harvesting, place
from tests.upkeep.stock import everything, flip, largest

TABLES = ".headwater/tables"
FILES = {
    "collected": ("collection/places/resource/*", "original"),
    "kept": (".headwater/resources/" + "?" * 64, "original"),
    "polled": (".headwater/resources/*.zst", "original"),
    "dataset": (f"{TABLES}/places/entity/*.parquet", "dataset"),
    "flow": (f"{TABLES}/readings/rows/*.parquet", "table"),
    "rejects": (f"{TABLES}/_rejected.meters/rows/*.parquet", "table"),
    "ontology": (f"{TABLES}/air/rows/*.parquet", "table"),
    "triples": (f"{TABLES}/_graph/generations/*/oxigraph/*.sst", "graph"),
    "documents": (f"{TABLES}/_graph/generations/*/parts/*", "graph"),
}


def test_every_byte_of_a_sealed_file_counts():
    file = io.BytesIO()
    (frame := pl.DataFrame({"n": [1, 2]})).write_parquet(file)
    assert not checksums.is_sealed([file.getvalue()])
    checksums.seal(file)
    data = file.getvalue()
    assert checksums.is_sealed([data[:9], data[9:]])
    assert pl.read_parquet(data).equals(frame)
    for at in range(len(data)):
        assert not checksums.is_sealed([data[:at], bytes([data[at] ^ 1]), data[at + 1 :]])
        assert not checksums.is_sealed([data[:at]])


@pytest.mark.parametrize("fault", ["damaged", "missing"])
def test_each_kind_of_file_is_named_and_put_back(stocked, model, fault):
    assert stocked.api.verify().problems == []
    hurt = {largest(stocked, pattern): kind for pattern, kind in FILES.values()}
    for path in hurt:
        flip(path) if fault == "damaged" else path.unlink()
    found = {(own.file.removesuffix(".zst"), own.kind, own.fault) for own in stocked.api.verify().problems}
    assert found == {(str(path).removesuffix(".zst"), kind, fault) for path, kind in hurt.items()}
    assert stocked.api.verify(mend_from=model.backup).problems == []
    assert everything(stocked) == model.everything


@pytest.mark.parametrize(
    "hurt",
    [
        lambda home: flip(next(home.glob("entity/*.parquet"))),
        lambda home: flip(next(home.glob("resource/*.parquet"))),
        lambda home: next(home.glob("issue/*.parquet")).unlink(),
        lambda home: next(home.glob("entry/_delta_log/*.json")).write_text("{"),
        shutil.rmtree,
    ],
)
def test_a_build_mends_a_dataset(stocked, model, hurt):
    hurt(stocked.root / TABLES / "places")
    assert {own.remedy for own in stocked.api.verify().problems} == {"Run `headwater build places`."}
    stocked.api.build("places")
    assert stocked.api.verify().problems == []
    assert stocked.rows("from fact order by all") == model.rows("from fact order by all")


def test_the_remedies_that_need_no_backup(stocked):
    flip(largest(stocked, FILES["flow"][0]))
    flip(largest(stocked, FILES["triples"][0]))
    graph, table = sorted(own.remedy for own in stocked.api.verify().problems if own.kind != "original")[:2]
    assert "`headwater drop readings`" in graph + table
    [generation] = Harvesting(stocked).generations()
    assert f"delete {generation} and harvest" in graph + table
    stocked.api.drop("readings")
    stocked.api.run("meters")
    shutil.rmtree(generation)
    Harvesting(stocked).harvest(place(1), place(2))
    assert stocked.api.verify().problems == []
    assert stocked.rows("from readings") == [("a", 1)]


def test_a_later_harvest_does_not_pass_damage_as_good(stocked):
    flip(largest(stocked, FILES["documents"][0]))
    Harvesting(stocked).harvest(place(3), name="others")
    assert [own.kind for own in stocked.api.verify().problems] == ["graph"]


def test_a_lost_log_comes_back_from_a_backup(stocked, model):
    shutil.rmtree(stocked.root / TABLES / "air")
    assert [(own.name, own.fault) for own in stocked.api.verify().problems] == [("air", "missing")]
    assert stocked.api.verify(mend_from=model.backup).problems == []
    assert stocked.rows("select count(*) from air") == [(2,)]


@pytest.mark.parametrize(
    "hurt",
    [
        lambda text: "".join(text.splitlines(keepends=True)[:-1]),
        lambda text: text.replace("litres", "metres"),
        lambda text: "",
    ],
)
def test_a_log_that_can_be_read_may_still_be_wrong(stocked, model, hurt):
    [commit] = stocked.root.glob(f"{TABLES}/readings/rows/_delta_log/*.json")
    commit.write_text(hurt(commit.read_text()))
    with pytest.raises(HeadwaterError, match="headwater verify"):
        stocked.rows("from readings")
    assert [(own.name, own.fault) for own in stocked.api.verify().problems] == [("readings", "damaged")]
    stocked.run("gc")
    assert list(stocked.root.glob(FILES["flow"][0]))
    assert stocked.api.verify(mend_from=model.backup).problems == []
    assert stocked.rows("from readings") == [("a", 1)]


def test_the_catalogue(stocked):
    path = stocked.root / ".headwater/catalogue.sqlite3"
    path.write_bytes(path.read_bytes()[:10_000])
    assert [(own.kind, own.fault) for own in stocked.api.verify().problems] == [("catalogue", "damaged")]
    path.unlink()
    assert [(own.kind, own.fault) for own in stocked.api.verify().problems] == [("catalogue", "missing")]


def test_the_command(stocked):
    flip(path := largest(stocked, FILES["dataset"][0]))
    done = stocked.run("verify")
    assert done.returncode == 1
    assert f"damaged: {path.relative_to(stocked.root)}\n  Run `headwater build places`." in done.stdout
    assert json.loads(stocked.run("verify", "--format", "json").stdout)["file"] == str(path)


def test_a_new_workspace_is_whole_and_is_left_as_it_was(site):
    assert site.api.verify().problems == []
    assert not (site.root / ".headwater").exists()
