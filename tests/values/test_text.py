import pytest

from tests.values.cells import ENGLAND, harmonised, kept


@pytest.mark.parametrize("datatype", ["string", "text"])
def test_england_makes_spaces_single_and_then_removes_quotes(site, datatype):
    table = kept("St Mary's", "“open", "007", "Ynys Môn") | {
        "a   b": "a b",
        "a\tb": "a b",
        "a \r\n b": "a b",
        "a\xa0b": "a b",
        'The "Old" Mill': "The Old Mill",
        "The “Old” Mill": "The “Old Mill",
        'a " b': "a  b",
    }
    assert harmonised(site, datatype, table, ENGLAND) == table


def test_the_base_profile_keeps_text_as_written(site):
    table = kept("NA", "null", "-", "???", "a   b", "a\tb", "a\nb", '12" pipe', "“x”", "007", "東京", "=A1")
    assert harmonised(site, "text", table) == table
