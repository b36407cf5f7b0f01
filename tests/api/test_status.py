import json

import pytest

import headwater
from tests.api.reviewing import endpoint, fetch, hashed, listed, publishing, source, url
from tests.stages.planning import A, B, declare, lookups


@pytest.fixture(autouse=True)
def _declared(site):
    declare(site, "size: integer")
    lookups(site, a=1, b=2)


def states(site, *columns, **options):
    return site.api.status(**options).endpoints.select("state", *columns).rows()


def gave(site, name, content, day="2025-05-01", **cells):
    return site.resource(content, endpoints=hashed(name), start_date=day, **cells)


def test_a_failing_endpoint_has_its_cause_first_failure_and_last_good_day_before_any_build(site):
    publishing(site, "down", "mended")
    one, two = gave(site, "down", "reference\na\n"), gave(site, "mended", "reference\nb\n")
    listed(
        site, "log",
        fetch("down", "2025-05-31", status="404"), fetch("down", "2025-05-29", status="timed out"),
        fetch("down", "2025-05-20", status="500"), fetch("down", "2025-05-28", one),
        fetch("mended", "2025-05-30", status="503"), fetch("mended", "2025-05-31", two),
    )  # fmt: skip
    assert states(site, "url", "since", "last_good", "cause") == [
        ("failing", url("down"), "2025-05-29", "2025-05-28", "HTTP 404 Not Found")
    ]
    assert site.api.status().unbuilt == 2
    assert not (site.root / ".headwater").exists()


def test_an_endpoint_is_stale_when_unchanged_or_unfetched(site):
    publishing(site, "same", "forgotten")
    same = gave(site, "same", "reference\na\n", "2024-01-01")
    forgotten = gave(site, "forgotten", "reference\nb\n", "2025-03-01")
    listed(site, "log", fetch("same", "2025-05-31", same), fetch("forgotten", "2025-03-01", forgotten))
    assert states(site, "since", "cause") == [
        ("stale", "2024-01-01", "no new resource for over 365 days"),
        ("stale", "2025-03-01", "not fetched for over 30 days"),
    ]
    assert states(site, "url", stale_days=10**9) == [("stale", url("forgotten"))]


def test_ended_and_unstarted_endpoints_are_left_out(site):
    ended, later = endpoint("ended", end_date="2025-06-01"), endpoint("later", start_date="2025-07-01")
    listed(site, "endpoint", ended, later, endpoint("unsourced"), endpoint("new"))
    listed(site, "source", source("ended"), source("unsourced", end_date="2025-01-01"), source("new"))
    listed(site, "log", fetch("ended", "2025-05-01", status="404"))
    assert states(site, "url") == [("never collected", url("new"))]
    assert site.api.status().active == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<!DOCTYPE html><html><body>Moved</body></html>", "unreadable: "),
        ("reference,name\n", "the file has no entries"),
        ("reference,name\nz,Mill\n", "headwater assign places"),
        ("reference,name\n,Mill\n", "no entry has a reference"),
        ("reference,name\nb,Mill\n", "retired in old-entity.csv"),
        ("reference,name\na,Draft\n", "filter.csv"),
    ],
)
def test_an_empty_endpoint_has_its_likely_cause(site, content, cause):
    publishing(site, "x")
    site.rules("old-entity", {"old_entity": 2, "status": 410})
    site.rules("filter", {"field": "name", "pattern": "Mill"})
    gave(site, "x", "reference\na\n", "2025-01-01", end_date="2025-04-30")
    gave(site, "x", content)
    site.api.build()
    [(state, said)] = states(site, "cause")
    assert state == "empty"
    assert cause in said


def test_issues_are_counted_for_current_resources_only(site):
    gave(site, "x", "reference,size\na,old\n", end_date="2025-05-02")
    gave(site, "x", "reference,size\na,big\nb,small\nz,1\n")
    gave(site, "y", "reference,size\na,huge\n", organisations=B)
    site.api.build()
    assert site.api.status().issues.rows() == [("places", A, 2, 0, 1, 0), ("places", B, 1, 0, 0, 0)]
    assert site.run("status", "--issues", "--format", "csv").stdout.splitlines()[1] == f"places,{A},2,0,1,0"


def test_the_command_shows_no_secret(site):
    name = "layer?api_key=hunter2"
    publishing(site, name)
    listed(site, "log", fetch(name, "2025-05-31", status="") | {"exception": f"Timeout at {url(name)}"})
    table, lines = site.run("status"), site.run("status", "--format", "json")
    assert "Failing (1)" in table.stdout
    assert json.loads(lines.stdout)["cause"] == f"Timeout at {url('layer?api_key=***')}"
    assert "hunter2" not in table.stdout + lines.stdout


def test_an_unknown_collection_is_refused(site):
    with pytest.raises(headwater.UsageError, match="Did you mean 'places'"):
        site.api.status("place")
