import json

import polars as pl
import pytest

from headwater import UsageError
from headwater.datasets.duplicates import matching_shapes
from headwater.datasets.groups import unambiguous
from tests.datasets.shapes import areas, declare_areas, square
from tests.stages.planning import A, B, declare, lookups


@pytest.mark.parametrize(
    ("one", "other", "match"),
    [
        (square(0), square(0), "complete"),
        (square(0), square(0.04), "complete"),
        (square(0), square(0.06), None),
        (square(0), square(1), None),
        (square(0), square(0.2, 0.5), "single"),
        (square(0), "POLYGON ((0 0,1 1,1 0,0 0.8,0 0))", "single"),
        (square(0), "POINT (0.5 0.5)", None),
        ("POINT (1 2)", "POINT (1.0 2.0)", "complete"),
        ("POINT (1 2)", "POINT (1 2.000001)", None),
        ("LINESTRING (0 0,1 1)", "LINESTRING (1 1,0 0)", "complete"),
        ("LINESTRING (0 0,1 1)", "LINESTRING (0 1,1 0)", None),
        (None, None, None),
        ("", "", None),
    ],
)
def test_when_shapes_match(one, other, match):
    found = matching_shapes(pl.Series([7, 3]), pl.Series([one, other]))
    assert found.rows() == ([(3, 7, match)] if match else [])


def test_no_shapes_have_no_matches():
    assert matching_shapes(pl.Series(dtype=pl.Int64), pl.Series(dtype=pl.String)).is_empty()


def test_a_chain_of_matches_is_no_group():
    pairs = [(1, 2), (2, 3), (4, 5), (6, 7), (7, 8), (6, 8), (10, 11), (10, 12)]
    groups = unambiguous(pl.DataFrame(pairs, ["entity", "other"], orient="row"))
    assert sorted(groups.rows()) == [(4, 4), (5, 4), (6, 6), (7, 6), (8, 6)]


@pytest.fixture
def overlapping(site):
    declare_areas(site)
    lookups(site, a=100, b=101, c=102, d=103, e=104, f=105, g=106, h=107)
    site.rules("entity-organisation", {"entity_minimum": 101, "entity_maximum": 101, "organisation": B})
    twins = ("g", "Twin", square(15)), ("h", "Twin", square(15))
    site.resource(areas(("a", "Quay", square(0)), ("c", "Mill", square(5)), ("e", "Park", square(9)), *twins))
    site.resource(
        areas(("b", "quay", square(0.01)), ("d", "Mill", square(5, 0.5)), ("f", "Wood", square(9))), B
    )
    site.api.build()
    return site


def test_only_a_complete_match_of_one_name_in_different_files_is_sure(overlapping):
    found = overlapping.api.duplicates("places")
    assert found.select("entity", "other", "match", "overlap", "other_overlap", "keep", "sure").rows() == [
        (100, 101, "complete", 0.99, 0.99, 101, True),
        (102, 103, "single", 0.25, 1, 102, False),
        (104, 105, "complete", 1, 1, 104, False),
        (106, 107, "complete", 1, 1, 106, False),
    ]


def test_the_command_describes_both_entities(overlapping):
    run = overlapping.run("duplicates", "places", "--format", "json")
    first = json.loads(run.stdout.splitlines()[0])
    described = [
        first[side + name] for side in ("", "other_") for name in ("organisation", "reference", "name")
    ]
    assert described == [A, "a", "Quay", B, "b", "quay"]
    assert "4 pairs, 1 sure" in run.stderr


def test_a_dataset_must_be_built_and_have_geometry(site):
    declare(site)
    site.resource("reference,name\na,x\n")
    with pytest.raises(UsageError, match="headwater build places"):
        site.api.duplicates("places")
    site.api.build()
    with pytest.raises(UsageError, match="no geometry"):
        site.api.duplicates("places")


def test_a_dataset_with_no_entities_has_no_duplicates(site):
    declare_areas(site)
    site.resource(areas(("a", "Quay", square(0))))
    site.api.build()
    assert site.api.duplicates("places").is_empty()
    assert not site.api.merge("places").written
