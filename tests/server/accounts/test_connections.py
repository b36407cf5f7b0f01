import pytest

from tests import servers

SETTINGS = '# Ours.\nprofile = "base"  # for now\n\n[connections.old]\nurl = "sqlite:///old.sqlite3"\n'


def test_adding_trying_and_removing_leave_the_rest_of_the_file(site, served, postgresql, monkeypatch):
    path, admin = site.write("headwater.toml", SETTINGS), served.client("admin")
    url = postgresql.database().url.replace(f":{servers.PASSWORD}", "")
    added = admin.post("/api/connections", json={"name": "store", "url": url, "password_env": "STORE_SECRET"})
    assert "STORE_SECRET, which is not set" in added.json()["problem"]

    monkeypatch.setenv("STORE_SECRET", "not-the-password")
    refused = admin.post("/api/connections/store/test")
    assert (refused.status_code, "not-the-password" in refused.text) == (422, False)
    monkeypatch.setenv("STORE_SECRET", servers.PASSWORD)
    assert admin.post("/api/connections/store/test").status_code == 204
    assert servers.PASSWORD not in admin.get("/api/connections").text + admin.get("/connections").text

    assert [admin.delete("/api/connections/store").status_code for _ in range(2)] == [204, 404]
    assert path.read_text().strip() == SETTINGS.strip()


@pytest.mark.parametrize(
    "given",
    [
        {"url": "postgresql://ann:hunter2@127.0.0.1/db"},
        {"url": "postgresql://127.0.0.1/db?password=hunter2"},
        {"url": "postgresql://127.0.0.1/db", "password_env": "hunter2"},
        {"url_env": "postgresql://ann:hunter2@127.0.0.1/db"},
        {"url": "oracle://127.0.0.1/db"},
        {},
        {"name": "old", "url": "sqlite:///a"},
        {"name": "a]\n[server", "url": "sqlite:///a"},
    ],
)
def test_a_secret_or_a_mistake_is_never_written(site, served, given):
    path = site.write("headwater.toml", SETTINGS)
    refused = served.client("admin").post("/api/connections", json={"name": "new"} | given)
    assert (refused.status_code, "hunter2" in refused.text, path.read_text()) == (400, False, SETTINGS)


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "[server]\nport = 1",
        'connections = {a = {url = "sqlite:///a"}}',
        'connections.a.url = "sqlite:///a"',
    ],
)
def test_however_the_file_is_written(site, settings):
    site.write("headwater.toml", settings)
    before = site.api.connections()
    added = site.api.add_connection("new", 'sqlite:///a "b".sqlite3')
    assert site.api.connections() == [*before, added]
    site.api.remove_connection("new")
    assert site.api.connections() == before
