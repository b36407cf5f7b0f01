import pytest

from headwater import ConfigError
from tests.stages.planning import A, B, C, built, declare, issues, lookups, specify, values


def lookup(reference, entity, **cells):
    return {"prefix": "places", "reference": reference, "entity": entity} | cells


def entities(site, *references, organisation=A):
    checked = site.check(
        "reference,name\n" + "".join(f"{r},x\n" for r in references), organisation=organisation
    )
    return values(checked, "entity")


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site)


def test_entry_number_then_organisation_then_anyone_then_rule(site):
    own = site.resource("reference,name\n1,x\n2,x\n3,x\n4,x\n")
    site.rules(
        "lookup",
        lookup("", 11, resource=own, entry_number=1),
        *(lookup(n, 20 + n, organisation=A) for n in (1, 2)),
        *(lookup(n, 30 + n) for n in (1, 2, 3)),
        lookup(4, 54, organisation=B),
        lookup(4, 64, prefix="other"),
        lookup("", 74, resource="f" * 64, entry_number=4),
    )
    site.rules("lookup-rule", {"prefix": "places", "offset": 40, "entity_minimum": 40, "entity_maximum": 49})
    assert built(site, "SELECT entity FROM places ORDER BY reference") == [(11,), (22,), (33,), (44,)]


def test_keys_are_folded_and_the_last_of_equal_keys_wins(site):
    site.rules(
        "lookup", lookup("CA/1", 1), lookup("ca 1", 2), lookup("b", 3), lookup("b", 4, prefix="PLACES")
    )
    assert entities(site, "Ca.1", "ca-1", "B") == [2, None, 4]


def test_an_exact_reference_comes_before_a_folded_one(site):
    site.rules("lookup", lookup("II", 1), lookup("II*", 2), lookup("1/23", 3), lookup("12/3", 4))
    assert entities(site, "II", "II*", "ii", "1/23", "12/3") == [1, 2, 2, 3, 4]


def test_leading_zeros_are_dropped_last_of_all(site):
    site.rules("lookup", lookup(7, 1, organisation=A), lookup("07", 2), lookup("8a", 3), lookup(0, 4))
    assert entities(site, "007", "07", "08a", "000") == [1, 2, None, 4]


def test_the_base_profile_keeps_leading_zeros_and_other_alphabets(site):
    site.declare("fields: {reference: text, name: text}")
    site.rules("lookup", lookup(7, 1), lookup("東1", 2))
    assert entities(site, "7", "007", "東1", "西1") == [1, None, 2, None]


def test_a_lookup_rule_offsets_whole_numbers_within_its_range(site):
    site.rules(
        "lookup-rule", {"prefix": "places", "offset": 100, "entity_minimum": 101, "entity_maximum": 105}
    )
    assert entities(site, 0, 1, 5, 6, "1.5", "x", "9" * 30) == [None, 101, 105, None, None, None, None]


def test_an_entry_with_no_entity_is_an_issue_and_gives_no_facts(site):
    site.rules("lookup", lookup("a", 1), lookup("", 2, organisation=A))
    site.resource("entity,reference,name\n9,a,x\n1,b,x\n1,,x\n")
    assert built(site, "SELECT DISTINCT entity FROM fact") == [(1,)]
    assert site.rows("SELECT line_number, issue_type FROM issue WHERE field = 'entity' ORDER BY 1") == [
        (3, "unknown entity"),
        (4, "unknown entity - missing reference"),
    ]


def test_the_reference_falls_back_to_the_field_named_after_the_dataset(site):
    specify(site, "grade", prefix="g", grade="string")
    site.rules("lookup", lookup("a", 1, prefix="g"), lookup("b", 2, prefix="g"))
    checked = site.check("reference,grade\na,b\n,b\n", "grade")
    assert values(checked, "entity", "prefix", "reference") == [(1, "g", "a"), (2, "g", "b")]


def test_an_entry_naming_no_organisation_is_tried_for_each_of_the_resources(site):
    declare(site, "organisation: text")
    rows = [
        ("a", 1, A),
        ("a", 2, B),
        ("b", 3, A),
        ("b", 3, B),
        ("c", 4, B),
        ("d", 5, A),
        ("d", 6, B),
        ("e", 7, C),
    ]
    site.rules("lookup", *(lookup(r, n, organisation=o) for r, n, o in rows))
    site.resource(f"reference,organisation\na,\nb,\nc,\nd,{B}\ne,\n", f"{A};{B}")
    assert built(site, "SELECT entity FROM places ORDER BY 1") == [(1,), (2,), (3,), (4,), (6,)]
    assert site.rows("SELECT line_number, issue_type FROM issue") == [(6, "unknown entity")]


