import pytest

from tests.server.managing.conftest import PLACES, ended, result, tables

NEW = b"id,Title,Metres,lon,lat\n7,Yew,4,-1.2,52.7\n8,Ash,5,-1.6,52.2\n"
WHO = {"dataset": "places", "organisation": "local-authority:B"}


def send(client, content=NEW, name="new.csv", **more):
    return client.post("/api/additions", data=WHO | more, files={"file": (name, content)})


def test_a_file_is_previewed_revised_and_accepted_and_never_collected(places, served):
    client, before = served.client("analyst"), tables(places)
    first = ended(client, send(client, name="../../new.csv"))
    assert {c["column"]: c["field"] for c in first["result"]["columns"]}["Title"] == "name"
    assert (first["result"]["new_entities"], first["result"]["matched"]) == (1, 1)
    address = f"/api/additions/{first['task']}/revise"
    assert client.post(address, json={"columns": {"Metres": "name"}}).status_code == 400
    assert client.post(address, json={"columns": {"Nothing": "height"}}).status_code == 400
    second = ended(client, client.post(address, json={"columns": {"Metres": "height"}}))
    assert tables(places) == before

    result(client, client.post(f"/api/additions/{second['task']}/accept"))
    assert places.rows("select name, height from places where id = '7'") == [("Yew", 4)]
    assert (
        "file:new.csv#local-authority:B/places"
        in (places.root / "collection/places/endpoint.csv").read_text()
    )
    assert [own.url for own in places.api.collect()] == ["file:data/a.csv"]


def test_entities_that_have_changed_since_the_preview_are_not_written(places, served):
    client = served.client("analyst")
    task = ended(client, send(client))["task"]
    places.api.add(
        places.write("data/c.csv", "id,name,lon,lat\n1,Yew,-1.2,52.7\n"), "places", "local-authority:C"
    )
    before = tables(places)
    assert (
        "has changed since the preview"
        in ended(client, client.post(f"/api/additions/{task}/accept"))["message"]
    )
    assert tables(places) == before


def test_a_file_with_no_known_column_is_shown_to_be_mapped_by_hand(site, served):
    site.declare(PLACES)
    client, page = served.client("analyst"), served.session("analyst")
    task = ended(client, send(client, b"aaa,bbb\nq,Oak\nr,Elm\n"))["task"]
    assert "Choose their fields" in page.get(f"/endpoints/new/{task}").text
    assert client.post(f"/api/additions/{task}/accept").status_code == 400
    chosen = {"columns": {"aaa": "id", "bbb": "name"}}
    assert result(client, client.post(f"/api/additions/{task}/revise", json=chosen))["new_entities"] == 2
    assert "new.csv cannot be read" in ended(client, send(client, b"%PDF-1.4\n"))["message"]


def test_an_analyst_reaches_no_path_private_address_or_secret(places, served, web):
    client, local = served.client("analyst"), places.root / "data/a.csv"
    address = web.at("/a.csv", NEW)
    for url in (
        "",
        str(local),
        local.as_uri(),
        "file:data/a.csv",
        "data/a.csv",
        f"{address}?key=open-sesame",
    ):
        refused = client.post("/api/additions", data=WHO | {"url": url})
        assert refused.status_code == 400
        assert "open-sesame" not in refused.text
    for more in ({"plugin": "container"}, {"parameters": '{"timeout": 5}'}, {"dataset": "../places"}):
        assert client.post("/api/additions", data=WHO | {"url": address} | more).status_code == 400
    assert (
        "private address"
        in ended(client, client.post("/api/additions", data=WHO | {"url": address}))["message"]
    )
    declaring = served.session("analyst").post("/rules/new/propose", data={"url": address})
    task = client.get(f"/api{declaring.url.path}", params={"wait": 55}).json()
    assert "private address" in task["message"]
    assert web.asked == []

    admin = served.client("admin")
    fetched = ended(admin, admin.post("/api/additions", data=WHO | {"url": address}))
    assert fetched["result"]["rows"] == 2
    assert client.post(f"/api/additions/{fetched['task']}/accept").status_code == 404


@pytest.mark.parametrize(
    ("name", "yaml", "said"),
    [
        ("../up", PLACES, "letters, digits"),
        ("PLACES", PLACES, "is taken"),
        ("issue", PLACES, "is taken"),
        ("parks", "reference: id\nfields:\n  id: txet\n", "parks.yaml:3"),
        ("parks", "reference: id\nfields:\n  id: {dataset: ../../other}\n", "is not a name"),
    ],
)
def test_a_wrong_declaration_is_refused(site, served, name, yaml, said):
    site.declare(PLACES)
    refused = served.client("analyst").post("/api/declarations", json={"name": name, "yaml": yaml})
    assert (refused.status_code, said in refused.text) == (400, True)
    assert [path.name for path in site.root.rglob("*.yaml")] == ["places.yaml"]


def test_an_organisation_is_added_once(site, served):
    client = served.client("analyst")
    assert client.post("/api/organisations", json={"name": "Öko, Town"}).json() == {
        "organisation": "organisation:öko-town"
    }
    for asked in ({"name": "öko town"}, {"name": " "}, {"name": "X", "organisation": "a b"}):
        assert client.post("/api/organisations", json=asked).status_code == 400
    assert (site.root / "organisation.csv").read_text().endswith('\norganisation:öko-town,"Öko, Town",4\n')


def test_a_dataset_is_declared_from_the_form_without_javascript(site, served):
    pages = served.session("analyst")
    form = {"name": "parks", "reference": "0", "field-0": "code", "type-0": "text", "column-0": "Park No."}
    form |= {"field-1": "size", "type-1": "decimal", "required-1": "on", "column-1": "SIZE"}
    for wrong, said in (
        ({"crs": "nowhere"}, "no CRS"),
        ({"type-1": "longitude", "example-1": "532100"}, "not degrees"),
        ({"reference": "5"}, "identifies"),
        ({"field-1": "code"}, "one name"),
    ):
        refused = pages.post("/rules/new", data=form | wrong)
        assert (refused.status_code, said in refused.text) == (400, True)
    assert 'name="field-7"' in pages.post("/rules/new", data=form | {"more": "yes"}).text
    assert "parks is declared" in pages.post("/rules/new", data=form).text
    assert (site.root / "datasets/parks.yaml").read_text() == (
        "reference: code\nfields:\n  code: {type: text, columns: [Park No.]}\n"
        "  size: {type: decimal, required: true}\n"
    )
