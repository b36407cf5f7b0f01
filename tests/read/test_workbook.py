import io
import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from headwater import read_file
from tests.read.samples import HEADER, ROWS, ods, xlsx, zipped


def members(book):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(write):
    with xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True}) as book:
        write(book.add_worksheet())
    return saved.getvalue()


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("007", "007"),
        ("1.50", "1.50"),
        ("NA", "NA"),
        ("NULL", "NULL"),
        (12, "12"),
        (100023336956, "100023336956"),
        (0.1, "0.1"),
        (-3.531284712345, "-3.531284712345"),
        (True, "true"),
        ("a\nb", "a\nb"),
    ],
)
def test_cell_is_given_as_written(lines, value, text):
    assert lines(xlsx(Data=[["a", "b"], ["x", value], ["y", "text"]]))[1] == ["x", text]


def test_dates_and_times_are_understood(site):
    site.declare("fields: {reference: text, day: date, moment: timestamp, opens: time}")
    row = ["1", date(2020, 2, 1), datetime.fromisoformat("2020-02-01T13:45:10"), time(9, 30)]
    entries = site.check(xlsx(Data=[["reference", "day", "moment", "opens"], row])).entries
    day, moment, opens = entries.select("day", "moment", "opens").row(0)
    assert (day, moment[:19], opens) == ("2020-02-01", "2020-02-01T13:45:10", "09:30:00")


def test_escaped_carriage_return_is_a_line_break(read):
    book = written(lambda sheet: sheet.write_column(0, 0, ["a", "one\r\ntwo"]))
    assert b"_x000D_" in members(book)["xl/sharedStrings.xml"]
    assert read(book)["a"][0].splitlines() == ["one", "two"]


def test_blank_first_cells_are_named_by_their_index(lines):
    book = xlsx(Data=[[None, "Title"], [None, "a", "b"]])
    assert lines(book) == [["Unnamed: 0", "Title", "Unnamed: 2"], ["", "a", "b"]]


def test_line_number_is_the_row_of_the_sheet(places):
    checked = places.check(xlsx(Data=[[], ["Our places"], [], HEADER, ROWS[0], [], ROWS[1]]))
    assert checked.line_numbers.to_list() == [5, 7]


def test_formula_gives_its_saved_result(read):
    def write(sheet):
        sheet.write(0, 0, "a")
        sheet.write_formula(1, 0, "=1+2", value=3)

    assert read(written(write))["a"].to_list() == ["3"]


def test_error_cell_is_an_issue_on_its_line(places):
    issues = places.check(xlsx(Data=[HEADER, ["1", "x"], ["2", "#DIV/0!"]])).issues
    assert issues.filter(issue_type="spreadsheet error")["line_number"].to_list() == [3]


def test_first_sheet_is_read_and_the_others_are_named(places):
    checked = places.check(xlsx(Now=[HEADER, ROWS[0]], Before=[HEADER, ROWS[1]]))
    assert checked.entries["reference"].to_list() == ["007"]
    assert "Before" in checked.issues.filter(issue_type="part not read")["value"].item()


def test_cover_sheet_is_passed_over(places):
    book = xlsx(Cover=[["Published by the council"]], Data=[HEADER, *ROWS])
    assert places.check(book).entries["reference"].to_list() == ["007", "8"]


@pytest.mark.parametrize("sheet", ["Second", "second", "2"])
def test_sheet_is_chosen_by_name_or_number(lines, sheet):
    assert lines(xlsx(First=[["a"], [1]], Second=[["b"], [2]]), sheet=sheet) == [["b"], ["2"]]


def test_xlsm(lines):
    parts = members(xlsx(Data=[HEADER, *ROWS]))
    plain = b"vnd.openxmlformats-officedocument.spreadsheetml.sheet.main"
    types = parts["[Content_Types].xml"].replace(plain, b"vnd.ms-excel.sheet.macroEnabled.main")
    assert lines(zipped(parts | {"[Content_Types].xml": types, "xl/vbaProject.bin": b"\0"})) == [
        HEADER,
        *ROWS,
    ]


def test_ods_numbers_and_repeated_cells(lines):
    twice = (
        '<table:table-cell table:number-columns-repeated="2" office:value-type="float" office:value="1.5"/>'
    )
    assert lines(ods([["a", "b", "c"], [twice, "007"]]))[1] == ["1.5", "1.5", "007"]


def test_real_xls_files(shared):
    def is_xls(path):
        with path.open("rb") as file:
            return file.read(4) == b"\xd0\xcf\x11\xe0"

    paths = list(filter(is_xls, shared.glob("planning/workspace/collection/brownfield-land/resource/*")))
    assert paths
    for path in paths:
        frame = read_file(path)
        assert frame.height
        assert "sitereference" in str([frame.columns, frame.head().rows()]).lower().replace(" ", "")
