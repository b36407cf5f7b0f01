"""Times `collect` on 500 endpoints over 50 loopback hosts that each take 100 ms to answer.

--peer COMMAND is timed on the same endpoints. It runs in a shell, in a workspace of its own, and is
to collect collection/bench/endpoint.csv into collection/bench/resource/.
"""

import argparse
import hashlib
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import headwater, median, report

HOSTS, ENDPOINTS, LATENCY_SECONDS, RUNS = 50, 500, 0.1, 3


class Slow(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(LATENCY_SECONDS)
        body = b"reference,name\n" + f"{self.path},a site\n".encode() * 1000
        self.send_response(200)
        self.send_header("Content-Type", "text/csv")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


def serve() -> list[str]:
    """Linux answers at every 127.0.0.x; macOS needs an alias for each."""
    servers = [ThreadingHTTPServer((f"127.0.0.{host + 1}", 0), Slow) for host in range(HOSTS)]
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()
    return ["http://{}:{}/{}.csv".format(*servers[n % HOSTS].server_address, n) for n in range(ENDPOINTS)]


def workspace(root: Path, urls: list[str]) -> Path:
    (folder := root / "collection/bench").mkdir(parents=True)
    (root / "headwater.toml").touch()
    names = {hashlib.sha256(url.encode()).hexdigest(): url for url in urls}
    endpoints = "".join(f"{name},{url},\n" for name, url in names.items())
    (folder / "endpoint.csv").write_text("endpoint,endpoint-url,end-date\n" + endpoints)
    sources = "".join(f"{name},council:A,bench\n" for name in names)
    (folder / "source.csv").write_text("endpoint,organisation,pipelines\n" + sources)
    return root


def check(root: Path) -> None:
    if (found := len(list(root.glob("collection/bench/resource/*")))) != ENDPOINTS:
        raise SystemExit(f"{found} of {ENDPOINTS} resources were collected")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="COMMAND")
    peer, urls = parser.parse_args().peer, serve()
    with TemporaryDirectory() as scratch:
        roots = [workspace(Path(scratch, str(run)), urls) for run in range(RUNS)]
        first = median([headwater("-C", root, "collect") for root in roots])
        for root in roots:
            check(root)
        report(f"collect {ENDPOINTS} endpoints on {HOSTS} hosts", first)
        report("collect them again, unchanged", median([headwater("-C", root, "collect") for root in roots]))
        if peer:
            root, started = workspace(Path(scratch, "peer"), urls), time.perf_counter()
            subprocess.run(peer, shell=True, check=True, cwd=root)
            seconds = time.perf_counter() - started
            check(root)
            print(f"{'the peer':<48}{seconds:8.2f} s  {seconds / first.seconds:.1f} times as long")


if __name__ == "__main__":
    main()
