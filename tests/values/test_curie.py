from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_a_curie_needs_something_on_each_side_of_its_colon(site, profile):
    table = kept("local-authority:ABC", "plan:20/001:A", "ABC") | refused(
        "invalid CURIE", ":ABC", "plan:", ":"
    )
    assert harmonised(site, "curie", table, profile) == table
