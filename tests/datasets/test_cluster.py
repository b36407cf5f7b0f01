"""A build on a cluster, with its store in S3 and PostgreSQL, gives what a build on one machine does."""

import shutil
import sqlite3
from contextlib import ExitStack, closing

import pytest

import headwater
from headwater.read import lines
from tests.clusters import Dask, can_hide, free_ports, in_bucket
from tests.datasets.test_incremental import contents, small_tasks

PLACES = """
entities: [1, 1000000]
crs: EPSG:27700
fields:
  reference: text
  name: text
  opened: date
  within: {type: text, dataset: places}
  point: {type: point, x: x, y: y}
"""
ROWS = 20_000


def on(site, cluster):
    return headwater.Workspace(site.root, cluster=cluster.address, clock=site.api._clock)


@pytest.fixture
def local(site):
    """What a build on this machine publishes."""
    site.declare(PLACES)
    # Only the last row shows that the month comes first.
    rows = [
        f"R{n},Mill {n},01/02/2020,places:r{n * 7 % (ROWS + 10)},{400_000 + n},300000"
        for n in range(ROWS - 1)
    ]
    site.resource("\n".join(["reference,name,opened,within,x,y", *rows, "last,Barn,12/31/2020,,east,1\n"]))
    site.resource("reference;name\nR1;Forge\n", start_date="2024-02-01")
    site.resource("%PDF-1.4")
    site.api.assign("places")
    site.api.build()
    found = contents(site.api)
    shutil.rmtree(site.root / ".headwater")
    return found


def test_the_results_are_equal_when_a_worker_is_killed(site, local, bucket, postgresql, cluster):
    in_bucket(site, bucket, postgresql.database())
    with ExitStack() as stack, cluster.losing_a_worker(after=3):
        stack.callback(cluster.client.run, setattr, lines, "BATCH_BYTES", lines.BATCH_BYTES)
        cluster.client.run(setattr, lines, "BATCH_BYTES", 200_000)
        small_tasks(stack, batch_bytes=200_000, rows=3000)
        [summary] = on(site, cluster).build()
    assert (summary.entities, contents(site.api)) == (ROWS, local)
    assert not (site.root / ".headwater/tables").exists()


def test_another_machine_needs_no_files_but_the_rules(site, local, bucket, postgresql, cluster, tmp_path):
    in_bucket(site, bucket, postgresql.database())
    assert site.run("build", "--cluster", cluster.address).returncode == 0
    for folder in (".headwater", "collection/places/resource"):
        shutil.rmtree(site.root / folder)
    assert [summary.changed for summary in headwater.Workspace(site.root).build()] == [False]
    site.rules("patch", {"field": "name", "pattern": "Forge", "value": "Smithy"})
    on(site, cluster).build()
    assert site.rows("select name from places where reference = 'R1'") == [("Smithy",)]
    assert "Forge" in site.run("why", "places:R1", "name").stdout
    with closing(sqlite3.connect(site.api.export("places", tmp_path / "places.sqlite3"))) as db:
        assert db.execute("select count(*) from entity").fetchone() == (ROWS,)


def test_workers_that_cannot_see_the_store_are_refused(site, local, cluster):
    if not can_hide():
        pytest.skip("unshare cannot hide the workspace from the workers here")
    with pytest.raises(headwater.HeadwaterError, match="s3:// URLs"):
        on(site, cluster).build()


def test_a_lost_scheduler_leaves_the_last_result(site, local, bucket, seaweedfs):
    in_bucket(site, bucket)
    site.api.build()
    site.rules("patch", {"field": "name", "pattern": "Forge", "value": "Smithy"})
    with Dask(seaweedfs.environment, workers=1) as doomed:

        def progress(step, *_):
            if "numbering" in step:
                doomed.scheduler.kill()

        with pytest.raises(headwater.HeadwaterError, match="was lost"):
            headwater.Workspace(site.root, cluster=doomed.address, progress=progress).build()
    assert site.rows("select name from places where reference = 'R1'") == [("Forge",)]


def test_a_worker_with_another_version_is_refused(site, bucket, cluster, monkeypatch):
    in_bucket(site, bucket)
    monkeypatch.setattr("headwater.cluster._edition", lambda: "another")
    with pytest.raises(headwater.HeadwaterError, match="another version"):
        on(site, cluster).build()


def test_a_scheduler_that_is_not_there_is_named(site, monkeypatch):
    monkeypatch.setattr("headwater.cluster._CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_ports(1)[0]}"
    with pytest.raises(headwater.HeadwaterError, match=f"No Dask scheduler answers at {address}"):
        headwater.Workspace(site.root, cluster=address).build()
    with pytest.raises(headwater.UsageError, match="tcp://scheduler:8786"):
        headwater.Workspace(site.root, cluster="http://127.0.0.1:1").build()
