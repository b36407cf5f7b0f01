"""Lanes, fragments, files, services and secrets."""

import json
import sqlite3
import zipfile
from contextlib import closing

import pytest

from headwater import UsageError

DATABASE = {"hikariConfigBean.connectionString": "jdbc:mysql://db.invalid/shop?password=hunter2"}


def test_a_row_takes_every_lane_that_fits_and_lanes_merge(exports):
    tests = {"a": "${record:value('/v') > 1}", "b": "${record:value('/v') > 2}", "c": "default"}
    predicates = [{"outputLane": lane, "predicate": own} for lane, own in tests.items()]
    rows = exports.run(
        exports.raw([{"v": 1}, {"v": 2}, {"v": 2}, {"v": 3}]),
        exports.stage("DeDupDProcessor", gives=["new", "seen"]),
        exports.stage("SelectorDProcessor", {"lanePredicates": predicates}, gives=list(tests)),
        exports.sink(takes=["a", "b"]),
        exports.stage("NullDTarget", takes=["seen"]),
        exports.stage("ToErrorDTarget", takes=["c"]),
    )
    assert sorted(row["v"] for row in rows) == [2, 3, 3]
    assert (exports.last.total.trashed, exports.last.total.rejected) == (1, 1)


def adder(exports, use, constant, takes, gives):
    formula = [{"fieldToSet": "/v", "expression": f"${{record:value('/v')}}${{{constant}}}"}]
    ids = {"fragmentId": "F", "fragmentInstanceId": use}
    inner = exports.stage(
        "ExpressionDProcessor", {"expressionProcessorConfigs": formula}, takes=takes, gives=gives
    )
    holder = exports.stage(
        "FragmentProcessor", {f"conf.{k}": v for k, v in ids.items()}, takes=takes, gives=gives
    )
    return holder, {"title": "Add", "stages": [inner], **ids}


def test_copies_of_a_fragment_are_defined_once(exports):
    one, first = adder(exports, "f1", "f1_END", ["in"], ["between"])
    two, second = adder(exports, "f2", "f2_END", ["between"], ["out"])
    stages = exports.raw("v\nx", gives=["in"]), one, two, exports.sink()
    assert exports.run(*stages, fragments=[first, second], constants={"f1_END": "1", "f2_END": "2"}) == [
        {"v": "x12"}
    ]
    assert (exports.text.count("type: compute"), exports.text.count("use: add")) == (1, 2)


def test_a_fragments_own_export_can_be_used(site, exports):
    _, fragment = adder(exports, "f", "END", [], ["out"])
    export = {"pipelineFragmentConfig": exports.pipeline(*fragment["stages"], constants={"END": "!"})}
    imported = site.api.import_streamsets(site.write("add.json", json.dumps(export)))
    assert (imported.path, imported.command) == ("fragments/add.yaml", None)
    site.write("in.csv", "v,w\nx,y\n")
    stages = "a: {type: files, path: in.csv}, b: {type: fragment, use: add}, c: {type: table}"
    site.api.run(site.write("flows/mine.yaml", f"stages: {{{stages}}}"))
    assert site.rows("select v from c") == [("x!",)]


def test_a_zipped_bare_config_is_not_written_over_a_flow(site, exports):
    with zipfile.ZipFile(path := site.root / "My Pipeline (2).zip", "w") as packed:
        packed.writestr("p.json", json.dumps(exports.pipeline(exports.raw("v\n1"), exports.sink())))
    said = site.run("import", "streamsets", path, "--format", "json")
    assert json.loads(said.stdout)["path"] == "flows/my-pipeline-2.yaml"
    assert site.run("import", "streamsets", path).returncode == 2
    assert site.api.import_streamsets(path, overwrite=True).untranslated == []


@pytest.mark.parametrize(
    "content", ["", "[]", "{}", '{"stages": [1]}', '{"stages": []}', "[" * 100_000, "PK"]
)
def test_what_is_not_an_export_is_refused(site, content):
    with pytest.raises(UsageError, match="StreamSets"):
        site.api.import_streamsets(site.write("x.json", content))


def test_a_folder_is_watched_unless_the_pipeline_finishes(site, exports):
    site.write("in/a.csv", "v;w\n1;2\n")
    site.write("in/b.txt", "v;w\n3;4\n")
    settings = {"spoolDir": "${WHERE}", "filePattern": r".*\.csv", "pathMatcherMode": "REGEX"}
    detail = {"csvHeader": "WITH_HEADER", "csvFileFormat": "CUSTOM", "csvCustomDelimiter": ";"}
    settings |= {"dataFormat": "DELIMITED"} | {f"dataFormatConfig.{k}": v for k, v in detail.items()}
    origin = exports.stage("SpoolDirDSource", {f"conf.{k}": v for k, v in settings.items()}, events=["e"])
    assert exports.run(origin, exports.sink(), constants={"WHERE": "in"}) == [{"v": "1", "w": "2"}]
    assert "watch: true" in exports.text
    finisher = exports.stage("PipelineFinisherDExecutor", takes=["e"], gives=[])
    assert exports.imported(origin, exports.sink(), finisher, constants={"WHERE": "in"}).untranslated == []
    assert "watch" not in exports.text


