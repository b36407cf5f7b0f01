import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.flows.streamsets.conftest import Exports
from tests.server.flows.conftest import METERS

API = "/api/flows/meters"


def test_what_the_editor_saves_is_what_the_command_line_runs(site, served, meters):
    meters.write_bytes(METERS.replace("\n", "\r\n").encode())
    client = served.client("analyst")
    edit = {"do": "set", "stage": "readings", "setting": "key", "value": ["meter"]}
    text = client.post(f"{API}/edit", json={"edits": [edit]}).json()["text"]
    client.put(API, json={"text": text, "revision": client.get(API).json()["revision"]}).raise_for_status()
    expected = METERS.replace("from: usual\n", "from: usual\n    key: [meter]\n")
    assert meters.read_bytes() == expected.replace("\n", "\r\n").encode()
    site.api.run("meters")
    assert site.rows("from readings") == [("A", 12)]


def test_of_edits_from_one_revision_only_one_is_saved(served, meters):
    client = served.client("analyst")
    revision = client.get(API).json()["revision"]
    with ThreadPoolExecutor() as pool:
        texts = [f"{METERS}# {number}\n" for number in range(6)]
        replies = list(
            pool.map(lambda text: client.put(API, json={"text": text, "revision": revision}), texts)
        )
    [saved] = [reply for reply in replies if reply.is_success]
    assert meters.read_text() == saved.json()["text"]
    refusals = {(reply.status_code, reply.json()["detail"][:17]) for reply in replies if reply is not saved}
    assert refusals == {(412, "analyst has saved")}
    assert client.put(API, json={"text": METERS}).status_code == 400


def test_a_change_on_disk_is_neither_overwritten_nor_lost(served, meters):
    session = served.session("analyst")
    revision = session.get(API).json()["revision"]
    meters.write_text(METERS + "# from git\n")
    page = session.post("/flows/meters/yaml", data={"text": METERS + "# mine\n", "revision": revision})
    assert (page.status_code, "<del># from git</del>" in page.text) == (409, True)
    revision = session.get(API).json()["revision"]
    session.post("/flows/meters/yaml", data={"text": METERS + "# mine\n", "revision": revision})
    assert [own["author"] for own in session.get(f"{API}/versions").json()] == ["analyst", ""]
    assert "<ins># mine</ins>" in session.get("/flows/meters/versions").text

    session.post("/flows/meters/restore", data={"number": 1, "revision": revision})
    assert meters.read_text().endswith("# mine\n")
    session.post("/flows/meters/restore", data={"number": 1, "revision": session.get(API).json()["revision"]})
    assert meters.read_text().endswith("# from git\n")


def test_a_built_in_flow_is_copied_when_saved_and_comes_back_when_that_is_deleted(site, served):
    client = served.client("analyst")
    first = client.get("/api/flows/bikes").json()
    client.put("/api/flows/bikes", json=first | {"text": first["text"] + "# ours\n"}).raise_for_status()
    assert (site.root / "flows/bikes.yaml").read_text().endswith("# ours\n")
    assert client.delete("/api/flows/bikes").status_code == 204
    assert client.get("/api/flows/bikes").json() == first
    assert client.delete("/api/flows/bikes").status_code == 400


def test_a_fragment_in_use_is_not_deleted(site, served):
    site.write("fragments/tidy.yaml", "stages: {a: {type: flatten}}")
    site.write("flows/user.yaml", "stages: {a: {type: fragment, use: tidy}}")
    assert "used by user" in served.client("analyst").delete("/api/fragments/tidy").json()["detail"]


@pytest.mark.parametrize("name", ["../headwater", "a/b", "a.yaml", "", "x" * 300, "a\0", "BIKES"])
def test_a_name_is_never_a_path(site, served, name):
    assert served.session("analyst").post("/flows", data={"name": name}).status_code == 400
    assert not list(site.root.parent.rglob("*.yaml"))


def test_bad_requests_are_refused_with_a_reason(served, meters):
    client = served.client("analyst")
    revision = client.get(API).json()["revision"]
    odd = {"do": "set", "stage": "inbox", "setting": "\ud800", "value": {"\0": [1.5, None, "\udc00"]}}
    asked = [
        ("GET", "/api/flows/meter", None, 404),
        ("GET", f"{API}/versions/{10**30}", None, 404),
        ("GET", f"{API}/rejected?page=0", None, 422),
        ("PUT", API, {"text": "a: [", "revision": revision}, 409),
        ("POST", f"{API}/edit", {"edits": [{"do": "paint"}]}, 422),
        ("POST", f"{API}/edit", {"edits": [odd], "within": ""}, 200),
        ("POST", f"{API}/edit", {"edits": [{"do": "remove", "stage": "\ud800"}]}, 400),
        ("POST", f"{API}/edit", {"within": "\ud800"}, 200),
        ("POST", f"{API}/preview", {"record": {"origin": "inbox", "arrival": 1, "line": 10**30}}, 200),
        ("POST", f"{API}/preview", {"text": "stages: 3", "stage": "\ud800"}, 200),
        ("POST", "/api/fragments/addressbase-table/preview", {}, 400),
    ]
    headers = {"Content-Type": "application/json"}
    for method, path, body, status in asked:
        reply = client.request(
            method, path, content=(body is not None and json.dumps(body)) or None, headers=headers
        )
        assert reply.status_code == status, (path, body, reply.text)
    assert meters.read_text() == METERS
    assert {served.client(role).get(API).status_code for role in ("public", "provider")} == {401, 403}


def test_an_analysts_preview_reaches_only_what_is_listed(site, served, meters, feed):
    site.write("private/a.csv", "n\n1\n")
    for origin in ("type: files, path: private", f"type: http, url: '{feed}'"):
        asked = {"text": f"stages: {{o: {{{origin}}}, bin: {{type: trash}}}}", "stage": "o"}
        assert served.client("admin").post(f"{API}/preview", json=asked).json()["changes"]["rows"]
        analyst = served.client("analyst")
        tried = analyst.post(f"{API}/preview", json=asked).json()
        [mistake] = analyst.post(f"{API}/edit", json=asked).json()["mistakes"] + tried["mistakes"]
        assert (tried["changes"]["rows"], mistake["stage"], "admin" in mistake["message"]) == ([], "o", True)


def test_an_admins_click_does_not_run_what_an_analyst_saved(site, served):
    text = "stages: {o: {type: container, command: [touch, ran]}}"
    served.client("analyst").put("/api/flows/theirs", json={"text": text}).raise_for_status()
    admin = served.client("admin")
    clicked = admin.post("/api/flows/theirs/preview", json={"stage": "o"}).json()
    assert (clicked["analysts"], clicked["unsampled"], (site.root / "ran").exists()) == (
        ["analyst"],
        ["o"],
        False,
    )
    admin.post("/api/flows/theirs/preview", json={"asking": "all"})
    assert (site.root / "ran").exists()


def test_an_export_is_imported_once(site, served):
    exports = Exports(site)
    pipeline = exports.pipeline(exports.raw([{}]), exports.stage("GroovyDProcessor"), exports.sink())
    files = {"export": ("My rides (2).json", json.dumps({"pipelineConfig": pipeline}))}
    session = served.session("analyst")
    assert "1 stage could not be translated" in session.post("/new/import", files=files).text
    assert session.get("/api/flows/my-rides-2/versions").json()[-1]["note"] == "Imported from StreamSets"
    assert "already" in session.post("/api/flows/import", files=files).json()["detail"]
    refusal = session.post("/api/flows/import", files={"export": ("a.json", "[")}).json()["detail"]
    assert refusal.startswith("a.json is not a StreamSets export")
