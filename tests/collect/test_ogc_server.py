"""WFS and OGC API Features against a real MapServer, run as CGI."""

import json
import shutil
import subprocess

import pytest

from headwater import read_file
from tests.collect.services import Answer, Service, collect, point, refs

MAPSERV = shutil.which("mapserv")
pytestmark = pytest.mark.skipif(not MAPSERV, reason="MapServer is missing: apt-get install cgi-mapserver")

MAP = """
MAP
  NAME "sites" EXTENT -2 51 0 54 PROJECTION "init=epsg:4326" END
  OUTPUTFORMAT NAME "geojson" DRIVER "OGR/GEOJSON" MIMETYPE "application/json"
    FORMATOPTION "FORM=SIMPLE" FORMATOPTION "STORAGE=memory" END
  OUTPUTFORMAT NAME "csv" DRIVER "OGR/CSV" MIMETYPE "text/csv" FORMATOPTION "FILENAME=site.csv"
    FORMATOPTION "FORM=SIMPLE" FORMATOPTION "STORAGE=memory" END
  WEB METADATA
    "ows_enable_request" "*" "ows_srs" "EPSG:4326 EPSG:27700" "ows_title" "Sites"
    "ows_onlineresource" "{url}/wfs" "oga_onlineresource" "{url}/sites/ogcapi"
    "wfs_maxfeatures" "{cap}" "oga_max_limit" "{cap}" "wfs_getfeature_formatlist" "geojson,csv"
  END END
  LAYER
    NAME "site" TYPE POINT STATUS ON TEMPLATE "none" CONNECTIONTYPE OGR CONNECTION "sites.geojson"
    PROJECTION "init=epsg:4326" END
    METADATA "gml_include_items" "all" "gml_featureid" "ref" "ows_title" "Site" END
  END
END
"""


class MapServer(Service):
    def __init__(self, folder, cap):
        super().__init__()
        self.folder, self.cap = folder / f"server-{cap}", cap
        self.folder.mkdir()
        features = [
            {"type": "Feature", "geometry": point(n), "properties": {"ref": f"{n:03}", "name": f"Tŷ & {n}"}}
            for n in range(17)
        ]
        (self.folder / "sites.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        self.map = self.folder / "sites.map"
        (self.folder / "conf").write_text(
            f'CONFIG ENV MS_MAP_NO_PATH "1" END MAPS sites "{self.map}" END END'
        )

    def answer(self, query):
        if not self.map.exists():
            self.map.write_text(MAP.format(url=self.url, cap=self.cap))
        environment = {
            "MAPSERVER_CONFIG_FILE": str(self.folder / "conf"),
            "REQUEST_METHOD": "GET",
            "QUERY_STRING": query["raw"],
            "HTTP_ACCEPT": query["headers"]["accept"],
            **({"PATH_INFO": query["path"]} if "ogcapi" in query["path"] else {}),
        }
        output = subprocess.run([MAPSERV], env=environment, capture_output=True, check=False).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Answer(body, int(headers.pop("Status", "200")[:3]), headers)


def assert_paging_changes_nothing(folder, path):
    whole = read_file(collect(folder, MapServer(folder, 100), path))
    paged = collect(folder, capped := MapServer(folder, 7), path)
    assert whole["ref"].to_list() == refs(range(17))
    assert read_file(paged).equals(whole)
    assert capped.having("startindex") or capped.having("offset")
    return paged


@pytest.mark.parametrize(
    "asked", ["1.0.0", "1.1.0", "2.0.0", "1.1.0&outputFormat=geojson", "2.0.0&outputFormat=csv"]
)
def test_wfs(tmp_path, site, asked):
    path = f"/wfs?map=sites&service=WFS&request=GetFeature&typeName=site&version={asked}"
    paged = assert_paging_changes_nothing(tmp_path, path)
    if "csv" not in asked:
        # 1.1 and 2.0 send the latitude first, and 1.1 labels it wrongly, which only the bounds can show.
        site.declare("reference: ref\nbounds: [-7, 49, 2, 56]\nfields:\n  ref: text\n  wkt: point\n")
        assert site.check(paged.read_bytes()).entries["wkt"][1] == "POINT (-1.5 52.001)"


def test_ogc_api(tmp_path):
    if "OGCAPI_SERVER" not in subprocess.check_output([MAPSERV, "-v"], text=True):
        pytest.skip("this MapServer was built without OGC API Features")
    assert_paging_changes_nothing(tmp_path, "/sites/ogcapi/collections/site/items?f=json")
