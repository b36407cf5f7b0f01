"""Feature services on loopback, each with the faults that real ones have as switches."""

import json
import os
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from headwater.collect.fetch import fetch_one
from headwater.model.resource import Endpoint


class Answer(NamedTuple):
    body: object
    status: int = 200
    headers: dict | None = None


class Service:
    """`fault` may answer a request in the service's place. Both see parameter names in lower case."""

    def __init__(self, **settings):
        self.asked, self.sent = [], []
        self.fault = lambda query: None
        self.latency = 0
        for name, value in settings.items():
            assert hasattr(self, name), name
            setattr(self, name, value)

    def having(self, name):
        return [query for query in self.asked if name in query]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        service, parts = self.server.service, urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        query = {name.lower(): value for name, value in parse_qsl(f"{parts.query}&{form}")}
        query |= {"path": parts.path, "method": self.command, "raw": parts.query, "headers": self.headers}
        service.asked.append(query)
        due = time.monotonic() + service.latency
        answer = service.fault(query) or service.answer(query)
        body, status, headers = answer if isinstance(answer, Answer) else Answer(answer)
        body = json.dumps(body) if isinstance(body, dict) else body
        body = body.encode() if isinstance(body, str) else body
        service.sent.append(body)
        time.sleep(max(0, due - time.monotonic()))
        self.send_response(status)
        for name, value in {"content-length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def handle_error(self, *_):
        """A client that timed out has gone."""


@contextmanager
def serving(service):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.service, service.url = service, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield service.url
        finally:
            server.shutdown()


def collect(folder, service, path, plugin="", **parameters):
    target = folder / os.urandom(4).hex()
    with serving(service) as url:
        endpoint = Endpoint("e", url + path, plugin, {"retry_backoff_seconds": 0, **parameters})
        fetch_one(endpoint, target, folder)
    return target


def failing(times, when, answer):
    """A fault that strikes the first few requests for which `when` holds."""
    left = iter(range(times))
    return lambda query: answer if when(query) and next(left, None) is not None else None


def esri_error(code, message):
    return {"error": {"code": code, "message": message, "details": []}}


def point(number):
    return {"type": "Point", "coordinates": [-1.5, 52 + number / 1000]}


class ArcGis(Service):
    FIELDS = (("OBJECTID", "OID"), ("ref", "String"), ("kind", "String"), ("made", "Date"))

    def __init__(self, size=25, **settings):
        self.cap, self.stated_cap = 10, None
        self.pages = self.counts = self.flags = True
        self.id_cap, self.wkid, self.shape_type = None, 4326, "Point"
        self.features = [
            {
                "attributes": {"OBJECTID": 3 * n + 1, "ref": f"{n:03}", "kind": "ab"[n % 2], "made": None},
                "geometry": {"x": -1.5, "y": 52 + n / 1000},
            }
            for n in range(size)
        ]
        super().__init__(**settings)

    @property
    def fields(self):
        return [{"name": name, "type": f"esriFieldType{kind}"} for name, kind in self.FIELDS]

    def answer(self, query):
        if not query["path"].endswith("query"):
            abilities = {"advancedQueryCapabilities": {"supportsPagination": self.pages}}
            return {"maxRecordCount": self.stated_cap or self.cap, "fields": self.fields, **abilities}
        found = self.select(query)
        if query.get("returncountonly") == "true":
            return {"count": len(found)} if self.counts else esri_error(400, "Unable to count")
        if query.get("returnidsonly") == "true":
            ids = [feature["attributes"]["OBJECTID"] for feature in found][: self.id_cap]
            return {"objectIdFieldName": "OBJECTID", "objectIds": ids[::-1] or None}
        if not self.pages and ("resultoffset" in query or "resultrecordcount" in query):
            return esri_error(400, "Pagination is not supported.")
        if "objectids" in query and "orderbyfields" not in query:
            found = sorted(found, key=lambda _: os.urandom(2))
        start = int(query.get("resultoffset", 0))
        end = start + min(self.cap, int(query.get("resultrecordcount", self.cap)))
        return self.page(found[start:end], query, self.flags and end < len(found))

    def select(self, query):
        found, where = self.features, query["where"]
        if kind := re.search(r"kind='(.)'", where):
            found = [feature for feature in found if feature["attributes"]["kind"] == kind[1]]
        if above := re.search(r"OBJECTID > (\d+)", where):
            found = [feature for feature in found if feature["attributes"]["OBJECTID"] > int(above[1])]
        if "objectids" in query:
            ids = set(map(int, query["objectids"].split(",")))
            found = [feature for feature in found if feature["attributes"]["OBJECTID"] in ids]
        return found

    def page(self, features, query, more):
        flag = {"exceededTransferLimit": True} if more else {}
        names = query.get("outfields", "*")
        if names != "*":
            features = [
                f | {"attributes": {n: f["attributes"][n] for n in names.split(",")}} for f in features
            ]
        if query["f"] == "kmz":
            return b"PK\x03\x04 %d" % len(features)
        if query["f"] == "geojson":
            features = [
                {
                    "type": "Feature",
                    "geometry": point(int(f["attributes"]["ref"])),
                    "properties": f["attributes"],
                }
                for f in features
            ]
            return {
                "type": "FeatureCollection",
                **({"properties": flag} if more else {}),
                "features": features,
            }
        fields = [field for field in self.fields if names == "*" or field["name"] in names]
        head = {"geometryType": f"esriGeometry{self.shape_type}", "spatialReference": {"wkid": self.wkid}}
        return {**(head | {"fields": fields} if features else {}), "features": features, **flag}


def exception(text, root="ows:ExceptionReport"):
    return f'<?xml version="1.0"?><{root} xmlns:ows="ows"><Text>{text}</Text></{root}>'


class Wfs(Service):
    def __init__(self, size=25, **settings):
        self.rows = [{"kind": "ab"[n % 2], "ref": f"{n:03}"} for n in range(size)]
        self.cap, self.origin = 10, 0
        self.declares = self.pages = self.keyed = True
        # One of true, capped and unknown.
        self.total = "true"
        super().__init__(**settings)

    def answer(self, query):
        if query["request"] == "GetCapabilities":
            cap = f'<Constraint name="CountDefault"><DefaultValue>{self.cap}</DefaultValue></Constraint>'
            paging = (
                '<Constraint name="ImplementsResultPaging"><DefaultValue>FALSE</DefaultValue></Constraint>'
            )
            return f"<WFS_Capabilities>{paging}{cap * self.declares}</WFS_Capabilities>"
        rows = [row for row in self.rows if row["kind"] in query.get("cql_filter", "ab")[-2:]]
        total = {"true": len(rows), "capped": min(len(rows), self.cap), "unknown": "unknown"}[self.total]
        if query.get("resulttype") == "hits":
            return exception("No count") if total == "unknown" else self.gml([], query, total)
        if "startindex" in query and not self.keyed and "sortby" not in query:
            return exception("Cannot do natural order without a primary key")
        start = max(0, int(query.get("startindex", 0)) - self.origin) * self.pages
        if column := query.get("sortby"):
            # Ties fall differently from one page to the next, as they do in a database.
            rows = sorted(rows[:: -1 if start // self.cap % 2 else 1], key=lambda row: row[column])
        limit = query.get("maxfeatures" if query.get("version", "2")[0] == "1" else "count", self.cap)
        rows = rows[start : start + min(self.cap, int(limit))]
        form = query.get("outputformat", "gml").lower()
        if "zip" in form:
            return b"PK\x03\x04 %d" % len(rows)
        if form == "csv":
            lines = (f'{self.id(row)},{row["kind"]},{row["ref"]},"one,\r\n""two"""\r\n' for row in rows)
            return "FID,kind,ref,note\r\n" + "".join(lines)
        return self.geojson(rows, total) if "json" in form else self.gml(rows, query, total)

    def id(self, row):
        return f"site.{row['ref']}" if self.keyed else f"site.fid-{os.urandom(5).hex()}_-7f"

    def geojson(self, rows, total):
        features = [
            {"type": "Feature", "id": self.id(row), "geometry": point(int(row["ref"])), "properties": row}
            for row in rows
        ]
        crs = {"type": "name", "properties": {"name": "EPSG:4258"}}
        about = {"totalFeatures": total, "numberReturned": len(rows), "timeStamp": time.time(), "crs": crs}
        return {"type": "FeatureCollection", "features": features, **about}

    def gml(self, rows, query, total):
        features = [
            f'<a:site gml:id="{self.id(row)}"><a:kind>{row["kind"]}</a:kind><a:ref>{row["ref"]}</a:ref>'
            f"<a:shape><gml:Point><gml:pos>400000 {300000 + int(row['ref'])}</gml:pos></gml:Point>"
            "</a:shape></a:site>"
            for row in rows
        ]
        if query.get("version", "2")[0] == "1":
            about = f'numberOfFeatures="{total if query.get("resulttype") else len(rows)}"'
            members = f"<gml:featureMembers>{''.join(features)}</gml:featureMembers>"
        else:
            about = f'numberMatched="{total}" numberReturned="{len(rows)}"'
            members = "".join(f"<wfs:member>{feature}</wfs:member>" for feature in features)
        northings = [300000 + int(row["ref"]) for row in rows] or [0]
        return (
            '<?xml version="1.0"?><wfs:FeatureCollection xmlns:wfs="http://www.opengis.net/wfs" '
            'xmlns:a="urn:a" '
            f'xmlns:gml="http://www.opengis.net/gml" {about} timeStamp="{time.time()}"><gml:boundedBy>'
            f'<gml:Envelope srsName="EPSG:27700"><gml:lowerCorner>400000 {min(northings)}</gml:lowerCorner>'
            f"<gml:upperCorner>400000 {max(northings)}</gml:upperCorner></gml:Envelope></gml:boundedBy>"
            f"{members}</wfs:FeatureCollection>"
        )


class OgcApi(Service):
    def __init__(self, size=25, **settings):
        self.size, self.cap, self.matched = size, 10, size
        self.link = lambda end, limit: f"items?offset={end}&limit={limit}" if end < self.size else None
        super().__init__(**settings)

    def answer(self, query):
        start, limit = (
            int(query.get("offset", query.get("cursor", 0))),
            min(self.cap, int(query.get("limit", 5))),
        )
        numbers = range(start, min(self.size, start + limit))
        if query.get("f") == "csv":
            return "ref\n" + "".join(f"{n:03}\n" for n in numbers)
        features = [
            {"type": "Feature", "id": n, "geometry": point(n), "properties": {"ref": f"{n:03}"}}
            for n in numbers
        ]
        href = self.link(start + limit, limit)
        links = [{"rel": "next", "type": "text/html", "href": "/page"}, {"rel": "next", "href": href}]
        about = {"timeStamp": time.time(), "links": links if href else []}
        count = {"numberMatched": self.matched} if self.matched else {}
        return {"type": "FeatureCollection", "features": features, **about, **count}


def refs(numbers):
    return [f"{n:03}" for n in numbers]
