"""Small Geoconnex documents, and a workspace that harvests them."""

import json
import time

SITE = "https://geoconnex.us/test/site/"
CONTEXT = {"@vocab": "https://schema.org/", "gsp": "http://www.opengis.net/ont/geosparql#"}
AGENCY = {"@id": "https://example.org/agency", "@type": "Organization", "name": "The Agency"}


def place(number, name=None, wkt="POINT (-105.25 40.5)", **more):
    return {
        "@context": CONTEXT,
        "@id": f"{SITE}{number}",
        "@type": "Place",
        "name": f"Site {number}" if name is None else name,
        "gsp:hasGeometry": {"gsp:asWKT": {"@type": "gsp:wktLiteral", "@value": wkt}},
    } | more


def stream(*lines):
    """Each is a document, or a line's own bytes."""
    return b"".join(
        (line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines
    )


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Harvesting:
    def __init__(self, site):
        self.site, self.api = site, site.api

    def file(self, *lines):
        return self.site.write("incoming/stream.ndjson", stream(*lines))

    def harvest(self, *lines, name="sites", **options):
        return self.api.harvest(name, command=["cat", self.file(*lines)], **options)

    def names(self):
        return sorted(self.api.sparql("select ?name { ?place a schema:Place; schema:name ?name }")["name"])

    def triples(self):
        return sorted(self.api.sparql("construct where { ?s ?p ?o }").rows())

    def issues(self, columns="line_number, issue_type"):
        return self.site.rows(f"select {columns} from issue order by dataset, line_number")

    def everything(self):
        tables = ("headwater.place", "issue", "headwater.arrival")
        return (
            self.triples(),
            self.api.sources(),
            [self.site.rows(f"from {name} order by all") for name in tables],
        )

    def generations(self):
        return list((self.site.root / ".headwater/tables/_graph/generations").iterdir())
