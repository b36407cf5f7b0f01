import pytest

from tests.stages.planning import built, declare, lookups, values


@pytest.mark.parametrize(
    ("rules", "cells", "name", "notes"),
    [
        pytest.param({}, ["NAME", "No tes*"], "NAME", "No tes*", id="headers are folded"),
        pytest.param({"site-name": "name"}, ["Site_Name (!)"], "Site_Name (!)", None, id="rules are folded"),
        pytest.param({"site-name": "name"}, ["SiteName"], None, None, id="a hyphen counts"),
        pytest.param({"name": "IGNORE"}, ["Name", "notes"], None, "notes", id="IGNORE drops"),
        pytest.param({"name": "notes"}, ["name"], None, "name", id="a rule beats the header's own name"),
        pytest.param({"name": "notes", "notes": "name"}, ["name", "notes"], "notes", "name", id="a swap"),
        pytest.param({"title": "name"}, ["title", "Name"], "title", None, id="a matched rule blocks"),
        pytest.param({"title": "name"}, ["Name"], "Name", None, id="an unmatched rule does not"),
        pytest.param({"z": "name", "b": "name"}, ["z", "b"], "z", None, id="the last ruled header, sorted"),
        pytest.param({"z": "name", "b": "name"}, ["b", "Z"], "b", None, id="sorted as written"),
        pytest.param({}, ["name", "NAME"], "name", None, id="the last unruled header, sorted"),
    ],
)
def test_which_column_gives_a_field(site, rules, cells, name, notes):
    declare(site)
    if rules:
        site.rules("column", *({"column": column, "field": field} for column, field in rules.items()))
    line = ",".join(cells)
    assert values(site.check(f"reference,{line}\na,{line}\n"), "name", "notes") == [(name, notes)]


def test_a_rule_to_a_field_with_capitals_blocks_nothing(site):
    declare(site, "Size: text")
    site.rules("column", {"column": "z", "field": "Size"})
    assert values(site.check("reference,Size,z\na,unruled,ruled\n"), "Size") == ["unruled"]


def test_a_scoped_rule_drops_the_general_ones_for_its_field(site):
    declare(site)
    lookups(site, a=1, b=2)
    own = site.resource("reference,label,title\na,Label,Title\n")
    site.resource("reference,label,title\nb,Label,Title\n")
    site.rules(
        "column", {"column": "title", "field": "name"}, {"column": "label", "field": "name", "resource": own}
    )
    assert built(site, "SELECT name FROM places ORDER BY entity") == [("Label",), ("Title",)]


def test_a_spaced_header_maps_only_when_nothing_else_does(site):
    declare(site, "start-date: date")
    assert values(site.check("reference,Start Date\na,2020\n"), "start-date") == ["2020-01-01"]
    assert values(site.check("reference,START_DATE,start date\na,2021,2020\n"), "start-date") == [
        "2021-01-01"
    ]


def test_the_base_profile_tells_other_alphabets_apart(site):
    site.declare("fields: {reference: text, name: {columns: [名前]}, notes: {columns: [備考]}}")
    assert values(site.check("reference,名前,備考\na,b,c\n"), "name", "notes") == [("b", "c")]
