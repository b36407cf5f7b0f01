"""Which replies are new resources."""

import gzip
import io
import json
import shutil
import zipfile
from hashlib import sha256

import httpx
import pytest

from headwater.collect.inherited import same_features
from tests.collect.publishers import CSV
from tests.collect.services import ArcGis, Wfs, serving


def geojson(stamp="1", ids=("t.1", "t.2"), name="Oak", x=1.5, indent=None, order=1, more=None, **top):
    features = [
        {
            "type": "Feature",
            "id": id_,
            "geometry": {"type": "Point", "coordinates": [x, 52 + n]},
            "properties": {"name": name, "n": n} | (more or {}),
        }
        for n, id_ in enumerate(ids)
    ]
    document = {"type": "FeatureCollection", "features": features[::order], "timeStamp": stamp} | top
    return json.dumps(document, indent=indent).encode()


def gml(stamp="1", ids=("t.1", "t.2"), name="Oak", gap="", attributes=""):
    members = "".join(
        f'{gap}<wfs:member>{gap}<a:t gml:id="{id_}"><a:name>{name}</a:name><a:n>{n}</a:n>{gap}<a:at>'
        f'<gml:Point srsName="EPSG:27700" gml:id="{id_}.at"><gml:pos>400000 30000{n}</gml:pos></gml:Point>'
        f"</a:at></a:t></wfs:member>"
        for n, id_ in enumerate(ids)
    )
    spaces = (
        'xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2" xmlns:a="a:"'
    )
    root = f'<wfs:FeatureCollection timeStamp="{stamp}" {attributes}{spaces}>'
    return f"{root}{members}{gap}</wfs:FeatureCollection>".encode()


