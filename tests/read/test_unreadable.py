import gzip
import random

import pyarrow as pa
import pytest

import headwater
from headwater.model import limits
from headwater.read import lines as batching
from tests.read.samples import (
    CSV,
    EVERY,
    MAPS,
    as_parquet,
    by_gdal,
    columns,
    encoded,
    xlsx,
    zipped,
)

REPORT = """<?xml version="1.0"?>
<ows:ExceptionReport xmlns:ows="http://www.opengis.net/ows/1.1"><ows:Exception>
<ows:ExceptionText>Feature type parks unknown</ows:ExceptionText></ows:Exception></ows:ExceptionReport>"""
NOT_DATA = {
    "pdf": (b"%PDF-1.7\n1 0 obj", "PDF"),
    "html": (
        "\n<!DOCTYPE html>\n<html><head><title>Page not found</title></head></html>",
        "HTML.*Page not found",
    ),
    "xhtml": ('<?xml version="1.0"?><!-- x --><html xmlns="http://www.w3.org/1999/xhtml"></html>', "HTML"),
    "exception report": (REPORT, "exception report.*parks unknown"),
    "service exception": (
        "<ServiceExceptionReport>No layer</ServiceExceptionReport>",
        "exception report.*No layer",
    ),
    "arcgis error": ('{"error":{"code":499,"message":"Token Required"}}', "Token Required"),
    "other xml": ("<rss><channel/></rss>", "XML"),
    "empty": ("", "empty"),
    "white space": ("\ufeff \r\n", "empty"),
    "image": (b"\x89PNG\r\n\x1a\n", "PNG"),
    "noise": (random.Random(1).randbytes(3000), "binary"),
    "word": (zipped({"word/document.xml": "<w/>"}), "document"),
    "empty zip": (zipped({}), "empty"),
    "zipped pdf": (zipped({"a.pdf": "%PDF-1.7"}), "PDF"),
    "broken xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "workbook"),
    "broken xlsx": (zipped({"xl/workbook.xml": "<workbook"}), "workbook"),
    "broken gzip": (gzip.compress(CSV)[:-8] + bytes(8), "damaged"),
    "cut-off gzip": (gzip.compress(CSV)[:-12], "cut-off"),
}


@pytest.mark.parametrize(("content", "cause"), NOT_DATA.values(), ids=NOT_DATA)
def test_file_is_named_with_its_cause(read, content, cause):
    with pytest.raises(headwater.UnreadableError, match=f"download.*{cause}"):
        read(content)


@pytest.mark.parametrize("name", [name for name in EVERY if name not in ("a.csv", "a.jsonl", "a.gml")])
def test_cut_off_file_is_refused(read, name):
    content = encoded(EVERY[name]())
    with pytest.raises(headwater.UnreadableError):
        read(content[: len(content) * 3 // 4])


def test_shapefile_with_its_shapes_cut_off_is_refused(read):
    files = by_gdal("a.shp", layers={"a": columns([{"name": "x"}] * 100, ["POINT (1 2)"] * 100)})
    with pytest.raises(headwater.UnreadableError):
        read(zipped(files | {"a.shp": files["a.shp"][:1450]}))


def test_build_goes_on_and_names_each_unreadable_file(places):
    causes = {
        places.resource(b"%PDF-1.7"): "PDF",
        places.resource(REPORT): "parks unknown",
        places.resource(b""): "empty",
        places.resource(MAPS["a.gpkg"]()[:5000]): "",
        (lost := places.resource("reference\n9\n")): "missing",
    }
    (places.root / "collection/places/resource" / lost).unlink()
    places.resource(MAPS["a.gml"]())
    places.api.assign("places")
    for _ in ("from nothing", "again"):
        (summary,) = places.api.build()
        assert summary.entities == 2
        assert {file.resource for file in summary.unreadable} == set(causes)
        assert all(causes[file.resource] in file.cause for file in summary.unreadable)


def test_file_that_fails_part_way_gives_no_entries(places, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_BYTES", 20)
    monkeypatch.setattr(limits, "RECORD_BYTES", 200)
    places.resource("reference,name\n" + "1,x\n" * 20 + "2," + "y" * 500)
    (summary,) = places.api.build()
    assert (summary.entries, len(summary.unreadable)) == (0, 1)


LIMITS = {
    "long line": ("RECORD_BYTES", 100, lambda: "a,b\n1," + "x" * 500, "longer than"),
    "open quote": ("RECORD_BYTES", 100, lambda: 'a,b\n1,"' + "x\n" * 500, "quotation mark"),
    "wide text": ("COLUMNS", 2, lambda: "a,b,c\n1,2,3\n", "3 columns"),
    "wide json": ("COLUMNS", 2, lambda: '[{"a":1,"b":2,"c":3}]', "3 columns"),
    "wide sheet": ("COLUMNS", 2, lambda: xlsx(Data=[["a", "b", "c"]]), "3 columns"),
    "large zip": ("UNPACKED_BYTES", 10, lambda: zipped({"a.csv": CSV}), "unpacks"),
    "large gzip": ("UNPACKED_BYTES", 10, lambda: gzip.compress(CSV), "unpacks"),
    "large workbook": ("WORKBOOK_BYTES", 10, EVERY["a.xlsx"], "unpacks"),
    "large json": ("JSON_BYTES", 10, EVERY["a.json"], "JSON lines"),
    "nested archives": ("ARCHIVE_DEPTH", 1, lambda: gzip.compress(gzip.compress(CSV)), "nested"),
}


@pytest.mark.parametrize(("limit", "value", "make", "cause"), LIMITS.values(), ids=LIMITS)
def test_limit_is_a_named_cause(read, monkeypatch, limit, value, make, cause):
    monkeypatch.setattr(batching, "BATCH_BYTES", 20)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(headwater.UnreadableError, match=cause):
        read(make())


ODD_JSON = {
    "deep": "[" * 100_000 + "]" * 100_000,
    "features that are no list": '{"features":{"a":1}}',
}


@pytest.mark.parametrize("text", ODD_JSON.values(), ids=ODD_JSON)
def test_odd_json_does_not_stop_a_build(places, text):
    places.resource(text)
    places.resource(CSV)
    assert places.api.build()[0].entries == 2


@pytest.mark.parametrize(
    ("name", "cut"),
    [("a.shp", "a.dbf"), ("a.tab", "a.dat"), ("a.tab", "a.map"), ("a.mif", "a.mid"), ("a.mif", "a.mif")],
)
def test_cut_off_part_of_a_zipped_map_is_refused(read, name, cut):
    files = by_gdal(
        name, layers={"a": columns([{"name": str(n)} for n in range(100)], ["POINT (1 2)"] * 100)}
    )
    with pytest.raises(headwater.UnreadableError):
        read(zipped(files | {cut: files[cut][: len(files[cut]) // 2]}))


@pytest.mark.parametrize(
    "content",
    ['{"columns":2,"data":[]}', as_parquet(pa.table({"geom": ["POINT (1 2)"]}))],
    ids=["columns that are no list", "geoparquet with text for wkb"],
)
def test_odd_file_does_not_stop_a_build(places, content):
    places.resource(content)
    places.resource(CSV)
    assert places.api.build()[0].entries >= 2


def test_check_of_an_unreadable_file_always_gives_the_cause(places):
    for _ in range(50):
        with pytest.raises(headwater.UnreadableError, match="PDF"):
            places.check("%PDF-1.7")


def test_check_command_names_the_cause(places):
    result = places.run("check", places.write("a.pdf", "%PDF-1.7"), "--dataset", "places")
    assert (result.returncode, result.stdout, "PDF" in result.stderr) == (1, "", True)
