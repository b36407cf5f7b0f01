import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from headwater.ontologies.inserts import ChangedError, Inbox, Posting, checked
from headwater.ontologies.registry import Ontologies
from headwater.publish.query import run
from headwater.publish.scope import Scope
from headwater.store.inbox import post
from tests.ontologies.samples import SCHEMA, station, stations
from tests.servers import PASSWORD


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, site, monkeypatch):
    if request.param == "postgresql":
        url = request.getfixturevalue("postgresql").database().url
        monkeypatch.setenv("SECRET", PASSWORD)
        site.write("headwater.toml", f'catalogue = "{url.replace(PASSWORD, "${SECRET}")}"')
    stations(site)
    store = site.api._open()[1]
    with store.catalogue.kept_open():
        yield store


def posting(store, *numbers):
    checker, revision = Ontologies(store).checker("stations")
    return Posting(
        checked(checker, "stations", "dock", json.dumps(list(map(station, numbers))).encode()), revision
    )


def test_every_query_sees_each_acknowledged_insert_once_while_the_inbox_is_compacted(site, store):
    inbox, acknowledged = Inbox(store), []

    def insert():
        for number in range(120):
            inbox.submit(posting(store, number)).result()
            acknowledged.append(number)
            if number % 4 == 0:
                inbox.compact(everything=True)

    with inbox.running(), ThreadPoolExecutor(1) as thread:
        inserting = thread.submit(insert)
        while not inserting.done():
            before, seen = len(acknowledged), site.api.query("select id from stations")["id"].to_list()
            assert seen == list(range(max(before, len(seen))))
        inserting.result()
    assert Ontologies(store).table("stations").waiting == []
    assert site.rows("select count(distinct _id), count(*) from headwater.trace_stations") == [(120, 120)]
    assert site.api.ontology("stations").documents == len(site.rows("from stations")) == 120


def test_what_was_checked_against_an_earlier_schema_is_not_stored(site, store):
    inbox, late = Inbox(store), posting(store, 2)
    post(store, [posting(store, 1).insert])
    site.api.change_ontology("stations", schema=SCHEMA | {"title": "Another"})
    with inbox.running(), pytest.raises(ChangedError):
        inbox.submit(late).result()
    assert site.rows("select id from stations") == [(1,)]
    assert site.api.ontology("stations").last_insert_at


def test_a_provider_has_no_rows_in_an_ontology(site, store):
    site.api.insert("stations", station(1))
    assert next(run(store, "show tables", scope=Scope(frozenset(), frozenset("a")))).height == 0
