import pickle
import time

import polars as pl
import pytest

from headwater.model.errors import ConfigError, HeadwaterError
from headwater.store.folder import folder_at


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    return folder_at(request.getfixturevalue("bucket") if request.param == "s3" else tmp_path / "a [b] %20")


def test_files_are_written_listed_read_moved_and_deleted(folder, tmp_path):
    assert (folder.names(), folder.files(), folder.read("a"), folder.stamp("a")) == (set(), {}, None, None)
    folder.write("a", b"one")
    (tmp_path / "b").write_bytes(b"three")
    (folder / "inner").put("b", tmp_path / "b")
    assert (folder.names(), list(folder.files()), folder.size("a")) == ({"a", "inner"}, ["a"], 3)
    stamp = folder.stamp("a")
    (folder / "inner").move("b", folder, "a")
    with pickle.loads(pickle.dumps(folder)).opened("a") as path:
        assert path.read_bytes() == folder.read("a") == b"three"
    with folder.stream("a") as file:
        assert (file.seek(-2, 2), file.read(), file.seek(1), file.read(2), file.tell()) == (
            3,
            b"ee",
            1,
            b"hr",
            3,
        )
    assert folder.stamp("a") != stamp
    folder.delete(["a", "absent"])
    with pytest.raises(FileNotFoundError), folder.opened("a"):
        pass


def test_a_failed_draft_leaves_the_old_file(folder):
    def fail():
        with folder.draft("a") as draft:
            draft.write_bytes(b"half")
            raise KeyboardInterrupt

    folder.write("a", b"old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (folder.names(), folder.read("a")) == ({"a"}, b"old")


def test_clearing_spares_a_folder_whose_name_starts_alike(folder):
    for name in ("tree", "trees"):
        (folder / name / "inner").write("a", b"")
    (folder / "tree").clear()
    assert [(folder / name / "inner").names() for name in ("tree", "trees")] == [set(), {"a"}]


def test_parquet_is_read_by_polars_and_arrow(folder):
    for name, number in (("a", 1), ("b", 2)):
        folder.write_frame(name, pl.DataFrame({"n": [number]}))
    assert folder.scan(["b", "a"]).collect()["n"].to_list() == [2, 1]
    assert folder.dataset(["b", "a"]).to_table()["n"].to_pylist() == [2, 1]


def test_a_touched_file_is_young_again(folder, monkeypatch):
    for name in "ab":
        folder.write(name, b"")
    # S3 gives times in whole seconds.
    time.sleep(max(file.modified for file in folder.files().values()) + 1.1 - time.time())
    between = max(file.modified for file in folder.files().values()) + 0.5
    folder.touch(["a"])
    assert folder.older_than(time.time() - between) == {"b"}
    assert folder.older_than(-5) == folder.names() == {"a", "b"}


def test_wrong_keys_are_named_and_not_shown(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(HeadwaterError, match="AWS_SECRET_ACCESS_KEY") as refused:
        folder_at(bucket).write("a", b"")
    assert "not-the-secret" not in str(refused.value)


@pytest.mark.parametrize("url", ["s3://", "s3://key:secret@bucket/a", "gs://bucket/a"])
def test_a_store_that_is_not_a_folder_or_a_bucket_is_refused(site, url):
    site.write("headwater.toml", f'\ntables = "{url}"')
    with pytest.raises(ConfigError, match=r"headwater\.toml:2") as refused:
        site.api.build()
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize("settings", ['cache = "."', 'cache = ".headwater"', 'tables = "a"\ncache = "a/"'])
def test_a_folder_of_the_store_holds_nothing_else(site, settings):
    site.write("headwater.toml", settings)
    with pytest.raises(ConfigError, match=r"headwater\.toml:1: the folder for \w+ also holds"):
        site.api.build()
