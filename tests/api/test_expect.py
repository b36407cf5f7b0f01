import json

import pytest
import shapely

import headwater
from tests.stages.planning import A, B, declare, lookups

DELETED = '{"organisation_entity": {{ organisation.entity }}, "expected": 0}'


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site, "geometry: multipolygon, point: point")
    lookups(site, a=1, b=2, c=3, d=4)
    site.write("organisation.csv", f'organisation,name,entity,lpa-code\n{A},Alder,1,"E""1"\n{B},Birch,2,\n')


def square(west, east):
    return f'"{shapely.box(west, 52, east, 53).wkt}"'


def check(operation, parameters, **cells):
    text = parameters if isinstance(parameters, str) else json.dumps(parameters)
    return {"datasets": "places", "operation": operation, "parameters": text, "severity": "notice"} | cells


def results(site, *checks):
    site.rules("expect", *checks)
    site.api.build()
    return [(verdict.result, verdict.entities) for verdict in site.api.expect("places")]


def other_dataset(site, name, fields, content):
    site.write(f"datasets/{name}.yaml", f"fields: {{reference: text, {fields}}}")
    site.table(
        f"pipeline/{name}/lookup-rule.csv", [{"offset": 0, "entity_minimum": 0, "entity_maximum": 999}]
    )
    site.table(f"pipeline/{name}/lookup.csv", [{"reference": 'E"1', "entity": 500}])
    site.write(f"collection/{name}/resource/file", content)
    site.table(
        f"collection/{name}/resource.csv", [{"resource": "file", "organisations": A, "datasets": name}]
    )


def boundary(site, west, east):
    content = f'reference,geometry\n"E""1",{square(west, east)}\n'
    other_dataset(site, "local-planning-authority", "geometry: multipolygon", content)


def in_boundary(expected, cells=(), **more):
    parameters = {"lpa": "{{ organisation.lpa_code }}", "expected": expected} | more
    return check("count_lpa_boundary", parameters, **{"organisations": A} | dict(cells))


def test_entities_are_counted_by_their_relation_to_a_boundary(site):
    boundary(site, -2, 0)
    shapes = [square(-1, -0.5), square(-0.4, 0.2), square(-0.1, 0.9), square(1, 2)]
    site.resource("reference,geometry\n" + "".join(f"{r},{s}\n" for r, s in zip("abcd", shapes, strict=True)))
    assert results(
        site,
        in_boundary(1),
        in_boundary(2, geometric_relation="centroid_within"),
        in_boundary(2, geometric_relation="intersects", comparison_rule="greater_than"),
        in_boundary(0, geometric_relation="not_intersects"),
        in_boundary(0, organisation_entity=2),
    ) == [("passed", (1,)), ("passed", (1, 2)), ("passed", (1, 2, 3)), ("failed", (4,)), ("passed", ())]


def test_a_check_that_lacks_its_input_is_not_run_and_holds_nothing_back(site):
    site.resource("reference\na\n")
    results(site, in_boundary(1, {"organisations": f"{A};{B};local-authority:Z", "severity": "error"}))
    assert [(verdict.result, verdict.message) for verdict in site.api.expect()] == [
        ("not run", "local-planning-authority has not been built"),
        ("not run", "organisation.csv lacks lpa-code"),
        ("not run", "organisation.csv lacks this organisation"),
    ]


def test_deleted_entities_are_counted_for_each_organisation_of_a_kind(site):
    site.resource("reference\na\nb\n", end_date="2024-02-01")
    site.resource("reference\na\n", start_date="2024-02-02")
    site.resource("reference\nc\n", B)
    row = check(
        "count_deleted_entities", DELETED, organisations="local-authority", name="{{organisation.name}}"
    )
    assert results(site, row, row | {"datasets": "others"}) == [("failed", (2,)), ("passed", ())]
    done = site.run("expect", "--format", "json")
    assert [json.loads(line)["name"] for line in done.stdout.splitlines()] == ["Alder", "Birch"]
    assert done.returncode == 0


