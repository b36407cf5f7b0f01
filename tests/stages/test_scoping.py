import pytest

from tests.stages.planning import ENDPOINT, built, declare, lookups, values


@pytest.mark.parametrize(
    ("table", "rule", "column"),
    [
        ("default-value", {"field": "name"}, "value"),
        ("patch", {"field": "name", "pattern": "^$"}, "value"),
        ("column", {"field": "name"}, "column"),
        ("concat", {"field": "name"}, "fields"),
        ("default", {"field": "name"}, "default_field"),
    ],
)
def test_a_resource_row_replaces_an_endpoint_row_and_that_a_general_one(site, table, rule, column):
    declare(site, "g: text, e: text, r: text")
    lookups(site, a=1, b=2, c=3)
    site.resource("reference,name,g,e,r\na,,g,e,r\n")
    site.resource("reference,name,g,e,r\nb,,g,e,r\n", endpoints=ENDPOINT)
    own = site.resource("reference,name,g,e,r\nc,,g,e,r\n", endpoints=f"{'d' * 64};{ENDPOINT}")
    site.rules(
        table,
        rule | {column: "r", "resource": own, "endpoint": ENDPOINT},
        rule | {column: "e", "endpoint": ENDPOINT},
        rule | {column: "g"},
    )
    assert built(site, "SELECT name FROM places ORDER BY entity") == [("g",), ("e",), ("r",)]


def test_column_rules_are_keyed_by_their_folded_column(site):
    declare(site)
    site.rules(
        "column",
        {"column": "TITLE", "field": "notes", "endpoint": ENDPOINT},
        {"column": "title", "field": "name"},
    )
    lookups(site, a=1)
    site.resource("reference,Title\na,Mill\n", endpoints=ENDPOINT)
    assert built(site, "SELECT name, notes FROM places") == [(None, "Mill")]


@pytest.mark.parametrize("column", ["dataset", "pipeline"])
def test_a_row_applies_when_its_dataset_is_blank_or_matches_whatever_its_dates(site, column):
    declare(site, "label: text")
    site.write("datasets/trees.yaml", "collection: places\nfields: {reference: text, label: text}")
    site.rules(
        "default-value",
        {column: "", "field": "name", "value": "all", "end_date": "2001-01-01"},
        {column: "places", "field": "notes", "value": "own", "start_date": "2999-01-01"},
        {column: "trees", "field": "label", "value": "other"},
    )
    assert values(site.check("reference,x\na,b\n"), "name", "notes", "label") == [("all", "own", None)]