def zipped(year, **members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, body in members.items():
            archive.writestr(zipfile.ZipInfo(name.replace("_", "."), (year, 1, 1, 0, 0, 0)), body)
    return buffer.getvalue()


FIDS, OTHER_FIDS = ("t.fid--1a_2b_-7ffe", "t.fid--1a_2b_-7ffd"), ("t.fid-3c_4d_10", "t.fid-3c_4d_11")
SAME = {
    "json stamp": (geojson(), geojson("2")),
    "json ids": (geojson(ids=FIDS), geojson(ids=OTHER_FIDS)),
    "json layout": (geojson(x=1.0), geojson(x=1, indent=2, order=-1, numberReturned=2)),
    "gml stamp and ids": (gml(ids=FIDS), gml("2", OTHER_FIDS)),
    "gml layout": (gml(), gml(gap="\n  ", attributes='numberReturned="2" ')),
    "csv ids": (b"FID,name\nt.fid-1a_2b_1,Oak\n", b"FID,name\nt.fid-3c_4d_1,Oak\n"),
    "zip times": (zipped(2020, a_csv=CSV, b_gml=gml()), zipped(2021, b_gml=gml("2"), a_csv=CSV)),
    "dbf day": (zipped(2020, a_dbf=b"\x03\x78\x01\x01rest"), zipped(2020, a_dbf=b"\x03\x79\x02\x02rest")),
    "gzip time": (gzip.compress(CSV, mtime=1), gzip.compress(CSV, mtime=2)),
}
CHANGED = {
    "json value": (geojson(), geojson(name="Elm")),
    "json place": (geojson(), geojson(x=1.500000001)),
    "json crs": (geojson(), geojson(crs={"properties": {"name": "EPSG:27700"}})),
    "json real ids": (geojson(), geojson(ids=("t.1", "t.3"))),
    "json stamp as a value": (geojson(more={"timeStamp": "1"}), geojson(more={"timeStamp": "2"})),
    "json id as a value": (geojson(name=FIDS[0]), geojson(name=FIDS[1])),
    "json comma": (b'{"a": [{"b": "x}"}]}', b'{"a": [{"b": "x, }"}]}'),
    "json digits": (b'{"a": [{"b": 0.12345678901234567891}]}', b'{"a": [{"b": 0.12345678901234567892}]}'),
    "gml value": (gml(), gml(name="Oak ")),
    "gml real ids": (gml(), gml(ids=("t.1", "t.3"))),
    "gml stamp as a value": (gml(name='timeStamp="1" '), gml(name='timeStamp="2" ')),
    "gml lost feature": (gml(ids=FIDS), gml(ids=FIDS[:1])),
    "csv": (b'a\ntimeStamp="1" \n', b'a\ntimeStamp="2" \n'),
    "zip": (zipped(2020, a_csv=CSV), zipped(2020, a_csv=CSV + b"2,Elm\n")),
    "broken json": (b'{"features": [1}', b'{"features": [2}'),
}


@pytest.mark.parametrize("case", SAME)
@pytest.mark.parametrize("lose_cache", [False, True])
def test_a_reply_that_says_the_same_is_not_new(places, web, case, lose_cache):
    first = places.one(web.at("/a", *SAME[case]))
    if lose_cache:
        shutil.rmtree(places.site.root / ".headwater")
    (second,) = places.run()
    assert (second.outcome, second.resource) == ("unchanged", first.resource)
    assert places.files() == [SAME[case][0]]


@pytest.mark.parametrize("case", CHANGED)
def test_a_real_change_is_new_and_both_are_kept_byte_for_byte(places, web, case):
    places.one(web.at("/a", *CHANGED[case]))
    assert places.run()[0].outcome == "new"
    assert places.files() == sorted(CHANGED[case])


# As digital-land stores it: no time stamp, and no comma before a brace, even in a value.
EDITED = geojson(name="a}").replace(b', "timeStamp": "1"', b"")


@pytest.mark.parametrize("held", [True, False])
def test_a_resource_that_digital_land_edited_carries_on(places, web, held):
    endpoint = places.endpoint(web.at("/a", geojson("2", name="a, }"), geojson("3", name="a, }"), geojson()))
    name = places.site.resource(EDITED, endpoints=endpoint, end_date="2024-02-01")
    if not held:
        (places.folder / "resource" / name).unlink()
    assert [places.run()[0].resource for _ in range(2)] == [name, name]
    assert places.files() == [EDITED]
    assert [row["end-date"] for row in places.table("resource")] == [""]
    assert places.run()[0].outcome == "new"


def test_rules_scoped_to_an_inherited_resource_still_apply(places, web):
    places.site.declare("fields:\n  reference: text\n  name: text\n")
    endpoint = places.endpoint(web.at("/a", geojson("2", name="a, }")))
    name = places.site.resource(EDITED, endpoints=endpoint)
    places.site.rules("column", {"resource": name, "column": "n", "field": "reference"})
    places.run()
    places.site.api.assign("places")
    places.site.api.build()
    assert places.site.rows("select reference from places order by 1") == [("0",), ("1",)]


def test_digital_lands_daily_logs_name_the_last_resource(places, web):
    endpoint, name = places.endpoint(web.at("/a", geojson(name="a, }"))), sha256(EDITED).hexdigest()
    places.site.write(f"collection/places/log/2025-05-31/{endpoint}.json", json.dumps({"resource": name}))
    assert places.run()[0].resource == name


ESRI = {
    "geometryType": "esriGeometryPoint",
    "spatialReference": {"wkid": 4326},
    "fields": [
        {"name": "name", "type": "esriFieldTypeString"},
        {"name": "n", "type": "esriFieldTypeInteger"},
    ],
    "features": [
        {"attributes": {"name": "Oak", "n": n}, "geometry": {"x": 1.5, "y": 52 + n}} for n in (1, 0)
    ],
}


@pytest.mark.parametrize(
    ("fresh", "held", "same"),
    [
        (geojson(), json.dumps(ESRI).encode(), True),
        (geojson(name="Elm"), json.dumps(ESRI).encode(), False),
        (geojson(x=1.500001), json.dumps(ESRI).encode(), False),
        (geojson(more={"age": 3}), json.dumps(ESRI).encode(), False),
        (gml(gap="\n"), gml(ids=("t", "t")), True),
        (gml(ids=("t.1", "t.3")), gml(), False),
        (gml().replace(b"27700", b"3857"), gml(), False),
    ],
    ids=range(7),
)
def test_the_same_features_fetched_another_way(site, fresh, held, same):
    assert same_features(site.write("fresh", fresh), site.write("held", held)) == same


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (ArcGis, "/rest/services/Sites/FeatureServer/0/query?where=1%3D1&outFields=*&f=geojson"),
        (Wfs, "/ows?service=WFS&request=GetFeature&typeName=a:site&version=2.0.0"),
    ],
)
def test_a_layer_once_fetched_in_one_reply_is_the_same_in_pages(places, kind, path):
    with serving(service := kind(cap=100)) as url:
        endpoint = places.endpoint(url + path)
        name = places.site.resource(httpx.get(url + path).content, endpoints=endpoint)
        service.cap = 7
        (result,) = places.run()
    assert (result.plugin, result.resource) == (kind.__name__.lower(), name)
    assert len(places.files()) == 1
