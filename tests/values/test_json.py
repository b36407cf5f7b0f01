from tests.values.cells import both_profiles, harmonised, kept, refused


@both_profiles
def test_json_loses_only_the_space_between_tokens(site, profile):
    table = kept('{"b":1.10,"a":12345678901234567890123}', '"a  b"', '["é"]', "true")
    table |= {'{ "a": [1, 2],\n "b": null }': '{"a":[1,2],"b":null}'}
    table |= refused("invalid JSON", "{'a': 1}", "[1,]", "{", "[1] [2]", "NaN")
    assert harmonised(site, "json", table, profile) == table
