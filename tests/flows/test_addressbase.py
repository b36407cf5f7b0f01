import csv
import gzip
import json
import shutil
import subprocess
import sys
from datetime import date
from zipfile import ZipFile

import pytest

import headwater
from headwater.api.demo.supply import Gazetteer

DAYS = [date(2025, month, 1) for month in range(1, 6)]
KEYS = {
    "street": ["usrn"], "street_descriptor": ["usrn", "language"], "blpu": ["uprn"], "lpi": ["lpi_key"],
    "cross_reference": ["xref_key"], "delivery_point": ["udprn"], "classification": ["class_key"],
    "organisation": ["org_key"], "successor": ["succ_key"],
}  # fmt: skip


def load(site, folder, connection=""):
    return site.api.run("addressbase", {"supply": folder, "connection": connection})


def assert_holds(sql, gazetteer):
    """Every value of every record, and no other record."""
    for table, key in KEYS.items():
        records = [record for own, record in gazetteer.records.items() if own[0] == table]
        columns = list(records[0]) if records else key
        rows = sql(f"select {', '.join(f't.{column}' for column in columns)} from {table} t")
        assert sorted(rows, key=str) == sorted((tuple(record.values()) for record in records), key=str)


@pytest.mark.parametrize(
    "kinds", ["tiles tiles tiles", "tiles volumes volumes", "volumes volumes volumes", "volumes tiles"]
)
def test_a_supply_and_its_updates(site, tmp_path, place, kinds):
    (connection, sql), gazetteer = place, Gazetteer(properties=12)
    for turn, (kind, day) in enumerate(zip(kinds.split(), DAYS, strict=False)):
        changes, folder = gazetteer.change() if turn else None, tmp_path / str(turn)
        if kind == "tiles":
            gazetteer.write_tiles(folder, day, full=not turn or kinds.startswith("volumes"), zipped=turn == 1)
        else:
            gazetteer.write_volumes(folder, day, changes, zipped=turn == 1)
        assert load(site, folder, connection).total.rejected == 0
        assert_holds(sql, gazetteer)
    assert load(site, tmp_path / "0", connection).commits == 0


def test_updates_of_one_day_that_come_apart_go_by_their_pro_order(site, tmp_path):
    gazetteer = Gazetteer(properties=2)
    gazetteer.write_volumes(tmp_path / "full", DAYS[0])
    one, other, *_ = [(key, record) for key, record in gazetteer.records.items() if key[0] == "blpu"]
    gazetteer.write_volumes(tmp_path / "early", DAYS[1], [("U", *one), ("U", *other)])
    one[1]["multi_occ_count"] = 7
    gazetteer.write_volumes(tmp_path / "late", DAYS[1], [("U", *other), ("U", *one)] * 2)
    for name in ("full", "late", "early"):
        load(site, tmp_path / name)
    assert_holds(site.rows, gazetteer)


def test_supplies_are_applied_by_date_however_they_come(site, tmp_path):
    gazetteer = Gazetteer(properties=4)
    gazetteer.write_tiles(tmp_path / "z", DAYS[0])
    gazetteer.write_tiles(tmp_path / "zipped", DAYS[0], zipped=True)
    for name, day in zip("cba", DAYS[1:], strict=False):
        gazetteer.write_volumes(tmp_path / name, day, gazetteer.change())
    for name in ("a", "z", "c", "b", "zipped"):
        load(site, tmp_path / name)
        shutil.move(tmp_path / name, tmp_path / "all" / name)
    assert_holds(site.rows, gazetteer)
    assert site.rows("select count(*) from header") == [(3 + 6,)]
    fresh = type(site)(tmp_path / "fresh")
    load(fresh, tmp_path / "all")
    assert_holds(fresh.rows, gazetteer)


def test_within_an_update_pro_order_decides_and_not_the_line(site, tmp_path):
    gazetteer = Gazetteer(properties=2)
    gazetteer.write_tiles(tmp_path / "full", DAYS[0])
    key, record = next(item for item in gazetteer.records.items() if item[0][0] == "blpu")
    gazetteer.write_volumes(tmp_path / "update", DAYS[1], [("I", key, record), ("D", key, record)] * 2)
    for path in (tmp_path / "update").iterdir():
        path.write_bytes(path.read_bytes().replace(b'21,"I",1,', b'21,"I",10,'))
    load(site, tmp_path)
    assert_holds(site.rows, gazetteer)


def test_a_shared_street_stays_until_its_last_tile_lets_go(site, tmp_path):
    gazetteer = Gazetteer(tiles=2, properties=0)
    gazetteer.write_tiles(tmp_path / "0", DAYS[0])
    load(site, tmp_path / "0")
    tiles, shared = gazetteer.tiles, set.intersection(*gazetteer.tiles.values())
    for turn, (tile, streets) in enumerate(zip(tiles, (6, 5), strict=True), 1):
        gazetteer.tiles = {tile: tiles[tile] - shared}
        gazetteer.write_tiles(tmp_path / str(turn), DAYS[turn], full=False)
        load(site, tmp_path / str(turn))
        assert site.rows("select count(*) from street") == [(streets,)]


