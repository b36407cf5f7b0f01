import shutil

import pytest

from tests.clusters import in_bucket


@pytest.fixture
def far(site, bucket):
    in_bucket(site, bucket)
    site.declare("reference: id\nentities: [1, 99]\nfields:\n  id: text\n")
    site.api.add(site.write("a.csv", "id\n1\n"), dataset="places", organisation="local-authority:A")
    return site


def unreadable_elsewhere(site):
    shutil.rmtree(site.root / "collection/places/resource")
    return site.api.build()[0].unreadable


def test_what_is_added_can_be_built_without_its_file(far):
    assert not unreadable_elsewhere(far)


def test_what_is_collected_can_be_built_without_its_file(far):
    far.write("a.csv", "id\n1\n2\n")
    assert [own.outcome for own in far.api.collect()] == ["new"]
    assert not unreadable_elsewhere(far)


def test_a_lost_table_is_no_mistake_in_a_query(far):
    far.api.assign("places")
    far.api.build()
    entities = far.api._open()[1].folder("places", "entity")
    entities.delete(entities.files())
    done = far.run("query", "from places")
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
