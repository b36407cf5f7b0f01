"""A workspace with some of everything that a store can hold."""

import os
import sqlite3
import time
from contextlib import closing

from tests.harvest.streams import Harvesting, place
from tests.providers.supplying import GOOD, Supplier

SETTINGS = '[connections.local]\nurl = "sqlite:///out/local.sqlite3"\n'
METERS = """
stages:
  inbox: {type: files, path: meters}
  types: {type: convert, fields: {litres: integer}}
  readings: {type: table}
"""
# Each poll gives one row that no other does, for three kinds of destination.
TICKS = """
stages:
  clock: {type: container, command: [date, '+{"at": "%s%N"}'], format: jsonl, every: 0.01, keep-days: 1}
  ticks: {type: table}
  file: {type: file, from: clock, path: out/ticks.csv}
  database: {type: table, from: clock, connection: local, table: ticks}
"""
TABLES = "places fact issue resource readings ticks air headwater.place headwater.arrival"


def stock(site):
    site.write("headwater.toml", (site.root / "headwater.toml").read_text() + SETTINGS)
    Supplier(site).upload(GOOD)
    site.write("flows/meters.yaml", METERS)
    site.write("flows/ticks.yaml", TICKS)
    site.write("meters/a.csv", "meter,litres\na,1\nb,lots\n")
    site.write("out/README", "")
    site.api.run("meters")
    site.api.run("ticks", once=True)
    site.api.add_ontology("air", {"n": "integer"})
    site.api.insert("air", [{"n": -1}, {"n": -2}])
    Harvesting(site).harvest(place(1), place(2))
    return site


def everything(site):
    tables = {name: site.rows(f"from {name} order by all") for name in TABLES.split()}
    return tables, Harvesting(site).triples(), site.api.uploads(), site.api.flows()


def ticks_of(site):
    """In the table, the file and the database."""
    with closing(sqlite3.connect(site.root / "out/local.sqlite3")) as db:
        stored = [at for (at,) in db.execute("select at from ticks")]
    written = (site.root / "out/ticks.csv").read_text().split()[1:]
    return [sorted(own) for own in ([at for (at,) in site.rows('select "at" from ticks')], written, stored)]


def largest(site, pattern):
    return max(site.root.glob(pattern), key=lambda path: path.stat().st_size)


def flip(path, at=0.5):
    data = bytearray(path.read_bytes())
    data[int(at * len(data))] ^= 1
    path.write_bytes(data)


def age(site, days):
    then = time.time() - days * 86_400
    for path in site.root.rglob("*"):
        os.utime(path, (then, then))


def files_of(root):
    return {
        str(path.relative_to(root)) for path in root.rglob("*") if path.is_file() and path.suffix != ".lock"
    }
