import pytest

import headwater

FORMATS = ["sqlite3", "csv", "parquet", "geojson", "gpkg", "xlsx"]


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
