"""The workspace's ontologies: making, changing and removing them."""

import os
import re
from datetime import UTC, datetime
from typing import Any

import msgspec
import polars as pl

from headwater.access.errors import FieldError, NotFoundError
from headwater.access.public import mark
from headwater.model.errors import UsageError, suggest
from headwater.ontologies.checking import Checker, checker_of
from headwater.ontologies.schemas import Field, record_of, resolved
from headwater.store.inbox import DOCUMENT, ID, TRACE, OntologyTable, ontology_names, traces_of
from headwater.store.runs import Runs
from headwater.store.store import Store

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
_LISTED = """
    SELECT name, description, json_schema, created_at,
        documents + (SELECT coalesce(sum(size), 0) FROM inbox WHERE inbox.ontology = ontology.name),
        coalesce((SELECT max(arrived_at) FROM inbox WHERE inbox.ontology = ontology.name), last_insert_at)
    FROM ontology WHERE name = coalesce(?, name) ORDER BY lower(name)"""
_SPELT = {"text": "string", "float": "number", "flag": "boolean"}


class Ontology(msgspec.Struct, frozen=True):
    name: str
    description: str
    root_node: str | None
    fields: list[Field]
    schema: dict[str, Any]
    documents: int
    created_at: str
    last_insert_at: str | None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def check_name(name: str, of: str) -> None:
    if name == "new":
        raise FieldError("name", f"'new' is the address of a page, so it cannot name {of}.")
    if not _NAME.fullmatch(name):
        remedy = "Start with a letter, and use at most 64 letters, digits, hyphens and underscores."
        raise FieldError("name", f"'{name[:80]}' cannot name {of}. {remedy}")


def plain(text: str) -> str:
    """As any catalogue can hold it."""
    return text.encode(errors="replace").decode().replace("\x00", "\ufffd")


def identity_of(name: str, server: str = "") -> str:
    """As a flow's target. Its own marks have this subject, and the run's copy adds the name."""
    return f"ontology:{server}/{name}"


class Ontologies:
    def __init__(self, store: Store) -> None:
        self._store, self._catalogue = store, store.catalogue

    def all(self) -> list[Ontology]:
        return self._listed(None)

    def get(self, name: str) -> Ontology:
        self.require(name)
        return self._listed(name)[0]

    def require(self, name: str) -> None:
        if name not in (names := ontology_names(self._store)):
            raise NotFoundError(f"There is no ontology '{name}'. {suggest(name, names, ' ')}".strip())

    def checker(self, name: str) -> tuple[Checker, str]:
        """With the revision of its schema."""
        with self._catalogue.reading() as db:
            self.require(name)
            sql = "SELECT json_schema, revision FROM ontology WHERE name = ?"
            [(text, revision)] = db.execute(sql, [name]).fetchall()
        return checker_of(text), revision

    def table(self, name: str) -> OntologyTable:
        with self._catalogue.reading():
            self.require(name)
            table = OntologyTable.find(self._store, name)
        assert table
        return table

    def add(self, name: str, schema: str, description: str = "") -> Ontology:
        check_name(name, "an ontology")
        layout = checker_of(schema).layout
        with self._store.locked(name):
            self._check_free(name)
            (self._store.tables / name).clear()
            publication = OntologyTable(self._store, name, layout).committed([])
            row = [name, plain(description), schema, msgspec.json.encode(layout).decode(), _revision(), now()]
            with self._catalogue.writing() as db:
                self._check_free(name)
                db.execute("INSERT INTO ontology VALUES (?, ?, ?, ?, ?, ?, 0, NULL)", row)
                # A table that once had this name may have been public.
                mark(self._catalogue, "table", name, public=False)
                self._catalogue.publish(publication)
        return self.get(name)

    def describe(self, name: str, description: str) -> None:
        with self._catalogue.writing() as db:
            self.require(name)
            db.execute("UPDATE ontology SET description = ? WHERE name = ?", [plain(description), name])

    def change(self, name: str, schema: str) -> None:
        """Every document so far must be valid under the new schema. The columns are made from them again."""
        self.require(name)
        checker = checker_of(schema)
        with self._store.locked(name):
            old, new = self.table(name), OntologyTable(self._store, name, checker.layout)
            names = []
            for file in old.files():
                _check_valid(checker, traces := old.scan([file]).select(list(TRACE)).collect())
                names.append(new.write(new.with_members(traces), new.columns, like=file))
            publication = new.committed(names)
            with self._catalogue.writing() as db:
                _check_valid(checker, traces_of(self.table(name).waiting))
                values = [schema, msgspec.json.encode(checker.layout).decode(), _revision(), name]
                db.execute(
                    "UPDATE ontology SET json_schema = ?, layout = ?, revision = ? WHERE name = ?", values
                )
                self._catalogue.publish(publication)

    def remove(self, name: str) -> None:
        """With its documents, and every device's rights to it."""
        self.require(name)
        with self._store.locked(name):
            with self._catalogue.writing() as db:
                self.require(name)
                for table in ("inbox", "insert_key", "device_right"):
                    db.execute(f"DELETE FROM {table} WHERE ontology = ?", [name])
                db.execute("DELETE FROM ontology WHERE name = ?", [name])
                self._catalogue.withdraw(name)
                mark(self._catalogue, "table", name, public=False)
                for subject in (identity_of(name), f"{identity_of(name)} {name}"):
                    Runs(self._catalogue).unmark(subject)
            (self._store.tables / name).clear()

    def _check_free(self, name: str) -> None:
        if name in ontology_names(self._store):
            raise FieldError("name", f"There is already an ontology '{name}'. Use another name.")
        if taken := self._catalogue.publication(name):
            raise FieldError("name", f"'{name}' is already a {taken.kind}. Use another name.")
        try:
            self._store.check_name(name, "table")
        except UsageError as error:
            raise FieldError("name", str(error)) from None

    def _listed(self, only: str | None) -> list[Ontology]:
        with self._catalogue.reading() as db:
            rows = db.execute(_LISTED, [only]).fetchall()
        return [
            Ontology(name, about, own.layout.root, _fields(own), own.schema, int(documents), created, last)
            for name, about, text, created, documents, last in rows
            for own in [checker_of(text)]
        ]


def _revision() -> str:
    return os.urandom(8).hex()


def _fields(checker: Checker) -> list[Field]:
    record, fields = record_of(checker.schema), []
    for member in (own for own in checker.layout.members if own.name is not None):
        node, base = (
            resolved(record["properties"][member.name], checker.schema),
            member.type.partition("(")[0],
        )
        kind = (
            node["type"] if base == "json" and isinstance(node.get("type"), str) else _SPELT.get(base, base)
        )
        about = str(node.get("description", ""))
        fields.append(Field(str(member.name), kind, member.name in record["required"], about))
    return fields


def _check_valid(checker: Checker, traces: pl.DataFrame) -> None:
    for number, reason in checker.faults(list(map(msgspec.json.decode, traces[DOCUMENT]))):
        raise FieldError(
            "schema",
            f"The schema was not changed, since the document {traces[ID][number]} does not fit it: {reason}.",
        )
