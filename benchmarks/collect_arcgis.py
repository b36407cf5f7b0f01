"""Times `headwater collect` on a large ArcGIS layer served from loopback, beside esridump and ogr2ogr."""

import argparse
import json
import math
import multiprocessing
import shutil
import subprocess
import sys
import time
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

from timing import headwater, median, report

CAP = 1000
FIELDS = [
    {"name": name, "type": f"esriFieldType{kind}", "alias": name}
    for name, kind in {"OBJECTID": "OID", "ref": "String", "name": "String", "made": "Date"}.items()
]
HEAD = {
    "objectIdFieldName": "OBJECTID",
    "geometryType": "esriGeometryPolygon",
    "spatialReference": {"wkid": 4326},
    "fields": FIELDS,
}
LAYER = HEAD | {"maxRecordCount": CAP, "advancedQueryCapabilities": {"supportsPagination": True}}


def feature(number: int) -> str:
    """A clockwise polygon of twelve corners."""
    x, y = -2 + number % 1000 / 1000, 52 + number // 1000 / 1000
    turns = [corner % 12 * math.pi / 6 for corner in range(13)]
    ring = [[round(x + math.sin(turn) / 3000, 7), round(y + math.cos(turn) / 3000, 7)] for turn in turns]
    attributes = {
        "OBJECTID": number + 1,
        "ref": f"S/{number}",
        "name": f"Site {number}",
        "made": number * 10**7,
    }
    return json.dumps({"attributes": attributes, "geometry": {"rings": [ring]}}, separators=(",", ":"))


def serve(count: int, latency: float, ports: multiprocessing.Queue) -> None:
    features = [feature(number) for number in range(count)]

    def answer(path: str, query: dict[str, str]) -> str:
        if not path.endswith("query"):
            return json.dumps(LAYER)
        if query.get("returnCountOnly") == "true":
            return json.dumps({"count": count})
        start = int(query.get("resultOffset", 0))
        end = start + min(CAP, int(query.get("resultRecordCount", CAP)))
        head = json.dumps(HEAD | {"exceededTransferLimit": end < count}).removesuffix("}")
        return f'{head},"features":[{",".join(features[start:end])}]}}'

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            parts, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
            body = answer(parts.path, dict(parse_qsl(f"{parts.query}&{form.decode()}"))).encode()
            time.sleep(latency)
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET  # noqa: N815

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        ports.put(server.server_port)
        server.serve_forever()


def check(path: Path, count: int) -> None:
    # Line by line, since this process's memory would be counted in that of the next that it starts.
    with path.open("rb") as file:
        if (found := sum(line.count(b'"ref"') for line in file)) != count:
            sys.exit(f"{path} has {found} features, not {count}")


def workspace(root: Path, url: str) -> Path:
    collection, name = root / "collection/sites", sha256(url.encode()).hexdigest()
    collection.mkdir(parents=True)
    (root / "headwater.toml").touch()
    (collection / "endpoint.csv").write_text(f"endpoint,endpoint-url,plugin\n{name},{url},arcgis\n")
    (collection / "source.csv").write_text(f"endpoint,organisation,pipelines\n{name},council:A,site\n")
    return root


def compare(url: str, folder: Path, options: argparse.Namespace) -> None:
    runs = []
    for run in range(3):
        root = workspace(folder / str(run), url)
        runs.append(headwater("-C", root, "collect"))
        [resource] = root.glob("collection/sites/resource/*")
        check(resource, options.features)
    ours = median(runs)
    report(f"collect {options.features:,} features", ours)
    query, output = (
        f"ESRIJSON:{url}/query?where=1%3D1&outFields=*&orderByFields=OBJECTID&f=json",
        folder / "peer",
    )
    peers = {
        "esridump": [options.esridump, "--quiet", url, output],
        "ogr2ogr": [options.ogr2ogr, "-f", "GeoJSON", output, query, "-oo", "FEATURE_SERVER_PAGING=YES"],
    }
    for name, command in peers.items():
        if not command[0]:
            print(f"{name} is not on the PATH; name it with --{name}")
            continue
        started = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - started
        check(output, options.features)
        output.unlink()
        print(f"{name:<48}{seconds:8.2f} s{'':12}{seconds / ours.seconds:.1f}x as long", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=100_000)
    parser.add_argument("--latency", type=float, default=0.1, help="seconds for each reply")
    parser.add_argument("--esridump", default=shutil.which("esri2geojson"), help="the esri2geojson program")
    parser.add_argument("--ogr2ogr", default=shutil.which("ogr2ogr"))
    options, ports = parser.parse_args(), multiprocessing.Queue()
    server = multiprocessing.Process(
        target=serve, args=(options.features, options.latency, ports), daemon=True
    )
    server.start()
    with TemporaryDirectory() as folder:
        compare(f"http://127.0.0.1:{ports.get()}/rest/services/Sites/FeatureServer/0", Path(folder), options)


if __name__ == "__main__":
    main()