def old_entities(site, moves):
    rows = (
        {"old_entity": old, "status": 301 if new else 410, "entity": new or ""} for old, new in moves.items()
    )
    site.rules("old-entity", *rows)


def test_old_entities_are_followed_to_the_end_of_their_chain(site):
    lookups(site, a=1, b=4, c=5, d=6)
    old_entities(site, {2: 3, 1: 2, 3: 9, 4: None, 5: 4})
    site.resource("reference,name\na,x\nb,x\nc,x\nd,x\n")
    assert built(site, "SELECT entity, reference FROM places ORDER BY 1") == [(6, "d"), (9, "a")]
    assert site.rows("SELECT issue_type FROM issue") == []


@pytest.mark.parametrize("moves", [{1: 1}, {1: 2, 2: 3, 3: 2}])
def test_a_loop_of_old_entities_is_refused(site, moves):
    old_entities(site, moves)
    site.resource("reference,name\na,x\n")
    with pytest.raises(ConfigError, match=r"(?s)old-entity\.csv.*loop"):
        site.api.build()


def test_the_first_range_that_holds_the_moved_entity_names_its_authority(site):
    lookups(site, a=1, b=2, c=3, d=4, e=5)
    old_entities(site, {5: 10})
    ranges = [(2, 2, B), (1, 3, A), (10, 10, C)]
    site.rules(
        "entity-organisation",
        *({"entity_minimum": a, "entity_maximum": b, "organisation": o} for a, b, o in ranges),
    )
    site.resource("reference,name\na,x\nb,x\nc,x\nd,x\ne,x\n")
    sql = """SELECT entity, organisation, priority, quality
        FROM places JOIN fact USING (entity) WHERE field = 'name'"""
    assert sorted(built(site, sql)) == [
        (1, A, 2, "authoritative"),
        (2, B, 1, "some"),
        (3, A, 2, "authoritative"),
        (4, A, 1, "some"),
        (10, C, 1, "some"),
    ]


def test_a_field_that_refers_is_looked_up_by_its_curie_or_its_own_name(site):
    (site.root / "datasets/places.yaml").unlink()
    specify(site, ward={"datatype": "string", "typology": "geography"}, notes="string")
    wards = [lookup("w", 10, prefix="ward", organisation=A), lookup("w", 11, prefix="ward", organisation=B)]
    others = [lookup("p", 20, prefix="parish"), lookup("w", 30, prefix="notes")]
    site.rules("lookup", lookup("a", 1), lookup("b", 2), lookup("c", 3), *wards, *others)
    site.resource("reference,ward,notes\na,W,w\nb,parish:p,\nc,nowhere,\n")
    sql = "SELECT value, reference_entity FROM fact WHERE field IN ('ward', 'notes') ORDER BY entity, field"
    assert built(site, sql) == [("w", None), ("W", 10), ("parish:p", 20), ("nowhere", None)]


def test_categories_come_from_a_dataset_of_the_workspace(site):
    declare(site, "kind: {dataset: kinds}")
    site.write("datasets/kinds.yaml", "collection: places\nfields: {reference: text, name: text}")
    site.rules("lookup", lookup("a", 1), lookup("b", 2), lookup("wind-mill", 9, prefix="kinds"))
    site.resource("reference,kind\na,Wind Mill\nb,barn\n")
    site.resource("reference,name\nwind-mill,Windmill\n", datasets="kinds")
    sql = "SELECT value, reference_entity FROM fact WHERE field = 'kind' ORDER BY entity"
    assert built(site, sql) == [("wind-mill", 9), ("barn", None)]
    assert site.rows("SELECT value FROM issue WHERE issue_type = 'invalid category value'") == [("barn",)]


def test_a_category_is_not_checked_when_the_workspace_lacks_its_dataset(site):
    specify(site, "sites", kind={"datatype": "string", "typology": "category"})
    checked = site.check("reference,kind\na,Wind Mill\n", "sites")
    assert (values(checked, "kind"), issues(checked, "invalid category value")) == (["Wind Mill"], [])
