"""Small files of every format, made in code."""

import io
import json
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pyarrow as pa
import pyogrio
import shapely
from pyarrow import parquet

PLACES = "fields:\n  reference: text\n  name: text\n  geometry: geometry\n"
HEADER = ["reference", "name"]
ROWS = [["007", "Café"], ["8", "Mill, Old"]]
POINTS = ["POINT (-1.5 52.25)", "POINT (-2 53)"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CSV = 'reference,name\n007,Café\n8,"Mill, Old"\n'.encode()
SQUARE = [[0, 0], [4, 0], [4, 4], [0, 4], [0, 0]]
HOLE = [[1, 1], [1, 2], [2, 2], [2, 1], [1, 1]]


def encoded(content):
    return content if isinstance(content, bytes) else content.encode()


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def ods(rows):
    """A cell is text, or markup if it starts with <."""
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = ("".join(cell if cell[0] == "<" else text.format(cell) for cell in row) for row in rows)
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    return zipped({
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": f"<office:document-content {spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="Data">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>",
    })  # fmt: skip


def columns(records=RECORDS, shapes=POINTS):
    table = pa.Table.from_pylist(records)
    if not shapes:
        return table
    return table.append_column("geom", pa.array(shapely.to_wkb(shapely.from_wkt(shapes)), pa.binary()))


def by_gdal(name, crs="EPSG:4326", layers=None, kind="Point", **options):
    """Every file that GDAL writes for `name`, by file name."""
    with TemporaryDirectory() as folder:
        for layer, table in (layers or {"places": columns()}).items():
            shaped = {"geometry_name": "geom", "geometry_type": kind, "crs": crs}
            given = options | (shaped if "geom" in table.schema.names else {})
            pyogrio.write_arrow(table, Path(folder, name), layer=layer, **given)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def as_parquet(table, **geometry):
    if "geom" in table.schema.names:
        geo = {
            "version": "1.1.0",
            "primary_column": "geom",
            "columns": {"geom": {"encoding": "WKB"} | geometry},
        }
        table = table.replace_schema_metadata({"geo": json.dumps(geo)})
    parquet.write_table(table, saved := io.BytesIO())
    return saved.getvalue()


def feature(kind, coordinates, **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": kind, "coordinates": coordinates},
    }


def geojson(*features, **members):
    return json.dumps({"type": "FeatureCollection", **members, "features": features})


def esri(features, kind="Point", wkid=4326, **fields):
    declared = [{"name": name, "type": f"esriFieldType{sort}"} for name, sort in fields.items()]
    shaped = {"geometryType": f"esriGeometry{kind}", "spatialReference": {"wkid": wkid}} if kind else {}
    return json.dumps({**shaped, "fields": declared, "features": features})


def gml(*members, prolog="", attributes=""):
    body = "".join(f"<wfs:member>{member}</wfs:member>" for member in members)
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>{prolog}<wfs:FeatureCollection '
        'xmlns:wfs="http://www.opengis.net/wfs/2.0" xmlns:gml="http://www.opengis.net/gml/3.2" '
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'xmlns:x="urn:example" {attributes}>{body}</wfs:FeatureCollection>'
    )


def gml_point(position, crs="EPSG:4326"):
    return f'<gml:Point srsName="{crs}"><gml:pos>{position}</gml:pos></gml:Point>'


def gml_member(shape, layer="place", key="p.1", **values):
    cells = "".join(f"<x:{name}>{value}</x:{name}>" for name, value in values.items())
    return f'<x:{layer} gml:id="{key}"><x:geom>{shape}</x:geom>{cells}</x:{layer}>'


def kml(body, prolog=""):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>{prolog}'
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    )


def placemark(name, position="-1.5,52.25", **data):
    cells = "".join(f'<Data name="{key}"><value>{value}</value></Data>' for key, value in data.items())
    return (
        f"<Placemark><name>{name}</name><ExtendedData>{cells}</ExtendedData>"
        f"<Point><coordinates>{position}</coordinates></Point></Placemark>"
    )


def _located():
    return zip(RECORDS, [(-1.5, 52.25), (-2, 53)], strict=True)


# The same two records in each format, by a usual file name.
TABLES = {
    "a.csv": lambda: CSV,
    "a.xlsx": lambda: xlsx(Data=[HEADER, *ROWS]),
    "a.ods": lambda: ods([HEADER, *ROWS]),
    "a.json": lambda: json.dumps(RECORDS),
    "a.jsonl": lambda: "\n".join(map(json.dumps, RECORDS)),
    "a.parquet": lambda: as_parquet(columns(shapes=None)),
}
MAPS = {
    "a.geojson": lambda: geojson(*(feature("Point", at, **record) for record, at in _located())),
    "esri.json": lambda: esri(
        [{"attributes": record, "geometry": {"x": x, "y": y}} for record, (x, y) in _located()],
        reference="String",
        name="String",
    ),
    "a.gml": lambda: gml(
        *(gml_member(gml_point(f"{x} {y}"), key=f"p{x}", **record) for record, (x, y) in _located())
    ),
    "a.kml": lambda: kml(
        "".join(placemark(r["name"], f"{x},{y}", reference=r["reference"]) for r, (x, y) in _located())
    ),
    "a.kmz": lambda: zipped({"doc.kml": MAPS["a.kml"]()}),
    "a.gpkg": lambda: by_gdal("a.gpkg")["a.gpkg"],
    "geo.parquet": lambda: as_parquet(columns()),
    "shp.zip": lambda: zipped(by_gdal("a.shp")),
    "tab.zip": lambda: zipped(by_gdal("a.tab", layer_options={"ENCODING": "CP1252"})),
    "mif.zip": lambda: zipped(by_gdal("a.mif", layer_options={"ENCODING": "CP1252"})),
}
EVERY = TABLES | MAPS


def near(text, wanted, tolerance=1e-6):
    """Whether two WKT texts are the same shape, wherever their rings start."""
    found, wanted = (shapely.normalize(shapely.force_2d(shapely.from_wkt(wkt))) for wkt in (text, wanted))
    return found.equals_exact(wanted, tolerance)
