"""An FTP folder's files and manifests."""

import io
import itertools

import openpyxl
import pytest

from headwater.providers import feeding
from headwater.providers.template import as_workbook
from tests.providers.supplying import FAULTY, GOOD, HEADER, Supplier

LONG_AGO = 100


def place(number):
    return HEADER + f"{number},Place {number},park,1,,0,50\n"


@pytest.fixture
def key(supplier):
    """Of a series that feeds nothing, which is quicker."""
    return supplier.add_series("Counts", format="csv", naming_convention="count")


@pytest.mark.parametrize("order", list(itertools.permutations(["a.csv", "b.csv", "manifest.csv"])))
def test_any_order(site, supplier, key, order):
    sent = {"a.csv": place(1), "b.csv": place(2), "manifest.csv": f"file,series\na.csv,{key}\nb.csv,{key}\n"}
    for _ in range(2):
        for name in order:
            supplier.drop(name, sent[name])
            statuses = supplier.sweep()
        assert statuses == {"a.csv": "kept", "b.csv": "kept"}
        assert len(site.api.uploads()) == 2
    assert sorted(path.name for path in supplier.folder.iterdir()) == ["manifest.csv", "receipt.csv"]


def test_many_files_are_one_build_in_the_order_of_their_data(site, supplier, monkeypatch):
    builds, build = [], feeding._build
    monkeypatch.setattr(feeding, "_build", lambda *given: builds.append(build(*given)))
    for day in range(1, 29):
        supplier.drop(f"{99 - day}.csv", place(day) + f"0,Day {day},park,1,,0,50\n")
    rows = "".join(f"{99 - day}.csv,{supplier.key},2025-02-{day:02}\n" for day in range(1, 29))
    supplier.drop("february.csv", "File name,Series key,Data start\n" + rows)
    assert set(supplier.sweep().values()) == {"processed"}
    assert len(builds) == 1
    assert site.rows("SELECT count(*), max(name) FILTER (id = '0') FROM places") == [(29, "Day 28")]
    assert site.rows("SELECT count(*), count(end_date) FROM resource") == [(28, 27)]


