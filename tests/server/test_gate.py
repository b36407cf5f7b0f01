"""What every route gets from the frame, shown on a subject made for the purpose."""

import re
import socket

import pytest
from fastapi import APIRouter, Request, Response

from headwater.access.caller import Caller
from headwater.access.errors import FieldError, NotFoundError
from headwater.model.errors import ConfigError, HeadwaterError, Place, UsageError
from headwater.server import accounts, gate, http
from headwater.server.subject import Subject, allow
from headwater.server.visit import Visiting
from tests.serving import PASSWORD, csrf_of

api, pages = APIRouter(prefix="/api"), APIRouter()
ERRORS = {
    "usage": UsageError("That is wrong."),
    "field": FieldError("size", "That is wrong."),
    "missing": NotFoundError("That is wrong."),
    "config": ConfigError(Place("secret.yaml", 3), "it is wrong", "Mend it."),
    "failed": HeadwaterError("That is wrong."),
    "bug": KeyError("hidden"),
}


@api.post("/count")
@allow("provider", body=200_000)
async def count(request: Request) -> int:
    return sum([len(chunk) async for chunk in request.stream()])


@api.post("/fail/{kind}")
@pages.post("/fail/{kind}")
@allow("public")
def fail(kind: str) -> None:
    raise ERRORS[kind]


@api.get("/device")
@allow("device", refuse=lambda status, message: Response(f"bare {status}", status))
def device(visit: Visiting) -> str:
    return visit.caller.name


async def authenticate(server, request):
    return Caller("device", "meter") if request.headers["authorization"] == "key" else None


SUBJECTS = [Subject([api], [pages], authenticate=authenticate), accounts.subject]


@pytest.fixture
def framed(serve):
    return serve(subjects=SUBJECTS)


def raw(served, text):
    with socket.create_connection(("127.0.0.1", served.server.settings.port), 30) as connection:
        connection.sendall(text.encode())
        return connection.recv(1000)


def test_a_route_that_declares_nothing_stops_the_start(serve):
    router = APIRouter()
    router.get("/open")(lambda: 1)
    with pytest.raises(TypeError, match="/open does not say who"):
        serve(subjects=[Subject([router])])


@pytest.mark.parametrize("accept", ["application/json", "text/html"])
def test_a_stranger_cannot_tell_a_private_path_from_none(framed, accept):
    client = framed.client(headers={"Accept": accept})
    client.get("/sign-in")

    def answer(method, path):
        response = client.request(method, path)
        return response.status_code, re.sub(r'(nonce|content|value)="[^"]*"', "", response.text)

    for private, absent in (("/users", "/absent"), ("/api/users", "/api/absent"), ("/metrics", "/health/")):
        assert answer("GET", private) == answer("GET", absent) == answer("PATCH", private)
        assert answer("GET", private)[0] == 401


def test_every_route_refuses_those_whom_it_does_not_name(served):
    clients = {role: served.client(role) for role in ("public", "provider", "analyst")}
    checked = 0
    for path, operations in clients["public"].get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            assert operation["summary"]
            for role in () if "public" in operation["x-roles"] else clients.keys() - operation["x-roles"]:
                response = clients[role].request(method, re.sub(r"{.*?}", "1", path), content=b"{")
                assert response.status_code in ((401,) if role == "public" else (401, 403)), (role, path)
                checked += 1
    assert checked > 40


def test_a_refusal_does_not_wait_for_the_body(framed):
    head = "POST /api/count HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n"
    assert raw(framed, head + "\r\n").startswith(b"HTTP/1.1 401")
    signed = f"{head}Authorization: Bearer {framed.token('provider')}\r\n\r\n"
    assert raw(framed, signed).startswith(b"HTTP/1.1 413")


def test_a_body_of_unstated_length_is_bounded(framed):
    client = framed.client("admin")
    assert client.post("/api/count", content=iter([b"x" * 100_000] * 2)).json() == 200_000
    assert client.post("/api/count", content=iter([b"x" * 100_000] * 3)).status_code == 413
    assert client.post("/api/users", content=iter([b" " * 2**20, b"{}"])).status_code == 413


def test_heads_are_bounded_and_stalled_requests_dropped(framed, monkeypatch):
    monkeypatch.setattr(http, "HEAD_BYTES", 1000)
    assert raw(framed, "GET / HTTP/1.1\r\nX: " + "x" * 2000).startswith(b"HTTP/1.1 400")
    monkeypatch.setattr(gate, "BODY_PAUSE_SECONDS", 0.05)
    head = (
        f"POST /api/count HTTP/1.1\r\nAuthorization: Bearer {framed.token('admin')}\r\nContent-Length: 9\r\n"
    )
    assert raw(framed, head + "\r\n1").startswith(b"HTTP/1.1 408")
    monkeypatch.setattr(http, "HEAD_SECONDS", 0.05)
    assert raw(framed, "GET / HT") == b""


