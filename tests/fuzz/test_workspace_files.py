"""However a workspace's file is damaged, it is read or else refused with a remedy."""

import csv
import io
import json
import tomllib
from datetime import date
from importlib.resources import files

import pytest
import tomlkit

from headwater.datasets.plan import Plan
from headwater.workspace.connections import connection
from headwater.workspace.declaration import Declaration, FieldDeclaration
from headwater.workspace.folder import WorkspaceFolder
from headwater.workspace.sheet import Sheet
from tests.fuzz.damage import WORDS, damaged_text, damaged_tree, fuzzed, read_or_refused

HASH = "a" * 64
RULES = {
    "convert": "dataset,format,encoding,separator,sheet,crs\nplaces,csv,utf-8,comma,1,EPSG:27700",
    "skip": f"dataset,endpoint,pattern\nplaces,{HASH},^Total\n,,Printed",
    "concat": "field,fields,separator,prepend,append\nname,Title;size,-,a,b",
    "column": "dataset,resource,column,field\nplaces,,Title,name\n,,Old,IGNORE",
    "filter": "field,pattern\nname,.",
    "patch": "field,pattern,value\nsize,([0-9]+)m,\\1\n,Mill,Barn",
    "default": "field,default-field\nname,reference",
    "default-value": "field,value\nday,2024-01-01",
    "transform": "field,replacement-field\nkind,name",
    "combine": "field,separator\nname,;",
    "lookup": "prefix,resource,entry-number,organisation,reference,entity\nplaces,,,local-authority:A,1,101",
    "lookup-rule": "prefix,offset,entity-minimum,entity-maximum\nplaces,100,101,199",
    "old-entity": "old-entity,status,entity,entry-date\n101,301,102,2024-01-01\n103,410,,",
    "entity-organisation": "entity-minimum,entity-maximum,organisation\n101,199,local-authority:A",
    "expect": "datasets,organisations,operation,parameters,severity\nplaces,local-authority:A,"
    'count_deleted_entities,"{""expected"":0,""organisation_entity"":{{organisation.entity}}}",error',
}
TABLES = {f"pipeline/places/{name}.csv": text for name, text in RULES.items()} | {
    "collection/places/endpoint.csv": "endpoint,endpoint-url,parameters,plugin,start-date,end-date\n"
    f'{HASH},file:a.csv,"{{""timeout"":5}}",,2024-01-01,',
    "collection/places/source.csv": "endpoint,organisation,pipelines,licence,start-date,end-date\n"
    f"{HASH},local-authority:A,places,ogl3,2024-01-01,2030-01-01",
    "collection/places/log.csv": f"endpoint,resource,status,entry-date\n{HASH},b,200,2024-01-01T09:00:00",
    "collection/places/resource.csv": "resource,organisations,datasets,endpoints,start-date,end-date\n"
    f"b,local-authority:A,places,{HASH},2024-01-01,2024-02-01",
    "collection/places/old-resource.csv": "old-resource,status,resource\nc,410,\nd,301,b",
    "organisation.csv": "organisation,name,entity\nlocal-authority:A,A Council,1",
    "specification/dataset.csv": "dataset,collection,entity-minimum,entity-maximum\npark,places,200,299",
    "specification/field.csv": "field,datatype,typology,end-date\nreference,string,value,2030-01-01",
    "specification/dataset-field.csv": "dataset,field,field-dataset\npark,reference,",
}
DATASET = {
    "reference": "reference",
    "entities": [101, 199],
    "crs": "EPSG:27700",
    "bounds": [-8, 49, 2, 61],
    "date-order": "day-first",
    "encoding": "cp1250",
    "months": list("abcdefghijkl"),
    "null-words": ["NA"],
    "yes-words": ["ja"],
    "fields": {
        "reference": "text",
        "name": {"type": "text", "required": True, "columns": ["Label"]},
        "kind": {"categories": ["a", "b"]},
        "size": {"type": "decimal", "minimum": 0, "maximum": 9},
        "day": "date",
        "point": {"type": "point", "x": "GeoX", "y": "GeoY"},
    },
}
SETTINGS = """profile = "base"
cache = "cache"
[server]
port = 8080
proxies = ["10.0.0.1"]
ftp-passive-ports = "60000-60100"
[connections.one]
url = "postgresql://me@localhost:5432/db?schema=a"
"""
ENGLAND = (files("headwater.workspace") / "profiles/england.toml").read_text("utf-8").partition("[mand")[0]
DATA = "reference,Title,kind,size,day,GeoX,GeoY\n1,Mill,a,3.5,1 May 2024,414029,285841\n"


@pytest.fixture
def whole(site):
    site.declare(json.dumps(DATASET))
    for name, text in TABLES.items():
        site.write(name, text + "\n")
    assert site.check(DATA, organisation="local-authority:A").entries["entity"].to_list() == [102]
    return site


def damaged_table(random, text):
    if random.random() < 0.4:
        return damaged_text(random, text)
    header, *rows = csv.reader(io.StringIO(text))
    random.choice(rows)[random.randrange(len(header))] = random.choice(WORDS)
    csv.writer(written := io.StringIO()).writerows([header, *rows])
    return written.getvalue().encode()


def damaged_toml(random, text):
    if random.random() < 0.4:
        return damaged_text(random, text)
    # TOML has no null.
    tree = json.dumps(damaged_tree(random, tomllib.loads(text))).replace("null,", '"",')
    return tomlkit.dumps(json.loads(tree.replace("null}", '""}').replace("null]", '""]')))


def plan_key(root):
    folder = WorkspaceFolder(root, date(2025, 6, 1))
    dataset, book = folder.with_rules("places")
    return Plan(folder, dataset, book, folder.resources(dataset)).key


@fuzzed(30)
def test_tables(whole, random):
    name = random.choice(list(TABLES))
    whole.write(name, content := damaged_table(random, TABLES[name]))
    try:
        with read_or_refused():
            list(Sheet(name, content).records())
        with read_or_refused():
            whole.api.lint()
        with read_or_refused():
            # Taking a file through the rules costs ten times as much as reading them.
            assert whole.check(DATA) if random.random() < 0.2 else plan_key(whole.root)
    finally:
        whole.write(name, TABLES[name] + "\n")


@fuzzed(40)
def test_a_declaration(site, random):
    keys = Declaration.__struct_fields__ + FieldDeclaration.__struct_fields__
    tree = json.dumps(damaged_tree(random, DATASET, keys), ensure_ascii=random.random() < 0.5)
    site.declare(tree if random.random() < 0.7 else damaged_text(random, json.dumps(DATASET, indent=1)))
    with read_or_refused():
        site.check(DATA)


@fuzzed(30)
def test_a_profile(site, random):
    site.declare(json.dumps({"profile": "ours", "fields": DATASET["fields"]}))
    site.write("profiles/ours.toml", damaged_toml(random, ENGLAND))
    with read_or_refused():
        site.check(DATA, organisation="local-authority:A")


@fuzzed(200)
def test_the_settings(site, random):
    site.write("headwater.toml", damaged_toml(random, SETTINGS))
    with read_or_refused():
        folder = WorkspaceFolder(site.root, date(2025, 6, 1))
        assert all(connection(folder, name).identity for name in folder.settings.connections)
