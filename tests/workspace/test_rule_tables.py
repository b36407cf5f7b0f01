import pytest

RANGE = "entity-minimum,entity-maximum"
MISTAKES = {
    "missing column": ("column", "column,feild\nTitle,name\n", 1, "feild"),
    "no header": ("column", "Title,name\n", 1, "'column'"),
    "unknown field": ("column", "column,field\nTitle,nmae\n", 2, "'name'"),
    "blank field": ("column", "column,field\nTitle,\n", 2, "blank"),
    "unknown dataset": ("column", "dataset,column,field\nplace,Title,name\n", 2, "'places'"),
    "unquoted comma": ("column", "column,field\nTitle, long,name\n", 2, "quotes"),
    "open quote": ("column", 'column,field\na,name\n"b,name\nc,name\n', 3, "quot"),
    "after blank and broken lines": ("column", 'column,field\n\n"a\nb",name\nc,nmae\n', 5, "nmae"),
    "skip pattern": ("skip", "pattern\n(Total\n", 2, "(Total"),
    "blank skip pattern": ("skip", "dataset,pattern\nplaces,\n", 2, "blank"),
    "filter pattern": ("filter", "field,pattern\nname,[a\n", 2, "[a"),
    "patch pattern": ("patch", "field,pattern,value\nname,*a,b\n", 2, "*a"),
    "patch group": ("patch", "field,pattern,value\nname,(a),\\2\n", 2, "\\2"),
    "patch field": ("patch", "field,pattern,value\nnmae,a,b\n", 2, "'name'"),
    "concat without field": ("concat", "field,fields\n,a;b\n", 2, "blank"),
    "default field": ("default", "field,default-field\nname,note\n", 2, "'notes'"),
    "default value field": ("default-value", "field,value\nnmae,x\n", 2, "'name'"),
    "transform field": ("transform", "field,replacement-field\nname,note\n", 2, "'notes'"),
    "combine field": ("combine", "field,separator\nnmae,;\n", 2, "'name'"),
    "format": ("convert", "format\ncvs\n", 2, "csv"),
    "encoding": ("convert", "encoding\nklingon\n", 2, "klingon"),
    "encoding that is not of text": ("convert", "encoding\nbase64\n", 2, "base64"),
    "separator": ("convert", "separator\n::\n", 2, "one character"),
    "crs": ("convert", "crs\nEPSG:999999\n", 2, "EPSG:999999"),
    "offset": ("lookup-rule", f"offset,{RANGE}\nten,1,9\n", 2, "ten"),
    "backward range": ("entity-organisation", f"{RANGE},organisation\n9,1,local-authority:A\n", 2, "smaller"),
    "status": ("old-entity", "old-entity,status,entity\n1,404,\n", 2, "410"),
    "move to nowhere": ("old-entity", "old-entity,status,entity\n1,301,\n", 2, "blank"),
    "loop": ("old-entity", "old-entity,status,entity\n1,301,2\n2,301,1\n", 2, "loop"),
    "lookup without entity": ("lookup", "prefix,reference\nplaces,1\n", 1, "'entity'"),
    "lookup without reference": ("lookup", "prefix,entity\nplaces,1\n", 1, "'reference'"),
    "lookup entity": ("lookup", "reference,entity\n1,1\n\n2,4.4E+07\n", 4, "4.4E+07"),
    "lookup one or a thousand": ("lookup", "reference,entity\n1,5.000\n", 2, "5.000"),
    "lookup huge entity": ("lookup", f"reference,entity\n1,{'9' * 30}\n", 2, "999"),
    "lookup entry number": ("lookup", "reference,entry-number,entity\n1,first,1\n", 2, "first"),
    "lookup unquoted comma": ("lookup", "reference,entity\n1,a,1\n", 2, "quotes"),
    "lookup open quote": ("lookup", 'reference,entity\n1,1\n"2,2\n3,3\n', 3, "quot"),
    "workbook": ("column", b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xff\xfe", 1, "column"),
}


@pytest.mark.parametrize(("table", "text", "line", "said"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_reported_with_its_line(mistake, table, text, line, said):
    found, message = mistake(f"pipeline/places/{table}.csv", text)
    assert found == line
    assert said in message


@pytest.mark.parametrize(
    ("name", "text", "line", "said"),
    [
        ("organisation.csv", "name\nA\n", 1, "'organisation'"),
        ("organisation.csv", "organisation,entity\na:b,one\n", 2, "one"),
        ("collection/places/resource.csv", "resource,datasets\n../../headwater.toml,places\n", 2, "hash"),
        ("collection/places/resource.csv", "resource,start-date\nabc,01/02/2024\n", 2, "01/02/2024"),
        ("collection/places/old-resource.csv", "old-resource,status\nabc,200\n", 2, "301"),
        ("collection/places/old-resource.csv", "old-resource,status,resource\nabc,301,\n", 2, "blank"),
    ],
)
def test_mistake_in_another_table(mistake, name, text, line, said):
    found, message = mistake(name, text)
    assert found == line
    assert said in message


def test_mistake_leaves_the_last_build_in_place(places, mistake):
    places.api.assign("places")
    places.api.build()
    mistake("pipeline/places/column.csv", "column,field\nTitle,nmae\n")
    assert places.rows("select reference from places") == [("1",)]


def header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


SAVINGS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "upper-case header": header(str.upper),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n,\n"),
    "blank columns": lambda text: text.replace("\n", ",,\n"),
    "sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
}


@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
def test_tables_work_however_they_were_saved(places, saved):
    tables = {
        "column": "column,field\nTitle,name\n",
        "default-value": "field,value\nnotes,Café\n",
        "lookup": "reference,entity\né1,42\n",
    }
    for name, text in tables.items():
        places.write(f"pipeline/places/{name}.csv", saved(text))
    entries = places.check("reference,Title\né1,Mill\n").entries
    assert entries.select("entity", "name", "notes").rows() == [(42, "Mill", "Café")]


@pytest.mark.parametrize("text", ["", "\ufeff\r\n"])
def test_empty_table_has_no_rules(places, text):
    for name in ("column", "patch", "lookup"):
        places.write(f"pipeline/places/{name}.csv", text)
    assert places.api.build()[0].entries == 1
