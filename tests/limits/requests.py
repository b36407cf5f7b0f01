"""The limits on requests, each tried on a server of its own on loopback."""

import json
import socket
from inspect import signature
from urllib.parse import urlsplit

from headwater.model.limits import GIB, MIB
from headwater.publish.pool import SqlLimits
from headwater.server.managing import adding
from headwater.server.reading import queries
from headwater.server.subject import allow
from tests.limits.trial import trial
from tests.providers.supplying import GOOD, Supplier
from tests.serving import Served

BY_ROLE = queries._PUBLIC, SqlLimits(), queries._STAFF
BROKER = "/iot-broker/rest"


def serve(bench, **options):
    return Served(bench, bench.stack).start(**{"ftp": False} | options)


def told(response):
    return f"{response.status_code} {response.text}"


def connect(served, url=None):
    address = urlsplit(url or served.url)
    return served.site.stack.enter_context(socket.create_connection((address.hostname, address.port), 60))


def sent(served, text):
    """The reply to a request that may be unfinished."""
    (connection := connect(served)).sendall(text.encode())
    return connection.makefile("rb").readline().decode() or "closed"


def announced(served, line, size, token=None):
    head = f"Host: 127.0.0.1\r\nAuthorization: {token or 'Bearer ' + served.token('admin')}"
    return sent(
        served,
        f"{line} HTTP/1.1\r\n{head}\r\nContent-Type: application/json\r\nContent-Length: {size}\r\n\r\n",
    )


def device(bench):
    bench.api.add_ontology("air", {"n": "object"})
    token, served = bench.api.add_device("probe", write=["air"]).token, serve(bench)
    joined = served.client().get(f"{BROKER}/client/join", params={"token": token, "clientPlatform": "probe"})
    return served, joined.json()["sessionKey"]


def insert(bench, documents):
    served, key = device(bench)
    return told(served.client(headers={"Authorization": key}).post(f"{BROKER}/ontology/air", json=documents))


def query(bench, sql):
    return told(serve(bench).client().post("/api/sql", json={"sql": sql}))


def manifest(bench, content):
    (supplier := Supplier(bench)).drop("manifest.csv", content)
    supplier.sweep()
    return supplier.receipt()


@trial("Request size, unless given below", signature(allow).parameters["body"].default, says=" 413 ")
def request_size(bench):
    return announced(serve(bench), "POST /api/sql", MIB + 1)


@trial("A request's headers", "server.http:HEAD_BYTES", says=" 400 ")
def head_size(bench):
    return sent(serve(bench), "GET / HTTP/1.1\r\nLong: ".ljust(512 * 1024 + 1, "x"))


@trial("Time to send the headers", "server.http:HEAD_SECONDS", says="closed")
def head_time(bench):
    bench.lower("server.http.HEAD_SECONDS", 0.2)
    return sent(serve(bench), "GET / HTTP/1.1\r\n")


@trial("A pause in a request's body", "server.gate:BODY_PAUSE_SECONDS", says=" 408 ")
def body_pause(bench):
    bench.lower("server.gate.BODY_PAUSE_SECONDS", 0.05)
    return announced(serve(bench), "POST /api/sql", 10)


@trial(
    "Request rate, from an address that has not signed in",
    "model.limits:REQUESTS_A_MINUTE",
    says="^429 .*a minute",
)
def request_rate(bench):
    bench.write("headwater.toml", "[server]\nrequests-a-minute = 3\n")
    client = serve(bench).client()
    return max(told(client.get("/api/datasets")) for _ in range(7))


@trial(
    "Failed sign-ins",
    *(f"access.sign_ins:{name}" for name in ("_FOR_BOTH", "_FOR_ADDRESS", "_FOR_NAME", "WINDOW_SECONDS")),
    says="^429 ",
)
def sign_ins(bench):
    client = serve(bench).client(auth=("somebody", "mistyped"))
    return [told(client.get("/api/files")) for _ in range(6)][-1]


@trial(
    "FTP sessions",
    "server.uploads.ftp:_MOST_SESSIONS",
    "server.uploads.ftp:_MOST_FROM_ONE_ADDRESS",
    says="^421 ",
)
def ftp_sessions(bench):
    served = serve(bench, ftp=True)
    return [connect(served, served.addresses["FTP"]).recv(200).decode() for _ in range(33)][-1]


@trial("An upload", "providers.staging:LARGEST_FILE", says=" 413 ")
def upload_size(bench):
    return announced(serve(bench), f"PUT /api/series/{Supplier(bench).key}/files/a.csv", 65 * GIB)


