"""With plain forms, as where there is no script."""

import time

from tests.server.flows.conftest import METERS


def finished(session):
    deadline = time.monotonic() + 120
    while (job := session.get("/api/flows/meters/run").json()["job"])["status"] in ("due", "running"):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert job["status"] == "done", job
    return session.get("/flows/meters/runs").text


def test_a_flow_is_started_with_parameters_and_its_rejects_replayed_or_discarded(site, served, meters):
    meters.write_text("parameters: {most: }\n" + METERS.replace("> 100", "> ${most}"))
    site.write("in/more.csv", "meter,litres\n" + "".join(f"M{n},<b>{n}\n" for n in range(30)))
    session = served.session("analyst")
    assert session.post("/flows/meters/start").status_code == 400
    session.post("/flows/meters/start", data={"set-most": "1000"}).raise_for_status()
    assert 'value="1000"' in finished(session)
    assert site.rows("select litres from readings order by 1") == [(12,), (500,)]

    pages = [session.get(f"/api/flows/meters/rejected?page={page}").json() for page in (1, 2, 3)]
    assert [(page["total"], len(page["rows"])) for page in pages] == [(31, 25), (31, 6), (31, 0)]
    [lots] = session.get("/api/flows/meters/rejected?q=LOTS").json()["rows"]
    assert (lots["stage"], lots["file"], lots["line"]) == ("types", "day.csv", 5)
    assert "<b>" not in session.get("/flows/meters/rejected").text

    meters.write_text(meters.read_text().replace("    fields:", "    null-words: [lots]\n    fields:"))
    session.post("/flows/meters/replay").raise_for_status()
    assert "1 written, 30 rejected again" in finished(session)
    assert "No rejected rows" in session.post("/flows/meters/discard").text
    assert "is deleted" in session.post("/flows/meters/delete").text
    assert not meters.exists()


def test_a_new_fragment_may_start_as_a_copy(site, served):
    form = {"name": "ours", "description": "Ours: typed", "like": "addressbase-table"}
    assert served.session("analyst").post("/fragments", data=form).url.path == "/fragments/ours"
    text = (site.root / "fragments/ours.yaml").read_text()
    assert text.startswith('description: "Ours: typed"\n')
    assert "# Every integer has 64 bits" in text
