import pytest

from headwater import HeadwaterError
from tests.stages.planning import A, B, declare, ended, lookups, specify


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site, "size: integer, geometry: multipolygon, point: point")
    lookups(site, a=1, b=2)


def why(site, entity, field):
    site.api.build()
    [explanation] = site.api.why(entity, field)
    return explanation


def test_the_winner_comes_with_its_publisher_file_line_cell_and_rules(site):
    site.rules("column", {"column": "Homes", "field": "size"})
    site.rules(
        "patch", {"field": "name", "pattern": "x"}, {"field": "size", "pattern": "c. (.*)", "value": r"\1"}
    )
    resource = site.resource("reference,Homes\n\nb,1\na,c. 12.0\n", B)
    [won] = why(site, "places:a", "size").candidates
    assert (won.value, won.outcome, won.organisation) == ("12", "won", B)
    assert (won.line, won.column, won.raw) == (4, "Homes", "c. 12.0")
    assert won.file.endswith(resource)
    assert [rule.split()[0] for rule in won.rules] == [
        "pipeline/places/column.csv:2",
        "pipeline/places/patch.csv:3",
    ]


def test_each_loser_says_why_it_lost(site):
    site.rules("entity-organisation", {"entity_minimum": 1, "entity_maximum": 1, "organisation": A})
    site.resource("reference,size,entry-date\na,1,2024\n", B)
    site.resource("reference,size,entry-date\na,2,2020\n", start_date="2023-01-01")
    site.resource("reference,size,entry-date\na,3,2020\na,4,2020\na,5,2019\na,x,2021\na,4.0,2018\n")
    explanation = why(site, 1, "size")
    assert explanation.value == "4"
    assert {candidate.raw: candidate.outcome for candidate in explanation.candidates} == {
        "4": "won",
        "4.0": "agrees",
        "x": "not valid",
        "3": "lost: earlier in the same file",
        "2": "lost: in an older file",
        "5": "lost: older entry-date",
        "1": "lost: not from the entity's authority",
    }


def test_a_withdrawn_value_is_shown(site):
    site.resource("reference,name\na,Mill\n")
    site.resource("reference,name\na,\n", start_date="2024-06-01")
    explanation = why(site, 1, "name")
    assert explanation.value is None
    assert [(c.value, c.outcome.split(":")[0]) for c in explanation.candidates] == [
        (None, "blank"),
        ("Mill", "withdrawn"),
    ]


@pytest.mark.parametrize(
    ("table", "rule"),
    [
        ("default-value", {"value": "Mill"}),
        ("default", {"default_field": "notes"}),
        ("concat", {"fields": "notes"}),
        ("combine", {"separator": ";"}),
    ],
)
def test_the_rule_that_made_a_value_is_cited(site, table, rule):
    site.rules(table, {"field": "name"} | rule)
    site.resource(
        "reference,name,notes\na,Barn,\na,Pond,\n" if table == "combine" else "reference,notes\na,Mill\n"
    )
    assert [rule.split()[0] for rule in why(site, 1, "name").candidates[0].rules] == [
        f"pipeline/places/{table}.csv:2"
    ]


def test_a_renamed_field_leads_back_to_its_first_cell(site):
    (site.root / "datasets/places.yaml").unlink()
    specify(site, Homes=ended("integer"), size="integer")
    site.rules("transform", {"field": "Homes", "replacement_field": "size"})
    site.resource('reference,HOMES\na,"3,514"\n')
    [won] = why(site, 1, "size").candidates
    assert (won.value, won.column, won.raw) == ("3514", "HOMES", "3,514")
    assert [rule.split()[0] for rule in won.rules] == ["pipeline/places/transform.csv:2"]


def test_a_centroid_is_explained(site):
    site.resource('reference,geometry\na,"POLYGON ((-1 52,0 52,0 53,-1 53,-1 52))"\n')
    assert "centroid" in why(site, 1, "point").note


def test_a_moved_entity_leads_to_its_successor_and_a_retired_one_says_so(site):
    site.rules("old-entity", {"old_entity": 1, "status": 301, "entity": 7}, {"old_entity": 2, "status": 410})
    site.resource("reference,name\na,x\nb,x\n")
    explanation = why(site, 1, "reference")
    assert explanation.entity == 7
    assert [rule.split()[0] for rule in explanation.candidates[0].rules] == [
        "pipeline/places/lookup.csv:2",
        "pipeline/places/old-entity.csv:2",
    ]
    with pytest.raises(HeadwaterError, match="retired"):
        site.api.why(2)


def test_with_no_field_every_field_that_has_a_value_is_explained(site):
    site.resource("reference,name\na,Mill\n")
    site.api.build()
    assert {explanation.field: explanation.value for explanation in site.api.why(1)} == {
        "reference": "a",
        "name": "Mill",
        "prefix": "places",
        "organisation": A,
        "entry-date": "2024-01-01",
    }
    with pytest.raises(HeadwaterError, match="99"):
        site.api.why(99)
