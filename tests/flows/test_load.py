import json

import pytest

import headwater

ORIGIN = "stages:\n  origin: {type: files, path: in.csv}\n"
MISTAKES = {
    "no stages": ("description: x\n", 1, "no stages"),
    "unknown type": (ORIGIN + "  a: {type: renmae}\n", 3, "Did you mean 'rename'"),
    "unknown setting": (ORIGIN + "  a:\n    type: table\n    keys: [id]\n", 5, "Did you mean 'key'"),
    "missing setting": (ORIGIN + "  a:\n    type: keep\n", 3, "`fields` is missing"),
    "wrong choice": (ORIGIN + "  a:\n    type: table\n    mode: merge\n", 5, "append or replace"),
    "unknown lane": (ORIGIN + "  a:\n    type: table\n    from: orign\n", 5, "Did you mean 'origin'"),
    "lane to nowhere": (ORIGIN + "  a: {type: keep, fields: [n]}\n", 3, "`from: a`"),
    "no origin": ("stages:\n  a: {type: table}\n", 2, "Start with an origin"),
    "circle": (
        ORIGIN + "  a: {type: keep, fields: n, from: [origin, b]}\n  b: {type: keep, fields: n}\n",
        3,
        "circle",
    ),
    "which lane": (
        ORIGIN + "  s: {type: select, lanes: {a: 'true', b: 'true'}}\n  t: {type: table}\n",
        4,
        "s.a, s.b",
    ),
    "bad SQL": (ORIGIN + "  s:\n    type: select\n    lanes: {a: n = = 1}\n", 5, "not valid SQL"),
    "bad type": (ORIGIN + "  c:\n    type: convert\n    fields: {n: integr}\n", 5, "Did you mean 'integer'"),
    "bad format": (ORIGIN + "  c: {type: convert, fields: {n: {type: date, format: yyyy}}}\n", 3, "%d/%m/%Y"),
    "upsert with no key": (ORIGIN + "  t: {type: table, mode: upsert}\n", 3, "needs a key"),
    "one table twice": (
        ORIGIN + "  t: {type: table}\n  u: {type: table, table: t, from: origin}\n",
        4,
        "both lanes",
    ),
    "unknown parameter": (ORIGIN + "  t:\n    type: table\n    table: ${name}\n", 5, "no parameter 'name'"),
    "unknown fragment": (ORIGIN + "  f: {type: fragment, use: tidy}\n", 3, "fragments/tidy.yaml"),
    "fragment in itself": (
        ORIGIN
        + "  f: {type: fragment, use: f}\nfragments:\n  f:\n    stages:\n      g: {type: fragment, use: f}\n",
        7,
        "uses itself",
    ),
    "missing folder": (
        "stages:\n  o:\n    type: files\n    path: nowhere\n  t: {type: table}\n",
        4,
        "no file or folder",
    ),
    "view that writes": (
        ORIGIN + "  t: {type: table}\nviews:\n  v: {sql: 'select 1; select 2'}\n",
        5,
        "one SELECT",
    ),
}


@pytest.mark.parametrize(("text", "line", "said"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_has_its_file_line_and_remedy(site, text, line, said):
    site.write("in.csv", "n\n1\n")
    site.flow(text)
    with pytest.raises(headwater.ConfigError) as caught:
        site.api.run("test")
    assert str(caught.value.place) == f"flows/test.yaml:{line}"
    assert said in str(caught.value)


@pytest.mark.parametrize("city", ["L'Aquila", "x' or '1'='1", "5", "a\\", "${other}", "-- /*"])
def test_a_parameter_in_sql_is_only_ever_a_value(site, city):
    site.flow("""
parameters: {city: }
fragments:
  only:
    parameters: {test: }
    stages:
      s: {type: select, lanes: {yes: "${test}"}, on-error: trash}
stages:
  origin: {type: files, path: in.json}
  only: {type: fragment, use: only, with: {test: "city = '${city}' -- not '${city}"}}
  c: {type: compute, fields: {given: "${city}"}}
  out: {type: table}
""")
    site.write("in.json", json.dumps([{"city": city}, {"city": "other"}]))
    site.api.run("test", {"city": city})
    assert site.rows("select city, given::text from out") == [(city, city)]


def test_parameters_must_be_known_and_given(site):
    with pytest.raises(headwater.UsageError, match="--set url=VALUE"):
        site.api.run("bikes")
    with pytest.raises(headwater.UsageError, match="Did you mean 'city'"):
        site.api.run("bikes", {"url": "http://127.0.0.1/", "citty": "Lund"})


def test_one_fragment_serves_many_lanes_and_flows(site):
    site.write("in.csv", "kind,n\na,1\nb,2\nb,x\n")
    fragment = """
parameters: {factor: 1}
stages:
  types: {type: convert, fields: {n: integer}}
  scale: {type: compute, fields: {n: "n * ${factor} + OFFSET"}}
  size: {type: select, lanes: {big: n > 5}, default: small}
outputs: {all: [size.big, size.small]}
"""
    site.flow(ORIGIN + """
  kinds: {type: select, lanes: {a: kind = 'a'}, default: b}
  as: {type: fragment, use: scaled, from: a}
  bs: {type: fragment, use: scaled, from: b, with: {factor: 10}}
  out: {type: table, from: [as, bs.all], mode: replace}
""")  # fmt: skip
    for offset in (0, 100):
        site.write("fragments/scaled.yaml", fragment.replace("OFFSET", str(offset)))
        site.api.run("test")
        assert site.rows("select n from out") == [(1 + offset,), (20 + offset,)]
        assert site.rejected("stage, line") == [("bs/types", 4)]


def test_a_flow_built_in_python_can_be_saved_and_run_by_name(site):
    site.write("in.csv", "n\n1\n")
    double = headwater.Flow("double", parameters={"by": None}).add(
        "c", "compute", fields={"n": "n::int * ${by}"}
    )
    flow = (
        headwater.Flow("test")
        .add("origin", "files", path="in.csv")
        .use("twice", double, by=2)
        .add("out", "table")
    )
    site.flow(flow.view("total", "select sum(n) from out").yaml())
    site.api.run("test")
    assert site.rows("from total") == [(2,)]


def test_a_table_cannot_take_a_datasets_name_or_a_reserved_one(site):
    site.declare("fields: {reference: text}\n")
    site.resource("reference\n1\n")
    site.api.build()
    for name in ("places", "Places", "issue"):
        with pytest.raises(headwater.UsageError, match="another name"):
            site.through("n\n1\n", table={"table": name})


def test_a_dataset_cannot_take_a_tables_name(site):
    site.api.run(headwater.Flow("f").add("o", "sql", query="select 1 as n").add("places", "table"))
    site.declare("fields: {reference: text}\n")
    site.resource("reference\n1\n")
    with pytest.raises(headwater.UsageError, match="clash"):
        site.api.build()
    assert site.rows("from places") == [(1,)]