@trial("A file for the page that adds an endpoint", adding.LARGEST_BODY - MIB, says=" 413 ")
def added_size(bench):
    return announced(serve(bench), "POST /api/additions", GIB + 2 * MIB)


@trial("A data map", "providers.maps:LARGEST_MAP", says="larger than 64 MiB")
def map_size(bench):
    return bench.api.add_data_map(Supplier(bench).key, bench.sparse("map.csv", 10 * GIB))


@trial("A manifest", "providers.manifest:LARGEST_MANIFEST", says="up to 16 MiB")
def manifest_size(bench):
    return manifest(bench, "file name,series key\n".ljust(16 * MIB + 1, "x"))


@trial("A manifest", "providers.manifest:MOST_ROWS", says="up to 100,000 files")
def manifest_rows(bench):
    return manifest(bench, "file name,series key\n" + "a.csv,A\n" * 100_001)


@trial("An insert", "ontologies.inserts:BODY_BYTES", says=" 413 ")
def insert_size(bench):
    served, key = device(bench)
    return announced(served, f"POST {BROKER}/ontology/air", 16 * MIB + 1, key)


@trial("An insert", "ontologies.inserts:MOST_DOCUMENTS", says="^400 .*at most 100,000 documents")
def insert_documents(bench):
    return insert(bench, [{}] * 100_001)


@trial("A file for `ontology insert`", "api.ontologies:_FILE_BYTES", says="over 64 MiB")
def insert_file(bench):
    bench.api.add_ontology("air", {"n": "integer"})
    return bench.run("ontology", "insert", "air", bench.sparse("a.json", 10 * GIB)).stderr


@trial(
    "Nesting of an inserted document",
    "ontologies.checking:MOST_DEPTH",
    says="^400 .*nested more than 64 deep",
)
def insert_depth(bench):
    return insert(bench, json.loads('{"n":' * 70 + "{}" + "}" * 70))


@trial("An ontology's schema", "ontologies.checking:SCHEMA_BYTES", says="at most 1 MiB")
def schema_size(bench):
    return bench.api.add_ontology("air", schema={"description": "x" * MIB})


@trial("An ontology's schema", "ontologies.schemas:MOST_FIELDS", says="at most 1,000 fields")
def schema_fields(bench):
    return bench.api.add_ontology("air", {f"f{n}": "string" for n in range(1001)})


@trial("Rows on a page", "server.reading.datasets:MOST_ROWS", says="^422 .*10,?000")
def page_rows(bench):
    Supplier(bench).upload(GOOD)
    return told(serve(bench).client("admin").get("/api/datasets/places/rows?limit=10001"))


@trial(
    "Rows of a map, or a search by area", "server.reading.spatial:MOST_ROWS", says="^4.. .*take up to 1 rows"
)
def map_rows(bench):
    bench.lower("server.reading.spatial.MOST_ROWS", 1)
    Supplier(bench).upload(GOOD)
    return told(serve(bench).client("admin").get("/api/datasets/places/rows?bbox=-2,52,0,53"))


@trial("Length of SQL", "publish.pool:QUERY_CHARACTERS", says="^4.. .*at most 100,000 characters")
def sql_length(bench):
    return query(bench, "select 1".rjust(100_001) + " + 1" * 25_000)


@trial("Length of SPARQL", "harvest.sparql:QUERY_BYTES", says="at most 1,048,576 bytes")
def sparql_length(bench):
    return bench.api.sparql("ask {} #".ljust(MIB + 1, "x"))


@trial("A query's time", *(own.seconds for own in BY_ROLE), says="^422 .*stopped after 0.2 s")
def query_time(bench):
    bench.lower("server.reading.queries._PUBLIC", queries._PUBLIC._replace(seconds=0.2))
    return query(bench, "select sum(hash(range)) from range(1000000000000)")


@trial("A query's memory", *(own.memory_bytes for own in BY_ROLE), says="^422 .*memory limit of 512 MiB")
def query_memory(bench):
    return query(bench, "select len(list(range)) from range(1000000000)")


@trial("A query's rows", *(own.rows for own in BY_ROLE), says="^422 .*100,000 rows")
def query_rows(bench):
    return query(bench, "from range(1000000000000)")


@trial("A query's result", *(own.result_bytes for own in BY_ROLE), says="^422 .*64 MiB")
def query_result(bench):
    return query(bench, "select repeat('x', 1000) || range from range(90000)")
