import threading

import pytest

import headwater
from headwater import Flow
from headwater.store.runs import Runs
from tests.conftest import Site
from tests.servers import PASSWORD

FLOW = Flow("f").add("o", "files", path="in").add("taken", "table")


def catalogue_of(site):
    return site.api._open()[1].catalogue


@pytest.fixture
def in_postgresql(site, postgresql, monkeypatch):
    database = postgresql.database()
    monkeypatch.setenv("SECRET", PASSWORD)

    def move():
        site.write("headwater.toml", f'catalogue = "{database.url.replace(PASSWORD, "${SECRET}")}"')
        return database

    return move


def test_a_workspace_moves_to_postgresql_with_all_that_it_had(site, in_postgresql):
    site.declare("fields: {reference: text}\n")
    site.resource("reference\nA\n")
    site.api.assign("places")
    site.api.build()
    site.write("in/a.csv", "n\n1\n")
    site.api.run(FLOW)
    database = in_postgresql()
    site.write("in/b.csv", "n\n2\n")
    site.api.run(FLOW)
    (site.root / ".headwater/catalogue.sqlite3").unlink()
    assert site.rows("select n, _file from headwater.trace_taken order by n") == [
        ("1", "a.csv"),
        ("2", "b.csv"),
    ]
    assert site.run("query", "select reference from places", "--format", "csv").stdout == "reference\nA\n"
    assert not site.api.build()[0].changed
    assert database.sql("select count(*) from headwater_catalogue.run") == [(2,)]


def test_a_kept_connection_outlives_a_restart(site, postgresql, in_postgresql):
    in_postgresql()
    with (catalogue := catalogue_of(site)).kept_open():
        Runs(catalogue).mark("f", "t", {"a": "?"})
        with postgresql.stopped(), pytest.raises(headwater.HeadwaterError, match="cannot be used") as caught:
            catalogue.publications()
        assert PASSWORD not in str(caught.value)
        assert Runs(catalogue).marks("f", "t") == {"a": "?"}


def test_a_password_in_the_file_is_refused(site):
    site.write("headwater.toml", '\ncatalogue = "postgresql://me:hunter2@127.0.0.1/db"')
    with pytest.raises(headwater.ConfigError, match=r"headwater.toml:2: .*password") as caught:
        site.api.flows()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_writers_take_turns_and_a_failed_one_leaves_nothing(site, request, engine):
    if engine == "postgresql":
        request.getfixturevalue("in_postgresql")()
    catalogue = catalogue_of(site)
    runs = Runs(catalogue)

    def count(step=1):
        with catalogue.writing():
            runs.mark("f", "t", {"n": str(int(runs.marks("f", "t").get("n", 0)) + 1)})
            return 1 / step

    with catalogue.kept_open():
        threads = [threading.Thread(target=count) for _ in range(12)]
        for thread in threads:
            thread.start()
        with pytest.raises(ZeroDivisionError):
            count(0)
        for thread in threads:
            thread.join()
    assert runs.marks("f", "t") == {"n": "12"}
    assert not list(site.root.glob(".headwater/*-wal"))


def test_a_name_is_held_by_one_machine_and_a_holder_that_lost_it_cannot_write(
    site, postgresql, in_postgresql, tmp_path
):
    in_postgresql()
    other = Site(tmp_path / "other")
    other.write("headwater.toml", (site.root / "headwater.toml").read_text())
    here, there = catalogue_of(site), catalogue_of(other)
    (impatient := threading.Event()).set()
    with here.holding("places"):
        with postgresql.stopped():
            pass
        # Nobody has come between, so it carries on and holds the name again.
        Runs(here).mark("f", "t", {"by": "here"})
        assert (there.is_held("places"), there.is_held("others")) == (True, False)
        with pytest.raises(InterruptedError), there.holding("places", stop=impatient):
            pass
        with postgresql.stopped():
            pass
        with there.holding("places"):
            Runs(there).mark("f", "t", {"by": "there"})
        with pytest.raises(headwater.HeadwaterError, match="another run took over 'places'"):
            Runs(here).mark("f", "t", {"by": "here, late"})
    assert (Runs(here).marks("f", "t"), here.is_held("places")) == ({"by": "there"}, False)
