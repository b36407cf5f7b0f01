import pytest

from tests.values.cells import ENGLAND, both_profiles, harmonised, kept, refused


@both_profiles
def test_whole_numbers_are_read(site, profile):
    table = kept("0", "12", "9007199254740993", "9223372036854775807") | {
        "12.0": "12",
        "12.000000": "12",
        "100.0": "100",
        "0.0": "0",
        "007": "7",
        "+5": "5",
        "-0": "0",
        "3,514": "3514",
        "1,234,567": "1234567",
        "3,514.0": "3514",
    }
    assert harmonised(site, "integer", table, profile) == table


@both_profiles
def test_anything_else_is_invalid(site, profile):
    table = refused(
        "invalid integer", "12.5", "0,5", "1,2,3", "12,34", "ten", "12 homes", "5-10", "0x10", "inf", "1 2"
    )
    assert harmonised(site, "integer", table, profile) == table


def test_only_england_refuses_negatives(site):
    assert harmonised(site, "integer", ["-1"], ENGLAND) == refused("too small", "-1")
    assert harmonised(site, "integer", ["-1", "-3,514"]) == {"-1": "-1", "-3,514": "-3514"}


def test_a_declared_range_includes_its_ends(site):
    table = kept("1", "10") | refused("too small", "0") | refused("too large", "11")
    assert harmonised(site, "{type: integer, minimum: 1, maximum: 10}", table) == table


@pytest.mark.parametrize("name", ["value", "field"])
def test_a_number_may_have_any_name(site, name):
    site.declare(f"fields: {{reference: text, {name}: integer}}")
    assert site.check(f"reference,{name}\na,1\n").entries[name].to_list() == ["1"]


def test_one_bad_cell_does_not_change_englands_integers(site):
    table = {"3,514": "3514", "12.000": "12"} | refused("invalid integer", "0,5")
    assert harmonised(site, "integer", table, ENGLAND, separator=";") == table
