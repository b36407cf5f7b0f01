"""The limits on the workspace's files, and on fetching and running."""

import json
import sys
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import headwater
from headwater import Flow
from headwater.collect import container, options
from headwater.flows.streamsets import el
from headwater.model import limits
from headwater.model.limits import MIB
from headwater.workspace import yaml
from tests.limits.trial import trial

ENDPOINT, CONTAINER = options.Options(), container.Limits()
USING_F0 = "stages:\n  a: {type: files, path: .}\n  b: {type: fragment, use: f0}\n  c: {type: table}"


def publisher(bench, body=b"", status=200, headers=(), pause=0):
    """The address of a server on loopback that gives every request this reply, or what `body` makes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data = body(self.path) if callable(body) else body
            time.sleep(pause)
            self.send_response(status)
            for header in (*headers, ("Content-Length", len(data))):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_):
            pass

    server = bench.stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.handle_error = lambda *_: None
    Thread(target=server.serve_forever, args=[0.01]).start()
    bench.stack.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}/data"


def fetch(bench, url, plugin=None, **parameters):
    return bench.api.check(url, "places", plugin=plugin, parameters={"retries": 0, **parameters})


def flow(bench, text):
    bench.write("flows/test.yaml", text)
    return bench.api.run("test")


def validate(bench, content):
    return list(headwater.validate(bench.write("a.jsonl", content)))


@trial("A YAML or TOML file", "model.limits:SETTINGS_BYTES", says="test.yaml: the file is larger than 4 MiB")
def yaml_size(bench):
    return flow(bench, "#" * (limits.SETTINGS_BYTES + 1))


@trial(
    "Values in a YAML file, with its aliases filled in",
    "model.limits:SETTINGS_VALUES",
    says="over 200,000 values",
)
def yaml_aliases(bench):
    return flow(
        bench, "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(12))
    )


@trial("Nesting of YAML", 300, says="test.yaml.*nested")
def nested_yaml(bench):
    assert yaml.parse("a:\n" + "- " * 250 + "x", "test.yaml", "")
    return flow(bench, "stages:\n" + "- " * 100_000 + "x")


@trial(
    "Pattern time, for one value",
    "model.limits:PATTERN_SECONDS",
    says="patch.csv:2: the pattern .* longer than",
)
def pattern_time(bench):
    bench.lower("model.limits.PATTERN_SECONDS", 0.2)
    bench.resource("id,name\n1," + "a" * 60 + "!\n")
    bench.rules("patch", {"field": "name", "pattern": "(a|aa)+$", "value": "x"})
    return bench.api.build()


@trial("Stages in a flow, with its fragments'", "model.limits:STAGES", says="more than 2,000 stages")
def stages(bench):
    for n in range(4):
        inner = f"{{type: fragment, use: f{n + 1}}}" if n < 3 else "{type: compute, fields: {a: '1'}}"
        bench.write(f"fragments/f{n}.yaml", "stages:\n" + "".join(f"  s{k}: {inner}\n" for k in range(10)))
    return flow(bench, USING_F0)


@trial("Nesting of fragments", "model.limits:FRAGMENT_DEPTH", says="fragments.* 50")
def nested_fragments(bench):
    for n in range(60):
        bench.write(f"fragments/f{n}.yaml", f"stages:\n  s: {{type: fragment, use: f{n + 1}}}")
    return flow(bench, USING_F0)


@trial("A StreamSets export", "flows.streamsets.export:EXPORT_BYTES", says="64 MiB")
def export_size(bench):
    return bench.api.import_streamsets(bench.sparse("export.json", 64 * MIB + 1, "{"))


def expression(text):
    try:
        return el.parse(text)
    except el.UntranslatableError as error:
        return error


@trial("A StreamSets expression", "flows.streamsets.el:CHARACTERS", says="more than 20,000 characters")
def expression_length(bench):
    return expression("${" + "1+" * 10_000 + "1}")


@trial("A StreamSets expression", "flows.streamsets.el:DEPTH", says="more than 100 deep")
def expression_depth(bench):
    return expression("${" + "(" * 5000 + "1" + ")" * 5000 + "}")


@trial("An endpoint's replies, unpacked", ENDPOINT.max_bytes, says="larger than the limit of 1,048,576 bytes")
def reply_size(bench):
    return fetch(bench, publisher(bench, b"1\n" * MIB), max_bytes=MIB)


@trial("An endpoint's silence", ENDPOINT.timeout, says="timed out")
def silence(bench):
    return fetch(bench, publisher(bench, pause=1), timeout=0.05)


@trial("An endpoint's time in all", ENDPOINT.max_seconds, says="timed out")
def endpoint_time(bench):
    return fetch(bench, publisher(bench, pause=1), max_seconds=0.05)


@trial("Redirects", "collect.session:_MOST_REDIRECTS", says="redirects more than 10 times")
def redirects(bench):
    return fetch(bench, publisher(bench, status=302, headers=[("Location", "/again")]))


@trial("Pages of a layer", "collect.paging:MAX_PAGES", says="100,?000 pages|after 3 pages")
def layer_pages(bench):
    def page(path):
        feature = {"type": "Feature", "id": path, "geometry": None, "properties": {"id": path}}
        links = [{"rel": "next", "href": f"{url}/collections/a/items?after={len(path)}{time.time_ns()}"}]
        return json.dumps({"type": "FeatureCollection", "features": [feature], "links": links}).encode()

    bench.lower("collect.paging.MAX_PAGES", 3)
    url = publisher(bench, page)
    return fetch(bench, f"{url}/collections/a/items", "ogcapi")


@trial("Pages of a flow's poll", "model.limits:PAGES", says="more than 3 pages")
def poll_pages(bench):
    bench.lower("model.limits.PAGES", 3)
    url = publisher(bench, lambda path: json.dumps([{"path": path}]).encode())
    return bench.api.run(Flow("test").add("in", "http", url=url, paging={"type": "page"}).add("out", "table"))


@trial("Rows of a flow's lookup", "model.limits:LOOKUP_ROWS", says="more than 10,000,000 rows to look among")
def lookup_rows(bench):
    bench.write("in/a.csv", "n\n1\n")
    lookup = {"query": "select true as n from range(100000000000)", "match": {"n": "n"}}
    return bench.api.run(
        Flow("test").add("in", "files", path="in").add("look", "lookup", **lookup).add("out", "table")
    )


@trial("A container's or command's time", CONTAINER.seconds, says="not changed: it timed out")
def command_time(bench):
    return bench.api.harvest("sites", command=["sleep", "60"], timeout=0.05)


@trial("Its memory", CONTAINER.memory_bytes, says="not changed: .*memory")
def command_memory(bench):
    hungry = "import time; held = b'x' * 10**8; time.sleep(60)"
    return bench.api.harvest("sites", command=[sys.executable, "-c", hungry], memory=64 * MIB)


@trial("Its output", CONTAINER.output_bytes, says="more than the limit of 1,048,576 bytes")
def command_output(bench):
    bench.lower("collect.container.Limits", partial(container.Limits, output_bytes=MIB))
    return bench.api.harvest("sites", command=["yes"])


@trial("A line of JSON-LD", "linked.lines:LINE_BYTES", says="longer than 32 MiB")
def document_size(bench):
    return validate(bench, '{"name": "' + "x" * 32 * MIB + '"}\n')


@trial("Triples in a line of JSON-LD", "linked.jsonld:TRIPLES", says="more than 1,000 triples")
def triples(bench):
    bench.lower("linked.jsonld.TRIPLES", 1000)
    document = {"@context": {"@vocab": "https://schema.org/"}, "@id": "urn:a", "name": list(range(1001))}
    return validate(bench, json.dumps(document))


@trial("Rows of an exported workbook", "publish.xlsx:MAX_ROWS", says="holds 1,048,575 rows")
def exported_rows(bench):
    bench.api.run(
        Flow("test").add("in", "sql", query="select true as n from range(1048576)").add("out", "table")
    )
    return bench.api.export("out", bench.root / "out.xlsx")
