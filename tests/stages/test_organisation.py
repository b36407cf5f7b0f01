from tests.stages.planning import A, B, issues, specify, values

URI = "http://opendatacommunities.org/id/district-council/ashby"


def test_every_listed_spelling_resolves_and_no_other(site):
    specify(site, organisation="curie")
    row = {
        "organisation": A,
        "entity": 1,
        "opendatacommunities_uri": URI,
        "statistical_geography": "E07000001",
    }
    site.table("organisation.csv", [row, {"organisation": B, "entity": 2}])
    known = [
        *(A, A.upper(), "local-authority-eng:a", URI, URI.upper(), "Ashby", "e07000001"),
        *(URI.replace("http", "https"), URI.replace("/id/", "/doc/")),
        URI.replace("http", "https").replace("/id/", "/doc/"),
        "http://opendatacommunities.org/id/geography/administration/nmd/E07000001",
    ]
    unknown = ["local-authority:Z", "A", URI + "-de-la-zouch", "http://example.org/E07000001"]
    checked = site.check("reference,organisation\n" + "".join(f"r,{cell}\n" for cell in known + unknown))
    assert values(checked, "organisation") == [A] * len(known) + [None] * len(unknown)
    assert [value for *_, value in issues(checked, "invalid organisation")] == unknown


def test_only_a_blank_cell_takes_the_resources_organisation(site):
    specify(site, organisation="curie")
    checked = site.check(f"reference,organisation\na,\nb,{B}\nc,nobody\n", organisation=A)
    assert values(checked, "organisation") == [A, B, None]
