"""The real command. Each run costs half a second, so each test looks at several things."""

import csv
import io
import json
import shlex

import pytest

FILE = "id,name,opening date,longitude,latitude\n007,Café,2020-02-01,-3.5312847,50.7\n8,NA,soon,1,2\n"


def done(result):
    assert result.returncode == 0, result.stderr
    return result


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def records(result):
    return list(csv.DictReader(io.StringIO(done(result).stdout)))


def objects(result):
    return [json.loads(line) for line in done(result).stdout.splitlines()]


@pytest.fixture
def places(site):
    site.declare(
        "reference: id\nfields: {id: text, name: text, opened: {type: date, columns: [opening date]}}"
    )
    return site


def test_demo_shows_a_result_and_its_suggestions_work(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = done(site.run("demo", tmp_path / "a demo"))
    assert "species" in shown.stdout
    suggested = [
        shlex.split(line)[1:] for line in shown.stderr.splitlines() if line.startswith("  headwater ")
    ]
    assert suggested
    for arguments in suggested:
        done(site.run(*arguments))


def test_from_init_to_export(site, tmp_path):
    site.root = tmp_path / "new"
    (file := tmp_path / "places.csv").write_text(FILE, encoding="utf-8")
    for command in (
        ["init"],
        ["add", file, "--dataset", "example", "--organisation", "council:ABC", "--licence", "CC0", "--yes"],
        ["assign", "example", "--yes"],
        ["build"],
        ["export", "example", "--to", tmp_path / "out", "--format", "geojson"],
    ):
        result = done(site.run(*command))
        assert (result.stdout, bool(result.stderr)) == ("", True)

    sql = "select entity, id, name, opened from example order by 1"
    assert objects(site.run("query", sql, "--format", "json")) == [
        {"entity": 1, "id": "007", "name": "Café", "opened": "2020-02-01"},
        {"entity": 2, "id": "8", "name": "NA", "opened": None},
    ]
    why = done(site.run("why", 1, "name")).stdout
    assert [word for word in ("Café", "council:ABC", "places.csv", "line 2") if word not in why] == []
    exported = json.loads((tmp_path / "out").read_bytes())
    assert (exported["licence"], exported["features"][0]["geometry"]["coordinates"]) == (
        "CC0",
        [-3.5312847, 50.7],
    )


def test_add_without_yes_writes_nothing(places):
    file = places.write("new.csv", FILE)
    before = contents(places.root)
    assert (
        "--yes"
        in done(places.run("add", file, "--dataset", "places", "--organisation", "council:NEW")).stderr
    )
    assert contents(places.root) == before


def test_assign_without_yes_writes_no_table(places):
    places.resource(FILE)
    assert "--yes" in done(places.run("assign", "places")).stderr
    assert not (places.root / "pipeline").exists()


def test_check_prints_entries_as_data_and_issues_as_messages_and_stores_nothing(places):
    file = places.write("new.csv", FILE)
    before = contents(places.root)
    result = places.run("check", file, "--dataset", "places", "--format", "csv")
    assert [(row["id"], row["opened"]) for row in records(result)] == [("007", "2020-02-01"), ("8", "")]
    assert "soon" in result.stderr
    assert contents(places.root) == before


def test_read_prints_values_as_found(site):
    result = done(site.run("read", site.write("a", 'a;b\n007;" Café, ""NA"""\n'.encode("cp1252"))))
    assert (result.stdout, result.stderr) == ('a,b\n007," Café, ""NA"""\n', "")


def test_build_with_bad_data_is_done_and_names_what_it_could_not_read(places):
    places.resource(FILE)
    pdf = places.resource(b"%PDF-1.7")
    said = done(places.run("build")).stderr
    assert [words for words in (pdf[:8], "PDF", "invalid date") if words not in said] == []
    (summary,) = objects(places.run("build", "--format", "json"))
    assert (summary["dataset"], summary["entries"], summary["issues"]["invalid date"]) == ("places", 2, 1)


def test_query_as_csv(site):
    sql = """select 'a,"b"' as t, 1.50 as d, null as n, date '2020-02-01' as day"""
    assert records(site.run("query", sql, "--format", "csv")) == [
        {"t": 'a,"b"', "d": "1.5", "n": "", "day": "2020-02-01"}
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("read a.pdf", 1, "PDF"),
        ("check organisation.csv --dataset plaices", 2, "'places'"),
        ("read absent.csv", 2, "absent.csv"),
        ("export places", 2, "--to"),
        ("query 'drop table fact'", 2, "SELECT"),
        ("why 1", 2, "build"),
        ("biuld", 2, "build"),
    ],
)
def test_failure_is_a_message_and_an_exit_code(places, monkeypatch, arguments, code, said):
    monkeypatch.chdir(places.write("a.pdf", "%PDF-1.7").parent)
    result = places.run(*shlex.split(arguments))
    assert (result.returncode, result.stdout) == (code, "")
    assert said in result.stderr
    assert "Traceback" not in result.stderr


def test_mistake_in_a_rule_table_is_one_line(places):
    places.resource(FILE)
    places.rules("column", {"column": "Title", "field": "nmae"})
    result = places.run("build")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert "pipeline/places/column.csv:2" in line
    assert "'name'" in line


def test_help_lists_the_commands(site):
    listed = set(done(site.run("--help")).stdout.split())
    assert listed >= {"demo", "init", "build", "export", "query", "read", "check", "why", "add", "assign"}