def test_those_signed_in_are_told_what_is_wrong(framed):
    client = framed.client("analyst")
    statuses = [
        client.get(path).status_code for path in ("/absent", "/api/users", "/api/count", "/api/me%00")
    ]
    assert statuses == [404, 403, 405, 404]
    assert client.head("/api/me").status_code == 200


@pytest.mark.parametrize("header", ["Bearer hwt_wrong", "Bearer", "Basic !", "Basic /w==", "other"])
def test_wrong_credentials_are_not_taken_for_none(framed, header):
    assert framed.client().get("/", headers={"Authorization": header}).status_code == 401


def test_a_subject_can_know_callers_and_word_refusals_of_its_own(framed):
    meter = framed.client(headers={"Authorization": "key"})
    assert meter.get("/api/device").json() == "meter"
    assert meter.get("/api/tokens").status_code == 403
    assert [framed.client(role).get("/api/device").text for role in ("public", "admin")] == [
        "bare 401",
        "bare 403",
    ]


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("data.example", 421), ("127.0.0.1.example", 421), ("[x/", 400)],
)
def test_on_loopback_it_answers_only_to_its_own_names(framed, host, status):
    assert framed.client().get("/sign-in", headers={"Host": host}).status_code == status


def test_a_cookie_needs_its_csrf_token(framed):
    client, other = framed.session("provider"), framed.session("provider")
    token = client.headers.pop("X-CSRF-Token")
    upload = {"file": b"x" * 150_000}
    for refused in (
        {},
        {"data": {"csrf": other.headers["X-CSRF-Token"]}},
        {"files": upload},
        {"headers": {"X-CSRF-Token": token, "Sec-Fetch-Site": "same-site"}},
    ):
        assert client.post("/api/count", **refused).status_code == 403
    for accepted in (
        {"headers": {"X-CSRF-Token": token}, "json": 1},
        {"data": {"a": "b", "csrf": token}},
        {"data": {"csrf": token}, "files": upload},
    ):
        response = client.post("/api/count", **accepted)
        assert response.json() == int(response.request.headers["content-length"])


def test_signing_in_needs_one_too(framed):
    client, form = framed.client(), {"name": framed.user("admin"), "password": PASSWORD}
    assert client.post("/sign-in", data=form).status_code == 403
    assert (
        client.post("/sign-in", data=form | {"csrf": csrf_of(framed.client().get("/sign-in"))}).status_code
        == 403
    )
    assert client.post("/sign-in", data=form | {"csrf": csrf_of(client.get("/sign-in"))}).status_code == 303


def test_errors_become_statuses_and_keep_their_secrets(framed):
    answers = {kind: framed.client().post(f"/api/fail/{kind}") for kind in ERRORS}
    assert [answer.status_code for answer in answers.values()] == [400, 400, 404, 409, 422, 500]
    assert answers["field"].json() == {"detail": "That is wrong.", "fields": {"size": "That is wrong."}}
    assert "hidden" not in answers["bug"].text
    assert "secret.yaml" not in answers["config"].text
    assert "secret.yaml:3" in framed.client("analyst").post("/api/fail/config").text
    invalid = framed.client("admin").post("/api/users", json={"name": "ann", "password": PASSWORD})
    assert (invalid.status_code, list(invalid.json()["fields"]), PASSWORD in invalid.text) == (
        422,
        ["role"],
        False,
    )


def test_a_failed_form_comes_back_with_its_message_once(framed):
    client = framed.session("analyst")
    back = client.post("/fail/usage", headers={"Referer": f"{framed.url}/account"})
    assert (back.url.path, "That is wrong." in back.text) == ("/account", True)
    assert "That is wrong." not in client.get("/account").text


def test_headers(serve):
    client = serve(base_map="https://tiles.example/style.json?key=1").client()
    page = client.get("/sign-in")
    policy = page.headers["content-security-policy"]
    assert "unsafe" not in policy
    assert "connect-src 'self' https://tiles.example;" in policy
    assert f"'nonce-{re.search(r' nonce=.([^>]+).>', page.text)[1]}'" in policy
    assert "HttpOnly" in page.headers["set-cookie"]
    assert (page.headers["cache-control"], page.headers["x-content-type-options"]) == ("no-store", "nosniff")
    style = client.get(re.search(r'/static/headwater.css[^"]+', page.text)[0])
    assert (style.headers["content-encoding"], "immutable" in style.headers["cache-control"]) == (
        "gzip",
        True,
    )
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_metrics_count_by_route(framed):
    framed.client("admin").get("/api/users/admin")
    text = framed.client("analyst").get("/metrics").text
    assert 'headwater_http_requests_total{method="GET",route="/api/users/{name}",status="200"} 1.0' in text
