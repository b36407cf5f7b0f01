import pytest

from tests.values.cells import ENGLAND, harmonised, kept, refused

pytestmark = pytest.mark.parametrize("datatype", ["latitude", "longitude"])


def test_england_rounds_to_six_places_and_allows_negatives(site, datatype):
    table = refused("invalid decimal", "north", "51.5.1") | {
        "-3.5312847": "-3.531285",
        "-1.0000005": "-1",
        "-1.0000015": "-1.000002",
        "-0.0000001": "0",
        "51.500000": "51.5",
        "51.5,": "51.5",
        "-0,5": "-0.5",
        "1,000": (None, "too large"),
    }
    assert harmonised(site, datatype, table, ENGLAND) == table


def test_the_base_profile_keeps_every_place(site, datatype):
    table = kept("-3.5312847", "51.123456789012345", "0.00000001", "1.234")
    assert harmonised(site, datatype, table) == table


def test_a_coordinate_is_not_money(site, datatype):
    assert harmonised(site, datatype, ["£1.5"], ENGLAND) == refused("invalid decimal", "£1.5")
