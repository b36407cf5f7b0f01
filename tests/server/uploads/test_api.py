"""Providers, series and files through the JSON API."""

import socket

import pytest

from tests.providers.supplying import CONTACT, FAULTY, GOOD, Supplier, eventually
from tests.read.test_isolation import POINTERS, SECRET, entity
from tests.read.test_isolation import server as recorder  # noqa: F401


def send(client, key, content, name="places.csv", **details):
    return client.post(f"/api/series/{key}/files", files={"file": (name, content)}, data=details)


def outcome(client, file):
    return client.get(f"/api/files/{file}").json()["outcome"]


def test_from_a_new_provider_to_published_rows(site, supplier, served):
    admin = served.client("admin")
    made = admin.post("/api/providers", json={"name": "Mayflower", "description": "D", "contacts": [CONTACT]})
    assert made.status_code == 201
    client = served.client("provider", made.json()["organisation"])
    details = {"name": "Stops", "format": "csv", "frequency": {"quantity": 1, "unit": "month"}}
    key = client.post("/api/series", json=details).json()["key"]
    assert admin.patch(f"/api/series/{key}", json={"dataset": "places"}).json()["format"] == "text/csv"

    held = send(client, key, FAULTY, data_start="2025-01-01")
    assert held.status_code == 422
    assert [(p["row"], p["column"]) for p in held.json()["problems"]] == [
        (2, "kind"),
        (3, "height"),
        (3, "name"),
    ]
    taken = client.put(f"/api/series/{key}/files/places.csv?period=2025-01", content=GOOD)
    assert (taken.status_code, taken.json()["content"]["rows"]) == (201, 2)
    eventually(lambda: outcome(client, taken.json()["id"]), "processed")
    assert site.rows("SELECT count(*) FROM places") == [(2,)]
    assert send(client, key, GOOD).status_code == 200
    assert client.get(f"/api/series/{key}/next").json()["data_end"] == "2025-02-28"
    assert [file["outcome"] for file in client.get("/api/files").json()] == ["processed", "held"]
    original = client.get(taken.headers["location"] + "/original")
    assert (original.text, original.headers["content-type"]) == (GOOD, "application/octet-stream")


def test_provider_has_only_its_own(site, supplier, served):
    other, client = Supplier(site, "B", dataset=""), served.client("provider")
    file = other.upload(GOOD).id
    site.api.add_data_map(other.key, site.write("notes.txt", "Notes"))
    for method, path in [
        ("GET", f"providers/{other.id}"),
        ("PATCH", f"providers/{other.id}"),
        ("GET", f"providers/{other.id}/manifest.xlsx"),
        ("GET", f"series/{other.key}"),
        ("PATCH", f"series/{other.key}"),
        ("GET", f"series?provider={other.id}"),
        ("GET", f"series/{other.key}/maps/notes.txt"),
        ("DELETE", f"series/{other.key}/maps/notes.txt"),
        ("PUT", f"series/{other.key}/files/a.csv"),
        ("POST", f"series/{other.key}/maps"),
        ("GET", f"files?series={other.key}"),
        ("GET", f"files/{file}"),
        ("GET", f"files/{file}/original"),
        ("POST", f"files/{file}/accept"),
        ("GET", f"files/{10**30}"),
    ]:
        assert client.request(method, f"/api/{path}", json={}).status_code == 404, path
    assert client.post("/api/series", json={"name": "X", "provider": other.id}).status_code == 404
    assert [len(client.get(f"/api/{kind}").json()) for kind in ("providers", "series", "files")] == [1, 1, 0]
    stranger = served.client("provider", "local-authority:C")
    assert [stranger.get(f"/api/{kind}").json() for kind in ("providers", "series", "files")] == [[], [], []]


def test_only_an_admin_chooses_what_a_series_feeds(supplier, served):
    client, analyst = served.client("provider"), served.client("analyst")
    assert client.post("/api/series", json={"name": "X", "flow": "bikes"}).status_code == 403
    assert client.patch(f"/api/series/{supplier.key}", json={"dataset": ""}).status_code == 403
    assert (
        client.patch(f"/api/series/{supplier.key}", json={"comment": "Hello"}).json()["dataset"] == "places"
    )
    assert client.patch(f"/api/series/{supplier.key}", json={"coment": "Hello"}).status_code == 422
    assert client.patch(f"/api/providers/{supplier.id}", json={"name": "B Council"}).status_code == 403
    contacts = [CONTACT | {"email": "", "phone": "020 7946 0000"}]
    assert client.put(f"/api/providers/{supplier.id}/contacts", json=contacts).json()["contacts"] == contacts
    assert client.put(f"/api/providers/{supplier.id}/contacts", json=[]).status_code == 400
    assert analyst.get(f"/api/series/{supplier.key}").status_code == 200
    assert send(analyst, supplier.key, GOOD).status_code == 403


