import json
import subprocess
import sys

from tests.serving import PASSWORD


def with_password(site, password, *arguments):
    command = [sys.executable, "-m", "headwater", "-C", site.root, "user", *arguments]
    return subprocess.run(command, input=password + "\n", capture_output=True, text=True).returncode


def test_a_script_manages_users_while_the_server_runs(site, served):
    provider = ("--role", "provider", "--organisation", "local-authority:B")
    assert with_password(site, PASSWORD, "add", "pat", *provider) == 0
    assert served.client(auth=("pat", PASSWORD)).get("/api/me").json()["organisation"] == "local-authority:B"
    assert "pat,provider,local-authority:B" in site.run("user", "list", "--format", "csv").stdout

    token = site.run("user", "token", "pat", "--label", "nightly").stdout.strip()
    client = served.client(headers={"Authorization": f"Bearer {token}"})
    site.run("user", "change", "pat", "--role", "analyst")
    assert client.get("/api/me").json()["role"] == "analyst"
    listed = json.loads(site.run("user", "tokens", "pat", "--format", "json").stdout)
    assert (listed["label"], token in str(listed)) == ("nightly", False)
    site.run("user", "revoke", "pat", listed["id"])
    assert client.get("/api/me").status_code == 401

    assert with_password(site, "another password", "password", "pat") == 0
    assert served.client(auth=("pat", PASSWORD)).get("/api/me").status_code == 401
    site.run("user", "remove", "pat")
    assert site.api.users() == []


def test_mistakes_exit_with_2(site):
    missing = site.run("user", "add", "ann", "--role", "admin")
    assert (missing.returncode, "standard input" in missing.stderr) == (2, True)
    assert site.run("user", "token", "nobody").returncode == site.run("public", "add").returncode == 2


def test_marking_public(site):
    site.declare("reference: id\nfields: {id: text}\n")
    assert site.run("public", "add", "places", "--graph").returncode == 0
    site.run("public", "remove", "--graph")
    listed = site.run("public", "list", "--format", "csv").stdout.splitlines()
    assert listed[1:] == ["dataset,places,true,", "graph,graph,false,"]
