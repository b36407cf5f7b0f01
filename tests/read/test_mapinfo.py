import pytest

from tests.read.samples import by_gdal, columns, near, zipped

MIF = """Version 300
Charset "WindowsLatin1"
Delimiter ","
Columns 2
  reference Char(10)
  name Char(20)
Data

Region 1
  4
0 0
4 0
4 4
0 0
"""


def test_mif_region_with_its_mid(lines):
    header, row = lines(zipped({"a.MIF": MIF, "a.MID": '"007","Café"\n'.encode("cp1252")}))
    assert (header, row[1:]) == (["WKT", "reference", "name"], ["007", "Café"])
    assert near(row[0], "MULTIPOLYGON (((0 0,4 0,4 4,0 0)))")


@pytest.mark.parametrize("name", ["a.tab", "a.mif"])
def test_declared_crs_is_used(places, name):
    files = by_gdal(name, "EPSG:32632", {"a": columns([{"reference": "1"}], ["POINT (500000 0)"])})
    assert near(places.check(zipped(files)).entries["geometry"][0], "POINT (9 0)")