def test_duplicate_shapes_and_points_fail(site):
    site.resource(f"reference,geometry\na,{square(0, 1)}\nb,{square(0, 1)}\nc,{square(0, 0.5)}\nd,\n")
    checks = [check("duplicate_geometry_check", {"spatial_field": field}) for field in ("geometry", "point")]
    assert results(site, *checks) == [("failed", (1, 2, 3)), ("failed", (1, 2))]


def test_fields_are_required_only_of_plans_past_the_event(site):
    events = [
        "1,a,adopted,2025-01-01",
        "2,b,adopted,2025-01-01",
        "3,c,adopted,2025-06-01",
        "4,d,begun,2020-01-01",
    ]
    content = "\n".join(["reference,plan,plan-event,actual-date", *events])
    other_dataset(site, "plan-timetable", "plan: text, plan-event: text, actual-date: date", content)
    site.resource("reference,name\na,Local plan\nb,\nc,\nd,\n")
    row = check(
        "check_fields_required_after_plan_event", {"fields": ["name", "reference"], "plan_event": "adopted"}
    )
    assert results(site, row) == [("failed", (2,))]


def test_a_failed_error_check_holds_back_its_dataset_alone(site):
    row = check("count_deleted_entities", DELETED, organisations=A, severity="Error", name="None dropped")
    site.resource("reference,name\na,Old\nb,Old\n")
    assert results(site, row) == [("passed", ())]
    site._resources[0]["end_date"] = "2024-02-01"
    site.resource("reference,name\na,New\n", start_date="2024-02-02")
    other_dataset(site, "trees", "name: text", "reference\n7\n")
    for _ in range(2):
        done = site.run("build")
        assert done.returncode == 1
        assert f"pipeline/places/expect.csv:2: None dropped for {A}: 1 entity is in none" in done.stderr
    assert site.rows("SELECT name FROM places") == [("Old",), ("Old",)]
    assert site.rows("SELECT entity FROM trees") == [(7,)]
    assert results(site, row | {"severity": "warning"}) == [("failed", (2,))]
    assert site.rows("SELECT name FROM places ORDER BY entity") == [("New",), ("Old",)]


def test_only_error_rows_and_their_inputs_make_a_build_run_again(site):
    boundary(site, -2, 0)
    site.resource(f"reference,geometry\na,{square(-1, -0.5)}\n")
    site.api.build("places")
    site.rules("expect", in_boundary(5))
    assert [summary.changed for summary in site.api.build("places")] == [False]
    site.rules("expect", in_boundary(1, {"severity": "error"}))
    assert [s.dataset for s in site.api.build("places") if s.changed] == [
        "local-planning-authority",
        "places",
    ]
    boundary(site, 0.25, 1.25)
    with pytest.raises(headwater.HeadwaterError, match="0 entities are within"):
        site.api.build("places")
    assert site.run("expect").returncode == 1


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (check("count_deleted", "{}"), "Did you mean 'count_deleted_entities'"),
        (check("count_deleted_entities", "{"), "parameters are wrong"),
        (check("count_deleted_entities", DELETED), "organisations is blank"),
        (check("count_deleted_entities", '{"expected": {{ 1 + 1 }}}'), "cannot be filled"),
        (check("duplicate_geometry_check", {"spatial_field": "name"}), "no spatial field 'name'"),
        (in_boundary(0, geometric_relation="near"), "geometric_relation"),
    ],
)
def test_a_bad_error_check_stops_the_build_with_its_line(site, row, said):
    site.resource("reference\na\n")
    site.rules("expect", row | {"severity": "error"})
    with pytest.raises(headwater.ConfigError, match=rf"expect\.csv:2: .*{said}"):
        site.api.build()


def test_an_unbuilt_dataset_is_refused(site):
    with pytest.raises(headwater.UsageError, match="headwater build places"):
        site.api.expect("places")


def test_a_build_warns_of_an_error_check_that_it_could_not_run(site):
    site.declare("fields: {reference: text}")
    site.resource("reference\na\n")
    parameters = '{"lpa": "E1", "expected": 0}'
    site.rules("expect", {"operation": "count_lpa_boundary", "parameters": parameters, "severity": "error"})
    assert site.api.build()[0].issues["check not run"] == 1
    found = site.rows("select value from issue where issue_type = 'check not run'")
    assert found == [("pipeline/places/expect.csv:2",)]
