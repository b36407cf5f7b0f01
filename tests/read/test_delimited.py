import csv
import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headwater.read import delimited
from headwater.read import lines as batching
from tests.read.samples import (
    CSV,
    HEADER,
)


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_separator_and_line_end_are_detected(lines, separator, end):
    rows = [HEADER, ["1", "a, b, c; d"], ["2", "e|f"]]
    assert lines(written(rows, delimiter=separator, lineterminator=end)) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_is_detected(lines, encoding):
    rows = [HEADER, ["1", "St Mary’s Café – £5"], ["2", "Ünal"]]
    assert lines(written(rows).encode(encoding)) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_after_a_megabyte_of_ascii_decides_the_encoding(read, encoding):
    text = "reference,name\n" + f"1,{'x' * 100}\n" * 12_000 + "2,Café\n"
    assert read(text.encode(encoding))["name"][-1] == "Café"


CASES = {
    "values as found": (
        "a,b,c\n007, x ,NA\n1.50,null,1e5\n",
        [["007", " x ", "NA"], ["1.50", "null", "1e5"]],
    ),
    "no last line end": ("a,b\n1,2", [["1", "2"]]),
    "mixed line ends": ("a,b\r\n1,2\n3,4\r5,6\r\n", [["1", "2"], ["3", "4"], ["5", "6"]]),
    "header alone": ("a,b\n", []),
    "one column": ("a\nMill Lane\n2\n", [["Mill Lane"], ["2"]]),
    "short row": ("a,b,c\n1\n2,3,4\n", [["1", "", ""], ["2", "3", "4"]]),
    "long row": ("a,b\n1,2,3\n4,5\n", [["1", "2", "3"], ["4", "5", ""]]),
    "quoted line break": ('a,b\n1,"x\r\n\ny"\n2,z\n', [["1", "x\r\n\ny"], ["2", "z"]]),
    "doubled quote": ('a,b\n1,"the ""Mill"""\n', [["1", 'the "Mill"']]),
    "stray quote": ('a,b\n1,12" pipe\n2,6" pipe\n3,x\n', [["1", '12" pipe'], ["2", '6" pipe'], ["3", "x"]]),
    "backslash": ('a,b\n"C:\\",2\n', [["C:\\", "2"]]),
    "decimal commas": ("a;b;c\n1,5;2,5;3,5\n4,5;5,5;6,5\n", [["1,5", "2,5", "3,5"], ["4,5", "5,5", "6,5"]]),
    "semicolons in cells": ("a,b\n1,x;y;z\n2,p;q;r\n", [["1", "x;y;z"], ["2", "p;q;r"]]),
    "space before a quote": ('a, b\n1, "x, y"\n', [["1", "x, y"]]),
    "NUL in a cell": ("a,b\n1,x\0y\n2,z\n", [["1", "x\0y"], ["2", "z"]]),
    "record separator as a cell": ("a,b\n1,2\n\x1e,3\n", [["1", "2"], ["\x1e", "3"]]),
    "bracket first": ("[a],[b]\n1,2\n", [["1", "2"]]),
}


@pytest.mark.parametrize(("text", "rows"), CASES.values(), ids=CASES)
def test_cells(lines, text, rows):
    assert lines(text)[1:] == rows


def test_blank_and_repeated_names_keep_their_columns(lines):
    header, row = lines("a,,a\n1,2,3\n")
    assert (header[0], len(set(header)), row) == ("a", 3, ["1", "2", "3"])


@pytest.mark.parametrize("hint", ["sep=;\r\n", "\ufeffsep=;\n", '"sep=;"\n'])
def test_sep_line_names_the_separator_and_counts_as_a_line(places, hint):
    checked = places.check(hint + "reference;name\n1;a,b,c\n")
    assert checked.entries.select(HEADER).rows() == [("1", "a,b,c")]
    assert checked.line_numbers.to_list() == [3]


def test_unclosed_quote_is_a_warning_with_its_line(read):
    with pytest.warns(UserWarning, match="line 3: unclosed quote"):
        frame = read('a,b\n1,x\n2,"y\n3,z\n')
    assert frame.row(0) == ("1", "x")


def test_unclosed_quote_is_an_issue_with_its_line(places):
    issues = places.check('reference,name\n1,x\n2,"y\n3,z\n').issues
    assert issues.filter(issue_type="unclosed quote")["line_number"].to_list() == [3]


def test_line_numbers_count_records(places):
    assert places.check('reference,name\n1,"a\nb"\n\n2,c\n').line_numbers.to_list() == [2, 4]


def padded(rows):
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows][1:]


@pytest.mark.parametrize("batch_bytes", [7, 2**20])
@settings(max_examples=40)
@given(
    rows=st.lists(st.lists(st.text('ab é",;\t\r\n', max_size=5), max_size=5), max_size=8),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(lines, monkeypatch, batch_bytes, rows, separator, quoting):
    monkeypatch.setattr(batching, "BATCH_BYTES", batch_bytes)
    rows = [["x", "y", "z"], *rows]
    text = written(rows, delimiter=separator, quoting=quoting)
    assert lines(text, separator=separator, encoding="utf-8")[1:] == padded(rows)


@pytest.mark.filterwarnings("ignore:.*unclosed quote")
@pytest.mark.parametrize("batch_bytes", [7, 2**20])
@settings(max_examples=60)
@given(body=st.text('aé",,\r\n', max_size=30))
def test_any_text_is_split_as_the_csv_module_splits_it(lines, monkeypatch, batch_bytes, body):
    monkeypatch.setattr(batching, "BATCH_BYTES", batch_bytes)
    text = f"x,y,z\n{body}a\n"
    wanted = padded(list(csv.reader(io.StringIO(text, newline=""))))
    assert lines(text, separator=",", encoding="utf-8")[1:] == wanted


def test_read_is_still_the_function_once_it_has_been_used(site):
    script = "import headwater, sys; headwater.read_file(sys.argv[1]); headwater.read_file(sys.argv[1])"
    result = subprocess.run([sys.executable, "-c", script, site.write("a.csv", CSV)], capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_byte_order_mark(lines, encoding):
    text = "reference,name\r\n1,St Mary’s Café – £5\r\n2,Ünal\r\n"
    assert lines(text.encode(encoding)) == [HEADER, ["1", "St Mary’s Café – £5"], ["2", "Ünal"]]


@pytest.mark.parametrize("text", ["sep=;\nreference;name\n1;a\n", "\nreference,name\n1,a\n"])
def test_sep_line_or_blank_line_is_not_the_header(lines, text):
    assert lines(text) == [HEADER, ["1", "a"]]


@pytest.mark.parametrize("name", ["a;b", "Mill|Old"])
def test_single_column_is_not_split_on_a_mark_in_one_value(lines, name):
    assert lines(f"name\n{name}\nBarn\nShed\n") == [["name"], [name], ["Barn"], ["Shed"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_small_file_whose_last_line_has_no_end_is_one_batch(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_bytes("id,name\n1,Café\n2,Mill".encode(encoding))
    [batch] = delimited.read(path, batching.Reading())
    assert batch.to_list() == [["id", "name"], ["1", "Café"], ["2", "Mill"]]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "iso-2022-jp"])
def test_text_whose_bytes_are_all_below_128_need_not_be_ascii(tmp_path, encoding):
    rows = [["номер", "название"], *[["1", "дерево у дороги"]] * 9]
    (path := tmp_path / "a.csv").write_bytes(written(rows).encode(encoding))
    [batch] = delimited.read(path, batching.Reading(encodings=["utf-8", encoding, "cp1252"]))
    assert batch.to_list() == rows
