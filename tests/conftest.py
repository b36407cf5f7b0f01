"""Fixtures that make small workspaces, and drive them as a user would."""

import csv
import hashlib
import io
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import headwater
from headwater.threads import CORES

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

pytest_plugins = ["tests.servers", "tests.serving", "tests.clusters"]

SHARED = Path(__file__).parents[2] / "shared"


def pytest_xdist_auto_num_workers(config):
    """One more than the cores, since tests often wait for a server. Tests that are named start at once."""
    return 0 if config.args_source == config.ArgsSource.ARGS else min(CORES + 1, 8)


class Site:
    """A workspace under test, with one collection named `places`."""

    def __init__(self, root):
        self.root = root
        self.today = "2025-06-01"
        self._resources = []
        self.write("headwater.toml", "")
        organisations = (f"local-authority:{code},{code} Council,{n}" for n, code in enumerate("ABC", 1))
        self.write("organisation.csv", "\n".join(["organisation,name,entity", *organisations, ""]))

    @property
    def api(self):
        return headwater.Workspace(
            self.root, clock=lambda: datetime.fromisoformat(self.today).replace(tzinfo=UTC)
        )

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def table(self, name, rows):
        """Writes a CSV file from a list of dicts, whose keys have _ for -."""
        columns = list({key: None for row in rows for key in row})
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(column.replace("_", "-") for column in columns)
        writer.writerows([row.get(column, "") for column in columns] for row in rows)
        return self.write(name, text.getvalue())

    def rules(self, table, *rows):
        return self.table(f"pipeline/places/{table}.csv", rows)

    def declare(self, yaml):
        """The dataset `places`, from YAML."""
        self.write("datasets/places.yaml", yaml)

    def resource(self, content, organisations="local-authority:A", **cells):
        """Collects a file and returns its hash. `cells` are those of resource.csv."""
        content = content if isinstance(content, bytes) else content.encode()
        name = hashlib.sha256(content).hexdigest()
        self.write(f"collection/places/resource/{name}", content)
        row = {
            "resource": name,
            "organisations": organisations,
            "datasets": "places",
            "start_date": "2024-01-01",
        }
        self._resources.append(row | cells)
        self.table("collection/places/resource.csv", self._resources)
        return name

    def check(self, content, dataset="places", **options):
        return self.api.check(self.write("incoming/file", content), dataset, **options)

    def rows(self, sql):
        return self.api.query(sql).rows()

    def run(self, *arguments):
        """The real command, in a process of its own."""
        command = [sys.executable, "-m", "headwater", "-C", self.root, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "workspace")


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("the real council files are not in ../shared")
    return SHARED