def test_contacts_are_never_public(site, supplier, served):
    supplier.upload(GOOD)
    served.make_public("dataset", "places")
    public, known = served.client(), {"{provider}": supplier.id, "{key}": supplier.key, "{file}": "1"}
    paths = [
        path for path, methods in public.get("/openapi.json").json()["paths"].items() if "get" in methods
    ]
    for path in [*paths, "/", "/providers", "/providers/{provider}", "/contacts", "/datasets/places"]:
        for name, value in (known | {"{name}": "places", "{dataset}": "places"}).items():
            path = path.replace(name, value)
        assert "contact.example" not in public.get(path).text, path
    assert public.get(f"/api/providers/{supplier.id}").status_code == 401
    holders = [p for p in site.root.rglob("*") if p.is_file() and b"contact.example" in p.read_bytes()]
    assert {path.name.partition(".")[0] for path in holders} == {"catalogue"}


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": b"a,b"}, 415),
        ({"files": {"comment": (None, "no file")}}, 400),
        ({"files": [("file", ("a.csv", "a")), ("file", ("b.csv", "b"))]}, 400),
        ({"files": {"file": ("..", "a")}}, 400),
        ({"files": {"file": ("a.csv", "a")}, "data": {"peroid": "2024"}}, 400),
        ({"files": {"file": ("a.csv", "a")}, "data": {"comment": "x" * 100_000}}, 400),
        ({"content": b"nonsense", "headers": {"content-type": "multipart/form-data; boundary=b"}}, 400),
        (
            {
                "content": b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\nid',
                "headers": {"content-type": "multipart/form-data; boundary=b"},
            },
            400,
        ),
    ],
)
def test_wrong_request_leaves_nothing(site, supplier, served, request_, status):
    assert (
        served.client("provider").post(f"/api/series/{supplier.key}/files", **request_).status_code == status
    )
    assert site.api.uploads() == []
    assert not [path for path in site.root.glob(".headwater/resources/**/*") if path.is_file()]


def test_upload_that_breaks_off_leaves_nothing(site, supplier, served):
    head = f"PUT /api/series/{supplier.key}/files/a.csv HTTP/1.1\r\nHost: localhost\r\n"
    head += "Content-Length: 9999\r\n"
    with socket.create_connection(("127.0.0.1", served.server.settings.port)) as connection:
        connection.sendall(f"{head}Authorization: Bearer {served.token('provider')}\r\n\r\n{GOOD}".encode())
        eventually(lambda: len(list(site.root.glob(".headwater/resources/.arriving/*"))), 1)
    eventually(lambda: list(site.root.glob(".headwater/resources/.arriving/*")), [])
    assert site.api.uploads() == []


def test_large_file_is_checked_in_the_background_even_after_a_restart(site, supplier, serve, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("headwater.server.uploads.bodies._CHECKED_AT_ONCE", 10)
        patched.setattr("headwater.server.uploads.worker.Worker.run", lambda worker: None)
        first = serve()
        assert send(first.client("provider"), supplier.key, GOOD, "C:\\Users\\me\\a.csv").status_code == 202
        first.stop()
    client = serve().client("provider")
    eventually(lambda: outcome(client, 1), "processed")
    assert site.api.uploads()[0].name == "a.csv"


@pytest.mark.parametrize("place", ["file", "server"])
def test_upload_cannot_make_the_server_read_elsewhere(site, supplier, served, recorder, place):  # noqa: F811
    client, spare, said = served.client("provider"), supplier.add_series("Spare", format="zip"), ""
    recorder.requests.clear()
    for name, make, _ in POINTERS.values():
        other = site.write(f"incoming/{name}", f"id,name\n{SECRET},{SECRET}\n")
        target = other.as_uri() if place == "file" else f"http://127.0.0.1:{recorder.server_port}/{name}"
        for key in (supplier.key, spare):
            reply = send(client, key, make(target))
            assert reply.status_code in (200, 201, 422)
            said += reply.text
    supplier.drop("a.csv", GOOD)
    supplier.drop("manifest.xml", f'{entity(target)}<manifest><file series="{spare}">&e;</file></manifest>')
    include = f'<i:include xmlns:i="http://www.w3.org/2001/XInclude" href="{target}" parse="text"/>'
    listed = f'<file name="a.csv" series="{spare}"><comment>{include}</comment></file>'
    supplier.drop("manifest-2.xml", f"<manifest>{listed}</manifest>")
    assert supplier.sweep()["manifest.xml"] == "set aside"
    assert "DOCTYPE" in supplier.receipt()["manifest.xml"]["detail"]
    assert SECRET not in said + str(supplier.receipt()) + str(site.api.uploads())
    assert recorder.requests == []
