import json

from headwater import Flow


def flow(*stages, **table):
    built = Flow("test").add("o", "files", path="in")
    for name, kind, settings in stages:
        built.add(name, kind, **settings)
    return built.add("taken", "table", **table)


TYPES = "types", "convert", {"fields": {"n": "integer"}}
MEND = "mend", "compute", {"fields": {"n": "replace(n::text, 'two', '2')"}}


def test_a_mended_flow_writes_each_rejected_row_once(site, place):
    connection, sql = place
    site.write("in/a.csv", "n\n1\ntwo\nthree\n")
    site.api.run(flow(TYPES, connection=connection))
    for written in (1, 0):
        replayed = site.api.replay(flow(MEND, TYPES, connection=connection))
        assert (replayed.run.total.written, replayed.run.total.rejected) == (written, 1)
    site.api.run(flow(MEND, TYPES, connection=connection))
    assert sql("select n from taken order by n") == [(1,), (2,)]
    assert site.rejected("stage, line") == [("types", 4)]
    assert (site.api.discard("test"), site.rejected()) == (1, [])


def test_only_the_lane_and_the_element_that_failed_are_written(site):
    def forked(*mend):
        built = Flow("test").add("o", "files", path="in", records=".").add("each", "explode", field="n")
        built.add("raw", "table").add("copy", "compute", after="each", fields={"n": "0"})
        built.add("same", "keep", after="each", fields=["n"])
        for name, kind, settings in (*mend, TYPES):
            built.add(name, kind, **settings)
        return built.add("taken", "table", after=["types", "copy"])

    site.write("in/a.json", json.dumps({"n": ["1", "two", "3"]}))
    site.api.run(forked())
    site.api.replay(forked(MEND))
    assert site.rows("from raw") == [("1",), ("two",), ("3",)]
    assert site.rows("from taken order by n") == [(0,), (0,), (0,), (1,), (2,), (3,)]
    assert site.rejected() == []


def test_the_stage_that_rejected_may_be_gone(site):
    site.write("in/a.csv", "n\n1\n200\n")
    site.api.run(flow(("d", "deduplicate", {}), ("strict", "validate", {"conditions": ["n::int < 9"]})))
    site.api.replay(flow(("d", "deduplicate", {})))
    assert (site.rows("from taken"), site.rejected()) == ([("1",), ("200",)], [])


def test_an_old_row_does_not_overwrite_a_later_one_unasked(site):
    site.write("in/a.csv", "id,n\n1,two\n")
    site.api.run(flow(TYPES, key=["id"]))
    site.write("in/b.csv", "id,n\n1,7\n")
    site.api.run(flow(TYPES, key=["id"]))
    assert site.api.replay(flow(MEND, TYPES, key=["id"])).overtaken == 1
    assert site.rows("select n from taken") == [(7,)]
    site.api.replay(flow(MEND, TYPES, key=["id"]), anyway=True)
    assert site.rows("select n from taken") == [(2,)]


def test_reading_again_takes_the_place_of_the_rejected_rows(site):
    site.write("in/a.csv", "id,n\n1,two\n2,three\n")
    site.api.run(flow(TYPES, key=["id"]))
    site.api.run(flow(MEND, TYPES, key=["id"]), again=True)
    assert (site.rows("select n from taken"), site.rejected("line")) == ([(2,)], [(3,)])
    assert site.rows("select value from issue") == [("three",)]


def test_a_mended_file_takes_the_place_of_its_rejected_rows_in_a_mirror(site):
    for cell in ("two", "2"):
        site.write("in/a.csv", f"id,n\n1,{cell}\n")
        site.api.run(flow(TYPES, key=["id"], mode="mirror"))
    assert (site.rows("select n from taken"), site.rejected()) == ([(2,)], [])


def test_a_mended_select_may_send_the_row_elsewhere(site):
    def routed(condition):
        built = (
            Flow("test")
            .add("o", "files", path="in")
            .add("s", "select", lanes={"n": condition}, default="rest")
        )
        built.add("types", "convert", after="n", fields={"v": "integer"}).add("numbers", "table")
        return built.add("words", "table", after="rest")

    site.write("in/a.csv", "k,v\nn,1\nt,x\nu,y\n")
    site.api.run(routed("k <> 't'"))
    site.api.replay(routed("k = 'n'"))
    assert (site.rows("select v from words"), site.rejected()) == ([("x",), ("y",)], [])


def test_a_later_row_of_the_same_unit_still_wins(site, place):
    connection, sql = place
    table = {"key": ["id"], "delete_when": "op = 'D'", "connection": connection}
    site.write("in/a.csv", "id,n,op\n1,two,I\n2,two,I\n3,1,I\n3,two,I\n")
    site.write("in/b.csv", "id,n,op\n1,5,I\n2,0,D\n")
    site.api.run(flow(TYPES, **table))
    assert site.api.replay(flow(MEND, TYPES, **table)).run.total.written == 1
    assert (sql("select id, n from taken order by id"), site.rejected()) == ([("1", 5), ("3", 2)], [])


def test_a_table_that_is_filled_again_has_each_rejected_row_once(site):
    for text in ("n\ntwo\n1\n", "n\ntwo\n1\n3\n"):
        site.write("in/a.csv", text)
        site.api.run(flow(TYPES))
    site.api.drop("taken")
    site.api.run(flow(TYPES))
    assert site.rejected("line") == [(2,)]
