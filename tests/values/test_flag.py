from tests.values.cells import ENGLAND, both_profiles, harmonised, refused


@both_profiles
def test_yes_and_no_are_read_in_any_case(site, profile):
    table = dict.fromkeys(["yes", "YES", "Y", "y"], "yes") | dict.fromkeys(["no", "No", "N", "n"], "no")
    table |= refused("invalid flag", "maybe", "yes please", "ye", "2")
    assert harmonised(site, "flag", table, profile) == table


def test_only_the_base_profile_reads_booleans(site):
    table = {"TRUE": "yes", "false": "no", "1": "yes", "0": "no"}
    assert harmonised(site, "flag", table) == table
    assert harmonised(site, "flag", table, ENGLAND) == refused("invalid flag", *table)


def test_declared_words_add_to_the_usual_ones(site):
    table = {"OUI": "yes", "non": "no", "y": "yes"}
    assert harmonised(site, "flag", table, "yes-words: [oui]\nno-words: [Non]") == table
