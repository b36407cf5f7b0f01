"""The W3C's tests of SHACL Core, compared result by result."""

from collections import Counter
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pyoxigraph

from headwater.linked.shacl import Validator
from headwater.linked.shapefile import ShapeFile
from headwater.linked.terms import SH, Graph, spelt

MANIFEST = "http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#"
TESTS = "http://www.w3.org/ns/shacl-test#"


def read(path):
    return Graph(spelt(pyoxigraph.parse(path=path, base_iri=path.as_uri())))


def cases(folder):
    for path in sorted(folder.rglob("*.ttl")):
        manifest = read(path)
        for case in manifest.instances().get(f"<{TESTS}Validate>", ()):
            (action,), (report,) = (
                manifest.values(case, f"<{MANIFEST}{key}>") for key in ("action", "result")
            )
            data, shapes = (
                Path(url2pathname(urlparse(manifest.values(action, f"<{TESTS}{key}Graph>")[0][1:-1]).path))
                for key in ("data", "shapes")
            )
            yield path, data, shapes, expected(manifest, report)


def expected(manifest, report):
    keys = ("sourceConstraintComponent", "sourceShape", "resultSeverity", "focusNode", "value", "resultPath")
    return Counter(
        unnamed(*(next(iter(manifest.values(result, f"<{SH}{key}>")), None) for key in keys))
        for result in manifest.values(report, f"<{SH}result>")
    )


def found(result):
    component = f"<{SH}{result.constraint[0].upper()}{result.constraint[1:]}ConstraintComponent>"
    shape = result.shape
    path = result.predicate or (shape.path and (shape.path.predicate or "_:path"))
    return unnamed(component, shape.term, shape.severity, result.focus, result.value, path)


def unnamed(*terms):
    return tuple("_" if term and term[0] == "_" else term for term in terms)


def test_every_result_is_the_expected_one(shared):
    count = 0
    for case, data, shapes, results in cases(shared / "geoconnex/w3c-shacl-core"):
        validator = Validator([ShapeFile(shapes.name, shapes.read_text("utf-8"), shapes.as_uri())])
        assert Counter(map(found, validator.validate(read(data)))) == results, case
        count += 1
    assert count == 98
