"""Times a large upload and many files by FTP, against the real server. Memory is read from Linux's /proc.

python benchmarks/uploads.py [web [MEGABYTES] | ftp [FILES]]
"""

import ftplib
import io
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import NamedTuple

import httpx
from timing import Measured, report

import headwater

DECLARATION = """\
reference: id
fields:
  id: text
  name: {type: text, required: true}
  count: integer
  day: date
  point: {type: point, x: longitude, y: latitude}
"""
HEADER = b"id,name,count,day,longitude,latitude\n"


class Running(NamedTuple):
    workspace: headwater.Workspace
    provider: str
    token: str
    addresses: dict[str, str]
    # The most that the server and its processes have held together, and the server alone, in megabytes.
    peaks: list[float]


def rows(first: int, count: int) -> bytes:
    return "".join(
        f"{n},Counter {n},{n % 997},2024-{n % 12 + 1:02}-{n % 28 + 1:02},"
        f"{n % 9973 / 5000 - 3:.5f},{51 + n % 9967 / 5000:.5f}\n"
        for n in range(first, first + count)
    ).encode()


def megabytes(pid: int) -> list[float]:
    """Of a process and then its descendants, with each shared page divided among those that share it."""
    with suppress(OSError):
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
        return [
            int(own[1]) / 1024 if own else 0,
            *(size for child in children for size in megabytes(int(child))),
        ]
    return [0]


@contextmanager
def serving() -> Iterator[Running]:
    with TemporaryDirectory() as folder:
        headwater.init(root := Path(folder, "workspace"))
        (root / "datasets").mkdir(exist_ok=True)
        (root / "datasets/counts.yaml").write_text(DECLARATION)
        workspace = headwater.Workspace(root)
        contact = {"first_name": "A", "last_name": "Person", "email": "a@example.org"}
        provider = workspace.add_provider("Mayflower", "Invented.", [contact])
        workspace.add_user("sender", "provider", organisation=provider.organisation)
        token, log = workspace.add_token("sender").token, Path(folder, "log")
        with log.open("w") as file:
            command = [sys.executable, "-m", "headwater", "-C", root, "serve", "--port", "0"]
            server = subprocess.Popen(command, stdout=file, stderr=file)
        peaks, done = [0.0, 0.0], Event()

        def watch() -> None:
            while not done.wait(0.1):
                sizes = megabytes(server.pid)
                peaks[:] = max(peaks[0], sum(sizes)), max(peaks[1], sizes[0])

        try:
            while "Ctrl-C" not in log.read_text():
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.05)
            Thread(target=watch).start()
            addresses = dict(re.findall(r"^  (\w+) +(\w+://\S+)", log.read_text(), re.MULTILINE))
            yield Running(workspace, provider.id, token, addresses, peaks)
        finally:
            done.set()
            server.terminate()
            server.wait()


def wait_for(running: Running, count: int, outcomes: list[str]) -> None:
    while len(running.workspace.uploads(outcomes=outcomes)) < count:
        if troubled := running.workspace.uploads(outcomes=["held", "refused", "failed"]):
            sys.exit(troubled[0].cause or troubled[0].message)
        time.sleep(0.2)


def note(running: Running, work: str, started: float) -> None:
    measured = Measured(time.perf_counter() - started, running.peaks[0])
    report(work, measured, f"the server alone: {running.peaks[1]:.0f} MB")


def web(size: int = 2048) -> None:
    with serving() as running:
        key = running.workspace.add_series(running.provider, "Large", format="csv", date_column="day").key
        block = rows(0, 20_000)
        blocks = size * 2**20 // len(block) + 1

        def body() -> Iterator[bytes]:
            yield (
                b'--edge\r\nContent-Disposition: form-data; name="file"; filename="large.csv"\r\n\r\n'
                + HEADER
            )
            yield from [block] * blocks
            yield b"\r\n--edge--\r\n"

        url, started = f"{running.addresses['Web']}/api/series/{key}/files", time.perf_counter()
        headers = {
            "Authorization": f"Bearer {running.token}",
            "Content-Type": "multipart/form-data; boundary=edge",
        }
        httpx.post(url, content=body(), headers=headers, timeout=600, trust_env=False).raise_for_status()
        note(running, f"upload {size:,} MiB", started)
        wait_for(running, 1, ["kept"])
        assert running.workspace.uploads()[0].content.rows == blocks * 20_000
        note(running, "  and read its rows, extent and dates", started)


def ftp(count: int = 1000) -> None:
    with serving() as running:
        details = {"format": "csv", "dataset": "counts", "date_column": "day"}
        key = running.workspace.add_series(running.provider, "Many", **details).key
        files = {f"counts-{n:04}.csv": HEADER + rows(100 * n, 100) for n in range(count)}
        files["manifest.csv"] = ("file,series\n" + "".join(f"{name},{key}\n" for name in files)).encode()
        started = time.perf_counter()
        with ftplib.FTP_TLS() as client:
            client.connect("127.0.0.1", int(running.addresses["FTP"].rpartition(":")[2]))
            client.login("sender", running.token)
            client.prot_p()
            for name, content in files.items():
                client.storbinary(f"STOR {name}", io.BytesIO(content))
        note(running, f"send {count:,} files of 100 rows by FTP with TLS", started)
        wait_for(running, count, [])
        note(running, "  and catalogue them", started)
        wait_for(running, count, ["processed"])
        assert running.workspace.query("SELECT count(*) FROM counts").item() == 100 * count
        note(running, "  and check, number and publish them", started)


if __name__ == "__main__":
    for name in sys.argv[1:2] or ["web", "ftp"]:
        {"web": web, "ftp": ftp}[name](*map(int, sys.argv[2:]))
