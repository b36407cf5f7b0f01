"""Times validated inserts into a real server, over HTTP, and checks that a query finds every one."""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

import headwater

FIELDS = {"city": "string", "id": "integer", "bike_stands": "integer", "available_bikes": "integer"}
BASE = "/iot-broker/rest"


@contextmanager
def served(root: Path) -> Iterator[httpx.URL]:
    log = root.parent / "log"
    command = [sys.executable, "-m", "headwater", "-C", root, "serve", "--port", "0"]
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            while "Ctrl-C" not in (said := log.read_text()):
                if process.poll() is not None:
                    sys.exit(said)
                time.sleep(0.1)
            yield httpx.URL(re.findall(r"Web +(\S+)", said)[0])
        finally:
            process.terminate()


async def client(url: httpx.URL, key: str, body: bytes, until: float) -> list[float]:
    """Each insert's seconds. It uses a bare socket, since httpx would take more time than the server."""
    reader, writer = await asyncio.open_connection(url.host, url.port)
    head = f"POST {BASE}/ontology/bikes HTTP/1.1\r\nHost: {url.host}\r\nAuthorization: {key}\r\n"
    request, waits = f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body, []
    while (started := time.perf_counter()) < until:
        writer.write(request)
        reply = await reader.readuntil(b"\r\n\r\n")
        said = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
        assert reply.startswith(b"HTTP/1.1 200"), said
        waits.append(time.perf_counter() - started)
    writer.close()
    return waits


async def measure(url: httpx.URL, key: str, bulk: int, clients: int, seconds: float) -> int:
    records = [dict(zip(FIELDS, ("Seville", n, 20 + n % 20, n % 17), strict=True)) for n in range(bulk)]
    documents = [{"bikes": record} for record in records]
    body, started = json.dumps(documents if bulk > 1 else documents[0]).encode(), time.perf_counter()
    each = await asyncio.gather(*(client(url, key, body, started + seconds) for _ in range(clients)))
    waits = sorted(wait for own in each for wait in own)
    rate, slow = len(waits) * bulk / (time.perf_counter() - started), waits[len(waits) * 95 // 100]
    print(f"{bulk:3} an insert, clients: {clients:2}{rate:12,.0f} rows/s   95% within {slow * 1000:.0f} ms")
    return len(waits) * bulk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=6, help="for each load")
    seconds = parser.parse_args().seconds
    with TemporaryDirectory() as folder:
        workspace = headwater.init(Path(folder, "workspace"))
        workspace.add_ontology("bikes", FIELDS, required=["city", "id"], root_node=True)
        join = {"token": workspace.add_device("dock", write=["bikes"]).token, "clientPlatform": "dock"}
        with served(workspace.path) as url:
            key = httpx.get(url.join(f"{BASE}/client/join"), params=join, trust_env=False).json()[
                "sessionKey"
            ]
            loads = ((500, 1), (500, 4), (1, 32))
            sent = sum(asyncio.run(measure(url, key, bulk, clients, seconds)) for bulk, clients in loads)
            stored = workspace.query("select count(*) from bikes").item()
        print(f"{sent:,} acknowledged, {stored:,} stored")
        assert sent == stored


if __name__ == "__main__":
    main()
