"""A flow gives the same with its files cut, its store in S3 and its tasks on workers."""

import gzip
import io
import json
import random
import zipfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import headwater
from headwater import Flow
from headwater.api.demo.supply import Gazetteer
from headwater.flows import reading, shares
from headwater.read import spans
from headwater.read.lines import Reading
from tests.clusters import in_bucket
from tests.flows.conftest import FlowSite
from tests.flows.test_addressbase import DAYS, assert_holds

MIXED = """
parameters: {kind: integer}
stages:
  o: {type: files, path: in}
  types: {type: convert, fields: {id: integer, n: "${kind}"}}
  names: {type: lookup, file: names.csv, match: {code: code}}
  sound: {type: validate, schema: '{"properties": {"id": {"minimum": 3}}}'}
  hidden: {type: mask, fields: [code], method: hash, key-env: MASK_KEY}
  latest: {type: table, key: [id]}
  every: {type: table, from: hidden}
  copy: {type: file, from: hidden, path: out/copy.csv}
"""


@pytest.fixture
def small_shares(monkeypatch):
    monkeypatch.setattr(shares, "SHARE_BYTES", (1, 30_000))
    monkeypatch.setattr(shares, "SPAN_BYTES", (10_000, 10_000))
    monkeypatch.setattr(spans, "_BLOCK_BYTES", 2000)


@pytest.fixture
def far(tmp_path, bucket, postgresql):
    in_bucket(site := FlowSite(tmp_path / "far"), bucket, postgresql.database())
    return site


def lines(count, seed):
    chance = random.Random(seed)
    notes = ['"two\nlines, ""quoted"""', '5" disk', "", "é"]
    rows = (
        f"{chance.randrange(count)},{'1.5' if chance.random() < 0.01 else n},{n % 3},{chance.choice(notes)}\n"
        for n in range(count)
    )
    return f"A title\n\nid,n,code,note\n{''.join(rows)}Total,9,,\n".encode("cp1252")


def everything(site):
    return [
        site.rows("select * exclude (_arrived) from headwater.trace_latest order by id"),
        site.rows("select * exclude (_arrived) from headwater.trace_every order by _file, _line"),
        site.rows("select stage, reason, file, line, row from headwater.rejected order by all"),
        site.rows("from issue order by all"),
        (site.root / "out/copy.csv").read_bytes(),
    ]


def test_a_cluster_that_loses_a_worker_gives_what_one_machine_does(site, far, cluster, request, monkeypatch):
    monkeypatch.setenv("MASK_KEY", "salt")
    for own in (site, far):
        own.flow(MIXED)
        own.write("names.csv", "code,name\n0,none\n1,one\n")
        own.write("in/a.csv", lines(7000, 1))
        own.write("in/bad.csv", b"%PDF")
        with zipfile.ZipFile(own.root / "in/b.zip", "w") as packed:
            packed.writestr(zipfile.ZipInfo("b.csv"), lines(2500, 2))
    local = site.api.run("test")
    first, replayed = everything(site), site.api.replay("test", {"kind": "float"})
    request.getfixturevalue("small_shares")
    workspace = headwater.Workspace(far.root, cluster=cluster.address)
    with cluster.losing_a_worker(after=3):
        run = workspace.run("test")
    assert (run.stages, run.lanes, run.issues) == (local.stages, local.lanes, local.issues)
    assert everything(far) == first
    assert workspace.replay("test", {"kind": "float"})[1:] == replayed[1:]
    assert everything(far)[:4] == everything(site)[:4]


def test_addressbase_and_its_updates_on_a_cluster(far, cluster, tmp_path, small_shares):
    gazetteer, workspace = Gazetteer(properties=40), headwater.Workspace(far.root, cluster=cluster.address)
    gazetteer.write_tiles(tmp_path / "all/full", DAYS[0])
    gazetteer.change()
    gazetteer.write_tiles(tmp_path / "all/update", DAYS[1], full=False, zipped=True)
    done = far.run("run", "addressbase", "--set", f"supply={tmp_path / 'all'}", "--cluster", cluster.address)
    assert done.returncode == 0, done.stderr
    assert_holds(far.rows, gazetteer)
    gazetteer.write_volumes(tmp_path / "bad", DAYS[2])
    path = min((tmp_path / "bad").iterdir())
    path.write_bytes(b"".join(own for n, own in enumerate(path.read_bytes().splitlines(True)) if n != 200))
    with pytest.raises(headwater.HeadwaterError, match="its trailer counts"):
        workspace.run("addressbase", {"supply": tmp_path / "bad"})


