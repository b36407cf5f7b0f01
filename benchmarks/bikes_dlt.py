"""The bike flow's job in dlt, for bikes.py. It prints the processor time of a poll after the first.

    python bikes_dlt.py MANNER URL FOLDER POLLS

It keeps no original, and checks no value.
"""

import os
import sys
import time

manner, url, folder, polls = sys.argv[1:]
# Or else it reports each run to its makers.
os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": folder}

import dlt  # noqa: E402
import requests  # noqa: E402

NAMES = {
    "contract_name": "city",
    "number": "id",
    "bike_stands": "bike_stands",
    "available_bikes": "available_bikes",
}
session = requests.Session()


def fetch():
    reply = session.get(url)
    if manner == "default-all":
        # Every record as it came, which is what dlt does with a feed unless it is told otherwise.
        return reply.json()
    if manner == "default":
        return [
            {new: s[old] for old, new in NAMES.items()}
            for s in reply.json()
            if s["contract_name"].lower() == "seville"
        ]
    import polars as pl

    frame = pl.read_json(reply.content, schema=dict.fromkeys(NAMES, pl.Int64) | {"contract_name": pl.String})
    return frame.filter(pl.col("contract_name").str.to_lowercase() == "seville").rename(NAMES).to_arrow()


if manner == "arrow-parquet":
    destination = dlt.destinations.filesystem(f"file://{folder}/out")
else:
    destination = dlt.destinations.duckdb(f"{folder}/out.duckdb")
pipeline = dlt.pipeline("bikes", destination=destination, dataset_name="feed", pipelines_dir=folder)
times = []
for _ in range(int(polls)):
    started = time.process_time()
    pipeline.run(fetch(), table_name="bikes")
    times.append(time.process_time() - started)
print(sorted(times)[len(times) // 2])
