import io
import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater import ConfigError, HeadwaterError, UsageError
from headwater.publish.sql import literal

BASE = "id: https://geoconnex.us/test/x/{id}\nlanding-page: https://example.org/{id}\n"


def published(site, name="gauges", **choices):
    out, left_out = io.BytesIO(), []
    site.api.bulk_run(name, out, on_left_out=left_out.append, **choices)
    return [json.loads(line) for line in out.getvalue().split(b"\n")[:-1]], left_out


def test_places_with_nested_datasets(gauges):
    done = gauges.run("bulk", "run", "gauges")
    assert (done.returncode, done.stderr) == (0, "Printed 2 documents.\n")
    mill, other = map(json.loads, done.stdout.splitlines())
    assert mill["@type"] == ["Place", "hyf:HY_HydrometricFeature"]
    assert (mill["@id"], mill["name"]) == ("https://geoconnex.us/test/gauges/A1", 'Mill & "Weir"')
    assert mill["gsp:hasGeometry"]["gsp:asWKT"] == {
        "@type": "gsp:wktLiteral",
        "@value": "POINT (-3.5312847 51.5)",
    }
    assert (mill["geo"]["longitude"], mill["elevation"]) == (-3.5312847, 12.5)
    flow, level = mill["subjectOf"]
    assert level == {
        "@type": "Dataset",
        "name": 'Level at Mill & "Weir"',
        "temporalCoverage": "2020-01-02T03:04:05/..",
        "variableMeasured": {"@type": "PropertyValue", "name": "Level"},
        "distribution": {
            "@type": "DataDownload",
            "contentUrl": "https://example.org/data?of=Mill%20%26%20%22Weir%22",
        },
        "provider": mill["provider"],
    }
    assert flow["temporalCoverage"] == "../2021-01-01"
    assert (other["@id"], other["name"]) == ("https://geoconnex.us/test/gauges/b%2F2%20%C3%A9", "NA")
    assert other["gsp:hasGeometry"]["@type"].endswith("sf#LineString")
    assert not other.keys() & {"geo", "elevation", "subjectOf"}


def test_pyshacl_passes_them_on_the_shape_of_geoconnex(gauges, shared):
    import pyshacl
    import rdflib

    with warnings.catch_warnings(action="ignore"):
        for document in published(gauges)[0]:
            graph = rdflib.Graph().parse(data=json.dumps(document), format="json-ld")
            assert len(graph) > 8
            assert pyshacl.validate(graph, shacl_graph=str(shared / "geoconnex/geoconnex.ttl"))[0]


def test_the_table_of_a_flow(site):
    site.write("incoming/wells.csv", "id,Well name,at\n7,North,POINT (-3.5312847 51.5)\n")
    site.write(
        "flows/wells.yaml",
        """stages:
        inbox: {type: files, path: incoming, pattern: "*.csv"}
        types: {type: convert, fields: {id: integer, at: geometry}}
        deep-wells: {type: table}""",
    )
    assert site.run("run", "wells", "--once").returncode == 0
    site.write("bulk/wells.yaml", BASE + "places: {table: deep-wells, name: {Well name}, geometry: {at}}")
    (well,), _ = published(site, "wells")
    assert (well["url"], well["name"], well["geo"]["longitude"]) == (
        "https://example.org/7",
        "North",
        -3.5312847,
    )


def test_datasets_alone(site):
    site.write(
        "bulk/series.yaml",
        BASE
        + """
prefixes: {ex: "https://example.org/terms/"}
datasets:
  sql: |
    select *, ['a', 'b'] tags
    from (values (1, 7, true, 'https://example.org/a?b=c'), (2, 8, null, null)) t(id, n, free, link);
  name: {n}
  provider: Survey
  keywords: [water, "{link}", "{{n}}"]
  isAccessibleForFree: {free}
  about: {link}
  distribution: [{contentUrl: {link}, encodingFormat: text/csv}]
  alternate-name: {tags}
  dcterms:accrualPeriodicity: daily
  ex:count: {n}
  ex:next: {id: "https://example.org/{n}"}
""",
    )
    (full, bare), _ = published(site, "series")
    assert (full["@type"], full["name"], full["ex:count"], full["isAccessibleForFree"]) == (
        "Dataset",
        "7",
        7,
        True,
    )
    assert (full["about"], full["ex:next"]) == (
        {"@id": "https://example.org/a?b=c"},
        {"@id": "https://example.org/7"},
    )
    assert (full["url"], full["distribution"][0]["encodingFormat"]) == ("https://example.org/1", "text/csv")
    assert full["@context"].keys() == {"@vocab", "gsp", "hyf", "dcterms", "ex"}
    assert (bare["keywords"], bare["alternateName"]) == (["water", "{n}"], ["a", "b"])
    assert not bare.keys() & {"about", "distribution", "isAccessibleForFree"}


