import csv
import gzip
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import jsonschema_rs
import pytest

from headwater import ConfigError, HeadwaterError
from headwater.collect.container import ENGINE, RUN_OPTIONS
from tests.harvest import engines

QUERY = """
    PREFIX s: <https://schema.org/>
    SELECT ?place ?name (COUNT(?dataset) AS ?datasets) {
        ?place a s:Place ; s:name ?name OPTIONAL { ?place s:subjectOf ?dataset }
    } GROUP BY ?place ?name ORDER BY ?place"""
ANSWER = [
    ("https://geoconnex.us/test/gauges/A1", 'Mill & "Weir"', 2),
    ("https://geoconnex.us/test/gauges/b%2F2%20%C3%A9", "NA", 0),
]


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_redirect_takes_every_id_to_its_landing_page(gauges):
    assert gauges.run("bulk", "package", "gauges").returncode == 0
    written = files(gauges.root / "packages/gauges")
    entry = "namespaces/bulk/gauges"
    assert written.keys() == {
        "Containerfile",
        "documents.ndjson.gz",
        f"{entry}/gauges.csv",
        f"{entry}/metadata.json",
    }
    header, (pattern, target) = csv.reader(written[f"{entry}/gauges.csv"].decode().splitlines())
    assert (header, pattern) == (["id", "target"], "https://geoconnex.us//test/gauges/([^/]+)$")
    documents = list(map(json.loads, gzip.decompress(written["documents.ndjson.gz"]).splitlines()))
    assert len(documents) == 2
    for document in documents:
        found = re.match(pattern.replace("us//", "us/"), document["@id"])
        assert target.replace("$1", found[1]) == document["url"]


def test_the_metadata_passes_the_registrys_schema(gauges, shared, tmp_path):
    gauges.remap(
        "registry:", "registry:\n  folder: survey/rivers\n  contact-name: Data desk\n  add-mainstems: yes"
    )
    package = gauges.api.bulk_package("gauges", tmp_path / "out")
    metadata = json.loads((tmp_path / "out/namespaces/bulk/survey/rivers/metadata.json").read_text())
    schema = json.loads((shared / "geoconnex/geoconnex_metadata_schema.json").read_text())
    jsonschema_rs.validate(schema, metadata)
    assert metadata["add_associated_mainstems"] is True
    assert gauges.api.bulk_images(package.namespace) == {"survey:rivers": "localhost/test/gauges:latest"}


def test_the_same_rows_give_the_same_package_and_a_failure_keeps_it(gauges):
    folder = gauges.api.bulk_package("gauges").path
    before = files(folder)
    gauges.api.bulk_package("gauges")
    gauges.remap("name: {name}", "name: {height-m}")
    with pytest.raises(HeadwaterError, match="Rows left out: 1"):
        gauges.api.bulk_package("gauges")
    assert files(folder) == before


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("  description: River gauges\n", "", "`description` is missing"),
        ("localhost/test/gauges:latest", "gauges", "Give a public one"),
        ("data@example.org", "nobody", "email address"),
        ("registry:", "registry:\n  folder: ../elsewhere", "folder cannot be"),
    ],
)
def test_a_mistake_in_the_registry_entry(gauges, old, new, said):
    gauges.remap(old, new)
    with pytest.raises(ConfigError, match=said):
        gauges.api.bulk_package("gauges")
    assert not (gauges.root / "packages").exists()


def test_publish_harvest_and_query(gauges):
    command = [sys.executable, "-m", "headwater", "-C", gauges.root, "bulk", "run", "gauges"]
    gauges.api.harvest("ours", command=command, strict=True)
    assert gauges.api.sparql(QUERY).rows() == ANSWER


@pytest.fixture
def podman(monkeypatch):
    """With an image named `base` that holds this machine's gzip."""
    if not (shutil.which("podman") and shutil.which("runc")):
        pytest.skip("podman and runc are not installed")
    # Podman refuses a long path for its sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        engine = engines.Podman(Path(home))
        monkeypatch.setenv(ENGINE, engine.setting)
        monkeypatch.setenv(RUN_OPTIONS, engines.RUN_OPTIONS)
        program = shutil.which("gzip")
        with tarfile.open(f"{home}/base.tar", "w", dereference=True) as base:
            for path in (program, *re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))):
                base.add(path)
        engine("import", f"{home}/base.tar", "localhost/base")
        yield engine
        engine("rmi", "--all", "--force")


def test_publish_harvest_and_query_through_a_container(gauges, podman):
    package = gauges.api.bulk_package("gauges")
    podman("build", "--pull=never", "--build-arg", "BASE=localhost/base", "-t", package.image, package.path)
    done = gauges.run("harvest", "ours", "--image", package.image, "--strict")
    assert done.returncode == 0, done.stderr
    assert gauges.api.sparql(QUERY).rows() == ANSWER
