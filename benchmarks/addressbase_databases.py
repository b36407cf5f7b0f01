"""Times `headwater run addressbase` into PostgreSQL and MariaDB, beside each server's own bulk load.

    python benchmarks/addressbase_databases.py SUPPLY [--runs 3]

The peer is COPY or LOAD DATA of ready-split files, read by the server itself, into the same tables with the
same primary keys. Both servers have their default settings, and wait for the disk.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from statistics import median as middle
from tempfile import TemporaryDirectory

from timing import Measured, headwater, median, report

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.servers import MariaDB, PostgreSQL, Server, ServerDatabase


def run_flow(database: ServerDatabase, supply: Path) -> Measured:
    with TemporaryDirectory() as workspace:
        Path(workspace, "headwater.toml").touch()
        os.environ["HEADWATER_CONNECTION_TIMED"] = database.url
        return headwater(
            "-C", workspace, "run", "addressbase", f"--set=supply={supply}", "--set=connection=timed"
        )


def split(database: ServerDatabase, folder: Path) -> None:
    """A file for each table, in the supply's order and in the form that both servers read."""
    listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^headwater'"
    for (table,) in database.sql(listing):
        database.sql(f"COPY {table} TO '{folder / table}'")


def run_peer(database: ServerDatabase, folder: Path) -> float:
    """Into empty twins of the tables that the flow made."""
    postgresql, seconds = isinstance(database.server, PostgreSQL), 0.0
    for file in sorted(folder.iterdir()):
        table, twin = file.name, f"peer_{file.name}"
        like = f"(LIKE {table} INCLUDING ALL)" if postgresql else f"LIKE {table}"
        load = f"COPY {twin} FROM '{file}'"
        if not postgresql:
            load = f"LOAD DATA INFILE '{file}' INTO TABLE {twin} CHARACTER SET utf8mb4"
        database.sql(f"CREATE TABLE {twin} {like}")
        started = time.perf_counter()
        database.sql(load)
        seconds += time.perf_counter() - started
        assert database.sql(f"SELECT count(*) FROM {twin}") == database.sql(f"SELECT count(*) FROM {table}")
    return seconds


def compare(server: Server, supply: Path, folder: Path, runs: int) -> None:
    ours, peers = [], []
    for _ in range(runs):
        database = server.database()
        ours.append(run_flow(database, supply))
        if not any(folder.iterdir()):
            split(database, folder)
        # Neither pays for the other's writes.
        server.stop()
        server.start()
        peers.append(run_peer(database, folder))
        ServerDatabase(server, server.home).sql(f"DROP DATABASE {database.name}")
    own, peer = median(ours), middle(peers)
    report(
        f"AddressBase into {type(server).__name__}", own, f"{own.seconds / peer:.2f}x the peer's {peer:.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("supply", type=Path, help="a folder that holds a full supply")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with PostgreSQL(durable=True) as postgresql:
        # Where the servers' user can write and read.
        (folder := postgresql.folder / "split").mkdir()
        folder.chmod(0o777)
        compare(postgresql, arguments.supply.resolve(), folder, arguments.runs)
        with MariaDB(durable=True) as mariadb:
            compare(mariadb, arguments.supply.resolve(), folder, arguments.runs)


if __name__ == "__main__":
    main()
