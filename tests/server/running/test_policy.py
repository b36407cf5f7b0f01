"""What an analyst may make the server reach. Every address here is one of the test's own servers."""

import sys

import pytest

import headwater
from headwater import Flow
from headwater.access.policy import policy_for
from headwater.collect import guard
from tests.collect.publishers import CSV
from tests.flows.conftest import eventually

SECRET = {"type": "bearer", "env": "TOKEN"}


def analyst(site):
    return headwater.Workspace(site.root, policy=policy_for(site.api._open()[1], "analyst"))


def fetching(url, **settings):
    return Flow("test").add("o", "http", url=url, retries=0, **settings).add("taken", "table")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_a_private_address_is_refused_however_it_is_spelt(site, web, host):
    flow = fetching(web.at("/", CSV).replace("127.0.0.1", host))
    for work in (analyst(site).run, analyst(site).preview):
        with pytest.raises(headwater.HeadwaterError, match="private address"):
            work(flow)
    assert web.asked == []


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "169.254.1.1",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "fe80::1%lo",
        "fd00::1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_what_counts_as_private(address):
    assert (guard.is_public(address), guard.is_public("93.184.216.34")) == (False, True)


def test_a_public_host_is_asked_at_the_address_that_was_checked(site, web, monkeypatch):
    monkeypatch.setattr(guard, "is_public", lambda address: True)
    analyst(site).run(fetching(web.at("/", CSV).replace("127.0.0.1", "localhost"), body="q"))
    assert (web.asked[0].headers["host"], web.asked[0].body) == (f"localhost:{web.server_port}", b"q")


def test_a_listed_host_cannot_redirect_to_another(site, publishers):
    listed, other = publishers(), publishers()
    site.api.allow(host=listed.url)
    assert analyst(site).run(fetching(listed.at("/", CSV))).total.written == 1
    with pytest.raises(headwater.HeadwaterError, match="private address"):
        analyst(site).run(fetching(listed.at("/", (302, b"", {"Location": other.at("/", CSV)}))))
    assert other.asked == []


def test_a_secret_goes_only_to_a_host_that_it_is_listed_for(site, publishers, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken")
    home, other = publishers(), publishers()
    site.api.allow(host=home.url, secrets=["TOKEN"])
    site.api.allow(host=other.url)
    oauth = {"type": "oauth2", "token_url": other.at("/", b"{}"), "client_secret_env": "TOKEN"}
    for flow in (fetching(other.url, auth=SECRET), fetching(home.url, auth=oauth)):
        with pytest.raises(headwater.ConfigError, match="only an admin may send this secret"):
            analyst(site).run(flow)
    analyst(site).run(fetching(home.at("/", CSV), auth=SECRET))
    assert (home.asked[0].headers["authorization"], other.asked) == ("Bearer t0ken", [])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("files", {"path": "in/../organisation.csv"}),
        ("supply", {"path": "."}),
        ("container", {"command": [sys.executable, "-V"]}),
        ("lookup", {"file": "organisation.csv", "match": {"a": "name"}}),
        ("validate", {"schema": "organisation.csv"}),
        ("mask", {"fields": ["a"], "method": "hash", "key_env": "HOME"}),
        ("file", {"path": "organisation.csv"}),
    ],
)
def test_paths_commands_and_secrets_in_stages(site, kind, settings):
    site.write("in/a.csv", "a\n1\n")
    site.api.allow(folder="in")
    flow = Flow("test").add("o", "files", path="in").add("taken", "table")
    assert analyst(site).run(flow).total.written == 1
    flow.add("s", kind, **settings, after=() if kind in ("files", "supply", "container") else "o")
    flow = flow if kind == "file" else flow.add("bin", "trash")
    for work in (analyst(site).run, analyst(site).preview):
        with pytest.raises(headwater.ConfigError, match="only an admin"):
            work(flow)


def test_the_workspace_itself_cannot_be_listed_and_only_admins_list(site, served):
    assert served.client("admin").post("/api/allowed/folders", json={"folder": ".."}).status_code == 400
    assert served.client("analyst").post("/api/allowed/hosts", json={"host": "127.0.0.1"}).status_code == 403
    assert site.api.allow() == policy_for(site.api._open()[1], "analyst")


def test_an_analysts_endpoint_stays_restricted_whoever_collects(site, web):
    site.declare("fields: {reference: text}\n")
    for where, options in (("file:organisation.csv", {}), (web.url, {"plugin": "container"}), (web.url, {})):
        with pytest.raises(headwater.HeadwaterError, match="only an admin"):
            analyst(site).add(where, "places", "local-authority:A", **options)
    site.api.allow(host=web.url)
    analyst(site).add(web.at("/", CSV), "places", "local-authority:A")
    assert [result.outcome for result in site.api.collect()] == ["unchanged"]
    site.api.allow(remove=web.url.removeprefix("http://"))
    assert "private address" in site.api.collect()[0].cause


def test_a_flow_that_changed_since_an_admin_started_it_runs_as_an_analysts(site, serve):
    site.write("in/a.csv", "a\n1\n")
    flow = Flow("test").add("o", "files", path="in").add("taken", "table").yaml()
    site.flow(flow)
    site.api.schedule("flow", "test")
    site.flow(flow.replace("path: in", "path: organisation.csv"))
    serve()
    eventually(lambda: site.api.jobs()[0].status == "failed")
    assert "only an admin may use the path" in site.api.jobs()[0].message


def test_given_files_take_the_place_of_the_folder(site):
    flow = Flow("test").add("o", "files", path="nowhere", pattern="*.txt", watch=True).add("taken", "table")
    analyst(site).run(flow, files={"sent.csv": site.write("scratch/x", "a\n1\n")})
    assert site.rows("select a, _file from headwater.trace_taken") == [("1", "sent.csv")]
