import pytest

from tests.collect.conftest import publishers, web  # noqa: F401

PLACES = """\
reference: id
fields:
  id: text
  name: {type: text, required: true}
  height: decimal
  point: {type: point, x: lon, y: lat}
"""
FILE = "id,name,height,lon,lat\n1,Oak,12 m,-1.5,52.1\n2,Ash,9,-1.6,52.2\n3,,7,-1.7,52.3\n"


@pytest.fixture
def places(site):
    """Built, with three entities of A's."""
    site.declare(PLACES)
    site.api.add(site.write("data/a.csv", FILE), "places", "local-authority:A")
    site.api.build()
    return site


def ended(client, started):
    """The task that a response started, once it has ended."""
    assert started.status_code == 202, started.text
    task = client.get(f"/api/tasks/{started.json()['task']}", params={"wait": 55}).json()
    assert task["status"] in ("done", "failed")
    return task


def result(client, started):
    task = ended(client, started)
    assert task["status"] == "done", task["message"]
    assert not task["result"].get("failure")
    return task["result"]


def tables(site):
    return {path: path.read_bytes() for path in site.root.rglob("*.csv") if ".headwater" not in path.parts}
