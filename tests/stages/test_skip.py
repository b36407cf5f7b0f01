import pytest

from tests.stages.planning import ENDPOINT, built, declare, issues, lookups, values


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("b,", "ac"),
        ("B,", "abc"),
        ("Two", "abc"),
        (".*Two", "ac"),
        ("b,Two,x$", "ac"),
        ("c,,y", "ab"),
        ("a,|c,", "b"),
        ("(?!reference|b)", "b"),
    ],
)
def test_a_pattern_matches_the_start_of_the_cleaned_cells_joined_by_commas(site, pattern, left):
    declare(site)
    site.rules("skip", {"dataset": "places", "pattern": pattern})
    checked = site.check("reference;name;notes\na;One;x\nb; Two ;x\nc;n/a;y\n")
    assert values(checked, "reference") == list(left)
    assert checked.lines.skipped == 3 - len(left)


def test_the_first_line_left_is_the_header_and_entries_count_from_it(site):
    declare(site, "size: integer")
    site.rules("skip", {"pattern": "name,notes"}, {"pattern": "example"})
    checked = site.check("name,notes\nreference,size\nexample,1\na,x\n")
    assert issues(checked, "invalid integer") == [(1, "size", "x")]
    assert checked.line_numbers.to_list() == [4]


def test_general_and_scoped_rows_all_apply(site):
    declare(site)
    lookups(site, a=1, b=2, c=3, d=4)
    own = site.resource("reference,name\na,1\nb,2\nc,3\nd,4\n", endpoints=ENDPOINT)
    scopes = {"a": {}, "b": {"endpoint": ENDPOINT}, "c": {"resource": own}, "d": {"resource": "f" * 64}}
    site.rules("skip", *({"pattern": pattern} | scope for pattern, scope in scopes.items()))
    assert built(site, "SELECT reference FROM places") == [("d",)]


def test_a_rule_table_of_one_column_may_hold_a_bar(site):
    declare(site)
    site.write("pipeline/places/skip.csv", "pattern\na|c\n")
    assert values(site.check("reference,name\na,x\nb,x\nc,x\n"), "reference") == ["b"]
