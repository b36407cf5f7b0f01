import pytest

from tests.read.samples import MAPS, kml, near, placemark, zipped


def folder(name, body):
    return f"<Folder><name>{name}</name>{body}</Folder>"


LAYERS = kml(
    folder("Z", placemark("one", ref="007")) + folder("A", placemark("two", ward="N") + placemark("three"))
)


def test_all_layers_are_read_in_order(read):
    assert read(LAYERS).select("Name", "ref", "ward").rows() == [
        ("one", "007", ""),
        ("two", "", "N"),
        ("three", "", ""),
    ]


def test_named_layer_alone(read):
    assert read(LAYERS, layer="A")["Name"].to_list() == ["two", "three"]


def test_layers_of_one_name_are_both_read(read):
    assert read(kml(folder("A", placemark("one")) + folder("A", placemark("two"))))["Name"].to_list() == [
        "one",
        "two",
    ]


def test_white_space_becomes_single_spaces(read):
    assert read(kml(placemark("Old\n\t  Mill\tLane")))["Name"][0] == "Old Mill Lane"


def test_own_id_attribute_is_kept(read):
    assert read(kml(placemark("x", id="007").replace("<Placemark>", '<Placemark id="p1">')))["id"][0] == "007"


def test_polygon_with_heights(places):
    ring = "<LinearRing><coordinates>0,0,9 4,0,9 4,4,9 0,0,9</coordinates></LinearRing>"
    text = kml(
        f"<Placemark><name>x</name><Polygon><outerBoundaryIs>{ring}</outerBoundaryIs></Polygon></Placemark>"
    )
    assert near(places.check(text).entries["geometry"][0], "MULTIPOLYGON (((0 0,4 0,4 4,0 0)))")


def test_kmz_with_images(read):
    assert read(zipped({"files/icon.png": b"\x89PNG", "doc.kml": LAYERS})).equals(read(LAYERS))


@pytest.mark.parametrize(("name", "encoding"), [("a.kml", "windows-1252"), ("a.gml", "UTF-16")])
def test_xml_in_the_encoding_that_it_declares(read, name, encoding):
    assert (
        read(MAPS[name]().replace("UTF-8", encoding).encode(encoding)).rename(str.lower)["name"][0] == "Café"
    )
