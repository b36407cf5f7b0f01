from tests.stages.planning import declare, values


def test_non_blank_cells_are_joined_in_the_order_of_the_rule(site):
    declare(site)
    site.rules("concat", {"field": "name", "fields": "Street;Absent;Town", "separator": ", "})
    checked = site.check("reference,Town,Street\na,Ely,High St\nb,Ely,n/a\nc,,\n")
    assert values(checked, "name") == ["High St, Ely", "Ely", None]


def test_the_fields_own_value_comes_first(site):
    declare(site)
    site.rules("concat", {"field": "name", "fields": "Town", "separator": "/"})
    assert values(site.check("reference,Town,name\na,Ely,Mill\nb,Ely,\n"), "name") == ["Mill/Ely", "Ely"]


def test_prepend_and_append_surround_the_result(site):
    declare(site, "point: point")
    site.rules(
        "concat", {"field": "point", "fields": "x;y", "separator": " ", "prepend": "POINT(", "append": ")"}
    )
    assert values(site.check("reference,x,y\na,-1,52\n"), "point") == ["POINT (-1.000000 52.000000)"]


def test_an_exact_header_comes_before_a_folded_one(site):
    declare(site)
    site.rules("concat", {"field": "name", "fields": "Town;Street", "separator": "/"})
    assert values(site.check("reference,Town,TOWN,STREET\na,exact,other,folded\n"), "name") == [
        "exact/folded"
    ]


def test_the_result_is_a_column_mapped_like_any_other(site):
    declare(site)
    site.rules("concat", {"field": "Address", "fields": "x;y", "separator": "-"})
    site.rules("column", {"column": "address", "field": "notes"})
    assert values(site.check("reference,x,y\na,1,2\n"), "notes") == ["1-2"]


def test_the_column_is_made_even_when_the_file_has_none_of_its_parts(site):
    declare(site)
    site.rules("concat", {"field": "name", "fields": "x;y"})
    site.rules("filter", {"field": "name", "pattern": ".+"})
    checked = site.check("reference,notes\na,b\n")
    assert (checked.entries.height, checked.lines.filtered) == (0, 1)