def test_pages_are_followed_with_secrets_from_the_environment(exports, service, monkeypatch):
    settings = {
        "conf.resourceUrl": service.url.replace("://", "://ann:hunter2@")
        + "/x?apiKey=hunter2&p=${startAt}&c=${PIN}",
        "conf.headers": [{"key": "X-Token", "value": "hunter2"}, {"key": "X-Team", "value": "blue"}],
        "conf.httpMode": "BATCH",
        "conf.client.basicAuth.password": "${PIN}",
        "conf.pagination.mode": "BY_PAGE",
        "conf.pagination.startAt": 1,
        "conf.pagination.resultFieldPath": "/found",
    }
    stages = exports.stage("HttpClientDSource", settings), exports.sink()
    imported = exports.imported(*stages, constants={"PIN": "hunter2"})
    assert "hunter2" not in exports.text + repr(imported)
    for variable in imported.environment:
        monkeypatch.setenv(variable, f"secret-of-{variable}")
    asked = []

    def answer(request):
        asked.append((request.path, request.headers["X-Token"], request.headers["X-Team"]))
        return {"found": [{"v": len(asked)}] * (len(asked) < 3), "others": [1]}

    service.answer = answer
    assert exports.run(*stages, constants={"PIN": "hunter2"}) == [{"v": 1}, {"v": 2}]
    assert asked[1][1:] == ("secret-of-MOVED_X_TOKEN", "blue")
    assert {"p=2", "apiKey=secret-of-MOVED_APIKEY"} <= set(asked[1][0].partition("?")[2].split("&"))


def test_a_query_is_looked_up_and_written_through_one_connection(site, exports, monkeypatch):
    with closing(sqlite3.connect(site.root / "shop.db", isolation_level=None)) as db:
        db.executescript(
            "create table sale (id integer, item text); insert into sale values (1, 'a'), (2, 'b'), (3, 'z');"
            "create table item (code text, title text); insert into item values ('a', 'Awl'), ('b', 'Bit');"
            "create table report (n integer, name text);"
        )
        monkeypatch.setenv("HEADWATER_CONNECTION_SHOP", "sqlite:///shop.db")
        query = {"query": "SELECT * FROM sale WHERE id > ${OFFSET} ORDER BY id", "offsetColumn": "id"}
        lookup = {
            "query": "SELECT title FROM item WHERE code = '${record:value('/item')}'",
            "columnMappings": [{"columnName": "title", "field": "/name"}],
            "missingValuesBehavior": "SEND_TO_ERROR",
        }
        target = {"tableNameTemplate": "report", "columnNames": [{"field": "/id", "columnName": "n"}]}
        exports.run(
            exports.stage("JdbcDSource", DATABASE | query | {"initialOffset": "1"}),
            exports.stage("JdbcLookupDProcessor", DATABASE | lookup),
            exports.stage("JdbcDTarget", DATABASE | target | {"hikariConfigBean.password": "hunter2"}),
        )
        assert db.execute("select * from report").fetchall() == [(2, "Bit")]
    assert exports.last.total.rejected == 1
    assert "hunter2" not in exports.text


def test_a_polled_feed_goes_to_the_workspace_with_a_blank_connection(site, exports, service):
    service.answer = lambda _: [{"city": "Lund", "n": 1}, {"city": "Oslo", "n": 2}, {"city": None, "n": 3}]
    feed = {"resourceUrl": service.url, "httpMode": "POLLING", "pollingInterval": "${3 * 1000}"}
    feed |= {"dataFormatConfig.jsonContent": "ARRAY_OBJECTS"}
    tests = {"a": "${record:value('/city') == CITY}", "b": "default"}
    predicates = [{"outputLane": lane, "predicate": own} for lane, own in tests.items()]
    exports.run(
        exports.stage("HttpClientDSource", {f"conf.{key}": value for key, value in feed.items()}),
        exports.stage("SelectorDProcessor", {"lanePredicates": predicates}, gives=list(tests)),
        exports.stage("JdbcDTarget", DATABASE | {"tableNameTemplate": "stands"}),
        exports.stage("NullDTarget", takes=["b"]),
        constants={"CITY": "Lund"},
        parameters={"connection": "", "CITY": "Oslo"},
    )
    assert site.rows("select city, n from stands") == [("Oslo", 2)]
    assert "every: 3\n" in exports.text
