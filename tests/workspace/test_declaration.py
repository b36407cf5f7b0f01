import pytest

import headwater

FIELDS = "fields:\n  reference: text\n"
MISTAKES = {
    "empty": ("", 1, "settings"),
    "a list": ("- a\n", 1, "settings"),
    "no fields": ("name: Places\n", 1, "`fields`"),
    "fields as a list": ("name: x\nfields:\n  - reference\n", 2, "name: value"),
    "no reference": ("name: x\nfields:\n  id: text\n", 2, "reference: id"),
    "unknown reference": (FIELDS + "reference: id\n", 3, "'id'"),
    "indentation": (FIELDS + " name: text\n", 3, "indentation"),
    "tab": (FIELDS + "\tname: text\n", 3, "YAML"),
    "repeated key": (FIELDS + "  reference: text\n", 3, "duplicate"),
    "setting": (FIELDS + "date-ordr: day-first\n", 3, "'date-order'"),
    "type": (FIELDS + "  seats: intger\n", 3, "'integer'"),
    "type on its own line": (FIELDS + "  seats:\n    required: true\n    type: intger\n", 5, "'integer'"),
    "field setting": (FIELDS + "  name:\n    requird: true\n", 4, "'required'"),
    "required": (FIELDS + "  name: {required: perhaps}\n", 3, "perhaps"),
    "minimum": (FIELDS + "  seats: {type: integer, minimum: few}\n", 3, "few"),
    "categories as text": (FIELDS + "  kind: {categories: 'park, school'}\n", 3, "categories"),
    "field as a list": (FIELDS + "  kind: [park, pond]\n", 3, "settings"),
    "field name": (FIELDS + "  site name: text\n", 3, "columns: [site name]"),
    "clashing fields": (FIELDS + "  a-b: text\n  a_b: text\n", 4, "'a-b'"),
    "field named entity": (FIELDS + "  entity: text\n", 3, "clash"),
    "x without y": (FIELDS + "  point: {type: point, x: lon}\n", 3, "x and y"),
    "crs": (FIELDS + "crs: EPSG:999999\n", 3, "EPSG:999999"),
    "short bounds": (FIELDS + "bounds: [1, 2, 3]\n", 3, "bounds"),
    "bounds in metres": (FIELDS + "bounds: [0, 0, 700000, 1300000]\n", 3, "degrees"),
    "bounds as a name": (FIELDS + "bounds: Germany\n", 3, "polygon"),
    "date order": (FIELDS + "date-order: dmy\n", 3, "day-first or month-first"),
    "decimal mark": (FIELDS + "decimal-mark: comma\n", 3, '","'),
    "months": (FIELDS + "months: [Jan]\n", 3, "twelve"),
    "encoding": (FIELDS + "encoding: klingon\n", 3, "klingon"),
    "profile": (FIELDS + "profile: englnd\n", 3, "'england'"),
    "collection": (FIELDS + "collection: ../elsewhere\n", 3, "folder"),
    "entities as one number": (FIELDS + "entities: 5\n", 3, "entities"),
}


@pytest.mark.parametrize(("text", "line", "said"), MISTAKES.values(), ids=MISTAKES)
def test_mistake_is_reported_with_its_line(mistake, text, line, said):
    found, message = mistake("datasets/places.yaml", text)
    assert found == line
    assert said in message


@pytest.mark.parametrize("name", ["fact", "Issue", "resource", "two words"])
def test_name_that_a_dataset_cannot_have(site, name):
    site.write(f"datasets/{name}.yaml", FIELDS)
    with pytest.raises(headwater.UsageError, match=name):
        site.api.build(name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_declaration_works_however_it_was_saved(site, encoding):
    site.declare(
        "Date_Order: month-first\r\nfields:\r\n  reference:\r\n"
        "  day: {type: date, columns: [Année]}\r\n".encode(encoding)
    )
    assert site.check("reference,Année\n1,01/02/2020\n").entries["day"].to_list() == ["2020-01-02"]


@pytest.mark.parametrize("words", [["01", "02"], ["1.1", "1.10"], ["true", "false"]], ids=str)
def test_categories_are_taken_as_written(site, words):
    site.declare(f"fields:\n  reference: text\n  kind: {{categories: [{', '.join(words)}]}}\n")
    checked = site.check(f"reference,kind\n1,{words[0]}\n2,{words[1]}\n")
    assert checked.entries["kind"].to_list() == words
    assert checked.issues.filter(field="kind").is_empty()
