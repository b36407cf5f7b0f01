import itertools
import json
import os
import shutil
import stat
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import headwater
from tests.conftest import Site
from tests.harvest.streams import Harvesting, eventually, place
from tests.upkeep.stock import everything, files_of, flip, largest, ticks_of


def carries_on(site):
    before = ticks_of(site)[0]
    site.api.run("ticks", once=True)
    table, file, database = ticks_of(site)
    assert table == file == database == sorted(set(table))
    assert set(before) < set(table)
    site.write("meters/b.csv", "meter,litres\nc,3\n")
    site.api.run("meters")
    assert site.rows("from readings") == [("a", 1), ("c", 3)]
    assert site.api.verify().problems == []


def rewritten(backup, to, change):
    """A backup whose members have been through `change`, with checksums that agree."""
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(to, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        members["index.json"] = json.loads(members["index.json"])
        change(members)
        for name, data in members.items():
            new.writestr(name, json.dumps(data) if name == "index.json" else data)
    return to


def test_a_round_trip(model, restored):
    assert headwater.restore(model.backup, restored.root).problems == []
    assert everything(restored) == model.everything
    assert not restored.api.build("places")[0].changed
    assert restored.api.replay("meters").tried == 1
    assert Harvesting(restored).harvest(place(1), place(3)).unchanged == 1
    carries_on(restored)
    assert len(model.rows("from ticks")) == 1


def test_a_live_workspace_is_one_moment(stocked, serve, tmp_path):
    token = stocked.api.add_device("probe", write=["air"]).token
    client, stop, acknowledged = serve().client(), threading.Event(), []
    joined = client.get("/iot-broker/rest/client/join", params={"token": token, "clientPlatform": "probe"})
    client.headers["Authorization"] = joined.json()["sessionKey"]

    def insert(n):
        client.post("/iot-broker/rest/ontology/air", json={"n": n}).raise_for_status()
        acknowledged.append(n)
        stop.wait(0.01)

    def again(work):
        for n in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            work(n)

    def build(n):
        stocked.api.upload(stocked.write("incoming/more.csv", f"id,name\n{n + 3},More\n"), series)
        stocked.api.gc()

    backups, series = [], stocked.api.series()[0].key
    with ThreadPoolExecutor(4) as threads:
        busy = [
            threads.submit(again, insert),
            threads.submit(again, build),
            threads.submit(again, lambda n: Harvesting(stocked).harvest(place(1), place(n + 2))),
            threads.submit(stocked.api.run, "ticks", stop=stop),
        ]
        try:
            eventually(lambda: len(acknowledged) > 3 or busy[0].done())
            for number in range(2):
                backups.append((file := tmp_path / f"{number}.zip", set(acknowledged)))
                assert stocked.api.backup(file).problems == []
        finally:
            stop.set()
    for work in busy:
        work.result()
    for file, before in backups:
        copy = Site(file.with_suffix(".old"))
        copy.root = file.with_suffix("")
        headwater.restore(file, copy.root)
        numbers = [n for (n,) in copy.rows("select n from air where n >= 0 order by n")]
        assert numbers == list(range(len(numbers)))
        assert before <= set(numbers)
        assert Harvesting(copy).names() == [
            n for (n,) in copy.rows("select name from headwater.place order by 1")
        ]
        copy.api.process_uploads()
        assert len(copy.rows("from places")) == len(copy.api.uploads()) + 1
        carries_on(copy)


def test_what_is_kept_and_what_is_left_out(stocked, restored, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "open-sesame")
    for name in (".env", ".git/config", ".venv/pyvenv.cfg", ".headwater/ftp-key.pem", "elsewhere/private"):
        stocked.write(name, "open-sesame")
    (stocked.root / "elsewhere").rename(tmp_path / "elsewhere")
    (stocked.root / "link").symlink_to(tmp_path / "elsewhere")
    (stocked.root / "collection").rename(tmp_path / "collection")
    (stocked.root / "collection").symlink_to(tmp_path / "collection")
    (stocked.root / "empty").mkdir()
    stocked.write(odd := os.fsdecode(b"caf\xe9 100%41\\.sh"), "#!/bin/sh").chmod(0o755)
    stocked.write(".headwater/drop/ACO1000/waiting.csv", "id\n")
    stocked.write(draft := ".headwater/drafts/places/edit", "x")
    stocked.api.backup(stocked.root / "first.zip")
    stocked.api.backup(file := stocked.root / "second.zip")

    assert b"open-sesame" not in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    headwater.restore(file, restored.root)
    kept = files_of(restored.root)
    assert {odd, draft, ".headwater/drop/ACO1000/waiting.csv", "collection/places/log.csv"} <= kept
    assert not [name for name in kept if name.endswith(".zip") or "cache" in name]
    assert os.access(restored.root / odd, os.X_OK)
    assert (restored.root / "empty").is_dir()
    assert (restored.root / "link").readlink() == tmp_path / "elsewhere"
    assert not (restored.root / "collection").is_symlink()


def test_a_store_outside_the_old_workspace_is_left_to_it(site, restored, tmp_path):
    site.write("headwater.toml", f'# Ours.\ntables = "{tmp_path}/tables"\nresources = "data/originals"\n')
    site.api.add_ontology("air", {"n": "integer"})
    site.api.backup(tmp_path / "backup.zip")
    headwater.restore(tmp_path / "backup.zip", restored.root)
    assert (restored.root / "headwater.toml").read_text() == '# Ours.\nresources = "data/originals"\n'
    before = files_of(tmp_path / "tables")
    restored.api.insert("air", {"n": 1})
    assert files_of(tmp_path / "tables") == before


def test_damage_is_reported_and_the_rest_is_backed_up(stocked, restored, tmp_path):
    flip(path := largest(stocked, ".headwater/tables/readings/rows/*.parquet"))
    done = stocked.run("backup", tmp_path / "backup.zip")
    assert (done.returncode, path.name in done.stderr) == (1, True)
    assert [own.name for own in headwater.restore(tmp_path / "backup.zip", restored.root).problems] == [
        "readings"
    ]
    assert restored.rows("select count(*) from air") == [(2,)]


def test_a_table_that_is_dropped_meanwhile(stocked, restored, tmp_path):
    drops = iter([lambda: stocked.api.drop("readings")])

    def progress(step, done, total):
        next(drops, lambda: None)()

    assert headwater.Workspace(stocked.root, progress=progress).backup(tmp_path / "b.zip").problems == []
    headwater.restore(tmp_path / "b.zip", restored.root)
    assert restored.api.verify().problems == []


def test_nothing_is_overwritten(model, site, tmp_path):
    with pytest.raises(headwater.UsageError, match="is there already"):
        model.api.backup(model.backup)
    with pytest.raises(headwater.UsageError, match="not an empty folder"):
        headwater.restore(model.backup, site.root)
    for place_ in (
        {"tables": str(site.root)},
        {"catalogue": str(model.root / ".headwater/catalogue.sqlite3")},
    ):
        with pytest.raises(headwater.UsageError, match="overwrites nothing"):
            headwater.restore(model.backup, tmp_path / "new", **place_)
    assert files_of(tmp_path) == {"workspace/headwater.toml", "workspace/organisation.csv"}


def test_a_damaged_backup_leaves_nothing(model, tmp_path):
    data, file = model.backup.read_bytes(), tmp_path / "backup.zip"
    at = data.index(b"meter,litres")
    for bad in (data[:-100], data[:at] + b"M" + data[at + 1 :]):
        file.write_bytes(bad)
        with pytest.raises(headwater.HeadwaterError, match="is damaged"):
            headwater.restore(file, tmp_path / "new")
    rewritten(model.backup, file, lambda members: members.update({"headwater-backup": "2"}))
    with pytest.raises(headwater.HeadwaterError, match=r"format 2.*Upgrade"):
        headwater.restore(file, tmp_path / "new")
    with pytest.raises(headwater.UsageError, match="not a backup"):
        headwater.restore(model.root / "organisation.csv", tmp_path / "new")
    assert list(tmp_path.iterdir()) == [file]


@pytest.mark.parametrize(
    "path", ["workspace/../../out/x", "workspace/%2E%2E/%2E%2E/out/x", "tables/{}/x", "{}/x"]
)
def test_no_path_leads_out_of_the_target(model, tmp_path, path):
    entry = {"path": path.format(tmp_path / "out"), "member": "index.json"}
    file = rewritten(model.backup, tmp_path / "b.zip", lambda own: own["index.json"]["entries"].append(entry))
    with pytest.raises(headwater.HeadwaterError, match="no path within"):
        headwater.restore(file, tmp_path / "new")
    assert list(tmp_path.iterdir()) == [file]


def test_nothing_is_written_by_way_of_a_link(model, tmp_path):
    (outside := tmp_path / "out").mkdir()
    entries = [
        {"path": "workspace/door", "link": str(outside)},
        {"path": "workspace/door/file", "member": "index.json"},
        {"path": "workspace/door/link", "link": "file"},
    ]
    file = rewritten(
        model.backup, tmp_path / "b.zip", lambda own: own["index.json"]["entries"].extend(entries)
    )
    headwater.restore(file, tmp_path / "new")
    assert not list(outside.iterdir())


def test_to_a_cluster_and_back(model, restored, tmp_path, bucket, postgresql, monkeypatch):
    monkeypatch.setenv("CATALOGUE_PASSWORD", "open-sesame")
    places = {part: f"{bucket}/{part}" for part in ("tables", "resources", "cache")}
    places["catalogue"] = postgresql.database().url.replace("open-sesame", "${CATALOGUE_PASSWORD}")
    options = [word for name, place_ in places.items() for word in (f"--{name}", place_)]
    assert model.run("restore", model.backup, restored.root, *options).returncode == 0
    assert not [name for name in files_of(restored.root) if "/rows/" in name or "catalogue.sq" in name]
    # As on a machine that has the workspace from git.
    shutil.rmtree(restored.root / "collection/places/resource")
    assert everything(restored) == model.everything
    with pytest.raises(headwater.UsageError, match="overwrites nothing"):
        headwater.restore(model.backup, tmp_path / "again", **places)
    carries_on(restored)

    store = restored.api._open()[1]
    [name] = (entities := store.folder("places", "entity")).files()
    entities.write(name, entities.read(name)[:-1])
    assert [own.file for own in restored.api.verify().problems] == [f"{entities}/{name}"]
    restored.api.build("places")
    store.folder("_spool", "meters").write("rows", b"12345")
    assert restored.api.gc() == []
    monkeypatch.setattr("headwater.upkeep.gc._ABANDONED_SECONDS", -5)
    assert [own.bytes for own in restored.api.gc()] == [5]

    expected = everything(restored)
    assert restored.api.backup(tmp_path / "back.zip").problems == []
    headwater.restore(tmp_path / "back.zip", tmp_path / "home")
    restored.root = tmp_path / "home"
    assert "s3:" not in (restored.root / "headwater.toml").read_text()
    assert everything(restored) == expected
