import pytest

from tests.stages.planning import ENDPOINT, built, declare, issues, lookups, values

FILE = "reference,name,Site Type\na,Mill,open\nb,mill pond,shut\nc,Old Mill,open\nd,,open\n"


@pytest.mark.parametrize(
    ("filters", "left"),
    [
        ([("name", "Mill")], "a"),
        ([("name", ".*[Mm]ill")], "abc"),
        ([("name", "")], "abcd"),
        ([("name", "^$")], "d"),
        ([("name", "(?!Old)")], "abd"),
        ([("notes", "x")], "abcd"),
        ([("Site Type", "shut")], "b"),
        ([("name", ".+"), ("Site Type", "open")], "ac"),
    ],
)
def test_an_entry_is_kept_when_every_filter_matches(site, filters, left):
    declare(site)
    site.rules("filter", *({"field": field, "pattern": pattern} for field, pattern in filters))
    checked = site.check(FILE)
    assert values(checked, "reference") == list(left)
    assert checked.lines.filtered == 4 - len(left)


def test_a_filter_sees_values_before_patches_and_leaves_entry_numbers_alone(site):
    declare(site)
    site.rules("filter", {"field": "name", "pattern": "Old"})
    site.rules("patch", {"field": "name", "pattern": ".+", "value": "New"})
    assert issues(site.check(FILE), "patch") == [(3, "name", "Old Mill")]


def test_a_scoped_filter_replaces_only_the_general_one_for_its_field(site):
    declare(site)
    lookups(site, a=1, b=2, c=3, d=4)
    site.resource(FILE, endpoints=ENDPOINT)
    site.rules(
        "filter",
        {"field": "name", "pattern": ".+"},
        {"field": "Site Type", "pattern": "shut"},
        {"field": "Site Type", "pattern": "open", "endpoint": ENDPOINT},
    )
    assert built(site, "SELECT reference FROM places ORDER BY 1") == [("a",), ("c",)]


def test_a_filter_matches_as_python_does(site):
    declare(site)
    site.rules("filter", {"field": "name", "pattern": r"\w+$"})
    assert values(site.check("reference,name\na,m²\nb,m m\n"), "reference") == ["a"]
