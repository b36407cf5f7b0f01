from tests.stages.planning import declare, values


def test_of_two_equal_names_the_later_wins(site):
    declare(site)
    assert values(site.check("name,reference,name\nFirst,a,Second\nFirst,b,\n"), "name") == ["Second", None]


def test_a_title_above_the_header_is_passed_over(site):
    declare(site)
    checked = site.check("Register of places,\nUpdated,2024\n\nReference,Name\na,Mill\n")
    assert values(checked, "reference", "name") == [("a", "Mill")]
    assert checked.line_numbers.to_list() == [5]


def test_a_later_header_may_name_its_fields_through_rules(site):
    declare(site)
    site.rules("column", {"column": "Code", "field": "reference"}, {"column": "Title", "field": "name"})
    assert values(site.check("Register,\nCode,Title\na,Mill\n"), "reference", "name") == [("a", "Mill")]


def test_a_file_that_names_no_field_is_reported(site):
    declare(site)
    assert "x, y" in site.check("x,y\n1,2\n").problem


def test_a_last_row_of_totals_is_left_out_with_an_issue(site):
    declare(site, "size: integer")
    checked = site.check("reference,name,size\na,Mill,1\nb,Barn,2\nTotal,,3\n")
    assert values(checked, "reference") == ["a", "b"]
    assert checked.issues.filter(issue_type="footer line")["line_number"].to_list() == [4]


def test_a_last_row_whose_name_starts_with_total_is_data(site):
    declare(site, "size: integer")
    checked = site.check("reference,name,size\na,Mill,1\nb,Barn,2\nc,Total Garage,3\n")
    assert values(checked, "reference") == ["a", "b", "c"]


def test_a_first_line_that_names_a_field_stays_the_header(site):
    declare(site)
    checked = site.check("reference,other,another\na,name,notes\nb,x,y\n")
    assert values(checked, "reference") == ["a", "b"]
