import pytest

from headwater import HeadwaterError
from tests.stages.planning import A, B, built, lookups


@pytest.fixture(autouse=True)
def _declared(site):
    site.declare("entities: [100, 109]\nfields: {reference: text, name: text, organisation: text}")


def assigned(site):
    return site.api.assign("places").lookups.select("organisation", "reference", "entity").rows()


def test_each_publishers_references_are_numbered_once_and_are_then_its_own(site):
    site.resource("reference,name\nx,1\ny,2\nx,3\n")
    site.resource("reference,name\nx,4\n", B, start_date="2024-02-01")
    assert assigned(site) == [(A, "x", 100), (A, "y", 101), (B, "x", 102)]
    assert built(site, "SELECT entity, name, quality FROM places ORDER BY 1") == [
        (entity, name, "authoritative") for entity, name in ((100, "3"), (101, "2"), (102, "4"))
    ]
    assert assigned(site) == []


def test_a_number_that_was_ever_used_is_not_given_again(site):
    lookups(site, a=100, retired=101)
    site.rules("old-entity", {"old_entity": 101, "status": 410}, {"old_entity": 104, "status": 410})
    site.resource("reference,name\na,x\nretired,x\nnew,x\n")
    before = (site.root / "pipeline/places/lookup.csv").read_text()
    site.write("pipeline/places/lookup.csv", before.replace("entity\n", "entity,organisation\n"))
    assert assigned(site) == [(A, "new", 105)]
    assert built(site, "SELECT entity FROM places ORDER BY 1") == [(100,), (105,)]


def test_references_that_differ_only_in_punctuation_stay_apart(site):
    site.resource('reference,name\nII,x\nII*,x\n"1,2",x\n12,x\n012,x\n')
    site.api.assign("places")
    assert built(site, "SELECT reference FROM places ORDER BY entity") == [
        ("II",),
        ("II*",),
        ("1,2",),
        ("12",),
        ("012",),
    ]


def test_entries_that_cannot_be_numbered_are_counted(site):
    site.resource("reference,name\n,x\nb,x\n")
    assignment = site.api.assign("places")
    assert assignment.lookups["reference"].to_list() == ["b"]
    assert (assignment.without_reference, assignment.without_organisation) == (1, 0)


def test_nothing_is_written_when_declined(site):
    site.resource("reference,name\na,x\n")
    assignment = site.api.assign("places", confirm=lambda _: False)
    assert (assignment.lookups.height, assignment.written) == (1, False)
    assert not list(site.root.glob("pipeline/**/*.csv"))


def test_nothing_is_written_when_the_range_is_too_small(site):
    site.resource("reference,name\n" + "".join(f"r{n},x\n" for n in range(11)))
    with pytest.raises(HeadwaterError, match="range"):
        site.api.assign("places")
    assert not list(site.root.glob("pipeline/**/*.csv"))


def test_datasets_with_no_range_never_share_a_number(site):
    site.declare("fields: {reference: text, name: text}")
    site.write("datasets/trees.yaml", "collection: places\nfields: {reference: text, name: text}")
    site.resource("reference,name\na,x\nb,x\n", datasets="places;trees")
    numbers = [site.api.assign(name).lookups["entity"].to_list() for name in ("places", "trees")]
    assert numbers == [[1, 2], [3, 4]]


def test_an_entry_with_an_invalid_organisation_is_counted_and_not_numbered(site):
    site.declare("fields: {reference: text, name: text, organisation: text}")
    site.resource("reference,name,organisation\n,x,\na,x,nobody\nb,x,\n")
    assignment = site.api.assign("places")
    assert assignment.lookups["reference"].to_list() == ["b"]
    assert (assignment.without_reference, assignment.without_organisation) == (1, 1)
