import gzip
import io
import json
import os
import sys
import zipfile
from datetime import date
from urllib.parse import parse_qs, urlsplit

import polars as pl
import pytest

import headwater
from headwater import Flow
from tests.flows.conftest import eventually

CLEAN = [{"id": "1", "name": "Café, Nord"}, {"id": "2", "name": "NA"}]
SAVED = {
    "semicolons in cp1252": "id;name\r\n1;Café, Nord\r\n2;NA\r\n".encode("cp1252"),
    "UTF-16 tabs": "id\tname\n1\tCafé, Nord\n2\tNA".encode("utf-16"),
    "title and blanks": 'Stations\n\n,\nid,name\n1,"Café, Nord"\n\n,\n2, NA \n',
    "gzip": gzip.compress('id,name\n1,"Café, Nord"\n2,NA\n'.encode()),
    "JSON in an envelope": json.dumps({"count": 2, "items": CLEAN}, indent=1),
    "JSON lines": "\n\n".join(map(json.dumps, CLEAN)),
}


def zipped(**members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return data.getvalue()


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(site, content):
    assert site.through(content) == CLEAN


def test_lines_that_are_not_rows_are_rejected_with_their_line(site):
    site.write("in/a.jsonl", '{"n": "1"\n{"n": "2"}\n\n[3]\nnull\n')
    assert site.through("n,m\n4,\n5,6,7\n") == [{"n": "2", "m": None}, {"n": "4", "m": None}]
    assert sorted(site.rejected("file, line")) == [
        ("a.jsonl", 1),
        ("a.jsonl", 4),
        ("a.jsonl", 5),
        ("in.csv", 3),
    ]


def test_every_member_of_a_zip_is_read_and_traced(site):
    archive = zipped(a_csv="n\n1\n", README="notes", inner_zip=zipped(b_csv="n\n2\n", c_csv="n\n3\n"))
    site.through(archive, file="all.zip")
    assert site.rows("select n, _file, _line from headwater.trace_out order by n") == [
        ("1", "all.zip/a.csv", 2), ("2", "all.zip/inner.zip//b.csv", 2), ("3", "all.zip/inner.zip//c.csv", 2),
    ]  # fmt: skip
    [(resource,)] = site.rows("select resource from resource")
    assert (site.root / ".headwater/resources" / resource).read_bytes() == archive


def test_an_unreadable_file_is_an_issue_and_is_tried_again(site):
    site.write("in/a.csv", "<html><title>Not found</title></html>")
    site.write("in/b.json", '[{"n": "0"}, {"n"')
    for _ in range(2):
        assert site.through("n\n1\n") == [{"n": "1"}]
        assert site.rows("select value from issue where issue_type = 'unreadable file' order by 1") == [
            ("a.csv",),
            ("b.json",),
        ]
    assert site.through("n\n2\n", file="a.csv") == [{"n": "1"}, {"n": "2"}]


def test_a_file_is_read_once_and_only_its_new_lines_when_it_grows(site):
    for content in ("n\n1\n", "n\n1\n", "n\n1\n2", "n\n1\n2\n3\n"):
        rows = site.through(content)
    assert [row["n"] for row in rows] == ["1", "2", "3"]


def test_geographic_and_typed_files(site):
    feature = {
        "type": "Feature",
        "properties": {"n": 1},
        "geometry": {"type": "Point", "coordinates": [-3.5312847, 50]},
    }
    [row] = site.through({"type": "FeatureCollection", "features": [feature]}, file="a.geojson")
    assert (row["geometry"], row["n"], row["min_x"]) == ("POINT (-3.5312847 50)", 1, -3.5312847)
    pl.DataFrame({"n": pl.Series([2], dtype=pl.Int8), "day": [date(2024, 1, 2)]}).write_parquet(
        data := io.BytesIO()
    )
    rows = site.through(data.getvalue(), file="b.parquet")
    assert [(row["n"], row["day"]) for row in rows] == [(1, None), (2, date(2024, 1, 2))]


def test_a_watched_folder(site):
    site.write("in/a.csv", "n\n1\n")
    flow = Flow("test").add("o", "files", path="in", watch=True, every=0.05).add("out", "table")
    with site.running(flow) as reports:
        eventually(lambda: reports and reports[-1].commits == 1)
        site.write("in/b.csv.part", "n\n2\n").rename(site.root / "in/b.csv")
        site.write("in/c.csv.part", "n\n3\n")
        eventually(lambda: reports[-1].commits == 2)
    assert site.rows("from out") == [("1",), ("2",)]
    assert reports[-1].status == "stopped"


def test_a_watch_outlasts_its_folder_being_away(site):
    folder = site.write("in/a.csv", "n\n1\n").parent
    flow = Flow("test").add("o", "files", path="in", watch=True, every=0.05).add("out", "table")
    with site.running(flow) as reports:
        eventually(lambda: reports and reports[-1].commits == 1)
        folder.rename(site.root / "away")
        eventually(lambda: "is not there" in reports[-1].error)
        site.write("away/b.csv", "n\n2\n").parent.rename(folder)
        eventually(lambda: reports[-1].commits == 2)
    assert site.rows("from out") == [("1",), ("2",)]


def test_a_renamed_file_is_not_read_again_but_a_new_one_with_the_same_bytes_is(site):
    site.through("n\n1\n")
    (site.root / "in/in.csv").rename(site.root / "in/old.csv")
    assert site.through("n\n2\n") == [{"n": "1"}, {"n": "2"}]
    assert [row["n"] for row in site.through("n\n1\n3\n", file="old.csv")] == ["1", "2", "3"]
    (site.root / "in/in.csv").unlink()
    assert [row["n"] for row in site.through("n\n2\n", file="next.csv")] == ["1", "2", "3", "2"]


def test_a_flow_does_not_read_back_the_file_that_it_writes(site):
    site.write("in/a.csv", "n\n1\n")
    for _ in range(2):
        site.api.run(Flow("test").add("o", "files", path="in").add("out", "file", path="in/all.csv"))
    assert (site.root / "in/all.csv").read_text().split() == ["n", "1"]
    with pytest.raises(headwater.ConfigError, match="also writes to"):
        site.api.run(Flow("test").add("o", "files", path="in/a.csv").add("out", "file", path="in/a.csv"))


def pages(request):
    """Five records, two a page, in every manner of paging at once."""
    query = {name: values[0] for name, values in parse_qs(urlsplit(request.path).query).items()}
    assert query["kept"] == "a b"
    start = (
        2 * (int(query["page"]) - 1)
        if "page" in query
        else int(query.get("offset") or query.get("cursor", "c0")[1:])
    )
    following = f"/items?kept=a+b&offset={start + 2}" if start + 2 < 5 else None
    body = {"data": {"items": [{"n": n} for n in range(start, min(5, start + 2))]}}
    body["meta"] = {"next": following, "cursor": following and f"c{start + 2}"}
    return (
        200,
        json.dumps(body).encode(),
        {"Link": following and f'</x>; title="a; rel=next, b", <{following}>; title="2, <3>"; rel=next'},
    )


@pytest.mark.parametrize(
    "paging",
    [
        {"type": "page"},
        {"type": "offset"},
        {"type": "cursor", "next": "meta.cursor"},
        {"type": "link", "next": "meta.next"},
        {"type": "link"},
    ],
    ids=str,
)
def test_paging(site, web, paging):
    url = web.at("/items", pages) + "?kept=a+b"
    site.api.run(
        Flow("test").add("o", "http", url=url, records="data.items", paging=paging).add("out", "table")
    )
    assert site.rows("from out") == [(n,) for n in range(5)]


def test_a_failed_page_or_one_that_repeats_writes_nothing(site, web):
    for answers, said in ([b'[{"n": 1}]', (403, b"")], "403"), ([b'[{"n": 1}]'], "same page twice"):
        flow = (
            Flow("test")
            .add("o", "http", url=web.at("/", *answers), paging={"type": "page"})
            .add("out", "table")
        )
        with pytest.raises(headwater.HeadwaterError, match=said):
            site.api.run(flow)
    assert site.rows("select count(*) from headwater.arrival") == [(0,)]


def test_http_has_the_collectors_auth_and_retries_and_skips_what_is_unchanged(site, web, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    url, auth = web.at("/", (503, b""), b"n,m\n1,2\n"), {"type": "bearer", "env": "TOKEN"}
    flow = (
        Flow("test")
        .add("o", "http", url=url, auth=auth, body='{"q": 1}', retry_backoff_seconds=0)
        .add("out", "table")
    )
    assert [site.api.run(flow).total.written for _ in range(2)] == [1, 0]
    asked = web.asked[-1]
    assert (asked.headers["authorization"], asked.headers["content-type"], asked.body) == (
        "Bearer t0ken",
        "application/json",
        b'{"q": 1}',
    )


def test_polled_originals_expire_unless_they_have_a_rejected_row(site, web):
    url = web.at("/", b'[{"n": 1}]', b'[{"n": "x"}]', b'[{"n": 3}]')
    flow = (
        Flow("test")
        .add("o", "http", url=url, every=3)
        .add("c", "convert", fields={"n": "integer"})
        .add("out", "table")
    )
    folder = site.root / ".headwater/resources"
    for _ in range(2):
        site.api.run(flow, once=True)
    for path in folder.iterdir():
        os.utime(path, (0, path.stat().st_mtime - 8 * 86_400))
    site.api.run(flow, once=True)
    kept = site.rows("select resource || '.zst' from headwater.arrival order by id offset 1")
    assert {path.name for path in folder.iterdir()} == {name for (name,) in kept}


def test_a_query_with_a_cursor_takes_only_new_rows(site, server, monkeypatch):
    database = server.database()
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", database.url)
    database.sql(
        "create table t (id int, day date, city text)",
        "insert into t values (9, '2024-01-02', 'a''b'), (5, null, 'x')",
    )
    query = "select id, day from t where id > :after and city = :city"
    flow = (
        Flow("test")
        .add("o", "sql", connection="db", query=query, cursor="id", values={"city": "a'b"})
        .add("out", "table")
    )
    site.api.run(flow)
    database.sql("insert into t values (10, null, 'a''b')")
    assert [site.api.run(flow).total.written for _ in range(2)] == [1, 0]
    assert site.rows("from out") == [(9, date(2024, 1, 2)), (10, None)]


def test_a_built_dataset_keeps_its_types_and_geometry(site):
    site.declare("fields: {reference: text, seats: integer, point: point}\n")
    site.resource("reference,seats,point\nA,4,POINT (1 2)\n")
    site.api.assign("places")
    site.api.build()
    flow = Flow("test").add("o", "dataset", dataset="places").add("out", "file", path="out.geojson")
    assert [site.api.run(flow).total.written for _ in range(2)] == [1, 0]
    [feature] = json.loads((site.root / "out.geojson").read_text())["features"]
    assert (feature["geometry"]["coordinates"], feature["properties"]["seats"]) == ([1, 2], 4)


def test_what_a_command_prints(site):
    command = [sys.executable, "-c", """print('{"@id": "a", "@line": 7}')"""]
    site.api.run(Flow("test").add("o", "container", command=command).add("out", "table"))
    assert site.rows("from out") == [("a", 7)]


def test_a_last_line_of_totals_is_rejected_unless_it_is_data(site):
    assert len(site.through("firm,n\nBP,1\nTotal,4\n")) == 1
    site.api.replay(Flow("test").add("origin", "files", path="in", totals=False).add("out", "table"))
    assert site.rows("from out") == [("BP", "1"), ("Total", "4")]


def test_an_answer_that_stopped_one_run_does_not_stop_the_next(site, web):
    flow = Flow("test").add("o", "http", url=web.at("/", b'[{"n": "x"}]', b'[{"n": 1}]'))
    flow.add("c", "convert", fields={"n": "integer"}, on_error="stop").add("out", "table")
    with pytest.raises(headwater.HeadwaterError, match="stopped the stage"):
        site.api.run(flow)
    assert site.api.run(flow).total.written == 1


def test_a_cursor_starts_over_for_other_values_and_for_a_dropped_table(site):
    query = "from (values (3, 'n'), (2, 's')) t (id, r) where id > :after and r = :r"
    flow = Flow("test", parameters={"r": None}).add(
        "o", "sql", query=query, cursor="id", values={"r": "${r}"}
    )
    flow.add("out", "table")
    assert [site.api.run(flow, {"r": r}).total.written for r in "nsn"] == [1, 1, 0]
    site.api.drop("out")
    assert site.api.run(flow, {"r": "n"}).total.written == 1


@pytest.mark.parametrize("path", ["meta.nxt", "meat.next", "next", "links.next_url"])
def test_a_misspelt_path_to_the_next_page_is_refused(site, web, path):
    url, paging = web.at("/items", pages) + "?kept=a+b", {"type": "link", "next": path}
    flow = Flow("test").add("o", "http", url=url, records="data.items", paging=paging).add("out", "table")
    with pytest.raises(headwater.HeadwaterError, match=r"next: meta\.next"):
        site.api.run(flow)


def test_an_aggregate_is_named_as_the_mistake(site):
    site.write("in.csv", "a\n1\n2\n")
    flow = Flow("test").add("o", "files", path="in.csv").add("n", "compute", fields={"n": "count(a)"})
    with pytest.raises(headwater.ConfigError, match="aggregate such as"):
        site.api.run(flow.add("out", "table"))
