import json
from datetime import datetime, time

import openpyxl
import shapely
from openpyxl.utils.escape import unescape

import headwater
from tests.publish.values import AWKWARD, TERMS, TYPED


def records(sheet):
    header, *rows = sheet.values
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_cells_are_typed_unless_a_spreadsheet_would_change_them(export):
    book = openpyxl.load_workbook(export("places", "xlsx"))
    full, old, _ = records(book.worksheets[0])
    differing = {
        "seats": "9007199254740993",
        "area": -3.5312847,
        "opened": datetime.fromisoformat("2020-02-01"),
    }
    assert full.items() >= (TYPED | differing).items()
    assert (old["seats"], old["opened"], old["name"]) == (12, "1850-01-01", None)
    assert records(book["Terms of use"])[0].items() >= TERMS.items()


def test_text_is_never_a_formula(export):
    sheet = openpyxl.load_workbook(export("plain", "xlsx")).worksheets[0]
    assert [record["note"] for record in records(sheet)] == AWKWARD
    assert all(cell.data_type != "f" for row in sheet for cell in row)


def test_empty_dataset_has_its_header(export):
    (header,) = openpyxl.load_workbook(export("empty", "xlsx")).worksheets[0].values
    assert set(header) >= set(TYPED)


def test_outline_too_long_for_a_cell_is_kept_whole(site):
    site.declare("fields: {reference: text, geometry: geometry}")
    site.resource(f'reference,geometry\n1,"{shapely.Point(0, 0).buffer(10, 1000).wkt}"\n')
    site.api.assign("places")
    site.api.build()
    book = openpyxl.load_workbook(site.api.export("places", site.root / "out.xlsx"))
    _, (_, field, *parts) = book["Long values"].values
    assert [("".join(parts),)] == site.rows(f"select {field} from places")


def test_times_flags_and_awkward_text_of_a_flows_table(site):
    note = " <a>&\x01_x0041_\r\n"
    row = {"at": "2024-03-31T10:20:30", "time": "23:59:30", "ok": False, "size": 1e-7, "note": note}
    site.write("in.json", json.dumps([row, {"at": "1066-10-14T09:00:00"}]))
    flow = headwater.Flow("a").add("in", "files", path="in.json")
    site.api.run(flow.add("types", "convert", fields={"at": "timestamp", "time": "time"}).add("out", "table"))
    path = site.api.export("out", site.root / "out.xlsx")
    full, old = records(openpyxl.load_workbook(path).worksheets[0])
    typed = {"at": datetime.fromisoformat(row["at"]), "time": time(23, 59, 30)}
    assert full | {"note": unescape(full["note"])} == row | typed
    assert old == dict.fromkeys(row) | {"at": "1066-10-14T09:00:00"}
