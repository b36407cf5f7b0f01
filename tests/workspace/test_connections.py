from datetime import date

import pytest

from headwater.model.errors import ConfigError
from headwater.workspace.connections import connection
from headwater.workspace.folder import WorkspaceFolder

SECRET = "p@ss/w:rd?#é"


@pytest.fixture
def named(site, monkeypatch):
    for name, value in {
        "PW": SECRET,
        "HOST": "db:6543",
        "URL": f"postgres://me:{SECRET}@db:6543/data",
    }.items():
        monkeypatch.setenv(name, value)

    def named(lines, name="ours"):
        site.write("headwater.toml", f"\n[connections.ours]\n{lines}\n")
        return connection(WorkspaceFolder(site.root, date(2025, 1, 1)), name)

    return named


@pytest.mark.parametrize(
    "lines",
    [
        'url = "postgresql://me@db:6543/data"\npassword-env = "PW"',
        'url = "postgresql+psycopg://me:${PW}@${HOST}/data"',
        'url = "postgresql://${HOST}/data?user=me&password=${PW}"',
        'url = "${URL}"',
        'url-env = "URL"',
    ],
)
def test_the_secret_comes_from_the_environment(named, lines):
    found = named(lines)
    assert (found.user, found.password, found.identity) == ("me", SECRET, "postgresql://db:6543/data")
    assert "p@ss" not in repr(found)


def test_options_schema_and_other_databases(named, site):
    found = named('url = "postgresql://[::1]/data?sslmode=require"\nschema = "raw"')
    assert (found.host, found.options, found.schema) == ("::1", {"sslmode": "require"}, "raw")
    assert named('url = "mariadb://me@db/data"').identity == "mysql://db:3306/data"
    assert named('url = "sqlite:///out/a.db"').database == str(site.root / "out/a.db")
    assert named('url = "sqlite:////srv/a.db"').database == "/srv/a.db"


def test_a_name_that_is_not_in_the_file(named, monkeypatch):
    with pytest.raises(ConfigError, match=r"(?s)HEADWATER_CONNECTION_MY_DB.*\[connections.my-db\]"):
        named('url-env = "URL"', "my-db")
    monkeypatch.setenv("HEADWATER_CONNECTION_MY_DB", "mysql://me:a%40b@db/data")
    assert named('url-env = "URL"', "my-db").password == "a@b"


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ('url = "postgresql://me:hunter2@db/data"', "password-env"),
        ('url = "postgresql://me@db/data?password=hunter2"', "password-env"),
        ('url = "postgresql://me@db/data"\npassword = "hunter2"', "password-env"),
        ('url = "postgresql://me@db/data"\npassword-env = "hunter2"', "variable's name"),
        ('url = "postgresql://me@db/data"\npassword-env = "UNSET"', "UNSET"),
        ('url = "oracle://me@db/data"', "Write it as"),
        ('url = "mysql://me@db:port/data"', "Write it as"),
        ('url = "mysql://me@db"', "names no database"),
        ('url = "mysql://me@db/data"\nschema = "raw"', "only PostgreSQL"),
        ('schema = "raw"', "either url or url-env"),
    ],
)
def test_a_mistake_has_its_line_and_remedy(named, lines, remedy):
    with pytest.raises(ConfigError, match=f"headwater.toml:2.*{remedy}") as raised:
        named(lines)
    assert "hunter2" not in str(raised.value)
