from tests.values.cells import both_profiles, harmonised


@both_profiles
def test_categories_match_in_any_case_with_a_space_for_a_hyphen(site, profile):
    table = {
        "not-owned": "not-owned",
        "Not Owned": "not-owned",
        "mixed": "Mixed",
        "2": "2",
        "MIXED; not owned": "Mixed;not-owned",
        "notowned": ("notowned", "invalid category value"),
        "mixed;leased": ("Mixed;leased", "invalid category value"),
        "": None,
    }
    assert harmonised(site, "{categories: [not-owned, Mixed, 2]}", table, profile) == table
