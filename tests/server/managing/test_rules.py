from tests.server.managing.conftest import PLACES, result

PATCH, DRAFT = "/api/rules/places/patch.csv", "/api/drafts/places"
METRES = {"field": "height", "pattern": "([0-9]+) m", "value": r"\1"}


def publish(client):
    tried = result(client, client.post(f"{DRAFT}/try"))
    return client.post(f"{DRAFT}/publish", json={"version": tried["version"]})


def test_a_draft_is_built_only_once_it_is_tried_and_published(places, served):
    table = places.write(
        "pipeline/places/patch.csv", b'\xef\xbb\xbffield;pattern;value\r\n"name";"Fir";Pine\r\n'
    )
    before, client = table.read_bytes(), served.client("analyst")
    client.post(f"{PATCH}/rows", json={"cells": METRES}).raise_for_status()
    assert (
        client.post(f"{DRAFT}/publish", json={"version": client.get(DRAFT).json()["version"]}).status_code
        == 409
    )
    tried = result(client, client.post(f"{DRAFT}/try"))
    assert [(c["field"], c["before"], c["after"]) for c in tried["effects"][0]["changes"]] == [
        ("height", None, "12")
    ]
    places.api.build()
    assert places.rows("select height from places where id = '1'") == [(None,)]

    # A row that a command adds meanwhile is kept, and must be seen too.
    table.write_bytes(before + b"name;Ash;Rowan\r\n")
    assert client.post(f"{DRAFT}/publish", json={"version": tried["version"]}).status_code == 409
    result(client, publish(client))
    assert table.read_bytes() == before + b"height;([0-9]+) m;\\1\r\nname;Ash;Rowan\r\n"
    assert places.rows("select name, height from places where id < '3' order by id") == [
        ("Oak", 12),
        ("Rowan", 9),
    ]
    assert client.get(DRAFT).json()["files"] == []


def test_no_edit_silently_undoes_another(places, served):
    table = places.rules("patch", METRES, {"field": "name", "pattern": "Fir", "value": "Pine"})
    one, other = served.client("analyst"), served.client("admin")
    seen = one.get(PATCH).json()
    first, second = ({"line": row["line"], "version": row["version"]} for row in seen["rows"])
    other.post(f"{PATCH}/rows", json=first | {"cells": {"value": "0"}}).raise_for_status()
    assert one.post(f"{PATCH}/rows", json=first | {"cells": None}).status_code == 409
    assert (
        one.put(PATCH, json={"text": seen["text"] + "name,a,b\n", "version": seen["version"]}).status_code
        == 409
    )
    form = {"cell-value": "mine", "version": first["version"]}
    page = served.session("analyst").post("/rules/places/patch.csv/row?line=2", data=form)
    assert (page.status_code, 'value="mine"' in page.text, "now says this" in page.text) == (409, True, True)
    one.post(f"{PATCH}/rows", json=second | {"cells": None}).raise_for_status()

    table.write_text(outside := "field,pattern,value\nname,Oak,Beech\n")
    assert "changed outside the draft" in served.session("analyst").get("/rules/places/draft").text
    assert publish(one).status_code == 409
    assert one.delete(DRAFT, params={"version": "old"}).status_code == 409
    one.delete(DRAFT, params={"version": one.get(DRAFT).json()["version"]}).raise_for_status()
    assert table.read_text() == one.get(PATCH).json()["text"] == outside


def test_new_mistakes_are_refused_by_line_and_old_ones_are_shown(site, served):
    site.declare(PLACES)
    site.rules("patch", {"field": "hieght", "pattern": "a", "value": "b"})
    client = served.client("analyst")
    seen = client.get(PATCH).json()
    assert [(own["line"], own["remedy"]) for own in seen["mistakes"]] == [(2, "Did you mean 'height'?")]
    text = seen["text"] + "name,(,x\nname,fine,x\nname,(a+)+$,x\n"
    page = served.session("analyst").post(
        "/rules/places/patch.csv/text", data=seen | {"rows": "", "mistakes": "", "text": text}
    )
    assert page.status_code == 400
    assert [line for line in range(2, 6) if f"Line {line}: " in page.text] == [3, 5]
    assert client.get(DRAFT).json()["files"] == []
    client.post(f"{PATCH}/rows", json={"cells": METRES}).raise_for_status()


def test_a_draft_that_lint_faults_cannot_be_published(places, served):
    client = served.client("analyst")
    twin = {"prefix": "places", "organisation": "local-authority:A", "reference": "1", "entity": "2"}
    client.post("/api/rules/places/lookup.csv/rows", json={"cells": twin}).raise_for_status()
    assert "has mistakes" in publish(client).text
    assert "Mend these mistakes" in served.session("analyst").get("/rules/places/draft").text


def test_a_declaration_is_edited_through_the_draft(places, served):
    client, address = served.client("analyst"), "/api/rules/places/places.yaml"
    version = client.get(address).json()["version"]
    client.put(
        address, json={"text": PLACES.replace("decimal", "text"), "version": version}
    ).raise_for_status()
    assert (places.root / "datasets/places.yaml").read_text() == PLACES
    result(client, publish(client))
    assert places.rows("select height from places where id = '1'") == [("12 m",)]


def test_only_rule_tables_can_be_named(places, served):
    client = served.client("analyst")
    for path in (
        "places/endpoint.csv",
        "%2E%2E/patch.csv",
        "places/..%2F..%2Fheadwater.toml",
        "other/patch.csv",
    ):
        assert client.get(f"/api/rules/{path}").status_code == 404
    assert served.client("provider").get(PATCH).status_code == 403


def test_a_pattern_that_never_ends_leaves_the_server_free_and_can_be_stopped(places, served):
    places.rules("patch", {"field": "name", "pattern": r"(?=(a|aa)+$)", "value": "x"})
    places.resource(f"id,name\n1,{'a' * 60}!\n")
    client = served.client("analyst")
    task = f"/api/tasks/{client.post('/api/review/places/entities').json()['task']}"
    while client.get(task, params={"wait": 0.1}).json()["step"] == "Starting":
        assert client.get("/api/endpoints").status_code == 200
    client.delete(task).raise_for_status()
    assert client.get(task).json()["message"] == "It was stopped."
    places.rules("patch", METRES)
    assert places.api.build()
