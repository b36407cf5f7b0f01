"""Times the flow editor's pages, edits and previews, over HTTP."""

import argparse
import time
from collections.abc import Callable
from datetime import date
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx
import polars as pl

import headwater
from headwater.access.accounts import Accounts
from headwater.access.credentials import Credentials
from headwater.api.demo.feed import serving_feed
from headwater.api.demo.supply import Gazetteer
from headwater.server.serve import running

METERS = """\
parameters: {path: }
stages:
  inbox: {type: files, path: "${path}"}
  types: {type: convert, fields: {day: date, litres: integer}}
  readings: {type: table}
"""


def timed(work: str, request: Callable[[], httpx.Response], runs: int) -> None:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        request().raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{work:<48}{median(times):6.0f} ms, the first {times[0]:5.0f}", flush=True)


def previews(client: httpx.Client, flow: str, parameters: dict[str, str], stage: str, runs: int) -> None:
    text, serial = client.get(f"/api/flows/{flow}").json()["text"], count()

    def preview(**more: object) -> httpx.Response:
        asked = {"text": text, "parameters": parameters, "stage": stage} | more
        reply = client.post(f"/api/flows/{flow}/preview", json=asked)
        assert reply.json()["changes"]["rows"], reply.text[:500]
        return reply

    def edit() -> httpx.Response:
        added = {"do": "add", "stage": f"bin-{next(serial)}", "type": "trash"}
        return client.post(f"/api/flows/{flow}/edit", json={"parameters": parameters, "edits": [added]})

    timed(f"{flow}: a preview with a new sample", lambda: preview(asking="all"), runs)
    record = preview().json()["changes"]["rows"][-1]["record"]
    timed(f"{flow}: a click on a stage", preview, runs)
    timed(f"{flow}: following a record", lambda: preview(record=record), runs)
    texts = []
    timed(f"{flow}: an edit", lambda: texts.append(reply := edit()) or reply, runs)
    timed(f"{flow}: a preview after an edit", lambda: preview(text=texts.pop().json()["text"]), runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--supply", type=Path, help="An AddressBase supply, if not an invented one.")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch, serving_feed() as feed:
        workspace, supply = (
            headwater.init(Path(scratch, "workspace")),
            arguments.supply or Path(scratch, "supply"),
        )
        if not arguments.supply:
            supply.mkdir()
            Gazetteer(3, 2000).write_tiles(supply, date(2025, 1, 6))
        number = pl.int_range(1_000_000)
        readings = pl.select(meter=pl.format("M{}", number), day=(number % 9000).cast(pl.Date), litres=number)
        readings.write_csv(meters := Path(scratch, "meters.csv"))
        with running(workspace, port=0) as server:
            Accounts(server.store.catalogue).add("admin", "admin", "a password for timing")
            token = Credentials(server.store.catalogue).add_token("admin").token
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=server.local_url, headers=headers, timeout=60, trust_env=False
            ) as client:
                client.put("/api/flows/meters", json={"text": METERS})
                for page in (
                    "/flows",
                    "/flows/addressbase",
                    "/fragments/addressbase-table",
                    "/flows/addressbase/runs",
                ):
                    timed(page, lambda page=page: client.get(page), arguments.runs)
                previews(client, "bikes", {"url": feed}, "types", arguments.runs)
                previews(client, "addressbase", {"supply": str(supply)}, "records", arguments.runs)
                previews(client, "meters", {"path": str(meters)}, "types", arguments.runs)


if __name__ == "__main__":
    main()
