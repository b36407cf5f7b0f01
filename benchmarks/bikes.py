"""The bike flow beside dlt, both polling one loopback feed. Times are processor time.

    python benchmarks/bikes.py [--dlt PYTHON] [--polls 30000]

PYTHON has dlt[duckdb,parquet] and polars installed.
"""

import argparse
import itertools
import json
import multiprocessing
import subprocess
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from timing import headwater as command
from timing import measure, median

import headwater
from headwater.api.demo.feed import stations

LARGE, POLL, WARM = 500_000, 3000, 40
PEER = Path(__file__).with_name("bikes_dlt.py")


def serve(ports) -> None:
    """Every poll differs from the last, so each is a new original."""
    large = json.dumps(stations(LARGE), separators=(",", ":")).encode()
    polls = [json.dumps(stations(POLL, moment), separators=(",", ":")).encode() for moment in range(20)]
    numbers = itertools.count()

    class Feed(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self) -> None:
            number = next(numbers)
            body = (
                large if self.path == "/large" else polls[number % 20].replace(b"INVENTED", b"%d" % number, 1)
            )
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Feed) as server:
        ports.put(server.server_port)
        server.serve_forever()


def large(url: str, dlt: str | None) -> None:
    def ours():
        with TemporaryDirectory() as folder:
            headwater.init(folder)
            return command("-C", folder, "run", "bikes", "--once", "--set", f"url={url}")

    def theirs(manner: str):
        with TemporaryDirectory() as folder:
            return measure([dlt, PEER, manner, url, folder, 1])

    own = median([ours() for _ in range(5)])
    print(f"{LARGE:,} records, the whole command: {own.processor:.2f} s, {own.megabytes:.0f} MB")
    for manner, runs in (
        {"arrow-parquet": 3, "arrow-duckdb": 3, "default": 1, "default-all": 1}.items() if dlt else ()
    ):
        peer = median([theirs(manner) for _ in range(runs)])
        print(f"  dlt, {manner}: {peer.processor:.2f} s, {peer.processor / own.processor:.1f}x")


def polled(url: str, dlt: str | None, polls: int) -> None:
    with TemporaryDirectory() as folder:
        workspace, stop, seen = headwater.init(folder), Event(), []
        marks = [mark for mark in (WARM, 300, 3000, 10_000, 20_000) if mark < polls] + [polls]

        def watch(run) -> None:
            if marks and run.commits >= marks[0]:
                del marks[0]
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                seen.append((run.commits, time.process_time(), pages * 4096 / 2**20, query_seconds(folder)))
            if not marks:
                stop.set()

        workspace.run("bikes", {"url": url, "every": 0}, watch=watch, stop=stop)
    for (first, then, *_), (last, now, megabytes, seconds) in itertools.pairwise(seen):
        each = (now - then) / (last - first)
        print(f"Polls {first:,} to {last:,}: {1000 * each:.0f} ms, {megabytes:.0f} MB, query {seconds:.2f} s")
    own = (seen[-1][1] - seen[0][1]) / (seen[-1][0] - seen[0][0])
    for manner in ("arrow-parquet", "arrow-duckdb") if dlt else ():
        with TemporaryDirectory() as folder:
            said = subprocess.run(
                [dlt, PEER, manner, url, folder, str(WARM)], capture_output=True, check=True
            )
        print(f"  dlt, {manner}: {1000 * float(said.stdout):.0f} ms each: {float(said.stdout) / own:.1f}x")


def query_seconds(folder: str) -> float:
    """The median of three, since the first may have to load the libraries from the disk again."""
    sql = "select avg(available_bikes) from bikes where id = 7"
    return median([command("-C", folder, "query", sql) for _ in range(3)]).processor


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--dlt")
    parser.add_argument("--polls", type=int, default=300)
    parser.add_argument("--only", choices=["large", "polls"])
    arguments = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    ports = spawn.Queue()
    spawn.Process(target=serve, args=[ports], daemon=True).start()
    address = f"http://127.0.0.1:{ports.get()}"
    if arguments.only != "polls":
        large(f"{address}/large", arguments.dlt)
    if arguments.only != "large":
        polled(f"{address}/poll", arguments.dlt, arguments.polls)
