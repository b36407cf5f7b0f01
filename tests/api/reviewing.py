"""A collection with endpoints, for the tests of `status`, `lint` and `retire`."""

import hashlib

from tests.stages.planning import A


def url(name):
    return f"https://example.org/{name}"


def hashed(name):
    return hashlib.sha256(url(name).encode()).hexdigest()


def endpoint(name, **cells):
    return {"endpoint": hashed(name), "endpoint_url": url(name), "end_date": ""} | cells


def source(name, organisation=A, **cells):
    key = hashlib.md5(f"places|{organisation}|{hashed(name)}".encode()).hexdigest()
    row = {"source": key, "endpoint": hashed(name), "organisation": organisation, "pipelines": "places"}
    return row | {"end_date": ""} | cells


def fetch(name, day, resource="", status="200"):
    return {"endpoint": hashed(name), "resource": resource, "status": status, "entry_date": f"{day}T01:00:00"}


def listed(site, table, *rows):
    return site.table(f"collection/places/{table}.csv", rows)


def publishing(site, *names):
    listed(site, "endpoint", *map(endpoint, names))
    listed(site, "source", *map(source, names))
