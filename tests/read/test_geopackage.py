from datetime import date

import pytest

import headwater
from tests.read.samples import MAPS, by_gdal, columns, near


@pytest.fixture(scope="module")
def layered():
    layers = {
        "notes": columns([{"note": "x"}], None),
        "parks": columns(),
        "ponds": columns([{"name": "Mere"}], ["POINT (1 2)"]),
    }
    return by_gdal("a.gpkg", layers=layers)["a.gpkg"]


def test_first_layer_with_geometry_is_read_and_the_others_are_named(places, layered):
    checked = places.check(layered)
    assert checked.entries["reference"].to_list() == ["007", "8"]
    assert "ponds" in checked.issues.filter(issue_type="part not read")["value"].item()


def test_named_layer(lines, layered):
    assert lines(layered, layer="notes") == [["note"], ["x"]]


def test_unknown_layer_is_named(read, layered):
    with pytest.raises(headwater.UnreadableError, match="lakes"):
        read(layered, layer="lakes")


def test_typed_values_lose_nothing(lines):
    values = {"whole": 2**53 + 1, "real": -3.5312847123, "round": 12.0, "day": date(2020, 2, 1)}
    table = columns([values, dict.fromkeys(values)], ["POINT (1 2)", None])
    assert lines(by_gdal("a.gpkg", layers={"a": table})["a.gpkg"])[1:] == [
        ["POINT (1 2)", "9007199254740993", "-3.5312847123", "12", "2020-02-01"],
        [""] * 5,
    ]


def test_declared_crs_is_used(places):
    file = by_gdal("a.gpkg", "EPSG:25832", {"a": columns([{"reference": "1"}], ["POINT (500000 0)"])})[
        "a.gpkg"
    ]
    assert near(places.check(file).entries["geometry"][0], "POINT (9 0)")


def test_unknown_layer_lists_those_there_are(read):
    with pytest.raises(headwater.UnreadableError, match=r"lakes.*places"):
        read(MAPS["a.gpkg"](), layer="lakes")
