from tests.stages.planning import B, built, declare, issues, lookups, values


def defaults(site, *pairs):
    site.rules("default", *({"field": field, "default_field": source} for field, source in pairs))


def test_every_row_for_a_field_applies_in_table_order(site):
    declare(site, "label: text")
    defaults(site, ("name", "notes"), ("name", "label"))
    checked = site.check("reference,name,notes,label\na,own,n,l\nb,,n,l\nc,,,l\nd,,,\n")
    assert values(checked, "name") == ["own", "n", "l", None]
    assert [entry for entry, *_ in issues(checked, "default-field")] == [2, 3]


def test_a_row_sees_what_earlier_rows_filled_but_not_later_ones(site):
    declare(site, "label: text")
    defaults(site, ("label", "notes"), ("notes", "reference"), ("name", "notes"))
    assert values(site.check("reference,x\na,b\n"), "label", "notes", "name") == [(None, "a", "a")]


def test_a_default_value_fills_what_default_fields_left_blank(site):
    declare(site)
    defaults(site, ("name", "notes"))
    site.rules("default-value", {"field": "name", "value": "Unnamed"})
    checked = site.check("reference,name,notes\na,own,n\nb,,n\nc,,\n")
    assert values(checked, "name") == ["own", "n", "Unnamed"]
    assert issues(checked, "default-value") == [(3, "name", "Unnamed")]


def test_a_value_that_failed_is_filled(site):
    declare(site, "size: integer")
    site.rules("default-value", {"field": "size", "value": "0"})
    assert values(site.check("reference,size\na,many\n"), "size") == ["0"]


def test_a_required_field_is_missing_only_when_blank_before_harmonising(site):
    declare(site, "size: {type: integer, required: true}")
    site.rules("default-value", {"field": "size", "value": "0"})
    assert [i[:2] for i in issues(site.check("reference,size\na,many\nb,\n"), "missing value")] == [
        (2, "size")
    ]
    assert issues(site.check("reference,name\na,b\n"), "missing value") == []


def test_organisation_and_entry_date_default_silently(site):
    declare(site)
    lookups(site, a=1)
    site.resource("reference,name\na,Mill\n", B, start_date="2023-04-05")
    assert built(site, "SELECT organisation, entry_date::text FROM places") == [(B, "2023-04-05")]
    assert site.rows("SELECT issue_type FROM issue") == []
