"""One workspace, built once: `places` has every type, `plain` no geometry, and `empty` no entities."""

from contextlib import ExitStack, closing
from functools import partial

import pytest

from tests.conftest import Site
from tests.publish.targets import SQLiteFile, changes, opened
from tests.publish.values import AWKWARD, OUTLINE

PLACES = """
fields:
  reference: text
  name: text
  seats: integer
  area: decimal
  step-free: flag
  opened: date
  opens: time
  seen: timestamp
  geometry: multipolygon
  point: point
"""
FULL = {
    "reference": "007",
    "name": "Café",
    "seats": "9007199254740993",
    "area": "-3.5312847",
    "step_free": "yes",
    "opened": "2020-02-01",
    "opens": "09:30",
    "seen": "2020-02-01T13:45:10",
    "geometry": OUTLINE,
    "point": "POINT (1 1)",
}
FILES = {
    "places": [
        FULL,
        {"reference": "8", "seats": "12", "step_free": "no", "opened": "1850-01-01", "point": "POINT (5 6)"},
        {"reference": "9", "seats": "many"},
    ],
    "plain": [{"reference": f"r{n:02}", "note": text, "fid": "x"} for n, text in enumerate(AWKWARD)],
}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("built") / "it's a [workspace]")
    site.declare(PLACES)
    site.write("datasets/plain.yaml", "fields: {reference: text, note: text, fid: text}")
    site.write("datasets/empty.yaml", PLACES)
    for name, rows in FILES.items():
        path = site.table(f"incoming/{name}.csv", rows)
        site.api.add(path, name, "local-authority:A", licence="CC-BY-4.0", attribution="© A's Council")
        site.api.assign(name)
    site.api.build("places", "plain", "empty")
    return site


@pytest.fixture
def export(built, tmp_path):
    return lambda dataset, extension: built.api.export(dataset, tmp_path / f"out.{extension}")


@pytest.fixture
def change(tmp_path_factory):
    return partial(changes, tmp_path_factory.mktemp("spool"))


@pytest.fixture(params=["postgresql", "mariadb", "sqlite"])
def db(request, tmp_path):
    """An empty database, to look into with its own driver."""
    if request.param == "sqlite":
        return SQLiteFile(tmp_path / "my data.sqlite3")
    return request.getfixturevalue(request.param).database()


@pytest.fixture
def connect(tmp_path):
    with ExitStack() as stack:
        yield lambda url: stack.enter_context(closing(opened(tmp_path, url)))


@pytest.fixture
def database(db, connect):
    return connect(db.url)
