import itertools
import json

from tests.collect.publishers import Collecting
from tests.flows.conftest import eventually
from tests.serving import check_page

POLLED = """
parameters: {url: }
stages:
  feed: {type: http, url: "${url}", every: 0.05}
  types: {type: convert, fields: {n: integer}}
  taken: {type: table}
"""


def ended(client, flow="test"):
    eventually(lambda: client.get(f"/api/flows/{flow}/run").json()["job"]["status"] not in ("due", "running"))
    return client.get(f"/api/flows/{flow}/run").json()


def test_a_started_flow_shows_its_counts_and_resumes_after_a_kill(site, serve, web):
    polls = itertools.count()
    site.flow(POLLED)
    url = web.at("/", lambda _: json.dumps([{"n": next(polls)}]).encode())
    first = serve(process=True)
    admin = first.client("admin")
    assert admin.post("/api/flows/test/start", json={"parameters": {"url": url}}).status_code == 202
    eventually(lambda: admin.get("/api/flows/test/run").json()["total"]["written"] > 1)
    first.process.kill()
    # Its flow goes with it.
    eventually(lambda: site.api.flows()[-1].last_run.status == "stopped")

    admin = serve().client("admin")
    eventually(
        lambda: [run["commits"] > 0 for run in admin.get("/api/flows/test/runs").json()] == [True, True]
    )
    admin.post("/api/flows/test/stop")
    eventually(lambda: admin.get("/api/flows/test/run").json()["status"] == "stopped")
    [(rows, different)] = site.rows("select count(*), count(distinct n) from taken")
    assert rows == different == sum(run["commits"] for run in admin.get("/api/flows/test/runs").json())
    assert [job.due for job in site.api.jobs()] == [None]


def test_a_failure_is_reported_and_rejected_rows_are_replayed(site, served, web):
    site.flow(POLLED)
    admin, asked = (
        served.client("admin"),
        {"parameters": {"url": web.at("/", (404, b""), b'[{"n": "two"}]')}, "once": True},
    )
    admin.post("/api/flows/test/start", json=asked)
    assert "404" in ended(admin)["job"]["message"]
    admin.post("/api/flows/test/start", json=asked)
    assert ended(admin)["total"]["rejected"] == 1
    site.flow(POLLED.replace("  types:", "  mend: {type: compute, fields: {n: '2'}}\n  types:"))
    admin.post("/api/flows/test/replay")
    assert (ended(admin)["job"]["status"], site.rows("from taken")) == ("done", [(2,)])


def test_a_flow_is_checked_as_it_is_started(site, served):
    site.flow(POLLED)
    admin = served.client("admin")
    assert admin.post("/api/flows/test/start").status_code == 400
    assert admin.post("/api/flows/headwater.toml/start").status_code == 404
    refused = admin.post(
        "/api/flows/test/start", json={"parameters": {"url": "http://127.0.0.1/?apiKey=s3cret"}}
    )
    assert (refused.status_code, "s3cret" in refused.text, site.api.jobs()) == (400, False, [])
    assert served.client("provider").post("/api/flows/test/start").status_code == 403


def test_a_schedule_from_the_command_line_collects_and_builds_again_and_again(site, served, web):
    site.declare("fields: {reference: text}\n")
    Collecting(site).endpoint(web.at("/", b"reference,x\nA,1\n", b"reference,x\nA,1\nB,2\n"))
    assert web.asked == []
    assert "every 1s" in site.run("schedule", "collect", "--every", "1 second").stdout
    eventually(lambda: len(web.asked) > 2)
    assert site.rows("select count(*) from resource") == [(2,)]
    site.run("schedule", "collect", "--stop")
    assert [(job["every"], job["due"]) for job in served.client("analyst").get("/api/jobs").json()] == [
        (None, None)
    ]


def test_the_pages(served, browse, tmp_path):
    page = browse(served, "admin")
    page.goto("/schedule")
    check_page(page, "schedule-empty")
    page.get_by_label("What to do").select_option(label="Build everything")
    page.get_by_label("How often").fill("6h")
    page.get_by_role("button", name="Start now").click()
    assert page.get_by_role("cell", name="6h").is_visible()
    check_page(page)
    page.goto("/allowed")
    page.get_by_label("Host", exact=True).fill("https://Feeds.example.org:8443/x")
    page.get_by_label("Secrets").fill("API_KEY")
    page.get_by_role("button", name="Allow host").click()
    check_page(page)
    assert served.site.api.allow().hosts == {"feeds.example.org:8443": ("API_KEY",)}
