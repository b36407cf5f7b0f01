import json

import pytest
import shapely

import headwater
from headwater.api.files import read_lines
from tests.publish.targets import SQLiteFile
from tests.publish.values import SHAPES, TYPED, same_shapes

FORMATS = ["sqlite3", "csv", "jsonl", "parquet", "geojson", "gpkg", "xlsx"]


@pytest.mark.parametrize("extension", FORMATS)
def test_export_replaces_the_old_file_and_leaves_nothing_else(export, tmp_path, extension):
    (old := tmp_path / f"out.{extension}").write_text("old")
    assert export("places", extension).read_bytes()[:3] != b"old"
    assert list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize("extension", ["csv", "parquet", "geojson", "gpkg", "xlsx"])
def test_headwater_reads_its_own_export(built, export, extension):
    entries = built.api.check(export("places", extension), "places").entries
    assert entries.select("reference", "name", "area", "opened").row(0) == (
        "007",
        "Café",
        "-3.5312847",
        "2020-02-01",
    )


@pytest.mark.parametrize(
    ("name", "form"), [("a.txt", "parquet"), ("a.csv", "Parquet"), ("new/folder/A.PARQUET", None)]
)
def test_format_is_the_one_named_or_else_the_extension(built, tmp_path, name, form):
    assert built.api.export("places", tmp_path / name, format=form).read_bytes().startswith(b"PAR1")


@pytest.mark.parametrize(
    ("dataset", "name", "remedy"),
    [("place", "a.csv", "'places'"), ("places", "a.parqet", "'parquet'"), ("places", "a", "--format")],
)
def test_wrong_request_gives_a_remedy_and_no_file(built, tmp_path, dataset, name, remedy):
    with pytest.raises(headwater.UsageError, match=remedy):
        built.api.export(dataset, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture(scope="module")
def damaged(built, tmp_path_factory):
    """A built workspace whose stored tables have since been spoilt."""
    site = type(built)(tmp_path_factory.mktemp("damaged"))
    site.declare("fields: {reference: text}")
    site.resource("reference\n1\n")
    site.api.assign("places")
    site.api.build()
    for path in site.root.glob(".headwater/tables/**/*.parquet"):
        path.write_bytes(b"spoilt")
    return site


@pytest.mark.parametrize("extension", FORMATS)
def test_failed_export_leaves_the_old_file(damaged, tmp_path, extension):
    (old := tmp_path / f"out.{extension}").write_text("old")
    with pytest.raises(Exception, match=r"(?i)parquet|damaged"):
        damaged.api.export("places", old)
    assert {path: path.read_text() for path in tmp_path.iterdir()} == {old: "old"}


def test_export_from_spoilt_tables_is_a_message(site):
    site.declare("fields: {reference: text}")
    site.resource("reference\n1\n")
    site.api.build()
    for path in site.root.glob(".headwater/tables/**/*.parquet"):
        path.write_bytes(b"spoilt")
    with pytest.raises(headwater.HeadwaterError):
        site.api.export("places", site.root / "out.csv")


def test_jsonl_has_an_object_a_line(export):
    full, *others = map(json.loads, export("places", "jsonl").read_bytes().splitlines())
    assert (full["seats"], full["step-free"], full["point"], len(others)) == (
        2**53 + 1,
        True,
        "POINT (1 1)",
        2,
    )


def test_export_to_a_connection(built, db, database, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONNECTION_OUR_DB", db.url)
    assert built.api.export("places", "our-db") == ("our-db", "places", 3)
    done = built.run("export", "places", "--to", "our-db")
    assert (done.returncode, done.stderr) == (0, "Wrote 3 rows to places in our-db.\n")
    [(frame, columns)] = database.query("SELECT * FROM places ORDER BY entity", {})
    assert frame.row(0, named=True).items() >= {k.replace("-", "_"): v for k, v in TYPED.items()}.items()
    assert (frame.height, str(columns["geometry"])) == (3, "geometry(4326)")
    assert same_shapes(shapely.from_wkt(frame["geometry"][:1].to_list()), SHAPES[:1])


def test_export_gives_its_table_the_datasets_present_shape(site, db, database, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", db.url)
    site.resource("reference,area,extra\n1,1.25,{}\n")
    for fields in ("area: text, gone: text", "area: decimal, extra: json"):
        site.declare(f"fields: {{reference: text, {fields}}}")
        site.api.assign("places")
        site.api.build()
        site.api.export("places", connection="db", table="sites")
        db.sql("DROP VIEW IF EXISTS mine", "CREATE VIEW mine AS SELECT reference FROM sites")
    columns = database.columns("sites")
    assert (columns["area"].base, columns["extra"].base, "gone" in columns) == ("decimal", "json", False)
    assert db.sql("SELECT area FROM sites") == [(1.25,)]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ([], "Give either"),
        (["--to", "a.csv", "--table", "t"], "Give either"),
        (["--connection", "nowhere"], "[connections.nowhere]"),
        (["--to", "nowhere"], "neither a connection"),
        (["--to", "postgresql://me:secret@localhost/a.csv"], "by its name"),
    ],
)
def test_wrong_destination_gives_a_remedy(built, arguments, remedy):
    done = built.run("export", "places", *arguments)
    assert (done.returncode, remedy in done.stderr, "secret" in done.stderr) == (2, True, False)


FLOW = """
stages:
  read: {type: files, path: stations.csv}
  types: {type: convert, fields: {id: integer, x: float, y: float}}
  place: {type: reproject, x: x, y: y, crs: "EPSG:27700", to: "EPSG:27700"}
  bike-stations: {type: table, key: [id]}
views:
  names: {sql: select name from bike_stations}
"""


@pytest.fixture(scope="module")
def flowed(built, tmp_path_factory):
    site = type(built)(tmp_path_factory.mktemp("flowed"))
    site.write("stations.csv", "id,name,x,y\n1,Mill,530000,180000\n2,Quay,530100,180000\n")
    site.write("flows/stations.yaml", FLOW)
    done = site.run("run", "stations")
    assert done.returncode == 0, done.stderr
    return site


@pytest.mark.parametrize("extension", FORMATS)
def test_a_flows_table_and_view_export_to_each_format(flowed, tmp_path, extension):
    for name in ("bike-stations", "names"):
        path = flowed.api.export(name, tmp_path / f"{name}.{extension}")
        if extension == "sqlite3":
            shown = str(SQLiteFile(path).sql(f"SELECT * FROM {name.replace('-', '_')}"))
        else:
            shown = str([batch.to_list() for batch in read_lines(str(path), print)])
        assert ("Mill" in shown, "Quay" in shown, "@" in shown, "min_x" in shown) == (
            True,
            True,
            False,
            False,
        )


def test_a_flows_table_keeps_its_key_and_crs_in_a_database(flowed, db, database, monkeypatch):
    monkeypatch.setenv("HEADWATER_CONNECTION_DB", db.url)
    assert flowed.api.export("bike_stations", "db").rows == 2
    assert str(database.columns("bike_stations")["geometry"]) == "geometry(27700)"
    with pytest.raises(Exception, match=r"(?i)duplicate|unique"):
        db.sql("INSERT INTO bike_stations (id) VALUES (1)")