def test_each_row_that_is_left_out_is_told_and_fails_the_run(site):
    rows = """('a', 'Good', 'POINT (1 2)'), ('b', ' ', 'POINT (1 2)'), (null, 'No id', 'POINT (1 2)'),
      ('a', 'Again', 'POINT (1 2)'), ('c', 'Grid', 'POINT (530000 180000)'), ('d', 'Words', 'the weir'),
      ('e', 'None', null), ('..', 'Dots', 'POINT (1 2)')"""
    mapping = f"""{BASE}provider: Survey
places:
  sql: |
    select * from (values {rows}) t(id, name, wkt)
  name: {{name}}
  geometry: {{wkt}}
datasets: {{sql: "select unnest(['a', 'z', null]) id", link: id, name: Flow}}
"""
    site.write("bulk/gauges.yaml", mapping)
    documents, left_out = published(site, skip_invalid=True)
    assert [(each["name"], len(each["subjectOf"])) for each in documents] == [("Good", 1)]
    assert sorted((row.row or 0, row.failures[0].constraint) for row in left_out) == [
        *[(0, "link")] * 2,
        *enumerate(["minCount", "id", "unique", "geometry", "geometry", "geometry", "id"], 2),
    ]
    done = site.run("bulk", "run", "gauges")
    assert (done.returncode, done.stdout.count("\n")) == (1, 1)
    assert "places, row 2: https://geoconnex.us/test/x/b\n  schema:name: A value is required." in done.stderr
    assert "Row 1 has the same @id" in done.stderr
    last = site.write("last.ndjson", "as it was")
    with pytest.raises(HeadwaterError, match="Rows left out: 9"):
        site.api.bulk_run("gauges", last)
    assert last.read_text() == "as it was"
    site.write("bulk/gauges.yaml", mapping + "skip-invalid: yes")
    assert site.api.bulk_run("gauges", last) == (1, 9)


def test_no_documents_is_a_failure(gauges):
    gauges.remap("table: places", "sql: from places limit 0")
    with pytest.raises(HeadwaterError, match="gave no documents"):
        published(gauges, skip_invalid=True)


def test_the_workspaces_shapes_apply_too(gauges):
    gauges.write(
        "shapes/own.ttl",
        """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix s: <https://schema.org/> .
        [] sh:targetClass s:Place ; sh:path s:elevation ; sh:minCount 1 .""",
    )
    assert [row.row for row in published(gauges, skip_invalid=True)[1]] == [2]


def test_nested_rows_find_their_places_across_batches(site):
    site.write(
        "bulk/gauges.yaml",
        BASE
        + """provider: Survey
places: {sql: "select range id, id % 2 odd from range(9000)", name: {id}, geometry: "POINT ({odd} 0)"}
datasets:
  sql: select (range % 4500 * 2)::text place, 0 odd, range n from range(9000) order by hash(n)
  link: {place: id, odd: odd}
  name: {n}
""",
    )
    documents, _ = published(site, jobs=2)
    assert [{int(each["name"]) for each in place.get("subjectOf", ())} for place in documents] == [
        set() if n % 2 else {n // 2, n // 2 + 4500} for n in range(9000)
    ]


def test_any_text_stays_text(site):
    @settings(max_examples=15)
    @given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=20, unique=True))
    def survive(texts):
        rows = ", ".join(f"decode(from_hex({literal(f'x{text}'.encode().hex())}))" for text in texts)
        section = f'datasets: {{sql: "select unnest([{rows}]) id", name: {{id}}, provider: {{id}}}}'
        site.write("bulk/gauges.yaml", BASE + section)
        assert [document["name"] for document in published(site)[0]] == [f"x{text}" for text in texts]

    survive()


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("https://geoconnex.us/test", "https://example.org/test", 1, "no redirect can match"),
        ("gauges/{reference}", "gauges/{reference}/{name}", 1, "one column"),
        ("id={reference}", "id={name}", 2, "landing page"),
        ("id={reference}", "id={reference}0", 2, "misread the 0"),
        ("table: places", "table: plaices", 5, "The tables are"),
        ("table: places", "sql: drop table places", 5, "cannot be read"),
        ("  table: places\n", "", 4, "`table` and `sql`"),
        ("hyf:HY", "hy:HY", 6, "prefix 'hy'"),
        ("name: {name}", "name: {nmae}", 7, "Did you mean 'name'"),
        ("name: {name}", 'name: "{name"', 7, "stray"),
        ("  name: {name}\n", "", 4, "`name` is missing"),
        ("  geometry: {shape}\n", "", 4, "`geometry` is missing"),
        ("elevation:", "elevaton:", 9, "Did you mean 'elevation'"),
        ("  link: {gauge: reference}\n", "", 10, "which place"),
        ("{gauge: reference}", "{site: reference}", 15, "no column 'site'"),
        ("registry:", "regsitry:", 20, "Did you mean 'registry'"),
    ],
)
def test_a_mistake_in_the_mapping(gauges, old, new, line, said):
    gauges.remap(old, new)
    with pytest.raises(ConfigError, match=said) as raised:
        published(gauges)
    assert raised.value.place == ("bulk/gauges.yaml", line)


def test_an_unknown_mapping(gauges):
    with pytest.raises(UsageError, match="Did you mean 'gauges'"):
        published(gauges, "gages")