def test_one_zip_of_volumes_with_documents_and_other_line_ends(site, tmp_path):
    gazetteer = Gazetteer(properties=3)
    gazetteer.write_volumes(tmp_path / "plain", DAYS[0])
    with ZipFile(tmp_path / "national.zip", "w") as archive:
        archive.writestr("doc/codes.csv", "code,meaning\nRD04,Terraced\n")
        for path in (tmp_path / "plain").iterdir():
            archive.writestr(
                f"data/{path.name}", b"\xef\xbb\xbf" + path.read_bytes().replace(b"\r\n", b"\n") + b"\n"
            )
    load(site, tmp_path / "national.zip")
    assert_holds(site.rows, gazetteer)


DAMAGE = {
    "cut off": (lambda data: data[: len(data) // 2], "cut off"),
    "cut off in the trailer": (lambda data: data[:-5], "cut off"),
    "empty": (lambda data: b"", "empty"),
    "a line lost": (lambda data: b"\n".join(data.split(b"\n")[:2] + data.split(b"\n")[3:]), "trailer counts"),
    "old layout": (lambda data: data.replace(b'"2.0"', b'"1.0"'), "version 1.0"),
    "no header": (lambda data: data.partition(b"\n")[2], "header"),
    "two files in one": (lambda data: data * 2, "more than one trailer"),
    "not UTF-8": (lambda data: data.replace(b"Invented", b"Caf\xe9"), "UTF-8"),
}


@pytest.mark.parametrize(("damage", "said"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_supply_is_refused_by_name_and_changes_nothing(site, tmp_path, damage, said):
    gazetteer = Gazetteer(properties=3)
    gazetteer.write_tiles(tmp_path / "full", DAYS[0])
    load(site, tmp_path / "full")
    later = Gazetteer(properties=4, seed=2)
    later.write_tiles(tmp_path / "update", DAYS[1], full=False)
    whole = (path := tmp_path / "update/SP1040.csv").read_bytes()
    path.write_bytes(damage(whole))
    with pytest.raises(headwater.HeadwaterError, match=rf"SP1040\.csv is refused: .*{said}"):
        load(site, tmp_path / "update")
    assert_holds(site.rows, gazetteer)
    path.write_bytes(whole)
    load(site, tmp_path / "update")
    assert_holds(site.rows, later)


@pytest.mark.parametrize(("lost", "said"), [("001", "volume 1 is missing"), ("002", "volume 2 follows")])
def test_a_missing_volume_is_refused(site, tmp_path, lost, said):
    Gazetteer(properties=3).write_volumes(tmp_path / "supply", DAYS[0], zipped=True)
    next((tmp_path / "supply").glob(f"*_{lost}_csv.zip")).unlink()
    result = site.run("run", "addressbase", "--set", f"supply={tmp_path / 'supply'}")
    assert result.returncode == 1
    assert said in result.stderr
    assert site.run("query", "from blpu").returncode == 2


def test_a_cut_off_zip_and_tile_updates_of_volumes_are_refused(site, tmp_path):
    gazetteer = Gazetteer(properties=3)
    gazetteer.write_volumes(tmp_path / "full", DAYS[0])
    load(site, tmp_path / "full")
    gazetteer.write_tiles(tmp_path / "update", DAYS[1], full=False, zipped=True)
    with pytest.raises(headwater.HeadwaterError, match="loaded from volumes"):
        load(site, tmp_path / "update")
    (path := tmp_path / "update/SP0540_csv.zip").write_bytes(path.read_bytes()[:-30])
    with pytest.raises(headwater.HeadwaterError, match=r"SP0540_csv\.zip is refused"):
        load(site, tmp_path / "update")


def test_a_bad_value_is_one_rejected_row(site, tmp_path):
    gazetteer = Gazetteer(tiles=1, properties=3)
    next(own for key, own in gazetteer.records.items() if key[0] == "blpu")["latitude"] = "north"
    gazetteer.write_tiles(tmp_path / "supply", DAYS[0])
    load(site, tmp_path / "supply")
    assert site.rejected("stage, file, line") == [("blpu/types", "SP0040.csv", 9)]
    assert site.rows("select count(*) from blpu") == [(2,)]
    assert site.rows("select missing, count(*) > 3 from address_orphan group by all") == [("blpu", True)]


def test_one_line_addresses(site, tmp_path, place):
    (connection, sql), gazetteer = place, Gazetteer(tiles=1, properties=3)
    lpis, points = (
        [own for key, own in gazetteer.records.items() if key[0] == t] for t in ("lpi", "delivery_point")
    )
    for own in gazetteer.records.values():
        own |= {"postcode_locator": "ZZ1 1AA", "postcode": "ZZ1 1AA", "pao_text": None, "building_name": None}
        own |= {
            "street_description": "MILL RACE",
            "thoroughfare": "MILL RACE",
            "administrative_area": "ALDERMERE",
        }
        own |= {"pao_start_number": 7, "building_number": 7}
    lpis[0] |= {"sao_text": "FLAT 2", "pao_text": "NA", "pao_start_suffix": "A", "pao_end_number": 9}
    lpis[1] |= {"sao_start_number": 1, "sao_start_suffix": "B", "pao_start_number": 0}
    points[0] |= {"organisation_name": "HOLT", "department_name": "SALES", "po_box_number": "007"}
    points[1] |= {"dependent_thoroughfare": "THE YARD", "dependent_locality": "NETHER END"}
    points[2] |= {"building_number": 0, "building_name": "TŶ GWYN"}
    gazetteer.write_tiles(tmp_path / "supply", DAYS[0])
    load(site, tmp_path / "supply", connection)
    lines = sql("select address from address order by kind, uprn")
    assert [line.removesuffix(", ALDERMERE, ZZ1 1AA") for (line,) in lines] == [
        "FLAT 2, NA, 7A-9 MILL RACE", "1B, MILL RACE", "7 MILL RACE",
        "SALES, HOLT, 7, PO BOX 007, MILL RACE", "7 THE YARD, MILL RACE, NETHER END", "TŶ GWYN, MILL RACE",
    ]  # fmt: skip


def test_preview_reaches_the_lanes(site, tmp_path):
    Gazetteer().write_tiles(tmp_path / "supply", DAYS[0])
    samples = {s.stage: s for s in site.api.preview("addressbase", {"supply": tmp_path / "supply"})}
    assert samples["lpi/types"].entering["uprn"][0] == str(samples["lpi/types"].leaving[""]["uprn"][0])
    assert not (site.root / ".headwater").exists()


@pytest.mark.parametrize("update", ["update", "update-tiles"])
def test_the_shared_generators_supplies(site, tmp_path, shared, update):
    out = tmp_path / "out"
    subprocess.run(
        [sys.executable, shared / "tools/make_addressbase.py", out, "--rows", "5000", "--zip"], check=True
    )
    expected = json.loads((out / "expected.json").read_text())
    for folder, counts in (("full", "after_full"), (update, "after_update")):
        load(site, out / folder)
        assert {t: site.rows(f"select count(*) from {t}")[0][0] for t in KEYS} == expected[counts]
    with (shared / "addressbase/record-types.csv").open() as file:
        columns = list(csv.DictReader(file))
    types = {"integer": "BIGINT", "text": "VARCHAR", "decimal": "DECIMAL", "date": "DATE", "time": "TIME"}
    for table in {column["table"] for column in columns}:
        found = [(name, kind.partition("(")[0]) for name, kind, *_ in site.rows(f"describe {table}")]
        assert found == [(c["column"], types[c["type"]]) for c in columns if c["table"] == table]


def test_a_dropped_table_is_filled_again_from_every_supply(site, tmp_path):
    gazetteer = Gazetteer(properties=3)
    gazetteer.write_tiles(tmp_path / "full", DAYS[0])
    gazetteer.write_volumes(tmp_path / "update", DAYS[1], gazetteer.change())
    load(site, tmp_path / "full")
    load(site, tmp_path / "update")
    site.api.drop("blpu")
    load(site, tmp_path / "update")
    assert_holds(site.rows, gazetteer)


def test_twins_gzips_and_odd_changes(site, tmp_path):
    Gazetteer(tiles=1, properties=3).write_tiles(tmp_path / "supply", DAYS[0])
    data = (plain := tmp_path / "supply/SP0040.csv").read_bytes()
    (tmp_path / "supply/SP0040.csv.gz").write_bytes(gzip.compress(data.replace(b'21,"I"', b'21,"X"', 1)))
    with pytest.raises(headwater.HeadwaterError, match="same tile of the same day, but differs"):
        load(site, tmp_path / "supply")
    plain.unlink()
    load(site, tmp_path / "supply")
    assert (site.rows("select count(*) from blpu"), site.rejected("stage")) == ([(2,)], [("blpu/changes",)])


def test_the_islands_do_not_replace_great_britain(site, tmp_path):
    for name, day in (("britain", DAYS[0]), ("islands", DAYS[1])):
        Gazetteer(properties=1).write_volumes(tmp_path / name, day)
    for path in list((tmp_path / "islands").iterdir()):
        path.rename(path.with_name(path.name.replace("_FULL", "_ISL_FULL")))
    load(site, tmp_path / "britain")
    with pytest.raises(headwater.HeadwaterError, match="Islands"):
        load(site, tmp_path / "islands")
