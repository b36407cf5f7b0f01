import csv
from queue import Queue

from headwater.api.managing import quality
from tests.server.managing.conftest import FILE, PLACES, ended, result


def test_one_endpoint_is_collected_fails_and_is_retired(site, served, web):
    site.declare(PLACES)
    address = web.at("/a.csv", FILE.encode(), FILE.replace("Ash", "Elm").encode(), (404, b"", {}))
    site.api.add(address, "places", "local-authority:A")
    site.api.add(web.at("/b.csv", b"id,name\n1,Fir\n"), "places", "local-authority:B")
    site.api.allow(host=web.url)
    client = served.client("analyst")
    [listed] = client.get("/api/endpoints", params={"q": "a council a.csv"}).json()
    here = f"/api/endpoints/places/{listed['endpoint']}"

    assert result(client, client.post(f"{here}/collect"))["message"] == "It gave a new file."
    assert site.rows("select name from places where id = '2'") == [("Elm",)]
    assert "404" in ended(client, client.post(f"{here}/collect"))["result"]["failure"]
    assert len(web.asked) == 4
    shown = client.get(here).json()
    assert (shown["state"], [bool(own["resource"]) for own in shown["fetches"]]) == (
        "failing",
        [False, True, True],
    )
    report = served.session("provider").get("/quality").text
    assert "Addresses that we cannot fetch" in report
    assert "HTTP 404 Not Found" in report

    client.post(f"{here}/retire").raise_for_status()
    assert client.get(here).json()["state"] == "retired"
    assert client.post(f"{here}/collect").status_code == 400


def test_a_report_names_lines_and_columns_and_is_its_own_providers_alone(places, served):
    places.api.add(
        places.write("data/b.csv", "ID,Name,HEIGHT\n1,Fir,=1+1\n2,Box,<b>\n"), "places", "local-authority:B"
    )
    places.api.build()
    own, address = served.client("provider", "local-authority:B"), "/quality/local-authority:B"
    [file] = own.get(f"/api{address}").json()["files"]
    [fault] = file["faults"]
    assert (fault["column"], fault["count"], [e["line"] for e in fault["examples"]]) == ("HEIGHT", 2, [2, 3])
    sent = own.get(address, params={"download": "html"}).text
    assert "&lt;b&gt;" in sent
    assert not any(reach in sent for reach in ("href=", "src=", "url(", "csrf"))
    listed = csv.DictReader(own.get(address, params={"download": "csv"}).text.splitlines())
    assert [(row["line"], row["value"]) for row in listed] == [("2", "'=1+1"), ("3", "<b>")]
    for path in ("/quality/local-authority:A", "/api/quality/local-authority:A", "/quality/nobody"):
        assert own.get(path).status_code == 404
    assert own.get("/api/quality").status_code == 403
    standings = served.client("analyst").get("/api/quality").json()
    assert [(one["name"], one["errors"]) for one in standings] == [("A Council", 2), ("B Council", 2)]


def test_every_page_has_an_empty_state(site, served):
    client = served.session("analyst")
    for path in (
        "/endpoints",
        "/endpoints/new",
        "/quality",
        "/quality/local-authority:A",
        "/rules",
        "/review",
    ):
        assert client.get(path).status_code == 200
    site.declare(PLACES)
    for path in (
        "/rules/places",
        "/rules/places/draft",
        "/rules/places/places.yaml",
        "/rules/places/skip.csv",
        "/review",
    ):
        assert client.get(path).status_code == 200
    api = served.client("analyst")
    assert result(api, api.post("/api/review/places/entities"))["new"] == 0


def test_a_file_is_retired_from_its_endpoints_page(places, served):
    client, pages = served.client("analyst"), served.session("analyst")
    [listed] = client.get("/api/endpoints").json()
    here = f"/endpoints/places/{listed['endpoint']}"
    assert pages.post(f"{here}/retire", data={"resource": "0" * 64}).status_code == 404
    task = pages.post(f"{here}/retire", data={"resource": listed["resources"][0]["resource"]}).url.path
    client.get(f"/api{task}", params={"wait": 55})
    assert "places has 0 entities" in pages.get(task).text
    assert pages.post("/endpoints/collect").status_code == 200
    assert [job.kind for job in places.api.jobs()] == ["collect"]


def test_the_overview_is_made_again_after_a_build_before_any_page_asks(places, served, monkeypatch):
    client, made = served.client("analyst"), Queue()
    client.get("/api/endpoints").raise_for_status()
    monkeypatch.setattr(quality, "standings", lambda _, overview: made.put(len(overview.endpoints)))
    places.api.add(places.write("data/b.csv", "id,name\nX,Elm\n"), "places", "local-authority:B")
    places.api.build()
    assert 2 in iter(lambda: made.get(timeout=60), None)
