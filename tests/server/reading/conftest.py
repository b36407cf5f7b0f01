"""One server for each module, on a workspace of which only some is public."""

from contextlib import ExitStack

import pytest

from tests.harvest.streams import Harvesting, place
from tests.publish.mixed import make
from tests.serving import Served

GRID = """
stages:
  read: {type: files, path: incoming, pattern: posts.csv}
  point: {type: reproject, x: x, y: y, crs: "EPSG:27700", to: "EPSG:27700"}
  posts: {type: table}
"""


@pytest.fixture(scope="package")
def mixed(tmp_path_factory):
    site = make(tmp_path_factory.mktemp("mixed") / "workspace")
    Harvesting(site).harvest(place(1), place(2, wkt="LINESTRING (-105 40, -104 41)"))
    site.write("flows/grid.yaml", GRID)
    site.write("incoming/posts.csv", "name,x,y\nLondon,530000,180000\nYork,460000,452000\n")
    site.api.run("grid", once=True)
    site.api.add_ontology("bikes", {"city": "string", "stands": "integer"})
    site.api.insert("bikes", [{"city": "Seville", "stands": 20}])
    return site


@pytest.fixture(scope="package")
def server(mixed):
    with ExitStack() as stack:
        served = Served(mixed, stack).start()
        served.make_public("dataset", "places")
        for name in ("depots", "depot_names", "posts", "bikes", "headwater.place"):
            served.make_public("table", name)
        yield served


@pytest.fixture(scope="package")
def public(server):
    return server.client()


@pytest.fixture(scope="package")
def analyst(server):
    return server.client("analyst")


@pytest.fixture(scope="package")
def provider(server):
    return server.client("provider", "local-authority:B")
