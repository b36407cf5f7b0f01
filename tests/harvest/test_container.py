"""Real containers, and a real registry on loopback."""

import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from headwater import HeadwaterError, UsageError
from tests.collect.publishers import Collecting
from tests.harvest.streams import eventually, place, stream

TWO = stream(place(1), place(2))
# tail holds its one long line for as long as more may come.
GREEDY = "{ head -c 100M /dev/zero && sleep 60; } | tail >/dev/null"


@contextmanager
def serving(command, family, address):
    def listening():
        with socket.socket(family) as probe:
            return probe.connect_ex(address) == 0

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(listening)
            yield
        finally:
            server.kill()


@pytest.fixture
def registry(tmp_path, monkeypatch):
    if not shutil.which("docker-registry"):
        pytest.skip("docker-registry is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    host = f"127.0.0.1:{address[1]}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    (tmp_path / "config.yml").write_text(
        json.dumps({"version": 0.1, "storage": storage, "http": {"addr": host}})
    )
    (tmp_path / "registries.conf").write_text(f'[[registry]]\nlocation = "{host}"\ninsecure = true\n')
    monkeypatch.setenv("CONTAINERS_REGISTRIES_CONF", str(tmp_path / "registries.conf"))
    with serving(["docker-registry", "serve", tmp_path / "config.yml"], socket.AF_INET, address):
        yield host


def published(podman, name, data):
    """Leaves the image in the registry alone, and returns its digest there."""
    podman.image("localhost/to-publish", "cat /data", data)
    podman("push", "--digestfile", podman.folder / "digest", "localhost/to-publish", name)
    podman("rmi", "localhost/to-publish")
    return (podman.folder / "digest").read_text()


def test_a_container_gets_nothing_of_ours_and_its_stderr_is_logged(podman, graph, monkeypatch):
    monkeypatch.setenv("DATABASE_PASSWORD", "hunter2")
    monkeypatch.setenv("https_proxy", "http://me:hunter2@127.0.0.1:9")
    script = 'echo "arguments: $#" >&2; env >&2; cat /proc/mounts >&2; cat /data'
    image = podman.image("localhost/nosy", script, TWO)
    done = graph.site.run("harvest", "sites", "--image", image, "--format", "json")
    assert done.returncode == 0, done.stderr
    source = json.loads(done.stdout)
    log = (graph.site.root / source["log"]).read_text()
    assert "arguments: 0" in log
    assert "PATH=" in log
    assert "hunter2" not in log
    assert str(graph.site.root) not in log
    assert source["digest"] == podman("image", "inspect", "--format", "{{.Digest}}", image)
    assert source["resource"] == hashlib.sha256(TWO).hexdigest()
    assert graph.site.rows("select file from headwater.arrival") == [(f"{image}@{source['digest']}",)]
    assert graph.names() == ["Site 1", "Site 2"]
    assert podman.containers() == []


@pytest.mark.parametrize(
    ("script", "limits", "cause"),
    [
        ("echo the database is down >&2; exit 3", {}, "status 3, saying: the database is down"),
        ("sleep 600", {"timeout": 1}, "timed out after 1 s"),
        (GREEDY, {"memory": 2**25}, "memory limit of 32 MiB"),
    ],
)
def test_a_failed_container_changes_nothing_and_is_removed(podman, graph, script, limits, cause):
    graph.harvest(place(9))
    before = graph.everything()
    with pytest.raises(HeadwaterError, match=cause):
        graph.api.harvest(
            "sites", image=podman.image("localhost/failing", f"cat /data; {script}", TWO), **limits
        )
    assert graph.everything() == before
    assert podman.containers() == []


def test_memory_is_watched_where_podman_cannot_limit_it(podman, graph, monkeypatch):
    monkeypatch.setattr("headwater.collect.container._limits_memory", lambda _: False)
    with pytest.raises(HeadwaterError, match="passed the memory limit of 32 MiB"):
        graph.api.harvest("sites", image=podman.image("localhost/greedy", GREEDY), memory=2**25)
    assert podman.containers() == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_container_does_not_outlive_a_killed_harvest(podman, graph, ending):
    image = podman.image("localhost/slow", "cat /data; echo asleep >&2; sleep 600", TWO)
    command = [sys.executable, "-m", "headwater", "-C", graph.site.root, "harvest", "sites", "--image", image]
    with subprocess.Popen(command) as harvest:
        eventually(lambda: any("asleep" in log.read_text() for log in graph.site.root.rglob("*.log")))
        harvest.send_signal(ending)
    eventually(lambda: not podman.containers())
    assert graph.api.sources() == []


def test_an_image_is_pulled_when_absent_or_when_asked(podman, registry, graph):
    name = f"{registry}/water/sites:latest"
    first = published(podman, name, TWO)
    assert graph.api.harvest("sites", image=name).digest == first
    second = published(podman, name, stream(place(3)))
    assert graph.api.harvest("sites").digest == first
    assert graph.api.harvest("sites", pull=True).digest == second
    assert graph.names() == ["Site 3"]
    assert graph.api.harvest("sites", image=f"{registry}/water/sites@{first}").digest == first
    with pytest.raises(HeadwaterError, match=r"could not be pulled.*manifest unknown"):
        graph.api.harvest("sites", image=f"{registry}/water/missing")
    assert graph.names() == ["Site 1", "Site 2"]


def test_dockers_client_runs_it_too(podman, graph, monkeypatch):
    """Against Podman's copy of Docker's API."""
    if not shutil.which("docker"):
        pytest.skip("Docker's client is not installed")
    path = str(podman.folder / "api.sock")
    monkeypatch.setenv("HEADWATER_CONTAINER_ENGINE", f"docker --host unix://{path}")
    image = podman.image("localhost/docked", "echo hello >&2; cat /data", TWO)
    with serving(
        [*podman.command, "system", "service", "--time", "0", f"unix://{path}"], socket.AF_UNIX, path
    ):
        source = graph.api.harvest("sites", image=image)
    assert (source.documents, source.digest[:7]) == (2, "sha256:")
    assert "hello" in (graph.site.root / source.log).read_text()
    assert podman.containers() == []


def test_a_bulk_folder_names_its_images(podman, graph):
    images = {
        "dams": podman.image("localhost/broken", "exit 1"),
        "usgs/wells": podman.image("localhost/wells", "cat /data", TWO),
        "crawled": None,
    }
    for folder, image in images.items():
        metadata = {"contact_email": "a@example.org"} | ({"bulk_container_image": image} if image else {})
        graph.site.write(f"namespaces/bulk/{folder}/metadata.json", json.dumps(metadata))
    bulk = graph.site.root / "namespaces/bulk"
    done = graph.site.run("harvest", bulk)
    assert (done.returncode, "1 of 2 sources failed: dams" in done.stderr) == (1, True)
    assert graph.site.run("harvest", "mine", bulk / "usgs/wells").returncode == 0
    assert [source.name for source in graph.api.sources()] == ["mine", "usgs:wells"]
    assert graph.api.bulk_images(bulk / "usgs/wells") == {"usgs:wells": "localhost/wells"}
    assert graph.site.run("harvest", "mine", bulk).returncode == 2


@pytest.mark.parametrize("text", ['{\n"a": 1,,\n}', '{\n"bulk_container_image": "--privileged"}'])
def test_bad_metadata_is_named_with_its_line(graph, text):
    path = graph.site.write("namespaces/bulk/dams/metadata.json", text)
    done = graph.site.run("harvest", path.parent)
    assert (done.returncode, f"{path}:2:" in done.stderr) == (2, True)


def test_geoconnexs_own_folder_is_understood(graph, shared):
    assert list(graph.api.bulk_images(shared / "geoconnex/namespaces")) == ["usgs:monitoring_locations"]


@pytest.mark.parametrize("name", ["--privileged", "a b", "dir:/etc", "oci-archive:image.tar", "https://a/b"])
def test_an_image_is_neither_an_option_nor_a_path(graph, name, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONTAINER_ENGINE", "false")
    with pytest.raises(UsageError, match="is not an image's name"):
        graph.api.harvest("sites", image=name)


def test_with_no_engine_the_error_says_so(graph, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    monkeypatch.delenv("HEADWATER_CONTAINER_ENGINE", raising=False)
    with pytest.raises(HeadwaterError, match="neither podman nor docker is installed"):
        graph.api.harvest("sites", image="localhost/sites")


def test_the_endpoint_plugin_keeps_a_containers_output(podman, site):
    places = Collecting(site)
    image = podman.image("localhost/endpoint:1", "cat /data", TWO)
    places.endpoint(f"container:{image}", plugin="container")
    places.endpoint(
        f"docker://{podman.image('localhost/sleepy', 'sleep 600')}", {"max_seconds": 1}, plugin="container"
    )
    places.endpoint(f"docker://{image}")
    good, slow, unasked = places.run()
    assert (good.outcome, places.stored(good)) == ("new", TWO)
    assert "sha256:" in (site.root / f".headwater/logs/{good.endpoint}.log").read_text()
    assert slow.cause == "it timed out after 1 s"
    assert "not an HTTP" in unasked.cause
