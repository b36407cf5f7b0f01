"""Each command's work, as a run of editions whose results are known beforehand."""

import csv
import hashlib
import re
import shutil
import time
from contextlib import suppress

import headwater
from headwater.providers.drop_folder import SETTLING_SECONDS
from tests.collect.publishers import Collecting
from tests.conftest import Site
from tests.harvest.streams import place, stream
from tests.providers.supplying import HEADER, Supplier


class Work:
    """`seen` has a part for each thing that a reader can look at, and `wanted` has them for any edition."""

    def __init__(self, root, request, catalogue=None):
        """`catalogue` is a PostgreSQL server to keep that in."""
        self.root, self.request, self.catalogue = root, request, catalogue
        self.begin()

    def begin(self):
        shutil.rmtree(self.root, ignore_errors=True)
        self.site, self.edition = Site(self.root), 0
        if self.catalogue:
            self.set_variable("HEADWATER_CATALOGUE", self.catalogue.database().url)
        self.set_up()

    def set_variable(self, name, value):
        self.request.getfixturevalue("monkeypatch").setenv(name, value)

    def set_up(self):
        self.site.declare("fields: {reference: text, name: text, opened: date}\n")

    def advance(self):
        self.edition += 1
        self.bring(self.edition)

    def rows(self, sql):
        try:
            return self.site.rows(sql)
        except headwater.UsageError as error:
            # Nothing has been published yet.
            if not re.search("does not exist|no table|not been built", str(error)):
                raise
            return []

    def table(self, name):
        with suppress(FileNotFoundError), (self.root / name).open(newline="") as file:
            rows = list(csv.DictReader(file, strict=True))
            assert not any(None in row or None in row.values() for row in rows), f"{name} has half a line"
            return rows
        return []

    def assert_old_or_new(self):
        old, new = self.wanted(self.edition - 1), self.wanted(self.edition)
        for part, found in self.seen().items():
            assert found in (old[part], new[part]), part

    def assert_new(self):
        assert self.seen() == self.wanted(self.edition)


class Build(Work):
    arguments = ("build",)

    def bring(self, n):
        rows = "".join(f"r{k},edition {n},{'soon' if k == 0 else ''}\n" for k in range(n + 1))
        self.site.resource(f"reference,name,opened\n{rows}", start_date=f"2024-01-{n:02}")
        lookup = {"prefix": "places", "organisation": "local-authority:A"}
        self.site.rules("lookup", *(lookup | {"reference": f"r{k}", "entity": k + 1} for k in range(n + 1)))

    def again(self):
        self.site.api.build()

    def seen(self):
        counts = "(select count(*) from resource), (select count(*) from issue where field = 'opened')"
        return {"dataset": self.rows(f"select entity, name, {counts} from places order by 1")}

    def wanted(self, n):
        return {"dataset": [(k + 1, f"edition {n}", n, n) for k in range(n + 1) if n]}


class Collect(Work):
    arguments = ("collect",)

    def set_up(self):
        super().set_up()
        self.web, places = self.request.getfixturevalue("web"), Collecting(self.site)
        self.endpoints = {name: places.endpoint(f"{self.web.url}/{name}") for name in "abc"}

    def body(self, name, n):
        return f"reference,name\n{name},edition {n}\n".encode()

    def bring(self, n):
        for name in self.endpoints:
            self.web.at(f"/{name}", self.body(name, n))

    def again(self):
        headwater.Workspace(self.root).collect()

    def content(self, row):
        body = (self.root / "collection/places/resource" / row["resource"]).read_bytes()
        assert hashlib.sha256(body).hexdigest() == row["resource"]
        return body

    def seen(self):
        listed, log = (self.table(f"collection/places/{name}.csv") for name in ("resource", "log"))
        assert {row["resource"] for row in log} <= {row["resource"] for row in listed}
        parts = {}
        for name, endpoint in self.endpoints.items():
            own = [row for row in listed if row["endpoints"] == endpoint]
            parts[f"listed {name}"] = [(self.content(row), bool(row["end-date"])) for row in own]
            parts[f"logged {name}"] = [self.content(row) for row in log if row["endpoint"] == endpoint][-1:]
        return parts

    def wanted(self, n):
        parts = {}
        for name in self.endpoints:
            parts[f"listed {name}"] = [(self.body(name, k), k < n) for k in range(1, n + 1)]
            parts[f"logged {name}"] = [self.body(name, n)] * bool(n)
        return parts


