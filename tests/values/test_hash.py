from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_a_hash_is_hexadecimal_in_lower_case(site, profile):
    table = kept("0" * 64, "00e12345", "sha256:ab12") | {"AB12": "ab12"}
    table |= refused("invalid hash", "xyz", "ab 12", "sha256:")
    assert harmonised(site, "hash", table, profile) == table
