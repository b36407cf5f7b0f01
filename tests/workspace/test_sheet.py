import pytest
from hypothesis import given
from hypothesis import strategies as st

from headwater.workspace.rule_tables import TABLES
from headwater.workspace.sheet import Sheet

ODD = 'field ; pattern;value\r\n"name";"Café";x\r\n\r\nnotes;"two\nlines";y\nlast;z;z'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_lines_that_are_not_edited_keep_their_bytes(encoding):
    sheet = Sheet("patch.csv", ODD.encode(encoding), TABLES["patch"])
    assert [(own.line, own.span) for own in sheet.records()] == [(2, 1), (4, 2), (6, 1)]
    assert sheet.with_row(4, None) == ODD.replace('notes;"two\nlines";y\n', "").encode(encoding)
    assert sheet.with_row(4, {"pattern": "two\r\nlines"}) == ODD.encode(encoding)
    assert sheet.with_row(None, {"value": "é;"}) == f'{ODD}\r\n;;"é;"\r\n'.encode(encoding)
    typed = sheet.text.replace(";x", ";new").replace("\n", "\r\n")
    assert sheet.with_text(typed) == ODD.replace(";x", ";new").encode(encoding)


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=12))
def test_any_cell_is_read_back_as_it_was_given(cell):
    content = Sheet("t.csv", b"", TABLES["default-value"]).with_row(None, {"field": "name", "value": cell})
    [record] = Sheet("t.csv", content).records()
    assert record.cells == ("", "", "", "name", cell)
