"""Rows and marks stay together, whatever is killed, stopped or cut."""

import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread

import pytest

from headwater import HeadwaterError
from headwater.publish.database.commit import STAGED_ROWS
from headwater.publish.target import Changes, UnavailableError
from tests.publish.targets import tables_of

PAIR = "id:integer step:integer"
# Commits once for each line that it is given, in a fork that is killed before that statement.
KILLED = """
import itertools, os, pickle, signal, sys
from headwater.publish.database import commit, open_database

commit.STAGED_ROWS = 10
connection, changes = pickle.load(open(sys.argv[1], "rb"))
database = open_database(connection)
execute, statements = database._dialect.execute, itertools.count()
for line in sys.stdin:
    def dying(self, sql):
        if not sql.lstrip().startswith(("SELECT", "SHOW", "SET", "BEGIN")) and next(statements) == int(line):
            os.kill(os.getpid(), signal.SIGKILL)
        return execute(self, sql)

    if not (child := os.fork()):
        database._dialect.execute = dying
        database.commit("f", changes, {"v": "SELECT id FROM a"})
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.mark.parametrize("kind", ["first", "replace", "upsert"])
def test_a_kill_before_any_statement_leaves_all_or_nothing(db, database, change, tmp_path, kind):
    def supply(step, count, **settings):
        rows = [(n, step) for n in range(count)]
        return [change(t, PAIR, rows, key=("id",), marks={"step": str(step)}, **settings) for t in "ab"]

    count = 3 if kind == "upsert" else 10
    old, new = supply(1, 2, clear=True), supply(2, count, clear=kind == "replace", writers=2, parts=2)
    (tmp_path / "commit").write_bytes(pickle.dumps((database.connection, new)))
    command = [sys.executable, "-W", "ignore", "-c", KILLED, tmp_path / "commit"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        for statement in range(100):
            db.sql("DROP VIEW IF EXISTS v", "DROP TABLE IF EXISTS a", "DROP TABLE IF EXISTS b")
            if kind != "first":
                database.commit("f", old, {})
            print(statement, file=child.stdin, flush=True)
            finished = child.stdout.readline().strip() == "0"
            [step] = {database.marks("f", table).get("step") for table in "ab"}
            wanted = {None: [], "1": [(1, 2)], "2": [(2, count)]}[step]
            for table in {"a", "b"} & tables_of(db):
                assert db.sql(f"SELECT step, count(*) FROM {table} GROUP BY step") == wanted
            assert step != "2" or db.sql("SELECT count(*) FROM v") == [(count,)]
            assert tables_of(db) <= {"a", "b", "v", "headwater_progress"}
            if finished:
                break
    assert (finished, step, statement > 3) == (True, "2", True)


@contextmanager
def cutting(port):
    """A way to the server that, once armed, passes the next COMMIT on and hangs up before the answer."""
    armed = []

    def carry(source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if armed and b"COMMIT" in data and b"BEGIN" not in data:
                    armed.clear()
                    source.shutdown(socket.SHUT_RDWR)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    Thread(target=carry, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1], armed


def test_a_commit_whose_answer_is_lost_shows_in_the_marks(server, connect, change):
    db = server.database()
    with cutting(server.port) as (port, armed):
        database = connect(db.url.replace(str(server.port), str(port)) + "?sslmode=disable")
        database.commit("f", [change("t", PAIR, [(1, 1)], marks={"step": "1"})], {})
        armed.append(True)
        with pytest.raises(UnavailableError):
            database.commit("f", [change("t", PAIR, [(2, 2)], marks={"step": "2"})], {})
        assert database.marks("f", "t") == {"step": "2"}
        database.close()
    assert db.sql("SELECT count(*) FROM t") == [(2,)]


@pytest.mark.parametrize("crash", [False, True])
def test_a_server_that_goes_away_can_be_waited_for(server, connect, change, crash):
    db = server.database()
    database, idle = connect(db.url), connect(db.url)
    database.commit("f", [change("t", PAIR, [(1, 1)], marks={"step": "1"})], {})
    idle.columns("t")
    second = [change("t", PAIR, [(2, 2)], marks={"step": "2"})]
    with server.stopped(crash=crash):
        for call in (
            lambda: database.commit("f", second, {}),
            lambda: database.marks("f", "t"),
            lambda: next(database.query("SELECT 1", {})),
        ):
            with pytest.raises(UnavailableError, match="'test' is not available"):
                call()
    assert idle.marks("f", "t") == {"step": "1"}
    database.commit("f", second, {})
    assert db.sql("SELECT count(*) FROM t") == [(2,)]


def test_a_crash_while_several_writers_load_is_waited_for(server, connect, change, monkeypatch):
    db = server.database()
    database, rows = connect(db.url), [(n, 1) for n in range(STAGED_ROWS)]
    load = [change("t", PAIR, rows, key=("id",), parts=4, writers=2, marks={"step": "1"})]
    frames = Changes.frames

    def crashing(self, files):
        if files[-1] == self.files[-1]:
            server.stop(crash=True)
        return frames(self, files)

    with monkeypatch.context() as patch:
        patch.setattr(Changes, "frames", crashing)
        try:
            with pytest.raises(UnavailableError):
                database.commit("f", load, {})
        finally:
            server.stop()
            server.start()
    assert database.marks("f", "t") == {}
    database.commit("f", load, {})
    assert (db.sql("SELECT count(*) FROM t"), tables_of(db)) == ([(len(rows),)], {"t", "headwater_progress"})


@pytest.mark.parametrize(
    ("right", "wrong", "remedy"),
    [
        ("open-sesame", "wröng-secret", "password"),
        (":open-sesame", "", "password"),
        ("/test_", "/no_", "Create the"),
    ],
)
def test_a_wrong_login_is_not_waited_for(server, connect, right, wrong, remedy):
    with pytest.raises(HeadwaterError, match=remedy) as raised:
        connect(server.database().url.replace(right, wrong)).columns("t")
    assert type(raised.value) is HeadwaterError
    assert "sesame" not in str(raised.value)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("option", ["nonsense=1", "sslmode=sometimes", "sslmode=verify-full"])
def test_a_wrong_option_is_not_waited_for(server, connect, option):
    with pytest.raises(HeadwaterError, match="option") as raised:
        connect(f"{server.database().url}?{option}").columns("t")
    assert not isinstance(raised.value, UnavailableError)


def test_flows_that_start_together_share_a_new_table(db, connect, change):
    work = [(connect(db.url), change("t", PAIR, [(n, 1)], key=("id",), marks={"a": "1"})) for n in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: work[n][0].commit(str(n), [work[n][1]], {}), range(4)))
    assert db.sql("SELECT count(*) FROM t") == db.sql("SELECT count(*) FROM headwater_progress") == [(4,)]


def test_mysql_is_sent_no_file_that_it_asks_for(mariadb, connect, tmp_path):
    db = mariadb.database()
    db.sql("CREATE TABLE t (line text)")
    (tmp_path / "private").write_text("private\n")
    with pytest.raises(HeadwaterError), connect(db.url)._transaction() as session:
        session.execute(f"LOAD DATA LOCAL INFILE '{tmp_path}/private' INTO TABLE t")
    assert db.sql("SELECT * FROM t") == []
