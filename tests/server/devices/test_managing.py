from tests.ontologies.samples import SCHEMA, station, stations
from tests.serving import check_page


def test_the_json_api(site, served):
    api = served.client("analyst")
    fields = [{"name": "city", "required": True}, {"name": "id", "type": "integer"}]
    made = api.post("/api/ontologies", json={"name": "bikes", "fields": fields, "root_node": True})
    assert (made.status_code, made.json()["root_node"]) == (201, "bikes")
    assert api.get("/api/ontologies/bikes/instance").json() == {"bikes": {"city": "city", "id": 1}}
    assert api.post("/api/ontologies", json={"name": "stations", "schema": SCHEMA}).json()["schema"] == SCHEMA
    assert api.patch("/api/ontologies/bikes", json={"description": "Docks"}).json()["description"] == "Docks"
    for bad in (
        {},
        {"schema": {"type": 1}},
        {"fields": [{"name": "a", "type": "x"}]},
        {"fields": fields * 2},
    ):
        assert api.post("/api/ontologies", json={"name": "x"} | bad).status_code == 400
    first = api.post("/api/devices", json={"name": "dock", "write": ["bikes"]}).json()
    second = api.post("/api/devices/dock/tokens", json={"label": "Spare"}).json()
    assert api.delete(f"/api/devices/dock/tokens/{first['id']}").status_code == 204
    device = api.patch("/api/devices/dock", json={"read": ["stations"]})
    assert (device.json()["read"], device.json()["write"]) == (["stations"], ["bikes"])
    assert {own["id"]: bool(own["revoked_at"]) for own in device.json()["tokens"]} == {
        first["id"]: True,
        second["id"]: False,
    }
    assert second["token"] not in device.text
    assert [api.delete(path).status_code for path in ["/api/devices/dock", "/api/ontologies/bikes"] * 2] == [
        204,
        204,
        404,
        404,
    ]
    assert [own["name"] for own in api.get("/api/ontologies").json()] == ["stations"]
    assert [served.client(role).get("/api/devices").status_code for role in ("public", "provider")] == [
        401,
        403,
    ]


def test_an_ontology_does_not_inherit_being_public(site, served):
    served.make_public("table", "stations")
    stations(site)
    assert "<dt>Public</dt><dd>No</dd>" in served.session("analyst").get("/ontologies/stations").text


def test_an_analyst_makes_an_ontology_and_a_device(site, served, browse):
    page = browse(served, "analyst", width=390)

    def press(name, role="button"):
        page.get_by_role("main").get_by_role(role, name=name).first.click()
        page.wait_for_load_state()

    page.goto("/devices")
    check_page(page, "devices-empty", also=1280)
    page.goto("/ontologies")
    check_page(page, "ontologies-empty", also=1280)
    press("New ontology", "link")
    page.get_by_label("Name", exact=True).fill("issue")
    for number, (name, kind) in enumerate([("city", "string"), ("id", "integer")], 1):
        page.get_by_label(f"Field {number}", exact=True).fill(name)
        page.get_by_label(f"Type of field {number}").select_option(kind)
    page.get_by_label("Field 2 is required").check()
    page.get_by_label("With a root node").check()
    press("Create ontology")
    assert "clash" in page.get_by_role("alert").inner_text()
    check_page(page, "ontology-new", also=1280)
    page.get_by_label("Name", exact=True).fill("station")
    press("More fields")
    page.get_by_label("Field 10", exact=True).fill("note")
    press("Create ontology")
    assert [(own.name, own.required) for own in site.api.ontology("station").fields] == [
        ("city", False),
        ("id", True),
        ("note", False),
    ]
    check_page(page, "ontology-empty", also=1280)
    press("New device", "link")
    page.get_by_label("Name", exact=True).fill("dock")
    check_page(page, also=1280)
    press("Create device")
    token = page.get_by_role("status").locator("pre").inner_text()
    check_page(page, "device", also=1280)
    join = {"token": token, "clientPlatform": "dock"}
    assert served.client().get("/iot-broker/rest/client/join", params=join).status_code == 200
    page.get_by_label("Read station").check()
    press("Save")
    assert (site.api.devices()[0].read, site.api.devices()[0].write, token in page.content()) == (
        ["station"],
        ["station"],
        False,
    )
    press("Revoke")
    press("Yes, revoke")
    assert served.client().get("/iot-broker/rest/client/join", params=join).status_code == 401
    site.api.insert("station", [station(number, note="<b>Closed</b>") for number in range(30)])
    for path in ("/devices", "/ontologies/new?source=schema", "/ontologies"):
        page.goto(path)
        check_page(page, also=1280)
    press("station", "link")
    press("Generate instance", "link")
    assert '"city": "city"' in page.locator("pre").inner_text()
    assert page.get_by_role("row").nth(1).inner_text().split()[:3] == ["Seville", "29", "<b>Closed</b>"]
    check_page(page, also=1280)
    press("Edit", "link")
    page.get_by_label("JSON Schema").fill('{"required": ["other"]}')
    press("Save")
    assert "does not fit" in page.get_by_role("alert").inner_text()
    check_page(page, also=1280)
    press("Delete ontology")
    press("Yes, delete")
    assert site.api.ontologies() == []
