import pytest

import headwater
from headwater import read_file
from tests.read.samples import by_gdal, columns, near, zipped

UTM = {"a": columns([{"reference": "1"}], ["POINT (500000 0)"])}


def without(files, *suffixes):
    return zipped({name: content for name, content in files.items() if not name.endswith(suffixes)})


@pytest.mark.parametrize(
    ("encoding", "lost", "name"),
    [
        ("UTF-8", (), "Łódź"),
        ("CP1250", (), "Łódź"),
        ("UTF-8", (".cpg",), "Łódź"),
        ("CP1252", (".cpg",), "Mary’s Café"),
    ],
)
def test_encoding_is_stated_or_detected(read, encoding, lost, name):
    files = by_gdal("a.shp", layers={"a": columns([{"name": name}], ["POINT (1 2)"])}, encoding=encoding)
    assert read(without(files, *lost))["name"].to_list() == [name]


@pytest.mark.parametrize(("lost", "declared"), [((), "EPSG:27700"), ((".prj",), "EPSG:25832")])
def test_prj_comes_before_the_crs_of_the_dataset(site, lost, declared):
    site.declare(f"crs: {declared}\nfields: {{reference: text, geometry: geometry}}")
    entries = site.check(without(by_gdal("a.shp", "EPSG:25832", UTM), *lost)).entries
    assert near(entries["geometry"][0], "POINT (9 0)")


def test_index_is_not_needed(read):
    assert read(without(by_gdal("a.shp"), ".shx"))["reference"].to_list() == ["007", "8"]


def test_upper_case_names_in_a_folder(read):
    files = {f"Open data/{name.upper()}": content for name, content in by_gdal("a.shp").items()}
    assert read(zipped(files))["name"].to_list() == ["Café", "Mill, Old"]


def test_unzipped_file_is_read_with_its_companions(site):
    for name, content in by_gdal("a.shp").items():
        site.write(name, content)
    assert read_file(site.root / "a.shp")["reference"].to_list() == ["007", "8"]


def test_shp_alone_says_what_is_missing(read):
    with pytest.raises(headwater.UnreadableError, match=r"\.dbf"):
        read(by_gdal("a.shp")["a.shp"])
