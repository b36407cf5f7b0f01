import re

import pytest

from tests import servers
from tests.serving import PASSWORD, csrf_of

NEW = {"password": "a second password", "again": "a second password"}


def test_the_set_up_link_works_once_and_only_with_its_secret(site, served):
    client, late = served.session(), served.session()
    assert "has not been set up" in client.get("/").text
    form = {"name": "ann", "token": served.server.setup_secret, **NEW}
    assert (
        client.get("/setup").status_code
        == client.post("/setup", data=form | {"token": "é"}).status_code
        == 403
    )
    assert "same password twice" in client.post("/setup", data=form | {"again": "other"}).text
    client.post("/setup", data=form)
    assert client.get("/api/me").json() == {"name": "ann", "role": "admin", "organisation": None}
    assert late.post("/setup", data=form | {"name": "bob"}).status_code == 403
    assert len(site.api.users()) == 1


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        ("/users?a=1", "/users?a=1"),
        ("//a.example", "/"),
        ("/\\a.example", "/"),
        ("/\t/a.example", "/"),
        ("x:", "/"),
    ],
)
def test_signing_in_leads_only_to_this_server(served, wanted, given):
    form = {"name": served.user("admin"), "password": PASSWORD, "next": wanted}
    assert served.session().post("/sign-in", data=form, follow_redirects=False).headers["location"] == given


def test_the_form_and_basic_share_one_limit(served):
    client, form = served.session(), {"name": served.user("admin"), "password": "guess"}
    assert [client.post("/sign-in", data=form).status_code for _ in range(6)] == [401] * 5 + [429]
    assert served.client(auth=("admin", PASSWORD)).get("/api/me").status_code == 429


def test_signing_out_ends_the_session_itself(served):
    client = served.session("analyst")
    copy = served.client(cookies=dict(client.cookies))
    assert copy.get("/account").status_code == 200
    client.post("/sign-out")
    assert copy.get("/account").status_code == 401


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(served):
    client, other = served.session("provider"), served.session("provider")
    assert client.post("/account/password", data={"current": "guess", **NEW}).status_code == 400
    assert "is changed" in client.post("/account/password", data={"current": PASSWORD, **NEW}).text
    assert other.get("/account").status_code == 401
    body = {"current": NEW["password"], "password": PASSWORD}
    assert served.client("provider").put("/api/me/password", json=body).status_code == 204


def test_a_token_is_shown_once_and_revoked_only_by_its_owner_or_an_admin(site, served):
    client = served.session("analyst")
    token = re.search(r"hwt_[\w-]+", client.post("/account/tokens", data={"label": "<b>", "days": ""}).text)[
        0
    ]
    assert not re.search(f"{token}|<b>", client.get("/account").text)
    holder = served.client(headers={"Authorization": f"Bearer {token}"})
    [listed] = holder.get("/api/tokens").json()
    assert listed["used_at"]
    assert served.client("provider").delete(f"/api/tokens/{listed['id']}").status_code == 404
    assert served.client("admin").delete(f"/api/users/analyst/tokens/{listed['id']}").status_code == 204
    assert holder.get("/api/me").status_code == 401


def test_users_by_api(served):
    admin = served.client("admin")
    pat = {"name": "pat", "role": "provider", "organisation": "local-authority:B"}
    assert [admin.post("/api/users", json=pat).status_code for _ in range(2)] == [201, 400]
    token = admin.post("/api/users/pat/tokens").json()["token"]
    assert served.client(auth=("pat", token)).get("/api/me").json() == pat

    replaced, link = (admin.post("/api/users/pat/link").json()["url"] for _ in range(2))
    guest = served.client()
    assert guest.get(replaced).status_code == 403
    form = {"token": link.partition("=")[2], "csrf": csrf_of(guest.get(link)), **NEW}
    guest.post("/password", data=form)
    assert (guest.get("/api/me").json(), guest.get(link).status_code) == (pat, 403)

    admin.put("/api/users/pat", json={"role": "analyst"})
    assert guest.get("/api/me").json()["role"] == "analyst"
    assert [admin.delete(f"/api/users/{name}").status_code for name in ("pat", "pat", "admin")] == [
        204,
        404,
        400,
    ]
    assert guest.get("/api/me").status_code == 401


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"[",
        b"\xff",
        b"[" * 50_000,
        rb'{"name": "\ud800", "role": "admin", "\ud800": 1}',
        rb'{"name": "a\u0000"}',
    ],
    ids=range(6),
)
def test_odd_bodies_are_refused(served, body):
    admin = served.client("admin", headers={"Content-Type": "application/json"})
    for path in ("/api/users", "/api/connections"):
        assert admin.post(path, content=body).status_code in (400, 422)


def test_the_home_page_names_only_what_is_public(site, served):
    site.declare("reference: id\nfields: {id: text}\n")
    site.resource("id\n1\n")
    site.api.build()
    admin = served.client("admin")
    seen = [
        role for role in ("public", "provider", "analyst") if "places" in served.client(role).get("/").text
    ]
    assert seen == ["analyst"]
    assert admin.put("/api/public/dataset/places").json()["public"]
    assert "places" in served.client().get("/").text
    assert admin.put("/api/public/table/places").status_code == 404
    admin.delete("/api/public/dataset/places")
    assert [thing["public"] for thing in admin.get("/api/public").json()] == [False, False]


def test_on_postgresql(site, serve, postgresql, monkeypatch):
    monkeypatch.setenv("SECRET", servers.PASSWORD)
    url = postgresql.database().url.replace(servers.PASSWORD, "${SECRET}")
    site.write("headwater.toml", f'catalogue = "{url}"')
    served = serve()
    admin = served.session("admin")
    assert admin.put("/api/public/graph/graph").json()["public"]
    token = admin.post("/api/tokens", json={"days": 1}).json()
    holder = served.client(headers={"Authorization": f"Bearer {token['token']}"})
    assert holder.get("/api/tokens").json()[0]["id"] == token["id"]
    assert served.client(auth=("a\0", "b")).get("/").status_code == 401
    with postgresql.stopped():
        assert served.client().get("/health").status_code == holder.get("/api/me").status_code == 503
    assert served.client().get("/health").status_code == 200
