import re

import pytest

from tests.faults import works
from tests.faults.trials import try_at_moments
from tests.read.samples import gml, gml_member


@pytest.mark.parametrize("kind", works.EVERY)
def test_a_full_disk_is_named_and_leaves_the_last_good_result(kind, nursery, disk, request):
    def fill(victim):
        with disk.full(victim):
            victim.go_on()
            assert victim.finish() in (0, 1)
        # SQLite does not tell a limit on the size of files from other faults.
        said = "The disk is full" if disk.is_real else "(The disk is full|.* disk I/O error)"
        assert not victim.status or re.search(f"^Error: {said}", victim.output, re.MULTILINE)

    try_at_moments(kind(disk.path / "workspace", request), nursery, 3, fill)


def test_a_file_is_not_blamed_when_there_is_no_room_to_read_it(site, nursery, disk):
    if not disk.is_real:
        pytest.skip("only root can mount a small disk")
    site.declare("fields: {reference: text}\n")
    site.resource(content := gml(*(gml_member("", key=f"p.{n}", reference=n) for n in range(500))))
    # The temporary folder has room for GDAL's copy of it, and not for what GDAL makes of that.
    with disk.with_room_for(len(content)):
        assert (victim := nursery.start(site, "build")).finish() == 1
    assert "The disk is full" in victim.output
    site.api.build()
    assert site.rows("select count(*) from issue where issue_type = 'unreadable file'") == [(0,)]


def test_nothing_half_written_is_left_where_an_export_would_not_fit(site, nursery, disk):
    if not disk.is_real:
        pytest.skip("only root can mount a small disk")
    site.declare("fields: {reference: text}\n")
    site.resource("reference\nA\n")
    site.api.assign("places")
    site.api.build()
    exports = [
        ("export", "places", "--to", f"a.{end}") for end in ("gpkg", "xlsx", "sqlite3", "parquet", "csv")
    ]
    with disk.with_room_for(0):
        # An empty tmpfs has one page.
        (disk.path / "page").write_text(".")
        for *arguments, name in (*exports, ("backup", "a.zip")):
            assert (victim := nursery.start(site, *arguments, disk.path / "out" / name)).finish() == 1
            assert "disk is full" in victim.output
    assert list((disk.path / "out").iterdir()) == []
