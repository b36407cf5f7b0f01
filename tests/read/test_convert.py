import pytest

from tests.read.samples import HEADER, by_gdal, columns, near, xlsx, zipped

WANTED = [{"reference": "1", "name": "Łódź"}]
OVERRIDES = {
    "encoding": ("windows-1250", lambda: "reference,name\n1,Łódź\n".encode("cp1250")),
    "separator": ("^", lambda: "reference^name\n1^Łódź\n"),
    "format": ("csv", lambda: "<p>,reference,name\n,1,Łódź\n"),
    "sheet": ("New", lambda: xlsx(Old=[HEADER, ["2", "x"]], New=[HEADER, ["1", "Łódź"]])),
    "member": (
        "b.csv",
        lambda: zipped({"a.csv": "reference\n2\n", "data/b.csv": "reference,name\n1,Łódź\n"}),
    ),
    "layer": ("b", lambda: by_gdal("a.gpkg", layers={"a": columns(), "b": columns(WANTED, None)})["a.gpkg"]),
}


@pytest.mark.parametrize("setting", OVERRIDES)
def test_convert_overrides_what_is_detected(places, setting):
    value, make = OVERRIDES[setting]
    places.rules("convert", {setting: value})
    assert places.check(make()).entries.select(HEADER).to_dicts() == WANTED


def test_crs_overrides_the_one_that_the_file_declares(places):
    places.rules("convert", {"crs": "EPSG:25832"})
    file = by_gdal("a.gpkg", "EPSG:25833", {"a": columns(WANTED, ["POINT (500000 0)"])})["a.gpkg"]
    assert near(places.check(file).entries["geometry"][0], "POINT (9 0)")


def test_row_for_one_resource_leaves_the_others_alone(places):
    odd = places.resource("reference^name\n1^x\n")
    places.resource("reference,name\n2,y^z\n")
    places.rules("convert", {"resource": odd, "separator": "^"})
    places.api.assign("places")
    places.api.build()
    assert places.rows("select reference, name from places order by 1") == [("1", "x"), ("2", "y^z")]
