"""`add` takes a file or URL from nothing to a dataset that builds, or writes nothing."""

import csv
import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import headwater

A, B = "local-authority:A", "local-authority:B"
PLACES = """
entities: [100, 199]
fields:
  reference: text
  name: text
  kind: {categories: [park, school]}
  designation-date: date
  documentation-url: url
  point: {type: point, x: longitude, y: latitude}
"""
ODD = """\
OBJECTID,CA_REF,layer_name,SITE_NAME,class,DESIG_DATE,weblink,LON,LAT
1,c1,Places,Mill,Park,2020-01-31,https://example.org/1,1.5,52.5
2,c2,Places,Barn,school,2021-02-28,https://example.org/2,1.6,52.6
3,c3,Places,Forge,school,2022-03-30,https://example.org/3,1.7,52.7
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def publish(tmp_path):
    """Serves a text on loopback, and returns its URL."""
    (folder := tmp_path / "www").mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def publishing(text, name="data"):
            (folder / name).write_text(text)
            return f"http://127.0.0.1:{server.server_port}/{name}"

        yield publishing
        server.shutdown()


@pytest.fixture
def places(site):
    site.declare(PLACES)
    return site


def table(site, name):
    with (site.root / name).open(newline="") as file:
        return list(csv.DictReader(file))


def snapshot(site):
    return {path: path.read_bytes() for path in site.root.rglob("*") if path.is_file()}


def proposed(site, text, **options):
    addition = site.api.add(site.write("new.csv", text), "places", B, confirm=lambda _: False, **options)
    return {mapping.column: mapping.field for mapping in addition.mappings}


def test_a_url_goes_from_nothing_to_a_built_dataset(places, publish):
    url = publish(ODD)
    terms = {
        "licence": "CC0",
        "attribution": "A's",
        "documentation_url": "https://example.org",
        "start_date": "2025-01-01",
    }
    assert places.api.add(url, "places", A, **terms).written
    places.api.build()
    assert places.rows("select entity, reference, name, kind, point, quality from places limit 1") == [
        (100, "c1", "Mill", "park", "POINT (1.5 52.5)", "authoritative")
    ]
    endpoint = hashlib.sha256(url.encode()).hexdigest()
    [source] = table(places, "collection/places/source.csv")
    assert source["source"] == hashlib.md5(f"places|{A}|{endpoint}".encode()).hexdigest()
    assert {name: source[name.replace("_", "-")] for name in terms} == terms
    assert [
        (row["endpoint"], row["endpoint-url"]) for row in table(places, "collection/places/endpoint.csv")
    ] == [(endpoint, url)]
    assert {row["endpoint"] for row in table(places, "pipeline/places/column.csv")} == {endpoint}
    [span] = table(places, "pipeline/places/entity-organisation.csv")
    assert (span["entity-minimum"], span["entity-maximum"], span["organisation"]) == ("100", "102", A)


def test_adding_it_again_changes_nothing(places, publish):
    places.api.add(publish(ODD), "places", A)
    before = snapshot(places)
    assert not places.api.add(publish(ODD), "places", A).written
    assert snapshot(places) == before


def test_mappings_come_from_names_and_values(places):
    assert proposed(places, ODD) == {
        "CA_REF": "reference",
        "SITE_NAME": "name",
        "class": "kind",
        "DESIG_DATE": "designation-date",
        "weblink": "documentation-url",
        "LON": "longitude",
        "LAT": "latitude",
    }


def test_mappings_come_from_other_publishers_rules(places):
    text = "reference,zzz\na,Mill\nb,Barn\n"
    assert proposed(places, text) == {}
    places.rules("column", {"endpoint": "another", "column": "ZZZ", "field": "name"})
    assert proposed(places, text) == {"zzz": "name"}


@pytest.mark.parametrize(
    "text",
    [
        "reference,designation\na,Grade II\nb,Grade I\n",
        "reference,updated\na,2020-01-01\nb,2021-01-01\n",
        "reference,name,site name\na,Mill,Old Mill\n",
        "name,ref\nMill,x\nBarn,x\nForge,x\n",
    ],
    ids=["values do not fit", "any date", "field is filled", "reference repeats"],
)
def test_a_doubtful_mapping_is_not_proposed(places, text):
    assert proposed(places, text) == {}


def test_the_users_own_mappings_come_first(places):
    found = proposed(places, ODD, columns={"OBJECTID": "reference", "weblink": "IGNORE"})
    assert (found["OBJECTID"], found["weblink"], "CA_REF" in found) == ("reference", "IGNORE", False)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("<html><title>Sign in</title></html>", {}, "HTML"),
        ("a,b\n1,1\n1,1\n", {}, "none of its columns"),
        (ODD, {"columns": {"CA_REF": "refrence"}}, "Did you mean 'reference'"),
        (ODD, {"columns": {"CA_RAF": "reference"}}, "no column 'CA_RAF'"),
        (ODD, {"start_date": "31/01/2020"}, "ISO date"),
        (ODD, {"plugin": "arcgas"}, "arcgis"),
        ("reference\n" + "\n".join(map(str, range(101))), {}, "range"),
    ],
)
def test_nothing_is_written_on_failure(places, publish, text, options, cause):
    before = snapshot(places)
    with pytest.raises(headwater.HeadwaterError, match=cause):
        places.api.add(publish(text), "places", A, **options)
    assert snapshot(places) == before


def test_a_dead_url_is_named(places, publish):
    with pytest.raises(headwater.HeadwaterError, match=r"data-gone could not be fetched.*404"):
        places.api.add(publish(ODD) + "-gone", "places", A)


def test_a_secret_in_the_url_is_neither_stored_nor_shown(places, publish):
    with pytest.raises(headwater.UsageError, match="--parameters") as refusal:
        places.api.add(publish(ODD) + "?api_key=hunter2", "places", A)
    assert "hunter2" not in str(refusal.value)


def test_two_adds_at_once_get_different_entities(places, publish):
    both_drafted, first_time = threading.Barrier(2), threading.local()

    def confirm(_):
        if not hasattr(first_time, "over"):
            first_time.over = both_drafted.wait(30)
        return True

    urls = {A: publish("reference\na\n", "a"), B: publish("reference\nb\n", "b")}
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda curie: places.api.add(urls[curie], "places", curie, confirm=confirm), urls))
    places.api.build()
    assert places.rows("select list(entity order by entity), count(distinct organisation) from places") == [
        ([100, 101], 2)
    ]


def test_the_commands_take_a_url(places, publish):
    url = publish(ODD)
    before = snapshot(places)
    preview = places.run("add", url, "--dataset", "places", "--organisation", A)
    assert (preview.returncode, snapshot(places)) == (0, before)
    assert "CA_REF → reference" in preview.stderr
    assert "3 new references" in preview.stderr
    assert places.run("add", url, "--dataset", "places", "--organisation", A, "--yes").returncode == 0
    checked = places.run("check", url, "--dataset", "places", "--format", "json")
    assert [json.loads(line)["entity"] for line in checked.stdout.splitlines()] == [100, 101, 102]


def test_a_scratch_name_used_for_two_datasets_feeds_neither_the_others_file(places):
    places.write("datasets/trees.yaml", "fields: {reference: text}")
    for dataset in ("places", "trees"):
        places.api.add(places.write("new.csv", f"reference\n{dataset}\n"), dataset, A)
    places.api.collect()
    assert [summary.entries for summary in places.api.build()] == [1, 1]


def test_a_copy_is_spotted_before_any_build_and_other_files_stay_unnumbered(places, publish):
    text = "reference,name,longitude,latitude\n{},Mill,1.5,52.5\n"
    places.api.add(publish(text.format("a1"), "a"), "places", A)
    places.api.add(publish("reference\nwaiting\n", "w"), "places", A, assign=False)
    lookups = places.api.add(publish(text.format("b1"), "b"), "places", B).assignment.lookups
    assert lookups.select("reference", "entity").rows() == [("b1", 100)]


def test_another_publishers_very_file_is_shared_and_keeps_its_values(places, publish):
    places.api.add(publish(ODD, "a"), "places", A)
    with pytest.raises(headwater.UsageError, match=f"a file of {A}"):
        places.api.add(publish(ODD, "b"), "places", B, columns={"class": "name"})
    added = places.api.add(publish(ODD, "b"), "places", B)
    assert (added.sharers, added.assignment.lookups.height) == ((A,), 0)
    places.api.build()
    assert places.rows("select name, organisation from places") == [("Mill", A), ("Barn", A), ("Forge", A)]


def test_adding_an_endpoint_again_reopens_it_and_updates_its_source(places, publish):
    places.api.add(url := publish(ODD), "places", A, licence="old", attribution="kept")
    places.api.retire("endpoint", url)
    assert places.api.add(url, "places", A, licence="new").written
    [source] = table(places, "collection/places/source.csv")
    assert (source["licence"], source["attribution"], source["end-date"]) == ("new", "kept", "")
    assert [one.outcome for one in places.api.collect()] == ["unchanged"]


def test_a_retired_file_is_refused(places, publish):
    places.api.retire("resource", places.api.add(publish(ODD, "a"), "places", A).resource)
    with pytest.raises(headwater.HeadwaterError, match=r"old-resource\.csv:2 retires"):
        places.api.add(publish(ODD, "b"), "places", B)


def test_a_new_organisation_gets_a_number(places, publish):
    places.api.add(publish(ODD), "places", "town:NEW")
    places.api.build()
    assert places.rows("select distinct organisation, organisation_entity from places") == [("town:NEW", 4)]
