from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_a_pattern_is_a_python_regular_expression(site, profile):
    table = kept(r"^\d+$", "(?<!a)b(?=c)", r"(a)\1", '"a  b"') | refused(
        "invalid pattern", "(", "[a", "*a", "a{2,1}"
    )
    assert harmonised(site, "pattern", table, profile) == table


def test_a_pattern_that_python_warns_about_is_kept_quietly(site):
    assert harmonised(site, "pattern", ["[[a]"]) == kept("[[a]")
