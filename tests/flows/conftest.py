import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from headwater import Flow
from tests.collect.conftest import publishers, web  # noqa: F401
from tests.conftest import Site


class FlowSite(Site):
    def through(self, content, *stages, file="in.csv", table=None, **origin):
        """Runs a file through stages, each a type and its settings, and returns the table's rows."""
        self.write(f"in/{file}", content if isinstance(content, str | bytes) else json.dumps(content))
        flow = Flow("test").add("origin", "files", path="in", **origin)
        for number, (kind, settings) in enumerate(stages):
            flow.add(f"{kind}{number or ''}", kind, **settings)
        self.ran = self.api.run(flow.add("out", "table", **(table or {})))
        total = self.ran.total
        assert total.rows_in + total.added == total.written + total.trashed + total.rejected
        return self.api.query("from out").to_dicts()

    def flow(self, text, name="test"):
        self.write(f"flows/{name}.yaml", text)

    def rejected(self, columns="line, reason"):
        return self.rows(f"select {columns} from headwater.rejected order by arrived_at, line")

    def start(self, *arguments):
        command = [sys.executable, "-m", "headwater", "-C", self.root, *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    @contextmanager
    def running(self, flow, parameters=None):
        """In a thread, until the block ends. Gives a list of the reports so far."""
        stop, reports, failures = threading.Event(), [], []

        def run():
            try:
                reports.append(self.api.run(flow, parameters, watch=reports.append, stop=stop))
            except Exception as error:  # noqa: BLE001
                failures.append(error)

        thread = threading.Thread(target=run)
        thread.start()
        try:
            yield reports
        finally:
            stop.set()
            thread.join()
            assert failures == []


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)


@pytest.fixture
def site(tmp_path):
    return FlowSite(tmp_path / "workspace")


@pytest.fixture(params=["workspace", "postgresql", "mariadb"])
def place(request, site, monkeypatch):
    """Where tables go: its `connection` parameter, and a way to run SQL there."""
    if request.param == "workspace":
        return "", site.rows
    database = request.getfixturevalue(request.param).database()
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", database.url)
    return "db", database.sql
