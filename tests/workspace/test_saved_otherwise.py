"""Files as spreadsheets, Windows and web pages leave them give the values that were meant."""

from datetime import date

import pytest

import headwater
from headwater.workspace import yaml
from headwater.workspace.cells import whole_number
from headwater.workspace.folder import WorkspaceFolder


def opened(site):
    return WorkspaceFolder(site.root, date(2025, 6, 1))


@pytest.mark.parametrize("text", ["1001", "1001.00", "1,001", "1.001", "1\xa0001", "1.001E+03", "１００１"])
def test_whole_numbers(text):
    assert whole_number(text) == 1001


@pytest.mark.parametrize("text", ["5.000", "5,000", "4.4E+07", "1,001.5", "10,01", "1.001,001", "²"])
def test_numbers_that_are_not_sure(text):
    assert whole_number(text) is None


@pytest.mark.parametrize(
    "days",
    [
        ("01/02/2024 09:00", "31/01/2024"),
        ("2/1/2024", "1/31/2024"),
        ("1 Feb 2024", "31.01.2024"),
        ("2024/02/01", "45322"),
    ],
)
def test_a_log_whose_dates_were_spelt_again_keeps_its_order(site, days):
    site.write("collection/a/log.csv", "endpoint,resource,entry-date\ne,new,{}\ne,old,{}\n".format(*days))
    found = [(one.hash, one.start_date, one.end_date) for one in opened(site).collection("a").resources]
    assert found == [("old", "2024-01-31", "2024-01-31"), ("new", "2024-02-01", "")]


def test_a_source_ends_on_its_day(site):
    site.write("collection/a/source.csv", "endpoint,end-date\npast,31/01/2024\nfuture,01/02/2030\n")
    collection = opened(site).collection("a")
    assert [collection.has_ended(name, "2025-06-01") for name in ("past", "future")] == [True, False]


def test_a_specified_field_ends_on_its_day(site):
    site.write("specification/dataset.csv", "dataset\npark\n")
    site.write("specification/dataset-field.csv", "dataset,field\nPark,old\npark,new\n")
    site.write(
        "specification/field.csv", "field,datatype,end-date\nold,string,31/1/2021\nnew,string,1/2/2030"
    )
    fields = opened(site).dataset("park").fields
    assert [fields[name].published for name in ("old", "new")] == [False, True]


@pytest.mark.parametrize(
    ("name", "text", "line", "said"),
    [
        ("pipeline/places/column.csv", "endpiont,column,field\nabc,Title,name\n", 1, "'endpoint'"),
        ("pipeline/places/lookup.csv", "organization,reference,entity\na:b,1,1\n", 1, "'organisation'"),
        ("pipeline/places/lookup-rule.csv", "offset,entity-minimum,entity-maximum\n5.000,1,9", 2, "5.000"),
        ("collection/places/source.csv", "endpoint,end-date\ne,01/02/2024\n", 2, "either of two"),
        ("datasets/places.yaml", "fields:\n\treference: text\n", 2, "not tabs"),
        ("datasets/places.yaml", "fields: {reference: text}\nname: !New places\n", 2, "quotes"),
        ("datasets/places.yaml", "date_order: day-first\nDate order: month-first\n", 2, "duplicate"),
        ("datasets/places.yaml", "fields:\n  reference: {minimum: nan}\n", 2, "range"),
        ("datasets/places.yaml", 'fields: {reference: text}\ncrs: "\\0"\n', 2, "zero byte"),
        ("datasets/places.yaml", "fields: {reference: text}\ncrs: ²\n", 2, "CRS"),
        ("datasets/places.yaml", "# Ours\nname: a\x1b\n", 2, "YAML"),
        ("headwater.toml", "[connections.a]\nurl = ''\n[server]\nurl = 5\n", 4, "url"),
        ("headwater.toml", "\ncache = 'a", 2, "TOML"),
        ("headwater.toml", "cache = " + "[" * 3000, None, "nested"),
    ],
    ids=lambda given: str(given)[:30],
)
def test_what_cannot_be_read_surely_is_refused(mistake, name, text, line, said):
    found, message = mistake(name, text)
    assert (found, said in message) == (line, True)


@pytest.mark.parametrize(
    "text",
    [
        "\n[geometry]\nplaces = -1",
        "[[pairs]]\nx = 'a'\ntemplate = '{}'\ny = 'b'\npoint = 'c'",
        "\n\nencodings = []",
    ],
)
def test_a_profile_that_could_not_be_applied(places, mistake, text):
    places.write("headwater.toml", "profile = 'ours'")
    assert mistake("profiles/ours.toml", text)[0] == 3


def test_parameters_that_are_nested_without_end(site):
    site.write("collection/a/endpoint.csv", "endpoint,endpoint-url,parameters\n,file:a," + "[" * 3000)
    with pytest.raises(headwater.ConfigError, match=r"endpoint\.csv:2: parameters is not a JSON object"):
        site.api.status()


def test_a_profiles_pair_needs_no_point_in_the_dataset(site):
    site.declare("profile: england\nfields: {reference: text, GeoX: longitude, GeoY: latitude}")
    assert site.check("reference,GeoX,GeoY\n1,-1.5,52\n").entries["GeoX"].to_list() == ["-1.5"]


def test_names_in_another_letter_case_still_apply(site):
    site.declare("fields: {reference: text, name: text}")
    site.resource("reference,name\n1,Mill\n2,Barn\n")
    site.write("pipeline/places/filter.csv", "```csv\nfield,pattern\nNAME,Mill\n```\n")
    site.api.assign("places")
    site.api.build()
    assert site.rows("select name from places") == [("Mill",)]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_settings_however_they_were_saved(site, encoding):
    site.write("headwater.toml", '[server]\r\ntitle =\xa0"Café"\rport = "8080"\r\n'.encode(encoding))
    site.api.add_connection("local", "sqlite:///a.sqlite3")
    settings = opened(site).settings
    assert (settings.server.title, settings.server.port, *settings.connections) == ("Café", 8080, "local")


def test_yaml_from_a_web_page_or_a_json_writer():
    text = 'a: &usual\n\xa0\xa0b:\xa0one\xa0two\n\xa0\xa0c: "\\ud83d\\ude00"\nd: {<<: *usual, b: own}\n'
    assert yaml.plain(yaml.parse(text, "", "")) == {
        "a": {"b": "one\xa0two", "c": "😀"},
        "d": {"b": "own", "c": "😀"},
    }


def test_a_misspelt_inner_setting_is_blamed_on_its_own_line(site):
    stage = "type: http\n    url: http://localhost\n    paging:\n      type: cursor\n      nxt: a\n"
    site.write("flows/a.yaml", f"stages:\n  in:\n    {stage}")
    with pytest.raises(headwater.ConfigError, match=r"a\.yaml:7: .*Did you mean 'next'"):
        site.api.preview("a")
