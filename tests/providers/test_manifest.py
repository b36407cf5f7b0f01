import pytest

import headwater
from headwater.providers.manifest import read_manifest


def test_a_manifest_that_a_spreadsheet_saved(site):
    text = "file,start,end,size,comment,notes\na.csv,01/02/2024,29/02/2024,1.2345E+04,Late,Checked\n"
    [row] = read_manifest(site.write("manifest.csv", text))
    assert [row.cells[name] for name in ("data-start", "data-end")] == ["2024-02-01", "2024-02-29"]
    assert row.cells["comment"] == "Late\nChecked"
    row.check_bytes(12345, "")


def test_a_month_is_not_taken_for_its_first_day(site):
    [row] = read_manifest(site.write("manifest.csv", "file,end\na.csv,Mar-24\n"))
    assert row.cells["data-end"] == "Mar-24"


def test_two_columns_that_disagree_are_refused(site):
    with pytest.raises(headwater.UsageError, match="both give the file"):
        read_manifest(site.write("manifest.csv", "file,name\na.csv,March\n"))
