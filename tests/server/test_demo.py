"""The README's first command."""

import html
import re
import subprocess
import sys
import time

import httpx
import pytest

import headwater
from headwater.model.errors import UsageError


@pytest.fixture
def link(tmp_path):
    command = [sys.executable, "-m", "headwater", "demo", "--serve", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.strip() for line in process.stderr if "token=" in line)
        finally:
            process.terminate()
            said = process.stderr.read()
    assert process.returncode == 0, said


def test_its_link_signs_in_and_every_stop_of_the_tour_has_what_it_promises(link):
    options = {"headers": {"Accept": "text/html"}, "follow_redirects": True, "trust_env": False}
    with httpx.Client(base_url=link.partition("/tour")[0], timeout=60, **options) as client:
        assert "what the public sees" in client.get("/tour").text
        assert client.get(link[:-1]).status_code == 403
        assert client.get("/flows").status_code == 401

        stops = map(html.unescape, re.findall(r'class="tile" href="(.+?)"', client.get(link).text))
        promised = [
            "Quercus",
            "on the map",
            "Triffid",
            "editor",
            "n/a",
            "editor",
            "31/02",
            "Pair 1 of 3",
            "140",
        ]
        for path, words in zip(stops, promised, strict=True):
            eventually(lambda: words in client.get(path).raise_for_status().text)  # noqa: B023
        assert client.get("/tour/mended.csv").text.startswith("id,species")
        eventually(lambda: client.get("/api/flows/bikes/run").json()["status"] == "running")


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_no_other_server_has_the_link(served):
    served.user("admin")
    assert served.client("admin").get(f"/tour/enter?token={served.server.setup_secret}").status_code == 404


def test_a_workspace_with_street_trees_of_its_own_is_left_alone(site):
    site.write("datasets/street-tree.yaml", "reference: id\nfields: {id: text}\n")
    with pytest.raises(UsageError, match="not empty"):
        headwater.demo(site.root)
