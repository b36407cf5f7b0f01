import gzip

import pytest

from headwater.read import lines as batching
from tests.read.samples import CSV, EVERY, HEADER, MAPS, POINTS, ROWS, by_gdal, encoded, near, zipped

WRAPPINGS = {
    "bare": lambda name, content: content,
    "zip": lambda name, content: zipped({"README.txt": "About", f"data/{name}": content}),
    "gzip": lambda name, content: gzip.compress(content),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("name", EVERY)
def test_every_format_gives_the_same_records(read, name, wrapping):
    frame = read(WRAPPINGS[wrapping](name, encoded(EVERY[name]()))).rename(str.lower)
    assert frame.select("reference", "name").rows() == list(map(tuple, ROWS))
    if name in MAPS:
        assert frame.columns[0] == "wkt"
        assert all(map(near, frame["wkt"], POINTS))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.json", "a.jsonl", "a.geojson", "geo.parquet"])
def test_batch_size_changes_nothing(read, monkeypatch, name):
    whole = read(EVERY[name]())
    monkeypatch.setattr(batching, "BATCH_ROWS", 1)
    monkeypatch.setattr(batching, "BATCH_BYTES", 4)
    assert read(EVERY[name]()).equals(whole)


def test_shapefile_comes_first_and_then_other_geographic_members(read):
    others = {"a.csv": "a\n1\n", "b.gml": MAPS["a.gml"]()}
    assert read(zipped(others | by_gdal("z.shp"))).columns == ["WKT", "reference", "name"]
    assert "gml_id" in read(zipped(others)).columns


def test_finder_leftovers_are_passed_over(read):
    assert read(zipped({"__MACOSX/._a.csv": b"\0\5\x16\7", "a.csv": CSV})).height == 2


def test_members_not_read_are_named(places):
    issues = places.check(zipped({"north.csv": CSV, "south.csv": CSV})).issues
    assert "south.csv" in issues.filter(issue_type="part not read")["value"].item()


def test_gzip_of_several_parts(read):
    assert read(gzip.compress(CSV) + gzip.compress(b"9,x\n"))["reference"].to_list() == ["007", "8", "9"]


@pytest.mark.parametrize(
    "members",
    [{"datapackage.json": '{"name":"x"}', "data.csv": CSV}, {"readme.txt": "About", "data.txt": CSV}],
    ids=["datapackage", "readme"],
)
def test_zip_gives_its_data_and_not_its_notes(lines, members):
    assert lines(zipped(members)) == [HEADER, *ROWS]