def test_a_workers_error_names_the_line_of_the_flow_or_of_the_file(far, cluster):
    workspace = headwater.Workspace(far.root, cluster=cluster.address)
    far.write("in/a.csv", "n\n1\nx\n")
    far.flow(
        "stages:\n  o: {type: files, path: in}\n  c: {type: compute, fields: {m: n * 2}}\n  t: {type: table}"
    )
    with pytest.raises(headwater.ConfigError, match=r"test\.yaml:3"):
        workspace.run("test")
    flow = (
        Flow("test")
        .add("o", "files", path="in")
        .add("c", "convert", fields={"n": "integer"}, on_error="stop")
    )
    with pytest.raises(headwater.HeadwaterError, match=r"a\.csv, line 3"):
        workspace.run(flow.add("t", "table"))


def test_a_store_in_s3_needs_no_cluster(far, web):
    url = web.at(
        "/", b'[{"n": 1}, {"n": 1}, {"n": 9007199254740993}]', b'[{"n": 1}, {"n": 2.5}, {"n": 3}]', b"[]"
    )
    flow = (
        Flow("test").add("o", "http", url=url, every=0, keep_days=0).add("d", "deduplicate").add("t", "table")
    )
    for _ in range(2):
        far.api.run(flow, once=True)
    assert far.rows("from t") == [(1,), (9007199254740993,), (3,)]
    assert [name for (name,) in far.rows("select resource || '.zst' from headwater.rejected")] == [
        *far.api._open()[1].resources.files()
    ]
    assert far.api.replay(flow).tried == 1
    spools = far.api._open()[1].folder("_spool", "test")
    assert not any((spools / name).files() for name in spools.names())
    far.api.drop("t")
    assert not far.api._open()[1].folder("t", "rows").files()
    far.through("n\n1\n")
    assert far.through("n\n1\n2\n") == [{"n": "1"}, {"n": "2"}]
    assert (
        far.api.preview(Flow("other").add("o", "files", path="in").add("out", "table"))[1].counts.written == 2
    )


def test_json_lines_and_a_gzip_are_cut(site, small_shares, monkeypatch):
    monkeypatch.setattr("headwater.flows.commit.width", lambda _: 4)
    text = "".join(
        "{\n" if n == 1500 else json.dumps({"n": n, "r": random.Random(n).random()}) + "\n"
        for n in range(1, 4000)
    )
    site.through(gzip.compress(text.encode()), file="in.jsonl.gz")
    assert site.rows("select count(*) from headwater.trace_out where n = _line") == [(3998,)]
    assert site.rejected("line") == [(1500,)]
    assert len(site.api._open()[1].folder("out", "rows").files()) > 1


def test_parquet_is_cut_between_row_groups(site, small_shares, monkeypatch):
    monkeypatch.setattr("headwater.flows.commit.width", lambda _: 4)
    frame = pl.select(n=pl.int_range(1, 5001)).with_columns(day=pl.col("n").cast(pl.Date))
    frame.write_parquet(data := io.BytesIO(), compression="uncompressed", row_group_size=300)
    assert site.through(data.getvalue(), file="in.parquet") == frame.to_dicts()
    assert site.rows("select count(*) from headwater.trace_out where n = _line") == [(5000,)]
    assert len(site.api._open()[1].folder("out", "rows").files()) > 1


CELLS = st.sampled_from(["", "a", "é", '"b,c"', '"d\ne"', '"f""\r\n"', 'g"h', '"i"j"', ' "k"', '""', "\r"])


@settings(max_examples=20)
@given(
    st.lists(CELLS, min_size=1),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8-sig", "cp1252"]),
    st.booleans(),
)
def test_spans_give_the_rows_and_lines_of_the_whole(tmp_path_factory, cells, end, encoding, header):
    chance, folder = random.Random(len(cells)), tmp_path_factory.mktemp("spans")
    rows = (",".join([str(n), *chance.choices(cells, k=chance.choice([2, 2, 2, 1, 3]))]) for n in range(400))
    (path := folder / "whole").write_bytes(end.join(['"n",a,b', *["0,x,y"] * 80, *rows]).encode(encoding))

    def read(path, span=None):
        found = reading.read(path, Reading(), reading.Layout(header, span=span))
        return [
            (row.pop("@line"), own.fault, [*filter(None, row.values())])
            for own in found
            for row in own.rows.frame.to_dicts()
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "_BLOCK_BYTES", 300)
        cut, found = spans.spans(path, "csv", Reading(), 700), []
    with path.open("rb") as file:
        for span in cut:
            span.copy(file, folder / "span")
            found += read(folder / "span", span)
    assert sorted(found) == sorted(read(path))
