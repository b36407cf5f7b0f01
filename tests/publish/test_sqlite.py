import hashlib
import json
import sqlite3
from contextlib import closing

import pytest

from tests.publish.values import AWKWARD, TERMS

LAYOUT = {
    "entity": (
        "dataset end_date entity entry_date geojson geometry json name organisation_entity point prefix "
        "quality reference start_date typology",
        "entity",
        "",
    ),
    "fact": (
        "end_date entity fact field entry_date priority reference_entity start_date value",
        "fact",
        "entity",
    ),
    "fact_resource": (
        "end_date fact entry_date entry_number priority resource start_date",
        "",
        "fact resource",
    ),
    "issue": (
        "end_date entity entry_date entry_number field issue_type line_number dataset resource "
        "start_date value message",
        "",
        "resource dataset field",
    ),
    "column_field": (
        "end_date entry_date field dataset start_date resource column",
        "",
        "dataset resource column field",
    ),
    "dataset_resource": (
        "end_date entry_date dataset entity_count entry_count line_count mime_type internal_path "
        "internal_mime_type resource start_date",
        "",
        "resource",
    ),
    "old_entity": (
        "end_date entity entry_date notes old_entity start_date status",
        "old_entity",
        "entity status",
    ),
}


def select(path, sql):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(sql).fetchall()


@pytest.fixture(scope="module")
def file(built, tmp_path_factory):
    return built.api.export("places", tmp_path_factory.mktemp("sqlite") / "places.sqlite3")


@pytest.mark.parametrize("table", LAYOUT)
def test_columns_keys_and_indexes_are_digital_lands(file, table):
    columns, key, indexed = LAYOUT[table]
    found = select(file, f"select name, pk from pragma_table_info('{table}')")
    assert found == [(name, name == key) for name in columns.split()]
    indexes = (
        f"select i.name from pragma_index_list('{table}') l, pragma_index_info(l.name) i where origin = 'c'"
    )
    assert {name for (name,) in select(file, indexes)} == set(indexed.split())


def test_file_is_sound(file):
    assert select(file, "pragma integrity_check") == [("ok",)]
    assert select(file, "pragma foreign_key_check") == []


def test_entity_has_its_own_columns_and_the_rest_as_json(file):
    columns = "dataset, reference, name, organisation_entity, entry_date, end_date, json"
    ((*own, others),) = select(file, f"select {columns} from entity where entity = 1")
    assert own == ["places", "007", "Café", "1", "2025-06-01", ""]
    assert (
        json.loads(others).items()
        >= {"area": "-3.5312847", "step-free": "yes", "opened": "2020-02-01"}.items()
    )


def test_fact_is_named_by_its_hash_and_leads_to_its_entry(file):
    fact = hashlib.sha256("1:name:Café".encode()).hexdigest()
    sql = (
        f"select entity, value, entry_number from fact join fact_resource using (fact) where fact = '{fact}'"
    )
    assert select(file, sql) == [(1, "Café", 1)]


def test_issues_columns_counts_and_credit(file):
    issue = "select entity, line_number, entry_number, issue_type, value from issue where field = 'seats'"
    assert select(file, issue) == [(3, 4, 3, "invalid integer", "many")]
    assert ("seats", "seats") in select(file, 'select "column", field from column_field')
    assert select(file, "select entity_count, entry_count, mime_type from dataset_resource") == [
        (3, 3, "text/csv")
    ]
    assert select(file, "select licence, attribution from credit") == [tuple(TERMS.values())]


def test_awkward_text(export):
    notes = select(export("plain", "sqlite3"), "select json from entity order by entity")
    assert [json.loads(text)["note"] for (text,) in notes] == AWKWARD


def test_empty_dataset_has_every_table(export):
    path = export("empty", "sqlite3")
    assert [select(path, f"select * from {table}") for table in LAYOUT] == [[]] * len(LAYOUT)