@pytest.mark.parametrize(
    "manifest",
    [
        '<manifest provider="{id}"><file name="a.csv" series="{key}" period="2024-03"/></manifest>',
        '<?xml version="1.0"?><manifest xmlns="urn:x"><provider id="{id}"/><files><file>'
        "<fileName>a.csv</fileName>"
        "<seriesKey>{key}</seriesKey><period>2024-03</period></file></files></manifest>",
        '<manifest><series key="{key}"><file period="2024-03">a.csv</file></series></manifest>',
        "\ufeffprovider_id;series_key;file_name;period\r\n{id};{key}; ./a.csv ;2024-03\r\n;;;\r\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_shapes_of_manifest(site, supplier, key, manifest, encoding):
    supplier.drop("batch/a.csv", GOOD)
    text = manifest.format(id=supplier.id, key=key.lower())
    supplier.drop(
        "batch/list.txt", text.encode() if encoding == "utf-8" else text.lstrip("\ufeff").encode(encoding)
    )
    supplier.sweep()
    assert supplier.receipt("batch")["a.csv"]["status"] == "kept"
    assert [(file.series, file.data_end) for file in site.api.uploads()] == [(key, "2024-03-31")]


def test_template_filled_in_and_convention_picks_the_series(site, supplier, key):
    book = openpyxl.load_workbook(io.BytesIO(as_workbook(site.api.providers()[0], site.api.series())))
    assert key in [row[0] for row in book["Series"].values]
    book["Manifest"]["C2"] = "count-1.csv"
    book.save(filled := io.BytesIO())
    supplier.drop("manifest (1).xlsx", filled.getvalue())
    supplier.drop("count-1.csv", GOOD)
    assert supplier.sweep() == {"count-1.csv": "kept"}
    assert site.api.uploads()[0].series == key


@pytest.mark.parametrize(
    ("columns", "cells", "said"),
    [
        ("series", "", "fits none"),
        ("series", "ZZZ0000", "no series with the key ZZZ0000"),
        ("series", "{theirs}", "no series with the key"),
        ("series", "{formless}", "Give the file's format"),
        ("series,provider", "{key},BCO1", "names the provider BCO1"),
        ("series,data-start", "{key},1/2/24", "not a date"),
        ("series,size", "{key},5", "says 5 bytes"),
        ("series,sha256", "{key},abc", "hash is not the one"),
        ("series,comment", "{key},x\na.csv,{key},y", "also in row 3"),
    ],
)
def test_file_without_its_details_is_set_aside_until_they_come(site, supplier, key, columns, cells, said):
    cells = cells.format(key=key, theirs=Supplier(site, "B").key, formless=supplier.add_series("Formless"))
    supplier.drop("a.csv", GOOD)
    supplier.drop("manifest.csv", f"file,{columns}\na.csv,{cells}\n")
    assert supplier.sweep() == supplier.sweep() == {"a.csv": "set aside"}
    assert said in supplier.receipt()["a.csv"]["detail"]
    assert "manifest.csv, row 2" in (supplier.folder / "set-aside/a.csv.reason.txt").read_text()
    assert (supplier.folder / "set-aside/a.csv").read_text() == GOOD
    assert site.api.uploads() == []

    supplier.drop("manifest.csv", f"file,series\na.csv,{key}\n")
    assert supplier.sweep() == {"a.csv": "kept"}
    assert list((supplier.folder / "set-aside").iterdir()) == []


def test_unlisted_file_waits_and_is_then_set_aside_beside_its_namesakes(site, supplier):
    supplier.drop("a.csv", "first")
    assert supplier.sweep() == {"a.csv": "waiting"}
    for content in ("first", "second"):
        supplier.drop("a.csv", content, LONG_AGO)
        assert supplier.sweep()["a.csv"] == "set aside"
    assert [(supplier.folder / "set-aside" / name).read_text() for name in ("a.csv.old-1", "a.csv")] == [
        "first",
        "second",
    ]
    assert site.api.uploads() == []


def test_last_months_manifest_does_not_take_this_months_file(site, supplier, key):
    for month in (1, 2):
        supplier.drop("a.csv", place(month))
        assert supplier.sweep() == {"a.csv": "waiting"}
        supplier.drop("manifest.csv", f"file,series,period\na.csv,{key},2025-0{month}\n")
        assert supplier.sweep() == {"a.csv": "kept"}
    assert [file.data_start for file in site.api.uploads()] == ["2025-02-01", "2025-01-01"]
    supplier.drop("manifest.csv", f"file,series\nb.csv,{key}\n", LONG_AGO)
    supplier.drop("a.csv", place(2), LONG_AGO)
    assert supplier.sweep() == {"a.csv": "kept", "b.csv": "not received"}
    assert len(site.api.uploads()) == 2


def test_mended_file_needs_no_new_manifest(supplier):
    supplier.drop("manifest.csv", f"Our files,\n\nfile,series\na.csv,{supplier.key}\n")
    supplier.drop("a.csv", FAULTY)
    assert supplier.sweep() == {"a.csv": "held"}
    assert "Row 2, kind: This is not one of" in supplier.receipt()["a.csv"]["detail"]
    supplier.drop("a.csv", GOOD)
    assert supplier.sweep() == {"a.csv": "processed"}


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("manifest.csv", "file,seires\na.csv,X\n", "Did you mean 'series'"),
        ("manifest.csv", "a,b\n1,2\n", "no column named file"),
        ("manifest.csv", "file,series\na.csv,X,extra\n", "Row 2 has more cells"),
        ("manifest.csv", "", "cannot be read"),
        ("manifest.xml", "<manifest><file></manifest>", "not well-formed"),
        ("manifest.xml", "<manifest>" + "<a>" * 5000 + "</a>" * 5000 + "</manifest>", "nested too deeply"),
    ],
    ids=range(6),
)
def test_unusable_manifest_is_set_aside(supplier, name, content, said):
    supplier.drop(name, content)
    assert supplier.sweep() == {name: "set aside"}
    assert said in supplier.receipt()[name]["detail"]


def test_manifest_reaches_nothing_outside_the_folder(site, supplier, key):
    other = Supplier(site, "B")
    other.drop("theirs.csv", GOOD)
    outside = site.write("outside.csv", GOOD)
    names = [f"../{other.id}/theirs.csv", str(outside), "=1+1"]
    supplier.drop("manifest.csv", "file,series\n" + "".join(f"{name},{key}\n" for name in names))
    assert supplier.sweep() == dict.fromkeys([*names[:2], "'=1+1"], "not received")
    assert site.api.uploads() == []
    assert list(other.receipt()) == ["theirs.csv"]


def test_data_that_is_named_manifest_and_unfinished_files(supplier, key):
    supplier.drop("cargo_manifest.csv", "crate,weight\n1,2\n")
    supplier.drop("manifest.csv", f"file,series\ncargo_manifest.csv,{key}\nnew.csv,{key}\n")
    supplier.drop("new.csv", GOOD, age=-0.9)
    supplier.drop("b.csv.filepart", GOOD)
    assert supplier.sweep() == {
        "cargo_manifest.csv": "kept",
        "new.csv": "waiting",
        "b.csv.filepart": "passed over",
    }
