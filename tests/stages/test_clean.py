from tests.stages.planning import declare, values


def test_england_blanks_null_words(site):
    declare(site)
    nulls = ["null", "NULL", "<Null>", "na", "NA", "n/a", "N/A", "#N/A", "?", "???", "-", "---", " n/a "]
    words = ["nullah", "Nan", "n/a yet", "?-", "-1", "none", "why?"]
    checked = site.check("reference,name\n" + "".join(f"r,{cell}\n" for cell in nulls + words))
    assert values(checked, "name") == [None] * len(nulls) + words


def test_declared_null_words_are_plain_text_in_any_case(site):
    site.declare("null-words: [n.d.]\nfields: {reference: text, name: text}")
    assert values(site.check("reference,name\na,N.D.\nb,node\nc,NA\n"), "name") == [None, "node", "NA"]


def test_cells_and_headers_are_trimmed(site):
    site.declare("fields: {reference: text, name: text}")
    checked = site.check(' reference , name\n a ,"\tMill Lane\xa0\n"\n')
    assert values(checked, "reference", "name") == [("a", "Mill Lane")]


def test_blank_lines_count_as_lines_but_not_as_entries(site):
    declare(site, "size: integer")
    checked = site.check(',\nreference,size\n , \n"a\nb",x\nn/a,-\nc,y\n')
    found = checked.issues.filter(issue_type="invalid integer")
    assert found.select("line_number", "entry_number").rows() == [(4, 1), (6, 2)]
    assert (checked.lines.lines, checked.lines.blank, checked.lines.entries) == (6, 3, 2)