class Assign(Work):
    arguments = ("assign", "places", "--yes")

    def set_up(self):
        super().set_up()
        self.numbered = []

    def bring(self, n):
        for code in "AB":
            self.site.resource(f"reference,name\n{code}{n},{code * n}\n", f"local-authority:{code}")

    def again(self):
        self.site.api.assign("places")

    def seen(self):
        lookups = self.table("pipeline/places/lookup.csv")
        ranges = self.table("pipeline/places/entity-organisation.csv")
        assert lookups[: len(self.numbered)] == self.numbered
        assert len({row["entity"] for row in lookups}) == len(lookups)
        for row in lookups:
            holders = [r for r in ranges if r["entity-minimum"] == row["entity"] == r["entity-maximum"]]
            assert [holder["organisation"] for holder in holders] == [row["organisation"]]
        self.numbered = lookups
        return {"lookups": sorted(row["reference"] for row in lookups)}

    def wanted(self, n):
        return {"lookups": sorted(f"{code}{k}" for code in "AB" for k in range(1, n + 1))}


class Run(Work):
    """To two tables of the workspace, and a file."""

    arguments = ("run", "test", "--once")
    outside = "{type: file, from: types, path: out/taken.csv, mode: append}"

    def set_up(self):
        self.site.write(
            "flows/test.yaml",
            "stages:\n"
            "  origin: {type: files, path: in}\n"
            "  types: {type: convert, fields: {k: integer, n: integer}}\n"
            "  every: {type: table}\n"
            "  latest: {type: table, from: types, key: [k]}\n"
            f"  taken: {self.outside}\n",
        )

    def bring(self, n):
        self.site.write(f"in/{n}.csv", f"k,n\n1,{n}\n2,{n}\nx,{n}\n")

    def again(self):
        self.site.api.run("test", once=True)

    def taken(self):
        return [(int(row["k"]), int(row["n"])) for row in self.table("out/taken.csv")]

    def seen(self):
        others = "(select list(n) from latest), (select count(*) from headwater.rejected)"
        return {
            "workspace": self.rows(f"select k, n, {others} from every order by all"),
            "outside": sorted(self.taken()),
        }

    def wanted(self, n):
        rows = [(k, edition) for k in (1, 2) for edition in range(1, n + 1)]
        return {"workspace": [(*row, [n, n], n) for row in rows], "outside": rows}


class RunToPostgreSql(Run):
    outside = "{type: table, from: types, connection: db}"
    fixture = "postgresql"

    def set_up(self):
        super().set_up()
        self.server = self.request.getfixturevalue(self.fixture)
        self.database = self.server.database()
        self.set_variable("HEADWATER_CONNECTION_DB", self.database.url)

    def taken(self):
        try:
            return self.database.sql("select k, n from taken")
        except Exception as error:
            if not re.search("does not exist|doesn't exist", str(error)):
                raise
            return []


class RunToMariaDb(RunToPostgreSql):
    fixture = "mariadb"


class Harvest(Work):
    @property
    def arguments(self):
        return "harvest", "sites", "--", "cat", self.root / "stream.ndjson"

    def bring(self, n):
        self.site.write("stream.ndjson", stream(place(0), place(n), place(n + 1), *[b"{"] * n))

    def again(self):
        self.site.api.harvest("sites", command=self.arguments[3:])

    def seen(self):
        if not self.site.api.sources():
            return {"graph": None}
        self.site.api.export_graph(to=(path := self.root.with_suffix(".nt")))
        [counts] = self.rows(
            "select list(name order by name), (select count(*) from issue) from headwater.place"
        )
        return {"graph": (sorted(re.findall(r'"(Site \d+)"', path.read_text())), *counts)}

    def wanted(self, n):
        names = sorted(f"Site {k}" for k in (0, n, n + 1))
        return {"graph": (names, names, n) if n else None}


class Uploads(Work):
    """What the server has done in the background, once a file has come by FTP."""

    arguments = ("provider", "process")

    def set_up(self):
        self.supplier = Supplier(self.site)
        self.api = headwater.Workspace(self.root)

    def bring(self, n):
        self.supplier.drop(f"{n}.csv", f"{HEADER}{n},Green {n},park,3,2020-05-01,-1.5,52.{n}\n", age=60)
        self.supplier.drop("manifest.csv", f"file,series\n{n}.csv,{self.supplier.key}\n", age=60)

    def again(self):
        self.api.process_uploads()
        if self.supplier.receipt()[f"{self.edition}.csv"]["detail"] == "It has only just come.":
            # It was kept and not catalogued, which has changed its time.
            time.sleep(SETTLING_SECONDS)
            self.api.process_uploads()

    def seen(self):
        return {
            "dataset": self.rows("select name from places order by 1"),
            "processed": sorted(file.name for file in self.api.uploads(outcomes=["processed"])),
            "log": len(self.table("collection/places/log.csv")),
        }

    def wanted(self, n):
        editions = range(1, n + 1)
        return {
            "dataset": [(f"Green {k}",) for k in editions],
            "processed": [f"{k}.csv" for k in editions],
            "log": n,
        }


EVERY = [Build, Collect, Assign, Run, Harvest, Uploads]
