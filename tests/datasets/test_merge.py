import pytest

from headwater import UsageError
from tests.datasets.shapes import areas, declare_areas, square
from tests.stages.planning import A, B, C, built, lookups

TABLE = "pipeline/places/old-entity.csv"
ENTITIES = "SELECT entity FROM places ORDER BY 1"


@pytest.fixture(autouse=True)
def _three_copies(site):
    declare_areas(site)
    lookups(site, a=100, b=101, c=102, d=103, e=104)
    site.rules("entity-organisation", {"entity_minimum": 101, "entity_maximum": 101, "organisation": B})
    site.resource(areas(("a", "Quay", square(0)), ("d", "Mill", square(5))), A)
    site.resource(areas(("b", "Quay", square(0.01)), ("e", "Park", square(5))), B)
    site.resource(areas(("c", "Quay", square(0))), C)
    site.api.build()


def merged(site, *pairs):
    return site.api.merge("places", pairs or None).pairs.select("old_entity", "entity").rows()


def test_sure_duplicates_go_to_the_authoritative_entity_once(site):
    assert merged(site) == [(100, 101), (102, 101)]
    written = (site.root / TABLE).read_bytes()
    assert merged(site) == []
    assert built(site, ENTITIES) == [(101,), (103,), (104,)]
    assert merged(site) == merged(site, (100, 101)) == []
    assert (site.root / TABLE).read_bytes() == written


def test_the_rest_of_the_table_is_untouched(site):
    before = b'status;old-entity;entity\r\n410;"150";\r\n'
    site.write(TABLE, before)
    assert merged(site, (104, 103)) == [(104, 103)]
    assert (site.root / TABLE).read_bytes() == before + b"301;104;103\r\n"


def test_an_entity_that_has_moved_is_followed(site):
    assert merged(site, (100, 101)) == [(100, 101)]
    assert merged(site, (102, 100)) == [(102, 101)]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([(103, 103)], "itself"),
        ([(101, 100)], "loop"),
        ([(102, 103), (103, 102)], "loop"),
        ([(100, 103)], "already been merged into 101"),
        ([(103, 199)], "no entity 199"),
        ([(10**30, 103)], "no entity"),
        ([(104, 103)], "104 is retired"),
        ([(103, 104)], "104 is retired"),
    ],
)
def test_a_wrong_pair_is_refused(site, pairs, message):
    before = site.write(TABLE, "old-entity,status,entity\n100,301,101\n104,410,\n").read_bytes()
    with pytest.raises(UsageError, match=message):
        merged(site, *pairs)
    assert (site.root / TABLE).read_bytes() == before


def test_the_command_previews_and_then_merges(site):
    preview = site.run("merge", "places")
    assert "2 entities to merge" in preview.stderr
    assert "1 pair is not sure" in preview.stderr
    assert not (site.root / TABLE).exists()
    assert site.run("merge", "places", 104).returncode == 2
    assert site.run("merge", "places", 104, 103, "--yes").returncode == 0
    assert built(site, ENTITIES) == [(100,), (101,), (102,), (103,)]


def test_the_command_keeps_a_pair_apart_once(site):
    assert (103, 104) in site.api.duplicates("places").select("entity", "other").rows()
    assert "stay apart" in site.run("distinct", "places", 104, 103, "--note", "a mill, in a park").stderr
    assert "already" in site.run("distinct", "places", 103, 104).stderr
    assert site.run("distinct", "places", 103, 199).returncode == 2
    [_, row] = (site.root / "pipeline/places/distinct.csv").read_text().splitlines()
    assert row.startswith('103,104,"a mill, in a park",')
    assert (103, 104) not in site.api.duplicates("places").select("entity", "other").rows()
