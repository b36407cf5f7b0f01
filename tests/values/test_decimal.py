from decimal import ROUND_HALF_EVEN, Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.values.cells import ENGLAND, both_profiles, harmonised, kept, refused


def plain(number):
    return format(number.normalize(), "f") if number else "0"


@both_profiles
def test_numbers_lose_needless_zeros_and_thousands_commas(site, profile):
    table = kept("0", "100", "0.25", "123456789012345678.5") | {
        "1.50": "1.5",
        "100.00": "100",
        ".5": "0.5",
        "5.": "5",
        "007.5": "7.5",
        "1,234.5": "1234.5",
        "1,234,567": "1234567",
        "1.5E3": "1500",
        "2e-3": "0.002",
    }
    assert harmonised(site, "decimal", table, profile) == table


@both_profiles
def test_anything_else_is_invalid(site, profile):
    table = refused("invalid decimal", "abc", "1.2.3", "1,2,3", "0.5 ha", "NaN", "Infinity", "1/2", ".", "5%")
    assert harmonised(site, "decimal", table, profile) == table


def test_england_rounds_half_to_even_and_drops_pound_signs(site):
    table = refused("too small", "-0.1", "-£5") | {
        "0.0000005": "0",
        "0.0000015": "0.000002",
        "0.0000025": "0.000002",
        "0.00000250001": "0.000003",
        "9.9999995": "10",
        "£1,250.50": "1250.5",
        "£ 5": "5",
        "12.5,": "12.5",
        "1,234": "1234",
        "1.234": "1.234",
        "0,5": "0.5",
        "0,125": "0.125",
        "12,34": "12.34",
    }
    assert harmonised(site, "decimal", table, ENGLAND) == table


@pytest.mark.parametrize(
    ("declared", "table"),
    [
        ("", {"0,5": "0.5", "1,234": "1.234", "1.234": "1234", "1.234,5": "1234.5"}),
        ("", {"0.5": "0.5", "1,234": "1234", "1.234": "1.234"}),
        ("", refused("ambiguous number", "1,234")),
        ('decimal-mark: ","', {"1,234": "1.234", "1.234": "1234"}),
        ('decimal-mark: "."', {"1,234": "1234", "1.234": "1.234"}),
    ],
    ids=["comma proved", "point proved", "no proof", "comma declared", "point declared"],
)
def test_the_column_settles_the_decimal_mark(site, declared, table):
    assert harmonised(site, "decimal", table, declared, separator=";") == table


def digits(places):
    return st.lists(st.decimals(-(10**9), 10**9, places=places), min_size=30, max_size=60)


@settings(max_examples=6)
@given(st.one_of(digits(7), digits(12)))
def test_england_rounds_as_pythons_decimal_does(site, numbers):
    step = Decimal("0.000001")
    table = {f"{n:f}": plain(n.quantize(step, ROUND_HALF_EVEN)) for n in map(abs, numbers)}
    assert harmonised(site, "decimal", table, ENGLAND) == table


@settings(max_examples=5)
@given(digits(15))
def test_the_base_profile_keeps_every_digit_and_sign(site, numbers):
    table = {f"{n:f}": plain(n) for n in numbers}
    assert harmonised(site, "decimal", table) == table


def test_a_true_number_keeps_its_point_where_commas_are_the_custom(site):
    site.declare('decimal-mark: ","\nfields: {reference: text, size: decimal}')
    checked = site.check('[{"reference": "a", "size": 1.234}, {"reference": "b", "size": "1,234"}]')
    assert checked.entries["size"].to_list() == ["1.234", "1.234"]
