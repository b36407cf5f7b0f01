import base64
import json
import logging
from urllib.parse import parse_qs, quote

import pytest

from headwater.model.masking import masked
from tests.collect.publishers import CSV

SECRET = "s3cr3t/value+0123456789"
BASIC = base64.b64encode(f"ann:{SECRET}".encode()).decode()
WAYS = [
    ({"type": "header", "name": "X-Api-Key", "env": "KEY"}, lambda a: a.headers["x-api-key"] == SECRET),
    (
        {"type": "query", "name": "k", "env": "KEY"},
        lambda a: a.path == f"/a?x=a%2Cb&k={quote(SECRET, safe='')}",
    ),
    ({"type": "bearer", "env": "KEY"}, lambda a: a.headers["authorization"] == f"Bearer {SECRET}"),
    (
        {"type": "basic", "username": "ann", "password_env": "KEY"},
        lambda a: a.headers["authorization"] == f"Basic {BASIC}",
    ),
]


@pytest.fixture(autouse=True)
def _secret(monkeypatch):
    monkeypatch.setenv("KEY", SECRET)


def leaks(text):
    return "s3cr3t" in text or BASIC in text


def written(places):
    return "".join(path.read_text("latin-1") for path in places.site.root.rglob("*") if path.is_file())


@pytest.mark.parametrize(("auth", "is_signed"), WAYS)
def test_a_secret_goes_to_its_own_server_alone(places, publishers, auth, is_signed, caplog):
    caplog.set_level(logging.INFO)
    home, others = publishers(), [publishers("127.0.0.2"), publishers()]
    others[0].at("/a", lambda request: (302, b"", {"Location": others[1].url + request.path}))
    others[1].at("/a", CSV)
    url = home.at("/a", lambda request: (302, b"", {"Location": others[0].url + request.path}))
    result = places.one(url + "?x=a%2Cb", {"auth": auth})
    assert places.stored(result) == CSV
    assert is_signed(home.asked[0])
    assert not leaks(f"{[other.asked for other in others]} {result} {written(places)} {caplog.text}")


@pytest.mark.parametrize("auth", [auth for auth, _ in WAYS])
@pytest.mark.parametrize(("member", "outcome"), [("error", "failed"), ("next", "new")])
def test_a_secret_that_is_echoed_is_neither_stored_nor_shown(places, web, auth, member, outcome):
    url = web.at("/a", lambda request: json.dumps({member: str(request.asked[:2])}).encode())
    places.endpoint(url, {"auth": auth})
    done = places.site.run("collect", "--format", "json")
    assert json.loads(done.stdout)["outcome"] == outcome
    assert not leaks(done.stdout + done.stderr + written(places))


def test_a_short_secret_does_not_damage_data(places, web, monkeypatch):
    monkeypatch.setenv("KEY", "Oak")
    auth = {"type": "query", "name": "k", "env": "KEY"}
    assert places.stored(places.one(web.at("/a", CSV + b"2,?k=Oak\n"), {"auth": auth})) == CSV + b"2,?k=***\n"


def oauth(url):
    return {"auth": {"type": "oauth2", "token_url": url, "client_id": "ann", "client_secret_env": "KEY"}}


def test_an_oauth_token_is_fetched_and_renewed_when_refused(places, publishers):
    web, issuer = publishers(), publishers("127.0.0.2")
    tokens = issuer.at("/token", b'{"access_token": "s3cr3t-old"}', b'{"access_token": "s3cr3t-new"}')
    url = web.at("/a", lambda r: CSV if r.headers["authorization"] == "Bearer s3cr3t-new" else (401, b""))
    assert places.stored(places.one(url, oauth(tokens))) == CSV
    assert issuer.asked[0].body == b"grant_type=client_credentials"
    assert issuer.asked[0].headers["authorization"].startswith("Basic ")
    assert not leaks(written(places))


def test_an_issuer_may_want_the_secret_in_the_form(places, web):
    def issue(request):
        right = parse_qs(request.asked.body.decode()).get("client_secret") == [SECRET]
        return b'{"access_token": "t"}' if right else (401, b"")

    assert places.one(web.at("/a", CSV), oauth(web.at("/token", issue))).outcome == "new"


def test_a_token_request_is_not_redirected(places, publishers):
    web, other = publishers(), publishers("127.0.0.2")
    result = places.one(web.at("/a", CSV), oauth(web.at("/token", (307, b"", {"Location": other.url}))))
    assert result.status.startswith("authentication failed")
    assert other.asked == []


@pytest.mark.parametrize(
    ("auth", "cause"),
    [
        ({"type": "bearer", "env": "NO_SUCH_KEY"}, "NO_SUCH_KEY is not set"),
        ({"type": "bearer", "env": "s3cr3t"}, "is not set"),
        ({"type": "bearer", "token": "s3cr3t"}, "parameters are wrong"),
    ],
)
def test_a_missing_secret_fails_before_anything_is_sent(places, web, auth, cause):
    result = places.one(web.at("/a", CSV), {"auth": auth})
    assert cause in result.status
    assert not leaks(str(result))
    assert web.asked == []


def test_a_password_in_the_url_is_used_and_hidden(places, web):
    result = places.one(web.at("/a", CSV).replace("//", f"//ann:{quote(SECRET, safe='')}@"))
    assert web.asked[0].headers["authorization"] == f"Basic {BASIC}"
    assert not leaks(str(result))


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ann:p@ss@a.test/x", "https://ann:***@a.test/x"),
        ("https://abc@a.test/x", "https://***@a.test/x"),
        (
            "http://a.test/?f=json&API_KEY=abc&sig=d&authkey=e",
            "http://a.test/?f=json&API_KEY=***&sig=***&authkey=***",
        ),
        ("http://a.test:80/a@b?keyword=oak&postcode=N1", "http://a.test:80/a@b?keyword=oak&postcode=N1"),
    ],
)
def test_masking(url, shown):
    assert masked(url) == shown
