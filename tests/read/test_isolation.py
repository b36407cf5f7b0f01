"""Reading touches neither the network nor another file."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import headwater
from headwater import read_file
from tests.read.samples import (
    CSV,
    MAPS,
    by_gdal,
    esri,
    feature,
    geojson,
    gml,
    gml_member,
    gml_point,
    kml,
    placemark,
    zipped,
)

SECRET = "not-for-reading"
POINT = gml_point("1 2")


@pytest.fixture(scope="module")
def server():
    class Recorder(BaseHTTPRequestHandler):
        def parse_request(self):
            self.server.requests.append(self.raw_requestline)
            return False

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def vrt(target):
    source = f"<SrcDataSource>{target.removeprefix('file://')}</SrcDataSource>"
    return f'<OGRVRTDataSource><OGRVRTLayer name="other">{source}</OGRVRTLayer></OGRVRTDataSource>'


def entity(target):
    return f'<!DOCTYPE x [<!ENTITY e SYSTEM "{target}">]>'


LOCATED = {"attributes": {"name": "x"}, "geometry": {"x": 1, "y": 2}}
# The file that each points at, how it does so, and the format that it is forced to be.
POINTERS = {
    "vrt": ("other.csv", vrt, None),
    "vrt as gml": ("other.csv", vrt, "gml"),
    "vrt as gpkg": ("other.csv", vrt, "gpkg"),
    "zipped vrt": ("other.csv", lambda to: zipped({"a.gml": vrt(to)}), None),
    "gml schema": (
        "other.xsd",
        lambda to: gml(gml_member(POINT), attributes=f'xsi:schemaLocation="urn:example {to}"'),
        None,
    ),
    "wfs schema": (
        "other.xsd",
        lambda to: gml(
            gml_member(POINT),
            attributes=f'xsi:schemaLocation="urn:example {to}?SERVICE=WFS&amp;VERSION=2.0.0'
            '&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=x:place"',
        ),
        None,
    ),
    "gml crs": ("other.prj", lambda to: gml(gml_member(gml_point("1 2", to))), None),
    "gml xlink": ("other.gml", lambda to: gml(f'<x:place><x:name xlink:href="{to}#p.1"/></x:place>'), None),
    "gml entity": ("other.csv", lambda to: gml(gml_member(POINT, name="&e;"), prolog=entity(to)), "gml"),
    "kml entity": ("other.csv", lambda to: kml(placemark("&e;"), entity(to)), "kml"),
    "kml link": (
        "other.kml",
        lambda to: kml(f"<NetworkLink><Link><href>{to}</href></Link></NetworkLink>{placemark('x')}"),
        None,
    ),
    "kml style": (
        "other.kml",
        lambda to: kml(placemark("x").replace("<name>", f"<styleUrl>{to}#s</styleUrl><name>")),
        None,
    ),
    "geojson crs link": (
        "other.prj",
        lambda to: geojson(
            feature("Point", [1, 2], name="x"), crs={"type": "link", "properties": {"href": to}}
        ),
        None,
    ),
    "geojson crs name": (
        "other.prj",
        lambda to: geojson(
            feature("Point", [1, 2], name="x"), crs={"type": "name", "properties": {"name": to}}
        ),
        None,
    ),
    "esri crs": (
        "other.prj",
        lambda to: json.dumps(json.loads(esri([LOCATED], name="String")) | {"spatialReference": {"wkt": to}}),
        None,
    ),
    "bare address": ("other.csv", lambda to: to, "esrijson"),
}


@pytest.mark.parametrize("place", ["file", "server"])
@pytest.mark.parametrize(("name", "make", "form"), POINTERS.values(), ids=POINTERS)
def test_pointer_is_not_followed(places, server, place, name, make, form):
    others = {"other.kml": kml(placemark(SECRET)), "other.gml": gml(gml_member(POINT, name=SECRET))}
    other = places.write(f"incoming/{name}", others.get(name, f"name,reference\n{SECRET},1\n"))
    target = other.as_uri() if place == "file" else f"http://127.0.0.1:{server.server_port}/{name}"
    places.rules("convert", {"format": form or ""})
    path = places.write("incoming/file", make(target))
    server.requests.clear()
    try:
        seen = read_file(path, format=form).write_csv()
        # A CRS is looked up only when coordinates are converted.
        seen += places.api.check(path, "places").entries.write_csv()
    except headwater.UnreadableError as error:
        seen = str(error)
    assert SECRET not in seen
    assert server.requests == []


def test_mapinfo_view_of_another_table_is_refused(site, read):
    for name, content in by_gdal("other.tab").items():
        site.write(name, content)
    view = f'!Table\n!Version 100\nOpen Table "{site.root}/other"\nCreate View v As\nSelect name From other\n'
    with pytest.raises(headwater.UnreadableError, match="other files"):
        read(zipped({"a.tab": view, "a.dat": "x"}))


def test_schema_beside_a_gml_file_is_not_used(site):
    site.write(
        "a.gfs",
        "<GMLFeatureClassList><GMLFeatureClass><Name>other</Name></GMLFeatureClass></GMLFeatureClassList>",
    )
    assert read_file(site.write("a.gml", MAPS["a.gml"]()))["reference"].to_list() == ["007", "8"]


@pytest.mark.parametrize("name", ["a.gml", "a.gpkg", "a.kmz", "shp.zip"])
def test_nothing_is_written_beside_the_file(site, name):
    path = site.write(f"incoming/{name}", MAPS[name]())
    before = path.read_bytes()
    assert read_file(path).height == 2
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: before}


def test_member_name_cannot_lead_out_of_the_archive(read, tmp_path):
    outside = tmp_path / "outside.csv"
    assert read(zipped({"../" * 12 + str(outside).lstrip("/"): CSV})).height == 2
    assert not outside.exists()
